package druid_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/snapshot"
)

func TestReplayPosition(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 10})
	task.Set(offsets{"0": 100})
	d.untilReplay("clicks", offsets{"clicks:0": 10})

	task.Checkpoint()
	task.Set(offsets{"0": 200})
	d.until("a publish at a checkpoint", func(v view) bool {
		return !v.of("clicks").tasks().PublishingSince.IsZero() && v.of("clicks").replaysFrom(offsets{"clicks:0": 10})
	})
	task.PublishSequence()
	d.until("its end", func(v view) bool {
		return v.of("clicks").tasks().PublishingSince.IsZero() && v.of("clicks").replaysFrom(offsets{"clicks:0": 100})
	})

	task.Rollover().Set(offsets{"0": 300})
	d.untilAt("clicks", offsets{"clicks:0": 300})
	d.untilReplay("clicks", offsets{"clicks:0": 100})
	task.PublishSequence() // It stays listed, waiting for a Historical.
	d.untilReplay("clicks", offsets{"clicks:0": 200})
}

func TestReplayPositionOutlivesAFailedPublish(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 10})
	task.Set(offsets{"0": 100})
	task.Rollover().Set(offsets{"0": 300})
	d.until("both tasks", func(v view) bool {
		return v.of("clicks").tasks().Publishing == 1 && v.of("clicks").replaysFrom(offsets{"clicks:0": 10})
	})
	task.Fail(fakedruid.PublishConflict)
	d.until("the failure", func(v view) bool { return len(d.events) == 1 && len(v.of("clicks").positions) == 1 })
	d.always("the stored position", func(v view) bool { return v.of("clicks").replaysFrom(offsets{"clicks:0": 10}) })
}

func TestReplayPositionAfterAFailureBetweenRounds(t *testing.T) {
	for message, replay := range map[string]int64{fakedruid.PublishConflict: 10, "DataSourceMetadata is updated while reset": 100} {
		t.Run(strconv.FormatInt(replay, 10), func(t *testing.T) {
			d := start(t)
			task := submit(d, "clicks").StartTask(offsets{"0": 10})
			d.untilReplay("clicks", offsets{"clicks:0": 10})
			task.Set(offsets{"0": 100})
			task.Rollover().Set(offsets{"0": 300})
			task.Fail(message)
			time.Sleep(2 * time.Millisecond) // The fake may date a successor a tick ahead.
			settled := func(v view) bool {
				return len(d.events) == 1 && v.of("clicks").replaysFrom(offsets{"clicks:0": replay})
			}
			d.until("the stored position", settled)
			d.always("it to stay", settled)
		})
	}
}

func TestReplayPositionBehindAnUnreachablePredecessor(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 10}).Backdate(time.Hour)
	task.Set(offsets{"0": 100})
	task.SetUnreachable(true)
	task.Rollover().Set(offsets{"0": 300})
	d.untilAt("clicks", offsets{"clicks:0": 300})
	d.always("no replay position", func(v view) bool { return v.of("clicks").positions["clicks:0"].Unpublished != 200 })
	task.SetUnreachable(false)
	d.untilReplay("clicks", offsets{"clicks:0": 10})
}

func TestStartInTheStatusIsNotTheReplayPosition(t *testing.T) {
	d := start(t)
	task := d.Submit(fakedruid.Spec{ID: "views", Pattern: ".*", Bootstrap: "kafka:9092"}).StartTask(offsets{"eu:0": 10})
	task.Set(offsets{"eu:0": 100})
	task.Checkpoint()
	task.PublishSequence()
	d.answer("/checkpoints", replying(500, "text/plain", ""))
	d.until("the status to be read", func(v view) bool { return v.of("views").Topics != nil && v.of("views").at(offsets{"eu:0": 100}) })
	d.always("no replay position", func(v view) bool { return !v.of("views").replaysFrom(offsets{"eu:0": 10}) })
	d.Intercept(nil)
	d.untilReplay("views", offsets{"eu:0": 100})
}

