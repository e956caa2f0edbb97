// Package doctor walks from the settings to the series, and names the first step that fails on the way to each upstream.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"lag-exporter/internal/config"
	"lag-exporter/internal/kafka"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// Status is how a step went.
type Status string

// A warning costs a feature or a spare address; a failure costs lag figures.
const (
	Passed Status = "ok"
	Warned Status = "warn"
	Failed Status = "fail"
)

// Step is one check. Its texts are safe to print.
type Step struct {
	Subject string `json:"subject"`
	Name    string `json:"step"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	Fix     string `json:"fix,omitempty"`
}

// Diagnosis is every step that was reached.
type Diagnosis struct {
	OK    bool   `json:"ok"`
	Steps []Step `json:"steps"`
	// Series predicts a scrape at each LAG_DETAIL, over all shards and without the Go runtime's own.
	Series map[config.Detail]int `json:"series,omitempty"`
}

// BadSettings is the diagnosis when the exporter would not start.
func BadSettings(err error) *Diagnosis {
	return &Diagnosis{Steps: []Step{{"Exporter", "settings", Failed, report.Cause(err), "Correct that variable; lag-exporter --help lists them all."}}}
}

// Examine explains snap, the last of a few real rounds. Those have tried every login and right, so it adds only the
// probes that tell apart the ways of not being reachable. None of them sends a credential.
func Examine(ctx context.Context, cfg *config.Config, clusters *kafka.Clusters, snap *snapshot.Snapshot) *Diagnosis {
	walks := make([]walk, len(snap.Upstreams))
	var running sync.WaitGroup
	for i, u := range snap.Upstreams {
		w := &walks[i]
		*w = walk{subject: report.UpstreamName(u.UpstreamID), cfg: cfg, snap: snap, upstream: u}
		running.Go(func() {
			switch u.System {
			case snapshot.Kafka:
				w.kafka(ctx, clusters)
			case snapshot.Druid:
				w.druid(ctx)
			case snapshot.ZooKeeper:
				w.zooKeeper(ctx)
			case snapshot.Kinesis:
				w.answers("API", "Check the endpoint, the region and the exporter's AWS credentials; docs/kinesis.md lists the rights.")
			}
		})
	}
	running.Wait()

	d := &Diagnosis{Steps: []Step{{Subject: "Exporter", Name: "settings", Status: Passed, Detail: "all are known and valid"}}}
	for _, w := range walks {
		d.Steps = append(d.Steps, w.steps...)
	}
	last := walk{subject: "Consumers", cfg: cfg, snap: snap}
	if len(snap.Consumers) > 0 || !anyFailed(d.Steps) {
		d.Series = last.consumers(anyFailed(d.Steps))
	}
	d.Steps = append(d.Steps, last.steps...)
	d.OK = !anyFailed(d.Steps)
	return d
}

func anyFailed(steps []Step) bool {
	return slices.ContainsFunc(steps, func(s Step) bool { return s.Status == Failed })
}

// walk is the steps of one subject.
type walk struct {
	subject  string
	cfg      *config.Config
	snap     *snapshot.Snapshot
	upstream snapshot.Upstream
	steps    []Step
}

func (w *walk) pass(name, format string, args ...any) {
	w.add(name, Passed, fmt.Sprintf(format, args...), "")
}

func (w *walk) add(name string, status Status, detail, fix string) {
	w.steps = append(w.steps, Step{w.subject, name, status, report.Text(detail), report.Text(fix)})
}

// failsFor fails the step if the upstream is down for one of the reasons.
func (w *walk) failsFor(name, fix string, reasons ...snapshot.Reason) bool {
	fails := slices.Contains(reasons, snapshot.ReasonOf(w.upstream.Problem))
	if fails {
		w.add(name, Failed, w.upstream.Problem.Error(), fix)
	}
	return fails
}

// answers fails the step if the upstream is down for any reason.
func (w *walk) answers(name, fix string) bool {
	if w.upstream.Problem != nil {
		w.add(name, Failed, w.upstream.Problem.Error(), fix)
		return false
	}
	w.pass(name, "it answers")
	return true
}

// test says what is wrong with a consumer's topic, or "".
type test func(*snapshot.Consumer, *snapshot.Topic) string

// flag adds a step that counts the consumers that fail a test, with the first as its example.
func (w *walk) flag(name string, status Status, fix string, wrong test) (found bool) {
	var example string
	count := 0
	for i := range w.snap.Consumers {
		c := &w.snap.Consumers[i]
		for i := range c.Topics {
			if what := wrong(c, &c.Topics[i]); what != "" {
				if count++; count == 1 {
					example = fmt.Sprintf("%s %s: %s", report.Noun(c.Source), c.Name, what)
				}
				break
			}
		}
	}
	if count > 0 {
		w.add(name, status, example+andMore(count-1), fix)
	}
	return count > 0
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return " (and " + report.Number(n) + " more)"
}

func when(applies bool, what string) string {
	if !applies {
		return ""
	}
	return what
}
