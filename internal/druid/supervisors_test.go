package druid_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/druid"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/snapshot"
)

func (d *driver) untilListed(names ...string) view {
	d.t.Helper()
	return d.until(fmt.Sprint("exactly ", names), func(v view) bool {
		return v.Complete && slices.Equal(slices.Sorted(maps.Keys(v.consumers)), names)
	})
}

func TestSupervisorsAreKeyedByID(t *testing.T) {
	d := start(t)
	const odd = "a b/c?#%+*~é"
	for i, id := range []string{"east", odd} {
		d.Submit(fakedruid.Spec{ID: id, Datasource: "clicks", Topic: "t", Bootstrap: "kafka:9092"}).StartTask(offsets{"0": int64(i)})
	}
	d.Submit(fakedruid.Spec{ID: "autocompact__clicks", Type: "autocompact"})
	d.Submit(fakedruid.Spec{ID: "queue", Type: "rabbit"}).StartTask(offsets{"0": 1})
	d.untilListed(odd, "east")
	d.untilAt("east", offsets{"t:0": 0})
	if r := d.untilAt(odd, offsets{"t:0": 1}); r.facts.Datasource != "clicks" {
		t.Errorf("%+v", r.facts)
	}
}

func TestScopeIsAppliedBeforeFetching(t *testing.T) {
	t.Parallel()
	scope := collector.Scope{ConsumersExclude: regexp.MustCompile("^test-.*$"), TopicsExclude: regexp.MustCompile("^logs$")}
	d := driveWith(t, startFake(t, fakedruid.Options{}), config.Druid{Supervisors: config.List{"test-named"}}, scope, namedStreams())
	for _, id := range []string{"clicks", "logs", "test-other", "test-named"} {
		submit(d, id).StartTask(offsets{"0": 1})
	}
	d.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.Contains(r.URL.Path, "test-other") || strings.Contains(r.URL.Path, "index_kafka_logs") {
			t.Errorf("asked for %s", r.URL)
		}
		return false
	})
	d.untilListed("clicks", "test-named")
	d.always("the same", func(v view) bool { return len(v.consumers) == 2 })
}

func TestTopicPattern(t *testing.T) {
	d := start(t)
	var ends atomic.Value
	ends.Store(offsets{"eu:0": 9, "us:0": 9, "new:0": 9})
	s := d.Submit(fakedruid.Spec{ID: "views", Pattern: ".*", Bootstrap: "kafka:9092", Ends: func() offsets { return ends.Load().(offsets) }})
	s.SetCacheEmpty(true)
	task := s.StartTask(offsets{"eu:0": 1, "us:0": 2})
	if r := d.untilAt("views", offsets{"eu:0": 1, "us:0": 2}); r.Topics != nil || r.tasks().TopicPattern != ".*" {
		t.Errorf("a partial answer gave the topics %v and %+v", r.Topics, r.tasks())
	}
	hasTopics := func(topics ...string) func(view) bool {
		return func(v view) bool { return slices.Equal(v.of("views").Topics, topics) }
	}
	s.SetCacheEmpty(false)
	d.until("a topic that no task has yet", hasTopics("eu", "new", "us"))
	ends.Store(offsets{"eu:0": 9})
	d.until("a deleted topic that a task still has", hasTopics("eu", "us"))
	task.Finish()
	d.until("it to go with the task", hasTopics("eu"))
}

func TestSpecUpdateNeverPairsATaskWithAnotherTopic(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	old := s.StartTask(offsets{"0": 1000})
	d.untilAt("clicks", offsets{"clicks:0": 1000})
	d.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks-v2", Bootstrap: "other:9092"})
	old.StopReading()
	s.StartTask(offsets{"0": 7})
	d.until("the new topic", func(v view) bool {
		r := v.of("clicks")
		if r.positions["clicks:0"].Offset == 7 || r.positions["clicks-v2:0"].Offset == 1000 {
			t.Fatal(v)
		}
		return r.at(offsets{"clicks-v2:0": 7}) && r.Stream == namedStream("other:9092") && slices.Equal(r.Topics, []string{"clicks-v2"})
	})
}

