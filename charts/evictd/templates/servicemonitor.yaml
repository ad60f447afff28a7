{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "evictd.metadata" (dict "root" . "labels" .Values.serviceMonitor.additionalLabels) }}
spec:
  selector:
    matchLabels:
      {{- include "evictd.selectorLabels" . | nindent 6 }}
  endpoints:
    {{- list (merge (dict "port" "http" "path" "/metrics") .Values.serviceMonitor.endpointConfig) | toYaml | nindent 4 }}
{{- end }}
