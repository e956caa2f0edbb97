//go:build e2e

package alerts_test

import (
	"path/filepath"
	"strings"
	"testing"

	"lag-exporter/e2e/rig"
)

func files(t *testing.T, pattern ...string) []string {
	t.Helper()
	paths, _ := filepath.Glob(rig.RepoPath(pattern...))
	if len(paths) == 0 {
		t.Fatalf("no file matches %v", pattern)
	}
	return paths
}

func run(t *testing.T, args ...string) string {
	t.Helper()
	return rig.Output(t, rig.Command{Name: args[0], Args: args})
}

func TestPromtool(t *testing.T) {
	t.Parallel() // With the chain, which mostly waits.
	for _, file := range append(files(t, "alerts", "rules", "*.yml"), files(t, "alerts", "optional", "*.yml")...) {
		run(t, "promtool", "check", "rules", "--lint-fatal", file)
	}
	for _, file := range files(t, "alerts", "tests", "*.yml") {
		t.Run(filepath.Base(file), func(t *testing.T) { run(t, "promtool", "test", "rules", file) })
	}
}

func TestAmtool(t *testing.T) {
	config := rig.RepoPath("alerts", "alertmanager.yml")
	run(t, "amtool", "check-config", config)
	for labels, receiver := range map[string]string{
		"severity=critical alertname=StreamConsumerStalled consumer=clicks":              "pager",
		"severity=critical alertname=StreamExporterAbsent":                               "pager",
		"severity=critical alertname=StreamConsumerStalled consumer=payments":            "pager",
		"severity=critical alertname=StreamConsumerStalled consumer=example-team":        "example-team-pager",
		"severity=critical alertname=StreamConsumerLagging consumer=example-team-eu":     "example-team-pager",
		"severity=critical alertname=StreamConsumerReadingsStale consumer=example-team":  "pager",
		"severity=warning alertname=StreamConsumerAbandoned consumer=payments":           "tickets",
		"severity=warning alertname=StreamConsumerTopicUnassigned consumer=example-team": "example-team-tickets",
	} {
		args := []string{"amtool", "config", "routes", "test", "--config.file=" + config, "--verify.receivers=" + receiver}
		run(t, append(args, strings.Fields(labels)...)...)
	}
}
