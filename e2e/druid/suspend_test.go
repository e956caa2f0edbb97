//go:build e2e

package druid_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"testing"

	"lag-exporter/e2e/rig"
)

func (c *cluster) suspendedAndRestored(t *testing.T) {
	starts := map[string]int64{}
	for _, task := range c.druid.WaitReading(t, clicks, 2) {
		var checkpoints map[string]map[string]int64
		rig.Must(t, c.druid.Admin.Call(http.MethodGet, c.druid.ChatURL(task, "/checkpoints"), nil, &checkpoints))
		maps.Copy(starts, checkpoints["0"])
	}
	c.stopClicks()
	ends := c.kafka.EndOffsets(t, clicks)
	c.both(t, "the tasks to catch up", func(s rig.Samples) error {
		return s.Select(position, "consumer", clicks).Are("partition", byPartition(ends...))
	})
	saved := c.save(t, clicks)

	c.druid.Suspend(t, clicks)
	c.druid.WaitNoTasks(t, clicks)
	c.kafka.Produce(t, clicks, 11, 0, 333, 4000)
	// One that starts now can find the supervisor neither in the list nor by a task.
	late := c.startExporter(t, c.druid.Reader, c.druid.Router.URL)
	want := byPartition(11, 0, 333, 4000)
	rig.Eventually(t, "the exact lag in Prometheus", func() error {
		lags := c.prometheus.Query(t, lagRecords+`{source="druid",consumer="clicks"}`)
		return errors.Join(
			lags.Select(lagRecords, "instance", c.admin.Address).Are("partition", want),
			lags.Select(lagRecords, "instance", c.reader.Address).Are("partition", want),
			late.Scrape(t).Select(lagRecords, "consumer", clicks).Are("partition", want),
		)
	})
	c.both(t, "a suspended supervisor without anomalies", func(s rig.Samples) error {
		return errors.Join(
			s.Select("stream_druid_supervisor_suspended", "consumer", clicks).Is(1),
			s.Select("stream_consumer_info", "consumer", clicks, "positions_from", "store").Is(1),
			counted(s.Select(anomalies, "consumer", clicks), "kind", nil),
		)
	})

	// The tasks had read far beyond their starts, and had published none of it when the backup was taken.
	c.reset(t, clicks, saved, starts)
}

// restoredPattern needs no task: the stored position is set by hand.
func (c *cluster) restoredPattern(t *testing.T) {
	const id, pattern = "regions", "region-.*"
	for _, topic := range []string{"region-eu", "region-us"} {
		c.kafka.CreateTopic(t, topic, 1)
		c.kafka.Produce(t, topic, 20)
	}
	spec := c.spec(id).With("ioConfig.topic", nil).With("ioConfig.topicPattern", pattern)
	spec["suspended"] = true
	c.druid.Submit(t, spec)
	set := func(offsets map[string]int64) {
		c.reset(t, id, rig.Object{"type": "kafka", "partitions": rig.Object{"type": "end", "stream": pattern, "partitionOffsetMap": offsets}}, offsets)
	}
	original := map[string]int64{"region-eu:0": 5, "region-us:0": 7}
	set(original)
	saved := c.save(t, id)
	set(map[string]int64{"region-eu:0": 15, "region-us:0": 17})
	c.reset(t, id, saved, original)
	c.druid.Terminate(t, id)
}

// save runs the offsets command as the user who may only read. It refuses while any position is in doubt.
func (c *cluster) save(t *testing.T, id string) (body json.RawMessage) {
	rig.Eventually(t, "a backup of "+id, func() error {
		result := c.reader.Run(t, "offsets", id)
		if body = json.RawMessage(result.Stdout); result.ExitCode != 0 {
			t.Logf("offsets exited with %d: %s", result.ExitCode, result.Stderr)
			return errors.New(result.Stderr)
		}
		return nil
	})
	return body
}

// reset posts a body to Druid's resetOffsets, and waits until Druid's own stored position is want.
func (c *cluster) reset(t *testing.T, id string, body any, want map[string]int64) {
	c.druid.Call(t, http.MethodPost, "/druid/indexer/v1/supervisor/"+id+"/resetOffsets", body, nil)
	rig.Eventually(t, "Druid to store the offsets", func() error {
		status, stored := c.druid.Status(t, id), map[string]int64{}
		for key, end := range status.LatestOffsets {
			stored[key] = end - status.MinimumLag[key]
		}
		if !maps.Equal(stored, want) {
			return fmt.Errorf("it has %v, want %v", stored, want)
		}
		return nil
	})
}

func byPartition(values ...int64) map[string]float64 {
	keyed := map[string]float64{}
	for partition, value := range values {
		keyed[strconv.Itoa(partition)] = float64(value)
	}
	return keyed
}
