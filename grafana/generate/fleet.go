package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// fleet is the overview. It reads nothing that LAG_DETAIL=topic leaves out.
func fleet() *board {
	const (
		clusters = scope(deployment + `, stream_cluster=~"$stream_cluster"`)
		s        = clusters + `, consumer=~"$consumer"`
		own      = scope(deployment)
		legend   = "{{consumer}} on {{topic}}"
	)
	// The ten are chosen once for the whole range. Chosen at each step, they would have gaps that look like lost readings.
	worst := func(metric string) query {
		return query{legend, fmt.Sprintf("%s and topk(10, max %s (max_over_time(%s[$__range] @ end())))", s.highest(metric), byTopic, s.series(metric))}
	}
	const headroom = "stream_consumer_retention_headroom_seconds"
	leastHeadroom := fmt.Sprintf("%s and bottomk(10, min %s (min_over_time(%s[$__range] @ end())))", s.lowest(headroom), byTopic, s.series(headroom))
	drillDown := []dashboard.DynamicConfigValue{{Id: "links", Value: []map[string]string{{
		"title": "Open this consumer",
		"url": "/d/" + consumerUID + "?${__url_time_range}&${datasource:queryparam}&${namespace:queryparam}&${job:queryparam}" +
			"&var-stream_cluster=${__data.fields.stream_cluster:percentencode}&var-consumer=${__data.fields.consumer:percentencode}",
	}}}}

	b := newBoard("lag-exporter-fleet", "Stream lag / Fleet").
		WithVariable(anyOf("consumer", "Consumer", clusters.series("stream_consumer_partitions")))
	withFreshness(b, s).
		WithRow(dashboard.NewRowBuilder("Consumers")).
		WithPanel(firingAlerts(own).OverrideByName("consumer", drillDown)).
		WithPanel(listing("Consumers, worst first", "An empty cell is unknown. Click a consumer for its details.",
			column{query{"Lag", s.highest("stream_consumer_max_lag_seconds")}, units.Seconds},
			column{query{"Records behind", s.highest("stream_consumer_lag_records")}, units.Short},
			column{query{"Stalled for", s.highest("stream_consumer_stalled_seconds")}, units.Seconds},
			column{query{"Catches up in", s.catchUpTime()}, units.Seconds},
			column{query{"Headroom", s.lowest(headroom)}, units.Seconds},
			column{query{"Oldest reading", s.lowest("stream_consumer_staleness_seconds")}, units.Seconds},
			column{query{"Unknown partitions", s.and(`state="unknown"`).lowest("stream_consumer_partitions")}, units.Short},
		).OverrideByName("consumer", drillDown)).
		WithPanel(graph("Lag, worst ten", "Age of the oldest unread record.", units.Seconds, worst("stream_consumer_max_lag_seconds"))).
		WithPanel(graph("Records behind, worst ten", "Kinesis has no such figure.", units.Short, worst("stream_consumer_lag_records"))).
		WithPanel(graph("Stalled, worst ten", "Time behind without moving.", units.Seconds, worst("stream_consumer_stalled_seconds"))).
		WithPanel(graph("Headroom, least ten", "Time until retention may delete an unread record.", units.Seconds, query{legend, leastHeadroom})).
		WithPanel(graph("Records a second", "A topic counts once for each of its consumers.", units.Short,
			query{"to consume", "sum(" + s.rate("stream_consumer_produced_records_total", "$__rate_interval") + ")"},
			query{"consumed", "sum(" + s.rate("stream_consumer_consumed_records_total", "$__rate_interval") + ")"})).
		WithPanel(graph("Partitions by state", "Only fresh ones are current.", units.Short,
			query{"{{state}}", total("state", s.series("stream_consumer_partitions"))}))
	return withFaults(b, s, legend).
		WithRow(dashboard.NewRowBuilder("Exporter")).
		WithPanel(graph("Failed calls a second", "Those to single tasks, groups and brokers included.", units.Short,
			query{"{{upstream}} {{stream_cluster}}", "sum by (upstream, stream_cluster) (rate(" + own.series("lag_exporter_errors_total") + "[$__rate_interval]))"})).
		WithPanel(graph("Round duration", "It should stay well below the interval.", units.Seconds,
			query{"{{instance}}", own.series("lag_exporter_round_duration_seconds")},
			query{"interval", "min(" + own.series("lag_exporter_interval_seconds") + ")"})).
		WithPanel(graph("Coverage", "Dropped partitions are beyond LAG_MAX_PARTITIONS.", units.Short,
			query{"consumers: {{instance}}", own.series("lag_exporter_consumers")},
			query{"dropped partitions: {{instance}}", own.series("lag_exporter_dropped_partitions")}))
}
