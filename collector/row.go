package collector

import (
	"errors"
	"strings"

	"lag-exporter/snapshot"
)

var errAheadUnconfirmed = errors.New("the position is beyond the end offset; waiting for a second end to confirm it")

// row is one consumer on one partition. The zero row has no position.
type row struct {
	snapshot.Reading
	holder *snapshot.Holder
	from   *target
	// problem is why the last position got no end.
	problem error
	// behindSince is when a reading first found something waiting at this position.
	behindSince snapshot.Instant
	reported    tick
	// rest and ahead are rare, so they cost a healthy row only a pointer.
	rest  *standstill
	ahead *aheadDoubt
	// stride is about the longest step that the position has taken lately.
	stride float32
	// withdrawn: the topic was deleted under the reading. truncated: the next reading is not comparable with this one.
	withdrawn, truncated bool
	// overdue: when last published, the consumer had long been behind and had no headroom left.
	overdue bool
}

// standstill is what has been learned about a position that stays behind.
type standstill struct {
	// age dates the record at ageOf for good, so that the partition's history can go.
	age   snapshot.Age
	ageOf int64
	// checkedTo is the end up to which it was last searched for markers.
	checkedTo int64
}

func (r *row) standstill() *standstill {
	if r.rest == nil {
		r.rest = &standstill{ageOf: snapshot.NoOffset}
	}
	return r.rest
}

// aheadDoubt is a position that one end has shown to be beyond it.
type aheadDoubt struct {
	offset int64
	from   *target
	round  uint64
}

// pairing is the end that a claim got.
type pairing struct {
	*batch
	end int64
	at  snapshot.Instant
	// failure means that there is no end; doubt, that there is one which is not believed yet.
	failure, doubt error
}

// pair replaces the row's reading whole, or leaves it whole.
func (c *Collector) pair(cl *claim, p pairing) {
	r := &cl.feed.rows[cl.id]
	if r.reported == 0 || c.outranked(r, cl) {
		return
	}
	if r.problem = p.failure; r.problem != nil {
		return
	}
	confirmed := c.confirmAhead(r, cl, p)
	switch {
	case p.doubt != nil:
		r.problem = p.doubt
	case !confirmed:
		r.problem, cl.topic.troubled = errAheadUnconfirmed, true
	case p.at.Since(cl.read.at) > pairTimeout:
		r.problem = snapshot.Faultf(snapshot.Timeout, "the end offset came more than %s after the position", pairTimeout)
	default:
		c.replace(r, cl, p)
	}
}

// outranked reports whether the row has a better reading: a later one, or a recent one from a higher replica.
func (c *Collector) outranked(r *row, cl *claim) bool {
	from := cl.read.target
	if r.from == nil || r.from == from || from.gone {
		return cl.read.at < r.PositionAt
	}
	if cl.read.at < r.PositionAt && cl.offset <= r.Position {
		return true
	}
	// A silent higher replica gives way before its reading goes stale.
	recent := cl.read.at.Since(r.PositionAt) < c.freshFor/2+periodOf(r.holder)
	return cl.offset < r.Position && recent && !r.from.gone && !r.withdrawn
}

// confirmAhead is false for a position beyond the end, until an end from a later round says so too.
func (c *Collector) confirmAhead(r *row, cl *claim, p pairing) bool {
	doubt := r.ahead
	if doubt != nil && (p.end >= doubt.offset || cl.offset <= p.end && (doubt.from == cl.read.target || doubt.from.gone)) {
		doubt, r.ahead = nil, nil
	}
	if cl.offset <= p.end {
		return true
	}
	if doubt == nil {
		r.ahead = &aheadDoubt{offset: cl.offset, from: cl.read.target, round: c.round.number}
		return false
	}
	doubt.offset = cl.offset
	return p.round > doubt.round
}

