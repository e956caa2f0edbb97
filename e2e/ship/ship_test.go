//go:build e2e

// Package ship_test builds a release, and runs its binary as the image, the chart and the examples would.
// Kafka, Druid and ZooKeeper are simulated. It needs root, for chroot.
package ship_test

import (
	"debug/elf"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"lag-exporter/e2e/rig"
)

const (
	version     = "1.2.3-test"
	releaseName = "lag-exporter-" + version + "-linux-" + runtime.GOARCH
)

// release is the folder of an unpacked archive.
type release string

func (r release) path(name string) string { return filepath.Join(string(r), name) }

func TestRelease(t *testing.T) {
	dist := t.TempDir()
	// Not through the rig, whose time limit a first static build on a busy machine would pass.
	if output, err := exec.CommandContext(t.Context(), rig.RepoPath("deploy", "release"), version, dist).CombinedOutput(); err != nil {
		t.Fatalf("deploy/release: %v\n%s", err, output)
	}
	runIn(t, dist, "sha256sum", "--check", "--strict", releaseName+".tar.gz.sha256")
	runIn(t, dist, "tar", "-xzf", releaseName+".tar.gz")
	r := release(filepath.Join(dist, releaseName))

	t.Run("Contents", r.contents)
	t.Run("StaticBinary", r.staticBinary)
	t.Run("NamesAndSystemAuthorities", r.namesAndSystemAuthorities)
	t.Run("ChartDefaults", r.chartDefaults)
	t.Run("ChartWithEverything", r.chartWithEverything)
	t.Run("Sidecar", r.sidecar)
	t.Run("Systemd", r.systemd)
	t.Run("PrometheusConfig", r.prometheusConfig)
}

func (r release) contents(t *testing.T) {
	checked := runIn(t, string(r), "sha256sum", "--check", "--strict", "SHA256SUMS")
	rig.Must(t, fs.WalkDir(os.DirFS(string(r)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && name != "SHA256SUMS" && !strings.Contains("\n"+checked, "\n"+name+": OK\n") {
			t.Errorf("%s has no checksum", name)
		}
		return err
	}))
	for _, pattern := range []string{"LICENSE", "alerts/alertmanager.yml", "alerts/rules/*", "grafana/dashboards/*", "docs/deploy.md"} {
		for _, source := range glob(t, pattern) {
			if name := strings.TrimPrefix(source, rig.RepoPath()); read(t, r.path(name)) != read(t, source) {
				t.Errorf("%s differs from the repository's", name)
			}
		}
	}
	for _, name := range []string{"go/LICENSE", "musl/copyright", "github.com/confluentinc/confluent-kafka-go/v2/LICENSES.txt"} {
		if read(t, r.path("licenses/"+name)) == "" {
			t.Errorf("licenses/%s is empty", name)
		}
	}
}

func (r release) staticBinary(t *testing.T) {
	binary, err := elf.Open(r.path("lag-exporter"))
	rig.Must(t, err)
	defer binary.Close()
	if slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		t.Error("the binary needs a dynamic loader")
	}
	if got := runIn(t, string(r), "./lag-exporter", "--version"); !strings.HasPrefix(got, "lag-exporter "+version+" ") {
		t.Errorf("the version is %q", got)
	}
}

func (r release) sidecar(t *testing.T) {
	u := startUpstreams(t, nil)
	container := decode[workload](t, read(t, r.path("deploy/sidecar/overlord-patch.yaml")))[0].Spec.Template.Spec.Containers[0]
	address := rig.Address(rig.FreePort(t))
	// The Overlord's pod may have service links on.
	env := append(container.environment(), "LAG_DRUID_URL="+u.druid.StandbyURL, "LAG_LISTEN="+address, "LAG_EXPORTER_SERVICE_HOST=127.0.0.1")
	e := r.start(t, nil, env, "http://"+address, rig.Client{})
	e.Get(t, container.LivenessProbe.HTTPGet.Path)
	awaitLag(t, map[string]float64{"clicks": druidLag}, e)
}

func (r release) systemd(t *testing.T) {
	unit := strings.Replace(read(t, r.path("deploy/systemd/lag-exporter.service")), "/usr/local/bin", string(r), 1)
	file := rig.WriteFile(t, filepath.Join(t.TempDir(), "lag-exporter.service"), unit)
	// An unknown key is only a warning.
	result := rig.Run(t, rig.Command{Name: "systemd-analyze", Args: []string{"systemd-analyze", "verify", file}})
	if result.ExitCode != 0 || strings.Contains(result.Stderr, "lag-exporter") {
		t.Errorf("systemd-analyze exited with %d:\n%s", result.ExitCode, result.Stderr)
	}
}

func (r release) prometheusConfig(t *testing.T) {
	const file = "deploy/prometheus.yml"
	if output := runIn(t, string(r), "promtool", "check", "config", file); !strings.Contains(output, "pages.yml") {
		t.Errorf("the rules were not loaded:\n%s", output)
	}
	if config := decode[struct{ Alerting struct{ Alertmanagers []any } }](t, read(t, r.path(file)))[0]; len(config.Alerting.Alertmanagers) == 0 {
		t.Error("the alerts go to no Alertmanager")
	}
}

func runIn(t *testing.T, dir string, args ...string) string {
	t.Helper()
	return rig.Output(t, rig.Command{Name: args[0], Args: append([]string{"env", "--chdir", dir, "LC_ALL=C"}, args...)})
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(content)
}

// glob finds files in the repository, and at least one.
func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(rig.RepoPath(pattern))
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}
