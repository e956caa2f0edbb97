package collector

import (
	"context"
	"fmt"
	"sync"
	"time"

	"lag-exporter/snapshot"
)

const (
	// slotLease is how long a request counts against its source's limit, so that stuck ones cannot starve the healthy.
	slotLease = 100 * time.Millisecond
	// maxPartitionID keeps a wild reply from allocating rows without end.
	maxPartitionID = 1_000_000
)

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
	var queue []*read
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
				c.fetch(r, func() {})
			} else {
				queue = append(queue, r)
			}
		}
	}
	if len(queue) > 0 {
		c.calls.Go(func() { c.dispatch(s.slots, queue) })
	}
}

func (c *Collector) dispatch(slots chan struct{}, queue []*read) {
	for _, r := range queue {
		select {
		case slots <- struct{}{}:
		case <-c.ctx.Done():
			return
		}
		release := sync.OnceFunc(func() { <-slots })
		lease := time.AfterFunc(slotLease, release)
		c.fetch(r, func() {
			lease.Stop()
			release()
		})
	}
}

func (c *Collector) fetch(r *read, returned func()) {
	c.call(readTimeout, func(ctx context.Context) func() {
		started := time.Now()
		report, err := r.fetch(ctx)
		arrived := time.Now()
		returned()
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
	})
}

func (c *Collector) receive(r *read, report Report, err error) {
	k := r.consumer
	if r.target.gone || k.stream == nil {
		return
	}
	if err == nil {
		err = validate(report)
	}
	r.target.failure, k.failure = err, err
	if err != nil {
		k.source.upstream.failed(err, k.Name)
		return
	}
	if k.dropped {
		k.glance(report, r.at)
		return
	}
	stamp := c.tick()
	c.claimPositions(r, report.Positions, stamp)
	c.claimShards(r, report.Shards)
	if report.Complete {
		c.applyComplete(k, report.Assigned, stamp)
	}
	for _, event := range report.Events {
		c.record(k, event)
	}
}

func validate(report Report) error {
	for _, p := range report.Positions {
		if p.Partition < 0 || p.Partition > maxPartitionID {
			return &snapshot.Fault{Reason: snapshot.BadReply, Err: fmt.Errorf("partition %d of %q is not from 0 to %d", p.Partition, p.Topic, maxPartitionID)}
		}
	}
	return nil
}

func (c *Collector) claimPositions(r *read, positions []Position, stamp tick) {
	k := r.consumer
	if k.stream.log == nil {
		return
	}
	for rest := positions; len(rest) > 0; {
		n, rows := 0, 0
		for ; n < len(rest) && rest[n].Topic == rest[0].Topic; n++ {
			rows = max(rows, int(rest[n].Partition)+1)
		}
		if f := c.feed(k, rest[0].Topic); f != nil && c.grow(f, rows) {
			f.claim(r, rest[:n], stamp)
		}
		rest = rest[n:]
	}
	if k.dropped {
		k.wanted = max(k.wanted, len(positions))
	}
}

func (f *feed) claim(r *read, positions []Position, stamp tick) {
	f.reported = stamp
	from, claims := &origin{f.topic, f, r, r.round}, make([]claim, len(positions))
	for i, p := range positions {
		if p.Offset < 0 && p.Err == nil {
			continue
		}
		f.rows[p.Partition].reported = stamp
		if p.Err != nil {
			f.rows[p.Partition].problem = p.Err
		}
		if p.Err != nil || f.topic.missing {
			continue
		}
		replay := snapshot.NoOffset
		if p.Unpublished >= 0 && p.Unpublished <= p.Offset {
			replay = p.Offset - p.Unpublished
		}
		claims[i] = claim{origin: from, id: p.Partition, holder: p.Holder, offset: p.Offset, replay: replay}
		f.consumer.stream.queue(&claims[i])
	}
}

// applyComplete removes the topics and positions that a complete report, stamped on the others, did not have.
func (c *Collector) applyComplete(k *consumer, assigned []string, stamp tick) {
	k.answered = true
	for _, f := range k.feeds {
		f.unassigned = assigned != nil
	}
	for _, name := range assigned {
		if f := c.feed(k, name); f != nil {
			f.reported, f.unassigned = stamp, false
		}
	}
	c.keepFeeds(k, func(f *feed) bool { return f.reported == stamp || k.Topics != nil })
	for _, f := range k.feeds {
		needed := f.topic.count
		for i := range f.rows {
			if f.rows[i].reported == stamp {
				needed = max(needed, i+1)
			} else {
				f.rows[i] = row{}
			}
		}
		c.shrink(f, needed)
	}
}
