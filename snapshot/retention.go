package snapshot

import (
	"math"
	"time"
)

// Turnover estimates how long a partition keeps records under size retention. The client cannot read partition sizes,
// so it goes by how many records were left when the log start last moved, and how quickly new ones come.
type Turnover struct {
	// capacity is 0 until the start has moved.
	capacity int64
	// rate is in records a second.
	rate float64
}

// rateMemory is the time over which the rate is averaged.
const rateMemory = time.Minute

// Produced records that the end moved by records in elapsed.
func (t *Turnover) Produced(records int64, elapsed time.Duration) {
	if elapsed <= 0 {
		return
	}
	weight := 1 - math.Exp(-float64(elapsed)/float64(rateMemory))
	if t.rate == 0 {
		weight = 1
	}
	t.rate += weight * (float64(records)/elapsed.Seconds() - t.rate)
}

// largestRecord is Kafka's default limit on a batch.
const largestRecord = 1 << 20

// Deleted records that the start moved and left held records. A move that the size limit cannot explain is ignored:
// too few are left to fill it, or they reach back about as far as the time limit.
func (t *Turnover) Deleted(held int64, limits Retention) {
	if limits.Bytes <= 0 || held <= 0 || limits.Bytes/held > largestRecord {
		return
	}
	if limits.Time == 0 || float64(held) < t.rate*limits.Time.Seconds()/2 {
		t.capacity = held
	}
}

// Exposure is what a consumer has not made safe yet on one partition.
type Exposure struct {
	Records int64
	// Waited is the longest that retention may have been counting for the oldest of them. It means nothing unless Dated.
	Waited time.Duration
	Dated  bool
	// Deleted says that the oldest is gone already.
	Deleted bool
}

// longestHeadroom keeps the estimate for a nearly idle partition finite.
const longestHeadroom = 10 * 365 * 24 * time.Hour

// Headroom is the time until the oldest exposed record may be deleted. It is not complete if a limit is left out of it.
func (r Retention) Headroom(e Exposure, turnover Turnover) (headroom Seconds, complete bool) {
	switch {
	case !r.Known:
		return Absent, false
	case r.Time == 0 && r.Bytes == 0:
		return Absent, true
	case e.Deleted:
		return 0, true
	}
	headroom, complete = Absent, true
	if r.Time > 0 {
		if complete = e.Dated; complete {
			headroom = SecondsOf(r.Time - e.Waited)
		}
	}
	if r.Bytes == 0 {
		return headroom, complete
	}
	if turnover.capacity == 0 {
		return headroom, false
	}
	bySize := SecondsOf(longestHeadroom)
	if turnover.rate > 0 {
		bySize = min(bySize, Seconds(float64(max(turnover.capacity-e.Records, 0))/turnover.rate))
	}
	if headroom == Absent || bySize < headroom {
		headroom = bySize
	}
	return headroom, complete
}
