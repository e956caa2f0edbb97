//go:build e2e

package druid_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
)

const (
	clicks          = "clicks"
	clickPartitions = 4
	clicksPerSecond = 200
	// oldClicks are in each partition before the supervisor exists. It starts after them, so they are never its lag.
	oldClicks = 50_000
	// pairSlack is the longest that the exporter lets pass between a position and its end.
	pairSlack = 5 * time.Second
)

// witness asks the tasks for their offsets on its own, and holds the exporter's readings against what it saw.
type witness struct {
	*cluster
	// moves are the times at which each partition was first seen at a higher offset.
	moves  map[string][]sighting
	series []string

	highestLag, highestDruidLag float64
	longestPause                time.Duration
}

type sighting struct {
	at     time.Time
	offset float64
}

// look returns the tasks that have read something.
func (w *witness) look(t *testing.T) (answering []string) {
	for _, task := range w.druid.RunningTasks(t, clicks) {
		offsets, _ := w.druid.TaskOffsets(task) // A task that is starting or ending does not answer.
		for partition, offset := range offsets {
			seen := w.moves[partition]
			if len(seen) > 0 && float64(offset) <= seen[len(seen)-1].offset {
				continue
			}
			if len(seen) > 0 {
				w.longestPause = max(w.longestPause, time.Since(seen[len(seen)-1].at))
			}
			w.moves[partition] = append(seen, sighting{time.Now(), float64(offset)})
			answering = append(answering, task.ID)
		}
	}
	for _, lag := range w.druid.Status(t, clicks).MinimumLag {
		w.highestDruidLag = max(w.highestDruidLag, float64(lag))
	}
	w.check(t, w.admin.Scrape(t))
	slices.Sort(answering)
	return slices.Compact(answering)
}

func (w *witness) check(t *testing.T, scrape rig.Samples) {
	times := scrape.Select(readAt, "consumer", clicks).By("partition")
	for partition, offset := range scrape.Select(position, "consumer", clicks).By("partition") {
		least := float64(oldClicks)
		for _, seen := range w.moves[partition] {
			if unixSeconds(seen.at.Add(pairSlack)) < times[partition] {
				least = seen.offset
			}
		}
		if offset < least {
			t.Fatalf("partition %s is shown at %.0f, but a task had read to %.0f before that reading", partition, offset, least)
		}
	}
	var series []string
	for _, sample := range scrape.Select(lagRecords, "consumer", clicks) {
		series = append(series, fmt.Sprint(sample.Labels))
		w.highestLag = max(w.highestLag, sample.Value)
	}
	slices.Sort(series)
	if len(w.series) == clickPartitions && !slices.Equal(series, w.series) {
		t.Fatalf("the series changed from %v to %v", w.series, series)
	}
	w.series = series
}

// awaitNewTasks watches until two tasks that are not among old are the only ones, and are reading.
func (w *witness) awaitNewTasks(t *testing.T, old []rig.Task) []rig.Task {
	moved := map[string]bool{}
	rig.Eventually(t, "two new tasks to read", func() error {
		time.Sleep(time.Second / 2)
		for _, id := range w.look(t) {
			moved[id] = true
		}
		maps.DeleteFunc(moved, func(id string, _ bool) bool {
			return slices.ContainsFunc(old, func(task rig.Task) bool { return task.ID == id })
		})
		if running := w.druid.RunningTasks(t, clicks); len(running) != 2 || !moved[running[0].ID] || !moved[running[1].ID] {
			return fmt.Errorf("running: %+v", running)
		}
		return nil
	})
	return w.druid.WaitReading(t, clicks, 2)
}

func (c *cluster) rollovers(t *testing.T) {
	w := &witness{cluster: c, moves: map[string][]sighting{}}
	spec := c.spec(clicks).With("ioConfig.taskCount", 2).With("ioConfig.useEarliestOffset", false)
	c.druid.Submit(t, spec)
	submitted := time.Now()
	tasks := w.awaitNewTasks(t, nil)
	for _, seen := range w.moves {
		w.longestPause = max(w.longestPause, seen[0].at.Sub(submitted))
	}
	t.Logf("new supervisor: highest lag of a partition %.0f; in Druid's status %.0f", w.highestLag, w.highestDruidLag)
	for range 5 {
		c.druid.Rollover(t, clicks, 0, 1)
		tasks = w.awaitNewTasks(t, tasks)
	}
	c.druid.Submit(t, spec.With("tuningConfig.maxRowsInMemory", 100_000))
	w.awaitNewTasks(t, tasks)

	c.both(t, "fresh readings and no anomaly", func(s rig.Samples) error {
		w.look(t)
		return errors.Join(
			s.Select(partitions, "consumer", clicks, "state", "fresh").Is(clickPartitions),
			counted(s.Select(anomalies, "consumer", clicks), "kind", nil),
		)
	})
	arrived := clicksPerSecond * (w.longestPause + 2*pairSlack).Seconds()
	t.Logf("ten rollovers and a spec update: highest lag of a partition %.0f; longest time that no task read it %v, which is %.0f records",
		w.highestLag, w.longestPause.Round(100*time.Millisecond), clicksPerSecond*w.longestPause.Seconds())
	if w.highestLag > arrived {
		t.Errorf("a lag of %.0f is more than can have arrived while no task was reading", w.highestLag)
	}
}
