package collector

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

// stream is the state of one cluster. One of log and prober is set.
type stream struct {
	Stream
	log        Log
	prober     Prober
	upstream   *upstream
	configured bool
	used       bool
	topics     map[string]*topic
	// topicsSeen deals topics their turn in the sweep.
	topicsSeen uint64

	describing, slow bool
	// The topics with claims, and the shards with offers, wait for the next batch.
	claimed           []*topic
	claimedPartitions int
	offers            []*shard

	search search
	gaps   []gap
	// checking counts the goroutines that are looking for markers.
	checking int
}

func (c *Collector) stream(s Stream) *stream {
	if c.streams[s] == nil {
		state := &stream{Stream: s, upstream: c.upstream(s.Upstream()), topics: map[string]*topic{}}
		state.log, _ = s.(Log)
		state.prober, _ = s.(Prober)
		c.streams[s] = state
	}
	return c.streams[s]
}

// topic is what all the consumers of a topic share.
type topic struct {
	name  string
	feeds []*feed
	turn  uint64
	// described is set once metadata has been asked for, and troubled while it should be asked for again.
	described, troubled bool
	missing, claimed    bool
	problem             error
	id                  string
	retention           snapshot.Retention
	// count is the number of partitions in the metadata. A position may run ahead of it.
	count      int
	partitions []partition
	shards     map[string]bool
	produced   int64
	// readDenied is set once a look for markers was refused.
	readDenied bool
}

// topic finds or adds a topic. A consumer without a stream gets one of its own, which is never measured.
func (s *stream) topic(name string) *topic {
	if s == nil {
		return &topic{name: name}
	}
	if s.topics[name] == nil {
		s.topicsSeen++
		s.topics[name] = &topic{name: name, turn: s.topicsSeen}
	}
	return s.topics[name]
}

func (t *topic) grow(n int) {
	t.partitions = slices.Grow(t.partitions, max(n-len(t.partitions), 0))
	for len(t.partitions) < n {
		t.partitions = append(t.partitions, newPartition())
	}
	t.troubled = t.troubled || n > t.count
}

// Metadata and log starts rarely change, and cost as much to read as ends do. So a round reads those of about
// sweepPartitions, but goes round the whole cluster in longestSweep rounds. Whatever looks wrong or close is read every round.
const (
	sweepPartitions = 1000
	longestSweep    = 8
)

func (c *Collector) sweep(s *stream) {
	total := 0
	for _, t := range s.topics {
		total += len(t.partitions)
	}
	rounds := uint64(min(total/sweepPartitions+1, longestSweep))
	var due []*topic
	var starts []place
	for _, t := range s.topics {
		itsTurn := (t.turn+c.round.number)%rounds == 0
		if itsTurn || t.troubled || !t.described {
			due = append(due, t)
		}
		for i := range t.partitions {
			if p := &t.partitions[i]; !t.missing && (itsTurn || p.due.start || p.start.offset == snapshot.NoOffset) {
				starts = append(starts, place{t, int32(i)})
			}
		}
	}
	c.describe(s, due)
	c.askStarts(s, starts)
}

// describeNew asks about the topics that first appeared in this round.
func (c *Collector) describeNew(s *stream) {
	var due []*topic
	for _, t := range s.topics {
		if !t.described {
			due = append(due, t)
		}
	}
	if len(due) > 0 {
		c.describe(s, due)
	}
}

func (c *Collector) describe(s *stream, due []*topic) {
	if s.describing {
		return
	}
	s.describing = true
	names := make([]string, len(due))
	for i, t := range due {
		names[i], t.described, t.troubled = t.name, true, true
	}
	round := c.round.await(s.slow)
	c.call(pairTimeout, func(ctx context.Context) func() {
		started := time.Now()
		topics, err := s.Describe(ctx, names)
		took := time.Since(started)
		return func() {
			s.describing, s.slow = false, c.isSlow(took, err)
			s.upstream.answered(err)
			for _, metadata := range topics {
				if t := s.topics[metadata.Name]; t != nil {
					c.applyMetadata(s, t, metadata)
				}
			}
			c.describeNew(s)
			round.done()
		}
	})
}

func (c *Collector) applyMetadata(s *stream, t *topic, metadata Topic) {
	if t.problem = metadata.Err; errors.Is(metadata.Err, ErrNoSuchTopic) {
		t.missing = true
		for _, f := range t.feeds {
			for i := range f.rows {
				f.rows[i].withdrawn = true
			}
		}
		return
	} else if metadata.Err != nil {
		s.upstream.failed(metadata.Err, "")
		return
	}
	recreated := t.id != "" && metadata.ID != "" && t.id != metadata.ID
	if metadata.ID != "" {
		t.id = metadata.ID
	}
	if metadata.Retention.Known || recreated {
		t.retention = metadata.Retention
	}
	t.shards = metadata.Shards
	if recreated || t.missing {
		t.count = len(metadata.Leaders)
		for _, f := range t.feeds {
			c.shrink(f, t.count)
		}
		t.partitions = t.partitions[:min(t.count, len(t.partitions))]
	}
	// A broker whose metadata trails may list too few partitions, so only a new topic has fewer.
	t.count = max(t.count, len(metadata.Leaders))
	t.missing, t.troubled = false, false
	t.grow(t.count)
	for i, leader := range metadata.Leaders {
		p := &t.partitions[i]
		if recreated && !p.cutSinceMetadata {
			p.recreated, p.endSeen = true, c.tick()
		}
		p.leader, p.cutSinceMetadata = leader, false
	}
	// The cap may remove feeds from the list.
	for _, f := range slices.Clone(t.feeds) {
		if !f.consumer.dropped {
			c.grow(f, t.count)
		}
	}
}

// tidy runs after a snapshot, whose rows have said what they need of each partition.
func (s *stream) tidy(now snapshot.Instant) {
	for name, t := range s.topics {
		if len(t.feeds) == 0 {
			delete(s.topics, name)
		}
		for i := range t.partitions {
			p := &t.partitions[i]
			p.timeline.Trim(now, snapshot.Needs{Position: p.lowestPosition, Replay: p.lowestReplay, Coarse: t.replaySlack()})
			p.lowestPosition, p.lowestReplay = math.MaxInt64, math.MaxInt64
			p.due, p.wanted = p.wanted, extraReads{}
		}
	}
}

// replaySlack is how closely a replay position is dated: it only feeds headroom, which is measured against retention.
func (t *topic) replaySlack() time.Duration {
	if t.retention.Time == 0 {
		return time.Hour
	}
	return t.retention.Time / 200
}
