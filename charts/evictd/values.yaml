# The policy file, as it stands. A change reaches the running pods within a second.
# With `dryRun: true` the chart grants no right to remove pods.
policy: {}
#  defaults:
#    maxToleration: 60s
#  rules:
#    - name: spot
#      match: {taints: [spot]}
#      terminationGracePeriod: 25s

# An admission policy that stops the built-in controller's deletes while evictd is at work, so that
# budgets, holds, pause and limits count. It needs Kubernetes 1.30, and null is on from there.
guard:
  enabled: null

# Holds the Evictions of kubectl drain, Karpenter and the like until a replacement is available.
# It needs Kubernetes 1.30.
webhook:
  enabled: false
  # The pods' port. null is 10250, or 10261 with hostNetwork. EKS on Fargate needs another than 10250.
  port: null

# Runs the pods in their nodes' network. EKS needs this for the webhook on an overlay network.
hostNetwork: false
# The pods' port for metrics and probes. null is 8080, or 10262 with hostNetwork.
httpPort: null

image:
  # Required: where you pushed the image.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  # sha256:...; it pins the image, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
# Labels and annotations for every object.
additionalLabels: {}
additionalAnnotations: {}

replicaCount: 2
revisionHistoryLimit: 10
strategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 0
    maxSurge: 1
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1
  # Replaces maxUnavailable when set.
  minAvailable: null

# From the benchmark (docs/performance.md). There is no CPU limit, as throttling would delay
# evictions and Lease renewals.
resources:
  requests:
    cpu: 100m
    memory: 32Mi
  limits:
    memory: 512Mi

priorityClassName: system-cluster-critical
nodeSelector:
  kubernetes.io/os: linux
# A pod (anti-)affinity term or spread constraint without a labelSelector gets evictd's own.
affinity:
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: topology.kubernetes.io/zone
    whenUnsatisfiable: ScheduleAnyway
# Don't tolerate every taint: a replica would stay on a dead node, and could be scheduled to one.
tolerations:
  - key: node-role.kubernetes.io/control-plane
    operator: Exists

podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationGracePeriodSeconds: 30

livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 10
  timeoutSeconds: 5
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5

# json or text.
logFormat: json
# More flags for `evictd run`, such as -v or --kube-api-qps=100.
extraArgs: []
extraEnv: []
volumes: []
volumeMounts: []

serviceAccount:
  create: true
  # Defaults to the release's full name; required if create is false.
  name: ""
  annotations: {}
rbac:
  create: true

service:
  annotations: {}

# Needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  additionalLabels: {}
  # Merged into the endpoint: interval, relabelings and so on.
  endpointConfig: {}

# Needs the Prometheus Operator.
prometheusRule:
  enabled: false
  additionalLabels: {}
  # Label matchers for this release's series. The default fits the ServiceMonitor.
  selector: ""
  # Labels for every alert, to route by.
  alertLabels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you serve docs/runbook.md; each alert then links to its entry.
  runbookUrl: ""
  overdueSeconds: 120
  blockedSeconds: 900
  pausedFor: 1h

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Defaults to the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"
  annotations: {}

networkPolicy:
  enabled: false
  # Peers that may reach httpPort. Empty: any.
  from: []
  # The API server's ports, before and after the Service's address translation.
  egress:
    - ports:
        - {port: 443, protocol: TCP}
        - {port: 6443, protocol: TCP}

# Outside kube-system, Lease renewals queue with evictions unless this is on.
flowSchema:
  enabled: false
  matchingPrecedence: 200

# GKE admits system-cluster-critical pods outside kube-system only under such a quota.
resourceQuota:
  enabled: false
  # It counts every pod of that class in the namespace, terminating ones too.
  pods: 20
