# A page ends on evidence of recovery, never for the lack of a figure. A value is a minute; "stale" ends a series.
rule_files: [../rules/*.yml]
evaluation_interval: 30s
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets]
tests:
  - name: every page outlasts an exporter that is down for ten minutes and starts again from 0
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x19 stale _x9 0x40'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x19 stale _x9 1x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="stalled",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="stalled",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="stalled",stream_cluster="k",topic="t"}', values: '0+60x19 stale _x9 0+60x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="stalled",stream_cluster="k",topic="t"}', values: '0+60x19 stale _x9 0 1860+60x19'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="stalled",stream_cluster="k",topic="t",reason="lower_bound"}', values: '_x30 1 stale'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t"}', values: '900+10x19 stale _x9 0 1210+10x19'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t",reason="lower_bound"}', values: '_x30 1 stale'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="at-risk",stream_cluster="k"}', values: '1x19 stale _x9 1x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '9000+60x19 stale _x9 0 10860+60x19'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '7000-60x19 stale _x9 _ 5140-60x19'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="lost",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="lost",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_partition_lost_records{job="j",source="druid",consumer="lost",stream_cluster="k",topic="t",partition="0"}', values: '9x19 stale _x9 _ 9x19'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="ahead",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="ahead",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_partition_ahead_records{job="j",source="druid",consumer="ahead",stream_cluster="k",topic="t",partition="0"}', values: '9x19 stale _x9 _ 9x19'}
      - {series: 'stream_consumer_missing{job="j",source="druid",consumer="missing",stream_cluster="k"}', values: '1x19 stale _x9 0 1x19'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="unhealthy",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale _x9 2x40'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="unhealthy",stream_cluster="k",topic="t"}', values: '5x19 stale _x9 5x40'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="unhealthy",stream_cluster="k"}', values: '0x19 stale _x9 _ 0x19'}
    alert_rule_test:
      - alertname: StreamConsumerStalled
        eval_time: 28m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: druid, consumer: stalled, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer has records to read and does not move.
              description: "stalled stands still on a partition of t. Records have waited: no current figure."
              runbook: docs/runbook.md#streamconsumerstalled
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=stalled
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerLagging"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerRetentionAtRisk"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerRecordsLost"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerAheadOfEnd"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerMissing"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamDruidSupervisorUnhealthy"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="StreamExporterAbsent"}', value: 1}
          - {labels: '{alertname="StreamConsumerStalled",consumer="stalled"}', value: 1}
          - {labels: '{alertname="StreamConsumerLagging",consumer="lagging"}', value: 1}
          - {labels: '{alertname="StreamConsumerRetentionAtRisk",consumer="at-risk"}', value: 1}
          - {labels: '{alertname="StreamConsumerRecordsLost",consumer="lost"}', value: 1}
          - {labels: '{alertname="StreamConsumerAheadOfEnd",consumer="ahead"}', value: 1}
          - {labels: '{alertname="StreamConsumerMissing",consumer="missing"}', value: 1}
          - {labels: '{alertname="StreamDruidSupervisorUnhealthy",consumer="unhealthy"}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 50m
        exp_samples: []

  - name: a scrape that fails every fourth minute does not keep a page from starting
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x2 stale 0x2 stale 0'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x2 stale 1x2 stale 1'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="ahead",stream_cluster="k",topic="t",state="fresh"}', values: '2x2 stale 2x2 stale 2'}
      - {series: 'stream_partition_ahead_records{job="j",source="druid",consumer="ahead",stream_cluster="k",topic="t",partition="0"}', values: '9x2 stale 9x2 stale 9'}
      - {series: 'stream_consumer_missing{job="j",source="druid",consumer="missing",stream_cluster="k"}', values: '1x2 stale 1x2 stale 1'}
      - {series: 'stream_druid_supervisor_healthy{job="j",source="druid",consumer="unhealthy",stream_cluster="k"}', values: '0x2 stale 0x2 stale 0'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t",state="fresh"}', values: '2x2 stale 2x2 stale 2'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t"}', values: '5x2 stale 5x2 stale 5'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="lagging",stream_cluster="k",topic="t"}', values: '900x2 stale 900x2 stale 900'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t",state="fresh"}', values: '2x2 stale 2x2 stale 2'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '5x2 stale 5x2 stale 5'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="at-risk",stream_cluster="k"}', values: '1x2 stale 1x2 stale 1'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '9000x2 stale 9000x2 stale 9000'}
      - {series: 'stream_consumer_retention_headroom_seconds{job="j",source="druid",consumer="at-risk",stream_cluster="k",topic="t"}', values: '900x2 stale 900x2 stale 900'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="StreamConsumerAheadOfEnd",consumer="ahead"}', value: 1}
          - {labels: '{alertname="StreamConsumerMissing",consumer="missing"}', value: 1}
          - {labels: '{alertname="StreamDruidSupervisorUnhealthy",consumer="unhealthy"}', value: 1}
          - {labels: '{alertname="StreamConsumerLagging",consumer="lagging"}', value: 1}
          - {labels: '{alertname="StreamConsumerRetentionAtRisk",consumer="at-risk"}', value: 1}

  - name: without timestamp look-ups, the lag after a restart is a lower bound that must grow again
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '900+10x19 0+30x30'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",reason="lower_bound"}', values: '_x20 1x30'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerLagging"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a silent task stays paged when a restarted exporter has never read it, and a partition that never had a position does not keep the page
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x4 1x34 2x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x4 1x9 0x45'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '1x14 2x24 1x20'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x4 60+60x14 5x40'}
    alert_rule_test:
      - {alertname: StreamConsumerReadingsStale, eval_time: 46m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerReadingsStale"}[28m]) >= 56)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a restarted replica that has never read a silent task does not vouch for it
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="fresh"}', values: '2x4 1x15'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t",state="stale"}', values: '0x4 1x15'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="a",topic="t"}', values: '5x4 60+60x15'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="fresh"}', values: '1x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t",state="unknown"}', values: '1x20'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",instance="b",topic="t"}', values: '5x20'}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="StreamConsumerReadingsStale",consumer="c"}', value: 1}

  - name: a page stays when its stale lag is withdrawn, and ends when the consumer is seen to be well
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x14 0x29 2x20'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="stale"}', values: '0x14 2x9 0x40'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="unknown"}', values: '0x24 2x19 0x20'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x14 60+60x29 5x20'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '900x24 stale _x19 0x20'}
    alert_rule_test:
      - {alertname: StreamConsumerLagging, eval_time: 52m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerLagging"}[35m]) >= 70)
        eval_time: 45m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: a page stays while a restarted exporter cannot list the consumer
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'lag_exporter_upstream_up{job="j",instance="a",upstream="kafka",stream_cluster="k"}', values: '1x19 0x30'}
      - {series: 'stream_consumer_members{job="j",source="group",consumer="g",stream_cluster="k"}', values: '1x19 stale'}
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x19 stale'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0+60x19 stale'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[40m]) >= 80)
        eval_time: 50m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 50m
        exp_samples: []

  - name: a page stays when a graver one joins it
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x40'}
      - {series: 'stream_partition_lost_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",partition="0"}', values: '_x20 9x20'}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[30m]) >= 60)
        eval_time: 40m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="critical",job="j"}[1d]))
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="StreamConsumerStalled",consumer="c"}', value: 1}
          - {labels: '{alertname="StreamConsumerRecordsLost",consumer="c"}', value: 1}

  - name: a page ends when its consumer is deleted
    interval: 1m
    input_series:
      - {series: 'lag_exporter_shard{job="j",instance="a"}', values: '0x90'}
      - {series: 'lag_exporter_shards{job="j",instance="a"}', values: '1x90'}
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x19 stale'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x19 stale'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x19 stale'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x19 stale'}
    alert_rule_test:
      - {alertname: StreamConsumerStalled, eval_time: 26m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[10m]) >= 20)
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 1}
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="StreamConsumerVanished",consumer="c"}', value: 1}

  - name: or suspended
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '2x90'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x90'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x30'}
      - {series: 'stream_consumer_max_lag_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '0+60x30'}
      - {series: 'stream_consumer_inexact_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",reason="lower_bound"}', values: '1x30'}
      - {series: 'stream_druid_supervisor_suspended{job="j",source="druid",consumer="c",stream_cluster="k"}', values: '0x19 1x10'}
    alert_rule_test:
      - {alertname: StreamConsumerStalled, eval_time: 26m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerStalled"}[10m]) >= 20)
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 1}

  - name: or its topic has fewer partitions than before, and all are read
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",state="fresh"}', values: '8x19 2x10'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="druid",consumer="c",stream_cluster="k",topic="t"}', values: '5x30'}
      - {series: 'stream_partition_ahead_records{job="j",source="druid",consumer="c",stream_cluster="k",topic="t",partition="0"}', values: '9x19 stale'}
    alert_rule_test:
      - {alertname: StreamConsumerAheadOfEnd, eval_time: 28m, exp_alerts: []}
    promql_expr_test:
      - expr: count(count_over_time(ALERTS{alertstate="firing",alertname="StreamConsumerAheadOfEnd"}[10m]) >= 20)
        eval_time: 20m
        exp_samples:
          - {labels: '{}', value: 1}
