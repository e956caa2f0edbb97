package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"lag-exporter/snapshot"
)

// Condition is the state of one partition. Lower ones are worse.
type Condition uint8

// The conditions, and their number.
const (
	IsLost Condition = iota
	IsAhead
	IsStuck
	IsStale
	IsLate
	IsUnknown
	IsWell
	Conditions
)

func (c Condition) String() string {
	return [...]string{"lost", "ahead", "stuck", "stale", "late", "unknown", "ok"}[c]
}

// ConditionOf judges one partition.
func ConditionOf(p *snapshot.Partition) Condition {
	switch {
	case p.State == snapshot.Unknown:
		return IsUnknown
	case p.HasOffsets() && p.Lost() > 0:
		return IsLost
	case p.HasOffsets() && p.Ahead() > 0:
		return IsAhead
	case p.State == snapshot.Stale:
		return IsStale
	case exceeds(p.Stalled, stuckAfter), exceeds(p.Stalled, longestCommitGap) && exceeds(p.LagSeconds, lateAfter):
		// An exporter that has just started has not seen the whole stall.
		return IsStuck
	case exceeds(p.LagSeconds, lateAfter):
		return IsLate
	}
	return IsWell
}

// WorstFirst orders a topic's partitions, and leaves the snapshot as it is.
func WorstFirst(t *snapshot.Topic) []*snapshot.Partition {
	sorted := make([]*snapshot.Partition, len(t.Partitions))
	for i := range sorted {
		sorted[i] = &t.Partitions[i]
	}
	slices.SortFunc(sorted, func(a, b *snapshot.Partition) int {
		return cmp.Or(cmp.Compare(ConditionOf(a), ConditionOf(b)), cmp.Compare(b.LagSeconds, a.LagSeconds), cmp.Compare(a.ID, b.ID))
	})
	return sorted
}

// Bound is the most that a partition whose reading is old can be behind, which is if it has not moved since.
type Bound struct {
	// Records is NoOffset without a current end, and Seconds absent where the old lag was itself not known.
	Records int64
	Seconds snapshot.Seconds
}

// BoundOf is false for a partition that is fresh or has never had a position.
func BoundOf(p *snapshot.Partition, snap *snapshot.Snapshot) (Bound, bool) {
	bound, now := Bound{snapshot.NoOffset, snapshot.Absent}, snapshot.At(snap.At)
	if p.State == snapshot.Fresh || p.PositionAt == 0 {
		return bound, false
	}
	if p.LagSeconds != snapshot.Absent && !p.Marks.Has(snapshot.LowerBound) {
		bound.Seconds = p.LagSeconds + snapshot.SecondsOf(now.Since(p.EndAt))
	}
	endIsCurrent := p.LatestEndAt > p.EndAt && now.Since(p.LatestEndAt) <= snap.Interval+time.Second
	if endIsCurrent && p.Position != snapshot.NoOffset && p.LatestEnd >= max(p.End, p.Position) {
		bound.Records = max(p.LatestEnd-p.Position-p.Markers, 0)
	}
	return bound, bound.Records != snapshot.NoOffset || bound.Seconds != snapshot.Absent
}

func (b Bound) String() string {
	switch {
	case b.Records == snapshot.NoOffset:
		return Seconds(b.Seconds)
	case b.Seconds == snapshot.Absent || b.Records == 0:
		return Count(b.Records, "record")
	}
	return Count(b.Records, "record") + " or " + Seconds(b.Seconds)
}

// Share counts the partitions that one broker leads, or that one task or member holds.
type Share struct {
	Name          string
	Troubled, All int
}

// Mostly reports whether more than half are in trouble.
func (s Share) Mostly() bool { return 2*s.Troubled > s.All }

// ByLeader puts the brokers with the most trouble first.
func ByLeader(t *snapshot.Topic) []Share { return shares(t, Leader) }

// ByHolder is as ByLeader.
func ByHolder(t *snapshot.Topic) []Share { return shares(t, Holder) }

// Leader is the id of a partition's leader, or "".
func Leader(p *snapshot.Partition) string {
	if p.Leader < 0 {
		return ""
	}
	return strconv.Itoa(int(p.Leader))
}

