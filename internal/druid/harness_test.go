package druid_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/druid"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/snapshot"
)

const (
	patience = 60 * time.Second
	api      = "GET /druid/indexer/v1/"
	chat     = "GET /druid/worker/v1/chat/{id}/"
)

type offsets = fakedruid.Offsets

// namedStream is a stream that is only compared.
type namedStream string

func (n namedStream) Upstream() snapshot.UpstreamID { return snapshot.UpstreamID{Name: string(n)} }

func (namedStream) Describe(context.Context, []string) ([]collector.Topic, error) { return nil, nil }

func namedStreams() druid.Streams {
	return druid.Streams{
		Match: func(_ context.Context, bootstrap []string, plaintext bool) (collector.Stream, error) {
			if !plaintext {
				return nil, fmt.Errorf("%v need credentials", bootstrap)
			}
			return namedStream(strings.Join(bootstrap, "+")), nil
		},
		Named: func(name string) (collector.Stream, error) {
			if name != "east" {
				return nil, fmt.Errorf("no cluster is named %q", name)
			}
			return namedStream(name), nil
		},
		Kinesis: func(endpoint string) (collector.Stream, error) { return namedStream(endpoint), nil },
	}
}

// driver plays the collector, one round at a time, against the fake.
type driver struct {
	*fakedruid.Cluster
	t      *testing.T
	source *druid.Source
	events []snapshot.Event
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startFake(t testing.TB, options fakedruid.Options) *fakedruid.Cluster {
	fake, err := fakedruid.Start(options)
	must(t, err)
	t.Cleanup(fake.Close)
	return fake
}

// start makes the test parallel, and gives it a plain cluster.
func start(t *testing.T) *driver {
	t.Parallel()
	return drive(t, startFake(t, fakedruid.Options{}), config.Druid{})
}

func drive(t *testing.T, fake *fakedruid.Cluster, cfg config.Druid) *driver {
	return driveWith(t, fake, cfg, collector.Scope{}, namedStreams())
}

func driveWith(t *testing.T, fake *fakedruid.Cluster, cfg config.Druid, scope collector.Scope, streams druid.Streams) *driver {
	if cfg.URL == nil {
		cfg.URL = config.List{fake.URL}
	}
	source, err := druid.New(cfg, scope, 10*time.Millisecond, streams, slog.New(slog.DiscardHandler))
	must(t, err)
	time.Sleep(2 * time.Millisecond) // Druid's times end at the millisecond, and what follows must come after the start.
	return &driver{Cluster: fake, t: t, source: source}
}

// submit adds a supervisor that reads the topic of its own name.
func submit(fake interface {
	Submit(fakedruid.Spec) *fakedruid.Supervisor
}, id string,
) *fakedruid.Supervisor {
	return fake.Submit(fakedruid.Spec{ID: id, Topic: id, Bootstrap: "kafka:9092"})
}

// view is what one round gave.
type view struct {
	collector.Listing
	err       error
	consumers map[string]*result
}

type result struct {
	collector.Consumer
	facts snapshot.Facts
	// positions has the highest for each "topic:partition".
	positions map[string]collector.Position
	shards    []collector.ShardPosition
	errors    []error
}

// of is never nil.
func (v view) of(name string) *result {
	if found := v.consumers[name]; found != nil {
		return found
	}
	return &result{}
}

func (r *result) at(want offsets) bool {
	return maps.EqualFunc(r.positions, want, func(p collector.Position, offset int64) bool { return p.Offset == offset })
}

func (r *result) replaysFrom(want offsets) bool {
	return maps.EqualFunc(r.positions, want, func(p collector.Position, offset int64) bool {
		return p.Unpublished >= 0 && p.Offset-p.Unpublished == offset
	})
}

func (r *result) tasks() snapshot.Supervisor {
	if r.facts.Supervisor == nil {
		return snapshot.Supervisor{}
	}
	return *r.facts.Supervisor
}

func (r *result) take(report collector.Report, err error) {
	if err != nil {
		r.errors = append(r.errors, err)
	}
	for _, p := range report.Positions {
		key := fmt.Sprintf("%s:%d", p.Topic, p.Partition)
		if old, has := r.positions[key]; !has || p.Offset > old.Offset {
			r.positions[key] = p
		}
	}
	r.shards = append(r.shards, report.Shards...)
}

func (v view) String() string {
	text := fmt.Sprintf("error %v, problem %v, complete %v", v.err, v.Problem, v.Complete)
	for name, r := range v.consumers {
		text += fmt.Sprintf("\n%s: stream %v, topics %v, problem %v, %+v %+v, positions %+v, shards %+v, errors %v",
			name, r.Stream, r.Topics, r.Problem, r.facts, r.tasks(), r.positions, r.shards, r.errors)
	}
	return text
}

func (d *driver) round() view { return d.roundWithin(patience) }

func (d *driver) roundWithin(limit time.Duration) view {
	ctx, cancel := context.WithTimeout(d.t.Context(), limit)
	defer cancel()
	v := view{consumers: map[string]*result{}}
	v.Listing, v.err = d.source.Discover(ctx)
	d.events = append(d.events, v.Events...)
	var reads sync.WaitGroup
	var mu sync.Mutex
	for _, consumer := range v.Consumers {
		r := &result{Consumer: consumer, positions: map[string]collector.Position{}}
		v.consumers[consumer.Name] = r
		for _, target := range consumer.Targets {
			reads.Go(func() {
				report, err := target.Read(ctx)
				mu.Lock()
				defer mu.Unlock()
				r.take(report, err)
			})
		}
	}
	reads.Wait()
	for _, r := range v.consumers {
		r.facts = r.Facts()
	}
	return v
}

func (d *driver) until(what string, holds func(view) bool) view {
	d.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if v := d.round(); holds(v) {
			return v
		} else if time.Now().After(deadline) {
			d.t.Fatalf("never saw %s; the last round: %v\nevents: %+v", what, v, d.events)
		}
	}
}

