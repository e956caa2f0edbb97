package report_test

import (
	"errors"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func noon() time.Time { return time.Date(2026, 3, 4, 12, 0, 0, 0, time.UTC) }

func TestVerdicts(t *testing.T) {
	type scene = *scenes.Scene
	behind, still, hung := scenes.Behind, scenes.Still, errors.New("no answer")
	group := func(s scene) scenes.Actor { return s.Group("app", "orders", 8) }
	memberless := func(s scene, consumed int64) scenes.Actor {
		a := group(s)
		a.Members, a.Consumed = 0, consumed
		return a
	}
	suspended := func(s scene) scenes.Actor {
		a := s.Supervisor("orders", 8)
		a.Supervisor.Suspended = true
		return a
	}
	skip := func(s scene, ago time.Duration) {
		a := group(s)
		a.Skipped = 70
		s.Events = []snapshot.Event{{At: s.At.Add(-ago), Consumer: a.ConsumerID, Topic: "orders", Anomaly: snapshot.Skip}}
	}
	for name, test := range map[string]struct {
		set  func(scene)
		kind report.Kind
		why  string
	}{
		"caught up":            {func(s scene) { group(s) }, report.KeepingUp, "Nothing is waiting"},
		"between two commits":  {func(s scene) { group(s).All(behind(900, 40*time.Second), still(30*time.Second)) }, report.KeepingUp, "waited 40s"},
		"slow":                 {func(s scene) { group(s).Every(4, 0, behind(9000, time.Hour)).Drift(-.01) }, report.Slow, "late on 2 of 8"},
		"slow, seldom commits": {func(s scene) { group(s).All(behind(9000, time.Hour), still(30*time.Second)).Drift(0) }, report.Slow, "waited 1h"},
		"catching up":          {func(s scene) { group(s).All(behind(9000, time.Hour)).Drift(.02) }, report.CatchingUp, "falling"},
		"a partition dropping out is no recovery": {
			func(s scene) { group(s).All(behind(9000, time.Hour)).Every(8, 0, scenes.Unread(hung)).Drift(.02) }, report.Slow, "7 of 8",
		},
		"stuck":                  {func(s scene) { group(s).Every(8, 3, behind(5, 6*time.Minute), still(6*time.Minute)) }, report.Stuck, "not moved for 6m on 1 of 8"},
		"stuck before the start": {func(s scene) { group(s).All(behind(5, time.Hour), still(70*time.Second)) }, report.Stuck, "waited 1h"},
		"too soon to tell": {func(s scene) {
			a := group(s).All(behind(5, time.Hour), still(9*time.Second)).Drift(0)
			a.Trend[len(a.Trend)-5] = nan()
		}, report.Behind, "too soon"},
		"lost":            {func(s scene) { group(s).Every(8, 0, behind(900, time.Hour), scenes.Lost(12)) }, report.Losing, "deleted 12 records"},
		"just skipped":    {func(s scene) { skip(s, time.Minute) }, report.Losing, "70 records skipped"},
		"skipped earlier": {func(s scene) { skip(s, time.Hour) }, report.KeepingUp, ""},
		"ahead":           {func(s scene) { group(s).Every(8, 0, behind(-30, 0)) }, report.Ahead, "30 records beyond"},
		"at risk":         {func(s scene) { group(s).All(behind(900, 71*time.Hour)) }, report.AtRisk, "deleted in 1h"},
		"a short retention is no risk": {func(s scene) {
			group(s).All(behind(9, time.Minute), func(p *snapshot.Partition, _ snapshot.Instant) { p.Headroom = 540 })
		}, report.KeepingUp, ""},
		"briefly silent":  {func(s scene) { group(s).All(scenes.Silent(time.Minute, hung)) }, report.Stale, "no answer"},
		"long silent":     {func(s scene) { group(s).Every(4, 0, scenes.Silent(6*time.Minute, hung)) }, report.Blind, "6m on 2 of 8 partitions: no answer"},
		"never read":      {func(s scene) { group(s).All(scenes.Unread(hung)) }, report.Blind, "no answer"},
		"no commit yet":   {func(s scene) { group(s).All(scenes.Unread(snapshot.ErrNoPosition)) }, report.Unsure, "all 8 partitions"},
		"partly unknown":  {func(s scene) { group(s).Every(8, 0, scenes.Unread(hung)) }, report.Unsure, "1 of 8"},
		"missing":         {func(s scene) { group(s).All(scenes.Unread(hung)).Missing = true }, report.Missing, "no such group"},
		"given up":        {func(s scene) { group(s).All(behind(9, 70*time.Hour), still(time.Hour)).Unassigned = true }, report.Unassigned, ""},
		"abandoned":       {func(s scene) { memberless(s, 0).All(behind(9, 48*time.Hour), still(time.Hour)) }, report.Abandoned, "no members"},
		"abandoned, lost": {func(s scene) { memberless(s, 0).All(behind(9, time.Hour), scenes.Lost(2)) }, report.Abandoned, "16 records went unread"},
		"lost, and only just seen": {
			func(s scene) { memberless(s, 0).All(behind(9, time.Hour), scenes.Lost(2)).Trend[9] = nan() }, report.Stopped, "went unread",
		},
		"left a day ago": {func(s scene) { memberless(s, 5).All(behind(9, 25*time.Hour), still(25*time.Hour)) }, report.Abandoned, ""},
		"stopped lately": {func(s scene) { memberless(s, 0).All(behind(9, time.Hour), still(time.Hour)) }, report.Stopped, "waited 1h"},
		"a Storm job that died": {
			func(s scene) { memberless(s, 5).All(behind(9, time.Hour), still(time.Hour)) }, report.Stuck, "all 8",
		},
		"a named group is never abandoned": {
			func(s scene) { memberless(s, 0).All(behind(9, 48*time.Hour), still(time.Hour)).Named = true }, report.Stuck, "",
		},
		"suspended":         {func(s scene) { suspended(s).All(behind(10, time.Hour), still(time.Hour)) }, report.Suspended, "80 records waiting"},
		"suspended at risk": {func(s scene) { suspended(s).All(behind(10, 71*time.Hour), still(time.Hour)) }, report.AtRisk, ""},
		"unhealthy":         {func(s scene) { s.Supervisor("orders", 1).Supervisor.Healthy = false }, report.Unhealthy, ""},
		"publish stuck":     {func(s scene) { s.Supervisor("orders", 1).Supervisor.PublishingSince = s.At.Add(-time.Hour) }, report.Unpublished, "1h"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenes.New(noon())
			test.set(s)
			got := report.New(s.Done(), noon()).Rows[0]
			if got.Kind != test.kind || !strings.Contains(got.Why, test.why) {
				t.Errorf("got %s (%s), want %s (%s)", got.Kind.Meaning().Name, got.Why, test.kind.Meaning().Name, test.why)
			}
		})
	}
}

