// Package alerts_test checks that the rules, their tests, the dashboards and the docs agree with the exporter and each other.
// What needs promtool, amtool or a server is in e2e/alerts.
package alerts_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"lag-exporter/internal/metrics"
)

type rule struct {
	Alert, Record, Expr string
	Labels, Annotations map[string]string
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// load decodes the YAML or JSON files that match the patterns.
func load[File any](t *testing.T, patterns ...string) (files []File) {
	t.Helper()
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		for _, path := range paths {
			var file File
			if err := yaml.Unmarshal([]byte(read(t, path)), &file); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			files = append(files, file)
		}
	}
	return files
}

func rules(t *testing.T) (all []rule) {
	t.Helper()
	for _, file := range load[struct{ Groups []struct{ Rules []rule } }](t, "rules/*.yml", "optional/*.yml") {
		for _, group := range file.Groups {
			all = append(all, group.Rules...)
		}
	}
	return all
}

func alerts(t *testing.T) []rule {
	t.Helper()
	return slices.DeleteFunc(rules(t), func(r rule) bool { return r.Alert == "" })
}

type promtoolFile struct {
	Tests []struct {
		Input  []struct{ Series string } `yaml:"input_series"`
		Checks []struct {
			Alertname string
			Expected  []any `yaml:"exp_alerts"`
		} `yaml:"alert_rule_test"`
	}
}

var (
	// notAMetric is a string, a range, a list of labels or a function.
	notAMetric      = regexp.MustCompile(`"[^"]*"|\[[^]]*]|\b(by|without|on|ignoring|group_left) \([^)]*\)|\b\w+\(`)
	keywordOrNumber = regexp.MustCompile(`^(and|or|unless|bool|offset|sum|min|max|count|count_values|group|Inf|\d\w*)$`)
	selector        = regexp.MustCompile(`([\w:]+)(?:\{([^}]*)})?`)
	word            = regexp.MustCompile(`\w+`)
)

// selectors maps each metric in a PromQL expression to the labels that it is matched by.
func selectors(expr string) map[string][]string {
	found := map[string][]string{}
	for _, match := range selector.FindAllStringSubmatch(notAMetric.ReplaceAllString(expr, " "), -1) {
		if !keywordOrNumber.MatchString(match[1]) {
			found[match[1]] = append(found[match[1]], word.FindAllString(match[2], -1)...)
		}
	}
	return found
}

func exported() map[string]metrics.Metric {
	table := map[string]metrics.Metric{}
	for _, metric := range metrics.Table(metrics.Build{}) {
		table[metric.Name] = metric
	}
	return table
}

func TestEveryMetricAndLabelExists(t *testing.T) {
	var exprs []string
	fromPrometheus := []string{"up", "ALERTS"}
	for _, r := range rules(t) {
		exprs, fromPrometheus = append(exprs, r.Expr), append(fromPrometheus, r.Record)
	}
	for _, board := range load[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](t, "../grafana/dashboards/*.json") {
		for _, panel := range board.Panels {
			for _, target := range panel.Targets {
				exprs = append(exprs, target.Expr)
			}
		}
	}
	for _, file := range load[promtoolFile](t, "tests/*.yml") {
		for _, test := range file.Tests {
			for _, input := range test.Input {
				exprs = append(exprs, input.Series)
			}
		}
	}
	table := exported()
	// The drill-down's topic matcher also accepts a series that has no topic.
	anywhere := []string{"namespace", "job", "instance", "topic"}
	for _, expr := range exprs {
		found := selectors(expr)
		if len(found) == 0 {
			t.Errorf("found no metric in %s", expr)
		}
		for name, labels := range found {
			metric, ok := table[name]
			if !ok && !slices.Contains(fromPrometheus, name) {
				t.Errorf("there is no metric %s, in %s", name, expr)
			}
			for _, label := range labels {
				if ok && !slices.Contains(metric.AllLabels(), label) && !slices.Contains(anywhere, label) {
					t.Errorf("%s has no label %s, in %s", name, label, expr)
				}
			}
		}
	}
}

