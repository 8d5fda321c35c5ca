# Example Prometheus alerts for harness. List this file under rule_files, and tune the times.
groups:
  - name: harness
    rules:
      - alert: HarnessDaemonDown
        expr: up{job="harness"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The harness daemon on {{ $labels.instance }} does not answer"
          description: "Run `systemctl --user status harness` there."
      - alert: HarnessFailed
        expr: harness_harness_state{state="failed"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.harness }} has failed and will not restart by itself"
          description: "See why with `harness logs {{ $labels.harness }}`."
      - alert: HarnessFlapping
        expr: harness_harness_state{state="flapping"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.harness }} keeps crashing"
          description: "See why with `harness logs {{ $labels.harness }}`."
      - alert: HarnessJobFailing
        expr: harness_consecutive_failures >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.harness }} failed {{ $value }} times in a row"
          description: "See `harness runs {{ $labels.harness }}`."
      - alert: HarnessScheduleOverdue
        expr: time() - harness_scheduled_next_run_timestamp > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The schedule of {{ $labels.harness }} did not fire"
          description: "Run `harness doctor`."
      - alert: HarnessWaiting
        expr: harness_waiting > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.harness }} waits for an answer"
          description: "Answer with `harness attach {{ $labels.harness }}`."
      - alert: HarnessLoginExpired
        expr: increase(harness_model_call_errors_total{class="auth"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "The model provider refuses the credentials of {{ $labels.harness }}"
          description: "Log the agent in again, or replace its key."
      - alert: HarnessParked
        expr: harness_quota_parked > 0
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "A usage limit has held {{ $labels.harness }} for six hours"
          description: "See when it ends with `harness describe {{ $labels.harness }}`."
      - alert: HarnessBudgetNearlySpent
        expr: harness_budget_cost_today_usd / harness_budget_cost_limit_usd > 0.9
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.harness }} has spent {{ $value | humanizePercentage }} of today's budget"
          description: "It stops at daily_cost_usd."
      - alert: HarnessSourceDown
        expr: harness_trigger_source_up == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} cannot receive events"
          description: "See the cause with `harness triggers`."
      - alert: HarnessDeliveriesRefused
        expr: increase(harness_trigger_events_total{outcome=~"unauthorized|too_large|rate_limited|error"}[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} refuses deliveries as {{ $labels.outcome }}"
          description: "The daemon's log says why."
      - alert: HarnessDeadLetters
        expr: increase(harness_trigger_events_total{outcome="dead_lettered"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} gave up on a message"
          description: "It is kept in the queue's dead-letter stream."
      - alert: HarnessNotifyBroken
        expr: increase(harness_notify_deliveries_total{result=~"error|timeout|dropped"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.event }} notice was not delivered"
          description: "Try the hook with `harness doctor --notify-test`."
      - alert: HarnessLedgerUnwritable
        expr: increase(harness_ledger_append_errors_total[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Runs on {{ $labels.instance }} are not being recorded"
          description: "Check the free space of the state directory."
