package collector_test

import (
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

func TestRewind(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.commit("g", "t", 50)
		w.start()
		w.rounds(1)
		w.commit("g", "t", 80)
		w.rounds(1)
		w.commit("g", "t", 20)
		topic := w.after(3, "g")
		want(w, "anomalies", topic.Anomalies, anomalies{snapshot.Rewind: 1})
		want(w, "consumed", topic.Consumed, 30)
		line := `msg="offset anomaly" kind=rewind source=group consumer=g stream_cluster=main topic=t partition=0 from=80 to=20`
		want(w, "log lines", strings.Count(w.logs.String(), line), 1)
	})
}

func TestARedeployIsNoRewind(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		run, offset := "topology-1", int64(80)
		w.target("g", "g").report = func() collector.Report {
			return collector.Report{Positions: positions("t", &snapshot.Holder{Run: run}, offset)}
		}
		w.start()
		w.rounds(2)
		run, offset = "topology-2", 3
		topic := w.after(2, "g")
		want(w, "lag", topic.Lag, 97)
		want(w, "anomalies", topic.Anomalies, anomalies{})
	})
}

func TestATaskMayReplayFromItsCheckpointButNotFromBelow(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.task("s", "first", "t", 40, 90)
		w.start()
		w.rounds(2)
		w.endTask("s", "first")
		w.task("s", "second", "t", 40, 40)
		topic := w.after(1, "s")
		want(w, "lag", topic.Lag, 60)
		want(w, "anomalies", topic.Anomalies, anomalies{})

		w.endTask("s", "second")
		w.task("s", "third", "t", 10, 10)
		snap := w.rounds(1)
		want(w, "anomalies", find(snap, "s").Topics[0].Anomalies, anomalies{snapshot.Rewind: 1})
		want(w, "task", snap.Events[0].Task, "third")
	})
}

func TestSkip(t *testing.T) {
	type step struct{ start, position int64 }
	still := []step{{0, 100}, {0, 100}, {0, 100}, {0, 100}}
	for name, test := range map[string]struct {
		topic     string
		retention time.Duration
		steps     []step
		skipped   int64
	}{
		"seen below the start":                   {steps: []step{{500, 100}, {500, 900}}, skipped: 400},
		"the start moved again meanwhile":        {steps: []step{{500, 100}, {600, 900}}, skipped: 500},
		"commits that trail what was read":       {steps: []step{{500, 100}, {500, 200}, {500, 300}}},
		"read just before the deletion":          {steps: []step{{500, 600}}},
		"stood still, read, then deleted":        {steps: append(still, step{500, 600})},
		"stood still, then landed on the start":  {steps: append(still, step{500, 500}), skipped: 400},
		"Streams purges up to its position":      {topic: "app-repartition", steps: append(still, step{500, 500})},
		"slow, and fell off between two rounds":  {retention: time.Hour, steps: []step{{0, 102}, {0, 104}, {500, 503}}, skipped: 396},
		"quick enough to have read what expired": {retention: time.Hour, steps: []step{{0, 300}, {0, 500}, {650, 700}}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(w *world) {
				name := "t" + test.topic
				p := w.topic(name, 0)[0]
				p.append(1000, time.Now().Add(-2*time.Hour))
				w.topics[name].retention.Time = test.retention
				w.commit("g", name, 100)
				w.start()
				w.rounds(3)
				for _, step := range test.steps {
					p.start = step.start
					w.commit("g", name, step.position)
					w.rounds(1)
				}
				topic := w.after(2, "g")
				want(w, "skipped", topic.Skipped, test.skipped)
				want(w, "anomalies", topic.Anomalies, anomalies{snapshot.Skip: uint32(min(test.skipped, 1))})
				want(w, "consumed", topic.Consumed, test.steps[len(test.steps)-1].position-100-test.skipped)
			})
		})
	}
}

func TestAResetToTheLatestOffsetSkipsUpToTheNewTasksStart(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 1000)[0].start = 500
		w.task("s", "old", "t", 100, 100)
		w.start()
		w.rounds(2)
		w.endTask("s", "old")
		w.task("s", "new", "t", 990, 1000)
		want(w, "skipped", w.after(1, "s").Skipped, 890)
	})
}

func TestANewTopicIDIsOneTruncation(t *testing.T) {
	for _, newEnd := range []int64{10, 5000} {
		inBubble(t, func(w *world) {
			w.topic("t", 1000)[0].start = 900
			w.commit("g", "t", 950)
			w.start()
			w.rounds(3)
			w.topic("t", newEnd)
			w.commit("g", "t", 5)
			for range 4 {
				want(w, "lost", w.after(1, "g").Lost, 0)
			}
			topic := w.after(1, "g")
			want(w, "anomalies", topic.Anomalies, anomalies{snapshot.Truncation: 1})
			want(w, "lag", topic.Lag, newEnd-5)
		})
	}
}

func TestATruncationCountsOnceWhenTheNewIDIsSeenLate(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 1000)
		w.commit("g", "t", 950)
		w.start()
		w.rounds(3)
		w.metadata.err = errDown
		w.topic("t", 10)
		want(w, "ahead", w.after(3, "g").Ahead, 940)
		w.metadata.err = nil
		want(w, "anomalies", w.after(3, "g").Anomalies, anomalies{snapshot.Truncation: 1})
	})
}

func TestEventsOfASourceAreCountedOnce(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.task("s", "a", "t", 0, 100)
		w.start()
		w.rounds(1)
		id := snapshot.ConsumerID{Name: "s"}
		w.events = []snapshot.Event{
			{Consumer: id, Failed: true, Failure: snapshot.PublishConflict, Task: "a"},
			{Consumer: id, Anomaly: snapshot.HandoverMismatch, Topic: "t", Partition: "0", From: "7", To: "9", Task: "b"},
		}
		snap := w.rounds(3)
		want(w, "failures", find(snap, "s").Failures, [snapshot.FailureKinds]uint64{snapshot.PublishConflict: 1})
		want(w, "anomalies", find(snap, "s").Topics[0].Anomalies, anomalies{snapshot.HandoverMismatch: 1})
		want(w, "events", len(snap.Events), 2)
		want(w, "log lines", strings.Count(w.logs.String(), "level=WARN"), 2)
	})
}