// Holder is the task or member that reported a partition's position, or "".
func Holder(p *snapshot.Partition) string {
	if p.Holder == nil {
		return ""
	}
	return p.Holder.Name
}

func shares(t *snapshot.Topic, owner func(*snapshot.Partition) string) []Share {
	var all []Share
	index := map[string]int{}
	for i := range t.Partitions {
		p := &t.Partitions[i]
		name := owner(p)
		at, seen := index[name]
		if !seen {
			at, index[name], all = len(all), len(all), append(all, Share{Name: name})
		}
		if all[at].All++; ConditionOf(p) != IsWell {
			all[at].Troubled++
		}
	}
	slices.SortStableFunc(all, func(a, b Share) int { return cmp.Compare(b.Troubled, a.Troubled) })
	return all
}

// Suspects name a task, member or broker that has all the trouble: every partition of its own, and none of anyone else's.
// One partition alone points at nobody.
func Suspects(c *snapshot.Consumer, t *snapshot.Topic) (sentences []string) {
	blame := func(shares []Share, role string) {
		if len(shares) > 1 && shares[0].Name != "" && shares[0].All > 1 && shares[0].Troubled == shares[0].All && shares[1].Troubled == 0 {
			sentences = append(sentences, fmt.Sprintf("The trouble is on just the %s of %s %s.", Count(shares[0].All, "partition"), role, Text(shares[0].Name)))
		}
	}
	blame(ByHolder(t), HolderNoun(c))
	blame(ByLeader(t), "broker")
	return sentences
}

// HolderNoun is what reads a partition for the consumer.
func HolderNoun(c *snapshot.Consumer) string {
	if c.Source == snapshot.SourceDruid {
		return "task"
	}
	return "member"
}

// Figures are a partition's numbers as a table shows them.
type Figures struct {
	Lag, Waited, Position, Start, End, Headroom string
}

// FiguresOf shows the last pair even when its lag is withdrawn.
func FiguresOf(p *snapshot.Partition) Figures {
	offset := func(n int64) string {
		if n == snapshot.NoOffset {
			return Unknown
		}
		return strconv.FormatInt(n, 10)
	}
	f := Figures{
		Lag: Unknown, Waited: waited(p.LagSeconds, p.Marks.Has(snapshot.LowerBound)),
		Position: offset(p.Position), Start: offset(p.Start), End: offset(p.End),
		Headroom: headroom(p.Headroom, p.State == snapshot.Unknown || p.Marks.Has(snapshot.HeadroomUnknown)),
	}
	if p.HasOffsets() {
		f.Lag = Number(p.Lag())
	} else if p.Shard != nil && p.Shard.Sequence != "" {
		f.Position = Text(p.Shard.Sequence)
	}
	return f
}

func waited(lag snapshot.Seconds, lowerBound bool) string {
	if lowerBound && lag != snapshot.Absent {
		return "≥ " + Duration(DurationOf(lag).Truncate(time.Second))
	}
	return Seconds(lag)
}

func headroom(left snapshot.Seconds, unsure bool) string {
	switch {
	case left == snapshot.Absent && !unsure:
		return "no limit"
	case left > 0 && unsure:
		return "≤ " + Seconds(left)
	}
	return Seconds(left)
}

// Notes say what a partition's figures do not.
func Notes(p *snapshot.Partition, snap *snapshot.Snapshot) (notes []string) {
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	if bound, ok := BoundOf(p, snap); ok {
		notes = append(notes, "at most "+bound.String()+" behind by now")
	}
	add(exceeds(p.Stalled, longestCommitGap), "has not moved for "+Seconds(p.Stalled))
	if p.HasOffsets() {
		add(p.Lost() > 0, Count(p.Lost(), "record")+" deleted unread")
		add(p.Ahead() > 0, Count(p.Ahead(), "record")+" beyond the end")
		add(p.Markers > 0, Count(p.Markers, "offset")+" with no record to read")
		add(p.Marks.Has(snapshot.Unverified), "the lag may be only transaction markers")
		add(p.Replay != snapshot.NoOffset && p.Replay < min(p.Position, p.Start), "records that it has not published are deleted")
	}
	return notes
}
