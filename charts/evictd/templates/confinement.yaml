{{- if include "evictd.patchesPods" . }}
{{- /* A dry run only gives pods back. */}}
{{ include "evictd.confinement" (dict "root" . "account" (include "evictd.serviceAccountName" .) "suffix" "-patches" "detaches" (not (include "evictd.dryRun" .))) }}
---
# A patch of a ReplicaSet's status could change its labels and owners too. evictd needs only to
# touch the time of a condition, which makes the ReplicaSet's controller try again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-wakes") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [replicasets/status]
  matchConditions:
    - name: is-evictd
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ include "evictd.serviceAccountName" . }}'
  validations:
    - message: evictd may not change a ReplicaSet's metadata
      expression: >-
        ['labels', 'annotations', 'ownerReferences', 'finalizers', 'generateName'].all(key,
        dyn(oldObject.metadata)[?key] == dyn(object.metadata)[?key])
    - message: evictd may change only the time of a ReplicaSet's condition
      expression: >-
        [dyn(oldObject.status), dyn(object.status)].all(status, status.all(key,
        key == 'conditions' || dyn(oldObject.status)[?key] == dyn(object.status)[?key]))
        && object.status.?conditions.orValue([]).map(c,
        [c.type, c.status, c.?reason.orValue(''), c.?message.orValue('')])
        == oldObject.status.?conditions.orValue([]).map(c,
        [c.type, c.status, c.?reason.orValue(''), c.?message.orValue('')])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-wakes") }}
spec:
  policyName: {{ print (include "evictd.clusterName" .) "-wakes" | quote }}
  validationActions: [Deny]
{{- end }}
{{- if include "evictd.patchesNodes" . }}
---
{{ include "evictd.nodeConfinement" (dict "root" . "account" (include "evictd.serviceAccountName" .) "suffix" "-suspects" "marks" (and (not (include "evictd.dryRun" .)) (not (empty (include "evictd.suspects" .))))) }}
{{- end }}
