package snapshot

import "errors"

// ErrNoPosition is the Problem of a partition for which the consumer has reported nothing, such as one with no commit.
var ErrNoPosition = errors.New("the consumer has no position in this partition")

// NoOffset stands for an offset that is not known. It is never exported.
const NoOffset int64 = -1

// Reading is a position and an end that was requested after the position arrived. It is replaced whole or carried whole.
type Reading struct {
	// Position is the next offset to read. It is NoOffset for a partition that holds no records and was never read.
	Position int64
	// Replay is where the consumer would start again after a failure, or NoOffset. Only Druid's differs from Position.
	Replay int64
	// Start is a log start that was read before the position, or NoOffset.
	Start int64
	End   int64
	// Markers counts the offsets after Position that hold only transaction markers or aborted records.
	Markers int64
	// Unverified counts offsets after Position that may be only that, where it cannot be checked. They count as lag in
	// records, but not as late, stalled or lost.
	Unverified int64
	// PositionAt is zero while there has been no reading.
	PositionAt, EndAt Instant
}

// Lag is the number of offsets still to read, at least 0.
func (r *Reading) Lag() int64 {
	if r.Position == NoOffset {
		return 0
	}
	return max(r.End-r.Position-r.Markers, 0)
}

// FirstUnread is the first offset that is known to be waiting for the consumer, if it is below End.
func (r *Reading) FirstUnread() int64 { return r.Position + r.Markers + r.Unverified }

// Behind reports whether anything is known to be waiting.
func (r *Reading) Behind() bool { return r.Position != NoOffset && r.FirstUnread() < r.End }

// Ahead is how far the position lies beyond the end, which only a fault can cause.
func (r *Reading) Ahead() int64 { return max(r.Position-r.End, 0) }

// Lost is the number of offsets that were deleted before the consumer read them.
func (r *Reading) Lost() int64 {
	if r.Position == NoOffset {
		return 0
	}
	return max(r.Start-r.FirstUnread(), 0)
}

// HasOffsets reports whether Lag, Ahead and Lost mean anything for the partition.
func (p *Partition) HasOffsets() bool { return p.State != Unknown && p.Shard() == nil }

// Totals sum up the partitions of one consumer and topic.
type Totals struct {
	// Fresh, Stale and Unknown count partitions. A topic whose partitions cannot even be listed counts as one unknown.
	Fresh, Stale, Unknown int
	// LowerBounds, Unverified and HeadroomUnknown count the partitions with those marks.
	LowerBounds, Unverified, HeadroomUnknown int
	// Lag, Ahead and Lost mean nothing unless HasLag is set.
	Lag, Ahead, Lost int64
	HasLag           bool
	// MaxLagSeconds, Stalled and Headroom are those of the worst partition.
	MaxLagSeconds, Stalled, Headroom Seconds
	// OldestReading includes readings whose lag was withdrawn. It is zero if there has been none.
	OldestReading Instant
}

// Total sums partitions, leaving out whatever is unknown.
func Total(partitions []Partition) Totals {
	t := Totals{MaxLagSeconds: Absent, Stalled: Absent, Headroom: Absent}
	if len(partitions) == 0 {
		t.Unknown = 1
	}
	for i := range partitions {
		t.add(&partitions[i])
	}
	return t
}

func (t *Totals) add(p *Partition) {
	if p.PositionAt != 0 && (t.OldestReading == 0 || p.PositionAt < t.OldestReading) {
		t.OldestReading = p.PositionAt
	}
	switch p.State {
	case Unknown:
		t.Unknown++
		return
	case Fresh:
		t.Fresh++
	case Stale:
		t.Stale++
	}
	if p.HasOffsets() {
		t.HasLag = true
		t.Lag += p.Lag()
		t.Ahead += p.Ahead()
		t.Lost += p.Lost()
	}
	t.MaxLagSeconds = max(t.MaxLagSeconds, p.LagSeconds)
	t.Stalled = max(t.Stalled, p.Stalled)
	if p.Headroom != Absent && (t.Headroom == Absent || p.Headroom < t.Headroom) {
		t.Headroom = p.Headroom
	}
	if p.Marks.Has(LowerBound) {
		t.LowerBounds++
	}
	if p.Marks.Has(Unverified) {
		t.Unverified++
	}
	if p.Marks.Has(HeadroomUnknown) {
		t.HeadroomUnknown++
	}
}
