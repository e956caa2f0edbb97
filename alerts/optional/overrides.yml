# An example: copy it, change the selectors, and load it beside alerts/rules. Leave out the rules that you do not need.
# A threshold is in seconds, times the consumers that it is for. Select them by consumer, topic, stream_cluster, source
# or job. Join several with "or" in one rule, where the first match wins.
groups:
  - name: lag-exporter-overrides
    interval: 30s
    rules:
      # StreamConsumerLagging. The default is ten minutes, and the least is one.
      - record: topic:stream_consumer_lag_seconds:threshold
        expr: |
          2 * 60 * topic:stream_consumer_watched:info{consumer="payments", topic="orders"}
          or 3 * 3600 * topic:stream_consumer_watched:info{consumer=~"batch-.*"}

      # StreamConsumerStalled. The default is five minutes. It must be longer than the time between two commits.
      - record: topic:stream_consumer_stalled_seconds:threshold
        expr: 2 * 3600 * topic:stream_consumer_watched:info{consumer=~"batch-.*"}

      # StreamConsumerRetentionAtRisk. The default is two hours.
      - record: topic:stream_consumer_headroom_seconds:threshold
        expr: 24 * 3600 * topic:stream_consumer_watched:info{consumer="payments"}

      # StreamTopicNoInput, which is off for every other topic.
      - record: topic:stream_input_expected:info
        expr: topic:stream_consumer_watched:info{topic="orders"}
