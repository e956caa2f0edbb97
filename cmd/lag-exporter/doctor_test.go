package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/doctor"
	"lag-exporter/internal/exporter/exportertest"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

func TestDoctorPassesAHealthyClusterAndPredictsItsSeries(t *testing.T) {
	t.Parallel()
	k, env := startKafka(t, fakekafka.Options{})
	d := startDruid(t, fakedruid.Options{})
	d.Submit(fakedruid.Spec{ID: "orders", Topic: "orders", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Partitions(10, 20))
	env = with(env, "LAG_DRUID_URL", d.URL)
	e := exportertest.Start(t, env)
	e.Await("every figure", func(s *snapshot.Snapshot) bool {
		return len(s.Consumers) == 2 && !slices.ContainsFunc(s.Consumers, func(c snapshot.Consumer) bool {
			return c.Topics[0].Fresh < 2 || c.Topics[0].LowerBounds+c.Topics[0].HeadroomUnknown > 0
		})
	})
	series := len(regexp.MustCompile(`(?m)^(stream|lag_exporter)_`).FindAllString(e.Scrape(), -1))
	expect(t, env, "doctor", 0, "ok settings", "Druid ok DNS", "ok cluster match", "ok tasks 1 task", "Kafka default", "ok brokers 3 of 3", "ok ACLs",
		fmt.Sprintf("about %d at LAG_DETAIL=partition", series), "0 failures")
}

// mistake sets up one, and returns the settings to run doctor with.
type mistake func(*testing.T) variables

func onKafka(options fakekafka.Options, pairs ...string) mistake {
	return func(t *testing.T) variables {
		_, env := startKafka(t, options)
		return with(env, pairs...)
	}
}

func onDruid(options fakedruid.Options, spoil func(*fakedruid.Cluster, *fakedruid.Spec, variables)) mistake {
	return func(t *testing.T) variables {
		k, _ := startKafka(t, fakekafka.Options{})
		d := startDruid(t, options)
		spec, env := fakedruid.Spec{ID: "orders", Topic: "orders", Bootstrap: k.Bootstrap()}, variables{"LAG_DRUID_URL": d.URL}
		spoil(d, &spec, env)
		d.Submit(spec).StartTask(fakedruid.Partitions(10, 20))
		return env
	}
}

func TestDoctorNamesCommonMistakes(t *testing.T) {
	t.Parallel()
	certificate, err := fakedruid.NewCertificate(t.TempDir(), "127.0.0.1")
	must(t, err)
	describe := func(resource kmsg.ACLResourceType) kfake.ACL {
		return kfake.ACL{Resource: resource, Name: "*", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationDescribe, Allow: true}
	}
	sasl := fakekafka.Options{Users: []kfake.Opt{
		kfake.User("PLAIN", "nothing", "s3cret"), kfake.User("PLAIN", "describer", "s3cret", describe(kmsg.ACLResourceTypeTopic), describe(kmsg.ACLResourceTypeGroup)),
	}}
	login := func(user, password string) mistake {
		return onKafka(sasl, "LAG_KAFKA_SECURITY_PROTOCOL", "sasl_plaintext", "LAG_KAFKA_SASL_MECHANISM", "PLAIN", "LAG_KAFKA_SASL_USERNAME", user, "LAG_KAFKA_SASL_PASSWORD", password)
	}
	users := fakedruid.Options{Users: map[string]fakedruid.User{"reader": {Password: "s3cret"}}}
	druidLogin := func(user, password string) mistake {
		return onDruid(users, func(_ *fakedruid.Cluster, _ *fakedruid.Spec, env variables) {
			env["LAG_DRUID_USERNAME"], env["LAG_DRUID_PASSWORD"] = user, password
		})
	}
	plain, secure := fakekafka.Options{}, fakekafka.Options{TLS: certificate.TLS}

	tests := map[string]struct {
		set mistake
		// first is the first step that does not pass, and text a part of its detail or fix.
		first, text string
	}{
		"a mistyped variable": {onKafka(plain, "LAG_KAFKA_GROUP", "billing"), "fail settings", "the nearest is LAG_KAFKA_GROUPS"},
		// An empty label is refused without a query to any name server.
		"a mistyped host": {onKafka(plain, "LAG_KAFKA_BROKERS", "kafka..invalid:9092"), "fail DNS", "host name in LAG_KAFKA_BROKERS"},
		"a dead port": {func(t *testing.T) variables {
			k, env := startKafka(t, plain)
			k.StopAll()
			return env
		}, "fail TCP", "port in LAG_KAFKA_BROKERS"},
		"plaintext to a TLS port": {onKafka(secure), "fail TLS", "LAG_KAFKA_SECURITY_PROTOCOL to ssl"},
		"TLS to a plaintext port": {onKafka(plain, "LAG_KAFKA_SECURITY_PROTOCOL", "SSL"), "fail TLS", "does not speak TLS"},
		"an unknown authority": {func(t *testing.T) variables {
			other, err := fakedruid.NewCertificate(t.TempDir(), "127.0.0.1")
			file := filepath.Join(t.TempDir(), "kafka.properties")
			must(t, err, os.WriteFile(file, []byte("security.protocol=ssl\nssl.ca.location="+other.CertFile), 0o600))
			return onKafka(secure, "LAG_KAFKA_PROPERTIES_FILE", file)(t)
		}, "fail TLS", "ssl.ca.location"},
		"no login":           {onKafka(sasl), "fail SASL", "sasl_plaintext or sasl_ssl"},
		"a wrong password":   {login("describer", "s3cret-old"), "fail SASL", "_SASL_PASSWORD"},
		"no ACL":             {login("nothing", "s3cret"), "fail ACLs", "Describe"},
		"no DescribeConfigs": {login("describer", "s3cret"), "warn ACLs", "DescribeConfigs"},
		"an advertised address out of reach": {func(t *testing.T) variables {
			k, env := startKafka(t, plain)
			k.Stop(1)
			return with(env, "LAG_KAFKA_BROKERS", k.Addresses()[0])
		}, "fail brokers", "broker 1 advertises"},
		"a list as a filter": {onKafka(plain, "LAG_CONSUMERS_INCLUDE", "billing,audit"), "fail discovery", "LAG_CONSUMERS_INCLUDE"},
		"a mistyped group":   {onKafka(plain, "LAG_KAFKA_GROUPS", "biling"), "fail named", "group biling"},

		"no Druid login":         {druidLogin("", ""), "fail auth", "asks for credentials"},
		"a wrong Druid password": {druidLogin("reader", "s3cret-old"), "fail auth", "refused the credentials"},
		"an unknown Druid authority": {
			onDruid(fakedruid.Options{TLS: certificate.TLS}, func(*fakedruid.Cluster, *fakedruid.Spec, variables) {}), "fail TLS", "LAG_DRUID_CA_FILE",
		},
		"http to Druid's TLS port": {onDruid(fakedruid.Options{TLS: certificate.TLS}, func(d *fakedruid.Cluster, _ *fakedruid.Spec, env variables) {
			env["LAG_DRUID_URL"] = strings.Replace(d.URL, "https", "http", 1)
		}), "fail TLS", "Use https"},
		"not an Overlord": {onDruid(fakedruid.Options{}, func(d *fakedruid.Cluster, _ *fakedruid.Spec, env variables) {
			env["LAG_DRUID_URL"] = d.URL + "/console"
		}), "fail API", "management proxy"},
		"a secured cluster that is not configured": {onDruid(fakedruid.Options{}, func(_ *fakedruid.Cluster, spec *fakedruid.Spec, _ variables) {
			spec.Properties = map[string]any{"security.protocol": "SASL_SSL"}
		}), "fail cluster match", "match no configured cluster"},
		"tasks behind a firewall": {func(t *testing.T) variables {
			k, _ := startKafka(t, plain)
			d := startDruid(t, fakedruid.Options{})
			d.Submit(fakedruid.Spec{ID: "orders", Topic: "orders", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Partitions(10, 20)).Backdate(time.Hour).SetUnreachable(true)
			return variables{"LAG_DRUID_URL": d.URL}
		}, "fail tasks", "peon ports"},
		"a hung replica": {func(t *testing.T) variables {
			k, _ := startKafka(t, plain)
			d := startDruid(t, fakedruid.Options{})
			task := d.Submit(fakedruid.Spec{ID: "orders", Topic: "orders", Bootstrap: k.Bootstrap()}).StartTask(fakedruid.Partitions(10, 20)).Backdate(time.Hour)
			task.Replica().Backdate(time.Hour).SetFrozen(true)
			return variables{"LAG_DRUID_URL": d.URL, "LAG_INTERVAL": "15s"} // Silence is judged in seconds, not rounds.
		}, "fail tasks", "no answer from 1 task"},
	}
	// These mostly wait, so more of them run at once than t.Parallel would allow.
	var running errgroup.Group
	running.SetLimit(6)
	for name, test := range tests {
		running.Go(func() error {
			t.Run(name, func(t *testing.T) { expectDiagnosis(t, test.set(t), test.first, test.text) })
			return nil
		})
	}
	must(t, running.Wait())
}

// expectDiagnosis tries three times, as expect does.
func expectDiagnosis(t *testing.T, env variables, first, text string) {
	for range 3 {
		r := execute(t.Context(), env, "doctor", "--json")
		if strings.Contains(r.stdout+r.stderr, "s3cret") {
			t.Fatalf("a password was printed: %+v", r)
		}
		d := decode[doctor.Diagnosis](t, r)
		if i := slices.IndexFunc(d.Steps, func(s doctor.Step) bool { return s.Status != doctor.Passed }); i >= 0 {
			step := d.Steps[i]
			t.Logf("%+v", step)
			if fmt.Sprint(step.Status, " ", step.Name) == first && strings.Contains(step.Detail+step.Fix, text) && d.OK == (r.status == 0) {
				return
			}
		}
		t.Log(r.stdout)
	}
	t.Errorf("want %s, with %q", first, text)
}
