{{- $dashboard := .Values.grafanaDashboard }}
{{- if $dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
{{ include "evictd.metadata" (merge (dict "root" . "name" (printf "%s-dashboard" (include "evictd.fullname" .))) (pick $dashboard "namespace" "labels" "annotations")) }}
data:
  evictd.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
