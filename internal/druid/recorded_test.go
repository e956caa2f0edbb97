package druid

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/snapshot"
)

const recordings = "../sim/recorded/druid"

func decodeRecorded(t *testing.T, name string, decode func(*json.Decoder) error) {
	t.Helper()
	body, err := os.ReadFile(filepath.Join(recordings, name))
	if err == nil {
		err = decodeAll(bytes.NewReader(body), decode)
	}
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
}

func TestRecordedSpecs(t *testing.T) {
	for name, want := range map[string]feed{
		"plain/spec.json":         {kind: kafka, topic: "clicks", address: "127.0.0.1:22412"},
		"plain/spec-pattern.json": {kind: kafka, pattern: "views-.*", address: "127.0.0.1:22412"},
	} {
		var got spec
		decodeRecorded(t, name, into(&got))
		if got.feed != want || !got.plaintext || got.datasource == "" || got.fetchPeriod != 5*time.Second || got.completionTimeout != 30*time.Minute {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestRecordedOffsets(t *testing.T) {
	for name, want := range map[string]offsets{
		"plain/chat-offsets-current.json":         {{"t", 0}: {number: 100}, {"t", 2}: {number: 300}},
		"plain/chat-offsets-end.json":             {{"t", 0}: {number: math.MaxInt64}, {"t", 2}: {number: math.MaxInt64}},
		"plain/chat-offsets-current-pattern.json": {{"views-eu", 0}: {number: 10}, {"views-eu", 1}: {number: 20}, {"views-us", 0}: {number: 30}},
	} {
		var got offsets
		decodeRecorded(t, name, (&feed{kind: kafka, topic: "t"}).offsetsInto(&got))
		if !maps.Equal(got, want) {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestRecordedStatuses(t *testing.T) {
	for name, holds := range map[string]func(*status) bool{
		"submitted":          func(s *status) bool { return s.Payload.condition == condition{"PENDING", true} },
		"just-suspended":     func(s *status) bool { return s.Payload.Suspended && len(s.Payload.LatestOffsets) == 0 },
		"offset-unavailable": func(s *status) bool { return s.Payload.condition == condition{"UNHEALTHY_SUPERVISOR", false} },
		"running":            func(s *status) bool { return s.cacheAge() == 185*time.Millisecond && len(s.Payload.ActiveTasks) == 2 },
		"pattern":            func(s *status) bool { return s.Payload.Stream == "views-.*" },
		"publishing":         func(s *status) bool { return s.Payload.PublishingTasks[1].RemainingSeconds == 1791 },
		"suspended":          func(s *status) bool { return s.Payload.LatestOffsets["3"]-s.Payload.MinimumLag["3"] == 400 },
	} {
		var got status
		if decodeRecorded(t, "plain/status-"+name+".json", into(&got)); !holds(&got) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestRecordedTasks(t *testing.T) {
	var running, ended []*taskRow
	decodeRecorded(t, "secure/reader-running-tasks.json", streamTasks(&running))
	task := running[0]
	want := "https://127.0.0.1:13931/druid/worker/v1/chat/" + task.ID + "/"
	if got := (&client{}).chatAt(task.Location, task.ID, true); task.supervisor() != "clicks" || got.url != want {
		t.Errorf("%+v at %+v", task, got)
	}
	decodeRecorded(t, "plain/complete-tasks.json", streamTasks(&ended))
	for i, words := range []string{"code[137]", "failed to return start time"} {
		if event := classify(ended[i].ErrorMsg); ended[i].StatusCode != failed || event.Failure != snapshot.OtherFailure || !strings.Contains(event.Detail, words) {
			t.Errorf("%+v gave %+v", ended[i], event)
		}
	}
}

func TestRecordedHistory(t *testing.T) {
	var ids []string
	if decodeRecorded(t, "ended/history.json", liveInHistory(&ids)); len(ids) != 1 || ids[0] != "clicks" {
		t.Errorf("got %v, want the suspended supervisor and not the terminated one", ids)
	}
}
