package collector

import (
	"errors"
	"math"
	"strconv"

	"lag-exporter/snapshot"
)

var errEndMovedBack = errors.New("the end offset moved back; waiting for a second one to confirm it")

// partition is what all the consumers of a partition share.
type partition struct {
	// start is the latest log start. olderStart serves position requests that were sent before it arrived.
	start, olderStart logStart
	end               int64
	endAt, endMovedAt snapshot.Instant
	// endSeen is when the owner saw the end. Only a request sent after that can contradict it.
	endSeen tick
	// doubtedIn is the round in which a lower end arrived, or 0.
	doubtedIn uint64

	timeline snapshot.Timeline
	turnover snapshot.Turnover
	// The rows set these three while a snapshot is built. What they wanted is then due in the next round.
	lowestPosition, lowestReplay int64
	wanted, due                  extraReads

	// recreated holds a change of topic id until the next end. cutSinceMetadata keeps it from counting twice.
	recreated, cutSinceMetadata bool
	slow                        bool
	leader                      int32
	// claims wait for the next batch.
	claims *claim
}

// extraReads are those that neither a position nor the sweep would prompt.
type extraReads struct {
	// start is for a consumer near its retention limit, end for a silent one, and endIfEmpty for one with no position.
	start, end, endIfEmpty bool
}

type logStart struct {
	offset int64
	seen   tick
}

func newPartition() partition {
	unknown := logStart{offset: snapshot.NoOffset}
	return partition{
		start: unknown, olderStart: unknown, end: snapshot.NoOffset, leader: -1,
		lowestPosition: math.MaxInt64, lowestReplay: math.MaxInt64,
	}
}

// place names a partition. Slices of partitions and rows move when they grow, so nothing keeps a pointer into one.
type place struct {
	topic *topic
	id    int32
}

// partition is nil if the topic has come back with fewer.
func (at place) partition() *partition {
	if int(at.id) >= len(at.topic.partitions) {
		return nil
	}
	return &at.topic.partitions[at.id]
}

// startBefore is a log start that arrived before a request was sent, or NoOffset.
func (p *partition) startBefore(asked tick) int64 {
	for _, start := range [...]logStart{p.start, p.olderStart} {
		if start.seen < asked {
			return start.offset
		}
	}
	return snapshot.NoOffset
}

func (c *Collector) noteStart(at place, offset int64) {
	p := at.partition()
	if offset == p.start.offset {
		return
	}
	if p.start.offset != snapshot.NoOffset && offset > p.start.offset {
		p.turnover.Deleted(p.end-offset, at.topic.retention)
	}
	now := c.tick()
	// olderStart changes seldom enough that the slowest request finds it, however quickly the start moves.
	if p.olderStart.offset == snapshot.NoOffset || now-p.olderStart.seen > tick(2*readTimeout) {
		p.olderStart = p.start
	}
	p.start = logStart{offset, now}
	if offset < p.olderStart.offset {
		p.olderStart = p.start
	}
}

// noteEnd takes in an end, and says why if it must not be used. A deposed leader can answer with an old end, so one that
// moves back is believed only when a request of a later round agrees.
func (c *Collector) noteEnd(at place, end int64, b *batch, arrived snapshot.Instant) error {
	p := at.partition()
	switch overtaken := b.asked < p.endSeen; {
	case overtaken && (end < p.end || p.recreated):
		return nil
	case p.recreated:
		c.truncate(at, end, "the topic was created anew")
	case end < p.end && p.doubtedIn != 0 && b.round > p.doubtedIn:
		c.truncate(at, end, "the end offset moved back")
		p.cutSinceMetadata = true
	case end < p.end:
		if p.doubtedIn == 0 {
			p.doubtedIn = c.round.number
		}
		at.topic.troubled = true
		return errEndMovedBack
	}
	if p.end != snapshot.NoOffset {
		at.topic.produced += end - p.end
		p.turnover.Produced(end-p.end, arrived.Since(p.endAt))
	}
	if end != p.end {
		p.endMovedAt = arrived
	}
	p.end, p.endAt, p.endSeen, p.doubtedIn = end, arrived, c.tick(), 0
	p.timeline.Observe(arrived, end)
	return nil
}

// truncate forgets a partition whose offsets now name other records, and tells each of its consumers.
func (c *Collector) truncate(at place, end int64, detail string) {
	p := at.partition()
	for _, f := range at.topic.feeds {
		if int(at.id) >= len(f.rows) || p.end == snapshot.NoOffset {
			continue
		}
		r := &f.rows[at.id]
		r.truncated = true
		event := anomaly(snapshot.Truncation, at, p.end, end, r.holder)
		event.Detail = detail
		c.record(f.consumer, event)
	}
	leader, claims := p.leader, p.claims
	*p = newPartition()
	p.leader, p.claims, at.topic.troubled = leader, claims, true
}

func anomaly(kind snapshot.Anomaly, at place, from, to int64, holder *snapshot.Holder) snapshot.Event {
	event := snapshot.Event{
		Anomaly: kind, Topic: at.topic.name, Partition: strconv.Itoa(int(at.id)),
		From: strconv.FormatInt(from, 10), To: strconv.FormatInt(to, 10),
	}
	if holder != nil {
		event.Task = holder.Name
	}
	return event
}
