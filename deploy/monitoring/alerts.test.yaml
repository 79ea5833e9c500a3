# Each series has a value for each minute.
rule_files: [alerts.yaml]

tests:
  - name: a host that is gone fires, and another program that is gone does not
    interval: 1m
    input_series:
      - { series: 'leveret_build_info{job="shop", instance="a"}', values: 1 1 stale }
      - { series: 'up{job="shop", instance="a"}', values: 1 1 0x20 }
      - { series: 'up{job="database", instance="b"}', values: 0x20 }
    alert_rule_test:
      - { alertname: LeveretDown, eval_time: 5m }
      - alertname: LeveretDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: critical, job: shop, instance: a }
            exp_annotations: { summary: "a cannot be scraped. Its messages wait on the broker, or go to other hosts." }

  - name: a short reconnect is quiet, and a long one fires
    interval: 1m
    input_series:
      - { series: 'leveret_ready{job="shop", instance="a"}', values: 1 0 0 1 0x10 }
    alert_rule_test:
      - { alertname: LeveretNotReady, eval_time: 7m }
      - alertname: LeveretNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, job: shop, instance: a }
            exp_annotations: { summary: a is not consuming. Its /readyz says why. }

  - name: open breakers on two hosts are one alert, which ends when they close
    interval: 1m
    input_series:
      - { series: 'leveret_breaker_open{job="shop", instance="a", component="orders"}', values: 0 1 1 1 0 }
      - { series: 'leveret_breaker_open{job="shop", instance="b", component="orders"}', values: 0 1 1 1 0 }
    alert_rule_test:
      - alertname: LeveretBreakerOpen
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: shop, component: orders }
            exp_annotations:
              summary: orders keeps failing, so its backlog is held. Look for an outage or a bad release.
      - { alertname: LeveretBreakerOpen, eval_time: 4m }

  - name: one dead letter fires for a while, and a restart does not
    interval: 1m
    input_series:
      - { series: 'leveret_dead_letters_total{job="shop", queue="work", kind="trap"}', values: 0 0 1x15 0x10 }
      - { series: 'leveret_unmatched_messages_total{job="shop", queue="events"}', values: 0 0 1x15 0x10 }
    alert_rule_test:
      - alertname: LeveretDeadLetters
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, queue: work, kind: trap }
            exp_annotations:
              summary: Messages from work were dead-lettered or dropped. `leveret dlq list` gives the reasons.
          - exp_labels: { severity: warning, job: shop, queue: events }
            exp_annotations:
              summary: Messages from events were dead-lettered or dropped. `leveret dlq list` gives the reasons.
      - { alertname: LeveretDeadLetters, eval_time: 22m }

  - name: retrying half of the runs fires, and a tenth or no traffic does not
    interval: 1m
    input_series:
      - { series: 'leveret_messages_total{job="shop", handler="pay", outcome="ok"}', values: 0+50x20 }
      - { series: 'leveret_messages_total{job="shop", handler="pay", outcome="retryable"}', values: 0+50x20 }
      - { series: 'leveret_retries_total{job="shop", handler="pay"}', values: 0+50x20 }
      - { series: 'leveret_messages_total{job="shop", handler="ship", outcome="ok"}', values: 0+100x20 }
      - { series: 'leveret_retries_total{job="shop", handler="ship"}', values: 0+10x20 }
      - { series: 'leveret_messages_total{job="shop", handler="idle", outcome="ok"}', values: 0x20 }
      - { series: 'leveret_retries_total{job="shop", handler="idle"}', values: 0x20 }
    alert_rule_test:
      - alertname: LeveretManyRetries
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, handler: pay }
            exp_annotations: { summary: 50% of the runs of pay end in a retry. }

  - name: a refused version fires, and an accepted one does not
    interval: 1m
    input_series:
      - { series: 'leveret_swaps_total{job="shop", component="orders", result="accepted"}', values: 0 1x5 }
      - { series: 'leveret_swaps_total{job="shop", component="orders", result="refused"}', values: 0 0 1x4 }
    alert_rule_test:
      - alertname: LeveretReleaseFailed
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, component: orders, result: refused }
            exp_annotations: { summary: A new version of orders was refused. An earlier one is serving. }

  - name: a pause fires after an hour
    interval: 1m
    input_series:
      - { series: 'leveret_paused{job="shop", instance="a", component="orders"}', values: 1x70 }
    alert_rule_test:
      - { alertname: LeveretLeftPaused, eval_time: 50m }
      - alertname: LeveretLeftPaused
        eval_time: 65m
        exp_alerts:
          - exp_labels: { severity: warning, job: shop, component: orders }
            exp_annotations: { summary: orders has been paused for an hour. `leveret resume` starts it again. }
