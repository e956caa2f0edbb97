package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// consumerUID is also in the dashboard annotation of the alerts.
const consumerUID = "lag-exporter-consumer"

// consumer is the drill-down.
func consumer() *board {
	const (
		clusters = scope(deployment + `, stream_cluster=~"$stream_cluster"`)
		whole    = clusters + `, consumer="$consumer"`
		// A series without a topic, such as a supervisor's, is matched too.
		s           = whole + `, topic=~"$topic|"`
		legend      = "{{topic}}"
		byPartition = "by (namespace, job, source, stream_cluster, topic, partition)"
	)
	partitions := func(metric string) string { return fmt.Sprintf("max %s (%s)", byPartition, s.series(metric)) }
	worst := func(metric string) query {
		return query{"{{topic}} {{partition}}", fmt.Sprintf("%s and topk(20, max %s (max_over_time(%s[$__range] @ end())))",
			partitions(metric), byPartition, s.series(metric))}
	}
	perConsumer := func(metric string) string { return fmt.Sprintf("max %s (%s)", byConsumer, s.series(metric)) }

	b := newBoard(consumerUID, "Stream lag / Consumer").
		WithVariable(oneOf("consumer", "Consumer", clusters.series("stream_consumer_partitions"))).
		WithVariable(anyOf("topic", "Topic", whole.series("stream_consumer_partitions")))
	withFreshness(b, s).
		WithRow(dashboard.NewRowBuilder("Slow, stuck or losing data?")).
		WithPanel(firingAlerts(s).Span(12).Height(5)).
		WithPanel(listing("What it is", "Its state, and where its positions come from.", column{query{"Replicas",
			"count by (source, stream_cluster, topic, state, positions_from, datasource, topology) (" + s.series("stream_consumer_info") + ")",
		}, units.Short}).Span(12).Height(5)).
		WithPanel(graph("Lag", "Age of the oldest unread record. A gap is unknown, not zero.", units.Seconds,
			query{legend, s.highest("stream_consumer_max_lag_seconds")})).
		WithPanel(graph("Records behind", "The sum over the partitions whose lag is known. Kinesis has no such figure.", units.Short,
			query{legend, s.highest("stream_consumer_lag_records")})).
		WithPanel(graph("Stalled", "The longest that a partition has been behind without moving.", units.Seconds,
			query{legend, s.highest("stream_consumer_stalled_seconds")})).
		WithPanel(graph("Records a second", "Lag grows while more is produced than consumed.", units.Short,
			query{"produced: " + legend, s.rate("stream_consumer_produced_records_total", "$__rate_interval")},
			query{"consumed: " + legend, s.rate("stream_consumer_consumed_records_total", "$__rate_interval")})).
		WithPanel(graph("Catches up in", "At the pace of the last five minutes. A gap means that it is not gaining.", units.Seconds,
			query{legend, s.catchUpTime()})).
		WithPanel(graph("Headroom", "Time until retention may delete an unread record; for Druid, an unpublished one.", units.Seconds,
			query{legend, s.lowest("stream_consumer_retention_headroom_seconds")},
			query{"retention: " + legend, s.lowest("stream_consumer_retention_seconds")})).
		WithRow(dashboard.NewRowBuilder("Partitions")).
		WithPanel(graph("Lag, worst twenty", "Needs LAG_DETAIL=partition.", units.Seconds, worst("stream_partition_lag_seconds"))).
		WithPanel(graph("Records behind, worst twenty", "Needs LAG_DETAIL=lag or more.", units.Short, worst("stream_partition_lag_records"))).
		WithPanel(graph("Partitions by state", "Only fresh ones are current.", units.Short,
			query{"{{state}}", total("state", s.series("stream_consumer_partitions"))})).
		WithPanel(listing("Every partition", "The exporter's status page adds each one's task or member, and its leader.",
			column{query{"Lag", partitions("stream_partition_lag_seconds")}, units.Seconds},
			column{query{"Records behind", partitions("stream_partition_lag_records")}, units.Short},
			column{query{"Age of the reading", "time() - " + partitions("stream_partition_reading_timestamp_seconds")}, units.Seconds},
			column{query{"Lost", partitions("stream_partition_lost_records")}, units.Short},
			column{query{"Ahead", partitions("stream_partition_ahead_records")}, units.Short}))
	return withFaults(b, s, legend).
		WithPanel(graph("Supervisor", "1 is yes.", units.Short,
			query{"healthy", perConsumer("stream_druid_supervisor_healthy")},
			query{"suspended", perConsumer("stream_druid_supervisor_suspended")}).Span(12)).
		WithPanel(graph("Replica spread", "The widest gap between two replicas on one partition, in records.", units.Short,
			query{"spread", perConsumer("stream_druid_replica_spread_records")}).Span(12)).
		WithRow(dashboard.NewRowBuilder("Kafka group")).
		WithPanel(graph("Members", "A healthy Storm or Flink job has none.", units.Short,
			query{"members", perConsumer("stream_consumer_members")}).Span(24))
}
