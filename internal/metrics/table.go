// Package metrics turns a snapshot into the reply to a scrape. One table defines the metrics and their docs.
package metrics

import (
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Metric is one row of the table. Exactly one of its functions is set, which says what it has a series for.
// A function emits nothing for what is unknown. A name that ends in _total is a counter.
type Metric struct {
	Name, Help string
	// Labels are those beside the ones that its level gives.
	Labels []string
	// Detail is the least LAG_DETAIL that exports it; empty for all.
	Detail config.Detail
	// Live metrics are computed at scrape time.
	Live bool

	partition func(*snapshot.Partition) (float64, bool)
	topic     func(*snapshot.Consumer, *snapshot.Topic, *series)
	consumer  func(*snapshot.Consumer, *series)
	upstream  func(*snapshot.Upstream, *series)
	exporter  func(*snapshot.Snapshot, *series)
}

// Table lists every metric but the Go and process collectors' own.
func Table(build Build) []Metric {
	var table []Metric
	for _, part := range [][]Metric{partitionMetrics(), topicMetrics(), consumerMetrics(), ownMetrics(build)} {
		table = append(table, part...)
	}
	return table
}

// Build is what the exporter knows of itself.
type Build struct {
	Version, GoVersion string
	Shard, Shards      int
}

type (
	partition = snapshot.Partition
	topic     = snapshot.Topic
	consumer  = snapshot.Consumer
)

func partitionMetrics() []Metric {
	offset := func(of func(*partition) int64, least int64) func(*partition) (float64, bool) {
		return func(p *partition) (float64, bool) {
			value := of(p)
			return float64(value), p.HasOffsets() && value >= least
		}
	}
	return []Metric{{
		Name: "stream_partition_lag_records", Help: "End offset minus position, at least 0. Absent while unknown.",
		Detail: config.DetailLag, partition: offset((*partition).Lag, 0),
	}, {
		Name: "stream_partition_lag_seconds", Help: "Age of the oldest unread record; 0 when caught up.",
		Detail: config.DetailPartition, partition: func(p *partition) (float64, bool) { return p.LagSeconds.Get() },
	}, {
		Name: "stream_partition_reading_timestamp_seconds", Help: "When the position was true. It stays after the lag is withdrawn.",
		Detail:    config.DetailPartition,
		partition: func(p *partition) (float64, bool) { return timestamp(p.PositionAt.Time()), p.PositionAt != 0 },
	}, {
		Name: "stream_partition_ahead_records", Help: "Position minus end offset, confirmed by a second end. Present only while above 0.",
		partition: offset((*partition).Ahead, 1),
	}, {
		Name: "stream_partition_lost_records", Help: "Log start minus position: deleted before being read. Present only while above 0.",
		partition: offset((*partition).Lost, 1),
	}, {
		Name: "stream_partition_position_offset", Help: "Next offset that the consumer will read.",
		Detail: config.DetailOffsets, partition: offset(func(p *partition) int64 { return p.Position }, 0),
	}, {
		Name: "stream_partition_start_offset", Help: "Log start, read before the position.",
		Detail: config.DetailOffsets, partition: offset(func(p *partition) int64 { return p.Start }, 0),
	}, {
		Name: "stream_partition_end_offset", Help: "High watermark, read after the position.",
		Detail: config.DetailOffsets, partition: offset(func(p *partition) int64 { return p.End }, 0),
	}}
}

func topicMetrics() []Metric {
	return []Metric{{
		Name: "stream_consumer_lag_records", Help: "Sum of the lag of the partitions whose lag is known, as of the last round.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(float64(t.Lag), t.HasLag) },
	}, {
		Name: "stream_consumer_max_lag_seconds", Help: "Age of the oldest unread record in the worst partition.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(t.MaxLagSeconds.Get()) },
	}, {
		Name: "stream_consumer_partitions", Labels: []string{"state"},
		Help: "Partitions whose lag is fresh, stale or unknown. A topic or consumer that cannot be listed counts as one unknown.",
		topic: func(_ *consumer, t *topic, s *series) {
			s.add(float64(t.Fresh), snapshot.Fresh.String())
			s.add(float64(t.Stale), snapshot.Stale.String())
			s.add(float64(t.Unknown), snapshot.Unknown.String())
		},
	}, {
		Name: "stream_consumer_inexact_partitions", Labels: []string{"reason"},
		Help: "Partitions whose lag in seconds is only a lower_bound, whose lag is unverified (it may be only transaction markers), " +
			"or with headroom_unknown in part or whole. Present only while above 0.",
		topic: func(_ *consumer, t *topic, s *series) {
			s.addIf(float64(t.LowerBounds), t.LowerBounds > 0, "lower_bound")
			s.addIf(float64(t.Unverified), t.Unverified > 0, "unverified")
			s.addIf(float64(t.HeadroomUnknown), t.HeadroomUnknown > 0, "headroom_unknown")
		},
	}, {
		Name: "stream_consumer_staleness_seconds", Help: "Age of the oldest reading, at scrape time.", Live: true,
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(s.age(t.OldestReading.Time()), t.OldestReading != 0) },
	}, {
		Name: "stream_consumer_stalled_seconds", Help: "Longest time that a fresh partition has been behind without moving.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(t.Stalled.Get()) },
	}, {
		Name:  "stream_consumer_retention_headroom_seconds",
		Help:  "Time until the first unread record may be deleted; for Druid, the first unpublished one. Absent where nothing deletes records.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(t.Headroom.Get()) },
	}, {
		Name: "stream_consumer_retention_seconds", Help: "The topic's time retention, which is the headroom of a consumer that has caught up.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(t.Retention.Time.Seconds(), t.Retention.Time > 0) },
	}, {
		Name: "stream_consumer_consumed_records_total", Help: "Forward movement of the positions, without what was skipped. Absent for Kinesis.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(float64(t.Consumed), hasOffsets(t)) },
	}, {
		Name: "stream_consumer_produced_records_total", Help: "Forward movement of the end offsets. Absent for Kinesis.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(float64(t.Produced), hasOffsets(t)) },
	}, {
		Name: "stream_consumer_skipped_records_total", Help: "Offsets stepped over unread, which outlives an auto-reset. Absent for Kinesis.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(float64(t.Skipped), hasOffsets(t)) },
	}, {
		Name: "stream_consumer_offset_anomalies_total", Labels: []string{"kind"},
		Help: "Partitions that had a rewind, skip, truncation or (Druid only) handover_mismatch.",
		topic: func(c *consumer, t *topic, s *series) {
			for kind := range snapshot.AnomalyKinds {
				applies := kind != snapshot.HandoverMismatch || c.Source == snapshot.SourceDruid
				s.addIf(float64(t.Anomalies[kind]), applies && t.Name != "", kind.String())
			}
		},
	}, {
		Name: "stream_consumer_unassigned", Help: "1 for a topic that a group with members has stopped consuming; otherwise absent.",
		topic: func(_ *consumer, t *topic, s *series) { s.addIf(1, t.Unassigned) },
	}, {
		Name: "stream_consumer_info", Labels: []string{"datasource", "positions_from", "state", "topology"},
		Help: "Always 1. positions_from is commit, zookeeper, task, store, cache or none.",
		topic: func(c *consumer, t *topic, s *series) {
			s.add(1, Label(c.Datasource), t.Via.String(), Label(c.State), Label(c.Topology))
		},
	}}
}

