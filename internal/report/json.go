package report

import (
	"io"
	"math"
	"time"

	"lag-exporter/internal/metrics"
	"lag-exporter/snapshot"
)

// In these types a nil pointer is a figure that is not known, and is left out. Names are as Prometheus has them.
type (
	reportJSON struct {
		Version   string         `json:"version"`
		Round     uint64         `json:"round"`
		At        time.Time      `json:"taken_at"`
		Age       float64        `json:"age_seconds"`
		Interval  float64        `json:"interval_seconds"`
		Level     Level          `json:"level"`
		Headline  string         `json:"headline"`
		Gaps      []Gap          `json:"gaps"`
		Verdicts  map[string]int `json:"verdicts"`
		Dropped   int            `json:"dropped_partitions"`
		Upstreams []upstreamJSON `json:"upstreams"`
		Events    []eventJSON    `json:"events"`
		Matched   int            `json:"matched"`
	}
	upstreamJSON struct {
		System      snapshot.System `json:"upstream"`
		Name        string          `json:"name"`
		Up          bool            `json:"up"`
		Reason      snapshot.Reason `json:"reason,omitempty"`
		Error       string          `json:"error,omitempty"`
		LastSuccess time.Time       `json:"last_success_at,omitzero"`
		Errors      uint64          `json:"errors"`
	}
	eventJSON struct {
		At time.Time `json:"at"`
		Identity
		Kind      string `json:"kind"`
		Failed    bool   `json:"task_failed"`
		Partition string `json:"partition,omitempty"`
		From      string `json:"from,omitempty"`
		To        string `json:"to,omitempty"`
		Task      string `json:"task,omitempty"`
		Detail    string `json:"detail,omitempty"`
	}
	rowJSON struct {
		Identity
		Verdict    string          `json:"verdict"`
		Level      Level           `json:"level"`
		Why        string          `json:"why"`
		Suspects   []string        `json:"suspects,omitempty"`
		Next       string          `json:"next,omitempty"`
		State      string          `json:"state,omitempty"`
		Named      bool            `json:"named"`
		Members    *int            `json:"members,omitempty"`
		Datasource string          `json:"datasource,omitempty"`
		Topology   string          `json:"topology,omitempty"`
		Supervisor *supervisorJSON `json:"supervisor,omitempty"`
		Via        string          `json:"positions_from"`

		Lag             *int64   `json:"lag_records,omitempty"`
		LagSeconds      *float64 `json:"lag_seconds,omitempty"`
		Stalled         *float64 `json:"stalled_seconds,omitempty"`
		Headroom        *float64 `json:"headroom_seconds,omitempty"`
		Lost            int64    `json:"lost_records,omitzero"`
		Ahead           int64    `json:"ahead_records,omitzero"`
		LowerBound      bool     `json:"lag_seconds_is_lower_bound,omitzero"`
		Unverified      bool     `json:"lag_is_unverified,omitzero"`
		HeadroomUnknown bool     `json:"headroom_is_unknown,omitzero"`
		Error           string   `json:"error,omitempty"`

		Skipped        int64      `json:"skipped_records,omitzero"`
		Retention      float64    `json:"retention_seconds,omitzero"`
		RetentionBytes int64      `json:"retention_bytes,omitzero"`
		Fresh          int        `json:"fresh_partitions"`
		Stale          int        `json:"stale_partitions"`
		Unknown        int        `json:"unknown_partitions"`
		Trend          []*float32 `json:"trend"`
	}
	supervisorJSON struct {
		Healthy         bool      `json:"healthy"`
		Suspended       bool      `json:"suspended"`
		Starting        int       `json:"starting_tasks"`
		Reading         int       `json:"reading_tasks"`
		Publishing      int       `json:"publishing_tasks"`
		Unreachable     int       `json:"unreachable_tasks"`
		Cached          int       `json:"cached_tasks"`
		PublishingSince time.Time `json:"publishing_since,omitzero"`
	}
)

// Identity is the labels of a consumer on a topic.
type Identity struct {
	Source   snapshot.Source `json:"source"`
	Consumer string          `json:"consumer"`
	Cluster  string          `json:"stream_cluster"`
	Topic    string          `json:"topic,omitempty"`
}

// IdentityOf gives the labels as Prometheus has them.
func IdentityOf(id snapshot.ConsumerID, topic string) Identity {
	return Identity{id.Source, metrics.Label(id.Name), metrics.Label(id.Cluster), metrics.Label(topic)}
}

// JSONOptions say what WriteJSON writes.
type JSONOptions struct {
	Version    string
	Filter     Filter
	Partitions bool
}

// WriteJSON streams the report, a line for each row and each partition, so that memory does not grow with their number.
func (r *Report) WriteJSON(to io.Writer, options JSONOptions) error {
	rows, events := r.Pick(options.Filter)
	out := newJSONStream(to)
	out.open(r.headJSON(options.Version, len(rows), events))
	out.raw(`,"consumers":[`)
	for i := 0; i < len(rows) && out.err == nil; i++ {
		out.item(i)
		out.open(rowJSONOf(rows[i]))
		if partitions := rows[i].Topic.Partitions; options.Partitions {
			out.raw(`,"partitions":[`)
			for i := range partitions {
				out.item(i)
				writePartition(out, &partitions[i], r.Snapshot)
			}
			out.raw("]")
		}
		out.raw("}")
	}
	out.raw("]}\n")
	return out.flush()
}

