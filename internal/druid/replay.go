package druid

import "time"

// shortestLife is less than any task takes to start, read and hand over. Tasks created closer together are siblings.
const shortestLife = 5 * time.Second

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