func consumerMetrics() []Metric {
	druid := func(emit func(*snapshot.Supervisor, *series)) func(*consumer, *series) {
		return func(c *consumer, s *series) {
			if c.Supervisor != nil {
				emit(c.Supervisor, s)
			}
		}
	}
	return []Metric{{
		Name: "stream_consumer_missing", Help: "Present only for a consumer that the settings name: 1 if it does not exist, else 0.",
		consumer: func(c *consumer, s *series) { s.addIf(truth(c.Missing), c.Named) },
	}, {
		Name: "stream_consumer_members", Help: "Members of a Kafka group. A healthy Storm or Flink job has none.",
		consumer: func(c *consumer, s *series) { s.addIf(float64(c.Members), c.HasMembers) },
	}, {
		Name: "stream_druid_supervisor_healthy", Help: "1 if Druid calls the supervisor healthy, else 0.",
		consumer: druid(func(d *snapshot.Supervisor, s *series) { s.add(truth(d.Healthy)) }),
	}, {
		Name: "stream_druid_supervisor_suspended", Help: "1 if the supervisor is suspended, else 0.",
		consumer: druid(func(d *snapshot.Supervisor, s *series) { s.add(truth(d.Suspended)) }),
	}, {
		Name: "stream_druid_tasks", Help: "Running tasks that are starting, reading, publishing or unreachable.", Labels: []string{"state"},
		consumer: druid(func(d *snapshot.Supervisor, s *series) {
			s.add(float64(d.Starting), "starting")
			s.add(float64(d.Reading), "reading")
			s.add(float64(d.Publishing), "publishing")
			s.add(float64(d.Unreachable), "unreachable")
		}),
	}, {
		Name: "stream_druid_cached_tasks", Help: "Tasks that are read only through the supervisor's cache.",
		consumer: druid(func(d *snapshot.Supervisor, s *series) { s.add(float64(d.CachedTasks)) }),
	}, {
		Name: "stream_druid_replica_spread_records", Help: "Widest gap between two replicas on one partition.",
		consumer: druid(func(d *snapshot.Supervisor, s *series) { s.add(float64(d.ReplicaSpread)) }),
	}, {
		Name: "stream_druid_publishing_seconds", Help: "Length of the longest publish under way; 0 if there is none.",
		consumer: druid(func(d *snapshot.Supervisor, s *series) { s.add(s.age(d.PublishingSince)) }),
	}, {
		Name: "stream_druid_task_failures_total", Labels: []string{"reason"},
		Help: "Tasks that failed since the exporter started, for a start_offset_mismatch, record_out_of_order, invalid_publish_metadata, " +
			"publish_conflict, offset_unavailable or other reason.",
		consumer: func(c *consumer, s *series) {
			for reason := range snapshot.FailureKinds {
				s.addIf(float64(c.Failures[reason]), c.Source == snapshot.SourceDruid, reason.String())
			}
		},
	}}
}

