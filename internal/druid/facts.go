package druid

import (
	"time"

	"lag-exporter/snapshot"
)

func (s *supervisor) facts() snapshot.Facts {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.missing {
		return snapshot.Facts{Missing: true}
	}
	facts := snapshot.Facts{State: s.State}
	if s.spec != nil {
		facts.Datasource = s.spec.datasource
	}
	if s.State == "" {
		return facts
	}
	of := &snapshot.Supervisor{Healthy: s.Healthy, Suspended: s.suspended || s.State == "SUSPENDED", ReplicaSpread: s.replicaSpread()}
	if s.spec != nil {
		of.TopicPattern = s.spec.pattern
	}
	for _, t := range s.tasks {
		if t.live() {
			t.countIn(of)
		}
	}
	facts.Supervisor = of
	return facts
}

func (t *task) countIn(of *snapshot.Supervisor) {
	silent := !t.askedAt.IsZero() && time.Since(t.askedAt) > 3*time.Second
	switch {
	case t.status == publishing:
		of.Publishing++
	case !t.viaCache && t.starting() || t.answered && t.err == nil && len(t.offsets) == 0:
		of.Starting++
	case t.err != nil || silent:
		of.Unreachable++
	case !t.answered && !t.viaCache:
		of.Starting++ // Its first read is under way, and may hang.
	default:
		of.Reading++
	}
	if t.viaCache && !t.answered {
		of.CachedTasks++
	}
	if since := t.publishingSince; !since.IsZero() && (of.PublishingSince.IsZero() || since.Before(of.PublishingSince)) {
		of.PublishingSince = since
	}
}

// replicaSpread compares only replicas that were read at nearly the same time, or it would measure traffic.
func (s *supervisor) replicaSpread() (widest int64) {
	for p, holders := range s.holders {
		for i, a := range holders {
			for _, b := range holders[:i] {
				first, hasFirst := a.offsets[p]
				second, hasSecond := b.offsets[p]
				if hasFirst && hasSecond && a.reading() && b.reading() && a.readAt.Sub(b.readAt).Abs() <= time.Second {
					widest = max(widest, first.number-second.number, second.number-first.number)
				}
			}
		}
	}
	return widest
}
