# Prometheus alert rules for Leveret. `promtool test rules alerts.test.yaml` tests them.
groups:
  - name: leveret
    rules:
      - alert: LeveretDown
        expr: up == 0 and on (job, instance) last_over_time(leveret_build_info[1d])
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Its messages wait on the broker, or go to other hosts."

      - alert: LeveretNotReady
        expr: leveret_ready == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} is not consuming. Its /readyz says why."

      - alert: LeveretBreakerOpen
        expr: max by (job, component) (leveret_breaker_open) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.component }} keeps failing, so its backlog is held. Look for an outage or a bad release."

      - alert: LeveretDeadLetters
        expr: >
          sum by (job, queue, kind) (increase(leveret_dead_letters_total[10m])) > 0
          or sum by (job, queue) (increase(leveret_unmatched_messages_total[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Messages from {{ $labels.queue }} were dead-lettered or dropped. `leveret dlq list` gives the reasons."

      - alert: LeveretManyRetries
        expr: >
          sum by (job, handler) (rate(leveret_retries_total[5m]))
          / sum by (job, handler) (rate(leveret_messages_total[5m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.handler }} end in a retry."

      - alert: LeveretReleaseFailed
        expr: sum by (job, component, result) (increase(leveret_swaps_total{result!="accepted"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "A new version of {{ $labels.component }} was {{ $labels.result }}. An earlier one is serving."

      - alert: LeveretLeftPaused
        expr: max by (job, component) (leveret_paused) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.component }} has been paused for an hour. `leveret resume` starts it again."
