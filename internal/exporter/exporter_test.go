package exporter_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"lag-exporter/internal/exporter/exportertest"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func TestMetricsAndProbesAnswerWhileNothingElseDoes(t *testing.T) {
	k := must(fakekafka.Start(fakekafka.Options{}))(t)
	t.Cleanup(k.Close)
	for broker := range int32(3) {
		k.Hang(broker)
	}
	e := exportertest.Start(t, map[string]string{"LAG_KAFKA_BROKERS": k.Bootstrap(), "LAG_INTERVAL": "15s"})
	if scrape := e.Scrape(); !strings.Contains(scrape, `lag_exporter_upstream_up{upstream="kafka",stream_cluster="default",reason=`) {
		t.Errorf("the first scrape does not say that Kafka is not up:\n%s", scrape)
	}
	e.Get("/-/healthy")
	e.Get("/-/ready")
}

func TestTheWebConfigFileTurnsOnTLSAndBasicAuth(t *testing.T) {
	d := must(fakedruid.Start(fakedruid.Options{}))(t)
	t.Cleanup(d.Close)
	dir := t.TempDir()
	certificate := must(fakedruid.NewCertificate(dir, "127.0.0.1"))(t)
	hash := must(bcrypt.GenerateFromPassword([]byte("right"), bcrypt.MinCost))(t)
	file := filepath.Join(dir, "web.yml")
	text := fmt.Sprintf("tls_server_config: {cert_file: %q, key_file: %q}\nbasic_auth_users: {prometheus: %q}\n", certificate.CertFile, certificate.KeyFile, hash)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	e := exportertest.Start(t, map[string]string{"LAG_DRUID_URL": d.URL, "LAG_WEB_CONFIG_FILE": file})

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(certificate.CertFile))(t))
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	defer client.CloseIdleConnections()
	for password, want := range map[string]int{"right": http.StatusOK, "wrong": http.StatusUnauthorized} {
		reply, err := client.Get(strings.Replace(e.URL, "http://", "https://prometheus:"+password+"@", 1) + "/metrics")
		if err != nil {
			t.Fatal(err)
		}
		if reply.Body.Close(); reply.StatusCode != want {
			t.Errorf("with the %s password: %s", password, reply.Status)
		}
	}
}

// TestImportsRunOneWay holds the layout that docs/architecture.md describes.
func TestImportsRunOneWay(t *testing.T) {
	adapter := []string{"collector", "snapshot", "internal/config"}
	allowed := map[string][]string{
		"snapshot": {}, "internal/config": {}, "collector": {"snapshot"},
		"internal/druid": adapter, "internal/kafka": adapter, "internal/kinesis": adapter, "internal/storm": adapter,
		"internal/metrics": {"snapshot", "internal/config"},
		"internal/web":     {"snapshot", "internal/config", "internal/metrics", "internal/report"},
	}
	list := exec.Command("go", "list", "-deps", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "lag-exporter/cmd/lag-exporter")
	for line := range strings.Lines(string(must(list.Output())(t))) {
		fields := strings.Fields(line)
		name, ours := strings.CutPrefix(fields[0], "lag-exporter/")
		if strings.Contains(name, "franz-go") || strings.Contains(name, "grafana") || strings.HasPrefix(name, "internal/sim") {
			t.Errorf("the exporter links %s", name)
		}
		may, ruled := allowed[name]
		delete(allowed, name)
		for _, imported := range fields[1:] {
			if inner, ok := strings.CutPrefix(imported, "lag-exporter/"); ok && ruled && !slices.Contains(may, inner) {
				t.Errorf("%s imports %s", name, inner)
			}
			if ours && name != "internal/kafka" && strings.Contains(imported, "confluent-kafka-go") {
				t.Errorf("%s imports the Kafka client", name)
			}
			if name == "snapshot" && slices.Contains([]string{"os", "io", "net", "sync", "sync/atomic"}, imported) {
				t.Errorf("snapshot imports %s", imported)
			}
		}
	}
	if len(allowed) > 0 {
		t.Errorf("these rules are for packages that the exporter does not have: %v", allowed)
	}
}
