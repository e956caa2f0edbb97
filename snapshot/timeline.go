package snapshot

import (
	"math"
	"time"
)

// Timeline dates the records of one partition, for all its consumers. It never extrapolates. The zero value is empty.
type Timeline struct {
	// watched is the end offset as the exporter saw it move, which no producer's clock can upset.
	watched history
	// stamped is what look-ups by time said, for records that came before that or were stamped in the past.
	stamped *history
}

// Observe records an end offset. Ends do not go down: a truncated partition gets a new Timeline.
func (t *Timeline) Observe(at Instant, end int64) { t.watched = t.watched.insert(point{at, end}) }

// spareStamps are kept unthinned: they cost requests, and pin single records.
const spareStamps = 256

// Trim forgets what nobody needs, and thins the rest by age.
func (t *Timeline) Trim(now Instant, needs Needs) {
	t.watched = t.watched.trim(now, needs, 0)
	if t.stamped == nil {
		return
	}
	if *t.stamped = t.stamped.trim(now, needs, spareStamps); len(*t.stamped) < 2 && needs.Position == math.MaxInt64 {
		t.stamped = nil
	}
}

const millisecond = Instant(time.Millisecond)

// firstRecord is the time to ask for to get a partition's first record.
const firstRecord = millisecond

// Learn records the reply to a look-up: the first record stamped at or after asked is the one at offset, stamped at stamp.
// With NoOffset there was none below end. Times are Unix milliseconds.
func (t *Timeline) Learn(asked, offset, stamp, end int64) {
	if t.stamped == nil {
		t.stamped = new(history)
	}
	add := func(milliseconds, offset int64) {
		*t.stamped = t.stamped.insert(point{Instant(min(milliseconds, math.MaxInt64/int64(millisecond))) * millisecond, offset})
	}
	if offset == NoOffset {
		add(asked, end)
		return
	}
	stamp = max(stamp, asked)
	if Instant(asked)*millisecond == firstRecord {
		// Whatever lay before it is deleted, so it is the oldest unread record of all who are below it.
		add(stamp, 0)
	} else {
		add(asked, offset)
		add(stamp, offset)
	}
	add(stamp, offset+1)
}

// Question asks when the record at Offset came.
type Question struct {
	Offset int64
	Now    Instant
	// Slack is the error that is good enough, where 5% of the age is less.
	Slack time.Duration
	// Lookups allows the use of record timestamps.
	Lookups bool
	// CheckAfter is the age from which even a watched record's stamp is looked up, since retention goes by the stamp.
	CheckAfter time.Duration
	// Compacted says that the record may be gone, so that the oldest unread one is the next that survives.
	Compacted bool
	// Step counts the look-ups made for this question in a row.
	Step int
}

// Age is the answer.
type Age struct {
	// Came is the best estimate or, with LowerBound, a time that the record is proven to be no younger than.
	Came       Instant
	LowerBound bool
	// Earliest is the soonest that retention may have begun to count, or zero if that is not known.
	Earliest Instant
	// Ask, unless zero, is a time in Unix milliseconds whose look-up would improve the answer.
	Ask int64
}

// Date answers from what is known now.
func (t *Timeline) Date(q Question) Age {
	seen := t.watched.span(q.Offset)
	if seen.latest == 0 {
		seen = span{latest: q.Now}
	}
	age := Age{Came: seen.latest, LowerBound: true}
	if q.narrow(seen.earliest, seen.latest) {
		age = Age{Came: seen.likely, Earliest: seen.earliest}
	}
	if !q.Lookups {
		age.Earliest = seen.earliest
		return age
	}
	if !age.LowerBound && q.Now.Since(age.Came) < q.CheckAfter {
		return age
	}
	var stamps history
	if t.stamped != nil {
		stamps = *t.stamped
	}
	return q.byStamps(age, seen, stamps)
}

func (q Question) tolerance(latest Instant) time.Duration {
	return max(q.Slack, q.Now.Since(latest)/precision)
}

func (q Question) narrow(earliest, latest Instant) bool {
	return earliest != 0 && latest.Since(earliest) <= q.tolerance(latest)
}

// byStamps improves on what was watched.
func (q Question) byStamps(age Age, seen span, stamps history) Age {
	stamped := stamps.span(q.Offset)
	low, high := stamped.earliest, seen.latest
	if stamped.latest != 0 {
		high = min(high, stamped.latest)
	}
	if low.Since(seen.latest) > q.Slack || low == 0 && high <= firstRecord {
		// It is stamped later than it was seen to exist, or no record has a stamp: look-ups cannot help.
		return age
	}
	low = min(low, high)
	if !q.narrow(low, high) {
		age.Ask = q.nextLookup(seen, low, high)
		if age.LowerBound {
			age.Came = high
		}
		return age
	}
	if !age.LowerBound {
		age.Earliest = min(age.Earliest, low)
		return age
	}
	age = Age{Came: low + (high-low)/2, Earliest: low}
	if q.Compacted && stamped.latest != 0 && low != high {
		return q.survivor(age, low, high, min(stamps.nextRecord(q.Offset), seen.latest))
	}
	return age
}

// nextRecord is the stamp of the first record that a look-up found above offset, or zero.
func (h history) nextRecord(offset int64) Instant {
	found := h[h.above(offset)].offset
	if i := h.above(found); i < len(h) && h[i].at == h[i-1].at {
		return h[i].at
	}
	return 0
}

// survivor settles a compacted partition's answer, when the first record after high came much later, at next.
func (q Question) survivor(age Age, low, high, next Instant) Age {
	if next == 0 || q.narrow(low, next) {
		return age
	}
	// With the gap closed, an unread record older than next would have to share a millisecond with a read one.
	// Only a fetch could tell, so next stays a bound.
	age.Came, age.LowerBound = next, true
	if high-low > millisecond {
		age.Ask = int64(low/millisecond) + 1
		if q.Step%2 == 1 {
			age.Ask = max(age.Ask, int64((low+(high-low)/2)/millisecond))
		}
	}
	return age
}

// nextLookup picks a time between low and high.
func (q Question) nextLookup(seen span, low, high Instant) int64 {
	// Most records are stamped about when they came, or came just before the exporter started: one look-up proves that.
	guess := seen.latest.Add(-q.Slack * 3 / 4)
	if seen.earliest != 0 {
		guess = seen.earliest.Add(-q.Slack / 8)
	}
	switch guess -= guess % millisecond; {
	case low < guess && guess < high:
		return int64(guess / millisecond)
	case low == 0:
		return int64(firstRecord / millisecond)
	}
	// The error allowed grows with age, so halve the ratio of the two ages, not their difference.
	young := max(q.Now.Since(high), q.Slack/2)
	middle := q.Now.Add(-time.Duration(math.Sqrt(float64(q.Now.Since(low)) * float64(young))))
	return int64(middle / millisecond)
}
