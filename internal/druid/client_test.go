package druid_test

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/druid"
	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/snapshot"
)

func accounts() map[string]fakedruid.User {
	return map[string]fakedruid.User{"admin": {Password: "hunter2"}}
}

func certificate(t *testing.T, hosts ...string) *fakedruid.Certificate {
	cert, err := fakedruid.NewCertificate(t.TempDir(), hosts...)
	must(t, err)
	return cert
}

func (d *driver) untilUp() {
	d.t.Helper()
	d.until("a reading with the Overlord up", func(v view) bool { return v.err == nil && v.of("clicks").at(offsets{"clicks:0": 1}) })
}

func TestFailover(t *testing.T) {
	for name, urls := range map[string]func(*fakedruid.Cluster) config.List{
		"both Overlords": func(c *fakedruid.Cluster) config.List { return config.List{c.URL, c.StandbyURL} },
		"the standby":    func(c *fakedruid.Cluster) config.List { return config.List{c.StandbyURL + "/"} },
		"a Router": func(c *fakedruid.Cluster) config.List {
			return config.List{c.RouterURL + "/unified-console.html#tasks"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := startFake(t, fakedruid.Options{Users: accounts()})
			submit(fake, "clicks").StartTask(offsets{"0": 1})
			d := drive(t, fake, config.Druid{URL: urls(fake), Username: "admin", Password: "hunter2"})
			d.untilUp()
			d.SetDown(d.URL, true)
			for _, leader := range []string{d.URL, ""} {
				d.SetLeader(leader)
				d.until("the task without an Overlord", func(v view) bool {
					return snapshot.ReasonOf(v.err) == snapshot.Unreachable && v.of("clicks").at(offsets{"clicks:0": 1})
				})
			}
			d.SetLeader(d.StandbyURL)
			if v := d.round(); v.err != nil {
				t.Errorf("the first round after the failover: %v", v)
			}
		})
	}
}

func TestAddressThatHangsIsPassedOver(t *testing.T) {
	t.Parallel()
	hung, fake := startFake(t, fakedruid.Options{}), startFake(t, fakedruid.Options{})
	hung.Intercept(func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	d := drive(t, fake, config.Druid{URL: config.List{hung.URL, fake.URL}})
	wantFault(t, d.roundWithin(50*time.Millisecond).err, snapshot.Timeout, hung.URL)
	if v := d.round(); v.err != nil {
		t.Error(v)
	}
}

func TestPasswordFileIsRotated(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakedruid.Options{Users: accounts()})
	submit(fake, "clicks").StartTask(offsets{"0": 1})
	wantFault(t, drive(t, fake, config.Druid{}).round().err, snapshot.Authentication, "set LAG_DRUID_USERNAME")

	file := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(file, []byte("\ufeffhunter2\r\n"), 0o600))
	d := drive(t, fake, config.Druid{Username: "admin", PasswordFile: file})
	d.untilUp()
	must(t, os.Remove(file))
	if v := d.round(); v.err != nil || !strings.Contains(fmt.Sprint(v.Problem), "LAG_DRUID_PASSWORD_FILE") {
		t.Errorf("without the file: %v", v)
	}
	d.SetUser("admin", fakedruid.User{Password: "second"})
	wantFault(t, d.round().err, snapshot.Authentication, "refused the credentials")
	must(t, os.WriteFile(file, []byte("second\n"), 0o600))
	d.untilUp()
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, client := certificate(t, "druid.test"), certificate(t, "exporter.test")
	cert.TLS.ClientAuth, cert.TLS.ClientCAs = tls.RequireAndVerifyClientCert, client.TLS.ClientCAs
	cert.TLS.MaxVersion = tls.VersionTLS12 // It refuses a client during the handshake, not at some later read.
	fake := startFake(t, fakedruid.Options{TLS: cert.TLS})
	submit(fake, "clicks").StartTask(offsets{"0": 1})

	cfg := config.Druid{URL: config.List{fake.StandbyURL}, ServerName: "druid.test"}
	wantFault(t, drive(t, fake, cfg).round().err, snapshot.TLS, "LAG_DRUID_CA_FILE")
	cfg.CAFile = cert.CertFile
	wantFault(t, drive(t, fake, cfg).round().err, snapshot.TLS, "LAG_DRUID_CERT_FILE")
	cfg.CertFile, cfg.KeyFile = client.CertFile, client.KeyFile
	d := drive(t, fake, cfg)
	d.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Host != r.TLS.ServerName {
			t.Errorf("Jetty would refuse the host %s after a handshake for %s", r.Host, r.TLS.ServerName)
		}
		return false
	})
	d.untilUp()
	for _, cfg.ServerName = range []string{"", "other.test"} {
		wantFault(t, drive(t, fake, cfg).round().err, snapshot.TLS, "LAG_DRUID_SERVER_NAME")
	}

	cfg.URL = config.List{strings.Replace(fake.URL, "https", "http", 1)}
	wantFault(t, drive(t, fake, cfg).round().err, snapshot.TLS, "use https")
	plain := startFake(t, fakedruid.Options{})
	cfg.URL = config.List{strings.Replace(plain.URL, "http", "https", 1)}
	wantFault(t, drive(t, plain, cfg).round().err, snapshot.TLS, "does not speak TLS")

	cfg.CAFile = cert.KeyFile
	if _, err := druid.New(cfg, collector.Scope{}, time.Second, namedStreams(), slog.Default()); !strings.Contains(fmt.Sprint(err), "LAG_DRUID_CA_FILE") {
		t.Errorf("a key as the authority gave %v", err)
	}
}

