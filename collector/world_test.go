package collector_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sort"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

const interval = 15 * time.Second

var errDown = errors.New("connection refused")

// fault is how a call goes wrong. The zero fault answers at once.
type fault struct {
	delay time.Duration
	err   error
}

const forever = time.Hour

func (f fault) apply(ctx context.Context) error {
	if f.delay == 0 {
		// Timers that are due at once, in several goroutines of a bubble, crash the race detector.
		return f.err
	}
	select {
	case <-time.After(f.delay):
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// world is a Kafka cluster and a source, in memory, with a collector that watches them. It lives in a synctest bubble.
// A test changes it only between rounds, when every goroutine is blocked; mu orders the calls among themselves.
type world struct {
	t  *testing.T
	mu sync.Mutex

	// source is the world itself unless a test wraps it.
	source    collector.Source
	topics    map[string]*memoryTopic
	consumers map[string]*memoryConsumer
	// Partition p is led by broker p%3.
	brokers            [3]fault
	metadata, listing  fault
	partialListing     bool
	readDenied         bool
	events             []snapshot.Event
	queries, gapChecks map[int64]int

	logs      bytes.Buffer
	snapshots chan *snapshot.Snapshot
}

type memoryTopic struct {
	id         string
	retention  snapshot.Retention
	partitions []*memoryPartition
}

type memoryPartition struct {
	start, end int64
	// rate adds records each second, from since on.
	rate  int64
	since time.Time
	// records are the survivors that a query by time can find.
	records []record
	// markersFrom is the first offset of a tail that holds only markers, if above 0.
	markersFrom int64
}

type record struct {
	offset int64
	stamp  time.Time
}

func (p *memoryPartition) endNow() int64 {
	return p.end + p.rate*time.Since(p.since).Milliseconds()/1000
}

func (p *memoryPartition) append(n int, stamp time.Time) {
	for range n {
		p.records = append(p.records, record{p.end, stamp})
		p.end++
	}
}

type memoryConsumer struct {
	collector.Consumer
	facts   snapshot.Facts
	targets []*memoryTarget
}

type memoryTarget struct {
	fault
	id     string
	once   bool
	reads  int
	report func() collector.Report
}

func inBubble(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		test(&world{
			t: t, topics: map[string]*memoryTopic{}, consumers: map[string]*memoryConsumer{},
			queries: map[int64]int{}, gapChecks: map[int64]int{}, snapshots: make(chan *snapshot.Snapshot, 1<<16),
		})
	})
}

// topic adds one with the given ends.
func (w *world) topic(name string, ends ...int64) []*memoryPartition {
	t := &memoryTopic{id: name + time.Now().String(), retention: snapshot.Retention{Known: true}}
	for _, end := range ends {
		t.partitions = append(t.partitions, &memoryPartition{end: end, since: time.Now()})
	}
	w.topics[name] = t
	return t.partitions
}

func (w *world) consumer(name string) *memoryConsumer {
	if w.consumers[name] == nil {
		w.consumers[name] = &memoryConsumer{Consumer: collector.Consumer{Name: name, Stream: cluster{w}}}
	}
	return w.consumers[name]
}

// positions reports offsets by partition. A negative one is no position.
func positions(topic string, holder *snapshot.Holder, offsets ...int64) []collector.Position {
	var all []collector.Position
	for i, offset := range offsets {
		if offset >= 0 {
			all = append(all, collector.Position{Topic: topic, Partition: int32(i), Offset: offset, Holder: holder})
		}
	}
	return all
}

// commit sets a group's offsets.
func (w *world) commit(group, topic string, offsets ...int64) *memoryTarget {
	t := w.target(group, group)
	t.report = func() collector.Report {
		return collector.Report{Positions: positions(topic, &snapshot.Holder{Via: snapshot.ViaCommit}, offsets...), Complete: true}
	}
	return t
}

// task sets the offsets of a supervisor's task, which would replay from replay.
func (w *world) task(supervisor, id, topic string, replay int64, offsets ...int64) *memoryTarget {
	t := w.target(supervisor, id)
	t.report = func() collector.Report {
		all := positions(topic, &snapshot.Holder{Name: id, Via: snapshot.ViaTask}, offsets...)
		for i := range all {
			all[i].Unpublished = all[i].Offset - replay
		}
		return collector.Report{Positions: all}
	}
	return t
}

func (w *world) target(consumer, id string) *memoryTarget {
	k := w.consumer(consumer)
	if i := slices.IndexFunc(k.targets, func(t *memoryTarget) bool { return t.id == id }); i >= 0 {
		return k.targets[i]
	}
	k.targets = append(k.targets, &memoryTarget{id: id})
	return k.targets[len(k.targets)-1]
}

func (w *world) endTask(supervisor, id string) {
	k := w.consumer(supervisor)
	k.targets = slices.DeleteFunc(k.targets, func(t *memoryTarget) bool { return t.id == id })
}

func (w *world) Kind() snapshot.Source { return snapshot.SourceGroup }
func (w *world) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Druid, Name: "source"}
}

func locked[T any](w *world, f func() T) T {
	w.mu.Lock()
	defer w.mu.Unlock()
	return f()
}

