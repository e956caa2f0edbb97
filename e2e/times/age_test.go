//go:build e2e

// Package times checks lag in seconds and retention headroom on real Kafka.
package times

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"lag-exporter/e2e/rig"
)

const interval = 2 * time.Second

func TestTimes(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{Properties: map[string]string{"log.cleaner.backoff.ms": "500"}})
	t.Run("lag in seconds after a cold start", func(t *testing.T) { testColdStart(t, k) })
	t.Run("time retention", func(t *testing.T) { t.Parallel(); testTimeRetention(t, k) })
	t.Run("size retention", func(t *testing.T) { t.Parallel(); testSizeRetention(t, k) })
}

func startExporter(t *testing.T, k *rig.Kafka, topics string) *rig.Exporter {
	return rig.StartExporter(t, "LAG_KAFKA_BROKERS="+k.Bootstrap, "LAG_INTERVAL="+interval.String(), "LAG_TOPICS_INCLUDE="+topics)
}

func commit(t *testing.T, k *rig.Kafka, group, topic string, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	rig.Eventually(t, "the commit", func() error { return k.Admin.CommitAllOffsets(rig.Context(t), group, offsets) })
}

// stamped writes one record for each age. Every 400th has a key of its own, and so survives compaction.
func stamped(t *testing.T, k *rig.Kafka, topic string, ages []time.Duration) {
	t.Helper()
	now := time.Now()
	var records []*kgo.Record
	for i, age := range ages {
		key := fmt.Sprint(i % 7)
		if i%400 == 0 {
			key = fmt.Sprint("once ", i)
		}
		records = append(records, &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte("x"), Timestamp: now.Add(-age)})
	}
	rig.Must(t, k.Client.ProduceSync(rig.Context(t), records...).FirstErr())
}

// spread is n ages, step apart, from the oldest down.
func spread(n int, oldest, step time.Duration) []time.Duration {
	ages := make([]time.Duration, n)
	for i := range ages {
		ages[i] = oldest - time.Duration(i)*step
	}
	return ages
}

// firstUnread is the truth: the record that a consumer at offset is given.
func firstUnread(t *testing.T, k *rig.Kafka, topic string, offset int64) *kgo.Record {
	t.Helper()
	client := k.NewClient(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: {0: kgo.NewOffset().At(offset)}}))
	defer client.Close()
	fetches := client.PollRecords(rig.Context(t), 1)
	rig.Must(t, fetches.Err())
	return fetches.Records()[0]
}

func testColdStart(t *testing.T, k *rig.Kafka) {
	const ms = time.Millisecond
	steady := spread(6000, 50*time.Hour, 30*time.Second)
	shapes := map[string][]time.Duration{
		"steady":          steady,
		"bursty":          slices.Concat(spread(2000, 30*time.Hour, ms), spread(2000, 5*time.Hour, ms), spread(2000, 10*time.Minute, ms)),
		"idle-then-burst": slices.Concat(spread(1000, 6*24*time.Hour, ms), spread(5000, 2*time.Minute, ms)),
		"compacted":       steady,
	}
	offsets := []int64{0, 999, 1000, 2000, 3333, 4000, 5750, 5999}
	for topic, ages := range shapes {
		if topic == "compacted" {
			k.CreateTopic(t, topic, 1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0.01")
		} else {
			k.CreateTopic(t, topic, 1)
		}
		stamped(t, k, topic, ages)
		for _, offset := range offsets {
			commit(t, k, fmt.Sprint(topic, "@", offset), topic, offset)
		}
	}
	rig.Eventually(t, "compaction", func() error {
		stamped(t, k, "compacted", []time.Duration{0}) // A new record rolls the segment.
		if got := firstUnread(t, k, "compacted", 5750).Offset; got == 5750 {
			return fmt.Errorf("offset %d is still there", got)
		}
		return nil
	})

	e := startExporter(t, k, ".*")
	// Rounds count from the first one that has every reading, since a loaded machine may take several to connect.
	var scrape rig.Samples
	var taken []float64
	resolvedIn := 0
	rig.Eventually(t, "four rounds", func() error {
		scrape = e.Scrape(t)
		at := scrape.Select("lag_exporter_snapshot_timestamp_seconds").Sum()
		if len(scrape.Select("stream_partition_lag_seconds")) == len(shapes)*len(offsets) && !slices.Contains(taken, at) {
			taken = append(taken, at)
			bounds := scrape.Select("stream_consumer_inexact_partitions", "reason", "lower_bound").By("topic")
			if delete(bounds, "compacted"); len(bounds) == 0 && resolvedIn == 0 {
				resolvedIn = len(taken)
			}
		}
		if len(taken) < 4 {
			return fmt.Errorf("%d so far", len(taken))
		}
		return nil
	})
	t.Logf("resolved in round %d", resolvedIn)
	if status := e.Stop(t); status != 0 {
		t.Errorf("SIGTERM ended the exporter with status %d", status)
	}
	for topic := range shapes {
		var worst, least, most float64
		for _, offset := range offsets {
			group := fmt.Sprint(topic, "@", offset)
			got, err := scrape.Select("stream_partition_lag_seconds", "consumer", group).One()
			rig.Must(t, err)
			readAt := scrape.Select("stream_partition_reading_timestamp_seconds", "consumer", group).Sum()
			truth := readAt - float64(firstUnread(t, k, topic, offset).Timestamp.UnixMilli())/1000
			if math.Abs(got-truth) > max(interval.Seconds(), truth/20) {
				t.Errorf("%s: got %.1f s, and the first unread record is %.1f s old", group, got, truth)
			}
			worst, least, most = max(worst, math.Abs(got-truth)/truth), truth, max(most, truth)
		}
		t.Logf("%s: true ages %.0f s to %.0f s, worst error %.2f%%", topic, least, most, 100*worst)
	}
}
