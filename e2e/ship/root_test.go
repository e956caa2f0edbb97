//go:build e2e

package ship_test

import (
	"crypto/tls"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"lag-exporter/e2e/rig"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

// The lag of supervisor "clicks" and of group "billing".
const druidLag, groupLag = 70, 25

type upstreams struct {
	kafka *fakekafka.Cluster
	druid *fakedruid.Cluster
	task  *fakedruid.Task
}

// security is what the upstreams demand. Both know the user "reader".
type security struct {
	certificate rig.Certificate
	password    string
}

func startUpstreams(t *testing.T, secure *security) upstreams {
	var kafkaOptions fakekafka.Options
	var druidOptions fakedruid.Options
	if secure != nil {
		pair, err := tls.LoadX509KeyPair(secure.certificate.CertFile, secure.certificate.KeyFile)
		rig.Must(t, err)
		kafkaOptions.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
		kafkaOptions.Users = []kfake.Opt{kfake.Superuser("SCRAM-SHA-512", "reader", secure.password)}
		druidOptions = fakedruid.Options{TLS: kafkaOptions.TLS.Clone(), Users: map[string]fakedruid.User{"reader": {Password: secure.password}}}
	}
	kafka, err := fakekafka.Start(kafkaOptions)
	rig.Must(t, err)
	t.Cleanup(kafka.Close)
	rig.Must(t, kafka.CreateTopic("clicks", 2))
	rig.Must(t, kafka.Append("clicks", 100, 100))
	rig.Must(t, kafka.Commit("billing", "clicks", 100-groupLag, 100))

	druid, err := fakedruid.Start(druidOptions)
	rig.Must(t, err)
	t.Cleanup(druid.Close)
	task := druid.Submit(fakedruid.Spec{ID: "clicks", Topic: "clicks", Bootstrap: kafka.Bootstrap()}).StartTask(fakedruid.Partitions(1, 1))
	task.Set(fakedruid.Offsets{"0": 100, "1": 100 - druidLag})
	return upstreams{kafka, druid, task}
}

// container is the binary, running as the image's user in a root that this user cannot write to.
type container struct {
	*rig.Exporter
	root string
}

// start runs the binary with only the given files and environment. A later variable replaces an earlier one.
func (r release) start(t *testing.T, files map[string]string, env []string, url string, client rig.Client) container {
	t.Helper()
	root := t.TempDir()
	rig.Must(t, os.Link(r.path("lag-exporter"), filepath.Join(root, "lag-exporter")))
	for name, content := range files {
		rig.WriteFile(t, filepath.Join(root, name), content)
	}
	runIn(t, root, "chmod", "-R", "go=rX", ".")
	chroot, err := exec.LookPath("chroot")
	rig.Must(t, err)
	process := rig.StartProcess(t, rig.Command{
		Name: "lag-exporter", Ready: client.Answers(url + "/-/ready"),
		Args: slices.Concat([]string{"env", "-i", "AWS_EC2_METADATA_DISABLED=true"}, env,
			[]string{chroot, "--userspec=65532:65532", "--groups=", root, "/lag-exporter"}),
	})
	return container{&rig.Exporter{Process: process, URL: url, Client: client}, root}
}

// awaitLag waits until the exporters, between them, report exactly this lag for each consumer.
func awaitLag(t *testing.T, want map[string]float64, exporters ...container) {
	t.Helper()
	rig.Eventually(t, "the lag of "+strings.Join(slices.Sorted(maps.Keys(want)), ", "), func() error {
		var all rig.Samples
		for _, e := range exporters {
			all = append(all, e.Scrape(t)...)
		}
		return all.Select("stream_consumer_lag_records").Are("consumer", want)
	})
}

// namesAndSystemAuthorities covers what static builds tend to break. Go and librdkafka each have their own resolver and TLS.
func (r release) namesAndSystemAuthorities(t *testing.T) {
	ca := rig.NewCA(t)
	u := startUpstreams(t, &security{ca.Issue(t, "upstream.test"), "secret"})
	byName := strings.NewReplacer("127.0.0.1", "upstream.test")
	address := rig.Address(rig.FreePort(t))
	e := r.start(t, map[string]string{"/etc/hosts": "127.0.0.1 upstream.test\n", "/etc/ssl/certs/ca-certificates.crt": read(t, ca.CertFile)}, []string{
		"LAG_LISTEN=" + address, "LAG_INTERVAL=1s",
		"LAG_DRUID_URL=" + byName.Replace(u.druid.URL), "LAG_DRUID_USERNAME=reader", "LAG_DRUID_PASSWORD=secret",
		"LAG_KAFKA_BROKERS=" + byName.Replace(u.kafka.Bootstrap()), "LAG_KAFKA_SECURITY_PROTOCOL=sasl_ssl",
		"LAG_KAFKA_SASL_MECHANISM=SCRAM-SHA-512", "LAG_KAFKA_SASL_USERNAME=reader", "LAG_KAFKA_SASL_PASSWORD=secret",
		"LAG_DRUID_KAFKA_CLUSTERS=*=default",
	}, "http://"+address, rig.Client{})
	awaitLag(t, map[string]float64{"clicks": druidLag, "billing": groupLag}, e)
	if code := e.Stop(t); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
}