func ownMetrics(build Build) []Metric {
	type state = snapshot.Snapshot
	return []Metric{{
		Name: "lag_exporter_upstream_up", Labels: []string{"reason"},
		Help: "1 if the upstream answers. At 0, reason is starting, unreachable, timeout, tls, authentication, authorization or bad_reply.",
		upstream: func(u *snapshot.Upstream, s *series) {
			s.add(truth(u.Problem == nil), string(snapshot.ReasonOf(u.Problem)))
		},
	}, {
		Name: "lag_exporter_upstream_last_success_timestamp_seconds", Help: "When the upstream last answered. Absent until it has.",
		upstream: func(u *snapshot.Upstream, s *series) { s.addIf(timestamp(u.LastSuccess), !u.LastSuccess.IsZero()) },
	}, {
		Name: "lag_exporter_errors_total", Help: "Failed calls, those to single tasks, groups and brokers included.",
		upstream: func(u *snapshot.Upstream, s *series) { s.add(float64(u.Errors)) },
	}, {
		Name: "lag_exporter_snapshot_timestamp_seconds", Help: "When the snapshot that this reply comes from was taken. A scrape calls no upstream.",
		exporter: func(x *state, s *series) { s.add(timestamp(x.At)) },
	}, {
		Name: "lag_exporter_snapshot_age_seconds", Help: "Age of the snapshot, at scrape time.", Live: true,
		exporter: func(x *state, s *series) { s.add(s.age(x.At)) },
	}, {
		Name: "lag_exporter_round_duration_seconds", Help: "Time that the last round took. Absent before the first.",
		exporter: func(x *state, s *series) { s.addIf(x.RoundDuration.Seconds(), x.Round > 0) },
	}, {
		Name: "lag_exporter_interval_seconds", Help: "LAG_INTERVAL.",
		exporter: func(x *state, s *series) { s.add(x.Interval.Seconds()) },
	}, {
		Name: "lag_exporter_consumers", Help: "Consumers in the snapshot.",
		exporter: func(x *state, s *series) { s.add(float64(len(x.Consumers))) },
	}, {
		Name: "lag_exporter_dropped_partitions", Help: "Consumer-partitions that LAG_MAX_PARTITIONS left out; a lower bound.",
		exporter: func(x *state, s *series) { s.add(float64(x.DroppedPartitions)) },
	}, {
		Name: "lag_exporter_shard", Help: "LAG_SHARD.",
		exporter: func(_ *state, s *series) { s.add(float64(build.Shard)) },
	}, {
		Name: "lag_exporter_shards", Help: "LAG_SHARDS.",
		exporter: func(_ *state, s *series) { s.add(float64(build.Shards)) },
	}, {
		Name: "lag_exporter_build_info", Help: "Always 1.", Labels: []string{"goversion", "version"},
		exporter: func(_ *state, s *series) { s.add(1, build.GoVersion, build.Version) },
	}}
}

// hasOffsets stays true while readings are withdrawn, so that a counter does not vanish and come back.
func hasOffsets(t *topic) bool { return len(t.Partitions) > 0 && t.Partitions[0].Shard() == nil }

func timestamp(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
