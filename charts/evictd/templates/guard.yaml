{{- if include "evictd.guard" . }}
{{- $version := .Capabilities.KubeVersion.Version }}
{{- if not (include "evictd.hasAdmissionPolicies" .) }}
{{- fail (printf "guard.enabled needs a ValidatingAdmissionPolicy, which came with Kubernetes 1.30, and this is %s; upgrade the cluster, or leave the guard off and switch the built-in controller off (docs/install.md). With `helm template`, give --kube-version" $version) }}
{{- end }}
{{- if eq (include "evictd.serviceAccountName" .) "evictd-guard" }}
{{- fail "the guard's own service account is named evictd-guard, and must have no rights; set serviceAccount.name to another name" }}
{{- end }}
{{- $about := dict "kubernetes.io/description" "The parameter of evictd's admission policy. Give it no rights, and run no pod under it." -}}
# The leader writes the guard's expiry into an annotation here. With a ConfigMap or a Lease as the
# parameter, the API server stops seeing changes once the policy has been deleted and made again.
apiVersion: v1
kind: ServiceAccount
{{ include "evictd.metadata" (dict "root" . "name" "evictd-guard" "annotations" $about) }}
automountServiceAccountToken: false
---
# The built-in controller deletes a pod only after it has set this condition on it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "evictd.metadata" (dict "root" . "cluster" true) }}
spec:
  failurePolicy: Ignore
  paramKind:
    apiVersion: v1
    kind: ServiceAccount
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  # This runs for every pod status update, so there is one condition, and kubelets leave it first.
  # The built-in controller's user name differs between clusters, so its reason identifies it.
  matchConditions:
    - name: marks-for-deletion-by-taint
      expression: >-
        !request.userInfo.username.startsWith('system:node:')
        && has(object.status.conditions)
        && object.status.conditions.exists(c, c.type == 'DisruptionTarget' && c.status == 'True'
        && has(c.reason) && c.reason == 'DeletionByTaintManager')
        && !(has(oldObject.status.conditions)
        && oldObject.status.conditions.exists(c, c.type == 'DisruptionTarget' && c.status == 'True'))
  # CEL has no clock, but the condition's time is the built-in controller's "now".
  validations:
    - expression: >-
        !has(params.metadata.annotations)
        || !('evictd/guard-until' in params.metadata.annotations)
        || object.status.conditions.all(c, c.type != 'DisruptionTarget'
        || timestamp(c.lastTransitionTime) >= timestamp(params.metadata.annotations['evictd/guard-until']))
      # evictd's self-test looks for the first two words.
      message: "evictd's guard: evictd decides when this pod leaves its tainted node"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "evictd.metadata" (dict "root" . "cluster" true) }}
spec:
  policyName: {{ include "evictd.clusterName" . | quote }}
  validationActions: [Deny]
  paramRef:
    name: evictd-guard
    namespace: {{ .Release.Namespace | quote }}
    parameterNotFoundAction: Allow
{{- end }}
