//go:build e2e

package commands

import (
	"bytes"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/internal/sim/fakezk"
)

// refuses runs the binary with 512 MiB of memory.
func refuses(t *testing.T, env []string, args string, status int, cause string) {
	t.Helper()
	command := rig.Command{Name: "lag-exporter", Env: env, Args: append([]string{"prlimit", "--data=536870912", rig.ExporterBinary(t)}, strings.Fields(args)...)}
	started := time.Now()
	result := rig.Run(t, command)
	t.Log("after", time.Since(started).Round(time.Millisecond))
	if text := result.Stdout + result.Stderr; result.ExitCode != status || !strings.Contains(text, cause) {
		t.Errorf("want exit status %d and %q, got %d:\n%.700s", status, cause, result.ExitCode, text)
	}
}

func simulatedKafka(t *testing.T) []string {
	k, err := fakekafka.Start(fakekafka.Options{})
	rig.Must(t, err)
	t.Cleanup(k.Close)
	return []string{"LAG_KAFKA_BROKERS=" + k.Bootstrap(), "LAG_LISTEN=127.0.0.1:0", "LAG_INTERVAL=200ms"}
}

func TestHugeFiles(t *testing.T) {
	env, huge := simulatedKafka(t), rig.WriteFile(t, filepath.Join(t.TempDir(), "huge"), "")
	rig.Must(t, os.Truncate(huge, 8<<30))
	nowhere := rig.Address(rig.FreePort(t))
	druid := "LAG_DRUID_URL=https://" + nowhere
	for name, others := range map[string][]string{
		"LAG_KAFKA_PROPERTIES_FILE": nil, "LAG_KAFKA_SASL_PASSWORD_FILE": nil, "LAG_KAFKA_OAUTH_CLIENT_SECRET_FILE": nil,
		"LAG_KAFKA_SSL_KEY_PASSWORD_FILE": nil, "LAG_WEB_CONFIG_FILE": nil,
		"LAG_DRUID_PASSWORD_FILE": {druid, "LAG_DRUID_USERNAME=monitor"}, "LAG_DRUID_CA_FILE": {druid},
		"LAG_DRUID_CERT_FILE":               {druid, "LAG_DRUID_KEY_FILE=" + huge},
		"LAG_STORM_ZOOKEEPER_PASSWORD_FILE": {"LAG_STORM_ZOOKEEPER=" + nowhere, "LAG_STORM_ZOOKEEPER_USERNAME=monitor"},
	} {
		t.Run(name, func(t *testing.T) {
			refuses(t, append(append(others, name+"="+huge), env...), "", 2, name+": "+huge+" is larger than 1 MiB")
		})
	}
}

func TestHugeZooKeeperReplies(t *testing.T) {
	env := simulatedKafka(t)
	for name, c := range map[string]struct {
		body string
		// The word at that place becomes 2 GiB in each frame that holds the text.
		text  string
		at    int
		cause string
	}{
		"a node over 16 MiB":  {body: strings.Repeat("1", 17<<20), cause: "larger than 16 MiB"},
		"deep nesting":        {body: strings.Repeat("[", 15<<20), cause: "is not a spout's position"},
		"a greeting of 2 GiB": {text: "pppp", cause: "not that of a plaintext ZooKeeper"},
		"a reply of 2 GiB":    {text: "partition_0", cause: "larger than 16 MiB"},
		"a body of 2 GiB":     {body: "position", text: "position", at: 20, cause: "shorter than what it says it holds"},
		"2 billion children":  {text: "partition_0", at: 20, cause: "shorter than what it says it holds"},
	} {
		t.Run(name, func(t *testing.T) {
			server, err := fakezk.Start(map[string]string{"/spouts/orders/partition_0": c.body})
			rig.Must(t, err)
			defer server.Close()
			server.Garble(func(frame []byte) []byte {
				if c.text != "" && bytes.Contains(frame, []byte(c.text)) {
					binary.BigEndian.PutUint32(frame[c.at:], math.MaxInt32)
				}
				return frame
			})
			refuses(t, append([]string{"LAG_STORM_ZOOKEEPER=" + server.Address, "LAG_STORM_SPOUT_ROOTS=/spouts", "LAG_STORM_SPOUTS=orders"}, env...),
				"status", 1, c.cause)
		})
	}
}
