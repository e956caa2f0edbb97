# Each page, and what must not cause it. A value is a minute; "stale" ends a series as a failed scrape does.
rule_files: [../rules/*.yml]
evaluation_interval: 30s
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets]
tests:
  - name: a stuck task is one page from two replicas, also once its lag has passed ten minutes
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t"}', values: '0x9 60+60x29 0x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t"}', values: '0x9 60+60x29 0x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t"}', values: '0x9 60+60x29 0x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t"}', values: '0x9 60+60x29 0x20'}
    alert_rule_test:
      - {alertname: StreamConsumerStalled, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer has records to read and does not move.
              description: "c stands still on a partition of t. Records have waited: 7m 0s."
              runbook: docs/runbook.md#streamconsumerstalled
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
      - {alertname: StreamConsumerStalled, eval_time: 46m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[24m]) >= 48)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="c"}', value: 1}

  - name: a group pages if it is named, has members or has consumed
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="named",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="named",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
      - {series: 'stream_consumer_missing{job="j",source="group",consumer="named",stream_cluster="k"}', values: '0x30'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="joined",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="joined",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="joined",stream_cluster="k"}', values: '1x30'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="died",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="died",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="died",stream_cluster="k"}', values: '1x5 0x25'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="storm",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="storm",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="storm",stream_cluster="k"}', values: '0x30'}
      - {series: 'stream_consumer_consumed_records_total{job="j",source="group",consumer="storm",stream_cluster="k",topic="t"}', values: '0+9x9 81x20'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="abandoned",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="abandoned",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="abandoned",stream_cluster="k"}', values: '0x30'}
      - {series: 'stream_consumer_consumed_records_total{job="j",source="group",consumer="abandoned",stream_cluster="k",topic="t"}', values: '0x30'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="named"}', value: 1}
          - {labels: '{alertname="StreamConsumerStalled",consumer="joined"}', value: 1}
          - {labels: '{alertname="StreamConsumerStalled",consumer="died"}', value: 1}
          - {labels: '{alertname="StreamConsumerStalled",consumer="storm"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerAbandoned",consumer="abandoned"}', value: 1}

  - name: a group that comes back to life has time for its first commit
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k"}', values: '0x9 1x20'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '86400+60x12 0x17'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a suspended supervisor is not stalled or lagging, nor just after it is resumed
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '0x4 1x34 0x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x4 60+60x37 0x27'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x4 60+60x37 2200-40x27'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 70m
        exp_samples: []

  - name: but it is told before it loses records
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '1x40'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '9000+60x40'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '9000+60x40'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '8400-60x40'}
    alert_rule_test:
      - {alertname: StreamConsumerRetentionAtRisk, eval_time: 24m, exp_alerts: []}
      - alertname: StreamConsumerRetentionAtRisk
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: Retention is about to delete records that the consumer still needs.
              description: "c is about to lose records of t. Time left: 1h 50m 0s."
              runbook: docs/runbook.md#streamconsumerretentionatrisk
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamConsumerRetentionAtRisk",consumer="c"}', value: 1}

  - name: a consumer that keeps up with a short retention is not at risk, nor one that starts from the earliest offset
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="short",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="short",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="short",stream_cluster="k",topic="t"}', values: '40x30'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="short",stream_cluster="k",topic="t"}', values: '560x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="unpublished",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="unpublished",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="unpublished",stream_cluster="k",topic="t"}', values: '0x30'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="unpublished",stream_cluster="k",topic="t"}', values: '900-30x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="new",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="new",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="new",stream_cluster="k",topic="t"}', values: '604800-120x30'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="new",stream_cluster="k",topic="t"}', values: '0x30'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a stuck publish puts what was read at risk
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x40'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '3600-60x40'}
      - {series: 'stream_druid_publishing_seconds{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '0+60x40'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamConsumerRetentionAtRisk",consumer="c"}', value: 1}

  - name: lost records page at once, and the stall, the headroom and the skip that go with them do not
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_partition_lost_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",partition="0"}', values: '_x10 500x19 stale'}
      - {series: 'stream_consumer_skipped_records_total{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x29 500x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x9 60+60x19 0x30'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x9 60+60x19 0x30'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '900x9 0x19 900x30'}
    alert_rule_test:
      - {alertname: StreamConsumerRecordsLost, eval_time: 9m, exp_alerts: []}
      - alertname: StreamConsumerRecordsLost
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: Records were deleted before the consumer read them.
              description: "c has lost records of t: about 500."
              runbook: docs/runbook.md#streamconsumerrecordslost
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
      - {alertname: StreamConsumerRecordsLost, eval_time: 46m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerRecordsLost"}[28m]) >= 56)
        eval_time: 38m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamConsumerRecordsLost",consumer="c"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 60m
        exp_samples: []

  - name: a skip pages although it healed between two scrapes, and a counter that starts again does not
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="skipped",stream_cluster="k",topic="t",state="fresh"}', values: '2x20'}
      - {series: 'stream_consumer_skipped_records_total{job="j",source="druid",consumer="skipped",stream_cluster="k",topic="t"}', values: '0x9 40x10'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t",state="fresh"}', values: '2x20'}
      - {series: 'stream_consumer_skipped_records_total{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t"}', values: '40x9 0x10'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamConsumerRecordsLost",consumer="skipped"}', value: 1}

  - name: a re-created topic
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_partition_ahead_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",partition="0"}', values: '_x10 900-9x20'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
    alert_rule_test:
      - {alertname: StreamConsumerAheadOfEnd, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerAheadOfEnd
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer waits for offsets that the topic does not have.
              description: "c is beyond the end of t, which was re-created or truncated, or is on another cluster. Partitions: 1."
              runbook: docs/runbook.md#streamconsumeraheadofend
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerAheadOfEnd",consumer="c"}', value: 1}

  - name: a lag that grows past ten minutes
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+30x50'}
      - {series: 'stream_consumer_lag_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+300x50'}
    alert_rule_test:
      - {alertname: StreamConsumerLagging, eval_time: 25m, exp_alerts: []}
      - alertname: StreamConsumerLagging
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer is far behind and is not catching up.
              description: "c is too slow for t. Lag: 13m 30s."
              runbook: docs/runbook.md#streamconsumerlagging
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerLagging"}[23m]) >= 46)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a lag that stays, as a sawtooth of four minutes, and one in Kinesis, which has no records
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="sawtooth",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="sawtooth",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="sawtooth",stream_cluster="k",topic="t"}', values: '900+60x3 900+60x3 900+60x3 900+60x3 900+60x3 900+60x3'}
      - {series: 'stream_consumer_lag_records{job="j",source="druid",consumer="sawtooth",stream_cluster="k",topic="t"}', values: '900+60x3 900+60x3 900+60x3 900+60x3 900+60x3 900+60x3'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="kinesis",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="kinesis",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="kinesis",stream_cluster="k",topic="t"}', values: '900x23'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="StreamConsumerLagging",consumer="sawtooth"}', value: 1}
          - {labels: '{alertname="StreamConsumerLagging",consumer="kinesis"}', value: 1}

  - name: a lag that shrinks
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="slowly",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="slowly",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="slowly",stream_cluster="k",topic="t"}', values: '604800-20x40'}
      - {series: 'stream_consumer_lag_records{job="j",source="druid",consumer="slowly",stream_cluster="k",topic="t"}', values: '6048000-200x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="burst",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="burst",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="burst",stream_cluster="k",topic="t"}', values: '0+60x40'}
      - {series: 'stream_consumer_lag_records{job="j",source="druid",consumer="burst",stream_cluster="k",topic="t"}', values: '900000-20000x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="replay",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="replay",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="replay",stream_cluster="k",topic="t"}', values: '40x14 86400-300x25'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t"}', values: '9000-20x14 100 8680-20x24'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="restarted",stream_cluster="k",topic="t",reason="lower_bound"}', values: '_x15 2 stale'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples: []

  - name: a silent task
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 1x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x9 1x9 0x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '0x19 1x20'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x9 60+60x30'}
    alert_rule_test:
      - {alertname: StreamConsumerReadingsStale, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerReadingsStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer's lag cannot be measured.
              description: "A task or broker has stopped answering for c on t. Oldest reading: 7m 0s."
              runbook: docs/runbook.md#streamconsumerreadingsstale
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerReadingsStale"}[24m]) >= 48)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamConsumerReadingsStale",consumer="c"}', value: 1}

  - name: tasks that are slow in turn
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '1x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '1x30'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '60+60x3 60+60x3 60+60x3 60+60x3 60+60x3 60+60x3 60+60x3 60+60x3'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a named supervisor is terminated
    interval: 1m
    input_series:
      - {series: 'stream_consumer_missing{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '0x9 1x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 0x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '0x9 2x20'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x9 60+60x20'}
    alert_rule_test:
      - {alertname: StreamConsumerMissing, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerMissing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c}
            exp_annotations:
              summary: A consumer that must exist does not.
              description: c is named in the settings, but its source does not have it.
              runbook: docs/runbook.md#streamconsumermissing
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerMissing",consumer="c"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a named group is missing
    interval: 1m
    input_series:
      - {series: 'stream_consumer_missing{job="j",source="group",consumer="g",stream_cluster="k"}', values: '1x10'}
    alert_rule_test:
      - alertname: StreamConsumerMissing
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: group, consumer: g, stream_cluster: k}
            exp_annotations:
              summary: A consumer that must exist does not.
              description: g is named in the settings, but its source does not have it.
              runbook: docs/runbook.md#streamconsumermissing

  - name: an unhealthy supervisor, whose stall is the same trouble
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '1x9 0x20'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x9 60+60x20'}
    alert_rule_test:
      - {alertname: StreamDruidSupervisorUnhealthy, eval_time: 14m, exp_alerts: []}
      - alertname: StreamDruidSupervisorUnhealthy
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: c, stream_cluster: k}
            exp_annotations:
              summary: Druid calls a supervisor unhealthy.
              description: Supervisor c is unhealthy. Its status in Druid lists the recent errors.
              runbook: docs/runbook.md#streamdruidsupervisorunhealthy
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamDruidSupervisorUnhealthy",consumer="c"}', value: 1}

  - name: a replica that is cut off from Druid does not vouch for a supervisor
    interval: 1m
    input_series:
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="druid"}', values: '1x10'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="b",upstream="druid"}', values: '0x10'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="c",stream_cluster="k",instance="a"}', values: '0x10'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="c",stream_cluster="k",instance="b"}', values: '1x10'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StreamDruidSupervisorUnhealthy",consumer="c"}', value: 1}

  - name: a stuck task that then goes silent is the same trouble
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x14 1x15'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x14 1x15'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x14 60+60x15'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x14 0x15'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[20m]) >= 40)
        eval_time: 30m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="c"}', value: 1}

  - name: a stalled supervisor that Druid later calls unhealthy
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '1x19 0x20'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x9 60+60x30'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="c"}', value: 1}
