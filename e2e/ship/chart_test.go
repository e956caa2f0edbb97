//go:build e2e

package ship_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakezk"
)

const (
	chart      = "deploy/helm/lag-exporter"
	everything = "testdata/everything.yaml"
	// Enough to render. These tests start nothing.
	anUpstream = "--set=settings.LAG_DRUID_URL=http://127.0.0.1:1"
)

func helm(t *testing.T, args ...string) rig.Command {
	return rig.Command{Name: "helm", Args: append([]string{rig.Installed(t, "helm", "env", "bin", "helm")}, args...)}
}

func render(t *testing.T, folder string, flags ...string) string {
	t.Helper()
	return rig.Output(t, helm(t, append([]string{"template", "test", folder}, flags...)...))
}

func TestLint(t *testing.T) {
	rig.Output(t, helm(t, "lint", "--strict", rig.RepoPath(chart)))
	rig.Output(t, helm(t, "lint", "--strict", rig.RepoPath(chart), "--values", everything))

	set := decode[rig.Object](t, read(t, everything))[0]
	for name := range decode[rig.Object](t, read(t, rig.RepoPath(chart, "values.yaml")))[0] {
		if set[name] == nil {
			t.Errorf("%s does not set %s", everything, name)
		}
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for values, cause := range map[string]string{
		"settings.LAG_DRUID_URL=":                          "nothing to measure",
		"settings.LAG_DRUID_PASSWORD=hunter2":              "secretFiles.LAG_DRUID_PASSWORD_FILE",
		"settings.LAG_KAFKA_EU_OAUTH_CLIENT_SECRET=x":      "secretFiles.LAG_KAFKA_EU_OAUTH_CLIENT_SECRET_FILE",
		"settings.LAG_SHARDS=2":                            "set shards instead",
		"settings.lag_interval=5s":                         "upper-case",
		"settings.LAG_CONSUMERS_EXCLUDE={a,b}":             "one regular expression",
		"secretFiles.LAG_X.name=a,secretFiles.LAG_X.key=b": "ends in _FILE",
		"secretFiles.LAG_DRUID_PASSWORD_FILE.name=a":       "key",
		"shards=0":                    "shards",
		"servicemonitor.enabled=true": "servicemonitor",
	} {
		result := rig.Run(t, helm(t, "template", "test", rig.RepoPath(chart), anUpstream, "--set", values))
		if result.ExitCode == 0 || !strings.Contains(result.Stderr, cause) || strings.Contains(result.Stderr, "hunter2") {
			t.Errorf("--set %s: exit code %d, want a refusal with %q:\n%s", values, result.ExitCode, cause, result.Stderr)
		}
	}
}

func TestWebConfigMakesProbesTCP(t *testing.T) {
	manifests := render(t, rig.RepoPath(chart), anUpstream, "--set=secretFiles.LAG_WEB_CONFIG_FILE.name=web,secretFiles.LAG_WEB_CONFIG_FILE.key=web.yml")
	c := ofKind[workload](t, manifests, "Deployment")[0].Spec.Template.Spec.Containers[0]
	if c.LivenessProbe.TCPSocket == nil || c.ReadinessProbe.TCPSocket == nil {
		t.Error("an HTTP probe would be refused, and the pod restarted for ever")
	}
}

func TestRulesAndDashboardsAreTheShippedOnes(t *testing.T) {
	type ruleFile struct{ Groups []any }
	var want ruleFile
	for _, file := range slices.Concat(glob(t, "alerts/optional/kafka-exporter.yml"), glob(t, "alerts/rules/*.yml")) {
		want.Groups = append(want.Groups, decode[ruleFile](t, read(t, file))[0].Groups...)
	}
	manifests := render(t, rig.RepoPath(chart), "--values", everything)
	got := ofKind[struct{ Spec ruleFile }](t, manifests, "PrometheusRule")[0].Spec
	// The last group is the values' own.
	if diff := cmp.Diff(want.Groups, got.Groups[:len(got.Groups)-1]); diff != "" {
		t.Errorf("rules (-shipped +rendered):\n%s", diff)
	}

	dashboards := map[string]string{}
	for _, configMap := range ofKind[struct{ Data map[string]string }](t, manifests, "ConfigMap") {
		maps.Copy(dashboards, configMap.Data)
	}
	for _, file := range glob(t, "grafana/dashboards/*.json") {
		if dashboards["lag-exporter-"+filepath.Base(file)] != read(t, file) {
			t.Errorf("no ConfigMap holds %s as it is", file)
		}
	}
}

func (r release) chartDefaults(t *testing.T) {
	u := startUpstreams(t, nil)
	port := rig.FreePort(t)
	manifests := render(t, r.path(chart), fmt.Sprintf("--set=settings.LAG_DRUID_URL=%s,listen.host=127.0.0.1,listen.port=%d", u.druid.URL, port))
	c := ofKind[workload](t, manifests, "Deployment")[0].Spec.Template.Spec.Containers[0]
	if c.Image != "lag-exporter:"+version {
		t.Errorf("the image is %s", c.Image)
	}
	e := r.start(t, nil, c.environment(), "http://"+rig.Address(port), rig.Client{})
	e.Get(t, c.LivenessProbe.HTTPGet.Path)
	e.Get(t, c.ReadinessProbe.HTTPGet.Path)
	awaitLag(t, map[string]float64{"clicks": druidLag}, e)
}

// The hash is of "scrape-password".
const webConfig = `
tls_server_config: {cert_file: ../tls/tls.crt, key_file: ../tls/tls.key}
basic_auth_users: {prometheus: $2b$04$vKYF/By/vIqpOmC/Oz4nnuMhqIEYaz8hO5AdD6XlatnpNLpFdJYdm}
`

const kafkaProperties = `
security.protocol=sasl_ssl
sasl.mechanism=SCRAM-SHA-512
sasl.username=reader
ssl.ca.location=/etc/lag-exporter/secrets/tls/ca.crt
`

func (r release) chartWithEverything(t *testing.T) {
	ca := rig.NewCA(t)
	certificate := ca.Issue(t, "lag-exporter")
	u := startUpstreams(t, &security{certificate, "secret"})
	zooKeeper, err := fakezk.Start(map[string]string{"/transactional": ""})
	rig.Must(t, err)
	t.Cleanup(zooKeeper.Close)
	addresses := map[string]string{
		"druid": u.druid.URL, "standby": u.druid.StandbyURL, "kafka": u.kafka.Bootstrap(), "zookeeper": zooKeeper.Address,
		"kinesis": "http://" + rig.Address(rig.FreePort(t)),
	}
	values := rig.WriteFile(t, filepath.Join(t.TempDir(), "values.yaml"), os.Expand(read(t, everything), func(name string) string { return addresses[name] }))
	secrets := map[string]map[string]string{
		"druid.reader": {"password": "secret\n", "admin-password": "not for the exporter"},
		"kafka":        {"password": "secret", "client.properties": kafkaProperties},
		"tls":          {"ca.crt": read(t, ca.CertFile), "tls.crt": read(t, certificate.CertFile), "tls.key": read(t, certificate.KeyFile)},
		"web":          {"web.yml": webConfig},
	}

	var shards []container
	for shard := range 2 {
		port := rig.FreePort(t) // Here the pods share an address.
		manifests := render(t, r.path(chart), "--values", values, "--set=listen.port="+strconv.Itoa(port))
		pod := ofKind[workload](t, manifests, "Deployment")[shard].Spec.Template.Spec
		files := pod.files(secrets)
		if _, mounted := files["/etc/lag-exporter/secrets/druid.reader/admin-password"]; mounted {
			t.Error("a key that no setting names is mounted")
		}
		client := rig.Client{Username: "prometheus", Password: "scrape-password", TLS: ca.ClientConfig()}
		e := r.start(t, files, pod.Containers[0].environment(), "https://"+rig.Address(port), client)
		rig.Must(t, e.Scrape(t).Select("lag_exporter_shard").Is(float64(shard)))
		shards = append(shards, e)
	}
	// A consumer that both shards took would count double.
	awaitLag(t, map[string]float64{"clicks": druidLag, "billing": groupLag}, shards...)

	u.druid.SetUser("reader", fakedruid.User{Password: "rotated"})
	u.task.Set(fakedruid.Offsets{"0": 100, "1": 99})
	for _, e := range shards {
		rig.WriteFile(t, filepath.Join(e.root, "etc/lag-exporter/secrets/druid.reader/password"), "rotated")
	}
	awaitLag(t, map[string]float64{"clicks": 1, "billing": groupLag}, shards...)
}
