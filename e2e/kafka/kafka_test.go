//go:build e2e

// Package kafka_test runs the built exporter against three real brokers.
package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lag-exporter/e2e/rig"
)

const lagRecords = "stream_partition_lag_records"

func TestRealKafka(t *testing.T) {
	t.Parallel()
	security := newSecurity(t)
	k := rig.StartKafka(t, security.options(t))
	k.CreateTopic(t, "quiet", 6)
	k.Produce(t, "quiet", 100, 200, 300, 400, 500, 600)
	commit(t, k, "memberless", "quiet", 100, 150, 0, 399, 1, 2)

	t.Run("QuietLagEqualsKafkasOwnTool", func(t *testing.T) { testAgainstKafkasTool(t, k) })
	t.Run("HeldDistanceUnderWrites", func(t *testing.T) { testHeldDistance(t, k) })
	t.Run("Secured", func(t *testing.T) { security.test(t, k) })
	t.Run("Faults", func(t *testing.T) { testFaults(t, k) })
}

func offsetsOf(topic string, offsets []int64) (all kadm.Offsets) {
	for partition, offset := range offsets {
		all.AddOffset(topic, int32(partition), offset, -1)
	}
	return all
}

func commit(t *testing.T, k *rig.Kafka, group, topic string, offsets ...int64) {
	t.Helper()
	rig.Eventually(t, "a commit by "+group, func() error {
		return k.Admin.CommitAllOffsets(rig.Context(t), group, offsetsOf(topic, offsets))
	})
}

// join adds a member that reads and commits nothing. It leaves when the test ends.
func join(t *testing.T, k *rig.Kafka, group, topic string, options ...kgo.Opt) {
	t.Helper()
	k.NewClient(t, append(options, kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit())...).PauseFetchTopics(topic)
}

func testAgainstKafkasTool(t *testing.T, k *rig.Kafka) {
	k.CreateTopic(t, "abandoned", 2)
	k.Produce(t, "abandoned", 5, 5)
	commit(t, k, "classic", "quiet", 1, 2, 3, 4, 5, 6)
	commit(t, k, "classic", "abandoned", 1, 5)
	commit(t, k, "kip-848", "quiet", 10, 20, 30, 40) // Two partitions have no commit.
	commit(t, k, "grüße \"ünïcode\"", "abandoned", 2, 3)
	join(t, k, "classic", "quiet")
	join(t, k, "kip-848", "quiet", kgo.ServerSideBalancer())
	e := rig.StartExporter(t, "LAG_INTERVAL=1s", "LAG_KAFKA_BROKERS="+k.Bootstrap, "LAG_KAFKA_GROUPS=never-created")

	var scrape rig.Samples
	rig.Eventually(t, "every group with its members", func() error {
		scrape = e.Scrape(t)
		return errors.Join(
			scrape.Select("stream_consumer_info", "topic", "quiet", "state", "Stable").Are("consumer", map[string]float64{"classic": 1, "kip-848": 1}),
			scrape.Select("stream_consumer_unassigned").Are("topic", map[string]float64{"abandoned": 1}),
			scrape.Select("stream_consumer_partitions", "state", "unknown").Are("consumer",
				map[string]float64{"classic": 0, "memberless": 0, "grüße \"ünïcode\"": 0, "kip-848": 2, "never-created": 1}),
		)
	})
	if listed := k.Tool(t, rig.ConsumerGroupCommand, "--bootstrap-server", k.Bootstrap, "--list", "--type", "consumer"); !strings.Contains(listed, "kip-848") {
		t.Errorf("the group does not use the new protocol:\n%s", listed)
	}

	ours, theirs := map[string]float64{}, map[string]float64{}
	for _, sample := range scrape.Select(lagRecords) {
		if group := sample.Labels["consumer"]; !strings.Contains(group, " ") { // The tool's table is split at spaces.
			ours[strings.Join([]string{group, sample.Labels["topic"], sample.Labels["partition"]}, " ")] = sample.Value
		}
	}
	table := k.Tool(t, rig.ConsumerGroupCommand, "--bootstrap-server", k.Bootstrap, "--describe", "--timeout", "120000",
		"--group", "classic", "--group", "kip-848", "--group", "memberless")
	for line := range strings.Lines(table) {
		// GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG, where LAG is "-" without a commit.
		if cells := strings.Fields(line); len(cells) > 5 {
			if lag, err := strconv.ParseFloat(cells[5], 64); err == nil {
				theirs[strings.Join(cells[:3], " ")] = lag
			}
		}
	}
	if len(ours) != 18 || !maps.Equal(ours, theirs) {
		t.Errorf("the exporter has %v\nKafka's tool has %v\n%s", ours, theirs, table)
	}
	t.Logf("%d lags equal ConsumerGroupCommand's", len(theirs))
}

// follow commits distance behind the ends, over and over, until the test ends. A commit that fails is made up for by the next.
func follow(t *testing.T, k *rig.Kafka, group, topic string, distance int64) {
	var follower sync.WaitGroup
	t.Cleanup(follower.Wait)
	follower.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			if ends, err := k.Admin.ListEndOffsets(ctx, topic); err == nil && ends.Error() == nil {
				var offsets kadm.Offsets
				ends.Each(func(end kadm.ListedOffset) { offsets.AddOffset(topic, end.Partition, end.Offset-distance, -1) })
				_ = k.Admin.CommitAllOffsets(ctx, group, offsets)
			}
			cancel()
		}
	})
}

func testHeldDistance(t *testing.T, k *rig.Kafka) {
	const distance = 5
	k.CreateTopic(t, "busy", 3)
	k.Produce(t, "busy", distance, distance, distance)
	k.ProduceSteadily(t, "busy", 500)
	follow(t, k, "held", "busy", distance)
	e := rig.StartExporter(t, "LAG_INTERVAL=200ms", "LAG_KAFKA_BROKERS="+k.Bootstrap, "LAG_CONSUMERS_INCLUDE=held", "LAG_DETAIL=offsets")
	positions, least, most := map[float64]bool{}, 1e18, 0.0
	rig.Eventually(t, "30 different positions", func() error {
		scrape := e.Scrape(t)
		for _, lag := range scrape.Select(lagRecords) {
			least, most = min(least, lag.Value), max(most, lag.Value)
		}
		if positions[scrape.Select("stream_partition_position_offset").Sum()] = true; len(positions) < 30 {
			return fmt.Errorf("%d so far", len(positions))
		}
		return nil
	})
	t.Logf("held at least %d behind at 500 records a second, the lag read %v to %v", distance, least, most)
	if least < distance {
		t.Error("a lag was too low")
	}
}
