# Is the measurement working? A value is a minute; "stale" ends a series as a failed scrape does.
rule_files: [../rules/*.yml]
evaluation_interval: 30s
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets]
tests:
  - name: a killed exporter pages once, and the page ends when it is back
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x9 stale _x19 0x20'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x9 stale _x19 1x20'}
      - {series: 'up{job="j",instance="a"}', values: '1x9 0x19 1x20'}
    alert_rule_test:
      - {alertname: StreamExporterAbsent, eval_time: 14m, exp_alerts: []}
      - alertname: StreamExporterAbsent
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations:
              summary: The exporter, or one of its shards, is not being scraped.
              description: Some or all consumers of job j are not being measured. a is down.
              runbook: docs/runbook.md#streamexporterabsent
      - {alertname: StreamExporterAbsent, eval_time: 38m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamExporterAbsent"}[14m]) >= 28)
        eval_time: 30m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 38m
        exp_samples: []

  - name: a target that left service discovery is remembered
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x9 stale'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x9 stale'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamExporterAbsent"}[54m]) >= 108)
        eval_time: 70m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: an exporter that was never scraped pages
    interval: 1m
    input_series:
      - {series: 'up{job="j",instance="a"}', values: '0x10'}
    alert_rule_test:
      - alertname: StreamExporterAbsent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The exporter, or one of its shards, is not being scraped.
              description: Prometheus scrapes no lag-exporter.
              runbook: docs/runbook.md#streamexporterabsent

  - name: a restart of three minutes does not page
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x9 stale _x2 0x20'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x9 stale _x2 1x20'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a crash loop pages
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x9 stale _x2 0 stale _x2 0 stale _x2 0 stale _x2 0 stale _x2 0'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x9 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1 stale _x2 1'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 29m
        exp_samples:
          - {labels: '{alertname="StreamExporterAbsent"}', value: 1}

  - name: two replicas of shard 0 do not stand in for shard 1
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '2x90'}
      - {series: 'lag_exporter_shard{job="j",instance="b"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="b"}', values: '2x90'}
      - {series: 'lag_exporter_shard{job="j",instance="c"}', values: '1x9 stale'}
      - {series: 'lag_exporter_shards{job="j",instance="c"}', values: '2x9 stale'}
    alert_rule_test:
      - {alertname: StreamExporterAbsent, eval_time: 14m, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="StreamExporterAbsent"}', value: 1}

  - name: a replica that is down while its twin works is a ticket
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'up{job="j",instance="b"}', values: '1x9 0x30'}
    alert_rule_test:
      - {alertname: StreamExporterReplicaImpaired, eval_time: 24m, exp_alerts: []}
      - alertname: StreamExporterReplicaImpaired
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: b}
            exp_annotations:
              summary: One exporter replica is down or blind, and another covers for it.
              description: Replica b of job j is down, stuck or cut off from an upstream.
              runbook: docs/runbook.md#streamexporterreplicaimpaired
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: so is one that is cut off from Kafka
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_shard{job="j",instance="b"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="b"}', values: '1x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k"}', values: '1x40'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="b",upstream="kafka",stream_cluster="k",reason="timeout"}', values: '0x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="stale"}', values: '0x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="unknown"}', values: '1x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="fresh"}', values: '0x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="stale"}', values: '2x9 0x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="unknown"}', values: '1x9 3x30'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t"}', values: '5+60x40'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamExporterReplicaImpaired"}', value: 1}
          - {labels: '{alertname="StreamConsumerPartitionsUnknown",consumer="c"}', value: 1}

  - name: one shard that is cut off pages
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '2x90'}
      - {series: 'lag_exporter_shard{job="j",instance="b"}', values: '1x90'}
      - {series: 'lag_exporter_shards{job="j",instance="b"}', values: '2x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k"}', values: '1x40'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="b",upstream="kafka",stream_cluster="k",reason="timeout"}', values: '0x40'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="StreamExporterUpstreamDown"}', value: 1}

  - name: an outage is one page, whatever its reason, through a restart and after the recovery
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x19 stale _x9 0x40'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x19 stale _x9 1x40'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k"}', values: '1x9 stale _x29 1x30'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k",reason="timeout"}', values: '_x10 0x2 stale'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k",reason="unreachable"}', values: '_x13 0x6 stale _x10 0x8 stale'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k",reason="starting"}', values: '_x30 0 stale'}
    alert_rule_test:
      - {alertname: StreamExporterUpstreamDown, eval_time: 14m, exp_alerts: []}
      - alertname: StreamExporterUpstreamDown
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, upstream: kafka, stream_cluster: k}
            exp_annotations:
              summary: The exporter cannot read Kafka, Druid, Kinesis or ZooKeeper.
              description: "Job j cannot read kafka cluster k. Reason: unreachable."
              runbook: docs/runbook.md#streamexporterupstreamdown
      - {alertname: StreamExporterUpstreamDown, eval_time: 48m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamExporterUpstreamDown"}[24m]) >= 48)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: the consumers of a dead cluster do not page, even when they are slow to commit after it
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k"}', values: '1x9 0x19 1x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 0x19 2x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x9 2x9 0x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '0x19 2x9 0x30'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x9 65+60x19 5x30'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '10x9 stale _x19 1200+60x2 0x27'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '1x9 0x22 1x27'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="StreamExporterUpstreamDown"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 60m
        exp_samples: []

  - name: nor do the supervisors of a dead Druid
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="druid"}', values: '1x9 0x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x9 0x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x9 2x30'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x9 65+60x30'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamExporterUpstreamDown"}', value: 1}

  - name: a failover of two minutes does not page
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="druid"}', values: '1x9 0 0 1x20'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: a stuck snapshot pages, and its aging readings do not
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_snapshot_age_seconds{job="j",instance="a"}', values: '5x9 45+60x20'}
      - {series: 'lag_exporter_interval_seconds{job="j",instance="a"}', values: '15x30'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x30'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x9 45+60x20'}
    alert_rule_test:
      - {alertname: StreamExporterSnapshotStuck, eval_time: 14m, exp_alerts: []}
      - alertname: StreamExporterSnapshotStuck
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: j}
            exp_annotations:
              summary: The exporter answers scrapes but has stopped measuring.
              description: A new snapshot from job j is 6m 0s overdue.
              runbook: docs/runbook.md#streamexportersnapshotstuck
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamExporterSnapshotStuck"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 30m
        exp_samples: []

  - name: no consumers
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_consumers{job="j",instance="a"}', values: '0x19 3x20'}
    alert_rule_test:
      - {alertname: StreamExporterNoConsumers, eval_time: 14m, exp_alerts: []}
      - alertname: StreamExporterNoConsumers
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: The exporter finds no consumers.
              description: Job j reaches its upstreams but has nothing to measure.
              runbook: docs/runbook.md#streamexporternoconsumers
      - {alertname: StreamExporterNoConsumers, eval_time: 27m, exp_alerts: []}

  - name: an empty shard is no ticket
    interval: 1m
    input_series:
      - {series: 'lag_exporter_consumers{job="j",instance="a"}', values: '0x20'}
      - {series: 'lag_exporter_consumers{job="j",instance="b"}', values: '1x20'}
    alert_rule_test:
      - {alertname: StreamExporterNoConsumers, eval_time: 20m, exp_alerts: []}

  - name: dropped series
    interval: 1m
    input_series:
      - {series: 'lag_exporter_dropped_partitions{job="j",instance="a"}', values: '0x19 1200000x20'}
    alert_rule_test:
      - {alertname: StreamExporterSeriesDropped, eval_time: 19m, exp_alerts: []}
      - alertname: StreamExporterSeriesDropped
        eval_time: 36m
        exp_alerts:
          - exp_labels: {severity: warning, job: j}
            exp_annotations:
              summary: LAG_MAX_PARTITIONS leaves partitions unmeasured.
              description: Job j leaves out at least 1200000 consumer-partitions.
              runbook: docs/runbook.md#streamexporterseriesdropped
