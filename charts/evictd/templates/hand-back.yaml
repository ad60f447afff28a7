{{- if include "evictd.patchesPods" . }}
{{- /*
`evictd hand-back` runs after the uninstall, once the guard and the controller have gone. So a Job
that fails stops no uninstall. Helm removes these objects whether it succeeds or fails.
*/}}
{{- $name := printf "%s-hand-back" (include "evictd.fullname" . | trunc 53 | trimSuffix "-") }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $first := merge (dict "helm.sh/hook-weight" "-2") $hook }}
{{- $second := merge (dict "helm.sh/hook-weight" "-1") $hook }}
{{- $labels := dict "app.kubernetes.io/name" "evictd-hand-back" "app.kubernetes.io/instance" .Release.Name }}
{{ include "evictd.confinement" (dict "root" . "account" $name "suffix" "-hand-back" "detaches" false "handsBack" true "annotations" $first) }}
{{- if include "evictd.patchesNodes" . }}
---
{{ include "evictd.nodeConfinement" (dict "root" . "account" $name "suffix" "-hand-back-nodes" "marks" false "annotations" $first) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "evictd.metadata" (dict "root" . "name" $name "annotations" $second) }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-hand-back" "annotations" $second) }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods]
    verbs: [list]
  # To see whether a detached pod is still needed.
  - apiGroups: [apps]
    resources: [deployments, replicasets]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods, pods/status{{ if include "evictd.patchesNodes" . }}, nodes{{ end }}]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-hand-back" "annotations" $second) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ print (include "evictd.clusterName" .) "-hand-back" | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "evictd.metadata" (dict "root" . "name" $name "annotations" $second) }}
spec:
  podSelector:
    matchLabels:
      {{- include "evictd.strings" $labels | trim | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress:
    {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "evictd.metadata" (dict "root" . "name" $name "labels" $labels "annotations" $hook) }}
spec:
  # An image that can't start holds Helm up for no longer than this.
  activeDeadlineSeconds: 60
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "evictd.strings" (merge (dict) $labels .Values.podLabels .Values.additionalLabels) | trim | nindent 8 }}
    spec:
      {{- include "evictd.barePodSpec" . | nindent 6 }}
      serviceAccountName: {{ $name | quote }}
      automountServiceAccountToken: true
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      containers:
        - name: hand-back
          {{- include "evictd.bareContainer" . | nindent 10 }}
          args: [hand-back, --yes]
          {{- /* extraEnv may name the API server or a proxy. Its ConfigMaps are the user's own. */}}
          {{- with .Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
