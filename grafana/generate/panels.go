package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

// board has the classic schema, which Grafana before 12 needs.
type board = dashboard.DashboardBuilder //nolint:staticcheck // The SDK has deprecated that schema.

const (
	tag = "lag-exporter"
	// minStep makes $__rate_interval two minutes or more, which holds two samples at the slowest scrape that the rules
	// allow. Without it Grafana goes by the data source's scrape interval, 15 s unless set, and a rate can be empty.
	minStep = "30s"
	// deployment selects the exporter's own series.
	deployment = `namespace=~"$namespace", job=~"$job"`
	// byConsumer and byTopic merge the replicas, which each export every series.
	byConsumer = "by (namespace, job, source, consumer, stream_cluster)"
	byTopic    = "by (namespace, job, source, consumer, stream_cluster, topic)"
)

func datasource() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

// newBoard has the variables that both dashboards share.
func newBoard(uid, title string) *board {
	b := dashboard.NewDashboardBuilder(title) //nolint:staticcheck // As for board.
	return b.Uid(uid).Tags([]string{tag}).Time("now-1h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Stream lag").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus")).
		WithVariable(anyOf("namespace", "Namespace", "lag_exporter_shards")).
		WithVariable(anyOf("job", "Job", `lag_exporter_shards{namespace=~"$namespace"}`)).
		WithVariable(anyOf("stream_cluster", "Cluster", "stream_consumer_partitions{"+deployment+"}"))
}

// oneOf is a variable over the values of the label with its name.
func oneOf(label, title, series string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).Label(title).Datasource(datasource()).
		Query(dashboard.StringOrMap{String: new(fmt.Sprintf("label_values(%s, %s)", series, label))}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// anyOf starts at All, which is ".*": that also matches an absent label, and stays short with 10,000 values.
func anyOf(label, title, series string) *dashboard.QueryVariableBuilder {
	return oneOf(label, title, series).Multi(true).IncludeAll(true).AllValue(".*").Current(dashboard.VariableOption{
		Text:  dashboard.StringOrArrayOfString{String: new("All")},
		Value: dashboard.StringOrArrayOfString{String: new("$__all")},
	})
}

// scope is the label matchers of a dashboard's consumers.
type scope string

func (s scope) series(metric string) string { return metric + "{" + string(s) + "}" }

func (s scope) and(matcher string) scope { return s + ", " + scope(matcher) }

// rate is a counter's rate for each consumer and topic.
func (s scope) rate(counter, window string) string {
	return fmt.Sprintf("max %s (rate(%s[%s]))", byTopic, s.series(counter), window)
}

func (s scope) highest(metric string) string {
	return fmt.Sprintf("max %s (%s)", byTopic, s.series(metric))
}

func (s scope) lowest(metric string) string {
	return fmt.Sprintf("min %s (%s)", byTopic, s.series(metric))
}

// total adds up a metric of the consumers, or an expression over one, by one of its labels.
func total(label, expr string) string {
	return fmt.Sprintf("sum by (%[1]s) (max by (namespace, job, source, consumer, stream_cluster, topic, %[1]s) (%[2]s))", label, expr)
}

// catchUpTime is absent for a consumer that is not gaining.
func (s scope) catchUpTime() string {
	lag := s.highest("stream_consumer_lag_records")
	return fmt.Sprintf("%s == 0 or %s / (%s - %s > 0)", lag, lag,
		s.rate("stream_consumer_consumed_records_total", "5m"), s.rate("stream_consumer_produced_records_total", "5m"))
}

// query is a PromQL expression and what its series, or its column, are called.
type query struct{ name, expr string }

func target(i int, q query) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Datasource(datasource()).RefId(refID(i)).Expr(q.expr)
}

func refID(i int) string { return string(rune('A' + i)) }

// gauge is a current figure that turns red at a limit. It is an instant query, so it never shows an old value.
func gauge(title, description, unit string, limit float64, expr string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).Span(4).Height(4).
		WithTarget(target(0, query{expr: expr}).Instant()).Unit(unit).NoValue("No data").
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeBackground).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"last"})).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps([]dashboard.Threshold{
			{Color: "red"}, {Color: "green", Value: new(0.0)}, {Color: "red", Value: &limit},
		}))
}

// graph leaves a gap where a figure was unknown.
func graph(title, description, unit string, queries ...query) *timeseries.PanelBuilder {
	var targets []cog.Builder[variants.Dataquery]
	for i, q := range queries {
		targets = append(targets, target(i, q).Range().Interval(minStep).LegendFormat(q.name))
	}
	return timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).Span(8).Height(8).
		Targets(targets).Unit(unit).Min(0).SpanNulls(common.BoolOrFloat64{Bool: new(false)}).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

