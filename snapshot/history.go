package snapshot

import (
	"slices"
	"sort"
	"time"
)

// precision is the share of a record's age, as a divisor, to which that age is known: 5%.
const precision = 20

// point says that the records below offset came no later than at, and the others no earlier.
type point struct {
	at     Instant
	offset int64
}

// history is points that rise in both time and offset.
type history []point

// span is when a record came. A side that is not known is zero.
type span struct {
	earliest, likely, latest Instant
}

// above is the index of the first point that the record at offset came before.
func (h history) above(offset int64) int {
	return sort.Search(len(h), func(i int) bool { return h[i].offset > offset })
}

func (h history) span(offset int64) span {
	var s span
	i := h.above(offset)
	if i > 0 {
		s.earliest = h[i-1].at
	}
	if i < len(h) {
		s.likely, s.latest = h[i].at, h[i].at
	}
	if i > 0 && i < len(h) {
		share := float64(offset+1-h[i-1].offset) / float64(h[i].offset-h[i-1].offset)
		s.likely = s.earliest + Instant(share*float64(s.latest-s.earliest))
	}
	return s
}

// insert adds a point and drops those that it contradicts, as after a deletion or a step of the clock.
func (h history) insert(p point) history {
	i := sort.Search(len(h), func(i int) bool {
		return h[i].offset > p.offset || h[i].offset == p.offset && h[i].at >= p.at
	})
	from, to := i, i
	for from > 0 && h[from-1].at > p.at {
		from--
	}
	for to < len(h) && (h[to].at < p.at || h[to] == p) {
		to++
	}
	// Of a run at one offset, only the two ends say anything.
	if from >= 2 && h[from-2].offset == p.offset {
		from--
	}
	return slices.Replace(h, from, to, p)
}

// Needs are the offsets of a partition that anyone may still ask the age of.
type Needs struct {
	// Position is the lowest position. Replay is the lowest replay position, which need only be dated to within Coarse.
	Position, Replay int64
	Coarse           time.Duration
}

// trim drops the points that nobody needs and, if more than spare are left, thins them by age.
func (h history) trim(now Instant, needs Needs, spare int) history {
	first := max(h.above(min(needs.Position, needs.Replay))-1, 0)
	thin := len(h)-first > spare
	kept := h[:0]
	for i := first; i < len(h); i++ {
		if thin && len(kept) > 0 && i+1 < len(h) {
			next := h[i+1]
			allowed := now.Since(next.at) / precision
			if next.offset <= needs.Position {
				allowed = max(allowed, needs.Coarse)
			}
			// The last point at or below a position stays, whatever its neighbours: that record is the one being dated.
			if next.at.Since(kept[len(kept)-1].at) <= allowed && (h[i].offset > needs.Position || next.offset <= needs.Position) {
				continue
			}
		}
		kept = append(kept, h[i])
	}
	if cap(kept) > 4 && cap(kept) > 2*len(kept)+2 {
		return slices.Clone(kept)
	}
	return kept
}
