{{/* What the schema can't check. Without it, the pods would refuse the policy after Helm took it. */}}

{{/* A duration that has passed the schema, in whole nanoseconds. */}}
{{- define "evictd.nanoseconds" -}}
{{- $units := dict "ns" 1 "us" 1e3 "µs" 1e3 "ms" 1e6 "s" 1e9 "" 1e9 "m" 6e10 "h" 3.6e12 }}
{{- $total := 0 }}
{{- if kindIs "string" . }}
{{- range regexFindAll "[0-9.]+[^0-9.]*" . -1 }}
{{- $number := regexFind "[0-9.]+" . }}
{{- $total = addf $total (mulf $number (get $units (trimPrefix $number .))) }}
{{- end }}
{{- else }}
{{- $total = mulf . 1e9 }}
{{- end }}
{{- printf "%.0f" $total }}
{{- end }}

{{/* Takes place, own and defaults. A rule inherits the bound that it does not set. */}}
{{- define "evictd.checkTolerations" -}}
{{- $bounds := dict }}
{{- $note := "" }}
{{- range $key := list "minToleration" "maxToleration" }}
{{- if not (kindIs "invalid" (index $.own $key)) }}
{{- $_ := set $bounds $key (index $.own $key) }}
{{- else if not (kindIs "invalid" (index $.defaults $key)) }}
{{- $_ := set $bounds $key (index $.defaults $key) }}
{{- $note = ", counting defaults" }}
{{- end }}
{{- end }}
{{- if eq (len $bounds) 2 }}
{{- $least := include "evictd.nanoseconds" $bounds.minToleration | float64 }}
{{- $most := include "evictd.nanoseconds" $bounds.maxToleration | float64 }}
{{- if gt $least $most }}
{{- fail (printf "%s: minToleration (%v) is above maxToleration (%v)%s; lower one or raise the other"
  .place $bounds.minToleration $bounds.maxToleration $note) }}
{{- end }}
{{- end }}
{{- end }}

{{- define "evictd.checkPolicy" -}}
{{- $defaults := .defaults | default dict }}
{{- if and (not (kindIs "invalid" .suspectAfter)) (ne (toString .suspectAfter | lower) "never") }}
{{- if lt (include "evictd.nanoseconds" .suspectAfter | float64) 15e9 }}
{{- fail (printf "policy.suspectAfter: %v is under 15s; a kubelet renews its Lease every 10s, so write one like 20s, or never" .suspectAfter) }}
{{- end }}
{{- end }}
{{- include "evictd.checkTolerations" (dict "place" "policy.defaults" "own" $defaults "defaults" dict) }}
{{- range $i, $rule := .rules }}
{{- include "evictd.checkTolerations" (dict "place" (printf "policy.rules[%d]" $i) "own" $rule "defaults" $defaults) }}
{{- end }}
{{- end }}
