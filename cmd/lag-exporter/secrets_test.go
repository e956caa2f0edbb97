package main

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"lag-exporter/internal/config"
	"lag-exporter/internal/exporter/exportertest"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/internal/sim/fakezk"
	"lag-exporter/snapshot"
)

// secrets holds a distinct secret for each place in which one is planted.
type secrets map[string]string

func (s secrets) in(place string) string {
	if s[place] == "" {
		s[place] = rand.Text()
	}
	return s[place]
}

// expectNone also looks for base64, at each of the three alignments that a secret can have in a longer text.
func (s secrets) expectNone(t *testing.T, where, output string) {
	for place, secret := range s {
		forms := []string{secret, strings.ToLower(secret)}
		for skip := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(secret[skip:skip+21])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(output, form) }) {
			t.Errorf("the secret in %s is in %s:\n%s", place, where, output)
		}
	}
}

// secretSettings names the variable of every config.Secret in a struct, so that a new one is planted too.
func secretSettings(t *testing.T, prefix string, of reflect.Type) (names []string) {
	for field := range of.Fields() {
		path := prefix + strings.ToUpper(field.Name)
		if field.Type.Kind() == reflect.Struct && field.IsExported() {
			names = append(names, secretSettings(t, path, field.Type)...)
		} else if field.Type == reflect.TypeFor[config.Secret]() {
			all := config.Settings()
			i := slices.IndexFunc(all, func(s config.Setting) bool { return strings.ReplaceAll(s.Name, "_", "") == path })
			if i < 0 {
				t.Fatalf("no variable sets %s", path)
			}
			names = append(names, all[i].Name)
		}
	}
	return names
}

func fileOf(t *testing.T, lines ...string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	return path
}

