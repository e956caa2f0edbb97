//go:build e2e

package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"lag-exporter/e2e/rig"
)

const (
	faultGroups   = 100
	faultInterval = 2 * time.Second
	// recoveryLimit is three rounds, and as much again as a starved machine may add.
	recoveryLimit = 3*faultInterval + 30*time.Second
)

// faultRun is an exporter that watches groups whose lag stands still, and one that follows a busy topic.
type faultRun struct {
	k      *rig.Kafka
	e      *rig.Exporter
	groups []string
}

func testFaults(t *testing.T, k *rig.Kafka) {
	r := &faultRun{k: k}
	for i := range int64(faultGroups) {
		r.groups = append(r.groups, fmt.Sprint("still-", i))
		commit(t, k, r.groups[i], "quiet", i, i, i, i, i, i)
	}
	k.CreateTopic(t, "moving", 3)
	k.Produce(t, "moving", 5, 5, 5)
	commit(t, k, "follower", "moving", 0, 0, 0)
	k.ProduceSteadily(t, "moving", 20)
	follow(t, k, "follower", "moving", 5)
	r.e = rig.StartExporter(t, "LAG_INTERVAL="+faultInterval.String(), "LAG_KAFKA_BROKERS="+k.Bootstrap, "LAG_CONSUMERS_INCLUDE=still-.*|follower")
	r.awaitAll(t, "the start")
	stopWatching := r.watch(t)

	r.moveCoordinators(t)
	r.awaitAll(t, "a coordinator move")

	r.fault(t, "a frozen broker", k.Brokers[0], k.Brokers[0].Freeze)
	k.Brokers[0].Thaw(t)
	r.awaitInSync(t)
	r.fault(t, "a kill -9", k.Brokers[1], k.Brokers[1].Kill)
	k.Brokers[1].Start(t)

	for _, broker := range k.Brokers {
		r.awaitInSync(t)
		broker.Stop(t)
		r.awaitAll(t, "a clean stop")
		broker.Start(t)
	}
	r.awaitInSync(t)

	for _, broker := range k.Brokers {
		broker.Kill(t)
	}
	rig.EventuallyWithin(t, recoveryLimit, "Kafka to show as down", func() error { return r.e.Scrape(t).Select(upstreamUp).Is(0) })
	for _, broker := range k.Brokers {
		broker.Launch(t)
	}
	for _, broker := range k.Brokers {
		broker.WaitReady(t)
	}
	r.awaitAll(t, "a full outage")
	rig.Eventually(t, "Kafka to show as up", func() error { return r.e.Scrape(t).Select(upstreamUp).Is(1) })

	stopWatching()
	if anomalies := r.e.Scrape(t).Select("stream_consumer_offset_anomalies_total").By("kind"); anomalies["truncation"]+anomalies["skip"] > 0 {
		t.Errorf("anomalies: %v", anomalies)
	}
	t.Logf("the exporter logged:\n%s", r.e.Log(t))
}

