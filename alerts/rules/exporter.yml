# Is the measurement working? One deployment is one job (and namespace); its replicas and shards are merged here.
# Seconds are written as "N * 60" or "N * 3600", so that the end-to-end suite can scale every duration.
groups:
  - name: lag-exporter-health
    interval: 30s
    rules:
      - record: instance:lag_exporter_shard:info
        expr: count_values by (namespace, job, instance) ("shard", lag_exporter_shard)

      # A job is remembered while it has a target, and for a day after, so that no selector has to name it.
      # The offset restores the memory after Prometheus itself was down.
      - record: job:lag_exporter_seen:timestamp
        expr: |
          time() * group by (namespace, job) (lag_exporter_shards or up and on (namespace, job) job:lag_exporter_seen:timestamp)
          or (job:lag_exporter_seen:timestamp or job:lag_exporter_seen:timestamp offset 1h) > time() - 24 * 3600

      - record: job:lag_exporter_complete:bool
        expr: |
          count by (namespace, job) (group by (namespace, job, shard) (instance:lag_exporter_shard:info))
            >= bool max by (namespace, job) (lag_exporter_shards)
          or 0 * job:lag_exporter_seen:timestamp

      # Up if one replica of every shard reaches it. The reason is dropped: it changes in the course of one outage.
      - record: upstream:lag_exporter_up:bool
        expr: |
          min without (shard) (max by (namespace, job, shard, upstream, stream_cluster) (
            lag_exporter_upstream_up * on (namespace, job, instance) group_left (shard) instance:lag_exporter_shard:info
          ))

      # An average, because a crash loop would reset the wait with each short life.
      - alert: StreamExporterAbsent
        expr: |
          avg_over_time(job:lag_exporter_complete:bool[2m]) <= 0.5
          or absent(job:lag_exporter_seen:timestamp)
        for: 270s
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: The exporter, or one of its shards, is not being scraped.
          description: >-
            {{ if $labels.job }}Some or all consumers of job {{ $labels.job }} are not being measured.
            {{- range printf "up{namespace=%q,job=%q} == 0" $labels.namespace $labels.job | query | sortByLabel "instance" }}
            {{ .Labels.instance }} is down.{{ end }}{{ else }}Prometheus scrapes no lag-exporter.{{ end }}
          runbook: docs/runbook.md#streamexporterabsent

      - alert: StreamExporterSnapshotStuck
        expr: |
          max without (shard) (min by (namespace, job, shard) (
            (lag_exporter_snapshot_age_seconds - 3 * lag_exporter_interval_seconds)
              * on (namespace, job, instance) group_left (shard) instance:lag_exporter_shard:info
          )) > 1 * 60
        for: 3m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: The exporter answers scrapes but has stopped measuring.
          description: A new snapshot from job {{ $labels.job }} is {{ $value | humanizeDuration }} overdue.
          runbook: docs/runbook.md#streamexportersnapshotstuck

      - alert: StreamExporterUpstreamDown
        expr: |
          avg_over_time(upstream:lag_exporter_up:bool[2m]) <= 0.5
          or group without (alertname, alertstate, severity) (
            ALERTS{alertname="StreamExporterUpstreamDown", alertstate="firing"}
              and on (namespace, job) job:lag_exporter_complete:bool == 0
          )
        for: 270s
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: The exporter cannot read Kafka, Druid, Kinesis or ZooKeeper.
          description: >-
            Job {{ $labels.job }} cannot read {{ $labels.upstream }}{{ with $labels.stream_cluster }} cluster {{ . }}{{ end }}.
            {{- range printf "group by (reason) (lag_exporter_upstream_up{namespace=%q,job=%q,upstream=%q,stream_cluster=%q} == 0)"
            $labels.namespace $labels.job $labels.upstream $labels.stream_cluster | query | sortByLabel "reason" }}
            Reason: {{ .Labels.reason }}.{{ end }}
          runbook: docs/runbook.md#streamexporterupstreamdown

      - alert: StreamExporterReplicaImpaired
        expr: |
          group by (namespace, job, instance) (
            up == 0 and on (namespace, job) job:lag_exporter_complete:bool == 1
            or lag_exporter_upstream_up == 0 and on (namespace, job, upstream, stream_cluster) upstream:lag_exporter_up:bool == 1
            or lag_exporter_snapshot_age_seconds - 3 * lag_exporter_interval_seconds > 1 * 60
              unless on (namespace, job) ALERTS{alertname="StreamExporterSnapshotStuck"}
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: One exporter replica is down or blind, and another covers for it.
          description: Replica {{ $labels.instance }} of job {{ $labels.job }} is down, stuck or cut off from an upstream.
          runbook: docs/runbook.md#streamexporterreplicaimpaired

      - alert: StreamExporterNoConsumers
        expr: |
          max by (namespace, job) (lag_exporter_consumers) == 0
          unless on (namespace, job) ALERTS{alertname=~"StreamExporter.*", severity="critical"}
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: The exporter finds no consumers.
          description: Job {{ $labels.job }} reaches its upstreams but has nothing to measure.
          runbook: docs/runbook.md#streamexporternoconsumers

      - alert: StreamExporterSeriesDropped
        expr: max by (namespace, job) (lag_exporter_dropped_partitions) > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: LAG_MAX_PARTITIONS leaves partitions unmeasured.
          description: Job {{ $labels.job }} leaves out at least {{ $value | printf "%.0f" }} consumer-partitions.
          runbook: docs/runbook.md#streamexporterseriesdropped