// plant starts upstreams that each ask for a login, and returns the settings and a task whose spec holds secrets.
func (s secrets) plant(t *testing.T, inFiles, refused bool) (variables, *fakedruid.Task) {
	wanted := func(place string) string {
		if refused {
			return s.in("the server's own " + place)
		}
		return s.in(place)
	}
	k, env := startKafka(t, fakekafka.Options{Users: []kfake.Opt{kfake.Superuser("PLAIN", "me", wanted("LAG_KAFKA_SASL_PASSWORD"))}})
	second, _ := startKafka(t, fakekafka.Options{Users: []kfake.Opt{kfake.Superuser("SCRAM-SHA-256", "me", wanted("sasl.password"))}})
	d := startDruid(t, fakedruid.Options{Users: map[string]fakedruid.User{"me": {Password: wanted("LAG_DRUID_PASSWORD")}}})
	z, err := fakezk.Start(map[string]string{"/transactional/spout/user/orders@0/1": `{"firstOffset":0,"lastOffset":9}`, "/transactional/spout/coordinator/currtx": "2"})
	must(t, err)
	t.Cleanup(z.Close)
	z.Protect("/transactional", "me:"+wanted("LAG_STORM_ZOOKEEPER_PASSWORD"))

	env = with(env, "LAG_LOG_LEVEL", "debug", "LAG_DETAIL", "offsets", "LAG_DRUID_URL", d.URL, "LAG_DRUID_USERNAME", "me",
		"LAG_KAFKA_SECURITY_PROTOCOL", "sasl_plaintext", "LAG_KAFKA_SASL_MECHANISM", "PLAIN", "LAG_KAFKA_SASL_USERNAME", "me",
		"LAG_STORM_ZOOKEEPER", z.Address, "LAG_STORM_ZOOKEEPER_USERNAME", "me", "LAG_STORM_KAFKA_CLUSTER", "default",
		"LAG_KAFKA_CLUSTERS", "second", "LAG_KAFKA_SECOND_BROKERS", second.Bootstrap(),
		"LAG_KAFKA_SECOND_PROPERTIES_FILE", fileOf(t, "security.protocol=sasl_plaintext", "sasl.mechanism=SCRAM-SHA-256", "sasl.username=me",
			"sasl.password="+s.in("sasl.password"), "ssl.key.password="+s.in("ssl.key.password"), "ssl.keystore.password="+s.in("ssl.keystore.password")))
	names := secretSettings(t, "LAG", reflect.TypeFor[config.Config]())
	if refused {
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"invalid_client"}`, http.StatusUnauthorized)
		}))
		t.Cleanup(issuer.Close)
		env = with(env, "LAG_KAFKA_CLUSTERS", "second,oidc", "LAG_KAFKA_OIDC_BROKERS", second.Addresses()[0],
			"LAG_KAFKA_OIDC_PROPERTIES_FILE", fileOf(t, "security.protocol=sasl_plaintext", "sasl.mechanism=OAUTHBEARER", "sasl.oauthbearer.method=oidc",
				"sasl.oauthbearer.client.id=me", "sasl.oauthbearer.token.endpoint.url=http://me:"+s.in("the token URL")+"@"+issuer.Listener.Addr().String()))
		names = append(names, "LAG_KAFKA_OIDC_OAUTH_CLIENT_SECRET")
	}
	for _, name := range names {
		if inFiles {
			env[name+"_FILE"] = fileOf(t, s.in(name))
		} else {
			env[name] = s.in(name)
		}
	}

	d.Submit(fakedruid.Spec{ID: "by-url", Topic: "orders", Bootstrap: "SASL_SSL://me:" + s.in("a spec's brokers") + "@" + k.Addresses()[0]})
	d.Submit(fakedruid.Spec{ID: "shards", Type: "kinesis", Topic: "orders", Endpoint: "http://me:" + s.in("a spec's endpoint") + "@" + z.Address})
	supervisor := d.Submit(fakedruid.Spec{ID: "clicks", Topic: "orders", Bootstrap: k.Bootstrap(), Properties: map[string]any{
		"security.protocol": "SASL_PLAINTEXT", "ssl.key.password": map[string]any{"type": "default", "password": s.in("a spec's provider")},
		"sasl.jaas.config": fmt.Sprintf("PlainLoginModule required username='me' password='%s';", s.in("a spec's JAAS line")),
	}})
	return env, supervisor.StartTask(fakedruid.Partitions(10, 20))
}

func TestNoSecretIsShown(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ inFiles, refused bool }{
		"variables": {}, "files": {inFiles: true}, "variables, refused": {refused: true}, "files, refused": {true, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := secrets{}
			env, task := s.plant(t, test.inFiles, test.refused)
			e := exportertest.Start(t, env)
			pages := []string{"/", "/api/v1/snapshot", "/metrics"}
			if test.refused {
				e.Await("every login refused", func(snap *snapshot.Snapshot) bool {
					return len(snap.Upstreams) == 5 && !slices.ContainsFunc(snap.Upstreams, func(u snapshot.Upstream) bool {
						reason := snapshot.ReasonOf(u.Problem)
						return reason != snapshot.Authentication && reason != snapshot.Authorization
					})
				})
			} else {
				e.Await("every consumer", func(snap *snapshot.Snapshot) bool {
					clicks := exportertest.Topic(snap, "clicks", "orders")
					return len(snap.Consumers) == 6 && clicks != nil && clicks.Fresh == 2
				})
				task.Replica()
				task.Fail("java.lang.IllegalArgumentException: Invalid value password=" + s.in("a task's error"))
				e.Await("the failure", func(snap *snapshot.Snapshot) bool {
					return slices.ContainsFunc(snap.Events, func(event snapshot.Event) bool { return event.Failed })
				})
				pages = append(pages, "/?consumer=clicks", "/?consumer=by-url", "/?consumer=shards", "/?consumer=spout", "/?consumer=billing&stream_cluster=second")
			}
			s.expectNoneFromCommands(t, env)
			for _, page := range pages {
				s.expectNone(t, page, e.Get(page))
			}
			s.expectNone(t, "the log", e.Logs())
		})
	}
}

// expectNoneFromCommands gives a command longer until its answer names the second cluster, which shows that it got to work.
func (s secrets) expectNoneFromCommands(t *testing.T, env variables) {
	needs := map[string][]string{"preflight": {"--outage", "1h"}, "offsets": {"--partial", "billing"}}
	var running sync.WaitGroup
	for _, c := range commands() {
		running.Go(func() {
			for _, format := range []string{"--json=false", "--json"} {
				args := slices.Concat([]string{c.name, format}, needs[c.name])
				if !slices.ContainsFunc([]string{"2s", "10s", "1m"}, func(wait string) bool {
					r := execute(t.Context(), env, append(args, "--wait", wait)...)
					s.expectNone(t, fmt.Sprint(args), r.stdout+r.stderr)
					return strings.Contains(r.stdout+r.stderr, "second")
				}) {
					t.Errorf("%s never got as far as the second cluster", args)
				}
			}
		})
	}
	running.Wait()
}

func TestNoSecretIsShownFromABadSetting(t *testing.T) {
	t.Parallel()
	s := secrets{}
	_, base := startKafka(t, fakekafka.Options{})
	secret := s.in("a bad setting")
	address := "me:" + secret + "@127.0.0.1:1"
	var bad [][]string
	for _, name := range []string{"LAG_DRUID_URL", "LAG_KAFKA_BROKERS", "LAG_STORM_ZOOKEEPER", "LAG_KINESIS_ENDPOINT", "LAG_KINESIS_SPEC_ENDPOINTS"} {
		for _, value := range []string{address, "https://" + address} {
			bad = append(bad, []string{name, value, "LAG_KINESIS_REGION", "us-east-1"})
		}
	}
	for _, line := range []string{secret, "sasl.password " + secret, `sasl.password="` + secret + `"`, "sasl.pasword=" + secret, "sasl.jaas.config=password=" + secret} {
		bad = append(bad, []string{"LAG_KAFKA_PROPERTIES_FILE", fileOf(t, line)})
	}
	for _, name := range secretSettings(t, "LAG", reflect.TypeFor[config.Config]()) {
		bad = append(bad, []string{name + "_FILE", fileOf(t, secret, secret)}, []string{name, secret, name + "_FILE", fileOf(t, secret)}, []string{name + "X", secret})
	}
	for _, pairs := range bad {
		r := execute(t.Context(), with(base, pairs...), "doctor", "--json")
		if s.expectNone(t, "the error for "+pairs[0], r.stdout+r.stderr); r.status != exitBadInput {
			t.Errorf("%s was taken: %+v", pairs[0], r)
		}
	}
}
