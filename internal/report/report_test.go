package report_test

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/golden"
	"lag-exporter/internal/report"
	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func TestText(t *testing.T) {
	for outside, want := range map[string]string{
		`naïve "名前" \x`: `naïve "名前" \x`, "a\x1b[2J\tb\n": `a\x1b[2J\tb\n`, "\xff\"": `\xff"`, "\u202egnp.exe\u009b": `\u202egnp.exe\u009b`,
	} {
		if got := report.Text(outside); got != want || report.Text(got) != got {
			t.Errorf("Text(%q) = %q, want %q", outside, got, want)
		}
	}
}

func TestSeconds(t *testing.T) {
	for seconds, want := range map[snapshot.Seconds]string{
		snapshot.Absent: "?", 0: "0s", .2: "<1s", 59.9: "59s", 60: "1m", 3725: "1h 2m", 90_000: "1d 1h", math.MaxFloat32: "73000d",
	} {
		if got := report.Seconds(seconds); got != want {
			t.Errorf("Seconds(%v) = %q, want %q", seconds, got, want)
		}
	}
}

func TestBoundNeedsACurrentEnd(t *testing.T) {
	s := scenes.New(noon())
	p := &s.Group("app", "orders", 1).All(scenes.Behind(50, time.Minute), scenes.Silent(2*time.Minute, nil)).Partitions[0]
	if bound, _ := report.BoundOf(p, s.Done()); bound.String() != "1,250 records or 3m" {
		t.Errorf("with the broker up: %s", bound)
	}
	p.Rare.LatestEndAt = p.Rare.LatestEndAt.Add(-time.Minute)
	if bound, _ := report.BoundOf(p, s.Done()); bound.String() != "3m" {
		t.Errorf("with the broker down: %s", bound)
	}
}

func TestSuspects(t *testing.T) {
	for step, want := range map[int][]string{
		3: {"The trouble is on just the 4 partitions of broker 1."}, 4: {"The trouble is on just the 3 partitions of member consumer-1."}, 1: nil, 12: nil,
	} {
		a := scenes.New(noon()).Group("app", "orders", 12).Every(step, 1, scenes.Behind(9, time.Hour))
		if got := report.Suspects(a.Consumer, a.Topic); !slices.Equal(got, want) {
			t.Errorf("one in %d: got %q, want %q", step, got, want)
		}
	}
}

func TestPick(t *testing.T) {
	r := report.New(scenes.BadNight(noon()), noon())
	for want, filter := range map[string]report.Filter{
		"fraud-scoring orders ad-impressions search-indexer +orders": {Verdict: "critical"},
		"clicks console-consumer-48213":                              {Words: "CLICK"},
		"clicks":                                                     {Words: " druid  click "},
		"page-views +page-views":                                     {Consumer: "page-views", Cluster: "main"},
		"":                                                           {Consumer: "page"},
	} {
		rows, events := r.Pick(filter)
		var got []string
		for _, row := range rows {
			got = append(got, row.Consumer.Name)
		}
		for _, event := range events {
			got = append(got, "+"+event.Consumer.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%+v: got %q, want %q", filter, got, want)
		}
	}
}

func TestJSON(t *testing.T) {
	s := scenes.New(noon())
	s.Supervisor("orders", 3).Every(3, 0, scenes.Behind(50, time.Minute)).Every(3, 1, scenes.Silent(6*time.Minute, errors.New("hung\x1b"))).
		Every(3, 2, scenes.Unread(snapshot.ErrNoPosition))
	rare := s.Group("rare", "orders", 4).Every(4, 0, scenes.Behind(50, 1500*time.Millisecond), scenes.Lost(7)).Every(4, 1, scenes.Behind(-3, 0)).Partitions
	rare[2].Marks, rare[2].Holder = snapshot.LowerBound|snapshot.Unverified|snapshot.HeadroomUnknown, &snapshot.Holder{Name: "<\"é\x7f\u202e\xff"}
	scenes.Unread(nil)(&rare[3], 0)
	rare[3].State, rare[3].Rare, rare[3].Leader, rare[3].LagSeconds = snapshot.Fresh, &snapshot.Rare{Shard: &snapshot.Shard{ID: "shardId-1", Sequence: "49"}}, -1, .001
	odd := s.Group("a\xff\u009b\U000e0001</script>", "", 0)
	odd.Problem, odd.Retention = errors.New("refused"), snapshot.Retention{}
	for i := range odd.Trend {
		odd.Trend[i] = nan()
	}
	s.Events = []snapshot.Event{{At: noon(), Consumer: odd.ConsumerID, Topic: "t", Partition: "1", From: "9", To: "3"}}
	var out strings.Builder
	if err := report.New(s.Done(), noon()).WriteJSON(&out, report.JSONOptions{Version: "test", Partitions: true}); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); !json.Valid([]byte(text)) || strings.Contains(text, ":-1") || strings.ContainsAny(text, "\x1b\u009b\U000e0001") {
		t.Errorf("not valid, not printable, or -1 for unknown:\n%s", text)
	}
	golden.Check(t, "testdata/snapshot.json", out.String())
}
