//go:build e2e

// Package storm tests the built exporter against real Storm topologies that read from a real Kafka broker.
package storm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/twmb/franz-go/pkg/kadm"

	"lag-exporter/e2e/rig"
)

type suite struct {
	*cluster
	exporter *rig.Exporter
}

func TestStorm(t *testing.T) {
	if !isolated(t) {
		return
	}
	s := suite{cluster: startCluster(t)}
	s.exporter = s.startExporter(t)
	together(t, map[string]func(*testing.T){
		"KafkaSpout": s.kafkaSpout, "opaque Trident": s.opaqueTrident, "transactional Trident": s.transactionalTrident,
	})
	t.Run("broker restart", s.brokerRestart)
	t.Run("ZooKeeper", s.zooKeeperFaults)
}

// together runs subtests at once, however few cores there are: they mostly wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}

func (c *cluster) startExporter(t *testing.T, env ...string) *rig.Exporter {
	return rig.StartExporter(t, append(env, "LAG_INTERVAL=1s", "LAG_KAFKA_BROKERS="+c.kafka.Bootstrap, "LAG_STORM_ZOOKEEPER="+c.zooKeeperAddress)...)
}

// expectation is a check of one scrape.
type expectation func(rig.Samples) error

func (s suite) check(t *testing.T, all []expectation) func() error {
	return func() (err error) {
		scrape := s.exporter.Scrape(t)
		for _, expect := range all {
			err = errors.Join(err, expect(scrape))
		}
		return err
	}
}

func (s suite) await(t *testing.T, what string, all ...expectation) {
	t.Helper()
	start := time.Now()
	rig.Eventually(t, what, s.check(t, all))
	t.Logf("%s: after %.1f s", what, time.Since(start).Seconds())
}

func (s suite) hold(t *testing.T, period time.Duration, what string, all ...expectation) {
	t.Helper()
	rig.Consistently(t, period, what, s.check(t, all))
}

func is(want float64, metric, consumer string, labels ...string) expectation {
	return func(scrape rig.Samples) error {
		if err := scrape.Select(metric, append(labels, "consumer", consumer)...).Is(want); err != nil {
			return fmt.Errorf("%s of %s: %w", metric, consumer, err)
		}
		return nil
	}
}

func lags(consumer string, want ...float64) expectation {
	byPartition := map[string]float64{}
	for partition, lag := range want {
		byPartition[strconv.Itoa(partition)] = lag
	}
	return func(scrape rig.Samples) error {
		return scrape.Select("stream_partition_lag_records", "consumer", consumer).Are("partition", byPartition)
	}
}

// totals are the lags of all the consumers that are shown for a topic.
func totals(topic string, want map[string]float64) expectation {
	return func(scrape rig.Samples) error {
		return scrape.Select("stream_consumer_lag_records", "topic", topic).Are("consumer", want)
	}
}

func anomalies(want float64, consumer, kind string) expectation {
	return is(want, "stream_consumer_offset_anomalies_total", consumer, "kind", kind)
}

func (s suite) kafkaSpout(t *testing.T) {
	const group = "clicks-group"
	s.kafka.CreateTopic(t, "clicks", 3)
	s.kafka.Produce(t, "clicks", 120, 45, 0)
	s.do(t, "spout", "click-count-2", "clicks", group)
	s.await(t, "caught up", lags(group, 0, 0, 0), is(1, "stream_consumer_info", group, "source", "group", "topology", "click-count-2"))

	s.do(t, "kill", "click-count-2")
	heal := s.spoil(t, "fail-clicks-10")
	s.do(t, "spout", "click-count-2", "clicks", group)
	s.await(t, "a redeploy that starts again, and is held at offset 10", lags(group, 110, 35, 0))
	heal()
	s.await(t, "caught up with no rewind", lags(group, 0, 0, 0), anomalies(0, group, "rewind"))
	s.do(t, "kill", "click-count-2")
}

