//go:build e2e

package times

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lag-exporter/e2e/rig"
)

const headroom = "stream_consumer_retention_headroom_seconds"

// write sends 40 KiB a second that will not compress, for as long as the test runs but at most five minutes.
func write(t *testing.T, k *rig.Kafka, topic string) {
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	stopped := make(chan struct{})
	t.Cleanup(func() { stop(); <-stopped })
	go func() {
		defer close(stopped)
		for beat := time.Tick(25 * time.Millisecond); ctx.Err() == nil; <-beat {
			value := make([]byte, 1024)
			rand.Read(value)
			k.Client.Produce(ctx, &kgo.Record{Topic: topic, Value: value}, nil)
		}
	}()
}

// watch polls until the record at offset is deleted. It returns when that was, and when headroom was first seen at 0 before it.
func watch(t *testing.T, k *rig.Kafka, e *rig.Exporter, topic string, offset int64) (deleted, zero time.Time) {
	rig.Eventually(t, "the deletion", func() error {
		if value, err := e.Scrape(t).Select(headroom, "topic", topic).One(); err == nil && value == 0 && zero.IsZero() {
			zero = time.Now()
		}
		if deleted = time.Now(); k.StartOffsets(t, topic)[0] <= offset {
			return errors.New("the record is still there")
		}
		return nil
	})
	return deleted, zero
}

func testTimeRetention(t *testing.T, k *rig.Kafka) {
	const topic = "by-time"
	k.CreateTopic(t, topic, 1, "retention.ms=30000", "segment.ms=5000")
	commit(t, k, topic, topic, 0)
	e := startExporter(t, k, topic)
	rig.Eventually(t, "a caught-up consumer's headroom", func() error { return e.Scrape(t).Select(headroom).Is(30) })
	write(t, k, topic)
	deleted, zero := watch(t, k, e, topic, 0)
	if zero.IsZero() {
		t.Fatal("the record was deleted before headroom reached 0")
	}
	t.Logf("headroom reached 0 %.1f s before the deletion, with 30 s of retention and 5 s segments", deleted.Sub(zero).Seconds())
	if early := deleted.Sub(zero); early > 25*time.Second {
		t.Errorf("it was %v early", early)
	}
	rig.Eventually(t, "lost records", func() error {
		_, err := e.Scrape(t).Select("stream_partition_lost_records").One()
		return err
	})
}

func testSizeRetention(t *testing.T, k *rig.Kafka) {
	const topic = "by-size"
	k.CreateTopic(t, topic, 1, "retention.bytes=1048576", "retention.ms=-1", "segment.ms=1000")
	commit(t, k, topic, topic, 0)
	e := startExporter(t, k, topic)
	unknown := func() rig.Samples {
		return e.Scrape(t).Select("stream_consumer_inexact_partitions", "reason", "headroom_unknown")
	}
	rig.Eventually(t, "headroom marked as unknown", func() error { return unknown().Is(1) })
	if got := e.Scrape(t).Select(headroom); len(got) > 0 {
		t.Errorf("before the start has moved, got %v", got)
	}
	write(t, k, topic)
	watch(t, k, e, topic, 100)

	// The consumer catches up, and stops there.
	stop := k.EndOffsets(t, topic)[0]
	commit(t, k, topic, topic, stop)
	var made, predicted time.Time
	rig.Eventually(t, "an estimate", func() error {
		scrape := e.Scrape(t)
		value, err := scrape.Select(headroom).One()
		if err != nil || value == 0 {
			return fmt.Errorf("got %v, %w", value, err)
		}
		made = time.UnixMilli(int64(1000 * scrape.Select("lag_exporter_snapshot_timestamp_seconds").Sum()))
		predicted = made.Add(time.Duration(value * float64(time.Second)))
		return nil
	})
	if got := unknown(); len(got) > 0 {
		t.Errorf("still marked as unknown: %v", got)
	}
	deleted, _ := watch(t, k, e, topic, stop)
	estimate, truth := predicted.Sub(made).Seconds(), deleted.Sub(made).Seconds()
	t.Logf("estimated %.1f s, deleted after %.1f s: error %+.0f%%", estimate, truth, 100*(estimate-truth)/truth)
	if estimate < truth/3 || estimate > truth*2 {
		t.Error("the estimate is far out")
	}
}
