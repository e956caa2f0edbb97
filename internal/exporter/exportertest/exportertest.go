// Package exportertest runs the whole exporter inside a test, on a loopback port.
package exportertest

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/internal/exporter"
	"lag-exporter/snapshot"
)

// patience is long enough for an overloaded machine. It is spent only by a test that fails.
const patience = 90 * time.Second

// Exporter is a running exporter, which stops with its test.
type Exporter struct {
	URL string

	t       testing.TB
	mu      sync.Mutex
	logs    strings.Builder
	latest  *snapshot.Snapshot
	changed chan struct{}
}

// Start runs an exporter with the given LAG_ variables. Rounds are 200 ms apart unless they say otherwise.
func Start(t testing.TB, variables map[string]string) *Exporter {
	t.Helper()
	all := map[string]string{"LAG_INTERVAL": "200ms"}
	maps.Copy(all, variables)
	cfg, err := config.From(all)
	must(t, err)
	e := &Exporter{t: t, latest: &snapshot.Snapshot{}, changed: make(chan struct{})}
	running, err := exporter.New(cfg, exporter.NewLog(cfg, logWriter{e}))
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	e.URL = "http://" + listener.Addr().String()

	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- running.Serve(ctx, listener, "test", e.see) }()
	t.Cleanup(func() {
		stop()
		if err := <-stopped; err != nil {
			t.Errorf("the exporter stopped with: %v", err)
		}
		running.Close()
		if t.Failed() {
			t.Logf("the exporter's log:\n%s", e.Logs())
		}
	})
	return e
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type logWriter struct{ *Exporter }

func (w logWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.logs.Write(line)
}

func (e *Exporter) see(snap *snapshot.Snapshot) {
	e.mu.Lock()
	defer e.mu.Unlock()
	close(e.changed)
	e.latest, e.changed = snap, make(chan struct{})
}

func (e *Exporter) current() (*snapshot.Snapshot, <-chan struct{}) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.latest, e.changed
}

// Await returns the first snapshot, from the latest one on, that holds.
func (e *Exporter) Await(what string, holds func(*snapshot.Snapshot) bool) *snapshot.Snapshot {
	e.t.Helper()
	deadline := time.After(patience)
	for {
		snap, changed := e.current()
		if snap.Round > 0 && holds(snap) {
			return snap
		}
		select {
		case <-changed:
		case <-deadline:
			e.t.Fatalf("never saw %s; the last snapshot:\n%s", what, Describe(snap))
		}
	}
}

// Rounds calls check with each of the next n snapshots.
func (e *Exporter) Rounds(n int, check func(*snapshot.Snapshot)) {
	e.t.Helper()
	last, _ := e.current()
	for range n {
		last = e.Await("another round", func(s *snapshot.Snapshot) bool { return s.Round > last.Round })
		if check != nil {
			check(last)
		}
	}
}

// Get returns the body of a page, which must answer 200.
func (e *Exporter) Get(path string) string {
	e.t.Helper()
	reply, err := http.Get(e.URL + path)
	must(e.t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(e.t, err)
	if reply.StatusCode != http.StatusOK {
		e.t.Fatalf("GET %s: %s: %s", path, reply.Status, body)
	}
	return string(body)
}

// Scrape returns the text of /metrics.
func (e *Exporter) Scrape() string {
	e.t.Helper()
	return e.Get("/metrics")
}

// Logs returns all that the exporter has logged.
func (e *Exporter) Logs() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.logs.String()
}

// Topic finds a consumer's topic, or returns nil.
func Topic(s *snapshot.Snapshot, consumer, topic string) *snapshot.Topic {
	for _, c := range s.Consumers {
		for i := range c.Topics {
			if c.Name == consumer && c.Topics[i].Name == topic {
				return &c.Topics[i]
			}
		}
	}
	return nil
}

// Describe prints a snapshot for a failure message.
func Describe(s *snapshot.Snapshot) string {
	var out strings.Builder
	for _, u := range s.Upstreams {
		fmt.Fprintf(&out, "upstream %v: problem %v\n", u.UpstreamID, u.Problem)
	}
	for _, c := range s.Consumers[:min(len(s.Consumers), 20)] {
		for _, t := range c.Topics {
			fmt.Fprintf(&out, "%q on %q: %+v %+v via %v, problem %v\n", c.ConsumerID, t.Name, t.Totals, t.Counters, t.Via, t.Problem)
			for _, p := range t.Partitions[:min(len(t.Partitions), 8)] {
				fmt.Fprintf(&out, "  %s %v position %d replay %d start %d end %d, problem %v\n",
					p.Label(), p.State, p.Position, p.Replay, p.Start, p.End, p.Problem())
			}
		}
	}
	return out.String()
}
