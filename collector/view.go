package collector

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

var (
	errNotRead  = errors.New("not read yet")
	errNoReader = errors.New("nothing has reported a newer position")
)

// snapshot builds the round's result. It shares nothing with the collector that the collector will change.
func (c *Collector) snapshot() *snapshot.Snapshot {
	at := time.Now()
	now := snapshot.At(at)
	snap := &snapshot.Snapshot{
		Round: c.round.number, At: at, Interval: c.Interval, RoundDuration: at.Sub(c.round.started),
		Events: slices.Clone(c.events), DroppedPartitions: c.admit(now),
	}
	for _, s := range c.sources {
		snap.Consumers = slices.Grow(snap.Consumers, len(s.consumers))
		for _, k := range s.consumers {
			if k.stream != nil {
				k.stream.used = true
			}
			if view := c.viewConsumer(k, now); len(view.Topics) > 0 && view.DuplicateOf == "" {
				snap.Consumers = append(snap.Consumers, view)
			}
		}
	}
	slices.SortFunc(snap.Consumers, func(a, b snapshot.Consumer) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	})
	for key, s := range c.streams {
		if s.tidy(now); !s.used && !s.configured {
			delete(c.streams, key)
		}
		s.used = false
	}
	c.judgeUpstreams(at)
	snap.Upstreams = c.viewUpstreams()
	return snap
}

func (c *Collector) viewConsumer(k *consumer, now snapshot.Instant) snapshot.Consumer {
	view := snapshot.Consumer{ConsumerID: k.id(), Facts: k.facts(), Named: k.Named, Failures: k.failures}
	view.Topics = make([]snapshot.Topic, len(k.feeds))
	for i, f := range k.feeds {
		view.Topics[i] = c.viewFeed(f, now)
	}
	if len(k.feeds) > 0 {
		return view
	}
	// It has no topic. That is news if it should have, or if its topics could not be learned.
	problem := cmp.Or(k.Problem, k.failure)
	switch {
	case k.dropped && !k.Named:
		return view
	case k.dropped:
		problem = errDropped
	case k.Named && k.answered:
		problem = cmp.Or(problem, errors.New("the consumer has no position in any topic that is covered"))
	case k.Named:
	case k.answered || k.Topics != nil:
		return view
	case problem == nil && k.source.Kind() == snapshot.SourceGroup && !k.targetIsSlow():
		return view // Most such groups turn out to have no commit, and would flicker.
	}
	placeholder := snapshot.Topic{Totals: snapshot.Total(nil), Problem: cmp.Or(problem, errNotRead)}
	for i := range placeholder.Trend {
		placeholder.Trend[i] = float32(math.NaN())
	}
	view.Topics = append(view.Topics, placeholder)
	return view
}

func (k *consumer) targetIsSlow() bool {
	return slices.ContainsFunc(k.targets, func(t *target) bool { return t.busy })
}

func (c *Collector) viewFeed(f *feed, now snapshot.Instant) snapshot.Topic {
	view := snapshot.Topic{Name: f.topic.name, Counters: f.counters, Unassigned: f.unassigned, Retention: f.topic.retention}
	view.Produced = f.topic.produced
	if s := f.consumer.stream; s != nil && s.prober != nil {
		view.Partitions = c.viewShards(f, now)
	} else {
		view.Partitions = make([]snapshot.Partition, len(f.rows))
		for i := range f.rows {
			c.viewRow(&view.Partitions[i], f, int32(i), now)
		}
	}
	view.Totals = snapshot.Total(view.Partitions)
	if view.Problem = f.certainProblem(); len(view.Partitions) == 0 {
		view.Problem = f.problem(nil, errNotRead)
	}
	for i := range view.Partitions {
		p := &view.Partitions[i]
		if view.Problem == nil && p.State != snapshot.Fresh {
			view.Problem = p.Problem()
		}
		if p.Holder != nil {
			view.Via = max(view.Via, p.Holder.Via)
		}
	}
	latest := float32(math.NaN())
	if view.HasLag {
		latest = float32(view.Lag)
	} else if view.MaxLagSeconds != snapshot.Absent {
		latest = float32(view.MaxLagSeconds)
	}
	copy(f.trend[:], f.trend[1:])
	f.trend[len(f.trend)-1] = latest
	view.Trend = f.trend
	return view
}

// certainProblem is a fact that withdraws every reading of the feed at once.
func (f *feed) certainProblem() error {
	if f.consumer.Problem == nil && f.topic.missing {
		return ErrNoSuchTopic
	}
	return f.consumer.Problem
}

// problem is the best explanation for a reading that is not fresh, starting nearest to it.
func (f *feed) problem(from *target, otherwise error) error {
	k := f.consumer
	failure := k.failure
	if from != nil && !from.gone {
		failure = from.failure
	}
	var stream error
	if k.stream != nil {
		stream = k.stream.upstream.down()
	}
	return cmp.Or(f.certainProblem(), failure, f.topic.problem, stream, k.source.upstream.down(), otherwise)
}

func periodOf(h *snapshot.Holder) time.Duration {
	if h == nil {
		return 0
	}
	return h.Period
}

// state judges a reading by its age. period is that of a source which is slower than the rounds.
func (c *Collector) state(f *feed, at, now snapshot.Instant, period time.Duration) snapshot.State {
	switch age := now.Since(at); {
	case at == 0 || f.certainProblem() != nil || age > c.MaxAge+period:
		return snapshot.Unknown
	case age > c.freshFor+period:
		return snapshot.Stale
	}
	return snapshot.Fresh
}

func (c *Collector) viewRow(view *snapshot.Partition, f *feed, id int32, now snapshot.Instant) {
	r, p := &f.rows[id], &f.topic.partitions[id]
	*view = snapshot.Partition{
		ID: id, Leader: p.leader, Reading: r.Reading, Holder: r.holder,
		LagSeconds: snapshot.Absent, Stalled: snapshot.Absent, Headroom: snapshot.Absent,
	}
	otherwise := errNoReader
	if r.PositionAt == 0 {
		view.Reading = vacantReading(p, r.reported != 0)
		p.wanted.endIfEmpty, otherwise = true, snapshot.ErrNoPosition
		if r.reported != 0 {
			otherwise = errNotRead
		}
	}
	if !r.withdrawn || r.PositionAt == 0 {
		view.State = c.state(f, view.PositionAt, now, periodOf(r.holder))
	}
	problem := r.problem
	if view.State != snapshot.Fresh {
		p.wanted.end = p.wanted.end || r.PositionAt != 0
		problem = cmp.Or(f.certainProblem(), problem, f.problem(r.from, otherwise))
	} else if problem == nil && r.from != nil && !r.from.gone {
		problem = r.from.failure
	}
	if problem != nil {
		view.Rare = &snapshot.Rare{Problem: problem, LatestEnd: p.end, LatestEndAt: p.endAt}
	}
	if view.State != snapshot.Unknown {
		c.viewTimes(view, f, now)
	}
}

// vacantReading stands in for a consumer with no position: lag 0 if the partition holds nothing, and otherwise no reading.
func vacantReading(p *partition, hasPosition bool) snapshot.Reading {
	reading := snapshot.Reading{Position: snapshot.NoOffset, Replay: snapshot.NoOffset, Start: p.start.offset, End: p.end}
	if !hasPosition && p.end != snapshot.NoOffset && p.end == p.start.offset {
		reading.PositionAt, reading.EndAt = p.endAt, p.endAt
	}
	return reading
}
