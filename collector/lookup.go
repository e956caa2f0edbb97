package collector

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

const (
	// leastLookups is a round's budget of queries by time, on a small cluster.
	leastLookups = 4000
	// A step asks for at most this many, so that the budget finishes some searches instead of starting all.
	lookupsPerStep = 500
	longestSearch  = 64
)

func (c *Collector) lookupBudget() int { return max(leastLookups, c.rows/10) }

// lookup is a record whose age a query by time would improve.
type lookup struct {
	place
	question snapshot.Question
}

// search is a stream's look-ups. They run between rounds, and no round waits for them.
type search struct {
	wanted  []lookup
	offered int
	running bool
}

// want keeps a fair sample of those offered, so that none is starved by others that always ask.
func (s *search) want(l lookup, limit int) {
	if s.offered++; len(s.wanted) < limit {
		s.wanted = append(s.wanted, l)
	} else if i := rand.IntN(s.offered); i < len(s.wanted) {
		s.wanted[i] = l
	}
}

// investigate starts what the last snapshot asked for.
func (c *Collector) investigate() {
	for _, s := range c.streams {
		wanted := s.search.wanted
		s.search.wanted, s.search.offered = nil, 0
		if !s.search.running {
			c.searchStep(s, wanted, c.lookupBudget(), 0)
		}
		c.checkGaps(s)
	}
}

// searchStep asks one question of each partition, and takes the next step when all have answered.
func (c *Collector) searchStep(s *stream, wanted []lookup, budget, step int) {
	type query struct {
		at, end int64
	}
	queries := map[place]query{}
	now := snapshot.At(time.Now())
	wanted = slices.DeleteFunc(wanted, func(l lookup) bool {
		p := l.partition()
		if p == nil {
			return true
		}
		if _, taken := queries[l.place]; taken || len(queries) >= min(budget, lookupsPerStep) {
			return false
		}
		l.question.Now, l.question.Step = now, step
		ask := p.timeline.Date(l.question).Ask
		if ask > 0 {
			queries[l.place] = query{ask, p.end}
		}
		return ask <= 0
	})
	if s.search.running = len(queries) > 0 && step < longestSearch; !s.search.running {
		return
	}
	places := make([]place, 0, len(queries))
	for at := range queries {
		places = append(places, at)
	}
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.topic.turn, b.topic.turn) })
	failed := map[place]bool{}
	c.ask(s, places, func(i int) int64 { return queries[places[i]].at }, func(answer Answer, _ snapshot.Instant) {
		at := places[answer.Query]
		q := queries[at]
		// A lower end means a truncation meanwhile.
		if answer.Err != nil || at.partition().end < q.end {
			failed[at] = true
			return
		}
		at.partition().timeline.Learn(q.at, max(answer.Offset, snapshot.NoOffset), answer.Timestamp, q.end)
	}, func() {
		c.searchStep(s, slices.DeleteFunc(wanted, func(l lookup) bool { return failed[l.place] }), budget-len(places), step+1)
	})
}
