// Package collector runs the rounds: it asks sources for positions and streams for ends, pairs them, and publishes snapshots.
//
// One goroutine, in Run, owns all state. Every call to a source or stream runs in a goroutine of its own, which hands
// back a function for the owner to run. So there are no locks, and the order in which the owner saw things is the order
// that the rules are judged by.
package collector

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"lag-exporter/snapshot"
)

const (
	// longestWait is how long a round waits for the slow.
	longestWait = 2 * time.Second
	// readTimeout bounds a listing or a position request, which may outlive its round.
	readTimeout = 12 * time.Second
	// pairTimeout is the longest that an end may arrive after its position: the gap overstates lag by that much traffic.
	pairTimeout = 5 * time.Second
	// The first rounds follow each other quickly, since lost, ahead and lag in seconds each need a second one.
	warmUpRounds   = 3
	warmUpInterval = 3 * time.Second
)

// Options configure a Collector.
type Options struct {
	Interval time.Duration
	// MaxAge is the age at which a carried reading's lag is withdrawn.
	MaxAge        time.Duration
	MaxPartitions int
	// TimestampLookups allows queries by time, for positions older than what the collector has watched.
	TimestampLookups bool
	Scope            Scope
	// Streams are watched as upstreams even while nothing consumes from them.
	Streams []Stream
	Log     *slog.Logger
}

// Collector polls sources. Run is its only method that may be called once it runs.
type Collector struct {
	Options
	// wait is how long a round lasts at most, and freshFor how long a reading stays fresh.
	wait, freshFor time.Duration

	ctx   context.Context
	calls sync.WaitGroup
	inbox chan func()

	sources   []*source
	streams   map[Stream]*stream
	upstreams map[snapshot.UpstreamID]*upstream
	events    []snapshot.Event
	// rows counts consumer-partitions, for the cap.
	rows int

	round    *round
	batching batching
	started  time.Time
	lastTick tick
}

// New makes a collector that has called nothing yet.
func New(options Options, sources ...Source) *Collector {
	c := &Collector{
		Options:   options,
		wait:      min(longestWait, options.Interval*4/5),
		freshFor:  max(3*options.Interval, 3*time.Second),
		inbox:     make(chan func(), 256),
		streams:   map[Stream]*stream{},
		upstreams: map[snapshot.UpstreamID]*upstream{},
		round:     &round{phase: published},
		started:   time.Now(),
	}
	for _, s := range sources {
		c.sources = append(c.sources, newSource(s, c.upstream(s.Upstream())))
	}
	for _, s := range options.Streams {
		c.stream(s).configured = true
	}
	return c
}

// Empty is the snapshot to serve until the first round ends.
func (c *Collector) Empty() *snapshot.Snapshot {
	return &snapshot.Snapshot{At: c.started, Interval: c.Interval, Upstreams: c.viewUpstreams()}
}

// round is the state of one round. Results that outlive it still count it down, which then harms nothing.
type round struct {
	number  uint64
	started time.Time
	phase   phase
	// waiting counts the results that the round waits for, and reading the position requests among them.
	waiting, reading int
}

type phase uint8

const (
	// preparing reads listings, metadata and log starts, which should all come before positions.
	preparing phase = iota
	reading
	published
)

// await makes the round wait for one more result, unless it is known to be slow. It returns the round to call done on.
func (r *round) await(slow bool) *round {
	if slow || r == nil || r.phase == published {
		return nil
	}
	r.waiting++
	return r
}

func (r *round) done() {
	if r != nil {
		r.waiting--
	}
}

// Run polls until ctx ends, and returns once every call has. publish is called on the goroutine that owns the state,
// so it must be quick.
func (c *Collector) Run(ctx context.Context, publish func(*snapshot.Snapshot)) {
	c.ctx = ctx
	defer c.calls.Wait()
	due := time.Now()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	c.batching.timer = time.NewTimer(time.Hour)
	defer c.batching.timer.Stop()
	for {
		expired := false
		select {
		case <-ctx.Done():
			return
		case apply := <-c.inbox:
			apply()
		case <-c.batching.timer.C:
			c.flushIfDue()
		case <-alarm.C:
			expired = true
		}
		if ctx.Err() != nil {
			return // What fails now fails because of the stop, and is not news.
		}
		if c.round.phase == published && expired {
			c.prepare()
			alarm.Reset(c.wait / 2)
			expired = false
		}
		if c.round.phase == preparing && (expired || c.round.waiting == 0) {
			c.readAll()
			alarm.Reset(c.wait - time.Since(c.round.started))
			expired = false
		}
		if c.round.phase == reading && (expired || c.round.waiting == 0) {
			c.round.phase = published
			publish(c.snapshot())
			c.investigate()
			due = c.nextRound(due)
			alarm.Reset(time.Until(due))
		}
	}
}

func (c *Collector) nextRound(last time.Time) time.Time {
	gap := c.Interval
	if c.round.number < warmUpRounds {
		gap = min(gap, warmUpInterval)
	}
	// After a pause of the process, rounds are not made up for.
	if next := last.Add(gap); time.Until(next) > 0 {
		return next
	}
	return time.Now()
}

func (c *Collector) prepare() {
	c.round = &round{number: c.round.number + 1, started: time.Now()}
	for _, s := range c.sources {
		c.discover(s)
	}
	for _, s := range c.streams {
		c.sweep(s)
	}
}

func (c *Collector) readAll() {
	c.round.phase = reading
	for _, s := range c.sources {
		c.read(s, true)
	}
	for _, s := range c.streams {
		c.queueExtraEnds(s)
	}
}

// call runs work in its own goroutine, and then what work returns on the owner's.
func (c *Collector) call(timeout time.Duration, work func(context.Context) (apply func())) {
	c.calls.Go(func() {
		ctx, cancel := context.WithTimeout(c.ctx, timeout)
		defer cancel()
		c.post(work(ctx))
	})
}

func (c *Collector) post(apply func()) {
	select {
	case c.inbox <- apply:
	case <-c.ctx.Done():
	}
}

// isSlow judges a finished call: the next one like it is not waited for.
func (c *Collector) isSlow(took time.Duration, err error) bool {
	return took >= c.wait || snapshot.ReasonOf(err) == snapshot.Timeout
}

// tick orders what the owner sees. It is the time since the start, but never repeats and never steps back.
type tick time.Duration

func (c *Collector) tick() tick {
	c.lastTick = max(c.lastTick+1, tick(time.Since(c.started)))
	return c.lastTick
}