func (w *world) Discover(ctx context.Context) (collector.Listing, error) {
	if err := locked(w, func() fault { return w.listing }).apply(ctx); err != nil {
		return collector.Listing{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	listing := collector.Listing{Complete: !w.partialListing, Events: w.events}
	w.events = nil
	for _, name := range slices.Sorted(maps.Keys(w.consumers)) {
		k := w.consumers[name]
		listed, facts := k.Consumer, k.facts
		listed.Facts = func() snapshot.Facts { return facts }
		for _, t := range k.targets {
			listed.Targets = append(listed.Targets, collector.Target{ID: t.id, Once: t.once, Read: func(ctx context.Context) (collector.Report, error) {
				if err := locked(w, func() fault { t.reads++; return t.fault }).apply(ctx); err != nil {
					return collector.Report{}, err
				}
				return locked(w, func() collector.Report { return t.report() }), nil
			}})
		}
		listing.Consumers = append(listing.Consumers, listed)
	}
	return listing, nil
}

type cluster struct{ *world }

func (cluster) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Kafka, Name: "main"}
}

func (c cluster) Describe(ctx context.Context, names []string) ([]collector.Topic, error) {
	if err := locked(c.world, func() fault { return c.metadata }).apply(ctx); err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var topics []collector.Topic
	for _, name := range names {
		described := collector.Topic{Name: name, Err: collector.ErrNoSuchTopic}
		if t := c.topics[name]; t != nil {
			described = collector.Topic{Name: name, ID: t.id, Retention: t.retention}
			for i := range t.partitions {
				described.Leaders = append(described.Leaders, int32(i%3))
			}
		}
		topics = append(topics, described)
	}
	return topics, nil
}

func (c cluster) Offsets(ctx context.Context, queries []collector.Query, answer func([]collector.Answer)) {
	var brokers sync.WaitGroup
	defer brokers.Wait()
	for broker, fault := range locked(c.world, func() [3]fault { return c.brokers }) {
		brokers.Go(func() {
			// The offsets are those at the time of asking, which is the worst case for a pair.
			var answers []collector.Answer
			for i, q := range queries {
				if int(q.Partition)%3 == broker {
					answers = append(answers, locked(c.world, func() collector.Answer { return c.answer(i, q, fault.err) }))
				}
			}
			if len(answers) > 0 && !errors.Is(fault.apply(ctx), context.DeadlineExceeded) {
				answer(answers)
			}
		})
	}
}

func (c cluster) answer(i int, q collector.Query, err error) collector.Answer {
	c.queries[min(q.At, 0)]++
	t := c.topics[q.Topic]
	if t == nil || int(q.Partition) >= len(t.partitions) {
		return collector.Answer{Query: i, Err: errors.New("unknown topic or partition")}
	}
	a, p := collector.Answer{Query: i, Err: err, Offset: snapshot.NoOffset}, t.partitions[q.Partition]
	switch q.At {
	case collector.AtEnd:
		a.Offset = p.endNow()
	case collector.AtStart:
		a.Offset = p.start
	default:
		at := sort.Search(len(p.records), func(i int) bool { return p.records[i].offset >= p.start && p.records[i].stamp.UnixMilli() >= q.At })
		if at < len(p.records) {
			a.Offset, a.Timestamp = p.records[at].offset, p.records[at].stamp.UnixMilli()
		}
	}
	return a
}

func (c cluster) OnlyMarkers(_ context.Context, topic string, partition int32, from, _ int64) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gapChecks[from]++
	if c.readDenied {
		return false, snapshot.Faultf(snapshot.Authorization, "no Read ACL")
	}
	p := c.topics[topic].partitions[partition]
	return p.markersFrom > 0 && from >= p.markersFrom, nil
}

// start runs the collector until the test ends. From here on the test holds mu, except while it waits for rounds.
func (w *world) start(change ...func(*collector.Options)) {
	options := collector.Options{
		Interval: interval, MaxAge: 10 * time.Minute, MaxPartitions: 100_000, TimestampLookups: true,
		Log: slog.New(slog.NewTextHandler(logWriter{w}, nil)),
	}
	for _, f := range change {
		f(&options)
	}
	if w.source == nil {
		w.source = w
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	w.mu.Lock()
	running.Go(func() { collector.New(options, w.source).Run(ctx, func(s *snapshot.Snapshot) { w.snapshots <- s }) })
	w.t.Cleanup(func() {
		stop()
		w.mu.Unlock()
		running.Wait()
	})
}

type logWriter struct{ *world }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(line)
}

// rounds lets n rounds pass and returns the last snapshot.
func (w *world) rounds(n int) (last *snapshot.Snapshot) {
	w.mu.Unlock()
	defer w.mu.Lock()
	for range n {
		last = <-w.snapshots
	}
	synctest.Wait()
	return last
}

// after lets n rounds pass and returns a consumer's only topic.
func (w *world) after(n int, consumer string) snapshot.Topic {
	w.t.Helper()
	k := find(w.rounds(n), consumer)
	if k == nil || len(k.Topics) != 1 {
		w.t.Fatalf("want %s with one topic, got %+v", consumer, k)
	}
	return k.Topics[0]
}

func find(s *snapshot.Snapshot, consumer string) *snapshot.Consumer {
	if i := slices.IndexFunc(s.Consumers, func(c snapshot.Consumer) bool { return c.Name == consumer }); i >= 0 {
		return &s.Consumers[i]
	}
	return nil
}

func upstream(s *snapshot.Snapshot, system snapshot.System) snapshot.Upstream {
	return s.Upstreams[slices.IndexFunc(s.Upstreams, func(u snapshot.Upstream) bool { return u.System == system })]
}

func want[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func between[T ~int64 | ~float32 | ~int](w *world, what string, got, low, high T) {
	w.t.Helper()
	if got < low || got > high {
		w.t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// states is the count of fresh, stale and unknown partitions.
func states(t snapshot.Topic) [3]int { return [3]int{t.Fresh, t.Stale, t.Unknown} }

type anomalies = [snapshot.AnomalyKinds]uint32
