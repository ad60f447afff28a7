{{- if include "evictd.patchesPods" . }}
{{- /* A dry run only gives pods back. */}}
{{ include "evictd.confinement" (dict "root" . "account" (include "evictd.serviceAccountName" .) "suffix" "-patches" "detaches" (not (include "evictd.dryRun" .))) }}
{{- end }}