func TestFurthestReplicaSpeaksForTheStore(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 10})
	task.Replica()
	task.Set(offsets{"0": 100})
	task.Checkpoint()
	task.PublishSequence()
	d.untilReplay("clicks", offsets{"clicks:0": 100})
}

func TestPublishThatBeganBeforeTheExporter(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 10})
	task.StopReading()
	d.answer("clicks/status", replying(200, "application/json",
		`{"payload":{"state":"RUNNING","healthy":true,"publishingTasks":[{"id":"`+task.ID+`","remainingSeconds":600}]}}`))
	d.until("twenty of its thirty minutes gone", func(v view) bool {
		return time.Since(v.of("clicks").tasks().PublishingSince).Truncate(5*time.Minute) == 20*time.Minute
	})
}

func TestHandover(t *testing.T) {
	for name, test := range map[string]struct {
		start     int64
		published bool
		want      []string
	}{
		"normal":                        {100, true, nil},
		"gap":                           {120, true, []string{"handover_mismatch"}},
		"overlap":                       {80, true, []string{"handover_mismatch"}},
		"replay after a failed publish": {10, false, []string{"other", "other"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			s := submit(d, "clicks")
			first := s.StartTask(offsets{"0": 10, "1": 5})
			replicas := []*fakedruid.Task{first, first.Replica()}
			d.until("both replicas", func(v view) bool {
				return v.of("clicks").tasks().Reading == 2 && v.of("clicks").replaysFrom(offsets{"clicks:0": 10, "clicks:1": 5})
			})
			for _, task := range replicas {
				task.Set(offsets{"0": 100})
				task.StopReading()
			}
			successor := s.StartTask(offsets{"0": test.start, "1": 5})
			successor.Replica()
			d.until("their ends to be read", func(view) bool { return d.Requests()[chat+"offsets/end"] >= 2 })
			d.always("no event before the publish is over", func(view) bool { return len(d.events) == 0 })
			for _, task := range replicas {
				if test.published {
					task.Finish()
				} else {
					task.Fail(fakedruid.Killed)
				}
			}
			d.until("the events", func(view) bool { return len(d.events) >= len(test.want) })
			d.always("no more", func(view) bool { return slices.Equal(d.kinds(), test.want) })
			for _, e := range d.events {
				if !e.Failed && (e.Topic != "clicks" || e.Partition != "0" || e.From != "100" || e.To != strconv.FormatInt(test.start, 10) || e.Task != successor.ID) {
					t.Errorf("%+v", e)
				}
			}
		})
	}
}

// Whatever a healthy cluster does between rounds, and whenever the Overlord is away, there is no anomaly.
func TestRandomRolloversAreNoAnomaly(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			d := start(t)
			random, s := rand.New(rand.NewPCG(seed, 0)), submit(d, "clicks")
			var read, stored int64
			active := s.StartTask(offsets{"0": 0})
			var publishing []*fakedruid.Task
			var ends []int64
			for range 150 {
				switch step := random.IntN(20); {
				case step < 4:
					read += random.Int64N(3)
					active.Set(offsets{"0": read})
				case step < 7 && len(publishing) == 0:
					publishing, ends = append(publishing, active), append(ends, read)
					active = active.Rollover()
				case step < 10 && len(publishing) > 0:
					publishing[0].Finish()
					stored, publishing, ends = ends[0], publishing[1:], ends[1:]
				case step == 10:
					for _, task := range append(publishing, active) {
						task.Fail(fakedruid.Killed)
					}
					read, publishing, ends = stored, nil, nil
					active = s.StartTask(offsets{"0": stored})
				case step == 11:
					d.SetDown(d.URL, random.IntN(3) == 0)
				default:
					if p, has := d.round().of("clicks").positions["clicks:0"]; has && p.Offset != read {
						t.Fatalf("position %d, but the task that is reading is at %d", p.Offset, read)
					}
				}
			}
			if slices.ContainsFunc(d.events, func(e snapshot.Event) bool { return !e.Failed }) {
				t.Errorf("events: %+v", d.events)
			}
		})
	}
}
