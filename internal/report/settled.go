package report

import (
	"errors"
	"slices"

	"lag-exporter/snapshot"
)

const (
	// SettledRound is the round by which a healthy consumer has been found and read.
	SettledRound = 4
	// lastRound ends the wait for whatever may only be a call that is still under way.
	lastRound = 2 * SettledRound
	// largestMarkerGap is the most offsets that are worth waiting for the collector's look at transaction markers.
	largestMarkerGap = 1000
)

// Settled reports whether every upstream and every consumer has been read, or has failed for a reason that is known.
// Before SettledRound it takes a snapshot with nothing missing, since an early failure may be only a slow start.
func Settled(snap *snapshot.Snapshot) bool {
	if snap.Round < SettledRound {
		return snap.Round > 1 && len(Gaps(snap)) == 0 && !slices.ContainsFunc(snap.Consumers, needsRounds) &&
			!anyTopic(snap, incomplete) && !awaitsCalls(snap)
	}
	starting := func(u snapshot.Upstream) bool { return snapshot.ReasonOf(u.Problem) == snapshot.Starting }
	return !slices.ContainsFunc(snap.Upstreams, starting) && (snap.Round >= lastRound || !awaitsCalls(snap))
}

// Judged reports whether the verdicts are as good as a few rounds can make them.
func Judged(snap *snapshot.Snapshot) bool {
	switch {
	case !Settled(snap):
		return false
	case snap.Round < SettledRound:
		return !slices.ContainsFunc(New(snap, snap.At).Rows, Row.turnsOnMovement)
	}
	return snap.Round >= lastRound || !anyTopic(snap, func(_ *snapshot.Consumer, t *snapshot.Topic) bool { return t.LowerBounds > 0 })
}

// turnsOnMovement is false for a verdict that stands whether or not the consumer, or the log's start, is seen to move.
func (r Row) turnsOnMovement() bool {
	switch r.Kind {
	case Losing, Ahead, Unassigned:
		return false
	case KeepingUp, Suspended:
		// Headroom under a size limit is known only once the start has moved.
		return r.Topic.HeadroomUnknown > 0 && exceeds(r.Topic.MaxLagSeconds, leastRiskyLag)
	}
	return true
}

func anyTopic(snap *snapshot.Snapshot, is func(*snapshot.Consumer, *snapshot.Topic) bool) bool {
	for i := range snap.Consumers {
		c := &snap.Consumers[i]
		for i := range c.Topics {
			if is(c, &c.Topics[i]) {
				return true
			}
		}
	}
	return false
}

// needsRounds reports whether a consumer may have a side that the first rounds do not show.
func needsRounds(c snapshot.Consumer) bool {
	if c.Source != snapshot.SourceDruid {
		return c.Source == snapshot.SourceZooKeeper // A Trident spout's group is shown until the two are seen in step.
	}
	// A publish that began before the first round is dated in a later one.
	s := c.Supervisor
	return s == nil || s.Starting+s.Unreachable+s.CachedTasks+s.Publishing > 0
}

// incomplete reports whether a topic lacks any figure that a healthy one has.
func incomplete(_ *snapshot.Consumer, t *snapshot.Topic) bool {
	if t.Problem != nil || t.Stale+t.Unknown+t.LowerBounds > 0 || !t.Retention.Known {
		return true
	}
	for i := range t.Partitions {
		p := &t.Partitions[i]
		onlySizeIsUnknown := t.Retention.Bytes > 0 && (t.Retention.Time == 0 || p.Headroom != snapshot.Absent) &&
			(p.Replay != snapshot.NoOffset || p.Position == snapshot.NoOffset)
		if p.Problem() != nil || p.Marks.Has(snapshot.HeadroomUnknown) && !onlySizeIsUnknown {
			return true
		}
	}
	return false
}

// awaitsCalls reports whether something that has not failed is still to come.
func awaitsCalls(snap *snapshot.Snapshot) bool {
	listing := func(u snapshot.Upstream) bool { return u.Problem == nil && u.Unlisted != nil }
	return slices.ContainsFunc(snap.Upstreams, listing) || anyTopic(snap, func(c *snapshot.Consumer, t *snapshot.Topic) bool {
		certain := c.Missing || c.Source == snapshot.SourceGroup && errors.Is(t.Problem, snapshot.ErrNoPosition)
		if underWay(t.Problem) && !certain {
			return true
		}
		// Most clusters have an abandoned group, whose markers are not worth a round: it pages nobody either way.
		active := (&evidence{Topic: t, consumer: c}).active()
		for i := range t.Partitions {
			p := &t.Partitions[i]
			if p.State == snapshot.Fresh && p.Position != snapshot.NoOffset && (unconfirmed(p) || active && mayBeMarkers(p, snap)) {
				return true
			}
		}
		return false
	})
}

func underWay(problem error) bool {
	_, failed := errors.AsType[*snapshot.Fault](problem)
	return problem != nil && !failed
}

// unconfirmed reports whether a fresh reading may yet prove to be lost or ahead.
func unconfirmed(p *snapshot.Partition) bool {
	return p.Start == snapshot.NoOffset || underWay(p.Problem())
}

// mayBeMarkers reports whether a late partition may yet prove to be behind only transaction markers.
func mayBeMarkers(p *snapshot.Partition, snap *snapshot.Snapshot) bool {
	// Markers are looked for once a position has stood for three intervals, and show in the round after.
	unchecked := snap.Round <= SettledRound || !exceeds(p.Stalled, snap.Interval*7/2)
	return unchecked && p.Stalled > 0 && ConditionOf(p) == IsLate && p.Lag() <= largestMarkerGap
}
