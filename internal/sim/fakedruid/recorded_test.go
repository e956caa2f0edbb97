package fakedruid_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"lag-exporter/internal/sim/fakedruid"
)

const api = "/druid/indexer/v1/"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dataKey matches a key that is a partition or a sequence, not a field.
var dataKey = regexp.MustCompile(`^([\w-]+:)?\d+$`)

// shape adds the path and JSON type of every value in a reply.
func shape(paths map[string]bool, path string, value any) map[string]bool {
	paths[fmt.Sprintf("%s %T", path, value)] = true
	switch value := value.(type) {
	case []any:
		for _, element := range value {
			shape(paths, path+"[]", element)
		}
	case map[string]any:
		for key, member := range value {
			shape(paths, path+"."+dataKey.ReplaceAllString(key, "*"), member)
		}
	}
	return paths
}

// comparison holds the fake's replies against the recorded ones.
type comparison struct {
	*testing.T
	user, password, taskHeader string
	// abridged allows the fake to leave fields out, as it does most of a spec's.
	abridged bool
	// nullable is a text field that the recording has only as null.
	nullable string
}

func (c comparison) check(recording, url string) (body []byte) {
	c.Helper()
	file := filepath.Join("../recorded/druid", recording)
	var index map[string]struct {
		Status      int
		ContentType string
	}
	text, err := os.ReadFile(filepath.Join(filepath.Dir(file), "index.json"))
	must(c.T, err)
	must(c.T, json.Unmarshal(text, &index))
	want := index[filepath.Base(file)]
	recorded, err := os.ReadFile(file)
	must(c.T, err)

	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(c.T, err)
	request.Header.Set("X-Druid-Task-Id", c.taskHeader)
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	must(c.T, err)
	defer reply.Body.Close()
	body, err = io.ReadAll(reply.Body)
	must(c.T, err)
	mediaType := func(contentType string) string { return strings.Split(contentType, ";")[0] }
	if contentType := reply.Header.Get("Content-Type"); reply.StatusCode != want.Status || mediaType(contentType) != mediaType(want.ContentType) {
		c.Errorf("%s: got %d %q, recorded %+v", recording, reply.StatusCode, contentType, want)
	}

	var fake, actual any
	if json.Unmarshal(recorded, &actual) != nil {
		if filepath.Ext(file) == ".txt" && string(body) != string(recorded) {
			c.Errorf("%s: got %q, recorded %q", recording, body, recorded)
		}
		return body
	}
	must(c.T, json.Unmarshal(body, &fake))
	faked, seen := shape(map[string]bool{}, "", fake), shape(map[string]bool{}, "", actual)
	if seen[c.nullable+" <nil>"] && c.nullable != "" {
		seen[c.nullable+" string"] = true
	}
	for path := range faked {
		if !seen[path] {
			c.Errorf("%s: the fake invents %s", recording, path)
		}
	}
	for path := range seen {
		if !faked[path] && !c.abridged {
			c.Errorf("%s: the fake lacks %s", recording, path)
		}
	}
	return body
}

