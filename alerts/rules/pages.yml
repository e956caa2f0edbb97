# Pages about consumers. docs/alerts.md explains the scheme. The order matters: each rule reads those above it.
# What is recorded here has series only for consumers in some trouble.
# Seconds are written as "N * 60" or "N * 3600", so that the end-to-end suite can scale every duration.
groups:
  - name: lag-exporter-pages
    interval: 30s
    rules:
      # Five minutes on from a resume, which is time for the tasks to start.
      - record: consumer:stream_druid_suspended:info
        expr: group by (namespace, job, source, consumer, stream_cluster) (max_over_time(stream_druid_supervisor_suspended[5m]) == 1)

      # ---- Who is behind

      # Left out: a replica that carries old readings, and the lower bounds that follow an exporter's start.
      - record: topic:stream_consumer_lag_seconds:max
        expr: |
          max by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_max_lag_seconds > 0.5 * 60 and stream_consumer_staleness_seconds < 2 * 60
            unless ignoring (reason) (
              stream_consumer_inexact_partitions{reason="lower_bound"} unless stream_consumer_inexact_partitions{reason="lower_bound"} offset 2m
            )
          ) and topic:stream_consumer_watched:info

      - record: topic:stream_consumer_lag_records:max
        expr: |
          max by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_lag_records and stream_consumer_staleness_seconds < 2 * 60
          ) and topic:stream_consumer_lag_seconds:max

      # Lows are compared with lows, because lag is a sawtooth between commits. The second test knows a replay,
      # whose earlier lows are from before the rewind.
      - record: topic:stream_consumer_catching_up:info
        expr: |
          group without () (
            min_over_time(topic:stream_consumer_lag_seconds:max[3m]) < min_over_time(topic:stream_consumer_lag_seconds:max[5m] offset 3m) - 0.5 * 60
            or topic:stream_consumer_lag_seconds:max < max_over_time(topic:stream_consumer_lag_seconds:max[10m]) - 5 * 60
          )

      # ---- What cannot be seen. A page ends on evidence, never for the lack of it.

      - record: topic:stream_consumer_troubled:info
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_staleness_seconds > 1 * 60 or ALERTS{alertname=~"Stream(Consumer|Druid).*", severity="critical"}
          )

      - record: topic:stream_consumer_outage:info
        expr: |
          topic:stream_consumer_troubled:info and on (namespace, job) ALERTS{alertname="StreamExporterSnapshotStuck"}
          or topic:stream_consumer_troubled:info and on (namespace, job, stream_cluster) ALERTS{alertname="StreamExporterUpstreamDown"}
          or topic:stream_consumer_troubled:info and on (namespace, job, source)
            label_replace(ALERTS{alertname="StreamExporterUpstreamDown"}, "source", "$1", "upstream", "(.+)")

      # How many partitions had a reading when the trouble began. A restarted exporter cannot tell a partition that
      # went silent from one that never had a position; this can.
      - record: topic:stream_consumer_read_partitions:held
        expr: |
          (
            topic:stream_consumer_read_partitions:held
            or max by (namespace, job, source, consumer, stream_cluster, topic) (sum without (state) (stream_consumer_partitions{state!="unknown"}))
          ) and topic:stream_consumer_troubled:info

      # One replica reads them all again, or reads all that there now are.
      - record: topic:stream_consumer_visible:info
        expr: |
          group without () (
            max by (namespace, job, source, consumer, stream_cluster, topic) (
              stream_consumer_partitions{state="fresh"} and ignoring (state) stream_consumer_staleness_seconds < 5 * 60
            ) >= (
              max by (namespace, job, source, consumer, stream_cluster, topic) (sum without (state) (stream_consumer_partitions))
                < topic:stream_consumer_read_partitions:held
              or topic:stream_consumer_read_partitions:held
            )
          )

      # Firing pages to keep up, with the value -1. A consumer that is gone while the exporter is well lets its page go.
      - record: alert:stream_consumer_page:held
        expr: |
          -1 * group without (alertstate, severity) (
            ALERTS{alertname=~"Stream(Consumer|Druid).*", severity="critical", alertstate="firing"} and on (namespace, job, source, consumer, stream_cluster, topic) (
              (
                stream_consumer_partitions{state="fresh", topic!=""}
                or topic:stream_consumer_outage:info
                or topic:stream_consumer_troubled:info and on (namespace, job) job:lag_exporter_complete:bool == 0
              ) unless on (namespace, job, source, consumer, stream_cluster, topic) last_over_time(topic:stream_consumer_visible:info[2m])
            )
            or ALERTS{alertname=~"StreamConsumer(RetentionAtRisk|Stalled|Lagging)", alertstate="firing"}
              and on (namespace, job, source, consumer, stream_cluster, topic) stream_consumer_inexact_partitions{reason="lower_bound"}
              and on (namespace, job, source, consumer, stream_cluster, topic) topic:stream_consumer_watched:info
            unless (
              ALERTS{alertname=~"StreamConsumer(Stalled|Lagging)"}
                and on (namespace, job, source, consumer, stream_cluster) consumer:stream_druid_suspended:info
            )
          )

      # ---- The pages, gravest first. One that a graver page explains does not start; one that is firing is not ended by it.
      # They look back two minutes, or else a scrape that fails now and then would keep starting their wait again.

      # A supervisor that does not exist has no spec, so its cluster would change at the exporter's next start.
      - alert: StreamConsumerMissing
        expr: |
          max by (namespace, job, source, consumer) (last_over_time(stream_consumer_missing{source="druid"}[2m])) == 1
          or max by (namespace, job, source, consumer, stream_cluster) (last_over_time(stream_consumer_missing{source!="druid"}[2m])) == 1
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerMissing"})
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A consumer that must exist does not.
          description: '{{ $labels.consumer }} is named in the settings, but its source does not have it.'
          runbook: docs/runbook.md#streamconsumermissing

      - alert: StreamConsumerRecordsLost
        expr: |
          (
            max by (namespace, job, source, consumer, stream_cluster, topic) (sum without (partition) (stream_partition_lost_records))
            or max by (namespace, job, source, consumer, stream_cluster, topic) (increase(stream_consumer_skipped_records_total[10m]) > 0)
          ) and topic:stream_consumer_watched:info
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerRecordsLost"})
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Records were deleted before the consumer read them.
          description: >-
            {{ $labels.consumer }} has lost records of {{ $labels.topic }}:
            {{ if lt $value 0.0 }}no current figure{{ else }}about {{ $value | printf "%.0f" }}{{ end }}.
          runbook: docs/runbook.md#streamconsumerrecordslost
          dashboard: &dashboard /d/lag-exporter-consumer?var-job={{ $labels.job | urlquery }}&var-stream_cluster={{ $labels.stream_cluster | urlquery }}&var-consumer={{ $labels.consumer | urlquery }}

      - alert: StreamConsumerAheadOfEnd
        expr: |
          count by (namespace, job, source, consumer, stream_cluster, topic) (
            group by (namespace, job, source, consumer, stream_cluster, topic, partition) (last_over_time(stream_partition_ahead_records[2m]))
          ) and topic:stream_consumer_watched:info
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerAheadOfEnd"})
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A consumer waits for offsets that the topic does not have.
          description: >-
            {{ $labels.consumer }} is beyond the end of {{ $labels.topic }}, which was re-created or truncated, or is on another cluster.
            Partitions: {{ if lt $value 0.0 }}no current figure{{ else }}{{ $value }}{{ end }}.
          runbook: docs/runbook.md#streamconsumeraheadofend
          dashboard: *dashboard

      # Headroom below the lag means that half of the log's life is used up, whether time or size limits it.
      # So a consumer that keeps up is not at risk, however short the retention, unless Druid cannot publish what it read.
      - alert: StreamConsumerRetentionAtRisk
        expr: |
          min by (namespace, job, source, consumer, stream_cluster, topic) (last_over_time(stream_consumer_retention_headroom_seconds[2m]))
            < (last_over_time(topic:stream_consumer_headroom_seconds:threshold[5m]) or 2 * 3600 * topic:stream_consumer_watched:info)
            < (
              +Inf * topic:stream_consumer_watched:info{source="druid"}
                and on (namespace, job, consumer) ALERTS{alertname="StreamDruidPublishStuck", alertstate="firing"}
                and on (namespace, job, consumer) last_over_time(stream_druid_publishing_seconds[2m]) > 0
              or last_over_time(topic:stream_consumer_lag_seconds:max[2m]) unless topic:stream_consumer_catching_up:info
            )
          unless on (namespace, job, source, consumer, stream_cluster, topic) (
            ALERTS{alertname="StreamConsumerRecordsLost"}
            unless ignoring (alertname) ALERTS{alertname="StreamConsumerRetentionAtRisk", alertstate="firing"}
          )
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerRetentionAtRisk"})
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Retention is about to delete records that the consumer still needs.
          description: >-
            {{ $labels.consumer }} is about to lose records of {{ $labels.topic }}.
            Time left: {{ if lt $value 0.0 }}no current figure{{ else }}{{ $value | humanizeDuration }}{{ end }}.
          runbook: docs/runbook.md#streamconsumerretentionatrisk
          dashboard: *dashboard

      # A replica that cannot reach Druid only repeats the last state that it heard.
      - alert: StreamDruidSupervisorUnhealthy
        expr: |
          max by (namespace, job, source, consumer, stream_cluster) (
            last_over_time(stream_druid_supervisor_healthy[2m]) unless on (namespace, job, instance) lag_exporter_upstream_up{upstream="druid"} == 0
          ) == 0
          unless consumer:stream_druid_suspended:info
          unless on (namespace, job, stream_cluster) ALERTS{alertname="StreamExporterUpstreamDown"}
          unless on (namespace, job, source, consumer) (
            ALERTS{alertname=~"StreamConsumer(Missing|RecordsLost|AheadOfEnd|ReadingsStale|Stalled)", alertstate="firing"}
            unless on (namespace, job, source, consumer) ALERTS{alertname="StreamDruidSupervisorUnhealthy", alertstate="firing"}
          )
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamDruidSupervisorUnhealthy"})
            unless on (namespace, job, consumer) stream_druid_supervisor_healthy == 1
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: Druid calls a supervisor unhealthy.
          description: Supervisor {{ $labels.consumer }} is unhealthy. Its status in Druid lists the recent errors.
          runbook: docs/runbook.md#streamdruidsupervisorunhealthy
          dashboard: *dashboard

      - alert: StreamConsumerReadingsStale
        expr: |
          max by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_staleness_seconds > 5 * 60 unless ignoring (topic) stream_consumer_missing == 1
          ) and topic:stream_consumer_watched:info
          unless topic:stream_consumer_visible:info
          unless topic:stream_consumer_outage:info
          unless on (namespace, job, source, consumer, stream_cluster) ALERTS{alertname=~"StreamConsumerStalled|StreamDruidSupervisorUnhealthy", alertstate="firing"}
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerReadingsStale"})
        for: 30s
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A consumer's lag cannot be measured.
          description: >-
            A task or broker has stopped answering for {{ $labels.consumer }} on {{ $labels.topic }}.
            Oldest reading: {{ if lt $value 0.0 }}no current figure{{ else }}{{ $value | humanizeDuration }}{{ end }}.
          runbook: docs/runbook.md#streamconsumerreadingsstale
          dashboard: *dashboard

      # A restarted exporter counts the stall from 0, so a firing page goes by the age of the waiting record, which
      # survives. A group that comes back to life, or out of an outage, gets five minutes for its first commit.
      - alert: StreamConsumerStalled
        expr: |
          max by (namespace, job, source, consumer, stream_cluster, topic) (
            stream_consumer_max_lag_seconds > (stream_consumer_stalled_seconds > 0)
              and on (namespace, job, source, consumer, stream_cluster, topic) ALERTS{alertname="StreamConsumerStalled", alertstate="firing"}
            or stream_consumer_stalled_seconds > 0
          ) > (last_over_time(topic:stream_consumer_stalled_seconds:threshold[5m]) or 5 * 60 * topic:stream_consumer_watched:info)
          and on (namespace, job, source, consumer, stream_cluster, topic) (
            topic:stream_consumer_watched:info offset 5m unless last_over_time(topic:stream_consumer_outage:info[5m])
            or ALERTS{alertname="StreamConsumerStalled", alertstate="firing"}
          )
          unless ignoring (topic) consumer:stream_druid_suspended:info
          unless on (namespace, job, source, consumer, stream_cluster) (
            ALERTS{alertname=~"StreamConsumer(RecordsLost|AheadOfEnd|RetentionAtRisk|ReadingsStale)|StreamDruidSupervisorUnhealthy", alertstate="firing"}
            unless on (namespace, job, source, consumer, stream_cluster) ALERTS{alertname="StreamConsumerStalled", alertstate="firing"}
          )
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerStalled"})
        for: 30s
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A consumer has records to read and does not move.
          description: >-
            {{ $labels.consumer }} stands still on a partition of {{ $labels.topic }}.
            Records have waited: {{ if lt $value 0.0 }}no current figure{{ else }}{{ $value | humanizeDuration }}{{ end }}.
          runbook: docs/runbook.md#streamconsumerstalled
          dashboard: *dashboard

      # A backlog that arrived in one burst grows older while it is worked off, so fewer records count as shrinking too.
      - alert: StreamConsumerLagging
        expr: |
          last_over_time(topic:stream_consumer_lag_seconds:max[2m])
            > (last_over_time(topic:stream_consumer_lag_seconds:threshold[5m]) or 10 * 60 * topic:stream_consumer_watched:info)
          unless topic:stream_consumer_catching_up:info
          unless min_over_time(topic:stream_consumer_lag_records:max[3m]) < 0.98 * min_over_time(topic:stream_consumer_lag_records:max[5m] offset 3m)
          unless ignoring (topic) consumer:stream_druid_suspended:info
          unless on (namespace, job, source, consumer, stream_cluster) (
            ALERTS{alertname=~"Stream(Consumer|Druid).*", severity="critical", alertstate="firing"}
            unless on (namespace, job, source, consumer, stream_cluster) ALERTS{alertname="StreamConsumerLagging", alertstate="firing"}
          )
          or max without (alertname) (alert:stream_consumer_page:held{alertname="StreamConsumerLagging"})
        for: 5m
        keep_firing_for: 5m
        labels:
          severity: critical
        annotations:
          summary: A consumer is far behind and is not catching up.
          description: >-
            {{ $labels.consumer }} is too slow for {{ $labels.topic }}.
            Lag: {{ if lt $value 0.0 }}no current figure{{ else }}{{ $value | humanizeDuration }}{{ end }}.
          runbook: docs/runbook.md#streamconsumerlagging
          dashboard: *dashboard
