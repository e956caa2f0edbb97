package collector

import (
	"time"

	"lag-exporter/snapshot"
)

// holdHistoryFor is how long after its last move a consumer that stands still keeps history alive, to be dated by it when
// it moves again. Abandoned groups then cost none.
const holdHistoryFor = time.Hour

// stillAfter is three rounds, less a margin for their jitter.
func (c *Collector) stillAfter() time.Duration { return 3*c.Interval - c.Interval/4 }

// servedFor is the longest that a snapshot is served. Headroom must not be late even at its end.
func (c *Collector) servedFor() time.Duration { return c.Interval + c.wait }

// viewTimes fills in lag in seconds, stall and headroom for a row that has a lag, and notes what it needs next.
func (c *Collector) viewTimes(view *snapshot.Partition, f *feed, now snapshot.Instant) {
	at := place{f.topic, view.ID}
	r, p := &f.rows[view.ID], at.partition()
	view.LagSeconds = 0
	exposure := snapshot.Exposure{Dated: true}
	earliest := now
	if view.State == snapshot.Fresh {
		view.Stalled = 0
	} else {
		earliest = view.EndAt
	}
	if view.Unverified > 0 {
		view.Marks |= snapshot.Unverified
	}
	if view.Behind() {
		age := c.ageOfUnread(r, f, at, now)
		view.LagSeconds = snapshot.SecondsOf(view.EndAt.Since(age.Came))
		if age.LowerBound {
			view.Marks |= snapshot.LowerBound
		}
		if view.State == snapshot.Fresh {
			view.Stalled = snapshot.SecondsOf(view.PositionAt.Since(r.behindSince))
			c.considerMarkers(r, f, at, now)
		}
		exposure = snapshot.Exposure{Records: view.End - view.FirstUnread(), Deleted: view.Lost() > 0}
		earliest = age.Earliest
	} else if view.Position != snapshot.NoOffset {
		p.lowestPosition = min(p.lowestPosition, view.FirstUnread())
	}
	if view.Replay != snapshot.NoOffset && view.Replay < view.Position && view.Ahead() == 0 {
		exposure = snapshot.Exposure{Records: view.End - view.Replay, Deleted: view.Replay < view.Start}
		if f.topic.retention.Time > 0 {
			p.lowestReplay = min(p.lowestReplay, view.Replay)
			earliest = c.date(f, at, c.question(f.topic, view.Replay, f.topic.replaySlack(), now)).Earliest
		}
	}
	exposure.Dated, exposure.Waited = earliest != 0, now.Since(earliest)
	if exposure.Records > 0 {
		exposure.Waited += c.servedFor()
	}
	headroom, complete := f.topic.retention.Headroom(exposure, p.turnover)
	if view.Headroom = headroom; !complete || view.Replay == snapshot.NoOffset && view.Position != snapshot.NoOffset {
		view.Marks |= snapshot.HeadroomUnknown
	}
	r.overdue = headroom == 0 && view.LagSeconds >= snapshot.SecondsOf(c.stillAfter())
	near := headroom != snapshot.Absent && headroom < snapshot.SecondsOf(2*longestSweep*c.Interval)
	p.wanted.start = p.wanted.start || view.Behind() && (near || view.Lost() > 0)
}

func (c *Collector) question(t *topic, offset int64, slack time.Duration, now snapshot.Instant) snapshot.Question {
	q := snapshot.Question{
		Offset: offset, Now: now, Slack: max(slack, c.Interval*3/2), Lookups: c.TimestampLookups, Compacted: t.retention.Compacted,
		CheckAfter: max(c.stillAfter(), t.retention.Time/100),
	}
	if t.retention.Time == 0 {
		q.CheckAfter = time.Duration(now) // No stamp can get a record deleted.
	}
	return q
}

func (c *Collector) date(f *feed, at place, q snapshot.Question) snapshot.Age {
	p := at.partition()
	age := p.timeline.Date(q)
	if age.Ask != 0 && !p.slow {
		f.consumer.stream.search.want(lookup{at, q}, c.lookupBudget())
	}
	return age
}

func (c *Collector) ageOfUnread(r *row, f *feed, at place, now snapshot.Instant) snapshot.Age {
	p, offset := at.partition(), r.FirstUnread()
	remembered := r.rest != nil && r.rest.ageOf == offset
	if !remembered || now.Since(f.consumer.movedAt) < holdHistoryFor {
		p.lowestPosition = min(p.lowestPosition, offset)
	}
	if remembered {
		return r.rest.age
	}
	if r.truncated {
		return snapshot.Age{Came: r.EndAt, LowerBound: true} // The timeline is now that of other records.
	}
	q := c.question(f.topic, offset, 0, now)
	still := c.standsStill(r)
	if still && f.topic.retention.Time > 0 {
		q.CheckAfter = 0
	}
	age := c.date(f, at, q)
	if still && age.Ask == 0 {
		rest := r.standstill()
		rest.age, rest.ageOf = age, offset
	}
	return age
}
