# Which consumers may page. Real clusters are full of abandoned groups and of topics that a group gave up.
# Seconds are written as "N * 60" or "N * 3600", so that the end-to-end suite can scale every duration.
groups:
  - name: lag-exporter-watched
    interval: 1m
    rules:
      # Kept by reading its own last value, which costs one sample where a range of a day would cost thousands.
      # The offset restores it after Prometheus itself was down.
      - record: topic:stream_consumer_active:timestamp
        expr: |
          time() * group by (namespace, job, source, consumer, stream_cluster, topic) (
            increase(stream_consumer_consumed_records_total{source!="druid"}[5m]) > 0
            or stream_consumer_partitions{state="fresh"} and ignoring (topic, state) stream_consumer_members > 0
          )
          or (topic:stream_consumer_active:timestamp or topic:stream_consumer_active:timestamp offset 1h) > time() - 24 * 3600

      # The exporter's mark goes when a group has no members, as in a deploy. A topic that was given up stays so
      # until it is consumed again or a settled group no longer carries the mark.
      - record: topic:stream_consumer_unassigned:info
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, topic) (last_over_time(stream_consumer_unassigned[5m]))
          or topic:stream_consumer_unassigned:info and topic:stream_consumer_active:timestamp
            unless on (namespace, job, source, consumer, stream_cluster) min_over_time(stream_consumer_members[5m]) > 0
            unless on (namespace, job, source, consumer, stream_cluster, topic) increase(stream_consumer_consumed_records_total{source="group"}[5m]) > 0

      # Supervisors, named consumers (only they have stream_consumer_missing), and whoever was active within a day.
      # The range bridges a failed scrape.
      - record: topic:stream_consumer_watched:info
        expr: |
          group by (namespace, job, source, consumer, stream_cluster, topic) (
            last_over_time(stream_consumer_partitions{state="fresh", source="druid"}[2m])
            or last_over_time(stream_consumer_partitions{state="fresh"}[2m]) and ignoring (topic, state) last_over_time(stream_consumer_missing[2m])
            or topic:stream_consumer_active:timestamp
          ) unless topic:stream_consumer_unassigned:info
