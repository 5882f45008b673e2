# Prometheus rules for swarmkit. Copy the file and set the thresholds for your swarm.
# `make dashboards` writes it from tools/dashboards/alerts.yaml.tmpl.
groups:
  # Growth in a window. Unlike increase(), these count a series' first value, and count a log
  # once however many nodes serve it.
  - name: swarmkit.growth
    rules:
      - record: service_status:swarmkit_runs:growth15m
        expr: sum by (service, status) (max by (service, status, log_id) (sum by (service, status, log_id, instance) (clamp_min(max_over_time(swarmkit_runs_total[15m]) - (swarmkit_runs_total offset 15m or (min_over_time(swarmkit_runs_total[15m]) and count_over_time(swarmkit_runs_total[15m]) >= on (job, instance, log_id) group_left () count_over_time(swarmkit_metrics_timestamp_seconds[15m]) unless on (job, instance, log_id) swarmkit_metrics_timestamp_seconds offset 15m)), 0) or max_over_time(swarmkit_runs_total[15m]))))
      - record: service_tool_status:swarmkit_tool_calls:growth15m
        expr: sum by (service, gen_ai_tool_name, status) (max by (service, gen_ai_tool_name, status, log_id) (sum by (service, gen_ai_tool_name, status, log_id, instance) (clamp_min(max_over_time(swarmkit_tool_calls_total[15m]) - (swarmkit_tool_calls_total offset 15m or (min_over_time(swarmkit_tool_calls_total[15m]) and count_over_time(swarmkit_tool_calls_total[15m]) >= on (job, instance, log_id) group_left () count_over_time(swarmkit_metrics_timestamp_seconds[15m]) unless on (job, instance, log_id) swarmkit_metrics_timestamp_seconds offset 15m)), 0) or max_over_time(swarmkit_tool_calls_total[15m]))))
      - record: service:swarmkit_cost_usd:growth1h
        expr: sum by (service) (max by (service, log_id) (sum by (service, log_id, instance) (clamp_min(max_over_time(swarmkit_cost_usd_total[1h]) - (swarmkit_cost_usd_total offset 1h or (min_over_time(swarmkit_cost_usd_total[1h]) and count_over_time(swarmkit_cost_usd_total[1h]) >= on (job, instance, log_id) group_left () count_over_time(swarmkit_metrics_timestamp_seconds[1h]) unless on (job, instance, log_id) swarmkit_metrics_timestamp_seconds offset 1h)), 0) or max_over_time(swarmkit_cost_usd_total[1h]))))
      - record: model_reason:swarmkit_uncosted_calls:growth1h
        expr: sum by (gen_ai_request_model, reason) (max by (gen_ai_request_model, reason, log_id) (sum by (gen_ai_request_model, reason, log_id, instance) (clamp_min(max_over_time(swarmkit_uncosted_calls_total[1h]) - (swarmkit_uncosted_calls_total offset 1h or (min_over_time(swarmkit_uncosted_calls_total[1h]) and count_over_time(swarmkit_uncosted_calls_total[1h]) >= on (job, instance, log_id) group_left () count_over_time(swarmkit_metrics_timestamp_seconds[1h]) unless on (job, instance, log_id) swarmkit_metrics_timestamp_seconds offset 1h)), 0) or max_over_time(swarmkit_uncosted_calls_total[1h]))))

  - name: swarmkit.swarm
    rules:
      - alert: SwarmkitSafetySignal
        expr: time() - max by (service) (swarmkit_latest_timestamp_seconds{what="safety"}) < 900
        labels: {severity: warning}
        annotations:
          summary: An agent of {{ or $labels.service "a service" }} raised a safety signal.
          action: Find the run on the governance dashboard and read `swarmkit why RUN`; `swarmkit stop RUN` ends it.
      - alert: SwarmkitActionDenied
        expr: time() - max by (service) (swarmkit_latest_timestamp_seconds{what="denial"}) < 900
        labels: {severity: info}
        annotations:
          summary: An agent of {{ or $labels.service "a service" }} was refused an action.
          action: "`swarmkit why RUN` names the rule; fix the agent, or the rule if the action was right."
      - alert: SwarmkitRunFailed
        expr: time() - max by (service) (swarmkit_latest_timestamp_seconds{what="run_failed"}) < 900
        labels: {severity: info}
        annotations:
          summary: A run of {{ or $labels.service "a service" }} failed.
          action: "`swarmkit status --all --status failed` finds it, and `swarmkit why RUN` gives the cause."
      - alert: SwarmkitManyRunsFail
        expr: |
          sum by (service) (service_status:swarmkit_runs:growth15m{status=~"failed|timeout"})
            / (sum by (service) (service_status:swarmkit_runs:growth15m) >= 5) > 0.2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: '{{ $value | humanizePercentage }} of the runs of {{ or $labels.service "a service" }} fail.'
          action: Look at model and tool errors on the overview, then `swarmkit diff` a failed run with a good one.
      - alert: SwarmkitToolFails
        expr: |
          sum by (service, gen_ai_tool_name) (service_tool_status:swarmkit_tool_calls:growth15m{status=~"failed|timeout"})
            / (sum by (service, gen_ai_tool_name) (service_tool_status:swarmkit_tool_calls:growth15m) >= 5) > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Most calls of {{ $labels.gen_ai_tool_name }} fail.
          action: Check what the tool depends on; `swarmkit why RUN` shows its error.
      - alert: SwarmkitRunWentStale
        expr: time() - max by (service) (swarmkit_latest_timestamp_seconds{what="run_stale"}) < 1800
        labels: {severity: warning}
        annotations:
          summary: A run of {{ or $labels.service "a service" }} has gone silent without ending.
          action: "`swarmkit status --status stale` lists it; see whether its process hangs or has died."
      - alert: SwarmkitReviewWaiting
        expr: max by (service) (swarmkit_oldest_review_age_seconds{answerable="true"}) > 1800
        labels: {severity: warning}
        annotations:
          summary: A run has waited {{ $value | humanizeDuration }} for a person.
          action: Answer it with `swarmkit review`.
      - alert: SwarmkitHighSpend
        expr: service:swarmkit_cost_usd:growth1h > 50
        labels: {severity: critical}
        annotations:
          summary: Agents of {{ or $labels.service "a service" }} spent ${{ printf "%.2f" $value }} in the last hour.
          action: "`swarmkit cost --by run --since 1h` finds the run, and `swarmkit stop RUN` ends it."
      - alert: SwarmkitModelUnpriced
        expr: model_reason:swarmkit_uncosted_calls:growth1h{reason="unpriced"} > 0
        labels: {severity: info}
        annotations:
          summary: Costs leave out {{ or $labels.gen_ai_request_model "a model" }}, which has no price.
          action: Give its price under `pricing` in workspace.yaml, and restart the server.

  - name: swarmkit.pipeline
    rules:
      - alert: SwarmkitDown
        expr: up{job=~".*swarmkit.*"} == 0 or absent(up{job=~".*swarmkit.*"} or swarmkit_log_head)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: swarmkit cannot be scraped.
          action: Run `swarmkit doctor` in its workspace. If that passes, check the scrape job's address and token.
      # The second half of the next two is for a count that is above zero at its first scrape.
      - alert: SwarmkitCommitsFail
        expr: increase(swarmkit_commit_failures_total[5m]) > 0 or (swarmkit_commit_failures_total > 0 unless swarmkit_commit_failures_total offset 5m)
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write the log, and tells senders to try again."
          action: Free disk space or bring the database back; `swarmkit doctor` says which.
      - alert: SwarmkitEventsRejected
        expr: increase(swarmkit_records_rejected_total[15m]) > 0 or (swarmkit_records_rejected_total > 0 unless swarmkit_records_rejected_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} was sent events that it cannot read."
          action: The reasons are in the answers of /v1/events, and in `swarmkit events --name event_rejected`.
      - alert: SwarmkitCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(swarmkit_commit_duration_seconds_bucket[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Commits on {{ $labels.instance }} take over a second.
          action: Check the latency of its disk or database, and whether it is short of CPU.
      - alert: SwarmkitFollowerFails
        expr: max by (log_id, follower) (swarmkit_follower_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.follower }} cannot deliver."
          action: "`swarmkit doctor` gives the error. Once the target is back, it catches up from the log."
      - alert: SwarmkitFollowerLags
        expr: max by (log_id, follower) (swarmkit_follower_lag) > 100000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.follower }} is {{ $value | humanize }} records behind."
          action: Give its target, or swarmkit, more capacity. Ingest is not held up meanwhile.
      - alert: SwarmkitMetricsOld
        expr: time() - swarmkit_metrics_timestamp_seconds > 600 or (swarmkit_log_head unless swarmkit_metrics_timestamp_seconds)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The metrics of runs on {{ $labels.instance }} are not current, so alerts on them may be silent.
          action: Read the server's log; the derived tables are being rebuilt or cannot be written.
      - alert: SwarmkitDiskLow
        expr: swarmkit_disk_bytes{space="free"} / ignoring (space) swarmkit_disk_bytes{space="total"} < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.instance }} is over 90% full.
          action: Grow the volume, or set `retention_days` under `storage.audit.config`.
