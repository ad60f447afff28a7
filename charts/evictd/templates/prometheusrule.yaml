{{- $config := .Values.prometheusRule }}
{{- if $config.enabled }}
{{- $selector := $config.selector | default (printf "job=%q, namespace=%q" (include "evictd.fullname" .) .Release.Namespace) }}
{{- $alerts := .Files.Get "files/alerts.yaml"
  | replace "SELECTOR" $selector
  | replace "OVERDUE_SECONDS" (toString $config.overdueSeconds)
  | replace "BLOCKED_SECONDS" (toString $config.blockedSeconds)
  | replace "PAUSED_FOR" $config.pausedFor
  | fromYamlArray }}
{{- $labels := merge (include "evictd.strings" $config.alertLabels | fromYaml) (dict "namespace" .Release.Namespace) }}
{{- $disabled := concat ($config.disabled | default list) (include "evictd.guard" . | empty | ternary (list "EvictdGuardInactive") list) }}
{{- $disabled = concat $disabled (include "evictd.webhook" . | empty | ternary (list "EvictdWebhookInactive") list) }}
{{- $rules := list }}
{{- range $alerts }}
  {{- $_ := mergeOverwrite .labels $labels }}
  {{- if $config.runbookUrl }}
    {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $config.runbookUrl (lower .alert)) }}
  {{- end }}
  {{- if not (has .alert $disabled) }}
    {{- $rules = append $rules . }}
  {{- end }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "evictd.metadata" (dict "root" . "labels" $config.additionalLabels) }}
spec:
  groups:
    - name: evictd
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