type column struct {
	query
	unit string
}

// listing has a row for each label set, sorted by its first column.
func listing(title, description string, columns ...column) *table.PanelBuilder {
	panel := table.NewPanelBuilder().Title(title).Description(description).Datasource(datasource()).Span(24).Height(10).Filterable(true).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(columns[0].name).Desc(true)})
	// Grafana adds the query's letter to a value's name only where there are several queries.
	names := map[string]string{"Value": columns[0].name}
	for i, c := range columns {
		names["Value #"+refID(i)] = c.name
		panel.WithTarget(target(i, c.query).Instant().Format(prometheus.PromQueryFormatTable)).
			OverrideByName(c.name, []dashboard.DynamicConfigValue{{Id: "unit", Value: c.unit}})
	}
	return panel.
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: map[string]any{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true}, "renameByName": names,
		}})
}

// withFreshness adds the top row, which says whether the rest can be believed.
func withFreshness(b *board, s scope) *board {
	own := scope(deployment)
	partitions := func(state string) string {
		return "sum(" + s.and(`state="`+state+`"`).lowest("stream_consumer_partitions") + ")"
	}
	return b.WithRow(dashboard.NewRowBuilder("Freshness")).
		WithPanel(gauge("Oldest reading", "Age of the oldest position and end offset behind these figures.", units.Seconds, 60,
			"max("+s.lowest("stream_consumer_staleness_seconds")+")")).
		WithPanel(gauge("Stale partitions", "Their lag is the last one known, and may be much more by now.", units.Short, 1, partitions("stale"))).
		WithPanel(gauge("Unknown partitions", "They are left out of every total.", units.Short, 1, partitions("unknown"))).
		WithPanel(gauge("Upstreams down", "Kafka, Druid, Kinesis or ZooKeeper clusters that some replica cannot read.", units.Short, 1,
			"sum(1 - min by (namespace, job, upstream, stream_cluster) ("+own.series("lag_exporter_upstream_up")+"))")).
		WithPanel(gauge("Shards missing", "Their consumers are not on this dashboard.", units.Short, 1, fmt.Sprintf(
			`sum(max by (namespace, job) (%s) - count by (namespace, job) (count_values by (namespace, job) ("shard", %s)))`,
			own.series("lag_exporter_shards"), own.series("lag_exporter_shard")))).
		WithPanel(gauge("Snapshot age", "Time since the slowest replica finished a round.", units.Seconds, 120,
			"max("+own.series("lag_exporter_snapshot_age_seconds")+")"))
}

// withFaults adds a row of what should never happen. legend names a consumer's topic.
func withFaults(b *board, s scope, legend string) *board {
	offsets := func(metric string) string {
		return "max " + byTopic + " (sum without (partition) (" + s.series(metric) + "))"
	}
	increase := func(counter string) string { return "increase(" + s.series(counter) + "[$__rate_interval])" }
	return b.WithRow(dashboard.NewRowBuilder("Offset faults")).
		WithPanel(graph("Lost and ahead", "Positions below the log start, or beyond the end. Empty is good.", units.Short,
			query{"lost: " + legend, offsets("stream_partition_lost_records")},
			query{"ahead: " + legend, offsets("stream_partition_ahead_records")})).
		WithPanel(graph("Skipped records", "Deleted offsets that a consumer stepped over, as after an automatic reset.", units.Short,
			query{"skipped", "sum(max " + byTopic + " (" + increase("stream_consumer_skipped_records_total") + "))"})).
		WithPanel(graph("Anomalies", "Each is one line in the exporter's log, with the partition and both offsets.", units.Short,
			query{"{{kind}}", total("kind", increase("stream_consumer_offset_anomalies_total"))})).
		WithRow(dashboard.NewRowBuilder("Druid")).
		WithPanel(graph("Tasks", "Running tasks, as the exporter finds them.", units.Short,
			query{"{{state}}", total("state", s.series("stream_druid_tasks"))})).
		WithPanel(graph("Task failures", "By the error that ended the task.", units.Short,
			query{"{{reason}}", total("reason", increase("stream_druid_task_failures_total"))})).
		WithPanel(graph("Longest publish", "What a task has read is not safe until it is published.", units.Seconds,
			query{"publishing", "max(" + s.series("stream_druid_publishing_seconds") + ")"}))
}

func firingAlerts(s scope) *table.PanelBuilder {
	return listing("Firing alerts", "Needs the rules in alerts/rules. Empty is good.", column{query{"Topics",
		"count by (severity, alertname, stream_cluster, consumer) (" + s.and(`alertname=~"Stream.*", alertstate="firing"`).series("ALERTS") + ")",
	}, units.Short}).Height(6)
}