func (r *Report) headJSON(version string, matched int, events []snapshot.Event) reportJSON {
	head := reportJSON{
		Version: version, Round: r.Round, At: stamp(r.At), Age: r.Age.Round(time.Millisecond).Seconds(), Interval: r.Interval.Seconds(),
		Gaps: r.Gaps, Verdicts: map[string]int{}, Dropped: r.DroppedPartitions, Upstreams: []upstreamJSON{}, Events: []eventJSON{}, Matched: matched,
	}
	head.Level, head.Headline = r.Headline()
	for kind := range Kinds {
		head.Verdicts[kind.Meaning().Name] = r.Counts[kind]
	}
	for _, u := range r.Upstreams {
		head.Upstreams = append(head.Upstreams, upstreamJSON{
			u.System, metrics.Label(u.Name), u.Problem == nil, snapshot.ReasonOf(u.Problem), Cause(u.Problem), stamp(u.LastSuccess), u.Errors,
		})
	}
	for _, e := range events {
		head.Events = append(head.Events, eventJSON{
			stamp(e.At), IdentityOf(e.Consumer, e.Topic), e.Kind(), e.Failed, e.Partition, e.From, e.To, e.Task, e.Detail,
		})
	}
	return head
}

func rowJSONOf(row Row) rowJSON {
	c, t, meaning := row.Consumer, row.Topic, row.Kind.Meaning()
	out := rowJSON{
		Identity: IdentityOf(c.ConsumerID, t.Name), Verdict: meaning.Name, Level: meaning.Level, Why: row.Why, Next: meaning.Next,
		State: c.State, Named: c.Named, Members: when(c.Members, c.HasMembers), Datasource: c.Datasource, Topology: c.Topology, Via: t.Via.String(),
		Lag: when(t.Lag, t.HasLag), LagSeconds: when(t.MaxLagSeconds.Get()), Stalled: when(t.Stalled.Get()), Headroom: when(t.Headroom.Get()),
		Lost: t.Lost, Ahead: t.Ahead, LowerBound: t.LowerBounds > 0, Unverified: t.Unverified > 0,
		HeadroomUnknown: t.HeadroomUnknown+t.Unknown > 0, Error: Cause(t.Problem),
		Skipped: t.Skipped, Retention: t.Retention.Time.Seconds(), RetentionBytes: t.Retention.Bytes,
		Fresh: t.Fresh, Stale: t.Stale, Unknown: t.Unknown, Trend: make([]*float32, len(t.Trend)),
	}
	if row.Kind != KeepingUp {
		out.Suspects = Suspects(c, t)
	}
	if s := c.Supervisor; s != nil {
		out.Supervisor = &supervisorJSON{s.Healthy, s.Suspended, s.Starting, s.Reading, s.Publishing, s.Unreachable, s.CachedTasks, stamp(s.PublishingSince)}
	}
	for i, lag := range t.Trend {
		if !math.IsNaN(float64(lag)) {
			out.Trend[i] = &t.Trend[i]
		}
	}
	return out
}

// writePartition goes field by field, since reflection took most of the time of a large reply.
func writePartition(out *jsonStream, p *snapshot.Partition, snap *snapshot.Snapshot) {
	var lag, lost, ahead int64 = snapshot.NoOffset, 0, 0
	if p.HasOffsets() {
		lag, lost, ahead = p.Lag(), p.Lost(), p.Ahead()
	}
	out.raw(`{"partition":`)
	out.quote(p.Label())
	out.text("state", p.State.String())
	out.text("condition", ConditionOf(p).String())
	out.atLeast(0, "lag_records", lag)
	out.seconds("lag_seconds", p.LagSeconds)
	out.seconds("stalled_seconds", p.Stalled)
	out.seconds("headroom_seconds", p.Headroom)
	out.atLeast(1, "lost_records", lost)
	out.atLeast(1, "ahead_records", ahead)
	out.flag("lag_seconds_is_lower_bound", p.Marks.Has(snapshot.LowerBound))
	out.flag("lag_is_unverified", p.Marks.Has(snapshot.Unverified))
	out.flag("headroom_is_unknown", p.Marks.Has(snapshot.HeadroomUnknown) || p.State == snapshot.Unknown)
	out.text("error", Cause(p.Problem()))
	out.atLeast(0, "position", p.Position)
	out.atLeast(0, "replay_position", p.Replay)
	out.atLeast(0, "start", p.Start)
	out.atLeast(0, "end", p.End)
	if p.Shard() != nil {
		out.text("sequence", p.Shard().Sequence)
	}
	if p.PositionAt != 0 {
		out.instant("position_at", p.PositionAt)
		out.instant("end_at", p.EndAt)
	}
	bound, _ := BoundOf(p, snap)
	out.atLeast(0, "at_most_lag_records", bound.Records)
	out.seconds("at_most_lag_seconds", bound.Seconds)
	out.text("holder", Holder(p))
	out.atLeast(0, "leader", int64(p.Leader))
	out.raw("}")
}

func when[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return new(value)
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