func (s suite) opaqueTrident(t *testing.T) {
	const spout, group, other = "orders-opaque", "orders-group", "unrelated"
	s.kafka.CreateTopic(t, "orders", 3)
	s.kafka.Produce(t, "orders", 120, 45, 0)
	s.do(t, "opaque", "order-join", "orders", group)
	s.await(t, "caught up", lags(spout, 0, 0, 0), is(1, "stream_consumer_info", spout, "source", "zookeeper", "topology", "order-join"))
	s.awaitHidden(t, group, spout)
	s.await(t, "shown once", totals("orders", map[string]float64{spout: 0}))

	s.commit(t, other, "orders", 120, 45, 0)
	s.await(t, "another group at the same offsets", totals("orders", map[string]float64{spout: 0, other: 0}))

	heal := s.spoil(t, "fail-orders")
	s.kafka.Produce(t, "orders", 30, 7, 2)
	behind := []expectation{lags(spout, 30, 7, 2), totals("orders", map[string]float64{spout: 39, other: 39})}
	s.await(t, "batches that fail", behind...)
	s.hold(t, 3*time.Second, "that lag", behind...)
	heal()
	s.await(t, "only the other group behind", totals("orders", map[string]float64{spout: 0, other: 39}))

	s.do(t, "kill", "order-join")
	s.await(t, "no rewind", anomalies(0, spout, "rewind"))
}

func (s suite) transactionalTrident(t *testing.T) {
	const spout, group = "payments-transactional", "payments-group"
	s.kafka.CreateTopic(t, "payments", 2)
	s.kafka.Produce(t, "payments", 50, 20)
	s.do(t, "transactional", "payment-sum", "payments", group)
	s.awaitHidden(t, group, spout)
	s.await(t, "shown once", lags(spout, 0, 0), totals("payments", map[string]float64{spout: 0}))

	stop := s.kafka.ProduceSteadily(t, "payments", 20)
	s.hold(t, 20*time.Second, "shown once under traffic", func(scrape rig.Samples) error {
		_, err := scrape.Select("stream_consumer_lag_records", "topic", "payments").One()
		return err
	})
	stop()
	s.awaitCommit(t, group, "payments", s.kafka.EndOffsets(t, "payments")[0])
	s.await(t, "caught up", lags(spout, 0, 0))

	// This spout stores a batch before it is processed.
	s.spoil(t, "hang-payments")
	s.kafka.Produce(t, "payments", 25, 0)
	behind := []expectation{lags(spout, 25, 0), totals("payments", map[string]float64{spout: 25}), anomalies(0, spout, "rewind")}
	s.await(t, "a batch that hangs", behind...)
	s.hold(t, 3*time.Second, "that lag", behind...)
	s.do(t, "kill", "payment-sum")
	s.hold(t, 3*time.Second, "that lag with the topology gone", behind...)
}

func (s suite) brokerRestart(t *testing.T) {
	const lost, ahead = "expiring-group", "truncated-group"
	for _, topic := range []string{"expiring", "truncated"} {
		s.kafka.CreateTopic(t, topic, 1)
		s.kafka.Produce(t, topic, 100)
		s.do(t, "spout", topic, topic, topic+"-group")
	}
	broker := s.kafka.Brokers[0]
	log := filepath.Join(broker.DataDir, "truncated-0", "00000000000000000000.log")
	shortLog, err := os.Stat(log)
	rig.Must(t, err)
	s.kafka.Produce(t, "truncated", 40)
	s.awaitCommit(t, ahead, "truncated", 140)
	s.awaitCommit(t, lost, "expiring", 100)
	// Beyond the end, a running spout would crash, and take this whole cluster with it.
	s.do(t, "kill", "truncated")

	s.do(t, "kill", "expiring")
	s.kafka.Produce(t, "expiring", 60)
	s.await(t, "before the restart", lags(lost, 60), lags(ahead, 0))
	s.expire(t, "expiring", 160)
	broker.Kill(t)
	rig.Must(t, os.Truncate(log, shortLog.Size()))
	broker.Start(t)

	faults := []expectation{
		is(60, "stream_partition_lost_records", lost), lags(lost, 60), anomalies(0, lost, "skip"),
		is(40, "stream_partition_ahead_records", ahead), lags(ahead, 0),
	}
	s.await(t, "60 records lost, and a commit 40 beyond the end", append(faults, is(1, "stream_consumer_partitions", lost, "state", "fresh"))...)
	s.do(t, "resume", "expiring", "expiring", lost)
	s.hold(t, 8*time.Second, "both, while no record arrives", faults...)

	s.kafka.Produce(t, "expiring", 5)
	s.await(t, "a skip", lags(lost, 0), anomalies(1, lost, "skip"), is(60, "stream_consumer_skipped_records_total", lost), anomalies(0, lost, "rewind"))
	if still := s.exporter.Scrape(t).Select("stream_partition_lost_records", "consumer", lost); len(still) > 0 {
		t.Errorf("after the skip: %v", still)
	}
}

