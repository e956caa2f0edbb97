//go:build e2e

package kafka_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakekafka"
)

// usage is what a process holds. Descriptors are mostly sockets, and the pipes of librdkafka's own threads.
type usage struct{ threads, librdkafkaThreads, descriptors, residentMiB int }

func usageOf(t *testing.T, pid rig.PID) usage {
	threads, threadsErr := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/comm", pid))
	descriptors, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	rig.Must(t, errors.Join(threadsErr, err))
	librdkafkaThreads := 0
	for _, thread := range threads {
		if name, err := os.ReadFile(thread); err == nil && strings.HasPrefix(string(name), "rdk:") {
			librdkafkaThreads++
		}
	}
	memory, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	rig.Must(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(memory), &size, &resident)
	rig.Must(t, err)
	return usage{len(threads), librdkafkaThreads, len(descriptors), resident * os.Getpagesize() >> 20}
}

func TestResourcesAreFlatAfter200Faults(t *testing.T) {
	t.Parallel()
	const groups, warmUp, cycles = 60, 50, 200
	k, err := fakekafka.Start(fakekafka.Options{})
	rig.Must(t, err)
	t.Cleanup(k.Close)
	rig.Must(t, k.CreateTopic("orders", 3))
	for i := range groups {
		rig.Must(t, k.Commit(fmt.Sprint("group-", i), "orders", 0, 0, 0))
	}
	e := rig.StartExporter(t, "LAG_INTERVAL=200ms", "LAG_KAFKA_BROKERS="+k.Bootstrap(), "LAG_DETAIL=topic")

	faults := []func(broker int32){k.Hang, k.Stop, func(int32) { k.MoveCoordinators() }, func(int32) { k.StopAll() }}
	var warm usage
	for cycle := 1; cycle <= cycles; cycle++ {
		faults[cycle%len(faults)](int32(cycle % 3))
		if cycle%25 < 2 {
			time.Sleep(3 * time.Second) // Long enough for calls to be abandoned.
		}
		time.Sleep(250 * time.Millisecond)
		k.HealAll()
		rig.Must(t, k.Append("orders", 1, 1, 1))
		rig.EventuallyWithin(t, time.Minute, fmt.Sprint("every lag after cycle ", cycle), func() error {
			if lag := e.Scrape(t).Select("stream_consumer_lag_records").Sum(); lag != float64(groups*3*cycle) {
				return fmt.Errorf("the sum is %v, not %d", lag, groups*3*cycle)
			}
			return nil
		})
		if cycle%warmUp == 0 {
			t.Logf("after %d cycles: %+v", cycle, usageOf(t, e.PID))
		}
		if cycle == warmUp {
			warm = usageOf(t, e.PID)
		}
	}
	// One handle lost in every twentieth cycle would be 40 threads and 100 descriptors.
	// Go's own threads stay at the number that its busiest moment needed, so they have only a ceiling.
	rig.EventuallyWithin(t, time.Minute, "the old handles to close", func() error {
		now := usageOf(t, e.PID)
		if now.librdkafkaThreads > warm.librdkafkaThreads+10 || now.threads > 300 ||
			now.descriptors > warm.descriptors+30 || now.residentMiB > warm.residentMiB+20 {
			return fmt.Errorf("%+v grew to %+v", warm, now)
		}
		return nil
	})
}
