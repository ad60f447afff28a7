{{- define "evictd.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "evictd.fullname" -}}
{{- $name := include "evictd.name" . }}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) }}
{{- .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For objects without a namespace, so that releases in two namespaces don't collide. */}}
{{- define "evictd.clusterName" -}}
{{ include "evictd.fullname" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "evictd.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "evictd.fullname" .) }}
{{- else }}
{{- required "set serviceAccount.name, or serviceAccount.create=true" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "evictd.selectorLabels" -}}
app.kubernetes.io/name: {{ include "evictd.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Another name keeps the test pod out of the Service and the disruption budget. */}}
{{- define "evictd.testLabels" -}}
app.kubernetes.io/name: evictd-test
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes root and, optionally, name and namespace (or cluster: true and suffix), labels and annotations. */}}
{{- define "evictd.metadata" -}}
{{- $root := .root }}
{{- $labels := merge
  (dict
    "app.kubernetes.io/managed-by" $root.Release.Service
    "app.kubernetes.io/version" $root.Chart.AppVersion
    "helm.sh/chart" (printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_"))
  (.labels | default dict)
  (include "evictd.selectorLabels" $root | fromYaml)
  $root.Values.additionalLabels -}}
metadata:
  {{- if .cluster }}
  name: {{ .name | default (print (include "evictd.clusterName" $root) (.suffix | default "")) | quote }}
  {{- else }}
  name: {{ .name | default (include "evictd.fullname" $root) | quote }}
  namespace: {{ .namespace | default $root.Release.Namespace | quote }}
  {{- end }}
  labels:
    {{- include "evictd.strings" $labels | trim | nindent 4 }}
  {{- with merge (dict) (.annotations | default dict) $root.Values.additionalAnnotations }}
  annotations:
    {{- include "evictd.strings" . | trim | nindent 4 }}
  {{- end }}
{{- end }}

{{/* `--set` makes numbers and booleans of what labels and annotations need as strings. */}}
{{- define "evictd.strings" -}}
{{- range $key, $value := . }}
{{ $key | quote }}: {{ $value | quote }}
{{- end }}
{{- end }}

{{- define "evictd.image" -}}
{{- $image := .Values.image }}
{{- required "set image.repository to where you pushed the evictd image" $image.repository }}:
{{- $image.tag | default .Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/* Not empty in a dry run. */}}
{{- define "evictd.dryRun" -}}
{{- $flags := .Values.extraArgs }}
{{- if or (.Values.policy | default dict).dryRun (has "--dry-run" $flags) (has "--dry-run=true" $flags) }}true{{ end }}
{{- end }}

{{- define "evictd.hasAdmissionPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{/* Not empty if evictd may patch pods, which needs an admission policy to confine it. */}}
{{- define "evictd.patchesPods" -}}
{{- if and .Values.rbac.create (include "evictd.hasAdmissionPolicies" .) }}true{{ end }}
{{- end }}

{{/* Not empty with the guard. After `helm upgrade --reuse-values`, the values may lack the key. */}}
{{- define "evictd.guard" -}}
{{- $enabled := (.Values.guard | default dict).enabled }}
{{- if kindIs "bool" $enabled | ternary $enabled (include "evictd.hasAdmissionPolicies" .) }}true{{ end }}
{{- end }}

{{/* A private GKE control plane may reach 10250, and hardly any other port. On a host it is the kubelet's. */}}
{{- define "evictd.webhookPort" -}}
{{- (.Values.webhook | default dict).port | default (.Values.hostNetwork | default false | ternary 10261 10250) | int }}
{{- end }}

{{- define "evictd.httpPort" -}}
{{- .Values.httpPort | default (.Values.hostNetwork | default false | ternary 10262 8080) | int }}
{{- end }}

{{/* With the webhook, the name under which evictd looks for its configuration. Else empty. */}}
{{- define "evictd.webhook" -}}
{{- if (.Values.webhook | default dict).enabled }}evictd-webhook-{{ .Release.Namespace }}{{ end }}
{{- end }}

{{/*
The flag that names the policy, unless extraArgs has one. Roles made elsewhere may lack the right to
watch the ConfigMap, so evictd reads the mounted file there. Whoever asks for the guard makes new roles.
*/}}
{{- define "evictd.policyFlag" -}}
{{- if regexMatch "(^| )--config(-map)?(=| )" (join " " .Values.extraArgs) }}
{{- else if or .Values.rbac.create (.Values.guard | default dict).enabled -}}
--config-map={{ include "evictd.fullname" . }}-policy
{{- else -}}
--config=/etc/evictd/policy.yaml
{{- end }}
{{- end }}

{{/* Takes root and terms. Gives evictd's own labelSelector to each term that has none. */}}
{{- define "evictd.selectOwnPods" -}}
{{- $selector := dict "matchLabels" (include "evictd.selectorLabels" .root | fromYaml) }}
{{- range .terms }}
{{- $term := .podAffinityTerm | default . }}
{{- $_ := set $term "labelSelector" ($term.labelSelector | default $selector) }}
{{- end }}
{{- end }}

{{/* What all of the chart's pods share. */}}
{{- define "evictd.barePodSpec" -}}
{{- toYaml (pick .Values "imagePullSecrets" "nodeSelector" "tolerations") }}
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
enableServiceLinks: false
{{- end }}

{{/* What the controller's pods and the test pod share. */}}
{{- define "evictd.podSpec" -}}
{{ include "evictd.barePodSpec" . }}
serviceAccountName: {{ include "evictd.serviceAccountName" . | quote }}
volumes:
  - name: policy
    configMap:
      name: {{ include "evictd.fullname" . }}-policy
  {{- with .Values.volumes }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "evictd.bareContainer" -}}
image: {{ include "evictd.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  {{- toYaml .Values.containerSecurityContext | nindent 2 }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "evictd.container" -}}
{{ include "evictd.bareContainer" . }}
volumeMounts:
  {{- /* The whole folder: the kubelet never updates a subPath. */}}
  - name: policy
    mountPath: /etc/evictd
    readOnly: true
  {{- with .Values.volumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