func TestAlertsAndFleetNeedNoPartitionDetail(t *testing.T) {
	text := read(t, "../grafana/dashboards/fleet.json")
	for _, r := range rules(t) {
		if !strings.HasPrefix(r.Record, "kafka_") {
			text += r.Expr
		}
	}
	for name, metric := range exported() {
		if metric.Detail != "" && strings.Contains(text, name) {
			t.Errorf("%s is absent at LAG_DETAIL=topic", name)
		}
	}
}

func TestEveryAlertHasAFiringAndANonFiringTest(t *testing.T) {
	fires, quiet := map[string]bool{}, map[string]bool{}
	for _, file := range load[promtoolFile](t, "tests/*.yml") {
		for _, test := range file.Tests {
			for _, check := range test.Checks {
				if len(check.Expected) > 0 {
					fires[check.Alertname] = true
				} else {
					quiet[check.Alertname] = true
				}
			}
		}
	}
	for _, a := range alerts(t) {
		if !fires[a.Alert] || !quiet[a.Alert] {
			t.Errorf("%s: firing test %t, non-firing test %t", a.Alert, fires[a.Alert], quiet[a.Alert])
		}
	}
}

func TestEveryAlertIsDocumented(t *testing.T) {
	runbook, manual := read(t, "../docs/runbook.md"), read(t, "../docs/alerts.md")
	for _, a := range alerts(t) {
		if severity := a.Labels["severity"]; severity != "critical" && severity != "warning" {
			t.Errorf("%s has the severity %q", a.Alert, severity)
		}
		if summary := a.Annotations["summary"]; summary == "" || strings.Contains(summary, "{{") || a.Annotations["description"] == "" {
			t.Errorf("%s needs a static summary and a description", a.Alert)
		}
		link := "runbook.md#" + strings.ToLower(a.Alert)
		if a.Annotations["runbook"] != "docs/"+link || !strings.Contains(manual, "("+link+")") {
			t.Errorf("%s and docs/alerts.md must both point to %s", a.Alert, link)
		}
		_, entry, _ := strings.Cut(runbook, "\n### "+a.Alert+"\n")
		entry, _, _ = strings.Cut(entry, "\n##")
		for _, part := range []string{"**Meaning.**", "**Confirm.**", "**Remedy.**"} {
			if !strings.Contains(entry, part) {
				t.Errorf("the runbook has no %s for %s", part, a.Alert)
			}
		}
	}
}

// A misspelt name in a matcher would be no error to Prometheus or Alertmanager, and would cost a page or add one.
func TestEveryAlertThatIsReferredToExists(t *testing.T) {
	text := read(t, "alertmanager.yml")
	for _, r := range rules(t) {
		text += r.Expr
	}
	all := alerts(t)
	alternative := regexp.MustCompile(`([\w.*]+)(?:\(([^)]*)\)([\w.*]*))?`)
	for _, matcher := range regexp.MustCompile(`alertname=~?"([^"]*)"`).FindAllStringSubmatch(text, -1) {
		for _, parts := range alternative.FindAllStringSubmatch(matcher[1], -1) {
			for middle := range strings.SplitSeq(parts[2], "|") {
				name := regexp.MustCompile("^" + parts[1] + middle + parts[3] + "$")
				if !slices.ContainsFunc(all, func(a rule) bool { return name.MatchString(a.Alert) }) {
					t.Errorf("no alert matches %s, in %s", name, matcher[0])
				}
			}
		}
	}
}

// The end-to-end suite finds the durations by their form. Any other number is a count or a ratio, and small.
func TestSecondsAreWrittenSoThatTheyScale(t *testing.T) {
	scaled, large := regexp.MustCompile(`[\d.]+ \* (60|3600)\b|\b\d+[smh]\b|\.\d+`), regexp.MustCompile(`\b([4-9]|\d\d+)\w*`)
	for _, r := range rules(t) {
		if number := large.FindString(scaled.ReplaceAllString(r.Expr, "")); number != "" {
			t.Errorf("%s%s: write %s as N * 60 or N * 3600", r.Alert, r.Record, number)
		}
	}
}
