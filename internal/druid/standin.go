package druid

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// readStored gives the stored position of a supervisor that has no task. No endpoint returns it, but the status gives
// the ends and the lag from it.
func (s *supervisor) readStored(ctx context.Context) (collector.Report, error) {
	s.mu.Lock()
	before := s.stored
	s.mu.Unlock()
	stored, err := s.lookAtStore(ctx)
	if len(stored) > 0 && !maps.Equal(stored, before) {
		// Druid reads the two maps one after the other, and a refresh between them gives a position that never was.
		before = stored
		stored, err = s.lookAtStore(ctx)
	}
	var report collector.Report
	holder := &snapshot.Holder{Via: snapshot.ViaStore}
	for _, p := range stored.sorted() {
		if at, seen := before[p]; seen && at == stored[p] {
			report.Positions = append(report.Positions, collector.Position{Topic: p.name, Partition: p.number, Offset: at.number, Holder: holder})
		}
	}
	return report, err
}

func (s *supervisor) lookAtStore(ctx context.Context) (offsets, error) {
	asked := time.Now()
	report, spec, err := s.readStatus(ctx)
	if report == nil {
		return nil, err
	}
	payload := &report.Payload
	s.mu.Lock()
	defer s.mu.Unlock()
	// The lag is from the store only when no task's offsets are cached. Later versions of Druid work it out as they
	// refresh the cache, so that must have happened since the last task could publish.
	cachesTask := slices.ContainsFunc(slices.Concat(payload.ActiveTasks, payload.PublishingTasks), func(t cachedTask) bool {
		return len(t.CurrentOffsets) > 0
	})
	if cachesTask || s.hasTasks() || spec.feed != s.listedFeed || asked.Add(-report.cacheAge()).Before(s.lastActive) {
		return nil, nil
	}
	s.stored = report.positions(&spec.feed)
	return s.stored, nil
}

// positions are those from which Druid worked out its lag.
func (s *status) positions(of *feed) offsets {
	found := offsets{}
	for key, end := range s.Payload.LatestOffsets {
		lag, known := s.Payload.MinimumLag[key]
		p, valid := of.partitionOf(key)
		// Druid takes "nothing stored" as 0, and old versions print the lowest int for a lag that they do not know.
		if known && valid && lag != math.MinInt32 && end >= 0 && end-lag > 0 {
			found[p] = offset{number: end - lag}
		}
	}
	return found
}

// readCache stands in for the tasks that have never answered. The cache keeps a silent task's offsets and stamps them
// anew, so one is a reading only if it has moved since the last look or is caught up.
func (s *supervisor) readCache(ctx context.Context) (collector.Report, error) {
	var positions collector.Report
	report, spec, err := s.readStatus(ctx)
	if report == nil {
		return positions, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, row := range report.Payload.ActiveTasks {
		t := s.tasks[row.ID]
		if t == nil || !t.inList || !t.neverReached() || !t.ready() || !t.current() {
			continue
		}
		cached, err := spec.parse(row.CurrentOffsets)
		if err != nil || len(cached) == 0 {
			continue
		}
		before := t.cached
		if t.cached = cached; before == nil {
			t.cachedAt = time.Now()
		}
		// The supervisor may just have been first to reach a task that is starting.
		if t.viaCache = !t.starting() || t.failedAt.After(t.cachedAt); !t.viaCache {
			continue
		}
		usable := offsets{}
		for key, now := range row.CurrentOffsets {
			p, _ := spec.partitionOf(key)
			if was, seen := before[p]; seen && was != now || report.caughtUp(spec, key, now) {
				usable[p] = now
			}
		}
		s.claim(t, cached)
		t.addTo(&positions, usable, &snapshot.Holder{Name: t.id, Via: snapshot.ViaCache, Period: spec.fetchPeriod})
	}
	return positions, nil
}

func (s *status) caughtUp(spec *spec, key string, at offset) bool {
	if spec.kind == kinesis {
		lag, known := s.Payload.MinimumLagMillis[key]
		return known && lag == 0
	}
	// Ends that have stopped refreshing prove nothing. A refresh waits up to 10 s for each round of silent tasks.
	end, known := s.Payload.LatestOffsets[key]
	return known && at.number >= end && s.cacheAge() <= 2*spec.fetchPeriod+10*time.Second
}
