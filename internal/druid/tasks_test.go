package druid_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/snapshot"
)

func TestPositionsComeFromTheTasksNotTheCache(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	s.SetCacheHeld(true)
	even, odd := s.StartTask(offsets{"0": 0, "2": 0}), s.StartTask(offsets{"1": 0})
	even.Set(offsets{"0": 1 << 62, "2": 30})
	odd.Set(offsets{"1": 20})
	r := d.untilAt("clicks", offsets{"clicks:0": 1 << 62, "clicks:1": 20, "clicks:2": 30})
	if holder := *r.positions["clicks:1"].Holder; holder != (snapshot.Holder{Name: odd.ID, Via: snapshot.ViaTask}) {
		t.Errorf("holder: %+v", holder)
	}
	if r.Stream != namedStream("kafka:9092") || r.facts.Datasource != "clicks" || r.tasks() != (snapshot.Supervisor{Healthy: true, Reading: 2}) {
		t.Errorf("stream %v, facts %+v, %+v", r.Stream, r.facts, r.tasks())
	}
}

func TestReplicaSpread(t *testing.T) {
	d := start(t)
	first := submit(d, "clicks").StartTask(offsets{"0": 0, "1": 0})
	second := first.Replica()
	first.Set(offsets{"0": 100, "1": 10})
	second.Set(offsets{"0": 90, "1": 50})
	d.until("the wider gap", func(v view) bool { return v.of("clicks").tasks().ReplicaSpread == 40 })

	first.Rollover().Set(offsets{"0": 500, "1": 500})
	second.StopReading()
	d.until("no spread between a task and its predecessors", func(v view) bool {
		return v.of("clicks").tasks().Publishing == 2 && v.of("clicks").tasks().ReplicaSpread == 0
	})
}

func TestStartingTaskIsNeitherAReadingNorAnError(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	s.Store(offsets{"0": 5})
	task := s.StartTask(offsets{"0": 5})
	for _, status := range []string{"NOT_STARTED", "STARTING"} {
		task.SetStatus(status)
		d.until("a starting task", func(v view) bool { return v.of("clicks").tasks().Starting == 1 })
		d.silent("clicks")
	}
	task.SetStatus("READING")
	d.untilAt("clicks", offsets{"clicks:0": 5})
}

func TestPublishingTaskIsAReadingOnlyWithoutASuccessor(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	task := s.StartTask(offsets{"0": 0})
	s.StartTask(offsets{"1": 7})
	task.Set(offsets{"0": 100})
	d.untilAt("clicks", offsets{"clicks:0": 100, "clicks:1": 7})
	task.StopReading()
	d.until("a publishing task that is a reading", func(v view) bool {
		r := v.of("clicks")
		return r.tasks().Publishing == 1 && !r.tasks().PublishingSince.IsZero() && r.at(offsets{"clicks:0": 100, "clicks:1": 7})
	})

	successor := task.Rollover()
	successor.SetStatus("NOT_STARTED")
	withheld := func(v view) bool { _, has := v.of("clicks").positions["clicks:0"]; return !has }
	d.always("no reading from it", withheld)
	successor.SetStatus("READING")
	successor.Set(offsets{"0": 150})
	d.untilAt("clicks", offsets{"clicks:0": 150, "clicks:1": 7})
	successor.Finish()
	d.always("no reading from it after its successor has come and gone", withheld)
}

func TestRolloverBetweenTwoRoundsIsNoticedAtOnce(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 0})
	for i := range int64(5) {
		d.untilAt("clicks", offsets{"clicks:0": i})
		successor := task.Rollover()
		successor.SetStatus("NOT_STARTED")
		d.silent("clicks")
		task.Finish()
		task = successor
		task.SetStatus("READING")
		task.Set(offsets{"0": i + 1})
	}
}

func TestTasksAreReadWhileNoOverlordAnswers(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 0})
	d.untilAt("clicks", offsets{"clicks:0": 0})
	d.SetDown(d.URL, true)
	task.Set(offsets{"0": 10})
	v := d.until("the new offset", func(v view) bool { return v.of("clicks").at(offsets{"clicks:0": 10}) })
	if snapshot.ReasonOf(v.err) != snapshot.Unreachable || v.Complete {
		t.Errorf("an outage gave %v", v)
	}

	task.Set(offsets{"0": 20})
	task.Rollover().Set(offsets{"0": 500})
	d.silent("clicks")
	d.SetDown(d.URL, false)
	d.untilAt("clicks", offsets{"clicks:0": 500})
}