func (c *Collector) replace(r *row, cl *claim, p pairing) {
	next := snapshot.Reading{
		Position: cl.offset, Replay: cl.replay, Start: cl.place().partition().startBefore(cl.read.asked), End: p.end,
		PositionAt: cl.read.at, EndAt: p.at,
	}
	continues := r.PositionAt != 0 && !r.truncated
	if continues && next.Start == snapshot.NoOffset {
		next.Start = r.Start
	}
	if next.Start > next.End {
		next.Start = snapshot.NoOffset // It is from before a truncation that has not been confirmed yet.
	}
	if continues && next.Position == r.Position {
		room := max(next.End-next.Position, 0)
		next.Markers, next.Unverified = min(r.Markers, room), min(r.Unverified, room)
	} else {
		if continues {
			c.moved(r, cl, next.Start)
		}
		r.rest, r.behindSince = nil, 0
	}
	if (!continues || r.Start == snapshot.NoOffset) && next.Lost() == 1 && next.Start == next.End {
		// One offset, deleted before the exporter could look, from a partition gone quiet: a trailing marker looks just so.
		next.Unverified++
	}
	if !next.Behind() {
		r.behindSince = 0
	} else if r.behindSince == 0 {
		r.behindSince = next.PositionAt
	}
	r.Reading, r.holder, r.from = next, cl.holder, cl.read.target
	r.withdrawn, r.truncated = false, false
}

// moved counts a change of position. The row still holds the reading before it.
func (c *Collector) moved(r *row, cl *claim, start int64) {
	k := cl.feed.consumer
	k.movedAt = cl.read.at
	if cl.offset < r.Position {
		if isRewind(r, cl) {
			c.record(k, anomaly(snapshot.Rewind, cl.place(), r.Position, cl.offset, cl.holder))
		}
		return
	}
	skipped := c.skipped(r, cl, start)
	if skipped > 0 {
		cl.feed.counters.Skipped += skipped
		c.record(k, anomaly(snapshot.Skip, cl.place(), r.Position, r.FirstUnread()+skipped, cl.holder))
	}
	step := cl.offset - r.Position - skipped
	cl.feed.counters.Consumed += step
	r.stride = max(float32(step), r.stride*7/8)
}

// isRewind leaves out the steps back that are normal: a replay from a checkpoint, a new deployment, a lower replica
// taking over, and the repair of a position that was beyond the end.
func isRewind(r *row, cl *claim) bool {
	redeployed := r.holder != nil && cl.holder != nil && r.holder.Run != cl.holder.Run
	replica := r.from != cl.read.target && !r.from.gone
	return cl.offset < r.Replay && !redeployed && !replica && r.Ahead() == 0
}

// skipped counts the offsets that a forward step went over unread. That the start passed the old position proves nothing,
// since a healthy consumer may have read those records just before they went.
func (c *Collector) skipped(r *row, cl *claim, start int64) int64 {
	unread := r.FirstUnread()
	if cl.offset < start || start <= unread {
		return 0
	}
	if r.Lost() == 0 {
		// It was not seen below the start. So the deleted records must have been waiting, be far more than it reads in
		// one step, and have been due for deletion, or else it must have stood still and then landed just on the start.
		waiting := min(start, r.End) - unread
		// Kafka Streams deletes a repartition topic up to its own position.
		landed := cl.offset == start && c.standsStill(r) && !strings.HasSuffix(cl.topic.name, "-repartition")
		if float32(waiting) <= 4*r.stride || !r.overdue && !landed {
			return 0
		}
	}
	if r.from != cl.read.target && cl.holder != nil && cl.holder.Via == snapshot.ViaTask {
		// A new task says where it began, which after a reset to the latest offset is well past the start.
		start = max(start, cl.replay)
	}
	return start - unread
}

// standsStill reports whether the row has been behind at one position for three rounds.
func (c *Collector) standsStill(r *row) bool {
	return r.behindSince != 0 && r.PositionAt.Since(r.behindSince) >= c.stillAfter()
}
