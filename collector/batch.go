package collector

import (
	"context"
	"time"

	"lag-exporter/snapshot"
)

// claim is a position that waits for its end. One without a feed only asks for the end.
type claim struct {
	*origin
	holder         *snapshot.Holder
	offset, replay int64
	// next is another claim on the same partition.
	next *claim
	id   int32
	// awaited says that the origin's round waits for it.
	awaited bool
}

// origin is what the claims from one report on one topic share.
type origin struct {
	topic *topic
	feed  *feed
	read  *read
	round *round
}

func (cl *claim) place() place { return place{cl.topic, cl.id} }

// queue puts a claim in the next batch.
func (s *stream) queue(cl *claim) {
	p := cl.place().partition()
	cl.awaited = cl.round.await(p.slow) != nil
	if cl.next, p.claims = p.claims, cl; cl.next != nil {
		return
	}
	if s.claimedPartitions++; !cl.topic.claimed {
		cl.topic.claimed, s.claimed = true, append(s.claimed, cl.topic)
	}
}

// batching gathers positions, so that a partition which many consume is asked for once. A batch leaves when the round has
// no position left to wait for, when none has come for a moment, or when its first has waited half a second.
type batching struct {
	timer       *time.Timer
	first, last time.Time
}

func (c *Collector) batchQuiet() time.Duration   { return min(50*time.Millisecond, c.wait/8) }
func (c *Collector) batchLongest() time.Duration { return c.wait / 4 }

func (c *Collector) arrived(lastOfRound bool) {
	if lastOfRound {
		c.flush()
		return
	}
	b := &c.batching
	if b.last = time.Now(); b.first.IsZero() {
		b.first = b.last
		b.timer.Reset(c.batchQuiet())
	}
}

func (c *Collector) flushIfDue() {
	b := &c.batching
	if left := min(c.batchQuiet()-time.Since(b.last), c.batchLongest()-time.Since(b.first)); left > 0 {
		b.timer.Reset(left)
		return
	}
	c.flush()
}

func (c *Collector) flush() {
	c.batching.first = time.Time{}
	c.batching.timer.Stop()
	for _, s := range c.streams {
		c.describeNew(s)
		c.askEnds(s)
		c.probeShards(s)
	}
}

// queueExtraEnds asks for the ends that the last snapshot wanted though no position may come.
func (c *Collector) queueExtraEnds(s *stream) {
	for _, t := range s.topics {
		for i := range t.partitions {
			p := &t.partitions[i]
			if mayBeEmpty := p.end <= p.start.offset || p.recreated; !t.missing && (p.due.end || p.due.endIfEmpty && mayBeEmpty) {
				s.queue(&claim{origin: &origin{topic: t, round: c.round}, id: int32(i)})
			}
		}
	}
	if len(s.claimed) > 0 {
		c.arrived(c.round.reading == 0)
	}
}

// batch is one request for ends.
type batch struct {
	asked tick
	round uint64
}

func (c *Collector) askEnds(s *stream) {
	places, claims := make([]place, 0, s.claimedPartitions), make([]*claim, 0, s.claimedPartitions)
	for _, t := range s.claimed {
		t.claimed = false
		for i := range t.partitions {
			if p := &t.partitions[i]; p.claims != nil {
				places, claims, p.claims = append(places, place{t, int32(i)}), append(claims, p.claims), nil
			}
		}
	}
	if s.claimed, s.claimedPartitions = nil, 0; len(places) == 0 {
		return
	}
	b := &batch{asked: c.tick(), round: c.round.number}
	c.ask(s, places, func(int) int64 { return AtEnd }, func(answer Answer, arrived snapshot.Instant) {
		end := pairing{batch: b, end: answer.Offset, at: arrived, failure: answer.Err}
		if answer.Err == nil {
			end.doubt = c.noteEnd(places[answer.Query], answer.Offset, b, arrived)
		}
		for cl := claims[answer.Query]; cl != nil; cl = cl.next {
			if cl.awaited {
				cl.round.done()
			}
			if cl.feed != nil && int(cl.id) < len(cl.feed.rows) {
				c.pair(cl, end)
			}
		}
		claims[answer.Query] = nil
	}, func() {})
}

func (c *Collector) askStarts(s *stream, places []place) {
	if len(places) == 0 {
		return
	}
	rounds := make([]*round, len(places))
	for i, at := range places {
		rounds[i] = c.round.await(at.partition().slow)
	}
	c.ask(s, places, func(int) int64 { return AtStart }, func(answer Answer, _ snapshot.Instant) {
		rounds[answer.Query].done()
		if answer.Err == nil {
			c.noteStart(places[answer.Query], answer.Offset)
		}
	}, func() {})
}

// ask sends one query for each place. On the owner's goroutine it calls each exactly once for every query, then finished.
// An answer without an error has a usable offset, for a partition that still exists.
func (c *Collector) ask(s *stream, places []place, at func(int) int64, each func(Answer, snapshot.Instant), finished func()) {
	queries := make([]Query, len(places))
	for i, place := range places {
		queries[i] = Query{Topic: place.topic.name, Partition: place.id, At: at(i)}
	}
	started := time.Now()
	answered := make([]bool, len(places))
	deliver := func(answer Answer, arrived time.Time) {
		if answered[answer.Query] {
			return
		}
		answered[answer.Query] = true
		place, byTime := places[answer.Query], queries[answer.Query].At >= 0
		p := place.partition()
		switch {
		case p == nil:
			answer.Err = ErrNoSuchTopic
		case answer.Err == nil && answer.Offset < 0 && !byTime:
			answer.Err = snapshot.Faultf(snapshot.BadReply, "the broker gave no offset")
		}
		if answer.Err != nil {
			place.topic.troubled = true
			s.upstream.failed(answer.Err, "")
		} else {
			s.upstream.answered(nil)
		}
		if p != nil && !byTime {
			p.slow = c.isSlow(arrived.Sub(started), answer.Err)
		}
		each(answer, snapshot.At(arrived))
	}
	c.call(pairTimeout, func(ctx context.Context) func() {
		s.log.Offsets(ctx, queries, func(answers []Answer) {
			arrived := time.Now()
			c.post(func() {
				for _, answer := range answers {
					deliver(answer, arrived)
				}
			})
		})
		return func() {
			silence, now := snapshot.Faultf(snapshot.Timeout, "the partition's leader did not answer"), time.Now()
			for i := range places {
				deliver(Answer{Query: i, Err: silence}, now)
			}
			finished()
		}
	})
}
