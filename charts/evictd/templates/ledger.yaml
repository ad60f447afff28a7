{{- /*
Helm owns the ledger so that an uninstall removes it. It must stay empty here: Helm leaves alone the
fields that a chart never sets, so upgrades and rollbacks keep what evictd wrote.
*/ -}}
apiVersion: v1
kind: ConfigMap
{{ include "evictd.metadata" (dict "root" . "name" "evictd-ledger") }}
