// Package druid finds Druid's stream supervisors and reads their positions from the tasks themselves, since a
// supervisor's own figures are a cache whose stamp advances even when a task is silent.
package druid

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// lookupWait is how long Discover waits for the calls that it starts. Later answers join the next listing.
const lookupWait = 500 * time.Millisecond

// How many rounds pass between calls that nothing prompts.
const (
	// statusRounds is for a supervisor that the list does not show.
	statusRounds = 2
	// routineRounds is for a task's checkpoints, a pattern's topics, the list of ended tasks, and retries.
	routineRounds = 4
	// specRounds is for a spec and for the history of specs.
	specRounds = 20
)

// Streams finds what a supervisor is measured against.
type Streams struct {
	// Match finds the Kafka cluster behind a bootstrap list. An error that is a *snapshot.Fault means "cannot tell just now".
	Match func(ctx context.Context, bootstrap []string, plaintext bool) (collector.Stream, error)
	// Named finds a configured Kafka cluster.
	Named   func(name string) (collector.Stream, error)
	Kinesis func(endpoint string) (collector.Stream, error)
}

// Source is a Druid cluster.
type Source struct {
	client   *client
	overlord *overlord
	streams  Streams
	routes   config.Routes
	scope    collector.Scope
	interval time.Duration
	log      *slog.Logger
	failures *failures

	round atomic.Int64
	// listed says that the tasks are those of this round's list. It is false while the Overlord is slow or down.
	listed atomic.Bool

	// Only Discover uses these.
	supervisors map[string]*supervisor
	history     job

	// mu guards what background calls leave for the next listing.
	mu          sync.Mutex
	problem     error
	historical  []string
	historyDue  time.Time
	historyRead bool
}

// New checks the settings and calls nothing.
func New(cfg config.Druid, scope collector.Scope, interval time.Duration, streams Streams, log *slog.Logger) (*Source, error) {
	addresses, err := cfg.Addresses()
	if err != nil {
		return nil, err
	}
	client, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	for _, cluster := range cfg.KafkaClusters {
		if _, err := streams.Named(cluster); err != nil {
			return nil, fmt.Errorf("LAG_DRUID_KAFKA_CLUSTERS: %w", err)
		}
	}
	s := &Source{
		client: client, overlord: &overlord{client: client, configured: addresses, gate: newGate(8, 250*time.Millisecond)},
		streams: streams, routes: cfg.KafkaClusters, scope: scope, interval: interval,
		log: log, supervisors: map[string]*supervisor{},
	}
	s.failures = newFailures(s.overlord, func(id string) bool {
		return scope.Consumer(id) || scope.Owns(id) && slices.Contains(cfg.Supervisors, id)
	})
	for _, id := range cfg.Supervisors {
		if scope.Owns(id) {
			s.supervisors[id] = newSupervisor(s, id, true)
		}
	}
	return s, nil
}

// Kind implements collector.Source.
func (*Source) Kind() snapshot.Source { return snapshot.SourceDruid }

// Upstream implements collector.Source.
func (*Source) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Druid, Name: "default"}
}

// Discover implements collector.Source. While no Overlord answers, it lists the tasks that it knew.
func (s *Source) Discover(ctx context.Context) (collector.Listing, error) {
	s.listed.Store(false)
	s.note(s.client.reload())
	before := s.overlord.leader.Load()
	found, err := s.overlord.survey(ctx)
	if err != nil {
		return s.listing(err), err
	}
	if leader := s.overlord.leader.Load(); before != nil && *leader != *before {
		s.log.Info("another Druid Overlord answers", "address", leader.String())
	}
	p := &pass{ctx: ctx, round: s.round.Add(1), survey: found}
	s.absorb(p)
	s.listed.Store(true)
	await(ctx, lookupWait, p.awaited...)
	return s.listing(nil), nil
}

// pass is one successful Discover.
type pass struct {
	*survey
	ctx     context.Context
	round   int64
	awaited []<-chan struct{}
}

// lookUp starts a call, which the pass waits for unless it was slow the last time.
func (p *pass) lookUp(j *job, f func(context.Context)) {
	if j.running() {
		return
	}
	quick := j.took < lookupWait
	if done := j.start(p.ctx, f); quick {
		p.awaited = append(p.awaited, done)
	}
}

// absorb brings every supervisor up to date with the survey, and starts the calls that this prompts.
func (s *Source) absorb(p *pass) {
	tasks := map[string][]*taskRow{}
	for _, row := range p.tasks {
		tasks[row.supervisor()] = append(tasks[row.supervisor()], row)
	}
	s.mu.Lock()
	historical, historyDue := s.historical, !time.Now().Before(s.historyDue)
	s.historical = nil
	s.mu.Unlock()
	for _, id := range slices.Concat(slices.Collect(maps.Keys(p.supervisors)), slices.Collect(maps.Keys(tasks)), historical) {
		s.track(id)
	}
	// Druid lists only the supervisors that the user may write to.
	hidden := len(p.supervisors) == 0
	for id, supervisor := range s.supervisors {
		hidden = supervisor.update(p, tasks[id]) || hidden
	}
	if hidden && historyDue {
		p.lookUp(&s.history, s.readHistory)
	}
	if p.round%routineRounds == 0 {
		p.lookUp(&s.failures.sweeping, func(ctx context.Context) { s.note(s.failures.sweep(ctx, p.skew)) })
	}
}

// track returns nil for a supervisor that is out of scope.
func (s *Source) track(id string) *supervisor {
	if s.supervisors[id] == nil && s.scope.Consumer(id) {
		s.supervisors[id] = newSupervisor(s, id, false)
	}
	return s.supervisors[id]
}

// readHistory finds the supervisors that have no task and that the list hides. The reply holds every spec ever stored,
// so it is given at most a hundredth of the Overlord's time.
func (s *Source) readHistory(ctx context.Context) {
	var ids []string
	began := time.Now()
	err := s.overlord.get(ctx, "supervisor/history", maxHistory, liveInHistory(&ids))
	s.note(err)
	pause := specRounds * s.interval
	if err != nil {
		pause = routineRounds * s.interval
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.historical, s.historyDue = ids, time.Now().Add(max(pause, 100*time.Since(began)))
	s.historyRead = true
}

// note keeps a failure for the next listing.
func (s *Source) note(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problem = cmp.Or(s.problem, err)
}

// listing takes down, the reason why no Overlord answered, or nil.
func (s *Source) listing(down error) collector.Listing {
	for _, event := range s.failures.take() {
		if supervisor := s.track(event.Consumer.Name); supervisor != nil {
			supervisor.addFailure(event)
		}
	}
	s.mu.Lock()
	listing := collector.Listing{Problem: s.problem, Complete: down == nil && len(s.historical) == 0 && (s.historyRead || !s.history.running())}
	s.problem = nil
	s.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(s.supervisors)) {
		if gone := s.supervisors[id].list(&listing, down); gone {
			delete(s.supervisors, id)
		}
	}
	return listing
}