func TestClusterIsNeverGuessed(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakedruid.Options{})
	provider := func(field, name, value string) map[string]any {
		return map[string]any{"druid.dynamic.config.provider": map[string]any{field: map[string]any{name: value}}}
	}
	specs := map[string]struct {
		bootstrap  string
		properties map[string]any
		want       string
	}{
		"untidy":     {" b:1, PLAINTEXT://a:1,", map[string]any{"security.protocol": "plaintext", "max.poll.records": 5}, "a:1+b:1"},
		"constant":   {"a:1", provider("config", "bootstrap.servers", "c:1"), "c:1"},
		"sasl":       {"a:1", map[string]any{"security.protocol": "SASL_SSL", "sasl.jaas.config": "hunter2"}, ""},
		"hidden":     {"a:1", provider("variables", "bootstrap.servers", "BROKERS"), ""},
		"hidden-tls": {"a:1", provider("variables", "security.protocol", "PROTOCOL"), ""},
		"userinfo":   {"me:hunter2@a:1", nil, ""},
		"by-hand":    {"", nil, "east"},
	}
	for id, spec := range specs {
		fake.Submit(fakedruid.Spec{ID: id, Topic: "t", Bootstrap: spec.bootstrap, Properties: spec.properties})
	}
	v := drive(t, fake, config.Druid{KafkaClusters: config.Routes{"by-hand": "east"}}).untilListed(slices.Sorted(maps.Keys(specs))...)
	for id, spec := range specs {
		r := v.of(id)
		unmatched := r.Stream == nil && strings.Contains(fmt.Sprint(r.Problem), "LAG_DRUID_KAFKA_CLUSTERS")
		if spec.want == "" && !unmatched || spec.want != "" && r.Stream != namedStream(spec.want) {
			t.Errorf("%s: stream %v, problem %v", id, r.Stream, r.Problem)
		}
	}
	if strings.Contains(v.String(), "hunter2") {
		t.Errorf("a secret in %v", v)
	}
	_, err := druid.New(config.Druid{KafkaClusters: config.Routes{"x": "west"}}, collector.Scope{}, time.Second, namedStreams(), slog.Default())
	if !strings.Contains(fmt.Sprint(err), `LAG_DRUID_KAFKA_CLUSTERS: no cluster is named "west"`) {
		t.Errorf("a cluster that is not configured gave %v", err)
	}
}

func TestMatchThatCannotTellIsRetriedAndRemovesNothing(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	down.Store(true)
	streams := namedStreams()
	streams.Match = func(context.Context, []string, bool) (collector.Stream, error) {
		if down.Load() {
			return nil, snapshot.Faultf(snapshot.Timeout, "no broker answers")
		}
		return namedStream("kafka"), nil
	}
	d := driveWith(t, startFake(t, fakedruid.Options{}), config.Druid{}, collector.Scope{}, streams)
	task := submit(d, "clicks").StartTask(offsets{"0": 1})
	d.until("the reason", func(v view) bool { return snapshot.ReasonOf(v.of("clicks").Problem) == snapshot.Timeout })
	down.Store(false)
	d.untilAt("clicks", offsets{"clicks:0": 1})
	down.Store(true)
	task.Rollover()
	d.always("the same stream", func(v view) bool { return v.of("clicks").Stream != nil && v.of("clicks").Problem == nil })
}

func TestOnlyItsOwnStatusRemovesASupervisor(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	s.StartTask(offsets{"0": 1})
	d.untilListed("clicks")
	stays := func(v view) bool { return v.of("clicks").Stream != nil }
	d.answer("/supervisor", replying(200, "application/json", "[]"))
	d.always("it to outlast an empty list", stays)
	d.answer("clicks/status", replying(404, "text/html", "<html>Not Found</html>"))
	s.Terminate()
	d.always("it to outlast a proxy's 404", stays)
	// Old versions answer 400.
	d.answer("clicks/status", replying(400, "text/plain", "Cannot find any supervisor with id: [clicks]"))
	d.untilListed()
}

func TestSupervisorThatGoesDuringACallIsNoError(t *testing.T) {
	d := start(t)
	s := submit(d, "clicks")
	d.untilListed("clicks")
	// This is the reply when it goes after Druid has checked the caller's rights.
	d.answer("clicks/status", replying(404, "application/json", `{"error":"[clicks] does not exist"}`))
	s.Terminate()
	d.until("it to go", func(v view) bool {
		if v.Problem != nil {
			t.Fatal(v.Problem)
		}
		return len(v.consumers) == 0
	})
}