func (d *driver) untilAt(name string, want offsets) *result {
	d.t.Helper()
	return d.until(fmt.Sprint(name, " at ", want), func(v view) bool { return v.of(name).at(want) }).of(name)
}

func (d *driver) untilReplay(name string, want offsets) {
	d.t.Helper()
	d.until(fmt.Sprint(name, " replaying from ", want), func(v view) bool { return v.of(name).replaysFrom(want) })
}

// always checks enough rounds for every routine call to come round twice.
func (d *driver) always(what string, holds func(view) bool) {
	d.t.Helper()
	for range 10 {
		if v := d.round(); !holds(v) {
			d.t.Fatalf("want %s, got: %v\nevents: %+v", what, v, d.events)
		}
	}
}

func (d *driver) silent(name string) {
	d.t.Helper()
	d.always("no reading and no error", func(v view) bool { return len(v.of(name).positions)+len(v.of(name).errors) == 0 })
}

func (d *driver) kinds() []string {
	var kinds []string
	for _, event := range d.events {
		kinds = append(kinds, event.Kind())
	}
	slices.Sort(kinds)
	return kinds
}

// answer serves every request whose path ends with suffix.
func (d *driver) answer(suffix string, serve http.HandlerFunc) {
	d.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		matches := strings.HasSuffix(r.URL.Path, suffix)
		if matches {
			serve(w, r)
		}
		return matches
	})
}

func replying(code int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(code)
		fmt.Fprint(w, body)
	}
}

func wantFault(t *testing.T, err error, reason snapshot.Reason, words string) {
	t.Helper()
	if snapshot.ReasonOf(err) != reason || !strings.Contains(err.Error(), words) {
		t.Errorf("got %s: %v\nwant %s, with %q", snapshot.ReasonOf(err), err, reason, words)
	}
}