func TestRepliesHaveTheRecordedShapes(t *testing.T) {
	d, err := fakedruid.Start(fakedruid.Options{Users: map[string]fakedruid.User{"admin": {Password: "a"}, "reader": {Password: "r", ReadOnly: true}}})
	must(t, err)
	defer d.Close()
	exact := comparison{T: t, user: "admin", password: "a"}
	abridged := comparison{T: t, user: "admin", password: "a", abridged: true}
	base := d.URL + api

	s := d.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: "kafka:9092"})
	s.SetCacheEmpty(true)
	exact.check("plain/status-submitted.json", base+"supervisor/clicks/status")
	s.SetCacheEmpty(false)
	task := s.StartTask(fakedruid.Offsets{"0": 0, "2": 0})
	exact.check("plain/list-state.json", base+"supervisor?state=true")
	exact.check("plain/status-running.json", base+"supervisor/clicks/status")
	exact.check("plain/task-status-running.json", base+"task/"+task.ID+"/status")
	abridged.check("plain/spec.json", base+"supervisor/clicks")
	abridged.check("ended/task-payload.json", base+"task/"+task.ID)
	exact.check("plain/unknown-supervisor.txt", base+"supervisor/absent/status")
	exact.check("plain/unknown-task.txt", base+"task/absent/status")

	var running []struct{ Location struct{ Port int } }
	must(t, json.Unmarshal(exact.check("plain/running-tasks.json", base+"runningTasks"), &running))
	chats := fmt.Sprintf("http://127.0.0.1:%d/druid/worker/v1/chat/", running[0].Location.Port)
	chat := chats + task.ID
	exact.check("plain/chat-offsets-current.json", chat+"/offsets/current")
	exact.check("plain/chat-offsets-end.json", chat+"/offsets/end")
	exact.check("plain/chat-checkpoints.json", chat+"/checkpoints")
	exact.check("plain/chat-status.json", chat+"/status")
	exact.check("plain/chat-missing-handler.txt", chats+"absent/offsets/current")
	comparison{T: t, user: "admin", password: "a", taskHeader: "absent"}.check("plain/chat-wrong-task-id.txt", chat+"/offsets/current")

	successor := task.Rollover()
	successor.SetStatus("STARTING")
	exact.check("plain/status-publishing.json", base+"supervisor/clicks/status")
	exact.check("plain/chat-offsets-end-publishing.json", chat+"/offsets/end")
	exact.check("plain/chat-checkpoints-publishing.json", chat+"/checkpoints")
	task.PublishSequence()
	exact.check("ended/chat-checkpoints-published.json", chat+"/checkpoints")
	s.Suspend()
	exact.check("plain/status-suspended.json", base+"supervisor/clicks/status")
	exact.check("plain/list-state-suspended.json", base+"supervisor?state=true")
	exact.check("plain/task-status-success.json", base+"task/"+task.ID+"/status")
	exact.check("ended/ended-tasks.json", base+"tasks?state=complete&max=5&createdTimeInterval=2000-01-01T00:00:00Z_2000-01-02T00:00:00Z")
	d.Submit(fakedruid.Spec{ID: "terminated", Topic: "absent"}).Terminate()
	abridged.check("ended/history.json", base+"supervisor/history")

	views := d.Submit(fakedruid.Spec{ID: "views", Pattern: "views-.*", Bootstrap: "kafka:9092"})
	task = views.StartTask(fakedruid.Offsets{"views-eu:0": 0})
	abridged.check("plain/spec-pattern.json", base+"supervisor/views")
	exact.check("plain/status-pattern.json", base+"supervisor/views/status")
	task.Fail(fakedruid.Killed)
	exact.check("plain/task-status-failed.json", base+"task/"+task.ID+"/status")
	task = views.StartTask(fakedruid.Offsets{"views-eu:0": 0})
	task.FailWithReport("", fakedruid.Killed)
	reported := abridged
	reported.nullable = ".ingestionStatsAndErrors.payload.errorMsg"
	reported.check("ended/task-reports.json", base+"task/"+task.ID+"/reports")

	const list = api + "supervisor?state=true"
	comparison{T: t}.check("secure/no-credentials.json", d.URL+list)
	comparison{T: t, user: "admin"}.check("secure/wrong-password.html", d.URL+list)
	comparison{T: t, user: "reader", password: "r"}.check("secure/reader-list.json", d.URL+list)
	exact.check("secure/standby-redirect.txt", d.StandbyURL+list)
	exact.check("secure/router-list.json", d.RouterURL+list)
	exact.check("secure/router-chat.html", d.RouterURL+"/druid/worker/v1/chat/"+task.ID+"/offsets/current")
	d.SetLeader("")
	exact.check("secure/no-leader.html", d.StandbyURL+list)
}
