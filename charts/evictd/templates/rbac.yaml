{{- if .Values.rbac.create -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "evictd.metadata" (dict "root" . "cluster" true) }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Owners are read for their floors; they and the claims, to see if a replacement may start first.
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
  # A pod that a Service selects is set unready before its Eviction, if its budget allows.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  {{- if include "evictd.patchesPods" . }}
  # To change a pod's owner; confinement.yaml refuses all else. A dry run still gives pods back.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- if not (include "evictd.dryRun" .) }}
  # To wake a ReplicaSet that a quota has made back off; confinement.yaml refuses all else.
  - apiGroups: [apps]
    resources: [replicasets/status]
    verbs: [patch]
  {{- end }}
  {{- end }}
  {{- if include "evictd.patchesNodes" . }}
  # For the taint evictd/suspect; confinement.yaml refuses all else.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
  {{- end }}
  {{- with include "evictd.webhook" . }}
  # To publish its certificate; webhook.yaml refuses all else.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ quote . }}]
    verbs: [list, watch, patch]
  {{- end }}
  {{- if not (include "evictd.dryRun" .) }}
  - apiGroups: [""]
    resources: [pods/eviction, events]
    verbs: [create]
  # To set a pod unready. A forced removal sets the DisruptionTarget condition, then deletes.
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "evictd.metadata" (dict "root" .) }}
# evictd creates these by PUT and by apply, which carry a name, so `create` is limited too.
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [evictd]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [evictd-ledger]
    verbs: [get, watch, create, update, patch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [{{ printf "%s-policy" (include "evictd.fullname" .) | quote }}]
    verbs: [list, watch]
  {{- if include "evictd.guard" . }}
  # A dry run keeps this right, to end the guard.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [evictd-guard]
    verbs: [patch]
  {{- end }}
{{- range $kind, $name := dict "ClusterRole" (include "evictd.clusterName" .) "Role" (include "evictd.fullname" .) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "evictd.metadata" (dict "root" $ "cluster" (eq $kind "ClusterRole")) }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "evictd.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- if include "evictd.suspects" . }}
{{- $name := include "evictd.clusterName" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "evictd.metadata" (dict "root" . "name" $name "namespace" "kube-node-lease") }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "evictd.metadata" (dict "root" . "name" $name "namespace" "kube-node-lease") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "evictd.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- end }}
