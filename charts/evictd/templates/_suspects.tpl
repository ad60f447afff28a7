{{/* Not empty if the policy sets suspectAfter. */}}
{{- define "evictd.suspects" -}}
{{- $after := (.Values.policy | default dict).suspectAfter }}
{{- if and $after (ne (toString $after | lower) "never") }}true{{ end }}
{{- end }}

{{/*
Not empty if evictd may patch nodes, which needs an admission policy to confine it. An upgrade that
unsets suspectAfter leaves the right in place while a node has the taint, to take that off.
*/}}
{{- define "evictd.patchesNodes" -}}
{{- if include "evictd.patchesPods" . }}
{{- $needed := include "evictd.suspects" . }}
{{- if and (not $needed) .Release.IsUpgrade (lookup "admissionregistration.k8s.io/v1" "ValidatingAdmissionPolicy" "" (print (include "evictd.clusterName" .) "-suspects")) }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- range (.spec | default dict).taints }}
{{- if eq .key "evictd/suspect" }}{{ $needed = true }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- if $needed }}true{{ end }}
{{- end }}
{{- end }}

{{/* Takes root, account, suffix, marks and, for the uninstall, annotations. */}}
{{- define "evictd.nodeConfinement" -}}
# A right to patch nodes would let evictd set any taint or label. This policy lets through only the
# taint evictd/suspect. It refuses whatever it can't evaluate.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "evictd.metadata" (dict "root" .root "cluster" true "suffix" .suffix "annotations" .annotations) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [nodes]
  matchConditions:
    - name: is-evictd
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ .account }}'
  variables:
    - name: oldTaints
      expression: oldObject.spec.?taints.orValue([])
    - name: newTaints
      expression: object.spec.?taints.orValue([])
  validations:
    - message: evictd may not change a node's metadata
      expression: >-
        ['labels', 'annotations', 'ownerReferences', 'finalizers', 'generateName'].all(key,
        dyn(oldObject.metadata)[?key] == dyn(object.metadata)[?key])
    - message: evictd may change only the taint evictd/suspect:NoSchedule of a node
      expression: >-
        [dyn(oldObject.spec), dyn(object.spec)].all(spec, spec.all(key,
        key == 'taints' || dyn(oldObject.spec)[?key] == dyn(object.spec)[?key]))
        && variables.newTaints.filter(t, t.key != 'evictd/suspect' || t.effect != 'NoSchedule')
        == variables.oldTaints.filter(t, t.key != 'evictd/suspect' || t.effect != 'NoSchedule')
        && variables.newTaints.all(t, t in variables.oldTaints
        || {{ .marks }} && t.?value.orValue('') == '')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "evictd.metadata" (dict "root" .root "cluster" true "suffix" .suffix "annotations" .annotations) }}
spec:
  policyName: {{ print (include "evictd.clusterName" .root) .suffix | quote }}
  validationActions: [Deny]
{{- end }}
