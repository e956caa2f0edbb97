package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func TestSmallestShapeHasEveryLagRight(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), strings.Fields("-shape 1k -interval 400ms -rounds 2"), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	if got := strings.Count(out.String(), "| 1000 of 1000"); got != 2 {
		t.Errorf("%d rows have every lag right, want 2:\n%s", got, &out)
	}
}

func TestCheckCountsOnlyRightLagsOnce(t *testing.T) {
	l := &load{shape: shape{1, 3, 1}}
	l.end.Store(backlog)
	line := func(partition int, off int64) string {
		return fmt.Sprintf("stream_partition_lag_records{consumer=%q,partition=\"%d\",topic=%q} %d\n",
			consumerName(0), partition, topicName(0), backlog-l.position(0, partition)+off)
	}
	served, right := l.check(scrape{text: line(0, 0) + line(0, 0) + line(1, 1) + line(2, 0) + line(3, 0)}, ourNames())
	if served != 5 || right != 2 {
		t.Errorf("served %d, right %d; want 5 and 2", served, right)
	}
}

func TestSoakTellsGrowthFromWarmingUp(t *testing.T) {
	b := &bench{out: io.Discard, interval: time.Second}
	if err := b.judge([]usage{{resident: 20}, {resident: 30}, {resident: 31}}); err != nil {
		t.Errorf("warming up: %v", err)
	}
	if err := b.judge([]usage{{descriptors: 20}, {descriptors: 30}, {descriptors: 40}}); err == nil {
		t.Error("a leak of descriptors was called flat")
	}
}
