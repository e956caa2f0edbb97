//go:build e2e

package druid_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
)

// ages follows how old some readings are in each scrape.
type ages struct {
	samples, stale int
	sum, oldest    float64
}

func (a *ages) add(seconds float64) {
	a.samples++
	a.sum, a.oldest = a.sum+seconds, max(a.oldest, seconds)
	if seconds > freshFor.Seconds() {
		a.stale++
	}
}

func (a *ages) String() string {
	return fmt.Sprintf("%.1f s on average and %.1f s at most, %d of %d over %v", a.sum/float64(a.samples), a.oldest, a.stale, a.samples, freshFor)
}

// stayedFresh allows for a machine that starves a task or the exporter now and then.
func (a *ages) stayedFresh(t *testing.T) {
	t.Helper()
	if a.samples == 0 || a.stale*5 > a.samples {
		t.Errorf("readings that should have stayed fresh were %v", a)
	}
}

func (c *cluster) allFresh(s rig.Samples) error {
	return errors.Join(s.Select(partitions, "consumer", clicks, "state", "fresh").Is(clickPartitions), s.Select(upstreamUp, "upstream", "druid").Is(1))
}

// frozenTask is the incident that gives Druid's own lag negative values.
func (c *cluster) frozenTask(t *testing.T) {
	task := c.druid.WaitReading(t, clicks, 2)[0]
	frozen, err := c.druid.TaskOffsets(task)
	rig.Must(t, err)
	rig.Eventually(t, "Druid's cache to fill", func() error {
		for _, active := range c.druid.Status(t, clicks).ActiveTasks {
			if len(active.CurrentOffsets) == 0 {
				return errors.New("it lacks a task")
			}
		}
		return nil
	})
	c.both(t, "fresh readings", c.allFresh)
	process := c.druid.TaskProcess(t, task)
	process.Freeze(t)
	frozenAt := time.Now()

	var healthy, stamps ages
	var ourHighest float64
	druidLowest, druidHighest, negative, unhealthy := int64(math.MaxInt64), int64(0), 0, 0
	for ; time.Since(frozenAt) < 45*time.Second; time.Sleep(time.Second / 2) {
		scrape, now := c.admin.Scrape(t), unixSeconds(time.Now())
		times, lags := scrape.Select(readAt, "consumer", clicks).By("partition"), scrape.Select(lagRecords, "consumer", clicks).By("partition")
		if len(lags) != clickPartitions || len(scrape.Select(ahead, "consumer", clicks)) > 0 {
			t.Fatalf("lags %v, ahead %v", lags, scrape.Select(ahead))
		}
		status := c.druid.Status(t, clicks)
		for partition, lag := range lags {
			_, isFrozen := frozen[partition]
			if lag < 0 || isFrozen && times[partition] > unixSeconds(frozenAt.Add(pairSlack)) {
				t.Fatalf("partition %s (frozen: %v) has a lag of %v, read at %v", partition, isFrozen, lag, times[partition])
			}
			if own := status.MinimumLag[partition]; !isFrozen {
				healthy.add(now - times[partition])
				ourHighest, druidLowest, druidHighest = max(ourHighest, lag), min(druidLowest, own), max(druidHighest, own)
				negative += int(min(max(-own, 0), 1))
			}
		}
		stamp, err := time.Parse(time.RFC3339, status.OffsetsLastUpdated)
		rig.Must(t, err)
		if stamps.add(time.Since(stamp).Seconds()); !status.Healthy {
			unhealthy++
		}
	}
	c.both(t, "only the frozen task's partitions to be stale", func(s rig.Samples) error {
		return errors.Join(
			s.Select(partitions, "consumer", clicks).Are("state", map[string]float64{"fresh": 2, "stale": 2, "unknown": 0}),
			s.Select("stream_druid_tasks", "consumer", clicks, "state", "unreachable").Is(1),
		)
	})
	process.Thaw(t)
	t.Logf("healthy partitions, here: lag from 0 to %.0f; readings %v", ourHighest, &healthy)
	t.Logf("healthy partitions, in Druid's status: lag from %d to %d, negative in %d of %d; its stamp %v; unhealthy in %d",
		druidLowest, druidHighest, negative, healthy.samples, &stamps, unhealthy)
	healthy.stayedFresh(t)
	c.both(t, "fresh readings again", c.allFresh)
}

func (c *cluster) overlordKilled(t *testing.T) {
	c.druid.Leader(t).Kill(t)
	killedAt := time.Now()
	var readings ages
	wentDown := false
	rig.Eventually(t, "the standby to lead", func() error {
		var err error
		for _, exporter := range []*rig.Exporter{c.admin, c.reader} {
			scrape := exporter.Scrape(t)
			for _, sample := range scrape.Select(readAt, "consumer", clicks) {
				readings.add(unixSeconds(time.Now()) - sample.Value)
			}
			if lags := scrape.Select(lagRecords, "consumer", clicks); len(lags) != clickPartitions {
				t.Fatalf("the lag series are %v", lags)
			}
			wentDown = wentDown || scrape.Select(upstreamUp, "upstream", "druid").Is(0) == nil
			err = errors.Join(err, c.allFresh(scrape))
		}
		if !wentDown {
			return errors.New("Druid has not been shown as down")
		}
		return err
	})
	t.Logf("no Overlord for %v; readings meanwhile %v", time.Since(killedAt).Round(time.Second), &readings)
	readings.stayedFresh(t)
}

// upstreamsDown stops the reader's only way to an Overlord, and Kafka, and starts another exporter meanwhile.
func (c *cluster) upstreamsDown(t *testing.T) {
	c.druid.Router.Freeze(t)
	c.kafka.Brokers[0].Freeze(t)
	late := c.startExporter(t, c.druid.Reader, c.druid.Router.URL, "LAG_KAFKA_BROKERS="+c.kafka.Bootstrap)
	shows := func(up float64) func() error {
		return func() (err error) {
			for _, exporter := range []*rig.Exporter{c.reader, late} {
				states := exporter.Scrape(t).Select(upstreamUp)
				err = errors.Join(err, states.Are("upstream", map[string]float64{"druid": up, "kafka": up}))
				if len(states.Select(upstreamUp, "reason", "starting")) > 0 {
					err = errors.Join(err, errors.New("an upstream has neither answered nor failed"))
				}
			}
			return err
		}
	}
	rig.Eventually(t, "both upstreams to be down", shows(0))
	if lags := c.reader.Scrape(t).Select(lagRecords, "consumer", clicks); len(lags) != clickPartitions {
		t.Errorf("the readings were not carried: %v", lags)
	}
	c.druid.Router.Thaw(t)
	c.kafka.Brokers[0].Thaw(t)
	thawedAt := time.Now()
	rig.Eventually(t, "both upstreams to be up", shows(1))
	up := time.Since(thawedAt)
	rig.Eventually(t, "fresh readings", func() error { return errors.Join(c.allFresh(c.reader.Scrape(t)), c.allFresh(late.Scrape(t))) })
	t.Logf("up again after %v and fresh after %v, with rounds %v apart", up.Round(100*time.Millisecond), time.Since(thawedAt).Round(100*time.Millisecond), interval)
}
