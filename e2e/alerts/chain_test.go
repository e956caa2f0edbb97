//go:build e2e

// Package alerts_test runs the shipped rules and routing on real Prometheus and Alertmanager, behind the built exporter.
// Kafka and Druid are the simulator's, so that every scenario has its own and all run side by side.
package alerts_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"lag-exporter/e2e/rig"
)

// speedUp divides every duration in the rules, the routing, the exporter's settings and the scenarios. The exporter's
// fixed timeouts and a busy machine's pauses do not shrink with it, and must fit well inside the five minutes.
const speedUp = 10

// watchFor is longer than the slowest false page would take: ten minutes of lag, five of waiting, and the routing's delays.
const watchFor = 22 * time.Minute

var (
	durations = regexp.MustCompile(`\b\d+[smh]\b`)
	seconds   = regexp.MustCompile(`\* (60|3600)\b`)
)

// scaled is a shipped file with all its durations divided.
func scaled(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rig.Must(t, err)
	text := durations.ReplaceAllStringFunc(string(content), func(written string) string {
		d, err := time.ParseDuration(written)
		rig.Must(t, err)
		return fmt.Sprintf("%dms", (d / speedUp).Milliseconds())
	})
	return seconds.ReplaceAllString(text, fmt.Sprintf("* $1 / %d", speedUp))
}

// notification is what Alertmanager posts to a webhook.
type notification struct {
	Receiver, Status string
	CommonLabels     map[string]string
	Alerts           []struct{ Annotations map[string]string }
}

type webhook struct {
	mu       sync.Mutex
	received []notification
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var n notification
	if err := json.NewDecoder(r.Body).Decode(&n); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.received = append(h.received, n)
}

// sent lists what a receiver got about a job, each as "StreamConsumerStalled firing".
func (h *webhook) sent(receiver, job string) (all []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, n := range h.received {
		if n.Receiver == receiver && n.CommonLabels["job"] == job {
			all = append(all, n.CommonLabels["alertname"]+" "+n.Status)
		}
	}
	return all
}

// startAlertmanager gives every shipped receiver the webhook.
func startAlertmanager(t *testing.T, hook *webhook) *rig.Alertmanager {
	t.Helper()
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	var config rig.Object
	rig.Must(t, yaml.Unmarshal([]byte(scaled(t, rig.RepoPath("alerts", "alertmanager.yml"))), &config))
	for _, receiver := range config["receivers"].([]any) {
		receiver.(rig.Object)["webhook_configs"] = []rig.Object{{"url": server.URL}}
	}
	text, err := yaml.Marshal(config)
	rig.Must(t, err)
	return rig.StartAlertmanager(t, rig.WriteFile(t, filepath.Join(t.TempDir(), "alertmanager.yml"), string(text)))
}

func startPrometheus(t *testing.T, worlds []*world, alertmanager *rig.Alertmanager) *rig.Prometheus {
	t.Helper()
	options, dir := rig.PrometheusOptions{Alertmanager: alertmanager}, t.TempDir()
	for _, file := range files(t, "alerts", "rules", "*.yml") {
		options.RuleFiles = append(options.RuleFiles, rig.WriteFile(t, filepath.Join(dir, filepath.Base(file)), scaled(t, file)))
	}
	for _, w := range worlds {
		var targets []string
		for _, exporter := range w.exporters {
			targets = append(targets, exporter.Address)
		}
		options.ScrapeConfigs = append(options.ScrapeConfigs, rig.Object{
			// A scrape cannot outlast its interval, and one that times out looks like a dead exporter.
			"job_name": w.name, "scrape_interval": (30 * time.Second / speedUp).String(),
			"static_configs": []rig.Object{{"targets": targets, "labels": rig.Object{"namespace": "streams"}}},
		})
	}
	return rig.StartPrometheus(t, options)
}

func TestChain(t *testing.T) {
	t.Parallel()
	hook := &webhook{}
	var worlds []*world
	for _, s := range slices.Concat(harmless(), faults()) {
		worlds = append(worlds, newWorld(t, s, hook))
	}
	prometheus := startPrometheus(t, worlds, startAlertmanager(t, hook))

	// Not t.Parallel, which would run only as many as there are cores.
	var playing sync.WaitGroup
	for _, w := range worlds {
		playing.Go(func() {
			t.Run(w.name, func(t *testing.T) {
				w.t, w.prometheus = t, prometheus
				w.await(`job:lag_exporter_complete:bool{$job} == 1 unless on (job) lag_exporter_upstream_up == 0`)
				began := time.Now()
				w.wait(time.Minute)
				w.play(w)
				time.Sleep(time.Until(began.Add(watchFor / speedUp)))
				w.judge()
			})
		})
	}
	playing.Wait()

	t.Run("rules evaluate and their texts render", func(t *testing.T) {
		if log := prometheus.Log(t); strings.Contains(log, "Evaluating rule failed") || strings.Contains(log, "Expanding alert template failed") {
			t.Error("Prometheus logged a rule that failed")
		}
		hook.mu.Lock()
		defer hook.mu.Unlock()
		for _, n := range hook.received {
			t.Logf("%s, %s, %s: %s", n.CommonLabels["job"], n.Receiver, n.Status, n.Alerts[0].Annotations["description"])
			if n.CommonLabels["job"] == "" {
				t.Errorf("a notification belongs to no scenario: %v", n)
			}
		}
	})
	t.Run("dashboards", func(t *testing.T) { checkDashboards(t, prometheus) })
}

// judge compares what the pager got with what the scenario calls for. A page that ended and came back would be there twice.
func (w *world) judge() {
	var pages, fired []string
	if w.page != "" {
		pages, fired = []string{w.page + " firing"}, []string{w.page}
		if w.resolves {
			pages = append(pages, w.page+" resolved")
		} else if len(w.query(`ALERTS{$job, severity="critical", alertstate="firing"}`)) == 0 {
			w.t.Error("the page is no longer firing")
		}
		if restarts := w.query(`changes(ALERTS_FOR_STATE{$job, alertname="` + w.page + `"}[` + w.sincePage() + `]) > 0`); len(restarts) > 0 {
			w.t.Errorf("the alert began again: %v", restarts)
		}
	}
	if got := w.hook.sent("pager", w.name); !slices.Equal(got, pages) {
		w.t.Errorf("the pager got %q, want %q", got, pages)
	}
	// Alertmanager's delays and inhibition must not be all that kept another page away.
	for _, alert := range w.query(`last_over_time(ALERTS{$job, severity="critical", alertstate="firing"}[1h])`) {
		if !slices.Contains(fired, alert.Labels["alertname"]) {
			w.t.Errorf("Prometheus fired %v", alert.Labels)
		}
	}
	w.t.Logf("pager: %q; tickets: %q", w.hook.sent("pager", w.name), w.hook.sent("tickets", w.name))
}
