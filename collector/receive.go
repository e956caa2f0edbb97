package collector

import (
	"fmt"

	"lag-exporter/snapshot"
)

// maxPartitionID keeps a wild reply from allocating rows without end.
const maxPartitionID = 1_000_000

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
