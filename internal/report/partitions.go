package report

import (
	"cmp"
	"slices"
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
	rare := p.Rare
	endIsCurrent := rare != nil && rare.LatestEndAt > p.EndAt && now.Since(rare.LatestEndAt) <= snap.Interval+time.Second
	if endIsCurrent && p.Position != snapshot.NoOffset && rare.LatestEnd >= max(p.End, p.Position) {
		bound.Records = max(rare.LatestEnd-p.Position-p.Markers, 0)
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
