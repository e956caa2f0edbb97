# What is remembered for a day. The rules are evaluated rarely here, to keep the test short.
rule_files: [../rules/*.yml]
evaluation_interval: 4m
group_eval_order: [lag-exporter-health, lag-exporter-watched, lag-exporter-pages, lag-exporter-tickets]
tests:
  - name: after a day without life, a group is a ticket and no longer a page
    interval: 1m
    input_series:
      - {series: 'stream_consumer_partitions{job="j",source="group",consumer="g",stream_cluster="k",topic="t",state="fresh"}', values: '2x1480'}
      - {series: 'stream_consumer_staleness_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '5x1480'}
      - {series: 'stream_consumer_stalled_seconds{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0x9 60+60x1470'}
      - {series: 'stream_consumer_consumed_records_total{job="j",source="group",consumer="g",stream_cluster="k",topic="t"}', values: '0+9x9 81x1470'}
    alert_rule_test:
      - alertname: StreamConsumerStalled
        eval_time: 1440m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, source: group, consumer: g, stream_cluster: k, topic: t}
            exp_annotations:
              summary: A consumer has records to read and does not move.
              description: "g stands still on a partition of t. Records have waited: 23h 51m 0s."
              runbook: docs/runbook.md#streamconsumerstalled
              dashboard: /d/lag-exporter-consumer?var-job=j&var-stream_cluster=k&var-consumer=g
      - {alertname: StreamConsumerAbandoned, eval_time: 1440m, exp_alerts: []}
      - {alertname: StreamConsumerStalled, eval_time: 1480m, exp_alerts: []}
    promql_expr_test:
      - expr: count by (alertname, consumer) (last_over_time(ALERTS{alertstate="firing",severity="warning",job="j"}[1d]))
        eval_time: 1480m
        exp_samples:
          - {labels: '{alertname="StreamConsumerAbandoned",consumer="g"}', value: 1}
