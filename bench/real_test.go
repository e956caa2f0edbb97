//go:build e2e

package main

import (
	"flag"
	"os"
	"testing"

	"lag-exporter/e2e/rig"
)

// TestRealKafka runs the benchmark on three real brokers, which e2e/install/kafka.sh installs. Its flags follow "-args --".
func TestRealKafka(t *testing.T) {
	kafka := rig.StartKafka(t, rig.KafkaOptions{Brokers: 3})
	rig.Must(t, run(t.Context(), append([]string{"-brokers", kafka.Bootstrap, "-shape", "40x25x10"}, flag.Args()...), os.Stdout))
}
