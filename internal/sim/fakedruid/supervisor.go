package fakedruid

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"
)

// Offsets are keyed as Druid keys them: "0" for a topic, "topic:0" for a topic pattern.
type Offsets map[string]int64

// Partitions gives the offsets of partitions 0, 1 and so on.
func Partitions(offsets ...int64) Offsets {
	keyed := Offsets{}
	for partition, offset := range offsets {
		keyed[strconv.Itoa(partition)] = offset
	}
	return keyed
}

// Shards map Kinesis shard ids to sequence numbers or markers.
type Shards map[string]string

// positions hold the values of Offsets or of Shards. A map is replaced, never changed, so replies may share it.
type positions map[string]any

func with[V any](old positions, changes map[string]V) positions {
	merged := make(positions, len(old))
	maps.Copy(merged, old)
	for key, value := range changes {
		merged[key] = value
	}
	return merged
}

// Spec describes a supervisor.
type Spec struct {
	ID string
	// Datasource is ID unless set, and Type is "kafka".
	Datasource, Type string
	// Topic is also the Kinesis stream. Pattern is set instead of it for a topicPattern.
	Topic, Pattern string
	// Bootstrap is bootstrap.servers, and Properties are further consumerProperties.
	Bootstrap  string
	Properties map[string]any
	// Endpoint is Kinesis's.
	Endpoint string
	// BoundedAt makes it a backfill that stops at those offsets, as Druid has after version 37.
	BoundedAt Offsets
	// Ends, if set, gives the supervisor's view of the end offsets. Otherwise it believes itself caught up.
	// It must not call the cluster.
	Ends func() Offsets
}

// Supervisor is a submitted Spec.
type Supervisor struct {
	cluster               *Cluster
	spec                  Spec
	state, detailedState  string
	suspended, terminated bool
	cacheEmpty, cacheHeld bool
	stored                positions
	running               []*Task
	lastCreated           time.Time
}

// Submit adds a running supervisor without tasks, or replaces the spec of the one with that id and leaves its tasks.
func (c *Cluster) Submit(spec Spec) *Supervisor {
	spec.Datasource, spec.Type = cmp.Or(spec.Datasource, spec.ID), cmp.Or(spec.Type, "kafka")
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.supervisors[spec.ID]
	if s == nil {
		s = &Supervisor{cluster: c}
		c.supervisors[spec.ID] = s
	}
	s.spec, s.terminated, s.suspended, s.state, s.detailedState = spec, false, false, "RUNNING", "RUNNING"
	return s
}

// Tasks are the running ones, publishing ones included, oldest first.
func (s *Supervisor) Tasks() (tasks []*Task) {
	s.cluster.locked(func() { tasks = slices.Clone(s.running) })
	return tasks
}

// Store changes the stored position, as a reset does. A task that finishes stores its own.
func (s *Supervisor) Store(offsets Offsets) {
	s.cluster.locked(func() { s.stored = with(s.stored, offsets) })
}

// SetState sets state and detailedState, such as IDLE, or UNHEALTHY_TASKS, which also makes it unhealthy.
func (s *Supervisor) SetState(state, detailed string) {
	s.cluster.locked(func() { s.state, s.detailedState = state, detailed })
}

// Suspend publishes and finishes every task. For a slow publish, use SetSuspended and the tasks' own methods.
func (s *Supervisor) Suspend() {
	s.SetSuspended(true)
	s.finishTasks()
}

// SetSuspended suspends or resumes without touching any task.
func (s *Supervisor) SetSuspended(suspended bool) {
	state := "RUNNING"
	if suspended {
		state = "SUSPENDED"
	}
	s.cluster.locked(func() { s.suspended, s.state, s.detailedState = suspended, state, state })
}

// Terminate finishes every task and leaves only the supervisor's history.
func (s *Supervisor) Terminate() {
	s.cluster.locked(func() { s.terminated = true })
	s.finishTasks()
}

func (s *Supervisor) finishTasks() {
	for _, task := range s.Tasks() {
		task.Finish()
	}
}

// SetCacheEmpty leaves every offset out of the status, as for a while after a submit or a change of leader.
func (s *Supervisor) SetCacheEmpty(empty bool) { s.cluster.locked(func() { s.cacheEmpty = empty }) }

// SetCacheHeld stops the status from following the tasks' offsets. Its stamp advances all the same.
func (s *Supervisor) SetCacheHeld(held bool) { s.cluster.locked(func() { s.cacheHeld = held }) }
