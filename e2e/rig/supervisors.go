//go:build e2e

package rig

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Spec is a supervisor spec.
type Spec Object

// KafkaSpec reads the records that the rig produces, from the earliest offset, with one task that runs for an hour.
// Its periods are as short as Druid allows. A taskDuration under a minute fails every task.
func KafkaSpec(dataSource, topic, brokers string) Spec {
	return Spec{"type": "kafka", "spec": Object{
		"dataSchema": Object{
			"dataSource":      dataSource,
			"timestampSpec":   Object{"column": "timestamp", "format": "millis"},
			"dimensionsSpec":  Object{"dimensions": []string{"partition"}},
			"granularitySpec": Object{"segmentGranularity": "YEAR", "queryGranularity": "HOUR", "rollup": true},
		},
		"ioConfig": Object{
			"type": "kafka", "topic": topic, "consumerProperties": Object{"bootstrap.servers": brokers},
			"inputFormat": Object{"type": "json"}, "useEarliestOffset": true,
			"taskCount": 1, "replicas": 1, "taskDuration": "PT1H", "period": "PT2S", "startDelay": "PT1S",
		},
		// No Historical will ever take the segments, so tasks must give up waiting for one.
		"tuningConfig": Object{"type": "kafka", "offsetFetchPeriod": "PT5S", "handoffConditionTimeout": 1000},
	}}
}

// With is a copy in which one field below "spec" is set, or removed if the value is nil. The path has one or two
// dotted steps, and the rest is a key: "ioConfig.taskCount", "ioConfig.consumerProperties.isolation.level".
func (s Spec) With(path string, value any) Spec {
	return with(s, append([]string{"spec"}, strings.SplitN(path, ".", 3)...), value)
}

func with(object Object, path []string, value any) Object {
	changed := Object{}
	maps.Copy(changed, object)
	switch key := path[0]; {
	case len(path) > 1:
		child, _ := object[key].(Object)
		changed[key] = with(child, path[1:], value)
	case value == nil:
		delete(changed, key)
	default:
		changed[key] = value
	}
	return changed
}

func supervisorPath(id, action string) string {
	return overlordAPI + "/supervisor/" + url.PathEscape(id) + "/" + action
}

// Submit creates a supervisor, whose id is its datasource, or updates it.
func (d *Druid) Submit(t testing.TB, spec Spec) {
	t.Helper()
	d.Call(t, http.MethodPost, overlordAPI+"/supervisor", spec, nil)
}

// Suspend returns at once; the tasks then publish and end.
func (d *Druid) Suspend(t testing.TB, id string) {
	t.Helper()
	d.Call(t, http.MethodPost, supervisorPath(id, "suspend"), nil, nil)
}

// Resume undoes Suspend.
func (d *Druid) Resume(t testing.TB, id string) {
	t.Helper()
	d.Call(t, http.MethodPost, supervisorPath(id, "resume"), nil, nil)
}

// Terminate removes a supervisor; its tasks then publish and end.
func (d *Druid) Terminate(t testing.TB, id string) {
	t.Helper()
	d.Call(t, http.MethodPost, supervisorPath(id, "terminate"), nil, nil)
}

// Rollover ends the given task groups, numbered from 0, as the end of taskDuration would. It returns at once.
func (d *Druid) Rollover(t testing.TB, id string, groups ...int) {
	t.Helper()
	d.Call(t, http.MethodPost, supervisorPath(id, "taskGroups/handoff"), Object{"taskGroupIds": groups}, nil)
}

// SupervisorStatus is what Druid itself says of a Kafka supervisor, from its cache.
type SupervisorStatus struct {
	State, DetailedState         string
	Healthy, Suspended           bool
	ActiveTasks, PublishingTasks []struct {
		ID                              string
		StartingOffsets, CurrentOffsets map[string]int64
	}
	LatestOffsets, MinimumLag map[string]int64
	AggregateLag              int64
	OffsetsLastUpdated        string
	RecentErrors              []struct{ Message string }
}

// Status is the payload of a Kafka supervisor's status.
func (d *Druid) Status(t testing.TB, id string) SupervisorStatus {
	t.Helper()
	var reply struct{ Payload SupervisorStatus }
	d.Call(t, http.MethodGet, supervisorPath(id, "status"), nil, &reply)
	return reply.Payload
}

// Task is a row of the Overlord's task lists.
type Task struct {
	ID, DataSource       string
	StatusCode, ErrorMsg string
	Location             struct{ Port, TLSPort int }
}

