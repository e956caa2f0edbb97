package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"time"
	"unicode/utf16"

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
		figuresJSON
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
	// figuresJSON is what a topic and a partition have in common.
	figuresJSON struct {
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
	}
	partitionJSON struct {
		Partition string `json:"partition"`
		State     string `json:"state"`
		Condition string `json:"condition"`
		figuresJSON
		Position     *int64    `json:"position,omitempty"`
		Replay       *int64    `json:"replay_position,omitempty"`
		Start        *int64    `json:"start,omitempty"`
		End          *int64    `json:"end,omitempty"`
		Sequence     string    `json:"sequence,omitempty"`
		PositionAt   time.Time `json:"position_at,omitzero"`
		EndAt        time.Time `json:"end_at,omitzero"`
		BoundRecords *int64    `json:"at_most_lag_records,omitempty"`
		BoundSeconds *float64  `json:"at_most_lag_seconds,omitempty"`
		Holder       string    `json:"holder,omitempty"`
		Leader       *int64    `json:"leader,omitempty"`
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
	out := &jsonStream{Writer: bufio.NewWriterSize(to, 32<<10)}
	out.encoder = json.NewEncoder(&out.value)
	out.write("", r.headJSON(options.Version, len(rows), events), "}")
	out.text(`,"consumers":[`)
	for i := 0; i < len(rows) && out.err == nil; i++ {
		out.write(separator(i), rowJSONOf(rows[i]), "}")
		if partitions := rows[i].Topic.Partitions; options.Partitions {
			out.text(`,"partitions":[`)
			for i := range partitions {
				out.write(separator(i), partitionJSONOf(&partitions[i], r.Snapshot), "")
			}
			out.text("]")
		}
		out.text("}")
	}
	if out.text("]}\n"); out.err != nil {
		return out.err
	}
	return out.Flush()
}

func separator(index int) string {
	if index == 0 {
		return "\n"
	}
	return ",\n"
}

// jsonStream keeps its first error.
type jsonStream struct {
	*bufio.Writer
	encoder *json.Encoder
	value   bytes.Buffer
	err     error
}

func (s *jsonStream) text(text string) {
	if s.err == nil {
		_, s.err = s.WriteString(text)
	}
}

// write leaves off the value's closing text, so that more fields can follow.
func (s *jsonStream) write(before string, value any, closing string) {
	if s.text(before); s.err != nil {
		return
	}
	s.value.Reset()
	if s.err = s.encoder.Encode(value); s.err == nil {
		_, s.err = s.Write(printable(s.value.Bytes()[:s.value.Len()-len(closing+"\n")]))
	}
}

// IndentedJSON is for documents that are small enough to hold whole.
func IndentedJSON(value any) ([]byte, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return append(printable(text), '\n'), err
}

// printable escapes the characters that JSON allows in a string but a terminal obeys.
func printable(encoded []byte) []byte {
	unsafe := func(r rune) bool { return r >= 0x7f && !strconv.IsGraphic(r) }
	if !bytes.ContainsFunc(encoded, unsafe) {
		return encoded
	}
	var escaped []byte
	for _, r := range string(encoded) {
		if !unsafe(r) {
			escaped = append(escaped, string(r)...)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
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
		figuresJSON: figuresJSON{
			when(t.Lag, t.HasLag), when(t.MaxLagSeconds.Get()), when(t.Stalled.Get()), when(t.Headroom.Get()), t.Lost, t.Ahead,
			t.LowerBounds > 0, t.Unverified > 0, t.HeadroomUnknown+t.Unknown > 0, Cause(t.Problem),
		},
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

func partitionJSONOf(p *snapshot.Partition, snap *snapshot.Snapshot) partitionJSON {
	known := func(n int64) *int64 { return when(n, n >= 0) }
	bound, _ := BoundOf(p, snap)
	out := partitionJSON{
		Partition: p.Label(), State: p.State.String(), Condition: ConditionOf(p).String(),
		figuresJSON: figuresJSON{
			LagSeconds: when(p.LagSeconds.Get()), Stalled: when(p.Stalled.Get()), Headroom: when(p.Headroom.Get()),
			LowerBound: p.Marks.Has(snapshot.LowerBound), Unverified: p.Marks.Has(snapshot.Unverified),
			HeadroomUnknown: p.Marks.Has(snapshot.HeadroomUnknown) || p.State == snapshot.Unknown, Error: Cause(p.Problem),
		},
		Position: known(p.Position), Replay: known(p.Replay), Start: known(p.Start), End: known(p.End),
		BoundRecords: known(bound.Records), BoundSeconds: when(bound.Seconds.Get()), Holder: Holder(p), Leader: known(int64(p.Leader)),
	}
	if p.HasOffsets() {
		out.Lag, out.Lost, out.Ahead = new(p.Lag()), p.Lost(), p.Ahead()
	}
	if p.Shard != nil {
		out.Sequence = p.Shard.Sequence
	}
	if p.PositionAt != 0 {
		out.PositionAt, out.EndAt = stamp(p.PositionAt.Time()), stamp(p.EndAt.Time())
	}
	return out
}

func when[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return new(value)
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
