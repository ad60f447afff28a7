{{- if .Values.rbac.create -}}
# For people who run `evictd status`, `plan`, `explain` and `wait`. The chart binds nobody to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-reader") }}
rules:
  - apiGroups: [""]
    resources: [nodes, pods, events, namespaces, persistentvolumeclaims, persistentvolumes, resourcequotas, services]
    verbs: [get, list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [evictd-ledger]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [evictd-guard]
    verbs: [list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [evictd]
    verbs: [get, list, watch]
{{- end }}
