{{- if and .Values.resourceQuota.enabled .Values.priorityClassName -}}
apiVersion: v1
kind: ResourceQuota
{{ include "evictd.metadata" (dict "root" .) }}
spec:
  hard:
    pods: {{ .Values.resourceQuota.pods | quote }}
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.priorityClassName | quote }}]
{{- end }}
