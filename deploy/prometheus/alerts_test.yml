# Each alert is quiet at first, and then fires. Samples are a minute apart.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="rondo",instance="a"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: RondoAbsent, eval_time: 11m, exp_alerts: []}
      - alertname: RondoAbsent
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No Rondo process answers.

  - interval: 1m
    input_series:
      - {series: 'up{job="rondo",instance="a"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: RondoProcessDown, eval_time: 14m, exp_alerts: []}
      - alertname: RondoProcessDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, job: rondo}
            exp_annotations:
              summary: a does not answer.

  # The container b stops. The container c is replaced by d, which is no cause for alarm.
  - interval: 1m
    input_series:
      - {series: 'up{job="rondo",instance="a"}', values: 1x40}
      - {series: 'up{job="rondo",instance="b"}', values: 1x20 stale}
      - {series: 'up{job="rondo",instance="c"}', values: 1x4 stale}
      - {series: 'up{job="rondo",instance="d"}', values: _x5 1x35}
    alert_rule_test:
      - {alertname: RondoProcessDown, eval_time: 19m, exp_alerts: []}
      - alertname: RondoProcessDown
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Fewer processes run than within the last hour.

  - interval: 1m
    input_series:
      - {series: 'rondo_role_up{instance="a",role="worker"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: RondoRoleStalled, eval_time: 14m, exp_alerts: []}
      - alertname: RondoRoleStalled
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, role: worker}
            exp_annotations:
              summary: The worker of a is stalled. Its log says why.

  - interval: 1m
    input_series:
      - {series: 'rondo_server_up{instance="a",server="redis"}', values: 0x20}
      - {series: 'rondo_server_up{instance="b",server="redis"}', values: 1x10 0x10}
    alert_rule_test:
      - {alertname: RondoServerAway, eval_time: 10m, exp_alerts: []}
      - alertname: RondoServerAway
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, server: redis}
            exp_annotations:
              summary: No process reaches redis.

  - interval: 1m
    input_series:
      - {series: 'rondo_heartbeat_timestamp_seconds', values: 0+60x10 600x40}
      - {series: 'rondo_worker_interval_seconds', values: 900x50}
    alert_rule_test:
      - {alertname: RondoHeartbeatOld, eval_time: 39m, exp_alerts: []}
      - alertname: RondoHeartbeatOld
        eval_time: 44m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No worker has finished a pass for two worker intervals.

  - interval: 1m
    input_series:
      - {series: 'rondo_oldest_due_age_seconds', values: 0+60x20}
    alert_rule_test:
      - {alertname: RondoTargetsOverdue, eval_time: 9m, exp_alerts: []}
      - alertname: RondoTargetsOverdue
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A due target of a site that is not held has waited over five minutes.

  - interval: 1m
    input_series:
      - {series: 'rondo_lateness_seconds_bucket{le="60"}', values: 0+100x20 2090+90x30}
      - {series: 'rondo_lateness_seconds_bucket{le="300"}', values: 0+100x50}
      - {series: 'rondo_lateness_seconds_bucket{le="+Inf"}', values: 0+100x50}
    alert_rule_test:
      - {alertname: RondoLate, eval_time: 20m, exp_alerts: []}
      - alertname: RondoLate
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one attempt in a hundred starts over a minute late.

  - interval: 1m
    input_series:
      - {series: 'rondo_request_duration_seconds_bucket{le="10"}', values: 0+95x20 1950+50x30}
      - {series: 'rondo_request_duration_seconds_bucket{le="30"}', values: 0+100x50}
      - {series: 'rondo_request_duration_seconds_bucket{le="+Inf"}', values: 0+100x50}
    alert_rule_test:
      - {alertname: RondoRequestsSlow, eval_time: 20m, exp_alerts: []}
      - alertname: RondoRequestsSlow
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one request in ten takes over ten seconds.

  - interval: 1m
    input_series:
      - {series: 'rondo_attempts_total{outcome="success"}', values: 0+100x50}
      - {series: 'rondo_attempts_total{outcome="failure"}', values: 0+5x20 150+50x30}
    alert_rule_test:
      - {alertname: RondoAttemptsFailing, eval_time: 20m, exp_alerts: []}
      - alertname: RondoAttemptsFailing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: More than one attempt in ten fails.

  - interval: 1m
    input_series:
      - {series: 'rondo_attempts_total{outcome="skipped_missed"}', values: 7x10 8x10}
    alert_rule_test:
      - {alertname: RondoTargetsMissed, eval_time: 10m, exp_alerts: []}
      - alertname: RondoTargetsMissed
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Occurrences were skipped after downtime.

  - interval: 1m
    input_series:
      - {series: 'rondo_consumer_lag_events', values: 9000x15 20000x15}
    alert_rule_test:
      - {alertname: RondoConsumerBehind, eval_time: 20m, exp_alerts: []}
      - alertname: RondoConsumerBehind
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 10,000 events wait for the consumers.

  - interval: 1m
    input_series:
      - {series: 'rondo_consumer_lag_events', values: 3x40}
      - {series: 'rondo_events_total{result="applied"}', values: 0+1x15 15x25}
    alert_rule_test:
      - {alertname: RondoConsumerStopped, eval_time: 15m, exp_alerts: []}
      - alertname: RondoConsumerStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Events wait, and no consumer applies any.

  - interval: 1m
    input_series:
      - {series: 'rondo_outbox_age_seconds', values: 1x10 60+60x10}
    alert_rule_test:
      - {alertname: RondoOutboxBehind, eval_time: 11m, exp_alerts: []}
      - alertname: RondoOutboxBehind
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Records do not reach Kafka, so workers claim nothing.

  - interval: 1m
    input_series:
      - {series: 'rondo_shards_rebuilding', values: 16x5 0x5 16x15}
    alert_rule_test:
      - {alertname: RondoRebuilding, eval_time: 15m, exp_alerts: []}
      - alertname: RondoRebuilding
        eval_time: 23m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Redis has been under repair from Kafka for ten minutes.

  - interval: 1m
    input_series:
      - {series: 'rondo_sites_held{cause="operator"}', values: 1x40}
      - {series: 'rondo_sites_held{cause="down"}', values: 0x20 1x20}
    alert_rule_test:
      - {alertname: RondoSiteDown, eval_time: 30m, exp_alerts: []}
      - alertname: RondoSiteDown
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A site is held as down. `rondo status` names it.

  - interval: 1m
    input_series:
      - {series: 'rondo_events_total{result="rejected"}', values: 7x10 8x10}
    alert_rule_test:
      - {alertname: RondoEventsRejected, eval_time: 10m, exp_alerts: []}
      - alertname: RondoEventsRejected
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Events were rejected. `rondo tail rejected --from-start` says why.

  - interval: 1m
    input_series:
      - {series: 'rondo_series{status="stopped"}', values: 7x10 8x10}
    alert_rule_test:
      - {alertname: RondoSeriesStopped, eval_time: 10m, exp_alerts: []}
      - alertname: RondoSeriesStopped
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Series reached their failure threshold, and submit nothing until resumed.

  - interval: 1m
    input_series:
      - {series: 'rondo_unsent_series', values: 1x30 0x10 1x70}
    alert_rule_test:
      - {alertname: RondoRunsUnsent, eval_time: 70m, exp_alerts: []}
      - alertname: RondoRunsUnsent
        eval_time: 105m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Runs have failed and are not settled. `rondo series list --unsent` names them.
