# For `promtool test rules`. rules.yaml is the spec of the chart's PrometheusRule, rendered with
# examples/production.yaml as release and namespace `fleetrender`. `scripts/test deploy::alerts` does both.
# Each check lists every alert that fires, so it also shows that the others are quiet.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: a healthy pair is quiet, whatever another release does
    interval: 1m
    input_series:
      - &leader {series: 'fleetrender_leader{job="fleetrender/fleetrender", pod="a"}', values: 1x200}
      - {series: 'fleetrender_leader{job="fleetrender/fleetrender", pod="b"}', values: 0x200}
      - {series: 'fleetrender_last_success_timestamp_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0+60x200}
      - {series: 'fleetrender_last_success_timestamp_seconds{job="fleetrender/fleetrender", pod="b"}', values: 0x200}
      - {series: 'fleetrender_oldest_request_age_seconds{job="fleetrender/fleetrender", pod="a"}', values: 2x200}
      - {series: 'fleetrender_paused{job="fleetrender/fleetrender", pod="a"}', values: 0x200}
      - {series: 'fleetrender_held_tenants{job="fleetrender/fleetrender", pod="a"}', values: 0x200}
      - {series: 'fleetrender_held_files{job="fleetrender/fleetrender", pod="a"}', values: 0x200}
      - {series: 'fleetrender_unannounced_changes_total{job="fleetrender/fleetrender", pod="a"}', values: 3x200}
      - {series: 'fleetrender_tenants{job="fleetrender/fleetrender", pod="a"}', values: 400x200}
      - {series: 'fleetrender_capacity_tenants{job="fleetrender/fleetrender", pod="a"}', values: 500x200}
      - {series: 'fleetrender_paused{job="staging/fleetrender", pod="a"}', values: 1x200}
    promql_expr_test:
      - {eval_time: 3h, expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', exp_samples: []}

  - name: passes stop succeeding
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_last_success_timestamp_seconds{job="fleetrender/fleetrender", pod="a"}', values: 600x60}
      - {series: 'fleetrender_paused{job="fleetrender/fleetrender", pod="a"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 44m, expr: *firing, exp_samples: []}
      - {eval_time: 47m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderNoSuccessfulPass"}', value: 1}]}

  - name: a build of clusters fails, and a later one succeeds
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_provision_failures{job="fleetrender/fleetrender", pod="a"}', values: 0x4 1x9 2x10 0x10}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - {eval_time: 21m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderProvisioningFails"}', value: 1}]}
      - {eval_time: 28m, expr: *firing, exp_samples: []}

  - name: a request waits, and is then served
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_oldest_request_age_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0+60x10 0x10}
      - {series: 'fleetrender_paused{job="fleetrender/fleetrender", pod="a"}', values: 0x20}
    promql_expr_test:
      - {eval_time: 7m, expr: *firing, exp_samples: []}
      - {eval_time: 10m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderOldRequest"}', value: 1}]}
      - {eval_time: 12m, expr: *firing, exp_samples: []}
    alert_rule_test:
      - eval_time: 10m
        alertname: FleetrenderOldRequest
        exp_alerts:
          - exp_labels: {severity: critical, namespace: fleetrender, release: fleetrender}
            exp_annotations:
              summary: A change has waited 10m 0s to reach git.
              runbook_url: https://github.com/example/fleetrender/blob/main/docs/runbook.md#an-old-request

  - name: a hand-over is quiet, and two standbys are not
    interval: 1m
    input_series:
      - {series: 'fleetrender_leader{job="fleetrender/fleetrender", pod="a"}', values: 1x10 0x30}
      - {series: 'fleetrender_leader{job="fleetrender/fleetrender", pod="b"}', values: 0x12 1x7 0x20}
    promql_expr_test:
      - {eval_time: 12m, expr: *firing, exp_samples: []}
      - {eval_time: 24m, expr: *firing, exp_samples: []}
      - {eval_time: 27m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderNoLeader"}', value: 1}]}

  - name: every pod is gone, and another release has a leader
    interval: 1m
    input_series:
      - {series: 'fleetrender_leader{job="fleetrender/fleetrender", pod="a"}', values: 1x10 stale}
      - {series: 'fleetrender_leader{job="staging/fleetrender", pod="a"}', values: 1x30}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 17m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderNoLeader"}', value: 1}]}

  - name: tenants are held, and later a file
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_held_tenants{job="fleetrender/fleetrender", pod="a"}', values: 0 30x9 0x30}
      - {series: 'fleetrender_held_files{job="fleetrender/fleetrender", pod="a"}', values: 0x20 1x20}
    promql_expr_test:
      - {eval_time: 4m, expr: *firing, exp_samples: []}
      - {eval_time: 7m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderHeldTenants"}', value: 1}]}
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 28m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderHeldTenants"}', value: 1}]}

  - name: tenants are stuck, and later Argo CD is out of sight
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_stuck_tenants{job="fleetrender/fleetrender", pod="a"}', values: 0 0 3x5 0x30}
      - {series: 'fleetrender_argo_unreachable{job="fleetrender/fleetrender", pod="a"}', values: 0x10 1x20}
    promql_expr_test:
      - {eval_time: 1m, expr: *firing, exp_samples: []}
      - {eval_time: 5m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderStuckTenants"}', value: 1}]}
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderArgoUnreachable"}', value: 1}]}

  - name: a move is slow for a moment, and later stuck
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_stuck_moves{job="fleetrender/fleetrender", pod="a"}', values: 0 1 1 0x6 1x9 0x10}
    promql_expr_test:
      - {eval_time: 2m, expr: *firing, exp_samples: []}
      - {eval_time: 17m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderStuckMoves"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: a review takes an hour, and a later one all day
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_review_wait_seconds{job="fleetrender/fleetrender", pod="a"}', values: 3600x9 15000x9 0x10}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 17m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderSlowReview"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: a rollout runs, halts, is reverted, and leaves barred tenants behind
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_rollout_status{job="fleetrender/fleetrender", pod="a", status="running"}', values: 1x9 0x40}
      - {series: 'fleetrender_rollout_status{job="fleetrender/fleetrender", pod="a", status="halted"}', values: 0x9 1x9 0x30}
      - {series: 'fleetrender_rollout_status{job="fleetrender/fleetrender", pod="a", status="reverted"}', values: 0x19 1x9 0x20}
      - {series: 'fleetrender_rollout_tenants{job="fleetrender/fleetrender", pod="a", stage="waiting"}', values: 99x50}
      - {series: 'fleetrender_rollout_tenants{job="fleetrender/fleetrender", pod="a", stage="barred"}', values: 0x29 7x9 0x10}
    promql_expr_test:
      - {eval_time: 8m, expr: *firing, exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderHaltedRollout"}', value: 1}]}
      - {eval_time: 25m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderHaltedRollout"}', value: 1}]}
      - {eval_time: 35m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderHaltedRollout"}', value: 1}]}
      - {eval_time: 45m, expr: *firing, exp_samples: []}

  - name: a wave is overdue, and then passes
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_rollout_overdue_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0x9 60+60x19 0x10}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 27m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderStalledRollout"}', value: 1}]}
      - {eval_time: 32m, expr: *firing, exp_samples: []}

  - name: Argo CD never sees a commit
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_oldest_on_its_way_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0+60x25 0x5}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 24m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderSlowDelivery"}', value: 1}]}
      - {eval_time: 28m, expr: *firing, exp_samples: []}

  - name: a pause raises only its own alert
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_paused{job="fleetrender/fleetrender", pod="a"}', values: 1x90}
      - {series: 'fleetrender_oldest_request_age_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0+60x90}
      - {series: 'fleetrender_last_success_timestamp_seconds{job="fleetrender/fleetrender", pod="a"}', values: 0x90}
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - {eval_time: 61m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderPausedForLong"}', value: 1}]}

  - name: the staleness pass finds a change, and a restart is not one
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_unannounced_changes_total{job="fleetrender/fleetrender", pod="a"}', values: 0x10 1x80 0x20}
    promql_expr_test:
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 12m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderUnannouncedChanges"}', value: 1}]}
      - {eval_time: 100m, expr: *firing, exp_samples: []}

  - name: the clusters fill up
    interval: 1m
    input_series:
      - *leader
      - {series: 'fleetrender_tenants{job="fleetrender/fleetrender", pod="a", cluster="cluster-0"}', values: 500x60}
      - {series: 'fleetrender_tenants{job="fleetrender/fleetrender", pod="a", cluster="cluster-1"}', values: 400x20 401x40}
      - {series: 'fleetrender_capacity_tenants{job="fleetrender/fleetrender", pod="a"}', values: 1000x60}
      - {series: 'fleetrender_capacity_tenants{job="fleetrender/fleetrender", pod="b"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 35m, expr: *firing, exp_samples: []}
      - {eval_time: 37m, expr: *firing, exp_samples: [{labels: '{alertname="FleetrenderNearCapacity"}', value: 1}]}
