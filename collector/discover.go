package collector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

type source struct {
	Source
	upstream  *upstream
	consumers map[string]*consumer
	// workers limits the position requests that are young; see work.
	workers    int
	busy, slow bool
}

func newSource(s Source, u *upstream) *source {
	u.Unlisted = errors.New("the consumers have not been listed yet")
	workers := 128
	if s.Kind() == snapshot.SourceGroup {
		workers = 32 // Each waiting call to librdkafka holds a thread.
	}
	return &source{Source: s, upstream: u, consumers: map[string]*consumer{}, workers: workers}
}

type consumer struct {
	// Consumer is its latest listing, with the topics sorted.
	Consumer
	source   *source
	stream   *stream
	targets  []*target
	listedIn uint64
	// feeds are sorted by topic.
	feeds []*feed
	// answered is set by a complete report. Until then, having no topic means not knowing them.
	answered bool
	// failure is the last failed read, until any succeeds.
	failure  error
	failures [snapshot.FailureKinds]uint64
	movedAt  snapshot.Instant
	admission
}

func (k *consumer) id() snapshot.ConsumerID {
	id := snapshot.ConsumerID{Source: k.source.Kind(), Name: k.Name, Cluster: snapshot.UnknownCluster}
	if k.stream != nil {
		id.Cluster = k.stream.upstream.Name
	}
	return id
}

// mayHave is false for a topic that the listing rules out.
func (k *consumer) mayHave(topic string) bool {
	_, listed := slices.BinarySearch(k.Topics, topic)
	return listed || k.Topics == nil
}

func (k *consumer) facts() snapshot.Facts {
	if k.Facts == nil {
		return snapshot.Facts{}
	}
	return k.Facts()
}

type target struct {
	Target
	// due is set until its first read, and for a Once target again by each listing.
	due, busy, slow bool
	// gone is set when no listing holds it any more. What it still says is ignored.
	gone    bool
	failure error
}

func (c *Collector) discover(s *source) {
	if s.busy {
		return
	}
	s.busy = true
	round := c.round.await(s.slow)
	c.call(readTimeout, func(ctx context.Context) func() {
		started := time.Now()
		listing, err := s.Discover(ctx)
		took := time.Since(started)
		return func() {
			s.busy, s.slow = false, c.isSlow(took, err)
			s.upstream.answered(err)
			s.upstream.failed(listing.Problem, "")
			if s.upstream.Unlisted = cmp.Or(err, listing.Problem); s.upstream.Unlisted == nil && !listing.Complete {
				s.upstream.Unlisted = errors.New("the list of consumers may not be complete")
			}
			c.applyListing(s, listing, listing.Complete && err == nil)
			if c.round.phase != preparing {
				c.read(s, false)
			}
			round.done()
		}
	})
}

func (c *Collector) applyListing(s *source, listing Listing, complete bool) {
	stamp := uint64(c.tick())
	for _, listed := range listing.Consumers {
		k := s.consumers[listed.Name]
		if k == nil {
			k = &consumer{source: s}
			s.consumers[listed.Name] = k
		}
		k.listedIn = stamp
		c.update(k, listed)
	}
	for _, event := range listing.Events {
		if k := s.consumers[event.Consumer.Name]; k != nil {
			c.record(k, event)
		}
	}
	for name, k := range s.consumers {
		if complete && k.listedIn != stamp {
			k.setTargets(nil)
			c.keepFeeds(k, none)
			delete(s.consumers, name)
		}
	}
}

func (c *Collector) update(k *consumer, listed Consumer) {
	if listed.Stream == nil && listed.Problem != nil {
		// A consumer that went missing keeps its series, unknown, under the labels that its alerts already have.
		listed.Stream = k.Stream
	}
	if listed.Stream != k.Stream {
		c.keepFeeds(k, none)
		k.stream, k.answered = nil, false
		if listed.Stream != nil {
			k.stream = c.stream(listed.Stream)
		}
	}
	if listed.Problem != nil && (k.Problem == nil || k.Problem.Error() != listed.Problem.Error()) {
		c.Log.Warn("lag is unknown", "source", k.source.Kind(), "consumer", listed.Name, "err", listed.Problem)
	}
	k.Consumer = listed
	k.setTargets(listed.Targets)
	if listed.Topics != nil {
		k.Topics = slices.Clone(listed.Topics)
		slices.Sort(k.Topics)
		c.keepFeeds(k, func(f *feed) bool { return k.mayHave(f.topic.name) })
		for _, name := range listed.Topics {
			c.feed(k, name)
		}
	}
}

func (k *consumer) setTargets(listed []Target) {
	if !slices.EqualFunc(k.targets, listed, func(old *target, t Target) bool { return old.ID == t.ID }) {
		known := make(map[string]*target, len(k.targets))
		for _, old := range k.targets {
			old.gone, known[old.ID] = true, old
		}
		k.targets = make([]*target, len(listed))
		for i, t := range listed {
			if k.targets[i] = known[t.ID]; k.targets[i] == nil {
				k.targets[i] = &target{due: true}
			}
		}
	}
	for i, t := range k.targets {
		t.Target, t.gone = listed[i], false
		t.due = t.due || t.Once
	}
}
