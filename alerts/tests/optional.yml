# The example overrides and the kafka_exporter names. A value is a minute.
rule_files: [../rules/*.yml, ../optional/*.yml]
evaluation_interval: 30s
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets, lag-exporter-overrides, lag-exporter-as-kafka-exporter]
tests:
  - name: thresholds apply to their consumers alone
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '180x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="payments",stream_cluster="k",topic="other",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="other"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="other"}', values: '180x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '3600+60x20'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '3600+60x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '900x20'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamConsumerLagging",consumer="payments"}', value: 1}
          - {labels: '{alertname="StreamConsumerLagging",consumer="c"}', value: 1}

  - name: more warning before a loss
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="payments",stream_cluster="k"}', values: '1x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '90000x20'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '80000x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '1x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '90000x20'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '80000x20'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamConsumerRetentionAtRisk",consumer="payments"}', value: 1}

  - name: a stall with a long threshold stays paged through a restart
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '7200+60x19 0+60x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="batch-a",stream_cluster="k",topic="t"}', values: '7200+60x40'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[30m]) >= 60)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: no input, on the topic that asked for it
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '5x90'}
      - {series: 'stream_consumer_produced_records_total{job="j",source="druid",consumer="payments",stream_cluster="k",topic="orders"}', values: '0+9x19 171x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_produced_records_total{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0x40'}
    alert_rule_test:
      - {alertname: StreamTopicNoInput, eval_time: 30m, exp_alerts: []}
      - alertname: StreamTopicNoInput
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, stream_cluster: k, topic: orders}
            exp_annotations:
              summary: A topic that should be busy gets no records.
              description: Nothing has been written to orders for about 15 minutes.
              runbook: docs/runbook.md#streamtopicnoinput

  - name: two replicas give one series of each kafka_exporter name
    interval: 1m
    input_series:
      - {series: 'stream_partition_lag_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="a"}', values: '7'}
      - {series: 'stream_partition_position_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="a"}', values: '13'}
      - {series: 'stream_partition_start_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="a"}', values: '2'}
      - {series: 'stream_partition_end_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="a"}', values: '20'}
      - {series: 'stream_consumer_lag_records{job="j",source="group",consumer="g",stream_cluster="k",instance="a",topic="t"}', values: '7'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k",instance="a"}', values: '3'}
      - {series: 'stream_partition_lag_records{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="b"}', values: '7'}
      - {series: 'stream_partition_position_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="b"}', values: '13'}
      - {series: 'stream_partition_start_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="b"}', values: '2'}
      - {series: 'stream_partition_end_offset{job="j",source="group",consumer="g",stream_cluster="k",topic="t",partition="0",instance="b"}', values: '20'}
      - {series: 'stream_consumer_lag_records{job="j",source="group",consumer="g",stream_cluster="k",instance="b",topic="t"}', values: '7'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k",instance="b"}', values: '3'}
      - {series: 'stream_partition_lag_records{job="j",source="zookeeper",consumer="z",stream_cluster="k",topic="t",partition="0"}', values: '4'}
    promql_expr_test:
      - expr: '{__name__=~"kafka_.*"}'
        eval_time: 1m
        exp_samples:
          - {labels: 'kafka_consumergroup_lag{job="j",stream_cluster="k",consumergroup="g",topic="t",partition="0"}', value: 7}
          - {labels: 'kafka_consumergroup_lag_sum{job="j",stream_cluster="k",consumergroup="g",topic="t"}', value: 7}
          - {labels: 'kafka_consumergroup_members{job="j",stream_cluster="k",consumergroup="g"}', value: 3}
          - {labels: 'kafka_consumergroupzookeeper_lag_zookeeper{job="j",stream_cluster="k",consumergroup="z",topic="t",partition="0"}', value: 4}
          - {labels: 'kafka_consumergroup_current_offset{job="j",stream_cluster="k",consumergroup="g",topic="t",partition="0"}', value: 13}
          - {labels: 'kafka_consumergroup_current_offset_sum{job="j",stream_cluster="k",consumergroup="g",topic="t"}', value: 13}
          - {labels: 'kafka_topic_partition_current_offset{job="j",stream_cluster="k",topic="t",partition="0"}', value: 20}
          - {labels: 'kafka_topic_partition_oldest_offset{job="j",stream_cluster="k",topic="t",partition="0"}', value: 2}
