{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "evictd.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels:
      {{- include "evictd.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {port: {{ include "evictd.httpPort" . }}, protocol: TCP}
      {{- with .Values.networkPolicy.from }}
      from:
        {{- toYaml . | nindent 8 }}
        - podSelector:
            matchLabels:
              {{- include "evictd.testLabels" $ | nindent 14 }}
      {{- end }}
    {{- if include "evictd.webhook" . }}
    # No selector can name the API server.
    - ports:
        - {port: {{ include "evictd.webhookPort" . }}, protocol: TCP}
    {{- end }}
  egress:
    {{- with .Values.networkPolicy.egress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
    {{- if include "evictd.webhook" . }}
    # A standby relays reviews to the leader.
    - ports:
        - {port: {{ include "evictd.webhookPort" . }}, protocol: TCP}
      to:
        - podSelector:
            matchLabels:
              {{- include "evictd.selectorLabels" . | nindent 14 }}
    {{- end }}
{{- end }}
