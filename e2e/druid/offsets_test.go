//go:build e2e

package druid_test

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lag-exporter/e2e/rig"
)

// transactionsAndRecreatedTopic reads both its topics by one pattern.
func (c *cluster) transactionsAndRecreatedTopic(t *testing.T) {
	const id, quiet, recreated = "views", "views-quiet", "views-recreated"
	c.kafka.CreateTopic(t, quiet, 1)
	c.kafka.CreateTopic(t, recreated, 1)
	c.kafka.Produce(t, recreated, 100)
	producer := c.kafka.NewClient(t, kgo.TransactionalID(id))
	rig.Must(t, producer.BeginTransaction())
	rig.Must(t, producer.ProduceSync(rig.Context(t), rig.Record(quiet, 0), rig.Record(quiet, 0), rig.Record(quiet, 0)).FirstErr())
	rig.Must(t, producer.EndTransaction(rig.Context(t), kgo.TryCommit))
	c.druid.Submit(t, c.spec(id).With("ioConfig.topic", nil).With("ioConfig.topicPattern", "views-.*"))

	c.both(t, "no lag or stall before a transaction marker", func(s rig.Samples) error {
		return errors.Join(
			s.Select(position, "consumer", id).Are("topic", map[string]float64{quiet: 3, recreated: 100}),
			s.Select("stream_partition_end_offset", "topic", quiet).Is(4),
			s.Select(lagRecords, "topic", quiet).Is(0),
			s.Select("stream_consumer_stalled_seconds", "topic", quiet).Is(0),
		)
	})

	c.kafka.DeleteTopic(t, recreated)
	c.kafka.CreateTopic(t, recreated, 1)
	c.kafka.Produce(t, recreated, 30)
	c.both(t, "the task to be ahead of the new topic", func(s rig.Samples) error {
		return errors.Join(
			s.Select(ahead, "consumer", id).Are("topic", map[string]float64{recreated: 70}),
			s.Select(lagRecords, "topic", recreated).Is(0),
			counted(s.Select(anomalies, "consumer", id), "kind", map[string]float64{"truncation": 1}),
		)
	})
	status := c.druid.Status(t, id)
	t.Logf("re-created topic: 70 ahead; Druid says healthy=%v, aggregateLag=%d, minimumLag=%v", status.Healthy, status.AggregateLag, status.MinimumLag)

	c.druid.Terminate(t, id)
	c.both(t, "the terminated supervisor to go", func(s rig.Samples) error {
		return s.Select(partitions, "consumer", id).Are("state", map[string]float64{})
	})
}

func (c *cluster) lostRecordsAndAutoReset(t *testing.T) {
	const id = "resets"
	c.kafka.CreateTopic(t, id, 1)
	c.kafka.Produce(t, id, 100)
	c.druid.Submit(t, c.spec(id))
	c.druid.WaitReading(t, id, 1)
	c.both(t, "the task to catch up", func(s rig.Samples) error { return s.Select(position, "consumer", id).Is(100) })
	c.druid.Suspend(t, id)
	c.druid.WaitNoTasks(t, id)
	c.kafka.Produce(t, id, 50)
	c.kafka.DeleteRecords(t, id, 0, 130)
	c.both(t, "lost records", func(s rig.Samples) error {
		return errors.Join(s.Select(lost, "consumer", id).Is(30), s.Select(lagRecords, "consumer", id).Is(50))
	})

	c.druid.Submit(t, c.spec(id).With("tuningConfig.resetOffsetAutomatically", true))
	c.both(t, "the auto-reset to count as a skip", func(s rig.Samples) error {
		// For a moment Druid has nothing stored, and calls the whole log lag.
		if lag, gone := s.Select(lagRecords, "consumer", id).Sum(), s.Select(lost, "consumer", id).Sum(); lag > 50 || gone > 30 {
			t.Fatalf("the reset showed a lag of %v and %v lost records", lag, gone)
		}
		return errors.Join(
			s.Select(position, "consumer", id).Is(150),
			s.Select("stream_consumer_skipped_records_total", "consumer", id).Is(30),
			counted(s.Select(anomalies, "consumer", id), "kind", map[string]float64{"skip": 1}),
		)
	})
	c.druid.Terminate(t, id)
}