func TestTaskLeftOutOfTheListIsReadUntilItEnds(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	s.Store(offsets{"0": 5})
	task := s.StartTask(offsets{"0": 5})
	task.Set(offsets{"0": 50})
	d.untilAt("clicks", offsets{"clicks:0": 50})
	task.SetUnlisted(true)
	task.Set(offsets{"0": 60})
	d.untilAt("clicks", offsets{"clicks:0": 60})
	task.Fail(fakedruid.Killed)
	d.untilAt("clicks", offsets{"clicks:0": 5})
}

func TestTaskKeepsItsAddressWhenTheOverlordLosesIt(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 5})
	task.SetStatus("NOT_STARTED")
	task.SetUnlocated(true)
	d.until("a starting task", func(v view) bool { return v.of("clicks").tasks().Starting == 1 })
	d.silent("clicks")
	task.SetStatus("READING")
	task.SetUnlocated(false)
	d.untilAt("clicks", offsets{"clicks:0": 5})
	task.SetUnlocated(true)
	d.always("the task to be read", func(v view) bool { return v.of("clicks").at(offsets{"clicks:0": 5}) })
}

func TestSlowTaskIsRead(t *testing.T) {
	d := start(t)
	task := submit(d, "clicks").StartTask(offsets{"0": 3})
	task.SetDelay(700 * time.Millisecond)
	task.Set(offsets{"0": 9})
	d.untilReplay("clicks", offsets{"clicks:0": 3})
}

func TestStoredPosition(t *testing.T) {
	d := start(t)
	s := d.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: "kafka:9092", Ends: func() offsets { return fakedruid.Partitions(900, 900, 40) }})
	d.silent("clicks") // Nothing is stored, which Druid shows as 0.

	s.Store(offsets{"0": 10, "2": 70})
	task := s.StartTask(offsets{"0": 10})
	task.Set(offsets{"0": 100})
	s.SetSuspended(true)
	task.StopReading()
	d.untilAt("clicks", offsets{"clicks:0": 100})
	d.always("no stored position beside a publishing task", func(v view) bool { return v.of("clicks").positions["clicks:0"].Offset != 10 })

	task.Finish()
	r := d.untilAt("clicks", offsets{"clicks:0": 100, "clicks:2": 70})
	if p := r.positions["clicks:2"]; p.Holder.Via != snapshot.ViaStore || p.Unpublished != 0 || !r.tasks().Suspended || !r.Targets[0].Once {
		t.Errorf("%+v, %+v", p, r.tasks())
	}
	s.SetCacheEmpty(true)
	d.silent("clicks")
	s.SetCacheEmpty(false)
	d.SetDown(d.URL, true)
	d.silent("clicks")
}

func TestIdleSupervisorIsReadFromTheStore(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	s.Store(offsets{"0": 40})
	s.SetState("IDLE", "IDLE")
	if r := d.untilAt("clicks", offsets{"clicks:0": 40}); r.facts.State != "IDLE" || r.tasks().Suspended {
		t.Errorf("%+v, %+v", r.facts, r.tasks())
	}
}

func TestStatusThatIsNotTheStoredPosition(t *testing.T) {
	status := func(fields string) string {
		return `{"generationTime":"2030-01-01T00:10:00.000Z","payload":{"state":"RUNNING","stream":"clicks","latestOffsets":{"0":90},` + fields + `}}`
	}
	for name, body := range map[string]string{
		"a dead task is still cached":       status(`"minimumLag":{"0":5},"activeTasks":[{"id":"x","currentOffsets":{"0":85}}]`),
		"refreshed before the last task":    status(`"minimumLag":{"0":5},"offsetsLastUpdated":"2030-01-01T00:00:00.000Z"`),
		"an old version's unknown lag":      status(`"minimumLag":{"0":-2147483648}`),
		"no lag for the partition":          status(`"minimumLag":{}`),
		"the status of a spec not yet read": strings.Replace(status(`"minimumLag":{"0":5}`), `"clicks"`, `"other"`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			d := start(t)
			task := submit(d, "clicks").StartTask(offsets{"0": 1})
			d.untilAt("clicks", offsets{"clicks:0": 1})
			d.answer("clicks/status", replying(200, "application/json", body))
			task.Finish()
			d.until("the stored position to be asked for", func(v view) bool {
				return slices.ContainsFunc(v.of("clicks").Targets, func(t collector.Target) bool { return t.Once })
			})
			d.silent("clicks")
		})
	}
}

