//go:build e2e

// Package druid_test runs the built exporter against one real Druid 33, with TLS, basic auth, two Overlords and a Router.
package druid_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
)

const (
	interval = 2 * time.Second
	freshFor = 3 * interval

	lagRecords = "stream_partition_lag_records"
	position   = "stream_partition_position_offset"
	readAt     = "stream_partition_reading_timestamp_seconds"
	ahead      = "stream_partition_ahead_records"
	lost       = "stream_partition_lost_records"
	anomalies  = "stream_consumer_offset_anomalies_total"
	failures   = "stream_druid_task_failures_total"
	partitions = "stream_consumer_partitions"
	upstreamUp = "lag_exporter_upstream_up"
)

type cluster struct {
	kafka *rig.Kafka
	druid *rig.Druid
	// admin asks the Overlords. reader has only READ, and asks the Router.
	admin, reader *rig.Exporter
	prometheus    *rig.Prometheus
	// stopClicks stops the steady writes to the topic of the supervisor that most scenarios share.
	stopClicks func()
}

func TestDruid(t *testing.T) {
	interceptor := t.TempDir()
	rig.Output(t, rig.Command{Name: "javac", Args: []string{
		"javac", "-proc:none", "-cp", rig.Installed(t, "druid", "lib") + "/*", "-d", interceptor, "testdata/ReplayOnce.java",
	}})
	c := &cluster{kafka: rig.StartKafka(t, rig.KafkaOptions{})}
	c.druid = rig.StartDruid(t, rig.DruidOptions{Failover: true, Router: true, Secure: true, ExtraClasspath: []string{interceptor}})
	c.admin = c.startExporter(t, c.druid.Admin, c.druid.OverlordURLs())
	notInCertificate := strings.Replace(c.druid.Router.URL, "127.0.0.1", "localhost", 1)
	c.reader = c.startExporter(t, c.druid.Reader, notInCertificate, "LAG_DRUID_SERVER_NAME="+rig.DruidServerName)
	c.prometheus = rig.StartPrometheus(t, rig.PrometheusOptions{Targets: []string{c.admin.Address, c.reader.Address}})
	c.kafka.CreateTopic(t, clicks, clickPartitions)
	c.kafka.Produce(t, clicks, oldClicks, oldClicks, oldClicks, oldClicks)
	c.stopClicks = c.kafka.ProduceSteadily(t, clicks, clicksPerSecond)

	// Goroutines, since t.Parallel would run only as many as there are cores, and these mostly wait.
	var scenarios sync.WaitGroup
	for name, scenario := range map[string]func(*testing.T){
		"NewSupervisorRolloversAndSpecUpdate": c.rollovers,
		"TransactionsAndRecreatedTopic":       c.transactionsAndRecreatedTopic,
		"LostRecordsAndAutoReset":             c.lostRecordsAndAutoReset,
		"RestoredPattern":                     c.restoredPattern,
		"TaskFailures":                        c.taskFailures,
	} {
		scenarios.Go(func() { t.Run(name, scenario) })
	}
	scenarios.Wait()
	_ = !t.Failed() &&
		t.Run("FrozenTask", c.frozenTask) &&
		t.Run("OverlordKilled", c.overlordKilled) &&
		t.Run("SuspendedAndRestored", c.suspendedAndRestored) &&
		t.Run("UpstreamsDown", c.upstreamsDown)

	for _, exporter := range []*rig.Exporter{c.admin, c.reader} {
		if text := exporter.Log(t) + string(exporter.Get(t, "/api/v1/snapshot")); strings.Contains(text, "-password") {
			t.Error("a password reached the log or the API")
		}
	}
}

func (c *cluster) startExporter(t *testing.T, user rig.Client, urls string, more ...string) *rig.Exporter {
	return rig.StartExporter(t, append(more,
		"LAG_INTERVAL="+interval.String(), "LAG_DETAIL=offsets", "LAG_DRUID_URL="+urls, "LAG_DRUID_CA_FILE="+c.druid.CA.CertFile,
		"LAG_DRUID_USERNAME="+user.Username, "LAG_DRUID_PASSWORD="+user.Password)...)
}

// spec makes the supervisor patient: by default it kills a task that a busy machine takes a minute to start.
func (c *cluster) spec(id string) rig.Spec {
	return rig.KafkaSpec(id, id, c.kafka.Bootstrap).With("tuningConfig.chatRetries", 30)
}

// both waits until the scrapes of the admin and the reader pass the check.
func (c *cluster) both(t *testing.T, what string, check func(rig.Samples) error) {
	t.Helper()
	rig.Eventually(t, what, func() error {
		if err := check(c.admin.Scrape(t)); err != nil {
			return fmt.Errorf("as admin: %w", err)
		}
		return check(c.reader.Scrape(t))
	})
}

// counted checks a family of counters: those in want have those values, and all the others are 0.
func counted(samples rig.Samples, label string, want map[string]float64) (err error) {
	if len(samples) == 0 {
		return errors.New("the counters are absent")
	}
	for kind, count := range samples.By(label) {
		if count != want[kind] {
			err = errors.Join(err, fmt.Errorf("%s is %v, want %v", kind, count, want[kind]))
		}
	}
	return err
}

func unixSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