func (s suite) zooKeeperFaults(t *testing.T) {
	const spout = "payments-transactional"
	up := func(want float64, labels ...string) expectation {
		return func(scrape rig.Samples) error {
			return scrape.Select("lag_exporter_upstream_up", append(labels, "upstream", "zookeeper")...).Is(want)
		}
	}
	s.zooKeeper.Freeze(t)
	s.await(t, "frozen", up(0), is(2, "stream_consumer_partitions", spout, "state", "stale"), lags(spout, 25, 0))
	s.zooKeeper.Thaw(t)
	fresh := []expectation{up(1), is(2, "stream_consumer_partitions", spout, "state", "fresh"), lags(spout, 25, 0)}
	s.await(t, "thawed", fresh...)

	s.storm.Kill(t)
	s.zooKeeper.Kill(t)
	s.await(t, "killed", up(0), lags(spout, 25, 0))
	s.zooKeeper.Start(t)
	s.await(t, "started again", fresh...)

	conn, _, err := zk.Connect([]string{s.zooKeeperAddress}, time.Minute, zk.WithLogInfo(false))
	rig.Must(t, err)
	defer conn.Close()
	_, err = conn.SetACL("/transactional", zk.DigestACL(zk.PermRead, "monitor", "secret"), -1)
	rig.Must(t, err)
	password := rig.WriteFile(t, filepath.Join(t.TempDir(), "password"), "wrong\n")
	s.exporter = s.startExporter(t, "LAG_STORM_ZOOKEEPER_USERNAME=monitor", "LAG_STORM_ZOOKEEPER_PASSWORD_FILE="+password)
	s.await(t, "a wrong password", up(0, "reason", "authorization"))
	rig.WriteFile(t, password, "secret\n")
	s.await(t, "the right one", fresh...)
}

func (s suite) awaitHidden(t *testing.T, group, spout string) {
	t.Helper()
	rig.Eventually(t, group+" to be hidden", func() error {
		if !strings.Contains(s.exporter.Log(t), fmt.Sprintf("group=%s spout=%s", group, spout)) {
			return errors.New("the log does not say so")
		}
		return nil
	})
}

func (c *cluster) awaitCommit(t *testing.T, group, topic string, want int64) {
	t.Helper()
	rig.Eventually(t, group+" to commit", func() error {
		commits, err := c.kafka.Admin.FetchOffsets(rig.Context(t), group)
		if got := commits[topic][0].At; err == nil && got != want {
			return fmt.Errorf("partition 0 is at %d, not %d", got, want)
		}
		return err
	})
}

func (c *cluster) commit(t *testing.T, group, topic string, positions ...int64) {
	t.Helper()
	var offsets kadm.Offsets
	for partition, position := range positions {
		offsets.AddOffset(topic, int32(partition), position, -1)
	}
	rig.Must(t, c.kafka.Admin.CommitAllOffsets(rig.Context(t), group, offsets))
}

// expire has time retention delete all that a topic holds, and nothing after that.
func (c *cluster) expire(t *testing.T, topic string, end int64) {
	t.Helper()
	retain := func(millis string) {
		_, err := c.kafka.Admin.AlterTopicConfigs(rig.Context(t), []kadm.AlterConfig{{Name: "retention.ms", Value: &millis}}, topic)
		rig.Must(t, err)
	}
	retain("1")
	rig.Eventually(t, "retention to delete "+topic, func() error {
		if start := c.kafka.StartOffsets(t, topic)[0]; start != end {
			return fmt.Errorf("it starts at %d", start)
		}
		return nil
	})
	retain("-1")
}