func (c *cluster) taskFailures(t *testing.T) {
	const id = "faults"
	c.kafka.CreateTopic(t, id, 1)
	c.kafka.Produce(t, id, 10)
	trigger := filepath.Join(t.TempDir(), "trigger")
	c.druid.Submit(t, c.spec(id).
		With("ioConfig.consumerProperties.interceptor.classes", "ReplayOnce").With("ioConfig.consumerProperties.replay.trigger", trigger))
	first := c.druid.WaitReading(t, id, 1)[0]
	c.both(t, "the task to catch up", func(s rig.Samples) error { return s.Select(position, "consumer", id).Is(10) })
	rig.WriteFile(t, trigger, "")
	c.kafka.Produce(t, id, 10)
	c.awaitFailure(t, id, first.ID)
	c.druid.WaitReading(t, id, 1)
	c.both(t, "the replacement to catch up", func(s rig.Samples) error { return s.Select(position, "consumer", id).Is(20) })

	// A supervisor that has not begun to run leaves a stranger's task alone.
	dormant := c.spec(id).With("ioConfig.startDelay", "PT1H")
	c.druid.Submit(t, dormant)
	c.druid.WaitNoTasks(t, id)
	const byHand = "index_kafka_faults_byhand_1"
	bound := func(kind string, offset int) rig.Object {
		return rig.Object{"type": kind, "stream": id, "partitionSequenceNumberMap": rig.Object{"0": offset}}
	}
	inner := dormant["spec"].(rig.Object)
	c.druid.Call(t, http.MethodPost, "/druid/indexer/v1/task", rig.Object{
		"type": "index_kafka", "id": byHand, "dataSchema": inner["dataSchema"], "tuningConfig": inner["tuningConfig"],
		"ioConfig": rig.Object{
			"type": "kafka", "taskGroupId": 0, "baseSequenceName": "byhand", "inputFormat": rig.Object{"type": "json"}, "pollTimeout": 100,
			"startSequenceNumbers": bound("start", 5), "endSequenceNumbers": bound("end", 15),
			"consumerProperties": rig.Object{"bootstrap.servers": c.kafka.Bootstrap},
		},
	}, nil)
	c.awaitFailure(t, id, byHand)

	once := func(s rig.Samples) error {
		counts := s.Select(failures, "consumer", id)
		return errors.Join(counts.Select(failures, "reason", "record_out_of_order").Is(1), counts.Select(failures, "reason", "publish_conflict").Is(1))
	}
	c.both(t, "each failure to be counted", once)
	restarted := c.startExporter(t, c.druid.Admin, c.druid.OverlordURLs())
	rig.Consistently(t, 6*interval, "each failure counting once", func() error {
		if count := restarted.Scrape(t).Select(failures, "consumer", id).Sum(); count != 0 {
			return fmt.Errorf("an exporter that started later counted %v", count)
		}
		return errors.Join(once(c.admin.Scrape(t)), once(c.reader.Scrape(t)))
	})
	for line := range strings.Lines(c.admin.Log(t)) {
		if strings.Contains(line, "consumer="+id) {
			t.Log(strings.TrimSpace(line))
		}
	}
	c.druid.Terminate(t, id)
}

func (c *cluster) awaitFailure(t *testing.T, dataSource, id string) {
	rig.Eventually(t, "task "+id+" to fail", func() error {
		for _, task := range c.druid.CompleteTasks(t, dataSource) {
			if task.ID == id && task.StatusCode == "FAILED" {
				t.Logf("Druid's errorMsg: %.400q", task.ErrorMsg)
				return nil
			}
		}
		time.Sleep(time.Second)
		return errors.New("it has not")
	})
}
