//go:build e2e

package rig

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// buildExporter builds into the checkout, where "go build" finds an up-to-date binary and skips the slow link. Each
// suite has a binary of its own, because suites run side by side.
var buildExporter = sync.OnceValues(func() (string, error) {
	binary := RepoPath("e2e", "rig", "bin", strings.TrimSuffix(filepath.Base(os.Args[0]), ".test"), "lag-exporter")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "./cmd/lag-exporter")
	build.Dir = RepoPath()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the exporter: %w\n%s", err, output)
	}
	return binary, nil
})

// ExporterBinary is LAG_E2E_BINARY if set, or else this checkout's exporter, built once.
func ExporterBinary(t testing.TB) string {
	t.Helper()
	if binary := os.Getenv("LAG_E2E_BINARY"); binary != "" {
		return binary
	}
	binary, err := buildExporter()
	Must(t, err)
	return binary
}

// Exporter is a running lag-exporter.
type Exporter struct {
	*Process
	Address string // host:port
	URL     string
	Client  Client // for an exporter behind TLS or a password
}

// StartExporter starts the exporter on a free port with the given KEY=value settings, and waits until it serves.
func StartExporter(t testing.TB, env ...string) *Exporter {
	t.Helper()
	address := Address(FreePort(t))
	url := "http://" + address
	command := exporterCommand(t, append([]string{"LAG_LISTEN=" + address}, env...))
	command.Ready = Client{}.Answers(url + "/-/healthy")
	return &Exporter{Process: StartProcess(t, command), Address: address, URL: url}
}

// RunExporter runs a subcommand, such as "doctor", with the given KEY=value settings.
func RunExporter(t testing.TB, env []string, args ...string) Result {
	t.Helper()
	return Run(t, exporterCommand(t, env, args...))
}

func exporterCommand(t testing.TB, env []string, args ...string) Command {
	t.Helper()
	return Command{
		Name: "lag-exporter",
		Args: append([]string{ExporterBinary(t)}, args...),
		Env:  append([]string{"AWS_EC2_METADATA_DISABLED=true"}, env...),
	}
}

// Run runs a subcommand with this exporter's settings.
func (e *Exporter) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return RunExporter(t, e.Env, args...)
}

// Get is the body of a page, which must answer 200.
func (e *Exporter) Get(t testing.TB, path string) []byte {
	t.Helper()
	reply, err := e.Client.Do(http.MethodGet, e.URL+path, nil)
	Must(t, err)
	if reply.Status != http.StatusOK {
		t.Fatalf("GET %s: status %d: %s", path, reply.Status, reply.Body)
	}
	return reply.Body
}

// Scrape reads /metrics. A failed or invalid scrape fails the test, whatever state the upstreams are in.
func (e *Exporter) Scrape(t testing.TB) Samples {
	t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, parseErr := parser.TextToMetricFamilies(bytes.NewReader(e.Get(t, "/metrics")))
	vector, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	Must(t, errors.Join(parseErr, err))
	return samplesOf(vector)
}
