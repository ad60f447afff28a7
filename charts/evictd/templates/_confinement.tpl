{{/* Takes root, account, suffix, detaches and, for the uninstall, handsBack and annotations. */}}
{{- define "evictd.confinement" -}}
# A right to patch pods would let evictd change any image, and a status patch any label. This policy
# lets through only the patches that evictd makes. It refuses whatever it can't evaluate.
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
        resources: [pods, pods/status]
  matchConditions:
    - name: is-evictd
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ .account }}'
  variables:
    {{- range $name, $object := dict "old" "oldObject" "new" "object" }}
    - name: {{ $name }}Labels
      expression: {{ $object }}.metadata.?labels.orValue({})
    - name: {{ $name }}Annotations
      expression: {{ $object }}.metadata.?annotations.orValue({})
    - name: {{ $name }}Owners
      expression: {{ $object }}.metadata.?ownerReferences.orValue([])
    - name: {{ $name }}Controller
      expression: variables.{{ $name }}Owners.filter(o, o.?controller.orValue(false))
    - name: {{ $name }}Conditions
      expression: {{ $object }}.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget')
    {{- end }}
    - name: mark
      expression: "'pod-template-hash.evictd/detached'"
    - name: suffix
      expression: "'-' + variables.newLabels[?'pod-template-hash'].orValue('')"
    - name: detaches
      expression: >-
        {{ .detaches }}
        && variables.oldController.exists(o, o.apiVersion == 'apps/v1' && o.kind == 'ReplicaSet'
        && variables.newLabels[?variables.mark].orValue('') == o.uid
        && variables.newController.exists(n, n.apiVersion == 'apps/v1' && n.kind == 'Deployment'
        && n.name + variables.suffix == o.name))
    # If the record is lost, the Deployment stays an owner, and the ReplicaSet adopts the pod.
    - name: givesBack
      expression: >-
        variables.oldController.exists(o, o.apiVersion == 'apps/v1' && o.kind == 'Deployment'
        && (variables.newController.exists(n, n.apiVersion == 'apps/v1' && n.kind == 'ReplicaSet'
        && n.name == o.name + variables.suffix
        && variables.oldLabels[?variables.mark].orValue('') == n.uid)
        || size(variables.newController) == 0 && variables.newOwners.exists(n, n.uid == o.uid)))
    # Release 0.1 moved the hash to the label evictd/detached, and left the pod with no owner.
    - name: migrates
      expression: >-
        'evictd/detached' in variables.oldLabels && !('evictd/detached' in variables.newLabels)
        && variables.suffix == '-' + variables.oldLabels['evictd/detached']
        && variables.oldAnnotations[?'evictd/detached'].orValue('').contains(object.metadata.uid)
    - name: migratesOwner
      expression: >-
        variables.migrates && size(variables.oldController) == 0
        && variables.newController.exists(n, n.apiVersion == 'apps/v1' && n.kind == 'ReplicaSet'
        && n.name.endsWith(variables.suffix)
        && variables.oldAnnotations['evictd/detached'].contains('"' + n.uid + '"')
        && variables.oldAnnotations['evictd/detached'].contains(
        '"' + n.name.substring(0, size(n.name) - size(variables.suffix)) + '"'))
    # A detached pod gets an autoscaler's annotation, unless its own team has set that.
    - name: autoscalerKeys
      expression: "['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/daemonset-pod']"
    - name: annotates
      expression: >-
        {{ .detaches }} && variables.mark in variables.newLabels
        && variables.autoscalerKeys.exists(key, !(key in variables.oldAnnotations)
        && variables.newAnnotations[?key].orValue('') == 'true'
        && variables.newAnnotations[?'evictd/annotated'].orValue('') == key)
    - name: setsUnready
      expression: >-
        {{ .detaches }}
        && variables.oldConditions.exists(c, c.type == 'Ready' && c.status == 'True')
        && variables.newConditions.filter(c, c.type == 'Ready').map(c,
        [c.status, c.?reason.orValue('')]) == [['False', 'UnreadyByEvictd']]
        && variables.newConditions.filter(c, c.type != 'Ready')
        == variables.oldConditions.filter(c, c.type != 'Ready')
  validations:
    - message: evictd may not change a pod's spec or finalizers
      expression: >-
        {{- if .handsBack }}
        [dyn(oldObject.spec), dyn(object.spec)].all(spec, spec.all(key,
        key == 'tolerations' || dyn(oldObject.spec)[?key] == dyn(object.spec)[?key]))
        && object.spec.?tolerations.orValue([]).filter(t, t.?key.orValue('') != 'evictd/hand-back')
        == oldObject.spec.?tolerations.orValue([]).filter(t, t.?key.orValue('') != 'evictd/hand-back')
        {{- else }}
        object.spec == oldObject.spec
        {{- end }}
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?generateName == oldObject.metadata.?generateName
    - message: evictd may change only its own label
      expression: >-
        [variables.oldLabels, variables.newLabels].all(labels, labels.all(key,
        variables.oldLabels[?key] == variables.newLabels[?key]
        || key == variables.mark && (variables.detaches || !(key in variables.newLabels))
        || variables.migrates && key in ['evictd/detached', 'pod-template-hash']))
    - message: evictd may change only its own annotation
      expression: >-
        [variables.oldAnnotations, variables.newAnnotations].all(annotations, annotations.all(key,
        variables.oldAnnotations[?key] == variables.newAnnotations[?key]
        || key == 'evictd/detached' && (variables.detaches || !(key in variables.newAnnotations))
        || key == 'evictd/annotated' && (variables.annotates || !(key in variables.newAnnotations))
        || key in variables.autoscalerKeys && (key in variables.newAnnotations
        ? key == variables.newAnnotations[?'evictd/annotated'].orValue('') && variables.annotates
        : key == variables.oldAnnotations[?'evictd/annotated'].orValue('')
        && variables.oldAnnotations[key] == 'true')))
    - message: evictd may hand a pod only from its ReplicaSet to its Deployment, and back
      expression: >-
        variables.newOwners == variables.oldOwners
        || (variables.detaches || variables.givesBack || variables.migratesOwner)
        && variables.newOwners.all(n, n in variables.newController || n in variables.oldOwners
        || variables.oldController.exists(o, o.uid == n.uid && o.kind == n.kind && o.name == n.name))
        && variables.oldOwners.all(o, o in variables.oldController || o in variables.newOwners
        || variables.newController.exists(n, n.uid == o.uid))
    - message: evictd may only set a Ready pod unready, and change its DisruptionTarget condition
      expression: >-
        (variables.newConditions == variables.oldConditions || variables.setsUnready)
        && [dyn(oldObject.status), dyn(object.status)].all(status, status.all(key,
        key == 'conditions' || dyn(oldObject.status)[?key] == dyn(object.status)[?key]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "evictd.metadata" (dict "root" .root "cluster" true "suffix" .suffix "annotations" .annotations) }}
spec:
  policyName: {{ print (include "evictd.clusterName" .root) .suffix | quote }}
  validationActions: [Deny]
{{- end }}
