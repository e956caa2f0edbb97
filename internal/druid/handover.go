package druid

import (
	"slices"
	"strconv"
	"time"

	"lag-exporter/snapshot"
)

// hasSuccessor reports whether another task reads on from a publishing one, or may do.
func (s *supervisor) hasSuccessor(t *task) bool {
	for p := range t.held {
		for _, other := range s.holders[p] {
			if other.group != t.group && other.created.After(t.created) {
				t.superseded = true
			}
		}
	}
	return t.superseded || s.anyLive(func(other *task) bool { return other.held == nil && other.created.After(t.created) }) ||
		s.anyLive(func(other *task) bool { return other.status != publishing && other.overlaps(t) })
}

func (t *task) overlaps(other *task) bool {
	for p := range t.held {
		if _, shared := other.held[p]; shared {
			return true
		}
	}
	return false
}

// checkHandovers compares where each publishing task stopped with where its successor starts. A difference counts only
// once the publish has succeeded: after a failed one, starting earlier is the replay that it should be.
func (s *supervisor) checkHandovers(listed bool) {
	if !listed {
		s.forgetHandovers()
	}
	for _, t := range s.tasks {
		for p, end := range t.ends {
			successor := s.successorOn(p, t)
			if successor == nil || !successor.checkpointed {
				continue
			}
			if start, known := successor.start[p]; known && start.definite() && start != end {
				if t.outcome != succeeded {
					continue
				}
				s.reportMismatch(p, end, successor)
			}
			delete(t.ends, p)
		}
	}
}

// successorOn is the first task to take a partition over. It must have been listed beside its predecessor, or another
// may have come and gone between them. It may look like a replica only where the partition stood still.
func (s *supervisor) successorOn(p partition, t *task) (first *task) {
	for _, other := range s.holders[p] {
		replica := other.group == t.group && other.start[p] != t.ends[p]
		if !replica && other.created.After(t.created) && other.firstRound <= t.lastRound && (first == nil || other.created.Before(first.created)) {
			first = other
		}
	}
	if first == nil || first.feed == nil || *first.feed != *t.feed {
		return nil
	}
	if s.anyLive(func(other *task) bool {
		return other.held == nil && other.created.After(t.created) && other.created.Before(first.created)
	}) {
		return nil
	}
	return first
}

func (s *supervisor) reportMismatch(p partition, end offset, successor *task) {
	// Every replica of the predecessor finds the same one.
	if slices.Contains(successor.mismatched, p) {
		return
	}
	successor.mismatched = append(successor.mismatched, p)
	event := snapshot.Event{
		At: time.Now(), Consumer: snapshot.ConsumerID{Name: s.id}, Anomaly: snapshot.HandoverMismatch, Task: successor.id,
		Topic: p.name, Partition: strconv.Itoa(int(p.number)), From: end.String(), To: successor.start[p].String(),
	}
	if successor.feed.kind == kinesis {
		event.Topic, event.Partition = successor.feed.topic, p.name
	}
	s.events = append(s.events, event)
}

// forgetHandovers is for when a task may have passed unseen.
func (s *supervisor) forgetHandovers() {
	for _, t := range s.tasks {
		if t.status == publishing {
			t.ends, t.endsRead = nil, true
		}
	}
}
