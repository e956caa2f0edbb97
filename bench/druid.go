package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"lag-exporter/internal/sim/fakedruid"
)

const partitionsPerTask = 10

func (b *bench) startDruid() (*fakedruid.Cluster, error) {
	cluster, err := fakedruid.Start(fakedruid.Options{})
	if err == nil {
		b.atExit(cluster.Close)
	}
	return cluster, err
}

// submit starts a supervisor whose tasks stand where the given consumer does.
func (l *load) submit(cluster *fakedruid.Cluster, id string, consumer int) *fakedruid.Supervisor {
	supervisor := cluster.Submit(fakedruid.Spec{ID: id, Topic: l.topicOf(consumer), Bootstrap: l.bootstrap})
	for first := 0; first < l.partitions; first += partitionsPerTask {
		l.startTask(supervisor, consumer, first)
	}
	return supervisor
}

func (l *load) startTask(supervisor *fakedruid.Supervisor, consumer, firstPartition int) {
	start := fakedruid.Offsets{}
	for p := firstPartition; p < min(firstPartition+partitionsPerTask, l.partitions); p++ {
		start[strconv.Itoa(p)] = l.position(consumer, p)
	}
	supervisor.StartTask(start).Follow(func(key string) int64 {
		p, _ := strconv.Atoi(key) // It is one of the keys above.
		return l.position(consumer, p)
	})
}

func (b *bench) druid(ctx context.Context) error {
	cluster, err := b.startDruid()
	if err != nil {
		return err
	}
	tasks := 0
	for c := range b.shape.consumers() {
		tasks += len(b.load.submit(cluster, consumerName(c), c).Tasks())
	}
	toOverlord := func() (total int) {
		for route, count := range cluster.Requests() {
			if !strings.Contains(route, "/chat/") {
				total += count
			}
		}
		return total
	}
	results, err := b.measure(ctx, []contender{b.ours(oursDefault, b.kafkaEnv("LAG_DRUID_URL="+cluster.URL, "LAG_KAFKA_DISCOVER_GROUPS=false")...)}, toOverlord)
	if err != nil {
		return err
	}
	b.printResults(results, "Overlord requests")
	fmt.Fprintf(b.out, "With %d tasks, %.0f requests a minute reached the Overlord at this interval.\n", tasks,
		float64(results[0].last.requests-results[0].first.requests)/results[0].rounds(b.interval)/b.interval.Minutes())
	return b.verdict(results)
}