func TestStoredPositionTornByARefresh(t *testing.T) {
	d := start(t)
	submit(d, "clicks").Store(offsets{"0": 80})
	d.untilAt("clicks", offsets{"clicks:0": 80})
	d.answer("clicks/status", func(w http.ResponseWriter, r *http.Request) {
		d.Intercept(nil)
		replying(200, "application/json", `{"payload":{"state":"SUSPENDED","latestOffsets":{"0":90},"minimumLag":{"0":70}}}`)(w, r)
	})
	d.silentOr("clicks", offsets{"clicks:0": 80})
}

func (d *driver) silentOr(name string, want offsets) {
	d.t.Helper()
	d.always("nothing but the true position", func(v view) bool { return len(v.of(name).positions) == 0 || v.of(name).at(want) })
}

func TestCacheServesOnlyATaskThatWasNeverReachable(t *testing.T) {
	d := start(t)
	s := d.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: "kafka:9092", Ends: func() offsets { return fakedruid.Partitions(100, 100, 100) }})
	hidden := s.StartTask(offsets{"0": 1, "1": 1}).Backdate(time.Hour)
	hidden.SetUnreachable(true)
	hidden.Set(offsets{"0": 50, "1": 100})
	direct := s.StartTask(offsets{"2": 100})
	d.untilAt("clicks", offsets{"clicks:1": 100, "clicks:2": 100})

	direct.SetUnreachable(true)
	d.always("only the caught-up offset of the hidden task", func(v view) bool { return v.of("clicks").at(offsets{"clicks:1": 100}) })

	hidden.Set(offsets{"0": 60})
	r := d.untilAt("clicks", offsets{"clicks:0": 60, "clicks:1": 100})
	p, tasks := r.positions["clicks:0"], r.tasks()
	if *p.Holder != (snapshot.Holder{Name: hidden.ID, Via: snapshot.ViaCache, Period: 5 * time.Second}) || p.Unpublished != 59 {
		t.Errorf("%+v from %+v", p, *p.Holder)
	}
	if tasks.CachedTasks != 1 || tasks.Unreachable != 2 || len(r.errors) != 2 {
		t.Errorf("%+v, errors %v", tasks, r.errors)
	}
	d.always("the moved offset only once", func(v view) bool { return v.of("clicks").at(offsets{"clicks:1": 100}) })

	hidden.SetUnreachable(false)
	d.until("the task itself", func(v view) bool {
		p, has := v.of("clicks").positions["clicks:0"]
		return has && p.Holder.Via == snapshot.ViaTask && v.of("clicks").tasks().CachedTasks == 0
	})
}

func TestKinesis(t *testing.T) {
	d := start(t)
	s := d.Submit(fakedruid.Spec{ID: "events", Type: "kinesis", Topic: "stream", Endpoint: "kinesis.eu-west-1.amazonaws.com"})
	const huge = "49590338271490256608559692538361571095921575989136588898"
	shards := fakedruid.Shards{
		"a": huge, "b": "UNREAD_TRIM_HORIZON", "c": "UNREAD_LATEST", "d": "EOS", "e": "EXPIRED", "f": "NO_END_SEQUENCE_NUMBER",
	}
	task := s.StartKinesisTask(shards, false)
	reports := func(task *fakedruid.Task, unread bool) {
		t.Helper()
		r := d.until("the shards", func(v view) bool {
			got := v.of("events").shards
			return len(got) == len(shards) && got[0].Holder.Name == task.ID && got[0].Unread == unread
		}).of("events")
		for _, shard := range r.shards {
			if shard.Stream != "stream" || shard.Sequence != shards[shard.Shard] || r.Stream != namedStream("kinesis.eu-west-1.amazonaws.com") {
				t.Errorf("%+v on %v", shard, r.Stream)
			}
		}
	}
	reports(task, true)
	shards["a"] = huge + "1"
	task.SetShards(shards)
	reports(task, false)
	successor := task.Rollover()
	reports(successor, false)
	replaysFrom := func(sequence string) {
		t.Helper()
		d.until("a replay position of "+sequence, func(v view) bool {
			got := v.of("events").shards
			return len(got) == len(shards) && got[0].Holder.Name == successor.ID && got[0].Replay == sequence && got[2].Replay == ""
		})
	}
	replaysFrom(huge)
	task.Finish()
	replaysFrom(huge + "1")

	s.Suspend()
	d.until("the reason why nothing is known", func(v view) bool {
		return v.of("events").Problem != nil && strings.Contains(v.of("events").Problem.Error(), "stored position")
	})
	if len(d.events) > 0 {
		t.Errorf("events: %+v", d.events)
	}
}
