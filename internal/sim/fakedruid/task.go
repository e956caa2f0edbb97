package fakedruid

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
)

// Task is one indexing task.
type Task struct {
	ID string

	cluster    *Cluster
	supervisor *Supervisor
	// group is what the ids of replicas share.
	group                    string
	created, stopped, ended  time.Time
	status, outcome, failure string
	// report is the full error message, for a task whose own is cut.
	report                 string
	start, current, cached positions
	// sequences are the starts of what is not published yet; the first has the id firstSequence.
	sequences     []positions
	firstSequence int
	exclusive     bool
	follow        func(key string) int64
	delay         time.Duration
	thawed        chan struct{}
	unreachable   bool
	unlisted      bool
	unlocated     bool
}

// StartTask starts a task that is reading, and stands at start.
func (s *Supervisor) StartTask(start Offsets) *Task { return s.startTask(with(nil, start), "", false) }

// StartKinesisTask is StartTask for shards. An exclusive start has been read already, as after any rollover.
func (s *Supervisor) StartKinesisTask(start Shards, exclusive bool) *Task {
	return s.startTask(with(nil, start), "", exclusive)
}

func (s *Supervisor) startTask(start positions, group string, exclusive bool) *Task {
	c := s.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	c.serial++
	if group == "" {
		group = fmt.Sprintf("index_%s_%s_%015x", s.spec.Type, s.spec.ID, c.serial)
	}
	t := &Task{
		ID: fmt.Sprintf("%s_%08x", group, c.serial), cluster: c, supervisor: s, group: group, created: c.now(),
		status: "READING", outcome: "RUNNING", start: start, current: start, sequences: []positions{start}, exclusive: exclusive,
	}
	// Druid's times end at the millisecond, and a task must be younger than all before it, those that have ended too.
	if earliest := s.lastCreated.Add(time.Millisecond); t.created.Before(earliest) {
		t.created = earliest
	}
	s.lastCreated = t.created
	c.tasks[t.ID] = t
	s.running = append(s.running, t)
	return t
}

// Replica starts another task from the same start.
func (t *Task) Replica() *Task { return t.supervisor.startTask(t.start, t.group, t.exclusive) }

// Backdate makes the task older. One that has just been created may be silent without counting as unreachable.
func (t *Task) Backdate(age time.Duration) *Task {
	t.cluster.locked(func() { t.created = t.created.Add(-age) })
	return t
}

// Set moves some or all of its partitions.
func (t *Task) Set(offsets Offsets) {
	t.cluster.locked(func() { t.current = with(t.current, offsets) })
}

// SetShards is Set for Kinesis.
func (t *Task) SetShards(shards Shards) {
	t.cluster.locked(func() { t.current = with(t.current, shards) })
}

// Follow takes each partition's offset from f whenever the task is asked, while it is reading and not frozen.
// f must not call the cluster. Nil stops the task where it is. A successor from Rollover inherits f.
func (t *Task) Follow(f func(key string) int64) {
	t.cluster.locked(func() {
		t.advance()
		t.follow = f
	})
}

func (t *Task) advance() {
	if t.follow == nil || t.status != "READING" || t.thawed != nil {
		return
	}
	moved := make(positions, len(t.current))
	for key := range t.current {
		moved[key] = t.follow(key)
	}
	t.current = moved
}

// SetDelay makes every reply wait. It then gives the offsets of that later moment.
func (t *Task) SetDelay(delay time.Duration) { t.cluster.locked(func() { t.delay = delay }) }

// SetFrozen stops the process, or lets it go on: callers wait, and the supervisor keeps its old offsets.
func (t *Task) SetFrozen(frozen bool) {
	t.cluster.locked(func() {
		switch {
		case frozen && t.thawed == nil:
			t.advance()
			t.cached, t.thawed = t.current, make(chan struct{})
		case !frozen && t.thawed != nil:
			close(t.thawed)
			t.thawed = nil
		}
	})
}

// SetUnreachable cuts the caller off from the task, which the supervisor can still read.
func (t *Task) SetUnreachable(unreachable bool) {
	t.cluster.locked(func() { t.unreachable = unreachable })
}

// SetUnlisted leaves a running task out of the list of running tasks.
func (t *Task) SetUnlisted(unlisted bool) { t.cluster.locked(func() { t.unlisted = unlisted }) }

// SetUnlocated lists the task without an address, as when the Overlord cannot look its pod up.
func (t *Task) SetUnlocated(unlocated bool) { t.cluster.locked(func() { t.unlocated = unlocated }) }

// SetStatus sets NOT_STARTED (no handler yet: 503), STARTING (empty offsets), READING or PAUSED.
func (t *Task) SetStatus(status string) { t.cluster.locked(func() { t.status = status }) }

// Checkpoint closes the open sequence at the current offsets. It is unpublished until PublishSequence.
func (t *Task) Checkpoint() {
	t.cluster.locked(func() {
		t.advance()
		t.sequences = append(t.sequences, t.current)
	})
}

// PublishSequence stores the oldest closed sequence.
func (t *Task) PublishSequence() {
	t.cluster.locked(func() {
		t.sequences = t.sequences[1:]
		t.firstSequence++
		end := t.current
		if len(t.sequences) > 0 {
			end = t.sequences[0]
		}
		t.supervisor.stored = with(t.supervisor.stored, end)
	})
}

// StopReading makes it a publishing task, with its offsets frozen, until Finish or Fail.
func (t *Task) StopReading() {
	t.cluster.locked(func() {
		t.advance()
		if t.status != "PUBLISHING" {
			t.status, t.stopped = "PUBLISHING", t.cluster.now()
		}
	})
}

// Rollover is StopReading, then a successor that starts at its end.
func (t *Task) Rollover() *Task {
	t.StopReading()
	var end positions
	var follow func(string) int64
	t.cluster.locked(func() { end, follow = t.current, t.follow })
	successor := t.supervisor.startTask(end, "", true)
	successor.Follow(follow)
	return successor
}

// Finish stores the task's offsets and ends it with SUCCESS.
func (t *Task) Finish() {
	t.StopReading()
	t.cluster.locked(func() {
		t.supervisor.stored = with(t.supervisor.stored, t.current)
		t.end("SUCCESS")
	})
}

// Fail ends the task with FAILED and that errorMsg, and stores nothing.
func (t *Task) Fail(message string) { t.FailWithReport(message, "") }

// FailWithReport is Fail for a task that also leaves a report with the full text of its error.
func (t *Task) FailWithReport(message, report string) {
	t.cluster.locked(func() {
		t.failure, t.report = message, report
		t.end("FAILED")
	})
}

func (t *Task) end(outcome string) {
	t.outcome, t.ended = outcome, t.cluster.now()
	t.supervisor.running = slices.DeleteFunc(t.supervisor.running, func(other *Task) bool { return other == t })
}

func (t *Task) endOffsets() positions {
	if t.status == "PUBLISHING" {
		return t.current
	}
	open := maps.Clone(t.current)
	for key := range open {
		open[key] = int64(math.MaxInt64)
		if t.supervisor.spec.Type == "kinesis" {
			open[key] = "NO_END_SEQUENCE_NUMBER"
		}
	}
	return open
}
