{{- /*
Helm owns these two so that an uninstall removes them. They must stay empty here: Helm leaves
alone the fields that a chart never sets, so upgrades and rollbacks keep what evictd wrote.
*/ -}}
apiVersion: v1
kind: ConfigMap
{{ include "evictd.metadata" (dict "root" . "name" "evictd-ledger") }}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
{{ include "evictd.metadata" (dict "root" . "name" "evictd") }}