func TestNamedSupervisor(t *testing.T) {
	t.Parallel()
	d := drive(t, startFake(t, fakedruid.Options{}), config.Druid{Supervisors: config.List{"clicks"}})
	d.SetDown(d.URL, true)
	if r := d.round().of("clicks"); !r.Named || r.Problem == nil || r.facts.Missing {
		t.Errorf("with Druid down: %+v", r)
	}
	d.SetDown(d.URL, false)
	missing := func(v view) bool { return v.of("clicks").facts.Missing && v.of("clicks").Problem != nil }
	d.until("it missing", missing)
	s := submit(d, "clicks")
	s.StartTask(offsets{"0": 1})
	d.untilAt("clicks", offsets{"clicks:0": 1})
	s.Terminate()
	d.until("it missing again", missing)
	d.always("it to stay", missing)
}

func TestReadOnlyUser(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakedruid.Options{Users: map[string]fakedruid.User{"reader": {Password: "pw", ReadOnly: true}}})
	running, suspended := submit(fake, "running"), submit(fake, "suspended")
	running.StartTask(offsets{"0": 1})
	suspended.StartTask(offsets{"0": 2})
	suspended.Suspend()
	submit(fake, "terminated").Terminate()
	fake.Submit(fakedruid.Spec{ID: "compaction", Type: "autocompact"})
	d := drive(t, fake, config.Druid{Username: "reader", Password: "pw"})
	d.untilListed("running", "suspended")
	if r := d.untilAt("suspended", offsets{"suspended:0": 2}); !r.tasks().Suspended {
		t.Errorf("%+v", r.tasks())
	}
	running.SetState("UNHEALTHY_TASKS", "UNHEALTHY_TASKS")
	d.until("it unhealthy", func(v view) bool {
		return v.of("running").facts.State == "UNHEALTHY_TASKS" && !v.of("running").tasks().Healthy
	})
	suspended.Terminate()
	d.untilListed("running")
}

func TestStuckLookupsDelayNoOtherSupervisor(t *testing.T) {
	d := start(t)
	d.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		stuck := strings.Contains(r.URL.Path, "/supervisor/stuck")
		if stuck {
			<-r.Context().Done()
		}
		return stuck
	})
	for i := range 20 {
		submit(d, fmt.Sprint("stuck", i)).StartTask(offsets{"0": 1})
	}
	submit(d, "clicks").StartTask(offsets{"0": 1})
	v := d.until("the healthy one", func(v view) bool { return v.of("clicks").at(offsets{"clicks:0": 1}) })
	if len(v.consumers) != 1 || v.Complete || v.Problem != nil {
		t.Errorf("it was read only after the others had timed out: %v", v)
	}
}

func TestCostOfSteadyRounds(t *testing.T) {
	d := start(t)
	const supervisors, tasks, rounds = 5, 20, 40
	for i := range supervisors {
		s := submit(d, fmt.Sprint("s", i))
		for p := range tasks / supervisors {
			s.StartTask(offsets{fmt.Sprint(p): 1})
		}
	}
	d.until("every task", func(v view) bool {
		for _, r := range v.consumers {
			if !r.replaysFrom(offsets{r.Name + ":0": 1, r.Name + ":1": 1, r.Name + ":2": 1, r.Name + ":3": 1}) {
				return false
			}
		}
		return len(v.consumers) == supervisors
	})
	before := d.Requests()
	for range rounds {
		d.round()
	}
	allowed := map[string]int{
		api + "supervisor": rounds, api + "runningTasks": rounds, api + "tasks": rounds/4 + 1, api + "supervisor/{id}": 3 * supervisors,
		chat + "offsets/current": tasks * rounds, chat + "status": tasks * (rounds/4 + 1), chat + "checkpoints": tasks * (rounds/4 + 1),
	}
	for route, count := range d.Requests() {
		if count -= before[route]; count > allowed[route] {
			t.Errorf("%s: %d calls in %d rounds, want at most %d", route, count, rounds, allowed[route])
		}
	}
}
