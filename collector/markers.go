package collector

import (
	"cmp"
	"context"
	"slices"

	"lag-exporter/snapshot"
)

const (
	// gapsPerRound bounds the fetches that look for markers, and gapCheckers how many run at a time.
	gapsPerRound = 256
	gapCheckers  = 4
	// largestUnverifiedGap is the most offsets that are given the benefit of the doubt without the Read ACL.
	largestUnverifiedGap = 1000
)

// gap is what lies between a position and an end that have both stood still. A consumer that stores "last record plus 1"
// never passes a trailing transaction marker, and would look stalled for ever.
type gap struct {
	place
	feed     *feed
	from, to int64
}

func (c *Collector) considerMarkers(r *row, f *feed, at place, now snapshot.Instant) {
	p := at.partition()
	if !c.standsStill(r) || r.truncated || p.end != r.End || now.Since(p.endMovedAt) < c.stillAfter() || r.Lost() > 0 {
		return
	}
	if r.standstill().checkedTo == r.End {
		return
	}
	g := gap{at, f, r.FirstUnread(), r.End}
	if at.topic.readDenied {
		g.excuseUnverified()
		return
	}
	f.consumer.stream.gaps = append(f.consumer.stream.gaps, g)
}

// row is nil if the position has moved since.
func (g gap) row() *row {
	if int(g.id) >= len(g.feed.rows) {
		return nil
	}
	if r := &g.feed.rows[g.id]; r.PositionAt != 0 && !r.truncated && r.FirstUnread() == g.from && r.End >= g.to {
		return r
	}
	return nil
}

// excuseUnverified does so once for a position: a consumer that also leaves the next records unread is stalled.
func (g gap) excuseUnverified() {
	r := g.row()
	if r == nil {
		return
	}
	if r.standstill().checkedTo == 0 && g.to-g.from <= largestUnverifiedGap {
		r.Unverified += g.to - g.from
		r.restartStall()
	}
	r.rest.checkedTo = g.to
}

func (r *row) restartStall() {
	if r.behindSince = 0; r.Behind() {
		r.behindSince = r.PositionAt
	}
}

func (c *Collector) checkGaps(s *stream) {
	gaps := s.gaps
	if s.gaps = nil; s.checking > 0 {
		return
	}
	// Markers make the smallest gaps, and abandoned groups the most.
	slices.SortFunc(gaps, func(a, b gap) int { return cmp.Compare(a.to-a.from, b.to-b.from) })
	gaps = slices.Clone(gaps[:min(len(gaps), gapsPerRound)])
	// busy keeps a topic to one fetch at a time, so that a refusal is heard once.
	busy := map[*topic]bool{}
	var next func()
	next = func() {
		for s.checking < gapCheckers {
			i := slices.IndexFunc(gaps, func(g gap) bool { return !busy[g.topic] })
			if i < 0 {
				return
			}
			g := gaps[i]
			if gaps = slices.Delete(gaps, i, i+1); g.topic.readDenied {
				g.excuseUnverified()
				continue
			}
			busy[g.topic] = true
			s.checking++
			c.call(pairTimeout, func(ctx context.Context) func() {
				only, err := s.log.OnlyMarkers(ctx, g.topic.name, g.id, g.from, g.to)
				return func() {
					s.checking--
					busy[g.topic] = false
					c.applyGap(s, g, only, err)
					next()
				}
			})
		}
	}
	next()
}

func (c *Collector) applyGap(s *stream, g gap, onlyMarkers bool, err error) {
	if snapshot.ReasonOf(err) == snapshot.Authorization {
		// The Read ACL is optional, so this is not a fault of the upstream.
		c.Log.Info("cannot look for transaction markers without the Read ACL; small gaps that stand still count as unverified",
			"stream_cluster", s.upstream.Name, "topic", g.topic.name)
		g.topic.readDenied = true
		g.excuseUnverified()
		return
	}
	if err != nil {
		s.upstream.failed(err, g.feed.consumer.Name)
		return
	}
	if r := g.row(); r != nil {
		if r.standstill().checkedTo = g.to; onlyMarkers {
			r.Markers += g.to - g.from
			r.restartStall()
		}
	}
}
