{{- if include "evictd.webhook" . }}
{{- if not (include "evictd.hasAdmissionPolicies" .) }}
{{- fail (printf "webhook.enabled needs a ValidatingAdmissionPolicy to confine evictd's right on the webhook, which came with Kubernetes 1.30, and this is %s; upgrade the cluster. With `helm template`, give --kube-version" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $service := printf "%s-webhook" (include "evictd.fullname" . | trunc 55 | trimSuffix "-") }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "evictd.serviceAccountName" .) }}
{{- /* Without this, AKS adds a namespaceSelector, which Argo CD would show as a diff. */}}
{{- $annotations := dict "admissions.enforcer/disabled" "true" -}}
apiVersion: v1
kind: Service
{{ include "evictd.metadata" (dict "root" . "name" $service) }}
spec:
  selector:
    {{- include "evictd.selectorLabels" . | nindent 4 }}
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# It has no caBundle, since each replica adds its own certificate. So no sync sees a diff.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
{{ include "evictd.metadata" (dict "root" . "cluster" true "name" (include "evictd.webhook" .) "annotations" $annotations) }}
webhooks:
  - name: evictions.webhook.evictd
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 5
    sideEffects: NoneOnDryRun
    clientConfig:
      service:
        name: {{ $service | quote }}
        namespace: {{ .Release.Namespace | quote }}
        port: 443
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/eviction]
        scope: Namespaced
    matchConditions:
      - name: is-not-evictds-own
        expression: request.userInfo.username != '{{ $user }}' || request.name == 'evictd:self-test'
{{- if .Values.rbac.create }}
---
# A right to patch a webhook would let evictd see or refuse any request in the cluster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-webhook") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [validatingwebhookconfigurations]
  matchConditions:
    - name: is-evictd
      expression: request.userInfo.username == '{{ $user }}'
  variables:
    - name: old
      expression: dyn(oldObject.webhooks[0])
    - name: new
      expression: dyn(object.webhooks[0])
  validations:
    - message: evictd may change only its webhook's caBundle
      expression: >-
        size(oldObject.?webhooks.orValue([])) == 1 && size(object.?webhooks.orValue([])) == 1
        && [variables.old, variables.new].all(webhook, webhook.all(key,
        key == 'clientConfig' || variables.old[?key] == variables.new[?key]))
        && object.webhooks[0].clientConfig.?service == oldObject.webhooks[0].clientConfig.?service
        && object.webhooks[0].clientConfig.?url == oldObject.webhooks[0].clientConfig.?url
        && object.metadata.?labels == oldObject.metadata.?labels
        && object.metadata.?annotations == oldObject.metadata.?annotations
        && object.metadata.?finalizers == oldObject.metadata.?finalizers
        && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "evictd.metadata" (dict "root" . "cluster" true "suffix" "-webhook") }}
spec:
  policyName: {{ print (include "evictd.clusterName" .) "-webhook" | quote }}
  validationActions: [Deny]
{{- end }}
{{- end }}
