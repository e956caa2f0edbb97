//go:build e2e

package rig

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path/filepath"
	"testing"

	"github.com/prometheus/common/model"
)

// Object is a JSON object.
type Object = map[string]any

// PrometheusOptions says what Prometheus scrapes and evaluates.
type PrometheusOptions struct {
	Targets       []string // host:port, scraped as job "lag-exporter"
	ScrapeConfigs []Object // more jobs, as in prometheus.yml
	RuleFiles     []string // absolute paths
	Alertmanager  *Alertmanager
}

// Prometheus is a running Prometheus that scrapes and evaluates every second.
type Prometheus struct {
	*Process
	URL string
}

// StartPrometheus starts Prometheus and waits until it takes queries. Its first scrape comes some 5 s later.
func StartPrometheus(t testing.TB, options PrometheusOptions) *Prometheus {
	t.Helper()
	static := func(targets ...string) []Object { return []Object{{"targets": targets}} }
	config := Object{
		"global":         Object{"scrape_interval": "1s", "evaluation_interval": "1s"},
		"rule_files":     options.RuleFiles,
		"scrape_configs": append([]Object{{"job_name": "lag-exporter", "static_configs": static(options.Targets...)}}, options.ScrapeConfigs...),
	}
	if options.Alertmanager != nil {
		config["alerting"] = Object{"alertmanagers": []Object{{"static_configs": static(options.Alertmanager.Address)}}}
	}
	text, err := json.Marshal(config) // JSON is YAML
	Must(t, err)
	dir, address := t.TempDir(), Address(FreePort(t))
	base := "http://" + address
	return &Prometheus{URL: base, Process: StartProcess(t, Command{
		Name: "prometheus",
		Args: []string{
			"prometheus", "--web.listen-address=" + address, "--storage.tsdb.path=" + filepath.Join(dir, "data"),
			"--config.file=" + WriteFile(t, filepath.Join(dir, "prometheus.yml"), string(text)),
			"--rules.alert.resend-delay=5s",
		},
		Ready: Client{}.Answers(base + "/-/ready"),
	})}
}

// Query evaluates a PromQL expression whose result is an instant vector.
func (p *Prometheus) Query(t testing.TB, expression string) Samples {
	t.Helper()
	var reply struct{ Data struct{ Result model.Vector } }
	Must(t, Client{}.Call(http.MethodGet, p.URL+"/api/v1/query?query="+url.QueryEscape(expression), nil, &reply))
	return samplesOf(reply.Data.Result)
}

// Alertmanager is a running Alertmanager without peers.
type Alertmanager struct {
	*Process
	Address string // host:port
	URL     string
}

// StartAlertmanager starts Alertmanager with the given configuration file.
func StartAlertmanager(t testing.TB, configFile string) *Alertmanager {
	t.Helper()
	address := Address(FreePort(t))
	base := "http://" + address
	return &Alertmanager{Address: address, URL: base, Process: StartProcess(t, Command{
		Name: "alertmanager",
		Args: []string{
			"prometheus-alertmanager", "--web.listen-address=" + address, "--cluster.listen-address=",
			"--config.file=" + configFile, "--storage.path=" + t.TempDir(),
		},
		Ready: Client{}.Answers(base + "/-/ready"),
	})}
}
