// Package preflight works out who would lose records if every consumer stopped for a while and the producers went on.
package preflight

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// Answer is what an outage would do.
type Answer string

// The answers. Unknown never passes.
const (
	Safe    Answer = "safe"
	Loses   Answer = "loses_data"
	Unknown Answer = "unknown"
)

// Result is the answer for everyone, with its evidence.
type Result struct {
	Answer  Answer       `json:"answer"`
	At      time.Time    `json:"taken_at"`
	Outage  float64      `json:"outage_seconds"`
	Gaps    []report.Gap `json:"gaps"`
	Losing  []Finding    `json:"losing"`
	Unknown []Finding    `json:"unknown"`
	// Safe is tightest first.
	Safe     []Finding `json:"safe"`
	Remedies []Remedy  `json:"remedies"`
	// Pending counts what a later round may still settle.
	Pending int `json:"-"`
}

// Finding is the answer for one consumer on one topic.
type Finding struct {
	report.Identity
	Why      string   `json:"why,omitempty"`
	Headroom *float64 `json:"headroom_seconds,omitempty"`
	// Note says why its owner may not mind.
	Note string `json:"note,omitempty"`

	Row report.Row `json:"-"`
}

// Remedy is the retention that would carry all of a topic's consumers through the outage.
type Remedy struct {
	Cluster string `json:"stream_cluster"`
	Topic   string `json:"topic"`
	// Retention is absent where it takes no limit at all, as the age of a record that is needed could not be found.
	Retention *int64 `json:"retention_ms,omitempty"`
	// Setting is that as the stream takes it.
	Setting string `json:"setting"`

	kinesis, sized bool
	needs          time.Duration
}

// outcome is the answer for a partition, or the gravest of several.
type outcome struct {
	answer  Answer
	why     string
	pending bool
}

// Judge weighs an outage that begins now.
func Judge(snap *snapshot.Snapshot, outage time.Duration) *Result {
	r := &Result{
		At: snap.At.UTC(), Outage: outage.Seconds(), Gaps: report.Gaps(snap),
		Losing: []Finding{}, Unknown: []Finding{}, Safe: []Finding{}, Remedies: []Remedy{},
	}
	for _, gap := range r.Gaps {
		if gap.Pending {
			r.Pending++
		}
	}
	for _, row := range report.New(snap, snap.At).Rows {
		o := judgeTopic(row, outage)
		if o.pending {
			r.Pending++
		}
		f := Finding{Identity: report.IdentityOf(row.Consumer.ConsumerID, row.Topic.Name), Why: o.why, Row: row}
		if left, ok := row.Topic.Headroom.Get(); ok {
			f.Headroom = &left
		}
		switch row.Kind {
		case report.Stopped, report.Abandoned:
			f.Note = "not seen running" // A few rounds prove no more than that.
		case report.Suspended, report.Unassigned:
			f.Note = strings.ToLower(row.Kind.Meaning().Label)
		}
		switch o.answer {
		case Loses:
			r.Losing = append(r.Losing, f)
		case Unknown:
			r.Unknown = append(r.Unknown, f)
		case Safe:
			r.Safe = append(r.Safe, f)
		}
	}
	slices.SortStableFunc(r.Losing, tightestFirst)
	slices.SortStableFunc(r.Safe, tightestFirst)
	r.addRemedies(outage)
	switch r.Answer = Safe; {
	case len(r.Losing) > 0:
		r.Answer = Loses
	case len(r.Unknown)+len(r.Gaps) > 0:
		r.Answer = Unknown
	}
	return r
}

func tightestFirst(a, b Finding) int {
	left := func(f Finding) float64 {
		if f.Headroom == nil {
			return math.Inf(1)
		}
		return *f.Headroom
	}
	return cmp.Compare(left(a), left(b))
}

