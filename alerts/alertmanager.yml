# Routing for the rules in alerts/rules. The receivers have no integration, so nothing is sent until you add yours.
route:
  receiver: tickets
  # One ticket lists every consumer with that problem: a cluster can have a thousand abandoned groups.
  group_by: [alertname, namespace, job, stream_cluster]
  group_wait: 5m
  group_interval: 1h
  repeat_interval: 24h
  routes:
    - matchers: ['severity="critical"']
      receiver: pager
      # One page for a consumer, however many of its topics are affected.
      group_by: [alertname, namespace, job, stream_cluster, upstream, source, consumer]
      group_wait: 30s
      group_interval: 5m
      repeat_interval: 4h
      routes:
        # One dead broker or Druid worker causes these for many consumers, and is the platform's to fix.
        - matchers: ['alertname=~"StreamConsumerReadingsStale|StreamDruidSupervisorUnhealthy"']
          group_by: [alertname, namespace, job, stream_cluster]
        # An example of routing by owner. It matches no likely name, so that it cannot take a page to an empty receiver.
        - matchers: ['consumer=~"example-team(-.*)?"']
          receiver: example-team-pager

    # The same owner's tickets.
    - matchers: ['consumer=~"example-team(-.*)?"']
      receiver: example-team-tickets

inhibit_rules:
  # When an upstream is down, what else is wrong with its consumers waits. Lost records never wait.
  - source_matchers: ['alertname="StreamExporterUpstreamDown"', 'stream_cluster!=""']
    target_matchers: [&symptoms 'alertname=~"StreamConsumer(ReadingsStale|PartitionsUnknown|Vanished)|StreamDruid(SupervisorUnhealthy|TasksReadFromCache)|StreamTopicNoInput"']
    equal: [namespace, job, stream_cluster]
  - source_matchers: ['alertname="StreamExporterUpstreamDown"', 'upstream="druid"']
    target_matchers: [*symptoms, 'source="druid"']
    equal: [namespace, job]
  - source_matchers: ['alertname="StreamExporterUpstreamDown"', 'upstream="zookeeper"']
    target_matchers: [*symptoms, 'source="zookeeper"']
    equal: [namespace, job]
  - source_matchers: ['alertname="StreamExporterSnapshotStuck"']
    target_matchers: [*symptoms]
    equal: [namespace, job]

  # Only a consumer's gravest page repeats.
  - source_matchers: ['alertname="StreamConsumerRecordsLost"']
    target_matchers: ['alertname="StreamConsumerRetentionAtRisk"']
    equal: [namespace, job, stream_cluster, source, consumer, topic]
  - source_matchers: ['alertname=~"StreamConsumer(RecordsLost|AheadOfEnd|RetentionAtRisk)"']
    target_matchers: ['alertname=~"StreamConsumer(Stalled|Lagging)"']
    equal: [namespace, job, stream_cluster, source, consumer, topic]
  - source_matchers: ['alertname="StreamConsumerStalled"']
    target_matchers: ['alertname="StreamConsumerLagging"']
    equal: [namespace, job, stream_cluster, source, consumer, topic]

  # No ticket for what a page on the same consumer already says. Anomalies and task failures stay: they name the cause.
  - source_matchers: ['severity="critical"', 'consumer!=""']
    target_matchers: ['alertname=~"StreamConsumerPartitionsUnknown|StreamDruidTasksReadFromCache"']
    equal: [namespace, job, source, consumer]

receivers:
  - name: pager
  - name: tickets
  - name: example-team-pager
  - name: example-team-tickets
