package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func rendered(t *testing.T) map[string][]byte {
	t.Helper()
	files, err := render()
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func TestCommittedDashboardsAreCurrent(t *testing.T) {
	files := rendered(t)
	if committed, err := os.ReadDir(outputDir); err != nil || len(committed) != len(files) {
		t.Errorf("want %d files in %s, got %v (%v)", len(files), outputDir, committed, err)
	}
	for name, want := range files {
		got, err := os.ReadFile(filepath.Join(outputDir, name))
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(string(want), string(got)); diff != "" {
			t.Errorf("%s is out of date; run go generate ./grafana/...\n%s", name, diff)
		}
	}
}

type box struct{ X, Y, W, H int }

func (a box) overlaps(b box) bool {
	return a.X < b.X+b.W && b.X < a.X+a.W && a.Y < b.Y+b.H && b.Y < a.Y+a.H
}

func TestLayoutAndVariables(t *testing.T) {
	variable := regexp.MustCompile(`\$\{?([a-z]\w*)`)
	for name, content := range rendered(t) {
		var board struct {
			Templating struct{ List []struct{ Name string } }
			Panels     []struct {
				Title, Type string
				GridPos     box
				FieldConfig struct {
					Defaults struct{ Custom struct{ SpanNulls any } }
				}
			}
		}
		if err := json.Unmarshal(content, &board); err != nil {
			t.Fatal(err)
		}
		if top := board.Panels[0]; top.Title != "Freshness" || top.GridPos.Y != 0 {
			t.Errorf("%s: the top row is %+v", name, top)
		}
		for i, panel := range board.Panels {
			if panel.Type == "timeseries" && panel.FieldConfig.Defaults.Custom.SpanNulls != false {
				t.Errorf("%s: %q may join gaps", name, panel.Title)
			}
			if panel.GridPos.X+panel.GridPos.W > 24 {
				t.Errorf("%s: %q is off the grid", name, panel.Title)
			}
			for _, earlier := range board.Panels[:i] {
				if panel.GridPos.overlaps(earlier.GridPos) {
					t.Errorf("%s: %q covers %q", name, panel.Title, earlier.Title)
				}
			}
		}
		for _, use := range variable.FindAllSubmatch(content, -1) {
			if !slices.Contains(board.Templating.List, struct{ Name string }{string(use[1])}) {
				t.Errorf("%s: %s is not a variable", name, use[0])
			}
		}
	}
}

// Grafana's $__rate_interval is at least four times a query's least step, and a rate needs two samples.
func TestRatesHoldTwoOfTheSlowestScrapes(t *testing.T) {
	const slowestScrape = time.Minute
	for name, content := range rendered(t) {
		var board struct {
			Panels []struct {
				Targets []struct{ Expr, Interval string }
			}
		}
		if err := json.Unmarshal(content, &board); err != nil {
			t.Fatal(err)
		}
		for _, panel := range board.Panels {
			for _, target := range panel.Targets {
				step, _ := time.ParseDuration(target.Interval)
				if strings.Contains(target.Expr, "$__rate_interval") && 4*step < 2*slowestScrape {
					t.Errorf("%s: a least step of %q is too short for %s", name, target.Interval, target.Expr)
				}
			}
		}
	}
}
