package druid_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/exporter/exportertest"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

// whole is the exporter itself between the two fakes. The supervisor's two tasks are 10 and 20 records behind.
type whole struct {
	*exportertest.Exporter
	druid *fakedruid.Cluster
	kafka *fakekafka.Cluster
	tasks []*fakedruid.Task
}

func startWhole(t *testing.T, before func(*whole)) *whole {
	t.Parallel()
	kafka, err := fakekafka.Start(fakekafka.Options{Brokers: 1})
	must(t, err)
	t.Cleanup(kafka.Close)
	must(t, kafka.CreateTopic("clicks", 2))
	must(t, kafka.Append("clicks", 100, 100))
	w := &whole{druid: startFake(t, fakedruid.Options{}), kafka: kafka}
	s := w.druid.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: kafka.Bootstrap(), Properties: map[string]any{"ssl.key.password": "hunter2"}})
	w.tasks = []*fakedruid.Task{s.StartTask(offsets{"0": 90}).Backdate(time.Hour), s.StartTask(offsets{"1": 80}).Backdate(time.Hour)}
	if before != nil {
		before(w)
	}
	w.Exporter = exportertest.Start(t, map[string]string{"LAG_DRUID_URL": w.druid.URL})
	return w
}

func (w *whole) awaitClicks(what string, holds func(*snapshot.Topic) bool) {
	w.Await(what, func(s *snapshot.Snapshot) bool {
		topic := exportertest.Topic(s, "clicks", "clicks")
		return topic != nil && holds(topic)
	})
}

func (w *whole) awaitFreshLag(lag int64) {
	w.awaitClicks("fresh lag", func(t *snapshot.Topic) bool { return t.Fresh == 2 && t.Lag == lag })
}

func (w *whole) awaitUpstream(system snapshot.System, words string) *snapshot.Snapshot {
	return w.Await(string(system)+" "+words, func(s *snapshot.Snapshot) bool {
		for _, u := range s.Upstreams {
			if u.System == system {
				return u.Problem == nil && words == "up" || u.Problem != nil && strings.Contains(u.Problem.Error(), words)
			}
		}
		return false
	})
}

func TestFrozenTaskAgesOnlyItsOwnPartitions(t *testing.T) {
	w := startWhole(t, nil)
	w.awaitFreshLag(30)
	w.tasks[0].SetFrozen(true)
	w.awaitClicks("one stale partition", func(t *snapshot.Topic) bool { return t.Stale == 1 && t.Fresh == 1 })
	must(t, w.kafka.Append("clicks", 500, 500))
	w.tasks[1].Set(offsets{"1": 595})
	w.awaitClicks("its old pair beside the other's new one", func(t *snapshot.Topic) bool {
		return t.Partitions[0].Lag() == 10 && t.Partitions[1].Lag() == 5 && t.Fresh == 1 && t.Ahead == 0
	})
	w.tasks[0].SetFrozen(false)
	w.awaitFreshLag(515)
}

func TestBackfillIsNotMeasuredAgainstTheEndOfTheTopic(t *testing.T) {
	var backfill *fakedruid.Supervisor
	w := startWhole(t, func(w *whole) {
		backfill = w.druid.Submit(fakedruid.Spec{ID: "backfill", Topic: "clicks", Bootstrap: w.kafka.Bootstrap(), BoundedAt: offsets{"0": 20}})
		backfill.StartTask(offsets{"0": 20})
	})
	w.Await("an unknown lag, with the reason", func(s *snapshot.Snapshot) bool {
		topic := exportertest.Topic(s, "backfill", "clicks")
		if topic != nil && topic.HasLag {
			t.Fatalf("a lag of %d", topic.Lag)
		}
		return topic != nil && topic.Problem != nil && strings.Contains(topic.Problem.Error(), "boundedStreamConfig")
	})
	if scrape := w.Scrape(); !strings.Contains(scrape, `stream_druid_supervisor_healthy{source="druid",consumer="backfill"`) {
		t.Errorf("its health is not in:\n%s", scrape)
	}
	backfill.Tasks()[0].Finish()
	backfill.SetState("COMPLETED", "COMPLETED")
	w.Await("it to go", func(s *snapshot.Snapshot) bool { return len(s.Consumers) == 1 })
	w.awaitFreshLag(30)
}

func TestDruidDownAtStartAndLater(t *testing.T) {
	w := startWhole(t, func(w *whole) { w.druid.SetDown(w.druid.URL, true) })
	for range 2 {
		w.awaitUpstream(snapshot.Druid, w.druid.URL)
		if scrape := w.Scrape(); !strings.Contains(scrape, `reason="unreachable"`) {
			t.Errorf("no upstream is down in:\n%s", scrape)
		}
		w.druid.SetDown(w.druid.URL, false)
		w.awaitUpstream(snapshot.Druid, "up")
		w.awaitFreshLag(30)
		w.druid.SetDown(w.druid.URL, true)
	}
}

func TestKafkaDownAtStart(t *testing.T) {
	w := startWhole(t, func(w *whole) { w.kafka.StopAll() })
	w.awaitClicks("no lag", func(t *snapshot.Topic) bool { return !t.HasLag && t.Unknown > 0 && t.Problem != nil })
	w.awaitUpstream(snapshot.Druid, "up")
	w.kafka.HealAll()
	w.awaitFreshLag(30)
}

func TestBadRepliesLoseNoReading(t *testing.T) {
	w := startWhole(t, nil)
	w.awaitFreshLag(30)
	for words, handler := range badReplies() {
		w.druid.Intercept(func(rw http.ResponseWriter, r *http.Request) bool { handler(rw, r); return true })
		if topic := exportertest.Topic(w.awaitUpstream(snapshot.Druid, words), "clicks", "clicks"); topic == nil || topic.Lag != 30 {
			t.Fatalf("after a reply that %s: %+v", words, topic)
		}
	}
	w.druid.Intercept(nil)
	w.awaitUpstream(snapshot.Druid, "up")
	w.awaitFreshLag(30)
	if text := w.Logs() + w.Scrape(); strings.Contains(text, "hunter2") {
		t.Errorf("a secret in:\n%s", text)
	}
}
