package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

const testInterval = 200 * time.Millisecond

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startFake(t *testing.T, options fakekafka.Options) *fakekafka.Cluster {
	t.Helper()
	fake, err := fakekafka.Start(options)
	must(t, err)
	t.Cleanup(fake.Close)
	return fake
}

func configFor(fake *fakekafka.Cluster) config.Kafka {
	return config.Kafka{Name: "default", Prefix: "LAG_KAFKA", Brokers: fake.Addresses(), DiscoverGroups: true}
}

func open(t *testing.T, scope collector.Scope, configured ...config.Kafka) *Clusters {
	t.Helper()
	clusters, err := NewClusters(configured, scope, testInterval, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(clusters.Close)
	return clusters
}

// startCluster gives three brokers with the topic "orders", whose partitions hold 10, 20 and 30 records.
func startCluster(t *testing.T) (*fakekafka.Cluster, *cluster, *groupSource) {
	t.Helper()
	fake := startFake(t, fakekafka.Options{})
	must(t, fake.CreateTopic("orders", 3))
	must(t, fake.Append("orders", 10, 20, 30))
	clusters := open(t, collector.Scope{}, configFor(fake))
	return fake, clusters.configured[0], clusters.groups[0].(*groupSource)
}

// eventually repeats check, which gets the deadline that the collector gives to Offsets.
func eventually(t *testing.T, check func(context.Context) error) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		err := check(ctx)
		cancel()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func describe(t *testing.T, c *cluster, name string) (topic collector.Topic) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		topics, err := c.Describe(ctx, []string{name})
		if err != nil {
			return err
		}
		if topic = topics[0]; snapshot.ReasonOf(topic.Err) == snapshot.Timeout {
			return topic.Err
		}
		return nil
	})
	return topic
}

// offsets asks for a topic's first partitions. One that gets no answer has an error.
func offsets(ctx context.Context, c *cluster, topic string, partitions int, at int64) []collector.Answer {
	queries, answers := make([]collector.Query, partitions), make([]collector.Answer, partitions)
	for p := range queries {
		queries[p] = collector.Query{Topic: topic, Partition: int32(p), At: at}
		answers[p] = collector.Answer{Offset: snapshot.NoOffset, Err: context.DeadlineExceeded}
	}
	c.Offsets(ctx, queries, func(some []collector.Answer) {
		for _, answer := range some {
			answers[answer.Query] = answer
		}
	})
	return answers
}

// failed stands for an answer with an error in expectOffsets.
const failed int64 = -99

func expectOffsets(t *testing.T, c *cluster, topic string, at int64, want ...int64) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		answers := offsets(ctx, c, topic, len(want), at)
		got := make([]int64, len(want))
		for p, answer := range answers {
			if got[p] = answer.Offset; answer.Err != nil {
				got[p] = failed
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("offsets at %d are %+v, want %v", at, answers, want)
		}
		return nil
	})
}

// outcome is one group after a listing and a read.
type outcome struct {
	collector.Report
	snapshot.Facts
	err error
}

// readGroups does what the collector does in a round.
func readGroups(ctx context.Context, s collector.Source) (map[string]outcome, collector.Listing) {
	listing, _ := s.Discover(ctx)
	outcomes := make([]outcome, len(listing.Consumers))
	var reads sync.WaitGroup
	for i, consumer := range listing.Consumers {
		reads.Go(func() {
			if outcomes[i].err = consumer.Problem; consumer.Problem == nil {
				outcomes[i].Report, outcomes[i].err = consumer.Targets[0].Read(ctx)
			}
			outcomes[i].Facts = consumer.Facts()
		})
	}
	reads.Wait()
	byName := map[string]outcome{}
	for i, consumer := range listing.Consumers {
		byName[consumer.Name] = outcomes[i]
	}
	return byName, listing
}

// awaitGroups runs rounds until ok.
func awaitGroups(t *testing.T, s collector.Source, ok func(map[string]outcome) bool) (groups map[string]outcome) {
	t.Helper()
	eventually(t, func(ctx context.Context) error {
		if groups, _ = readGroups(ctx, s); !ok(groups) {
			return fmt.Errorf("groups are %+v", groups)
		}
		return nil
	})
	return groups
}

func allRead(count int) func(map[string]outcome) bool {
	return func(groups map[string]outcome) bool {
		for _, g := range groups {
			if g.err != nil {
				return false
			}
		}
		return len(groups) == count
	}
}

func commitGroups(t *testing.T, fake *fakekafka.Cluster, count int) (names []string) {
	t.Helper()
	for i := range count {
		names = append(names, fmt.Sprint("group-", i))
		must(t, fake.Commit(names[i], "orders", 1, 2, 3))
	}
	return names
}

// moveCoordinator makes sure that the group's coordinator is another broker.
func moveCoordinator(fake *fakekafka.Cluster, group string) {
	for before := fake.Fake.CoordinatorFor(group); fake.Fake.CoordinatorFor(group) == before; {
		fake.MoveCoordinators()
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
