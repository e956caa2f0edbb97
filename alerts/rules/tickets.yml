# Tickets about consumers: true, and worth a look in working hours. They read series that the other files record.
# Seconds are written as "N * 60" or "N * 3600", so that the end-to-end suite can scale every duration.
groups:
  - name: lag-exporter-tickets
    interval: 2m
    rules:
      - alert: StreamConsumerPartitionsUnknown
        expr: |
          min by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_partitions{state="unknown"} unless ignoring (topic, state) stream_consumer_missing == 1
          ) > 0
          and topic:stream_consumer_watched:info
          unless topic:stream_consumer_outage:info
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: Some of a consumer's partitions have no known lag.
          description: '{{ $labels.consumer }} has no lag figure for {{ $value }} partition(s){{ with $labels.topic }} of {{ . }}{{ end }}.'
          runbook: docs/runbook.md#streamconsumerpartitionsunknown
          dashboard: &dashboard /d/lag-exporter-consumer?var-job={{ $labels.job | urlquery }}&var-stream_cluster={{ $labels.stream_cluster | urlquery }}&var-consumer={{ $labels.consumer | urlquery }}

      - alert: StreamConsumerLagUnverified
        expr: |
          max by (namespace, job, source, consumer, stream_cluster, topic) (stream_consumer_inexact_partitions{reason="unverified"})
          and topic:stream_consumer_watched:info
        for: 1h
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: A small standing lag may be transaction markers or a stall.
          description: The exporter may not read {{ $labels.topic }}, so it cannot tell whether {{ $labels.consumer }} has caught up.
          runbook: docs/runbook.md#streamconsumerlagunverified
          dashboard: *dashboard

      # A skip is lost records, which page.
      - alert: StreamConsumerOffsetAnomaly
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, topic, kind) (
            increase(stream_consumer_offset_anomalies_total{kind!="skip"}[5m]) > 0
          ) and ignoring (kind) topic:stream_consumer_watched:info
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: Offsets moved in a way that healthy consumers and brokers never do.
          description: '{{ $labels.consumer }} had a {{ $labels.kind }} on {{ $labels.topic }}. The exporter logged the offsets.'
          runbook: docs/runbook.md#streamconsumeroffsetanomaly
          dashboard: *dashboard

      - alert: StreamConsumerVanished
        expr: |
          max by (namespace, job, source, consumer, stream_cluster) (
            last_over_time(stream_consumer_max_lag_seconds[10m]) > 1 * 60
            and on (namespace, job, source, consumer, stream_cluster, topic) last_over_time(topic:stream_consumer_watched:info[10m])
          )
          unless on (namespace, job, source, consumer) stream_consumer_partitions{state="fresh"}
          unless on (namespace, job) ALERTS{alertname=~"StreamExporter.*", severity="critical"}
        for: 5m
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: A consumer disappeared while it was behind.
          description: '{{ $labels.consumer }} was {{ $value | humanizeDuration }} behind when it was last seen.'
          runbook: docs/runbook.md#streamconsumervanished
          dashboard: *dashboard

      - alert: StreamConsumerAbandoned
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_stalled_seconds > 0 or stream_partition_lost_records or stream_partition_ahead_records
          )
          unless topic:stream_consumer_watched:info
          unless topic:stream_consumer_unassigned:info
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: A consumer that shows no sign of life is behind.
          description: '{{ $labels.consumer }} has no members, and has not been seen to consume {{ $labels.topic }} within a day.'
          runbook: docs/runbook.md#streamconsumerabandoned
          dashboard: *dashboard

      - alert: StreamConsumerTopicUnassigned
        expr: |
          topic:stream_consumer_unassigned:info and on (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_lag_records{source="group"} > 0 or stream_partition_ahead_records
          )
        for: 15m
        keep_firing_for: 15m
        labels:
          severity: warning
        annotations:
          summary: A live group has stopped consuming one of its topics.
          description: No member of {{ $labels.consumer }} is assigned {{ $labels.topic }}, which has unread records.
          runbook: docs/runbook.md#streamconsumertopicunassigned
          dashboard: *dashboard

      # Opt-in: it has no series until topic:stream_input_expected:info is recorded. See optional/overrides.yml.
      - alert: StreamTopicNoInput
        expr: |
          max by (namespace, job, stream_cluster, topic) (
            increase(stream_consumer_produced_records_total[5m]) and stream_consumer_staleness_seconds < 2 * 60
          ) == 0
          and on (namespace, job, stream_cluster, topic) topic:stream_input_expected:info
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A topic that should be busy gets no records.
          description: Nothing has been written to {{ $labels.topic }} for about 15 minutes.
          runbook: docs/runbook.md#streamtopicnoinput

      - alert: StreamDruidOffsetFailure
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, reason) (
            increase(stream_druid_task_failures_total{reason!="other"}[5m]) > 0
          )
        keep_firing_for: 1h
        labels:
          severity: warning
        annotations:
          summary: A Druid task failed over its offsets.
          description: A task of {{ $labels.consumer }} failed with {{ $labels.reason }}. The exporter logged the task id.
          runbook: docs/runbook.md#streamdruidoffsetfailure
          dashboard: *dashboard

      # Druid's default completionTimeout kills the task at 30 minutes. After an exporter restart the time starts
      # again from 0, and the ticket lasts until it has caught up.
      - alert: StreamDruidPublishStuck
        expr: max by (namespace, job, source, consumer, stream_cluster) (stream_druid_publishing_seconds) > 20 * 60
        keep_firing_for: 25m
        labels:
          severity: warning
        annotations:
          summary: A Druid task cannot finish publishing.
          description: A task of {{ $labels.consumer }} has been publishing for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#streamdruidpublishstuck
          dashboard: *dashboard

      - alert: StreamDruidTasksReadFromCache
        expr: min by (namespace, job, source, consumer, stream_cluster) (stream_druid_cached_tasks) > 0
        for: 15m
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: The exporter cannot reach some Druid tasks and reads the supervisor's cache instead.
          description: '{{ $value }} task(s) of {{ $labels.consumer }} have never answered the exporter.'
          runbook: docs/runbook.md#streamdruidtasksreadfromcache
          dashboard: *dashboard