func judgeTopic(row report.Row, outage time.Duration) outcome {
	c, t := row.Consumer, row.Topic
	if len(t.Partitions) == 0 {
		return unread(c, t.Problem)
	}
	worst := outcome{answer: Safe}
	var pending bool
	for _, p := range report.WorstFirst(t) {
		o := judgePartition(c, t, p, outage)
		pending = pending || o.pending
		if o.answer == Loses && worst.answer != Loses || o.answer == Unknown && worst.answer == Safe {
			worst = outcome{answer: o.answer, why: "partition " + report.Text(p.Label()) + ": " + o.why}
		}
	}
	if kept := t.Retention.Time; kept > 0 && kept < outage && t.Lost+t.Ahead == 0 {
		worst = outcome{answer: Loses, why: "the topic keeps records for only " + report.Duration(kept) + ", too short even for a consumer that has caught up"}
	}
	worst.pending = pending
	return worst
}

func unread(c *snapshot.Consumer, problem error) outcome {
	return outcome{Unknown, report.Cause(problem), !c.Missing && report.MayPass(problem)}
}

func judgePartition(c *snapshot.Consumer, t *snapshot.Topic, p *snapshot.Partition, outage time.Duration) outcome {
	switch {
	case p.State == snapshot.Unknown && report.NeverCommitted(c, p) && p.Start != snapshot.NoOffset && p.End > p.Start:
		return outcome{answer: Unknown, why: "the group has no commit here, so where it would start is not known"}
	case p.State != snapshot.Fresh:
		return unread(c, p.Problem())
	case p.HasOffsets() && p.Ahead() > 0:
		return outcome{answer: Loses, why: "already out of range, " + report.Count(p.Ahead(), "record") + " beyond the end"}
	case p.HasOffsets() && p.Lost() > 0:
		return outcome{answer: Loses, why: "already out of range, " + report.Count(p.Lost(), "record") + " deleted unread"}
	case p.HasOffsets() && p.Replay != snapshot.NoOffset && p.Replay < min(p.Position, p.Start):
		return outcome{answer: Loses, why: "records that it has read but not published are already deleted"}
	}
	o := judgeHeadroom(t, p, outage)
	if o.answer == Safe && report.Unheard(c, p) {
		return unread(c, report.ErrUnheard)
	}
	// Until a log start is read, the position may be below it.
	if p.HasOffsets() && p.Position != snapshot.NoOffset && p.Start == snapshot.NoOffset {
		if o.pending = true; o.answer == Safe {
			o.answer, o.why = Unknown, "the log start has not been read"
		}
	}
	return o
}

func judgeHeadroom(t *snapshot.Topic, p *snapshot.Partition, outage time.Duration) outcome {
	left := p.Headroom
	// Headroom under a size limit goes by the rate of writes, and the few seconds that a command has seen may have been quiet.
	unsure := p.Marks.Has(snapshot.HeadroomUnknown) || t.Retention.Bytes > 0
	if left == snapshot.Absent && t.Retention.Time > 0 {
		left = snapshot.SecondsOf(t.Retention.Time - report.DurationOf(p.LagSeconds)) // A lower bound of the age can prove a loss.
	}
	undated := p.Headroom == snapshot.Absent && t.Retention.Time > 0
	switch {
	case left != snapshot.Absent && left < snapshot.SecondsOf(outage):
		return outcome{Loses, fmt.Sprintf("its headroom is %s, less than the outage", report.Seconds(left)), undated}
	case !unsure:
		return outcome{answer: Safe}
	case !t.Retention.Known:
		return outcome{Unknown, "the topic's retention cannot be read; it takes the DescribeConfigs ACL", true}
	case p.Shard() != nil || p.Replay == snapshot.NoOffset && p.Position != snapshot.NoOffset:
		return outcome{Unknown, "its task has not said how much it has published", true}
	case undated:
		return outcome{Unknown, "the age of the oldest record that it needs has not been found", true}
	}
	return outcome{answer: Unknown, why: "retention.bytes may delete records sooner, and Kafka does not say how full a partition is; lift it for the outage"}
}
