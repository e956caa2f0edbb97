package collector

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"lag-exporter/snapshot"
)

// workerLease is how long a request may hold up its worker, so that stuck ones cannot starve the healthy.
const workerLease = 100 * time.Millisecond

// read is one request for positions.
type read struct {
	consumer *consumer
	target   *target
	// fetch is copied here because the next listing replaces the target's.
	fetch func(context.Context) (Report, error)
	asked tick
	// round is the one that waits for it, or nil.
	round *round
	// at is when the positions arrived.
	at snapshot.Instant
}

// read asks the source's idle targets: all of them, or only those that a late listing has just made due.
func (c *Collector) read(s *source, all bool) {
	queue := &readQueue{}
	asked := c.tick()
	for _, k := range s.consumers {
		if k.stream == nil || k.Problem != nil || k.dropped && c.round.number%droppedReadEvery != 0 {
			continue
		}
		for _, t := range k.targets {
			wanted := t.due || all && !t.Once
			if t.due = false; !wanted || t.busy {
				continue
			}
			t.busy = true
			r := &read{consumer: k, target: t, fetch: t.Read, asked: asked, round: c.round.await(t.slow)}
			if r.round != nil {
				r.round.reading++
			}
			if t.slow {
				c.calls.Go(func() { c.post(c.fetch(r)) })
			} else {
				queue.reads = append(queue.reads, r)
			}
		}
	}
	// Consumers of one topic go together, so that they share a batch and its ends however long the queue is.
	slices.SortFunc(queue.reads, func(a, b *read) int { return cmp.Compare(a.consumer.firstTopic(), b.consumer.firstTopic()) })
	for range min(s.workers, len(queue.reads)) {
		c.calls.Go(func() { c.work(queue) })
	}
}

func (k *consumer) firstTopic() uint64 {
	if len(k.feeds) == 0 {
		return 0
	}
	return k.feeds[0].topic.turn
}

type readQueue struct {
	reads []*read
	taken atomic.Int64
}

// next is nil once all are taken.
func (q *readQueue) next() *read {
	if i := int(q.taken.Add(1)) - 1; i < len(q.reads) {
		return q.reads[i]
	}
	return nil
}

// work makes one read after another. If one outlasts the lease, another worker takes over and this one ends with it.
func (c *Collector) work(queue *readQueue) {
	for r := queue.next(); r != nil && c.ctx.Err() == nil; r = queue.next() {
		c.calls.Add(1)
		successor := time.AfterFunc(workerLease, func() {
			defer c.calls.Done()
			c.work(queue)
		})
		apply := c.fetch(r)
		inTime := successor.Stop()
		if c.post(apply); !inTime {
			return
		}
		c.calls.Done()
	}
}

// fetch makes the request, and returns what the owner is to do with the answer.
func (c *Collector) fetch(r *read) (apply func()) {
	ctx, cancel := context.WithTimeout(c.ctx, readTimeout)
	defer cancel()
	started := time.Now()
	report, err := r.fetch(ctx)
	arrived := time.Now()
	return func() {
		r.at = snapshot.At(arrived)
		r.target.busy, r.target.slow = false, c.isSlow(arrived.Sub(started), err)
		c.receive(r, report, err)
		if r.round != nil {
			r.round.reading--
			r.round.done()
		}
		c.arrived(r.round != nil && r.round.reading == 0)
	}
}
