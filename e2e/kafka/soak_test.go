//go:build e2e

package kafka_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakekafka"
)

// usage is what a process holds. Descriptors are mostly sockets, and the pipes of librdkafka's broker threads.
type usage struct{ threads, descriptors, residentMiB int }

func usageOf(t *testing.T, pid rig.PID) usage {
	count := func(folder string) int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/%s", pid, folder))
		rig.Must(t, err)
		return len(entries)
	}
	memory, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	rig.Must(t, err)
	var size, resident int
	_, err = fmt.Sscan(string(memory), &size, &resident)
	rig.Must(t, err)
	return usage{count("task"), count("fd"), resident * os.Getpagesize() >> 20}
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
	// One handle lost in every tenth cycle would be 90 threads and 150 descriptors. Go keeps the threads of its busiest moment.
	rig.EventuallyWithin(t, time.Minute, "the old handles to close", func() error {
		if now := usageOf(t, e.PID); now.threads > warm.threads+50 || now.descriptors > warm.descriptors+20 || now.residentMiB > warm.residentMiB+15 {
			return fmt.Errorf("%+v grew to %+v", warm, now)
		}
		return nil
	})
}
