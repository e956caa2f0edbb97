//go:build e2e

// Package kinesis tests the built exporter against real Druid 0.20.0, which ingests from kinesalite.
package kinesis

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
)

// pairTime is the most that may lie between a position and the probe that measures it.
const pairTime = 5.0

func TestDruidOnKinesis(t *testing.T) {
	s := startStream(t, 2)
	// Druid finds a shard's start by reading its first record.
	s.put(t, 0, 5)
	s.put(t, 1, 5)
	d := startDruid(t)
	d.Submit(t, s.spec())
	unconfigured := []string{"LAG_DRUID_URL=" + d.OverlordURLs(), "LAG_INTERVAL=1s",
		"AWS_ACCESS_KEY_ID=dummy", "AWS_SECRET_ACCESS_KEY=dummy", "AWS_ENDPOINT_URL=" + s.endpoint, "AWS_PROFILE=", "AWS_CONFIG_FILE=" + os.DevNull}
	configured := slices.Concat(unconfigured, []string{"LAG_KINESIS_REGION=" + region, "LAG_KINESIS_ENDPOINT=" + s.endpoint, "LAG_KINESIS_PROBE_PERIOD=2s"})
	e := rig.StartExporter(t, configured...)

	t.Run("unknown until configured", func(t *testing.T) {
		other := rig.StartExporter(t, unconfigured...)
		rig.Eventually(t, "an unknown supervisor, with the reason", func() error {
			if log := other.Log(t); !strings.Contains(log, "LAG_KINESIS_REGION") {
				return fmt.Errorf("no reason in %s", log)
			}
			return other.Scrape(t).Select("stream_consumer_partitions", "consumer", name, "state", "unknown").Is(1)
		})
	})

	t.Run("a backlog", func(t *testing.T) {
		task := d.WaitReading(t, name, 1)[0]
		awaitLags(t, e, map[int]time.Time{0: {}, 1: {}})
		resume := pause(t, d, task)
		first := s.put(t, 0, 3)
		time.Sleep(2 * pairTime * time.Second) // so that the age of the first record cannot pass for that of a later one
		s.put(t, 0, 3)
		awaitLags(t, e, map[int]time.Time{0: first, 1: {}})
		awaitLags(t, rig.StartExporter(t, configured...), map[int]time.Time{0: first, 1: {}})
		resume()
		awaitLags(t, e, map[int]time.Time{0: {}, 1: {}})
	})

	t.Run("a split", func(t *testing.T) {
		s.split(t, 0)
		s.put(t, 2, 5)
		s.put(t, 3, 5)
		// Shard 1 stays quiet, so the next task reports its start there, which was read by the task before.
		caughtUp := map[int]time.Time{1: {}, 2: {}, 3: {}}
		awaitLags(t, e, caughtUp)
		awaitLags(t, rig.StartExporter(t, configured...), caughtUp)

		pause(t, d, d.WaitReading(t, name, 1)[0])
		awaitLags(t, e, map[int]time.Time{1: {}, 2: {}, 3: s.put(t, 3, 2)})
		scrape := e.Scrape(t)
		if counted := scrape.Select("stream_consumer_offset_anomalies_total", "consumer", name); len(counted) == 0 || counted.Sum() != 0 {
			t.Errorf("want no anomaly, got %v", counted)
		}
		headroom, err := scrape.Select("stream_consumer_retention_headroom_seconds", "consumer", name).One()
		if day := (24 * time.Hour).Seconds(); err != nil || headroom >= day || headroom < day-rig.Patience.Seconds() {
			t.Errorf("headroom under a retention of one day: %v, %v", headroom, err)
		}
	})
}

// pause stops a task from reading, while it goes on answering. The supervisor must not be about to resume it.
func pause(t *testing.T, d *rig.Druid, task rig.Task) (resume func()) {
	t.Helper()
	rig.Eventually(t, "the task to pause", func() error {
		var status string
		err := errors.Join(d.Admin.Call(http.MethodPost, d.ChatURL(task, "/pause"), nil, nil), d.Admin.Call(http.MethodGet, d.ChatURL(task, "/status"), nil, &status))
		if err == nil && status != "PAUSED" {
			return fmt.Errorf("it is %s", status)
		}
		return err
	})
	return func() { rig.Must(t, d.Admin.Call(http.MethodPost, d.ChatURL(task, "/resume"), nil, nil)) }
}

// awaitLags waits until exactly these shards are shown, all fresh, each with the age of its first unread record, or with
// 0 where that is the zero time.
func awaitLags(t *testing.T, e *rig.Exporter, firstUnread map[int]time.Time) {
	t.Helper()
	var figures []string
	rig.Eventually(t, fmt.Sprint("the lags of ", firstUnread), func() error {
		figures = nil
		scrape := e.Scrape(t)
		states := map[string]float64{"fresh": float64(len(firstUnread)), "stale": 0, "unknown": 0}
		if err := scrape.Select("stream_consumer_partitions", "consumer", name, "stream_cluster", region, "topic", name).Are("state", states); err != nil {
			return err
		}
		for _, number := range slices.Sorted(maps.Keys(firstUnread)) {
			lag, lagErr := scrape.Select("stream_partition_lag_seconds", "partition", shardID(number)).One()
			read, readErr := scrape.Select("stream_partition_reading_timestamp_seconds", "partition", shardID(number)).One()
			if err := errors.Join(lagErr, readErr); err != nil {
				return err
			}
			age, slack := 0.0, 0.0
			if first := firstUnread[number]; !first.IsZero() {
				if age, slack = read-float64(first.UnixMilli())/1000, pairTime; age < 1 {
					return errors.New("the reading is not a second younger than the record yet")
				}
			}
			figure := fmt.Sprintf("shard %d: lag %.3f s, true age at the reading %.3f s", number, lag, age)
			if lag < age-slack/100 || lag > age+slack {
				return errors.New(figure)
			}
			figures = append(figures, figure)
		}
		return nil
	})
	t.Log(strings.Join(figures, "; "))
}
