# promtool test rules dashboards/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a quiet, healthy node raises nothing, whatever its history
    interval: 1m
    input_series:
      - {series: 'up{job="swarmkit", instance="a"}', values: 1x120}
      - {series: 'swarmkit_log_head{instance="a", log_id="x"}', values: 900x120}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="a", log_id="x"}', values: 0+60x120}
      - {series: 'swarmkit_runs_total{instance="a", log_id="x", service="shop", status="failed"}', values: 500x120}
      - {series: 'swarmkit_cost_usd_total{instance="a", log_id="x", service="shop"}', values: 9000x120}
      - {series: 'swarmkit_records_rejected_total{instance="a", log_id="x"}', values: 0x120}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="a", log_id="x", service="shop", what="safety"}', values: -86400x120}
      - {series: 'swarmkit_oldest_review_age_seconds{instance="a", log_id="x", answerable="false"}', values: 86400x120}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[2h])', eval_time: 2h, exp_samples: []}

  - name: the first event of its kind fires at once, once for a fleet, and clears
    interval: 1m
    input_series:
      - {series: 'up{job="swarmkit", instance="a"}', values: 1x60}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="a", log_id="x"}', values: 0+60x60}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="a", log_id="x", service="shop", what="safety"}', values: _x5 290x55}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="b", log_id="x", service="shop", what="safety"}', values: _x5 290x55}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="a", log_id="x", what="denial"}', values: _x5 290x55}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="a", log_id="x", what="run_failed"}', values: _x5 290x55}
      - {series: 'swarmkit_latest_timestamp_seconds{instance="a", log_id="x", what="run_stale"}', values: _x5 290x55}
      - {series: 'swarmkit_records_rejected_total{instance="a", log_id="x"}', values: _x5 1x55}
      - {series: 'swarmkit_commit_failures_total{instance="a", log_id="x"}', values: _x5 1x55}
      - {series: 'swarmkit_uncosted_calls_total{instance="a", log_id="x", reason="unpriced"}', values: _x5 1x55}
    alert_rule_test:
      - eval_time: 5m
        alertname: SwarmkitSafetySignal
        exp_alerts:
          - exp_labels: {service: shop, severity: warning}
            exp_annotations:
              summary: An agent of shop raised a safety signal.
              action: Find the run on the governance dashboard and read `swarmkit why RUN`; `swarmkit stop RUN` ends it.
    promql_expr_test:
      - expr: &firing sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="SwarmkitSafetySignal"}', value: 1}
          - {labels: '{alertname="SwarmkitActionDenied"}', value: 1}
          - {labels: '{alertname="SwarmkitRunFailed"}', value: 1}
          - {labels: '{alertname="SwarmkitRunWentStale"}', value: 1}
          - {labels: '{alertname="SwarmkitEventsRejected"}', value: 1}
          - {labels: '{alertname="SwarmkitCommitsFail"}', value: 1}
          - {labels: '{alertname="SwarmkitModelUnpriced"}', value: 1}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="SwarmkitModelUnpriced"}', value: 1}

  - name: spend counts a new series, and a log once however many nodes serve it
    interval: 1m
    input_series:
      - {series: 'up{job="swarmkit", instance="a"}', values: 1x130}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="a", log_id="x"}', values: 0+60x130}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="b", log_id="x"}', values: 0+60x130}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="c", log_id="y"}', values: 0+60x130}
      - {series: 'swarmkit_cost_usd_total{instance="a", log_id="x", service="shop"}', values: _x10 40x120}
      - {series: 'swarmkit_cost_usd_total{instance="b", log_id="x", service="shop"}', values: _x10 40x120}
      - {series: 'swarmkit_cost_usd_total{instance="c", log_id="y", service="shop"}', values: 700x19 _x10 715x100}
    promql_expr_test:
      - {expr: &spend sum(service:swarmkit_cost_usd:growth1h), eval_time: 15m, exp_samples: [{labels: '{}', value: 40}]}
      - {expr: *firing, eval_time: 15m, exp_samples: []}
      - {expr: *spend, eval_time: 69m, exp_samples: [{labels: '{}', value: 55}]}
      - {expr: *firing, eval_time: 69m, exp_samples: [{labels: '{alertname="SwarmkitHighSpend"}', value: 1}]}
      - {expr: *spend, eval_time: 100m, exp_samples: [{labels: '{}', value: 0}]}

  - name: lasting trouble
    interval: 1m
    input_series:
      - {series: 'up{job="swarmkit", instance="b"}', values: 0x30}
      - {series: 'swarmkit_runs_total{instance="a", log_id="x", status="completed"}', values: 0+2x30}
      - {series: 'swarmkit_runs_total{instance="a", log_id="x", status="failed"}', values: _x20 20x10}
      - {series: 'swarmkit_tool_calls_total{instance="a", log_id="x", gen_ai_tool_name="search", status="timeout"}', values: 0+1x30}
      - {series: 'swarmkit_oldest_review_age_seconds{instance="a", log_id="x", answerable="true"}', values: 600+60x30}
      - {series: 'swarmkit_commit_duration_seconds_bucket{instance="a", le="1"}', values: 0x30}
      - {series: 'swarmkit_commit_duration_seconds_bucket{instance="a", le="2.5"}', values: 0+9x30}
      - {series: 'swarmkit_commit_duration_seconds_bucket{instance="a", le="+Inf"}', values: 0+9x30}
      - {series: 'swarmkit_follower_failing{instance="a", log_id="x", follower="forward/jaeger"}', values: 1x30}
      - {series: 'swarmkit_follower_lag{instance="a", log_id="x", follower="forward/jaeger"}', values: 200000x30}
      - {series: 'swarmkit_metrics_timestamp_seconds{instance="a", log_id="x"}', values: 0x30}
      - {series: 'swarmkit_disk_bytes{instance="a", space="free"}', values: 5x30}
      - {series: 'swarmkit_disk_bytes{instance="a", space="total"}', values: 100x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SwarmkitDown"}', value: 1}
          - {labels: '{alertname="SwarmkitManyRunsFail"}', value: 1}
          - {labels: '{alertname="SwarmkitToolFails"}', value: 1}
          - {labels: '{alertname="SwarmkitReviewWaiting"}', value: 1}
          - {labels: '{alertname="SwarmkitCommitsSlow"}', value: 1}
          - {labels: '{alertname="SwarmkitFollowerFails"}', value: 1}
          - {labels: '{alertname="SwarmkitFollowerLags"}', value: 1}
          - {labels: '{alertname="SwarmkitMetricsOld"}', value: 1}
          - {labels: '{alertname="SwarmkitDiskLow"}', value: 1}

  - name: no target at all is an outage too
    interval: 1m
    promql_expr_test:
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="SwarmkitDown"}', value: 1}]}
