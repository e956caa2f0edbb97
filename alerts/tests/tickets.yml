# Each ticket, and what must not cause it. A value is a minute; "stale" ends a series as a failed scrape does.
rule_files: [../rules/*.yml]
evaluation_interval: 30s
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets]
tests:
  - name: unknown partitions, but not those of a new supervisor or an abandoned group
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '3x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="new",stream_cluster="k",topic="t",state="fresh"}', values: '2x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="new",stream_cluster="k",topic="t",state="unknown"}', values: '3x4 0x15'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x20'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="unknown"}', values: '3x20'}
    alert_rule_test:
      - {alertname: StreamConsumerPartitionsUnknown, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerPartitionsUnknown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: Some of a consumer's partitions have no known lag.
              description: c has no lag figure for 3 partition(s) of t.
              runbook: docs/runbook.md#streamconsumerpartitionsunknown
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c

  - name: a gap that may be markers
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_lag_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '1x70'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x70'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x70'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",reason="unverified"}', values: '1x70'}
    alert_rule_test:
      - {alertname: StreamConsumerLagUnverified, eval_time: 59m, exp_alerts: []}
      - alertname: StreamConsumerLagUnverified
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A small standing lag may be transaction markers or a stall.
              description: The exporter may not read t, so it cannot tell whether c has caught up.
              runbook: docs/runbook.md#streamconsumerlagunverified
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 70m
        exp_samples: []

  - name: a rewind
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x80'}
      - {series: 'stream_consumer_offset_anomalies_total{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",kind="rewind"}', values: '0x9 1x70'}
      - {series: 'stream_consumer_offset_anomalies_total{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",kind="skip"}', values: '0x9 1x70'}
    alert_rule_test:
      - {alertname: StreamConsumerOffsetAnomaly, eval_time: 9m, exp_alerts: []}
      - alertname: StreamConsumerOffsetAnomaly
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k, topic: t, kind: rewind}
            exp_annotations:
              summary: Offsets moved in a way that healthy consumers and brokers never do.
              description: c had a rewind on t. The exporter logged the offsets.
              runbook: docs/runbook.md#streamconsumeroffsetanomaly
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
      - {alertname: StreamConsumerOffsetAnomaly, eval_time: 80m, exp_alerts: []}

  - name: vanishing while behind, but not after catching up
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 stale'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '240x9 stale'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="done",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 stale'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="done",stream_cluster="k",topic="t"}', values: '240x7 0 0 stale'}
    alert_rule_test:
      - {alertname: StreamConsumerVanished, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerVanished
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k}
            exp_annotations:
              summary: A consumer disappeared while it was behind.
              description: c was 4m 0s behind when it was last seen.
              runbook: docs/runbook.md#streamconsumervanished
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c

  - name: an abandoned group that has lost records, and one on an idle topic
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k"}', values: '0x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0+60x30'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '604800x30'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0x30'}
      - {series: 'stream_partition_lost_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0"}', values: '9+9x30'}
      - {series: 'stream_partition_ahead_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0"}', values: '9x30'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="idle",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="idle",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="idle",stream_cluster="k"}', values: '0x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="idle",stream_cluster="k",topic="t"}', values: '0x30'}
    alert_rule_test:
      - {alertname: StreamConsumerAbandoned, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerAbandoned
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: group, consumer: g, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer that shows no sign of life is behind.
              description: g has no members, and has not been seen to consume t within a day.
              runbook: docs/runbook.md#streamconsumerabandoned
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=g
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a topic that a named group gave up does not page, even while a deploy leaves the group empty
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_missing{job="j",source="group",consumer="g",stream_cluster="k"}', values: '0x60'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k"}', values: '2x19 0x9 2x30'}
      - {series: 'stream_consumer_unassigned{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '1x19 stale _x10 1x29'}
      - {series: 'stream_consumer_lag_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '9x60'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0+60x60'}
      - {series: 'stream_partition_lost_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0"}', values: '9x60'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="current",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="current"}', values: '5x90'}
    alert_rule_test:
      - {alertname: StreamConsumerTopicUnassigned, eval_time: 14m, exp_alerts: []}
      - alertname: StreamConsumerTopicUnassigned
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: group, consumer: g, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A live group has stopped consuming one of its topics.
              description: No member of g is assigned t, which has unread records.
              runbook: docs/runbook.md#streamconsumertopicunassigned
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=g
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 60m
        exp_samples: []
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamConsumerTopicUnassigned",consumer="g"}', value: 1}

  - name: a topic that is assigned again pages again
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k"}', values: '2x30'}
      - {series: 'stream_consumer_unassigned{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '1x9 stale'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0+60x30'}
    alert_rule_test:
      - {alertname: StreamConsumerStalled, eval_time: 14m, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="g"}', value: 1}

  - name: a task fails over its offsets, and another for some other reason
    interval: 1m
    input_series:
      - {series: 'stream_druid_task_failures_total{job="j",source="druid",consumer="c",stream_cluster="k",reason="record_out_of_order"}', values: '0x9 1x10'}
      - {series: 'stream_druid_task_failures_total{job="j",source="druid",consumer="c",stream_cluster="k",reason="other"}', values: '0x4 1x15'}
    alert_rule_test:
      - {alertname: StreamDruidOffsetFailure, eval_time: 9m, exp_alerts: []}
      - alertname: StreamDruidOffsetFailure
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k, reason: record_out_of_order}
            exp_annotations:
              summary: A Druid task failed over its offsets.
              description: A task of c failed with record_out_of_order. The exporter logged the task id.
              runbook: docs/runbook.md#streamdruidoffsetfailure
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c

  - name: a publish that does not end
    interval: 1m
    input_series:
      - {series: 'stream_druid_publishing_seconds{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '0+60x30'}
    alert_rule_test:
      - {alertname: StreamDruidPublishStuck, eval_time: 20m, exp_alerts: []}
      - alertname: StreamDruidPublishStuck
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k}
            exp_annotations:
              summary: A Druid task cannot finish publishing.
              description: A task of c has been publishing for 21m 0s.
              runbook: docs/runbook.md#streamdruidpublishstuck
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c

  - name: tasks that are read only through the cache
    interval: 1m
    input_series:
      - {series: 'stream_druid_cached_tasks{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '2x20'}
      - {series: 'stream_druid_cached_tasks{job="j",source="druid",consumer="starting",stream_cluster="k"}', values: '2x4 0x15'}
    alert_rule_test:
      - {alertname: StreamDruidTasksReadFromCache, eval_time: 14m, exp_alerts: []}
      - alertname: StreamDruidTasksReadFromCache
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, source: druid, consumer: c, stream_cluster: k}
            exp_annotations:
              summary: The exporter cannot reach some Druid tasks and reads the supervisor's cache instead.
              description: 2 task(s) of c have never answered the exporter.
              runbook: docs/runbook.md#streamdruidtasksreadfromcache
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=c
