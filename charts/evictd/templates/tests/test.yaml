{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $labels := merge (include "evictd.testLabels" . | fromYaml) .Values.podLabels }}
{{- $url := printf "http://%s.%s.svc:8080/readyz" (include "evictd.fullname" .) .Release.Namespace -}}
apiVersion: v1
kind: Pod
{{ include "evictd.metadata" (dict "root" . "name" (printf "%s-test" (include "evictd.fullname" .)) "labels" $labels "annotations" $hook) }}
spec:
  {{- include "evictd.podSpec" . | nindent 2 }}
  restartPolicy: Never
  {{- /* The schema can't see every fault of a policy, and running pods outlive a bad one. */}}
  initContainers:
    - name: policy
      {{- include "evictd.container" . | nindent 6 }}
      args: [check-config, /etc/evictd/policy.yaml]
  containers:
    - name: ready
      {{- include "evictd.container" . | nindent 6 }}
      args: [health, {{ $url | quote }}]