// watch scrapes until it is stopped. The lag series of the still groups must stay exactly as they are now.
func (r *faultRun) watch(t *testing.T) (stop func()) {
	telling := func(page []byte) (lines []string) {
		for line := range strings.Lines(string(page)) {
			name, _, _ := strings.Cut(line, "{")
			if name == lagRecords && strings.Contains(line, `"follower"`) {
				line, _, _ = strings.Cut(line, "}")
			}
			if name == lagRecords || name == "stream_partition_ahead_records" || name == "stream_partition_lost_records" {
				lines = append(lines, line)
			}
		}
		return lines
	}
	want := telling(r.e.Get(t, "/metrics"))
	running, cancel := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		var took []time.Duration
		for ; running.Err() == nil; time.Sleep(250 * time.Millisecond) {
			began := time.Now()
			reply, err := rig.Client{}.Do(http.MethodGet, r.e.URL+"/metrics", nil)
			took = append(took, time.Since(began))
			if err != nil {
				t.Errorf("a scrape failed: %v", err)
				return
			}
			if got := telling(reply.Body); !slices.Equal(got, want) {
				t.Errorf("%d series became %d; new are %.1000s", len(want), len(got),
					fmt.Sprint(slices.DeleteFunc(got, func(line string) bool { return slices.Contains(want, line) })))
				return
			}
		}
		slices.Sort(took)
		t.Logf("%d scrapes of %d lag series, none changed; median %v, slowest %v", len(took), len(want), took[len(took)/2], took[len(took)-1])
	})
	stop = func() {
		cancel()
		watcher.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// fault takes a broker away, and waits first for what never depended on it and then for the rest.
func (r *faultRun) fault(t *testing.T, what string, broker *rig.Broker, begin func(testing.TB)) {
	leaders, coordinators := r.placement(t)
	begin(t)
	r.awaitRead(t, what+", on other brokers", func(group string, partition int) bool {
		return coordinators[group] != broker.ID && leaders[partition] != broker.ID
	})
	rig.Eventually(t, "Kafka to fence the broker", func() error {
		leaders, coordinators, err := r.tryPlacement(t)
		for _, id := range coordinators {
			leaders = append(leaders, id)
		}
		if slices.Contains(leaders, broker.ID) {
			return errors.New("it still leads")
		}
		return err
	})
	r.awaitAll(t, what+", once fenced")
}

// awaitAll gives the exporter its time from when Kafka itself can serve every partition and group.
func (r *faultRun) awaitAll(t *testing.T, what string) {
	t.Helper()
	r.placement(t)
	r.awaitRead(t, what, func(string, int) bool { return true })
}

// awaitRead waits until each chosen partition has a reading that was made after this call.
func (r *faultRun) awaitRead(t *testing.T, what string, chosen func(group string, partition int) bool) {
	t.Helper()
	began := time.Now()
	rig.EventuallyWithin(t, recoveryLimit, "new readings after "+what, func() error {
		readings := r.e.Scrape(t).Select("stream_partition_reading_timestamp_seconds", "topic", "quiet")
		if len(readings) != 6*faultGroups {
			return fmt.Errorf("%d readings", len(readings))
		}
		for _, reading := range readings {
			partition, _ := strconv.Atoi(reading.Labels["partition"])
			if chosen(reading.Labels["consumer"], partition) && reading.Value < float64(began.UnixMilli())/1000 {
				return fmt.Errorf("%v is old", reading)
			}
		}
		return nil
	})
	t.Logf("%s: read again after %.1f s", what, time.Since(began).Seconds())
}

func (r *faultRun) placement(t *testing.T) (leaders []int32, coordinators map[string]int32) {
	t.Helper()
	rig.Eventually(t, "leaders and coordinators", func() (err error) {
		leaders, coordinators, err = r.tryPlacement(t)
		return err
	})
	return leaders, coordinators
}

// tryPlacement uses a new client, which has cached nothing, and succeeds only if every leader and coordinator answers.
func (r *faultRun) tryPlacement(t *testing.T) (leaders []int32, coordinators map[string]int32, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	admin := kadm.NewClient(r.k.NewClient(t))
	defer admin.Close()
	topics, topicsErr := admin.ListTopics(ctx, "quiet")
	ends, endsErr := admin.ListEndOffsets(ctx, "quiet")
	found := admin.FindGroupCoordinators(ctx, r.groups...)
	if err := errors.Join(topicsErr, endsErr, ends.Error(), found.Error(), admin.FetchManyOffsets(ctx, r.groups...).Error()); err != nil {
		return nil, nil, err
	}
	for _, partition := range topics["quiet"].Partitions.Sorted() {
		leaders = append(leaders, partition.Leader)
	}
	coordinators = map[string]int32{}
	for group, coordinator := range found {
		coordinators[group] = coordinator.NodeID
	}
	return leaders, coordinators, nil
}

func (r *faultRun) awaitInSync(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "every replica to be in sync", func() error {
		topics, err := r.k.Admin.ListTopicsWithInternal(rig.Context(t))
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.ISR) < len(p.Replicas) {
				err = fmt.Errorf("%s/%d has %v", p.Topic, p.Partition, p.ISR)
			}
		})
		return err
	})
}

// moveCoordinators hands each partition of the offsets topic to its next replica, while the old leader stays up.
func (r *faultRun) moveCoordinators(t *testing.T) {
	const offsetsTopic = "__consumer_offsets"
	_, before := r.placement(t)
	topics, err := r.k.Admin.ListTopicsWithInternal(rig.Context(t), offsetsTopic)
	rig.Must(t, err)
	var rotated kadm.AlterPartitionAssignmentsReq
	topics.EachPartition(func(p kadm.PartitionDetail) {
		rotated.Assign(offsetsTopic, p.Partition, []int32{(p.Leader + 1) % 3, (p.Leader + 2) % 3, p.Leader})
	})
	_, err = r.k.Admin.AlterPartitionAssignments(rig.Context(t), rotated)
	rig.Must(t, err)
	rig.Eventually(t, "the coordinators to move", func() error {
		_, err := r.k.Admin.ElectLeaders(rig.Context(t), kadm.ElectPreferredReplica, topics.TopicsSet())
		_, after := r.placement(t)
		for group := range before {
			if after[group] == before[group] {
				return errors.Join(err, fmt.Errorf("%s is still on broker %d", group, before[group]))
			}
		}
		return nil
	})
}