// RunningTasks lists a datasource's tasks that are starting, reading or publishing.
func (d *Druid) RunningTasks(t testing.TB, dataSource string) []Task {
	t.Helper()
	return d.tasks(t, "running", dataSource)
}

// CompleteTasks lists a datasource's tasks that have succeeded or failed.
func (d *Druid) CompleteTasks(t testing.TB, dataSource string) []Task {
	t.Helper()
	return d.tasks(t, "complete", dataSource)
}

func (d *Druid) tasks(t testing.TB, state, dataSource string) []Task {
	t.Helper()
	var tasks []Task
	// Druid's own datasource filter misses the running tasks that a new leader has inherited.
	d.Call(t, http.MethodGet, overlordAPI+"/tasks?state="+state, nil, &tasks)
	tasks = slices.DeleteFunc(tasks, func(task Task) bool { return task.DataSource != dataSource })
	slices.SortFunc(tasks, func(a, b Task) int { return strings.Compare(a.ID, b.ID) })
	return tasks
}

// ChatURL is the address of a path, such as "/offsets/current", on the task itself.
func (d *Druid) ChatURL(task Task, path string) string {
	port := max(task.Location.Port, task.Location.TLSPort) // the unused one is -1
	return d.scheme + "://" + Address(port) + "/druid/worker/v1/chat/" + url.PathEscape(task.ID) + path
}

// TaskOffsets asks a Kafka task for its next offsets to read, by Druid's partition key.
func (d *Druid) TaskOffsets(task Task) (map[string]int64, error) {
	var offsets map[string]int64
	err := d.Admin.Call(http.MethodGet, d.ChatURL(task, "/offsets/current"), nil, &offsets)
	return offsets, err
}

// WaitReading waits until exactly count of a datasource's tasks say that they are READING, and returns those. Its
// supervisor must have their start times too: before that, a suspend or update can kill them unpublished.
func (d *Druid) WaitReading(t testing.TB, dataSource string, count int) (reading []Task) {
	t.Helper()
	Eventually(t, fmt.Sprintf("%d reading tasks of %s", count, dataSource), func() error {
		running, known := d.RunningTasks(t, dataSource), d.startedTasks(t, dataSource)
		reading = slices.DeleteFunc(slices.Clone(running), func(task Task) bool {
			var status string
			return !known[task.ID] || d.Admin.Call(http.MethodGet, d.ChatURL(task, "/status"), nil, &status) != nil || status != "READING"
		})
		if len(reading) != count {
			return fmt.Errorf("%d are reading, of %+v", len(reading), running)
		}
		return nil
	})
	return reading
}

// startedTasks reads no offsets, so it serves Kinesis as well.
func (d *Druid) startedTasks(t testing.TB, id string) map[string]bool {
	t.Helper()
	var reply struct {
		Payload struct {
			ActiveTasks []struct{ ID, StartTime string }
		}
	}
	// A new leader may not have loaded its supervisors yet, so a failure counts as no task.
	_ = d.Admin.Call(http.MethodGet, d.Leader(t).URL+supervisorPath(id, "status"), nil, &reply)
	started := map[string]bool{}
	for _, task := range reply.Payload.ActiveTasks {
		started[task.ID] = task.StartTime != ""
	}
	return started
}

// WaitNoTasks waits until a datasource has no task left that could read or publish.
func (d *Druid) WaitNoTasks(t testing.TB, dataSource string) {
	t.Helper()
	Eventually(t, "the tasks of "+dataSource+" to end", func() error {
		for _, state := range []string{"waiting", "pending", "running"} {
			if tasks := d.tasks(t, state, dataSource); len(tasks) > 0 {
				return fmt.Errorf("still %s: %+v", state, tasks)
			}
		}
		return nil
	})
}

// TaskProcess is the JVM of a running task: the member of the MiddleManager's process group that names the task.
func (d *Druid) TaskProcess(t testing.TB, task Task) PID {
	t.Helper()
	entries, err := os.ReadDir("/proc")
	Must(t, err)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if group, err := syscall.Getpgid(pid); err != nil || PID(group) != d.MiddleManager.PID {
			continue
		}
		if args, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline"); bytes.Contains(args, []byte(task.ID)) {
			return PID(pid)
		}
	}
	t.Fatalf("task %s has no process", task.ID)
	return 0
}
