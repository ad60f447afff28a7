# For `promtool test rules`; test_alerts.py renders rules.yaml beside it.
# Instance a leads, and b stands by. $own is the labels of the release's own series.
rule_files: [rules.yaml]
tests:
  - name: the leader steps down, then every replica is gone
    interval: 1m
    input_series:
      - {series: 'leader_election_master_status{$own, instance="a"}', values: 1x4 0x4 stale}
      - {series: 'leader_election_master_status{$own, instance="b"}', values: 0x9 stale}
      - {series: 'leader_election_master_status{job="kube-scheduler"}', values: 1x30}
      - {series: 'leader_election_master_status{job="evictd", namespace="trial"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 6m, alertname: EvictdNoLeader}
      - &no-leader
        eval_time: 8m
        alertname: EvictdNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops}
            exp_annotations: {summary: "No evictd replica leads, so evictd removes no pods."}
      - {<<: *no-leader, eval_time: 25m}

  - name: the standby's self-test fails alone, then the guard is lost, then a dry run begins
    interval: 1m
    input_series:
      - {series: 'evictd_guard_active{$own, instance="a"}', values: 1x9 0x20}
      - {series: 'evictd_guard_active{$own, instance="b"}', values: 1x4 0x25}
      - {series: 'evictd_guard_active{job="evictd", namespace="trial"}', values: 1x30}
      - {series: 'evictd_dry_run{$own, instance="a"}', values: 0x19 1x10}
      - {series: 'evictd_dry_run{$own, instance="b"}', values: 0x19 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: EvictdGuardInactive}
      - eval_time: 11m
        alertname: EvictdGuardInactive
        exp_alerts:
          - exp_labels: {severity: critical, namespace: ops}
            exp_annotations:
              summary: The guard is not active, so the built-in controller deletes pods whatever evictd decides.
      - {eval_time: 20m, alertname: EvictdGuardInactive}

  - name: a standby's self-test of the webhook fails, then a dry run begins
    interval: 1m
    input_series:
      - {series: 'evictd_webhook_active{$own, instance="a"}', values: 1x30}
      - {series: 'evictd_webhook_active{$own, instance="b"}', values: 1x4 0x25}
      - {series: 'evictd_dry_run{$own, instance="a"}', values: 0x19 1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: EvictdWebhookInactive}
      - eval_time: 10m
        alertname: EvictdWebhookInactive
        exp_alerts:
          - exp_labels: {severity: warning, namespace: ops}
            exp_annotations:
              summary: The Eviction webhook is not active, so drains by other tools can cause downtime.
      - {eval_time: 20m, alertname: EvictdWebhookInactive}

  - name: pods are overdue, first because they are blocked, then for no such reason
    interval: 1m
    input_series:
      - &leader {series: 'leader_election_master_status{$own, instance="a"}', values: 1x90}
      - &standby {series: 'leader_election_master_status{$own, instance="b"}', values: 0x90}
      - {series: 'evictd_oldest_overdue_seconds{$own, instance="a"}', values: 0+60x30}
      - {series: 'evictd_pods{$own, instance="a", state="blocked"}', values: 1x9 0x20}
      - {series: 'evictd_pods{$own, instance="a", state="due"}', values: 0x9 1x20}
      - {series: 'evictd_oldest_overdue_seconds{$own, instance="b"}', values: 9000x30}
      - {series: 'evictd_pods{$own, instance="b", state="due"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 12m, alertname: EvictdPodsOverdue}
      - eval_time: 13m
        alertname: EvictdPodsOverdue
        exp_alerts:
          - exp_labels: &warning {severity: warning, namespace: ops}
            exp_annotations: {summary: Due pods are not being removed; the oldest is 13m 0s late.}

  - name: a block lasts, then ends
    interval: 1m
    input_series:
      - *leader
      - *standby
      - {series: 'evictd_oldest_blocked_seconds{$own, instance="a"}', values: 0+60x20 0x9}
      - {series: 'evictd_oldest_blocked_seconds{$own, instance="b"}', values: 9000x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: EvictdEvictionBlocked}
      - eval_time: 20m
        alertname: EvictdEvictionBlocked
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: An eviction is still refused 20m 0s after its deadline.}
      - {eval_time: 21m, alertname: EvictdEvictionBlocked}

  - name: one replacement starts in time, and two find no room until later
    interval: 1m
    input_series:
      - *leader
      - *standby
      - {series: 'evictd_unrecovered_pods{$own, instance="a", reason="starting"}', values: 1x8 0x30}
      - {series: 'evictd_unrecovered_pods{$own, instance="a", reason="unschedulable"}', values: 2x20 0x9}
      - {series: 'evictd_unrecovered_pods{$own, instance="b", reason="not-created"}', values: 7x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: EvictdPodsUnrecovered}
      - eval_time: 10m
        alertname: EvictdPodsUnrecovered
        exp_alerts:
          - exp_labels: {<<: *warning, reason: unschedulable}
            exp_annotations:
              summary: "Pods that left a node have no Ready replacement: 2 (unschedulable)."
      - {eval_time: 21m, alertname: EvictdPodsUnrecovered}

  - name: a workload is down for a minute, and later for five
    interval: 1m
    input_series:
      - *leader
      - *standby
      - {series: 'evictd_workloads_down{$own, instance="a"}', values: 1 0x3 1x4 0x9}
    alert_rule_test:
      - {eval_time: 6m, alertname: EvictdWorkloadDown}
      - eval_time: 7m
        alertname: EvictdWorkloadDown
        exp_alerts:
          - exp_labels: {<<: *warning, severity: critical}
            exp_annotations:
              summary: "Workloads that lost pods to a taint have no available pod: 1."
      - {eval_time: 11m, alertname: EvictdWorkloadDown}

  - name: one override on a healthy node among many on failed ones, and one loop
    interval: 1m
    input_series:
      - {series: 'evictd_evictions_total{$own, method="eviction"}', values: 0+5x40}
      - {series: 'evictd_evictions_total{$own, method="delete"}', values: 0+5x40}
      - {series: 'evictd_overrides_total{$own, rule="spot", node_state="failed"}', values: 0+5x40}
      - {series: 'evictd_overrides_total{$own, rule="spot", node_state="healthy"}', values: 0x9 1x30}
      - {series: 'evictd_loops_total{$own, workload="DaemonSet"}', values: 0x9 1x30}
      - {series: 'evictd_loops_total{$own, workload="Job"}', values: 0x40}
    alert_rule_test:
      - {eval_time: 9m, alertname: EvictdForcedDeletes}
      - eval_time: 11m
        alertname: EvictdForcedDeletes
        exp_alerts:
          - exp_labels: {<<: *warning, rule: spot}
            exp_annotations:
              summary: evictd overrode a budget or webhook on a healthy node, under the rule spot.
      - {eval_time: 30m, alertname: EvictdForcedDeletes}
      - {eval_time: 9m, alertname: EvictdEvictionLoop}
      - eval_time: 11m
        alertname: EvictdEvictionLoop
        exp_alerts:
          - exp_labels: {<<: *warning, workload: DaemonSet}
            exp_annotations: {summary: A DaemonSet keeps putting pods back on a tainted node.}
      - {eval_time: 30m, alertname: EvictdEvictionLoop}

  - name: a pause outlasts the pod that began it
    interval: 1m
    input_series:
      - {series: 'evictd_paused{$own, instance="a"}', values: 0x4 1x30 stale}
      - {series: 'evictd_paused{$own, instance="b"}', values: _x30 1x60}
    alert_rule_test:
      - {eval_time: 64m, alertname: EvictdPaused}
      - eval_time: 65m
        alertname: EvictdPaused
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "evictd is still paused, and removes no pods."}

  - name: the standby rejects the policy, and loses a watch
    interval: 1m
    input_series:
      - {series: 'evictd_config_last_reload_successful{$own, instance="a"}', values: 1x20}
      - {series: 'evictd_config_last_reload_successful{$own, instance="b"}', values: 1x4 0x15}
      - {series: 'evictd_watch_stale_seconds{$own, instance="a", resource="nodes"}', values: 14x20}
      - {series: 'evictd_watch_stale_seconds{$own, instance="b", resource="pods"}', values: 0+60x20}
    alert_rule_test:
      - {eval_time: 6m, alertname: EvictdReloadFailed}
      - eval_time: 7m
        alertname: EvictdReloadFailed
        exp_alerts:
          - exp_labels: *warning
            exp_annotations:
              summary: evictd rejected its policy file. The last good one runs, but a new pod won't start.
      - {eval_time: 3m, alertname: EvictdWatchStale}
      - eval_time: 4m
        alertname: EvictdWatchStale
        exp_alerts:
          - exp_labels: {<<: *warning, instance: b, resource: pods}
            exp_annotations: {summary: evictd at b has no working watch of pods.}
