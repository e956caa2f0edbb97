package collector

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

const (
	// leastLookups is a round's budget of queries by time, on a small cluster.
	leastLookups = 4000
	// coldRounds have ten times the budget of a large cluster's later ones: at the start no position has a date, and
	// headroom and the commands wait for them all.
	coldRounds = 20
	// A step asks for at most this many, so that the budget finishes some searches instead of starting all.
	lookupsPerStep = 500
	// longestSearch is the most look-ups that one question gets in a round.
	longestSearch = 64
)

func (c *Collector) lookupBudget() int {
	if c.round.number <= coldRounds {
		return max(leastLookups, c.rows)
	}
	return max(leastLookups, c.rows/10)
}

// lookup is a record whose age a query by time would improve.
type lookup struct {
	place
	question snapshot.Question
}

// search is a stream's look-ups. They run one step at a time, and no round waits for them.
type search struct {
	// wanted is what the snapshot that is being built asks for.
	wanted  []lookup
	offered int
	// open is what the last one asked for and is not settled. A partition that has failed waits for the next.
	open    []lookup
	failed  map[place]bool
	budget  int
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

// investigate starts what the last snapshot asked for. A search that is under way goes on with that instead.
func (c *Collector) investigate() {
	for _, s := range c.streams {
		s.search = search{open: s.search.wanted, failed: map[place]bool{}, budget: c.lookupBudget(), running: s.search.running}
		if !s.search.running {
			c.searchStep(s)
		}
		c.checkGaps(s)
	}
}

// timeQuery is a time to ask for, and the partition's end when it was chosen.
type timeQuery struct{ at, end int64 }

// nextStep picks at most one query for each partition, from the front of the open questions.
func (s *search) nextStep(now snapshot.Instant) map[place]timeQuery {
	queries := map[place]timeQuery{}
	var unsettled []lookup
	seen := 0
	for ; seen < len(s.open) && len(queries) < min(s.budget, lookupsPerStep); seen++ {
		l := s.open[seen]
		p := l.partition()
		if p == nil || s.failed[l.place] || l.question.Step == longestSearch {
			continue
		}
		if _, taken := queries[l.place]; !taken {
			l.question.Now = now
			ask := p.timeline.Date(l.question).Ask
			if ask <= 0 {
				continue
			}
			queries[l.place] = timeQuery{ask, p.end}
			l.question.Step++
		}
		unsettled = append(unsettled, l)
	}
	s.open = s.open[seen-len(unsettled):]
	copy(s.open, unsettled)
	s.budget -= len(queries)
	return queries
}

// searchStep takes a step, and the next when all its partitions have answered.
func (c *Collector) searchStep(s *stream) {
	queries := s.search.nextStep(snapshot.At(time.Now()))
	if s.search.running = len(queries) > 0; !s.search.running {
		s.search.open = nil
		return
	}
	places := slices.SortedFunc(maps.Keys(queries), func(a, b place) int { return cmp.Compare(a.topic.turn, b.topic.turn) })
	c.ask(s, places, func(i int) int64 { return queries[places[i]].at }, func(answer Answer, _ snapshot.Instant) {
		at := places[answer.Query]
		q := queries[at]
		// A lower end means a truncation meanwhile.
		if answer.Err != nil || at.partition().end < q.end {
			s.search.failed[at] = true
			return
		}
		at.partition().timeline.Learn(q.at, max(answer.Offset, snapshot.NoOffset), answer.Timestamp, q.end)
	}, func() { c.searchStep(s) })
}
