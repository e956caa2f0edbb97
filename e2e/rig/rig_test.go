//go:build e2e

package rig_test

import (
	"slices"
	"testing"

	"lag-exporter/e2e/rig"
)

func TestKafkaKeepsOffsetsThroughARestartAndForgetsADeletedTopic(t *testing.T) {
	kafka := rig.StartKafka(t, rig.KafkaOptions{})
	expect := func(got []int64, want ...int64) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Fatalf("offsets are %v, want %v", got, want)
		}
	}
	kafka.CreateTopic(t, "events", 2, "retention.ms=-1")
	kafka.Produce(t, "events", 5, 7)
	kafka.DeleteRecords(t, "events", 1, 3)
	kafka.Brokers[0].Restart(t)
	expect(kafka.StartOffsets(t, "events"), 0, 3)
	expect(kafka.EndOffsets(t, "events"), 5, 7)

	kafka.DeleteTopic(t, "events")
	kafka.CreateTopic(t, "events", 3)
	kafka.Produce(t, "events", 1, 0, 2)
	expect(kafka.EndOffsets(t, "events"), 1, 0, 2)
}

func TestPrometheusScrapesItsTargets(t *testing.T) {
	config := rig.WriteFile(t, t.TempDir()+"/alertmanager.yml", "route: {receiver: nobody}\nreceivers: [{name: nobody}]\n")
	alertmanager := rig.StartAlertmanager(t, config)
	prometheus := rig.StartPrometheus(t, rig.PrometheusOptions{Targets: []string{alertmanager.Address}, Alertmanager: alertmanager})
	up := func(want float64) func() error {
		return func() error { return prometheus.Query(t, "up").Select("up", "job", "lag-exporter").Is(want) }
	}
	rig.Eventually(t, "the target to be up", up(1))
	alertmanager.Freeze(t)
	rig.Eventually(t, "the frozen target to be down", up(0))
}
