package main

import (
	"testing"
	"time"

	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

func TestPreflightGoesByWhatDruidHasPublished(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	must(t, k.CreateTopic("clicks", 1, "retention.ms=21600000"), k.AppendAt("clicks", time.Now().Add(-5*time.Hour), 100))
	d := startDruid(t, fakedruid.Options{})
	d.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Partitions(10)).Set(fakedruid.Partitions(100))
	env = with(env, "LAG_DRUID_URL", d.URL, "LAG_SHARDS", "64")

	expect(t, env, "preflight --outage 10m", 0, "SAFE: nobody", "supervisor clicks", "group billing")
	expect(t, env, "preflight --outage 2h", 1, "NOT SAFE", "supervisor clicks on default clicks", "clicks default 8h retention.ms=28800000", "SAFE, TIGHTEST", "group billing")
	expect(t, with(env, "LAG_CONSUMERS_EXCLUDE", "clicks"), "preflight --outage 2h --json", 0, `"answer": "safe"`, "only what LAG_CONSUMERS_EXCLUDE")
}

func TestPreflightNeverPassesWhatItCannotSee(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(*fakekafka.Cluster, variables){
		"Kafka default":      func(k *fakekafka.Cluster, _ variables) { k.StopAll() },
		"no consumer":        func(_ *fakekafka.Cluster, env variables) { env["LAG_CONSUMERS_INCLUDE"] = "bill" },
		"LAG_MAX_PARTITIONS": func(_ *fakekafka.Cluster, env variables) { env["LAG_MAX_PARTITIONS"] = "1" },
		"group absent":       func(_ *fakekafka.Cluster, env variables) { env["LAG_KAFKA_GROUPS"] = "absent" },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			k, env := startKafka(t, fakekafka.Options{})
			spoil(k, env)
			expect(t, env, "preflight --outage 1m --wait 4s", 2, "CANNOT TELL", cause)
		})
	}
}

func TestAHungTaskMayHoldAPositionInAnEmptiedPartition(t *testing.T) {
	t.Parallel()
	k, _ := startKafka(t, fakekafka.Options{})
	d := startDruid(t, fakedruid.Options{})
	s := d.Submit(fakedruid.Spec{ID: "orders", Topic: "orders", Bootstrap: k.Bootstrap()})
	s.StartTask(fakedruid.Offsets{"0": 10}).Backdate(time.Hour)
	s.StartTask(fakedruid.Offsets{"1": 5}).Backdate(time.Hour).SetFrozen(true)
	must(t, k.DeleteRecords("orders", 1, 20))
	env := variables{"LAG_DRUID_URL": d.URL}
	expect(t, env, "preflight --outage 1h --wait 2s", 2, "CANNOT TELL", "a task has not answered")
	expect(t, env, "offsets orders --wait 2s", 2, "a task has not answered")
}