func TestServerNameDoesNotShutOutACertificateForTheHost(t *testing.T) {
	t.Parallel()
	cert := certificate(t, "127.0.0.1")
	fake := startFake(t, fakedruid.Options{TLS: cert.TLS})
	submit(fake, "clicks").StartTask(offsets{"0": 1})
	drive(t, fake, config.Druid{CAFile: cert.CertFile, ServerName: "tasks.test"}).untilUp()
}

func TestCredentialsStayWithDruid(t *testing.T) {
	t.Parallel()
	cert := certificate(t, "127.0.0.1")
	fake, stranger := startFake(t, fakedruid.Options{TLS: cert.TLS, PlainTasks: true, Users: accounts()}), startFake(t, fakedruid.Options{})
	submit(fake, "clicks").StartTask(offsets{"0": 1})
	d := drive(t, fake, config.Druid{CAFile: cert.CertFile, Username: "admin", Password: "hunter2"})
	d.Intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.TLS == nil && r.Header.Get("Authorization") != "" || r.Method != http.MethodGet {
			t.Errorf("%s %s with %v", r.Method, r.URL, r.Header)
		}
		return false
	})
	v := d.until("the task's refusal", func(v view) bool { return len(v.of("clicks").errors) > 0 })
	wantFault(t, v.of("clicks").errors[0], snapshot.TLS, "task without TLS")

	for words, handler := range map[string]http.Handler{
		"from https to http":        http.RedirectHandler(stranger.URL+"/druid/indexer/v1/supervisor", http.StatusTemporaryRedirect),
		"not to a leading Overlord": http.RedirectHandler(stranger.URL+"/login", http.StatusTemporaryRedirect),
		"HTTP 302":                  http.RedirectHandler(stranger.URL+"/druid/indexer/v1/supervisor", http.StatusFound),
		"HTTP 307, a redirect that": http.RedirectHandler(fake.URL+"/druid/indexer/v1/supervisor", http.StatusTemporaryRedirect),
	} {
		d.answer("/supervisor", handler.ServeHTTP)
		if err := d.round().err; !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	if requests := stranger.Requests(); len(requests) > 0 {
		t.Errorf("the stranger was asked for %v", requests)
	}
}

// badReplies are keyed by the words that their errors must have.
func badReplies() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"is HTML, not JSON": replying(200, "text/html", "<html>hunter2</html>"),
		"is not JSON":       replying(200, "application/json", "hunter2"),
		"HTTP 500":          replying(500, "text/html", "<html>hunter2</html>"),
		"not what Druid":    replying(200, "application/json", `null`),
		"cut off": func(w http.ResponseWriter, r *http.Request) {
			opening := `{"hunter2":`
			if strings.HasSuffix(r.URL.Path, "/supervisor") || strings.HasSuffix(r.URL.Path, "Tasks") {
				opening = `[{"id":"hunter2"},`
			}
			fmt.Fprint(w, opening)
		},
		"larger than the limit": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9999999999") },
	}
}

func TestBadRepliesAreNamedAndNeverQuoted(t *testing.T) {
	for _, path := range []string{"/supervisor", "/runningTasks", "/supervisor/clicks", "/offsets/current"} {
		for words, handler := range badReplies() {
			t.Run(path+" "+words, func(t *testing.T) {
				d := start(t)
				submit(d, "clicks").StartTask(offsets{"0": 1})
				d.answer(path, handler)
				var err error
				v := d.until("an error", func(v view) bool {
					for _, err = range append(v.of("clicks").errors, v.err, v.Problem) {
						if err != nil {
							break
						}
					}
					return err != nil
				})
				if wantFault(t, err, snapshot.BadReply, words); strings.Contains(v.String(), "hunter2") {
					t.Error(v)
				}
				d.Intercept(nil)
				d.untilUp()
			})
		}
	}
}

func TestOnlyAWrongURLIsBlamedOnTheSetting(t *testing.T) {
	d := start(t)
	submit(d, "clicks").StartTask(offsets{"0": 1})
	d.untilUp()
	d.answer("/offsets/current", replying(405, "text/html", ""))
	if got := fmt.Sprint(d.round().of("clicks").errors); !strings.Contains(got, "HTTP 405") || strings.Contains(got, "LAG_DRUID_URL") {
		t.Errorf("a task's refusal gave %s", got)
	}
	d.answer("/supervisor", replying(429, "text/html", "Too Many Requests"))
	wantFault(t, d.round().err, snapshot.Unreachable, "enableRequestLimit")
	d.answer("/supervisor", replying(405, "text/html", ""))
	wantFault(t, d.round().err, snapshot.BadReply, "LAG_DRUID_URL must lead")
}

func TestEndlessReplyIsRefused(t *testing.T) {
	d := start(t)
	d.answer("/supervisor", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"id":"`)
		for range 16 {
			if _, err := fmt.Fprint(w, strings.Repeat("x", 1<<20)); err != nil {
				return
			}
		}
	})
	wantFault(t, d.round().err, snapshot.BadReply, "larger than the limit of 8 MiB")
}

func TestOffsetsThatFitNoPartitionAreRefused(t *testing.T) {
	d := start(t)
	submit(d, "clicks").StartTask(offsets{"0": 1})
	d.untilUp()
	for _, body := range []string{`{"0":-1}`, `{"-1":1}`, `{"x":1}`, `{":0":1}`, `{"0":1.5}`, `{"0":"1"}`, `{"0":null}`, `{"0":1e30}`, `{"0":1} {}`, `[]`} {
		d.answer("/offsets/current", replying(200, "application/json", body))
		if r := d.round().of("clicks"); len(r.positions) > 0 || len(r.errors) != 1 || snapshot.ReasonOf(r.errors[0]) != snapshot.BadReply {
			t.Errorf("%s gave %+v and %v", body, r.positions, r.errors)
		}
	}
}
