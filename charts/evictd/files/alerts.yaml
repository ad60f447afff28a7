# templates/prometheusrule.yaml fills in the words in capitals. docs/runbook.md has an entry for each.
# Every replica reports the gauges, so those about pods are taken from the leader.
- alert: EvictdNoLeader
  # absent(), because the worst case is that no replica is left to report a 0.
  expr: absent(leader_election_master_status{SELECTOR} == 1)
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: No evictd replica leads, so evictd removes no pods.
- alert: EvictdGuardInactive
  # Only with guard.enabled. A dry run ends the guard on purpose.
  expr: max(evictd_guard_active{SELECTOR}) == 0 unless max(evictd_dry_run{SELECTOR}) == 1
  for: 1m
  labels: {severity: critical}
  annotations:
    summary: The guard is not active, so the built-in controller deletes pods whatever evictd decides.
- alert: EvictdWebhookInactive
  # Only with webhook.enabled. A dry run holds nothing on purpose.
  expr: min(evictd_webhook_active{SELECTOR}) == 0 unless max(evictd_dry_run{SELECTOR}) == 1
  for: 5m
  labels: {severity: warning}
  annotations:
    summary: The Eviction webhook is not active, so drains by other tools can cause downtime.
- alert: EvictdPodsOverdue
  # The gauge includes blocked pods, which have their own alert, and a pause, which has too.
  expr: |
    max(
      evictd_oldest_overdue_seconds{SELECTOR} > OVERDUE_SECONDS
      and on (instance) evictd_pods{SELECTOR, state=~"due|limited"} > 0
      and on (instance) leader_election_master_status{SELECTOR} == 1
    )
  for: 3m
  labels: {severity: warning}
  annotations:
    summary: Due pods are not being removed; the oldest is {{ $value | humanizeDuration }} late.
- alert: EvictdEvictionBlocked
  expr: |
    max(
      evictd_oldest_blocked_seconds{SELECTOR} > BLOCKED_SECONDS
      and on (instance) leader_election_master_status{SELECTOR} == 1
    )
  for: 1m
  labels: {severity: warning}
  annotations:
    summary: An eviction is still refused {{ $value | humanizeDuration }} after its deadline.
- alert: EvictdForcedDeletes
  # On a failed node a forced delete is routine, and hurts no running pod.
  expr: sum by (rule) (increase(evictd_overrides_total{SELECTOR, node_state="healthy"}[15m])) > 0
  labels: {severity: warning}
  annotations:
    summary: evictd overrode a budget or webhook on a healthy node, under the rule {{ $labels.rule }}.
- alert: EvictdPodsUnrecovered
  expr: |
    max by (reason) (
      evictd_unrecovered_pods{SELECTOR} > 0
      and on (instance) leader_election_master_status{SELECTOR} == 1
    )
  for: 10m
  labels: {severity: warning}
  annotations:
    summary: "Pods that left a node have no Ready replacement: {{ $value }} ({{ $labels.reason }})."
- alert: EvictdWorkloadDown
  expr: |
    max(
      evictd_workloads_down{SELECTOR} > 0
      and on (instance) leader_election_master_status{SELECTOR} == 1
    )
  for: 2m
  labels: {severity: critical}
  annotations:
    summary: "Workloads that lost pods to a taint have no available pod: {{ $value }}."
- alert: EvictdEvictionLoop
  expr: sum by (workload) (increase(evictd_loops_total{SELECTOR}[15m])) > 0
  labels: {severity: warning}
  annotations:
    summary: A {{ $labels.workload }} keeps putting pods back on a tainted node.
- alert: EvictdPaused
  expr: max(evictd_paused{SELECTOR}) == 1
  for: PAUSED_FOR
  labels: {severity: warning}
  annotations:
    summary: evictd is still paused, and removes no pods.
- alert: EvictdReloadFailed
  expr: min(evictd_config_last_reload_successful{SELECTOR}) == 0
  for: 2m
  labels: {severity: warning}
  annotations:
    summary: evictd rejected its policy file. The last good one runs, but a new pod won't start.
- alert: EvictdWatchStale
  expr: max by (instance, resource) (evictd_watch_stale_seconds{SELECTOR}) > 60
  for: 2m
  labels: {severity: warning}
  annotations:
    summary: evictd at {{ $labels.instance }} has no working watch of {{ $labels.resource }}.
