# Every process reports the same deployment-wide gauges, hence max() and not sum().
# `promtool test rules alerts_test.yml` checks these.
groups:
  - name: rondo
    rules:
      - alert: RondoAbsent
        expr: absent(up{job="rondo"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Rondo process answers.

      - alert: RondoProcessDown
        # A stopped container leaves service discovery, and so is never down: it is only missing.
        expr: >-
          up{job="rondo"} == 0
          or count(up{job="rondo"}) < max_over_time(count(up{job="rondo"})[1h:1m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ if $labels.instance }}{{ $labels.instance }} does not answer.{{ else -}}
            Fewer processes run than within the last hour.{{ end }}

      - alert: RondoRoleStalled
        expr: rondo_role_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.role }} of {{ $labels.instance }} is stalled. Its log says why."

      - alert: RondoServerAway
        expr: max by (server) (rondo_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No process reaches {{ $labels.server }}."

      - alert: RondoHeartbeatOld
        expr: >-
          time() - max(rondo_heartbeat_timestamp_seconds) > 2 * max(rondo_worker_interval_seconds)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No worker has finished a pass for two worker intervals.

      - alert: RondoTargetsOverdue
        expr: max(rondo_oldest_due_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A due target of a site that is not held has waited over five minutes.

      - alert: RondoLate
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(rondo_lateness_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one attempt in a hundred starts over a minute late.

      - alert: RondoRequestsSlow
        expr: >-
          histogram_quantile(0.9,
            sum by (le) (rate(rondo_request_duration_seconds_bucket[10m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than one request in ten takes over ten seconds.

      - alert: RondoAttemptsFailing
        expr: >-
          sum(rate(rondo_attempts_total{outcome="failure"}[15m]))
            / sum(rate(rondo_attempts_total{outcome=~"success|failure"}[15m])) > 0.1
          and sum(increase(rondo_attempts_total{outcome="failure"}[15m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one attempt in ten fails.

      - alert: RondoTargetsMissed
        expr: sum(increase(rondo_attempts_total{outcome="skipped_missed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Occurrences were skipped after downtime.

      - alert: RondoConsumerBehind
        expr: max(rondo_consumer_lag_events) > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 10,000 events wait for the consumers.

      - alert: RondoConsumerStopped
        expr: >-
          max(rondo_consumer_lag_events) > 0 and sum(rate(rondo_events_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Events wait, and no consumer applies any.

      - alert: RondoOutboxBehind
        expr: max(rondo_outbox_age_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Records do not reach Kafka, so workers claim nothing.

      - alert: RondoRebuilding
        expr: max(rondo_shards_rebuilding) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Redis has been under repair from Kafka for ten minutes.

      - alert: RondoSiteDown
        expr: max(rondo_sites_held{cause="down"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A site is held as down. `rondo status` names it.

      - alert: RondoEventsRejected
        expr: sum(increase(rondo_events_total{result="rejected"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were rejected. `rondo tail rejected --from-start` says why.

      - alert: RondoSeriesStopped
        expr: delta(max(rondo_series{status="stopped"})[1h:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Series reached their failure threshold, and submit nothing until resumed.

      - alert: RondoRunsUnsent
        expr: max(rondo_unsent_series) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Runs have failed and are not settled. `rondo series list --unsent` names them.
