//go:build e2e

package alerts_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

const (
	// clicks names the topic, the supervisor and the group.
	clicks     = "clicks"
	partitions = 3
	// Traffic is perSecond records to each partition in each real second.
	perSecond = 20
)

// scenario is one story. Its durations are those of real life, before speedUp.
type scenario struct {
	name string
	// page is the one alert that must reach the pager, if any. Unless it resolves, it must still be firing at the close.
	page     string
	resolves bool
	// replicas has the further settings of each exporter; by default there is one.
	replicas [][]string
	// setUp comes before the exporter's start; by default it is busySupervisor.
	setUp, play func(*world)
}

// world is a scenario's own Kafka, Druid and exporters, which are one job of the shared Prometheus.
type world struct {
	scenario
	t          *testing.T
	hook       *webhook
	prometheus *rig.Prometheus
	kafka      *fakekafka.Cluster
	druid      *fakedruid.Cluster
	exporters  []*rig.Exporter
	supervisor *fakedruid.Supervisor
	// tasks has one for each partition.
	tasks []*fakedruid.Task
	// ends are the end offsets after the last write.
	ends [partitions]atomic.Int64
	// writing is held by each write, and by whoever needs there to be none.
	writing sync.Mutex
	pagedAt time.Time
}

func newWorld(t *testing.T, s scenario, hook *webhook) *world {
	t.Helper()
	w := &world{scenario: s, t: t, hook: hook}
	var err error
	w.kafka, err = fakekafka.Start(fakekafka.Options{})
	w.must(err)
	t.Cleanup(w.kafka.Close)
	w.druid, err = fakedruid.Start(fakedruid.Options{})
	w.must(err)
	t.Cleanup(w.druid.Close)
	w.must(w.kafka.CreateTopic(clicks, partitions))
	if s.setUp == nil {
		s.setUp = busySupervisor
	}
	s.setUp(w)
	if s.replicas == nil {
		s.replicas = [][]string{nil}
	}
	for _, settings := range s.replicas {
		w.exporters = append(w.exporters, rig.StartExporter(t, append([]string{
			"LAG_KAFKA_BROKERS=" + w.kafka.Bootstrap(), "LAG_DRUID_URL=" + w.druid.URL + "," + w.druid.StandbyURL,
			"LAG_INTERVAL=" + (15 * time.Second / speedUp).String(), "LAG_MAX_AGE=" + (10 * time.Minute / speedUp).String(),
		}, settings...)...))
	}
	return w
}

func (w *world) must(err error) { w.t.Helper(); rig.Must(w.t, err) }

func (w *world) wait(d time.Duration) { time.Sleep(d / speedUp) }

// every repeats step until the whole test ends, so it is for a setUp.
func (w *world) every(period time.Duration, step func() error) {
	t := w.t
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx, ticks := t.Context(), time.Tick(period/speedUp); ctx.Err() == nil; <-ticks {
			if err := step(); err != nil {
				t.Errorf("%s: %v", w.name, err)
				return
			}
		}
	})
}

func (w *world) write(at time.Time, count int) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	err := w.kafka.AppendAt(clicks, at, slices.Repeat([]int{count}, partitions)...)
	for p, end := range w.kafka.Ends(clicks) {
		w.ends[p].Store(end)
	}
	return err
}

func (w *world) startTraffic() {
	w.every(speedUp*time.Second, func() error { return w.write(time.Now(), perSecond) })
}

func (w *world) end(key string) int64 {
	p, _ := strconv.Atoi(key)
	return w.ends[p].Load()
}

func (w *world) submit() {
	w.supervisor = w.druid.Submit(fakedruid.Spec{ID: clicks, Topic: clicks, Bootstrap: w.kafka.Bootstrap(), Ends: func() fakedruid.Offsets {
		return fakedruid.Partitions(w.kafka.Ends(clicks)...)
	}})
}

// startTasks starts a task for each partition, which is at position from then on.
func (w *world) startTasks(position func(key string) int64) {
	w.tasks = nil
	for p := range partitions {
		key := strconv.Itoa(p)
		task := w.supervisor.StartTask(fakedruid.Offsets{key: position(key)})
		task.Follow(position)
		w.tasks = append(w.tasks, task)
	}
}

// atPace is a position that moves from an offset at a multiple of the traffic's speed, and stops at the end.
func (w *world) atPace(from int64, pace float64) func(string) int64 {
	began := time.Now()
	return func(key string) int64 {
		return min(w.end(key), from+int64(time.Since(began).Seconds()*perSecond*pace))
	}
}

// busySupervisor keeps up with a topic that has been written to for a long time.
func busySupervisor(w *world) {
	w.must(w.write(time.Now(), 50_000))
	w.submit()
	w.startTasks(w.end)
	w.startTraffic()
}

// busyGroup commits all that there is every 30 seconds, and has no member.
func busyGroup(w *world, metadata string) {
	w.every(30*time.Second, func() error { return w.kafka.CommitWithMetadata(clicks, clicks, metadata, w.kafka.Ends(clicks)...) })
}

// query evaluates PromQL in which $job stands for this world's matcher.
func (w *world) query(expr string) rig.Samples {
	w.t.Helper()
	return w.prometheus.Query(w.t, strings.ReplaceAll(expr, "$job", fmt.Sprintf("job=%q", w.name)))
}

// await waits until the expression has a result, which proves that the scenario's trouble reached Prometheus.
func (w *world) await(expr string) {
	w.t.Helper()
	w.awaitThat(expr, func() bool { return len(w.query(expr)) > 0 })
}

func (w *world) awaitThat(what string, holds func() bool) {
	w.t.Helper()
	rig.EventuallyWithin(w.t, 30*time.Minute/speedUp, what, func() error {
		if holds() {
			return nil
		}
		time.Sleep(time.Second) // Twenty scenarios ask at once.
		return fmt.Errorf("not yet; the alerts are %v", w.query(`ALERTS{$job}`))
	})
}

func (w *world) awaitNotification(receiver, notification string) {
	w.t.Helper()
	w.awaitThat(notification, func() bool { return slices.Contains(w.hook.sent(receiver, w.name), notification) })
}

func (w *world) awaitPage() {
	w.t.Helper()
	began := time.Now()
	w.awaitNotification("pager", w.page+" firing")
	w.pagedAt = time.Now()
	w.t.Logf("paged after the equal of %v", (w.pagedAt.Sub(began) * speedUp).Round(10*time.Second))
}

func (w *world) sincePage() string { return fmt.Sprintf("%dms", time.Since(w.pagedAt).Milliseconds()) }

// restartExporters leaves Prometheus some scrapes with no replica at all.
func (w *world) restartExporters() {
	for _, exporter := range w.exporters {
		exporter.Stop(w.t)
	}
	w.await(`max(up{$job}) == 0`)
	w.wait(30 * time.Second)
	for _, exporter := range w.exporters {
		exporter.Start(w.t)
	}
	w.await(`min(up{$job}) == 1`)
}

// outlastGrace waits past keep_firing_for, after which only the rule itself can keep a page firing.
func (w *world) outlastGrace() { w.wait(6 * time.Minute) }
