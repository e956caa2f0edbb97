//go:build e2e && record

// Package record rewrites internal/sim/recorded/druid from a real cluster. The README there gives the command.
package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"lag-exporter/e2e/rig"
)

const api = "/druid/indexer/v1"

// entry describes one recorded reply in the index.
type entry struct {
	Request     string `json:"request"`
	Status      int    `json:"status"`
	ContentType string `json:"contentType,omitempty"`
	Location    string `json:"location,omitempty"`
}

type recorder struct {
	*testing.T
	kafka *rig.Kafka
	druid *rig.Druid
	dir   string
	index map[string]entry
}

// start records into a folder of its own, so that each cluster can be recorded alone.
func start(t *testing.T, folder string, options rig.DruidOptions) *recorder {
	t.Helper()
	r := &recorder{T: t, dir: rig.RepoPath("internal", "sim", "recorded", "druid", folder), index: map[string]entry{}}
	r.kafka = rig.StartKafka(t, rig.KafkaOptions{})
	r.druid = rig.StartDruid(t, options)
	r.kafka.CreateTopic(t, "clicks", 4)
	r.kafka.Produce(t, "clicks", 100, 200, 300, 400)
	return r
}

// save repeats a GET until the reply has the wanted status and holds each of the texts, then keeps it unchanged.
func (r *recorder) save(file string, client rig.Client, address string, status int, texts ...string) {
	r.Helper()
	var reply rig.Reply
	rig.Eventually(r, file, func() (err error) {
		if reply, err = client.Do(http.MethodGet, address, nil); err != nil {
			return err
		}
		matches := reply.Status == status
		for _, text := range texts {
			matches = matches && bytes.Contains(reply.Body, []byte(text))
		}
		if !matches {
			return fmt.Errorf("status %d: %s", reply.Status, reply.Body)
		}
		return nil
	})
	parsed, err := url.Parse(address)
	rig.Must(r, err)
	r.index[file] = entry{"GET " + parsed.RequestURI(), status, reply.Header.Get("Content-Type"), reply.Header.Get("Location")}
	index, err := json.MarshalIndent(r.index, "", "  ")
	rig.Must(r, err)
	rig.WriteFile(r, filepath.Join(r.dir, file), string(reply.Body))
	rig.WriteFile(r, filepath.Join(r.dir, "index.json"), string(index)+"\n")
}

func (r *recorder) overlord(file, path string, texts ...string) {
	r.Helper()
	r.save(file, r.druid.Admin, r.druid.Leader(r).URL+api+path, http.StatusOK, texts...)
}

func (r *recorder) chat(file string, task rig.Task, path string, texts ...string) {
	r.Helper()
	r.save(file, r.druid.Admin, r.druid.ChatURL(task, path), http.StatusOK, texts...)
}

func TestRecordPlain(t *testing.T) {
	r := start(t, "plain", rig.DruidOptions{})
	r.recordRunning()
	r.recordErrors()
	r.recordPublishingAndSuspended()
	r.recordPatternAndFailure()
}

func (r *recorder) recordRunning() {
	// The long wait for a handoff keeps a publishing task in view.
	r.druid.Submit(r, rig.KafkaSpec("clicks", "clicks", r.kafka.Bootstrap).
		With("ioConfig.taskCount", 2).With("tuningConfig.handoffConditionTimeout", 45000))
	r.overlord("status-submitted.json", "/supervisor/clicks/status")
	r.overlord("spec.json", "/supervisor/clicks")
	r.overlord("running-tasks-starting.json", "/runningTasks", "index_kafka")
	r.overlord("status-starting.json", "/supervisor/clicks/status")
	task := r.druid.WaitReading(r, "clicks", 2)[0]
	r.chat("chat-offsets-current.json", task, "/offsets/current", "00,")
	r.chat("chat-offsets-end.json", task, "/offsets/end")
	r.chat("chat-checkpoints.json", task, "/checkpoints")
	r.chat("chat-status.json", task, "/status")
	r.overlord("running-tasks.json", "/runningTasks")
	r.overlord("task-status-running.json", "/task/"+task.ID+"/status")
	r.overlord("list.json", "/supervisor")
	r.overlord("list-state.json", "/supervisor?state=true")
	r.overlord("list-system.json", "/supervisor?system")
	r.overlord("status-running.json", "/supervisor/clicks/status", `"aggregateLag":0`, `"latestOffsets":{"`)
}

func (r *recorder) recordErrors() {
	admin, base := r.druid.Admin, r.druid.Coordinator.URL+api
	r.save("unknown-supervisor.txt", admin, base+"/supervisor/absent/status", http.StatusNotFound)
	r.save("unknown-task.txt", admin, base+"/task/absent/status", http.StatusNotFound)
	task := r.druid.RunningTasks(r, "clicks")[0]
	task.ID = "absent"
	r.save("chat-missing-handler.txt", admin, r.druid.ChatURL(task, "/offsets/current"), http.StatusServiceUnavailable)
	admin.Header = http.Header{"X-Druid-Task-Id": {task.ID}}
	r.save("chat-wrong-task-id.txt", admin, r.druid.ChatURL(task, "/offsets/current"), http.StatusBadRequest)
}

