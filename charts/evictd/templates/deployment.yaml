{{- if and (include "evictd.webhook" .) (eq (include "evictd.webhookPort" .) (include "evictd.httpPort" .)) }}
{{- fail "webhook.port and httpPort are the same; give each a port of its own" }}
{{- end -}}
{{- $affinity := deepCopy (.Values.affinity | default dict) }}
{{- range $terms := concat (values ($affinity.podAffinity | default dict)) (values ($affinity.podAntiAffinity | default dict)) }}
{{- include "evictd.selectOwnPods" (dict "root" $ "terms" $terms) }}
{{- end }}
{{- $spread := deepCopy (.Values.topologySpreadConstraints | default list) }}
{{- include "evictd.selectOwnPods" (dict "root" . "terms" $spread) -}}
apiVersion: apps/v1
kind: Deployment
{{ include "evictd.metadata" (dict "root" .) }}
spec:
  replicas: {{ .Values.replicaCount }}
  revisionHistoryLimit: {{ .Values.revisionHistoryLimit }}
  strategy:
    {{- if eq .Values.strategy.type "Recreate" }}
    type: Recreate
    {{- else if and .Values.hostNetwork (has (dig "rollingUpdate" "maxUnavailable" 1 .Values.strategy | toString) (list "0" "0%")) }}
    {{- /* A new pod needs the host's ports, and there may be no node without an old pod. */}}
    {{- mustMergeOverwrite (deepCopy .Values.strategy) (dict "rollingUpdate" (dict "maxUnavailable" 1)) | toYaml | nindent 4 }}
    {{- else }}
    {{- toYaml .Values.strategy | nindent 4 }}
    {{- end }}
  selector:
    matchLabels:
      {{- include "evictd.selectorLabels" . | nindent 6 }}
  template:
    {{- /* No checksum of the policy here: evictd reloads it, so the pods can stay. */}}
    metadata:
      labels:
        {{- $labels := merge (include "evictd.selectorLabels" . | fromYaml) .Values.podLabels .Values.additionalLabels }}
        {{- include "evictd.strings" $labels | trim | nindent 8 }}
      {{- with merge (dict) .Values.podAnnotations .Values.additionalAnnotations }}
      annotations:
        {{- include "evictd.strings" . | trim | nindent 8 }}
      {{- end }}
    spec:
      {{- include "evictd.podSpec" . | nindent 6 }}
      automountServiceAccountToken: true
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      affinity:
        {{- toYaml $affinity | nindent 8 }}
      topologySpreadConstraints:
        {{- toYaml $spread | nindent 8 }}
      containers:
        - name: evictd
          {{- include "evictd.container" . | nindent 10 }}
          args:
            - run
            {{- with include "evictd.policyFlag" . }}
            - {{ . }}
            {{- end }}
            {{- if include "evictd.guard" . }}
            - --guard
            {{- end }}
            - --namespace={{ .Release.Namespace }}
            - --http-address=:{{ include "evictd.httpPort" . }}
            {{- if include "evictd.webhook" . }}
            - --webhook-address=:{{ include "evictd.webhookPort" . }}
            {{- end }}
            - --logging-format={{ .Values.logFormat }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ include "evictd.httpPort" . }}
            {{- if include "evictd.webhook" . }}
            - name: webhook
              containerPort: {{ include "evictd.webhookPort" . }}
            {{- end }}
          {{- with pick .Values "livenessProbe" "readinessProbe" }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
