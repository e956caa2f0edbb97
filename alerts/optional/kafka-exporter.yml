# kafka_exporter's names, for the dashboards and autoscalers that you already have. Do not load these while
# kafka_exporter itself is scraped: every sum would count twice.
# A Druid supervisor appears as a group. An unknown lag is absent, where kafka_exporter gives -1.
groups:
  - name: lag-exporter-as-kafka-exporter
    interval: 30s
    rules:
      - record: kafka_consumergroup_lag_sum
        expr: |
          max by (namespace, job, stream_cluster, consumergroup, topic) (
            label_replace(stream_consumer_lag_records{source=~"group|druid"}, "consumergroup", "$1", "consumer", "(.*)")
          )

      - record: kafka_consumergroup_members
        expr: |
          max by (namespace, job, stream_cluster, consumergroup) (
            label_replace(stream_consumer_members, "consumergroup", "$1", "consumer", "(.*)")
          )

      # From here on there is a series for each partition. These two need LAG_DETAIL=lag or more.
      - record: kafka_consumergroup_lag
        expr: |
          max by (namespace, job, stream_cluster, consumergroup, topic, partition) (
            label_replace(stream_partition_lag_records{source=~"group|druid"}, "consumergroup", "$1", "consumer", "(.*)")
          )

      - record: kafka_consumergroupzookeeper_lag_zookeeper
        expr: |
          max by (namespace, job, stream_cluster, consumergroup, topic, partition) (
            label_replace(stream_partition_lag_records{source="zookeeper"}, "consumergroup", "$1", "consumer", "(.*)")
          )

      # The rest need LAG_DETAIL=offsets, and cover only topics that have a consumer.
      - record: kafka_consumergroup_current_offset
        expr: |
          max by (namespace, job, stream_cluster, consumergroup, topic, partition) (
            label_replace(stream_partition_position_offset{source=~"group|druid"}, "consumergroup", "$1", "consumer", "(.*)")
          )

      - record: kafka_consumergroup_current_offset_sum
        expr: sum without (partition) (kafka_consumergroup_current_offset)

      - record: kafka_topic_partition_current_offset
        expr: max by (namespace, job, stream_cluster, topic, partition) (stream_partition_end_offset)

      - record: kafka_topic_partition_oldest_offset
        expr: max by (namespace, job, stream_cluster, topic, partition) (stream_partition_start_offset)