func (r *recorder) recordPublishingAndSuspended() {
	task := r.druid.RunningTasks(r, "clicks")[0]
	r.druid.Rollover(r, "clicks", 0, 1)
	r.chat("chat-status-publishing.json", task, "/status", "PUBLISHING")
	r.chat("chat-offsets-end-publishing.json", task, "/offsets/end")
	r.chat("chat-checkpoints-publishing.json", task, "/checkpoints")
	r.overlord("status-publishing.json", "/supervisor/clicks/status", `"type":"PUBLISHING"`, `"type":"ACTIVE"`)
	r.druid.WaitReading(r, "clicks", 2)

	r.druid.Suspend(r, "clicks")
	r.overlord("status-just-suspended.json", "/supervisor/clicks/status")
	r.druid.WaitNoTasks(r, "clicks")
	r.kafka.Produce(r, "clicks", 1, 2, 3, 4)
	r.overlord("status-suspended.json", "/supervisor/clicks/status", `"aggregateLag":10,`)
	r.overlord("list-state-suspended.json", "/supervisor?state=true")
	r.overlord("task-status-success.json", "/task/"+task.ID+"/status", "SUCCESS")

	r.kafka.DeleteRecords(r, "clicks", 3, 402)
	r.druid.Resume(r, "clicks")
	r.overlord("status-offset-unavailable.json", "/supervisor/clicks/status", "UNHEALTHY_SUPERVISOR", "no longer available")
	r.druid.Terminate(r, "clicks")
}

func (r *recorder) recordPatternAndFailure() {
	r.kafka.CreateTopic(r, "views-eu", 2)
	r.kafka.CreateTopic(r, "views-us", 1)
	r.kafka.Produce(r, "views-eu", 10, 20)
	r.kafka.Produce(r, "views-us", 30)
	r.druid.Submit(r, rig.KafkaSpec("views", "", r.kafka.Bootstrap).With("ioConfig.topic", nil).With("ioConfig.topicPattern", "views-.*"))
	task := r.druid.WaitReading(r, "views", 1)[0]
	r.overlord("spec-pattern.json", "/supervisor/views")
	r.chat("chat-offsets-current-pattern.json", task, "/offsets/current", ":10", ":20", ":30")
	r.overlord("status-pattern.json", "/supervisor/views/status", `"aggregateLag":0`, `"latestOffsets":{"`)

	r.druid.TaskProcess(r, task).Kill(r)
	r.overlord("task-status-failed.json", "/task/"+task.ID+"/status", "FAILED")
	r.overlord("complete-tasks.json", "/completeTasks?n=10", "FAILED", "SUCCESS")
}

func TestRecordEnded(t *testing.T) {
	r := start(t, "ended", rig.DruidOptions{})
	r.druid.Submit(t, rig.KafkaSpec("clicks", "clicks", r.kafka.Bootstrap).With("tuningConfig.handoffConditionTimeout", 15000))
	task := r.druid.WaitReading(t, "clicks", 1)[0]
	r.chat("chat-offsets-current.json", task, "/offsets/current", ":400")
	r.overlord("task-payload.json", "/task/"+task.ID)
	r.druid.Suspend(t, "clicks")
	r.chat("chat-checkpoints-published.json", task, "/checkpoints", "{}")
	r.druid.Submit(t, rig.KafkaSpec("terminated", "absent", r.kafka.Bootstrap).With("ioConfig.startDelay", "PT1H"))
	r.druid.Terminate(t, "terminated")
	r.overlord("history.json", "/supervisor/history")
	r.overlord("ended-tasks.json", "/tasks?state=complete&max=5000&createdTimeInterval=2000-01-01T00:00:00Z_2000-01-01T00:10:00Z", task.ID)
	r.overlord("task-reports.json", "/task/"+task.ID+"/reports")
}

func TestRecordSecure(t *testing.T) {
	r := start(t, "secure", rig.DruidOptions{Secure: true, Failover: true, Router: true})
	d := r.druid
	d.Submit(t, rig.KafkaSpec("clicks", "clicks", r.kafka.Bootstrap))
	task := d.WaitReading(t, "clicks", 1)[0]
	leader, standby := d.Leader(t), d.Overlords[0]
	if standby == leader {
		standby = d.Overlords[1]
	}
	const list = api + "/supervisor?state=true"
	r.save("no-credentials.json", rig.Client{TLS: d.Admin.TLS}, leader.URL+list, http.StatusUnauthorized)
	r.save("wrong-password.html", rig.Client{TLS: d.Admin.TLS, Username: "admin", Password: "wrong"}, leader.URL+list, http.StatusUnauthorized)
	r.save("reader-list.json", d.Reader, leader.URL+list, http.StatusOK)
	r.save("reader-running-tasks.json", d.Reader, leader.URL+api+"/runningTasks", http.StatusOK, task.ID)
	r.save("reader-chat-offsets-current.json", d.Reader, d.ChatURL(task, "/offsets/current"), http.StatusOK, ":400")
	r.save("reader-forbidden.json", d.Reader, leader.URL+api+"/leader", http.StatusForbidden)
	r.save("standby-redirect.txt", d.Admin, standby.URL+list, http.StatusTemporaryRedirect)
	r.save("router-list.json", d.Admin, d.Router.URL+list, http.StatusOK)
	r.save("router-chat.html", d.Admin, d.Router.URL+"/druid/worker/v1/chat/"+task.ID+"/offsets/current", http.StatusNotFound)

	leader.Kill(t)
	r.save("no-leader.html", d.Admin, standby.URL+list, http.StatusServiceUnavailable)
	d.WaitReading(t, "clicks", 1)
	r.overlord("failover-running-tasks.json", "/runningTasks")
	r.overlord("failover-running-tasks-by-type.json", "/runningTasks?type=index_kafka")
	r.overlord("failover-running-tasks-by-datasource.json", "/tasks?state=running&datasource=clicks")
}
