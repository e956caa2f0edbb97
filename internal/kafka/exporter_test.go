package kafka_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"lag-exporter/internal/exporter/exportertest"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// startOrders gives a group "app" that is 9, 18 and 27 behind on the topic "orders".
func startOrders(t *testing.T) *fakekafka.Cluster {
	t.Helper()
	fake, err := fakekafka.Start(fakekafka.Options{})
	must(t, err)
	t.Cleanup(fake.Close)
	must(t, fake.CreateTopic("orders", 3), fake.Append("orders", 10, 20, 30), fake.Commit("app", "orders", 1, 2, 3))
	return fake
}

func export(t *testing.T, fake *fakekafka.Cluster) *exportertest.Exporter {
	return exportertest.Start(t, map[string]string{"LAG_KAFKA_BROKERS": fake.Bootstrap()})
}

// awaitLags waits for a group's partitions of "orders" to read as want, such as "9 stale:18 unknown".
func awaitLags(e *exportertest.Exporter, group, want string) *snapshot.Snapshot {
	return e.Await(group+" at "+want, func(s *snapshot.Snapshot) bool { return lags(s, group) == want })
}

func lags(s *snapshot.Snapshot, group string) string {
	topic := exportertest.Topic(s, group, "orders")
	if topic == nil {
		return "absent"
	}
	var words []string
	for _, p := range topic.Partitions {
		words = append(words, map[snapshot.State]string{
			snapshot.Fresh: fmt.Sprint(p.Lag()), snapshot.Stale: fmt.Sprint("stale:", p.Lag()), snapshot.Unknown: "unknown",
		}[p.State])
	}
	return strings.Join(words, " ")
}

func awaitUp(e *exportertest.Exporter, up bool) *snapshot.Snapshot {
	return e.Await(fmt.Sprint("Kafka up: ", up), func(s *snapshot.Snapshot) bool {
		problem := s.Upstreams[0].Problem
		return (problem == nil) == up && snapshot.ReasonOf(problem) != snapshot.Starting
	})
}

func TestPartitionWithoutACommitIsUnknown(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	must(t, fake.Commit("partly", "orders", 4, -1, 30))
	awaitLags(export(t, fake), "partly", "6 unknown 0")
}

func TestDeletedGroupGoes(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	e := export(t, fake)
	awaitLags(e, "app", "9 18 27")
	must(t, fake.DeleteGroup("app"))
	e.Await("no consumer", func(s *snapshot.Snapshot) bool { return len(s.Consumers) == 0 })
}

func TestLeaderlessPartitionAloneGoesStale(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	e := export(t, fake)
	awaitLags(e, "app", "9 18 27")
	fake.SetLeaderless("orders", 1, true)
	must(t, fake.Append("orders", 1, 1, 1))
	awaitLags(e, "app", "10 stale:18 28")
	fake.SetLeaderless("orders", 1, false)
	awaitLags(e, "app", "10 19 28")
}

func TestGroupWhoseConsumersDiedShowsItsGrowingLag(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	must(t, fake.Join("app", "orders"))
	e := export(t, fake)
	e.Await("a member", func(s *snapshot.Snapshot) bool { return len(s.Consumers) == 1 && s.Consumers[0].Members == 1 })
	fake.Leave("app")
	must(t, fake.Append("orders", 100, 100, 100))
	e.Await("the lag of an empty group", func(s *snapshot.Snapshot) bool {
		return lags(s, "app") == "109 118 127" && s.Consumers[0].State == "Empty" && !s.Consumers[0].Topics[0].Unassigned
	})
}

func TestAnyGroupIDLeavesTheScrapeValid(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	names := []string{"\xff", "\xfe", "\ufffd", `\xff`, "a\nb", `"}\`, "\x1b[31m", ""}
	for _, name := range append(names, "app\x00twin") {
		must(t, fake.Commit(name, "orders", 10, 20, 29))
	}
	e := export(t, fake)
	for _, name := range names {
		awaitLags(e, name, "0 0 1")
	}
	awaitLags(e, "app", "9 18 27")
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(e.Scrape()))
	must(t, err)
	distinct := map[string]bool{}
	for _, series := range families["stream_consumer_lag_records"].GetMetric() {
		distinct[fmt.Sprint(series.GetLabel())] = true
	}
	if len(distinct) != len(names)+1 {
		t.Errorf("the series are %v", distinct)
	}
}

func TestKafkaDownAtStartAndGoneLater(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	fake.StopAll()
	e := export(t, fake)
	expectRecovery := func(want string) {
		down := awaitUp(e, false)
		if !strings.Contains(e.Scrape(), `reason="`+string(snapshot.ReasonOf(down.Upstreams[0].Problem))) {
			t.Errorf("the scrape does not say why:\n%s", e.Scrape())
		}
		fake.HealAll()
		t.Logf("recovered after %d rounds", awaitLags(e, "app", want).Round-down.Round)
		awaitUp(e, true)
	}
	expectRecovery("9 18 27")
	fake.StopAll()
	awaitLags(e, "app", "stale:9 stale:18 stale:27")
	must(t, fake.Append("orders", 1, 1, 1))
	expectRecovery("10 19 28")
}

func TestHungClusterStaysDown(t *testing.T) {
	t.Parallel()
	fake := startOrders(t)
	e := export(t, fake)
	awaitLags(e, "app", "9 18 27")
	for broker := range int32(3) {
		fake.Hang(broker)
	}
	awaitUp(e, false)
	e.Rounds(15, func(s *snapshot.Snapshot) {
		if s.Upstreams[0].Problem == nil || !strings.Contains(lags(s, "app"), "27") {
			t.Fatalf("got %s", exportertest.Describe(s))
		}
	})
}
