package druid

import (
	"math"
	"slices"
	"strconv"
	"time"

	"lag-exporter/snapshot"
)

// shortestLife is less than any task takes to start, read and hand over. Tasks created closer together are siblings.
const shortestLife = 5 * time.Second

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

func (s *supervisor) mayHaveUnknownPredecessor(t *task) bool {
	return s.anyLive(func(other *task) bool { return other.held == nil && t.created.Sub(other.created) > shortestLife })
}

// replayOf is where reading would begin again if every task failed now: the oldest unpublished sequence of any task,
// publishing predecessors included. Replicas publish the same sequences, so the furthest of them speaks for all.
func (s *supervisor) replayOf(reader *task, p partition, position int64) (replay int64, known bool) {
	replay = position
	holders := s.holders[p]
	for _, t := range holders {
		if !t.holdsBack(reader) {
			continue
		}
		furthest := int64(-1)
		for _, replica := range holders {
			safe := replica.replay
			if replica.published {
				safe = replica.offsets
			}
			// A start from the supervisor's status is only a bound, so it serves only a position from the cache.
			if at, has := safe[p]; has && replica.group == t.group && (replica.checkpointed || !reader.answered) {
				furthest = max(furthest, at.number)
			}
		}
		if furthest < 0 {
			return 0, false
		}
		replay = min(replay, furthest)
	}
	return replay, len(holders) > 0
}

// holdsBack reports whether a failure would send reader back to what t has not published.
func (t *task) holdsBack(reader *task) bool {
	// A task that has gone holds back only a successor that was already there, and has published nothing yet.
	replaced := t != reader && !t.live() && (t.reset || reader.created.After(t.leftList) || reader.sequence > 0)
	return !t.published && t.outcome != succeeded && !replaced
}

// shardReplayOf is replayOf for Kinesis: that of the oldest task with anything unpublished. It is empty if that is not known.
func (s *supervisor) shardReplayOf(reader *task, shard partition) string {
	oldest := reader
	for _, t := range s.holders[shard] {
		if t.holdsBack(reader) && t.created.Before(oldest.created) {
			oldest = t
		}
	}
	// "The latest record", as a task's start, names no record that could be looked for later.
	if replay := oldest.replay[shard].sequence; oldest.checkpointed && replay != "UNREAD_LATEST" && !s.mayHaveUnknownPredecessor(reader) {
		return replay
	}
	return ""
}

// definite is false for an open end and for the markers of Kinesis.
func (o offset) definite() bool {
	return o.number != math.MaxInt64 && (o.sequence == "" || o.sequence[0] >= '0' && o.sequence[0] <= '9')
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
