//go:build e2e

// Package commands tests the status page in Chromium, and the commands on real Kafka.
package commands

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"lag-exporter/e2e/rig"
)

func TestOnRealKafka(t *testing.T) {
	k := rig.StartKafka(t, rig.KafkaOptions{Brokers: 1})
	for name, test := range map[string]func(*testing.T, *rig.Kafka){
		"page": pageOnRealKafka, "preflight": preflightGivesEachExitCode, "offsets": kafkaRestoresOffsets,
	} {
		t.Run(name, func(t *testing.T) { test(t, k) })
	}
}

func commit(t *testing.T, k *rig.Kafka, group, topic string, at ...int64) {
	var offsets kadm.Offsets
	for partition, offset := range at {
		offsets.AddOffset(topic, int32(partition), offset, -1)
	}
	rig.Eventually(t, "a commit", func() error { return k.Admin.CommitAllOffsets(rig.Context(t), group, offsets) })
}

// run checks a command's answer. On an overloaded machine it may rightly report a timeout, so it gets three tries; but
// no load excuses a pass.
func run(t *testing.T, env []string, args string, status int, parts ...string) string {
	t.Helper()
	for range 3 {
		started := time.Now()
		result := rig.RunExporter(t, env, append(strings.Fields(args), "--wait", "1m")...)
		t.Logf("%s: exit status %d after %s\n%s%s", args, result.ExitCode, time.Since(started).Round(100*time.Millisecond), result.Stdout, result.Stderr)
		if result.ExitCode == status && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(result.Stdout, part) }) {
			return result.Stdout
		} else if result.ExitCode == 0 {
			break
		}
	}
	t.Fatalf("want exit status %d and %q", status, parts)
	return ""
}

func preflightGivesEachExitCode(t *testing.T, k *rig.Kafka) {
	only := func(group string) []string {
		return []string{"LAG_KAFKA_BROKERS=" + k.Bootstrap, "LAG_CONSUMERS_INCLUDE=" + group}
	}
	k.CreateTopic(t, "ledger", 1, fmt.Sprint("retention.ms=", (6*time.Hour).Milliseconds()))
	for _, age := range []time.Duration{5 * time.Hour, 3 * time.Hour, time.Hour} {
		record := rig.Record("ledger", 0)
		record.Timestamp = time.Now().Add(-age)
		rig.Must(t, k.Client.ProduceSync(rig.Context(t), record).FirstErr())
	}
	commit(t, k, "prompt", "ledger", 3)
	commit(t, k, "tardy", "ledger", 1)

	run(t, only("prompt|tardy"), "preflight --outage 2h", 0, "SAFE: nobody")
	run(t, only("prompt"), "preflight --outage 7h", 1, "group prompt", "keeps records for only 6h")
	verdict := run(t, only("prompt|tardy"), "preflight --outage 4h", 1, "group tardy", "retention.ms=")

	// The retention that it names must be enough.
	_, named, _ := strings.Cut(verdict, "retention.ms=")
	_, err := k.Admin.AlterTopicConfigs(rig.Context(t), []kadm.AlterConfig{{Name: "retention.ms", Value: &strings.Fields(named)[0]}}, "ledger")
	rig.Must(t, err)
	rig.Eventually(t, "a pass with that retention", func() error {
		if result := rig.RunExporter(t, only("prompt|tardy"), "preflight", "--outage", "4h"); result.ExitCode != 0 {
			return fmt.Errorf("%+v", result)
		}
		return nil
	})

	k.DeleteRecords(t, "ledger", 0, 2)
	run(t, only("tardy"), "preflight --outage 1m", 1, "already out of range, 1 record deleted unread")

	k.CreateTopic(t, "capped", 1, "retention.bytes=1000000")
	k.Produce(t, "capped", 5)
	commit(t, k, "sized", "capped", 5)
	run(t, only("sized"), "preflight --outage 2h", 2, "CANNOT TELL", "retention.bytes")
}

func kafkaRestoresOffsets(t *testing.T, k *rig.Kafka) {
	const group = `nightly, "report"/1`
	k.CreateTopic(t, "left", 3)
	k.CreateTopic(t, "right.v1", 1)
	k.Produce(t, "left", 50, 50, 50)
	k.Produce(t, "right.v1", 50)
	commit(t, k, group, "left", 0, 17)
	commit(t, k, group, "right.v1", 42)
	env, folder := []string{"LAG_KAFKA_BROKERS=" + k.Bootstrap, "LAG_CONSUMERS_INCLUDE=nightly.*"}, t.TempDir()
	run(t, env, "doctor", 0, "1 consumer on 4 partitions")
	run(t, env, "offsets --dir "+folder, 0, "Saved 1 consumer")

	commit(t, k, group, "left", 50, 50)
	commit(t, k, group, "right.v1", 3)
	k.Tool(t, rig.ConsumerGroupCommand, "--bootstrap-server", k.Bootstrap, "--timeout", "60000", "--group", group, "--reset-offsets", "--execute",
		"--from-file", filepath.Join(folder, "group@default@nightly%2C+%22report%22%2F1.csv"))

	restored, err := k.Admin.FetchOffsets(rig.Context(t), group)
	rig.Must(t, err)
	var got []string
	for _, offset := range restored.Sorted() {
		got = append(got, fmt.Sprint(offset.Topic, "/", offset.Partition, "=", offset.At))
	}
	if want := []string{"left/0=0", "left/1=17", "right.v1/0=42"}; !slices.Equal(got, want) {
		t.Errorf("restored %v, want %v", got, want)
	}
}