func TestAllIsWellOnlyWithEverythingInSight(t *testing.T) {
	for want, change := range map[string]func(*snapshot.Snapshot){
		"":                     func(*snapshot.Snapshot) {},
		"Druid is down":        func(s *snapshot.Snapshot) { s.Upstreams[0].Problem = errors.New("refused") },
		"has not listed":       func(s *snapshot.Snapshot) { s.Upstreams[1].Unlisted = errors.New("broker 2 is silent") },
		"LAG_MAX_PARTITIONS":   func(s *snapshot.Snapshot) { s.DroppedPartitions = 1 },
		"no consumer":          func(s *snapshot.Snapshot) { s.Consumers = nil },
		"not finished a round": func(s *snapshot.Snapshot) { s.At = s.At.Add(-5 * time.Minute) },
	} {
		s := scenes.New(noon())
		s.Group("app", "orders", 1)
		change(s.Done())
		r := report.New(&s.Snapshot, noon())
		level, headline := r.Headline()
		if (level == report.OK) != (want == "") || want != "" && !strings.Contains(r.Gaps[0].Text, want) {
			t.Errorf("%q: got %s, %q, %v", want, level, headline, r.Gaps)
		}
	}
}

func TestRunbookHasEveryEntryThatAVerdictNames(t *testing.T) {
	runbook, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	for kind := range report.Kinds {
		if entry := kind.Meaning().Runbook; entry != "" && !strings.Contains(string(runbook), "# "+entry+"\n") {
			t.Errorf("the runbook has no %s", entry)
		}
	}
}

func nan() float32 { return float32(math.NaN()) }
