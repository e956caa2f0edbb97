package druid

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// sideWait is how long a read waits for a call other than that for the offsets. A slow task's calls thus overlap, and
// its offsets are handed over as they arrive.
const sideWait = 300 * time.Millisecond

func (t *task) get(ctx context.Context, path string, decode func(*json.Decoder) error) error {
	s := t.supervisor
	s.mu.Lock()
	chat := t.chat
	s.mu.Unlock()
	if chat.url == "" {
		return fmt.Errorf("task %s: the Overlord knows no address for it", t.id)
	}
	_, err := s.source.client.get(ctx, request{url: chat.url + path, limit: maxReply, task: t.id, anonymous: chat.anonymous, decode: decode})
	if err != nil {
		return fmt.Errorf("task %s at %s: %w", t.id, chat.host, err)
	}
	return nil
}

// read asks for the task's offsets. Most rounds that is its only call: the status is needed only when the task may have
// a successor, that is when the list of tasks has changed or cannot be had.
func (t *task) read(ctx context.Context) (collector.Report, error) {
	s := t.supervisor
	listed, routine := s.source.listed.Load(), t.routine(s.source.round.Load())
	began := time.Now()
	s.mu.Lock()
	t.askedAt = began
	generation, feed := s.generation, t.feed
	askStatus := routine || !listed || t.checked != generation || t.status != "READING"
	s.mu.Unlock()

	var checking <-chan struct{}
	var err error
	if askStatus {
		checking = t.statusJob.start(ctx, t.readStatus)
		err = t.followUp(ctx, checking, routine)
	}
	var current offsets
	if err == nil {
		err = t.get(ctx, "offsets/current", feed.offsetsInto(&current))
	}
	if err == nil && askStatus {
		await(ctx, sideWait, checking)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	t.askedAt = time.Time{}
	if err != nil {
		return collector.Report{}, t.fail(began, err)
	}
	t.record(current)
	if t.checked < generation || !listed && t.statusAt.Before(began) {
		// For all that is known, these offsets are frozen and a successor is reading on.
		return collector.Report{}, t.statusErr
	}
	if !t.current() || t.status == publishing && (!listed || s.hasSuccessor(t)) {
		return collector.Report{}, nil
	}
	var report collector.Report
	t.addTo(&report, current, t.holder)
	return report, nil
}

// followUp waits briefly for the status, and asks for the checkpoints if they are due.
func (t *task) followUp(ctx context.Context, checking <-chan struct{}, routine bool) error {
	s := t.supervisor
	arrived := await(ctx, sideWait, checking)
	s.mu.Lock()
	err, due := t.statusErr, t.answered && (routine || !t.checkpointed || t.status == publishing && !t.published)
	s.mu.Unlock()
	if arrived && err != nil {
		return err
	}
	if due {
		await(ctx, sideWait, t.detailJob.start(ctx, t.readDetails))
	}
	return nil
}

// fail drops the error of a task that is not listening yet, or may just have ended: every rollover has those.
func (t *task) fail(asked time.Time, err error) error {
	mayHaveEnded := t.answered && t.err == nil || !t.inList || t.status == publishing
	t.err, t.failedAt = err, asked
	if snapshot.ReasonOf(err) == snapshot.Unreachable && (t.starting() || mayHaveEnded) {
		return nil
	}
	return err
}

func (t *task) record(current offsets) {
	if t.answered, t.err = true, nil; len(current) > 0 {
		t.offsets, t.readAt = current, time.Now()
		t.supervisor.claim(t, current)
	}
}

func (t *task) addTo(report *collector.Report, current offsets, holder *snapshot.Holder) {
	s := t.supervisor
	if t.feed.kind == kinesis {
		for _, shard := range current.sorted() {
			sequence := current[shard].sequence
			report.Shards = append(report.Shards, collector.ShardPosition{
				Stream: t.feed.topic, Shard: shard.name, Sequence: sequence, Unread: sequence == t.unreadStart[shard.name], Holder: holder,
				Replay: s.shardReplayOf(t, shard),
			})
		}
		return
	}
	report.Positions = slices.Grow(report.Positions, len(current))
	doubtful := s.mayHaveUnknownPredecessor(t)
	for _, p := range current.sorted() {
		position := collector.Position{Topic: p.name, Partition: p.number, Offset: current[p].number, Unpublished: -1, Holder: holder}
		if replay, known := s.replayOf(t, p, position.Offset); known && !doubtful {
			position.Unpublished = position.Offset - replay
		}
		report.Positions = append(report.Positions, position)
	}
}

func (t *task) readStatus(ctx context.Context) {
	s := t.supervisor
	s.mu.Lock()
	generation := s.generation
	s.mu.Unlock()
	var status string
	err := t.get(ctx, "status", into(&status))

	s.mu.Lock()
	defer s.mu.Unlock()
	if t.statusErr = err; err != nil {
		return
	}
	t.answered, t.status, t.statusAt, t.checked = true, status, time.Now(), generation
	if status != publishing {
		t.sawReading = true
	} else if t.publishingSince.IsZero() {
		t.publishingSince = t.statusAt
	}
}

// readDetails learns what is not published yet, and where a publishing task stopped. After a failure the old
// checkpoints stay, which can only be lower.
func (t *task) readDetails(ctx context.Context) {
	s := t.supervisor
	s.mu.Lock()
	feed, stopped := t.feed, t.status == publishing
	askEnds := stopped && t.sawReading && !t.endsRead
	s.mu.Unlock()

	var checkpoints map[int]rawOffsets
	checkpointsErr := t.get(ctx, "checkpoints", into(&checkpoints))
	var ends offsets
	gotEnds := askEnds && t.get(ctx, "offsets/end", feed.offsetsInto(&ends)) == nil

	s.mu.Lock()
	defer s.mu.Unlock()
	if gotEnds {
		maps.DeleteFunc(ends, func(_ partition, end offset) bool { return !end.definite() })
		t.ends, t.endsRead = ends, true
	}
	if checkpointsErr != nil || checkpoints == nil {
		return
	}
	if len(checkpoints) == 0 {
		t.published, t.checkpointed = stopped, true
		return
	}
	oldest := slices.Min(slices.Collect(maps.Keys(checkpoints)))
	replay, err := feed.parse(checkpoints[oldest])
	if err != nil {
		return
	}
	// A second sequence means that the first is closed and being published.
	switch {
	case stopped:
	case len(checkpoints) == 1:
		t.publishingSince = time.Time{}
	case t.publishingSince.IsZero() || oldest != t.sequence:
		t.publishingSince = time.Now()
	}
	if t.checkpointed && oldest == t.sequence && maps.Equal(replay, t.replay) {
		return
	}
	if t.replay, t.sequence, t.checkpointed = replay, oldest, true; oldest == 0 {
		t.start = replay
	}
	s.claim(t, replay)
}
