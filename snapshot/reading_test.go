package snapshot

import (
	"testing"
	"time"
)

func TestLagAheadAndLost(t *testing.T) {
	for name, test := range map[string]struct {
		Reading
		lag, ahead, lost int64
	}{
		"behind":            {Reading{Position: 90, End: 100}, 10, 0, 0},
		"beyond the end":    {Reading{Position: 130, End: 100}, 0, 30, 0},
		"below the start":   {Reading{Position: 10, Start: 40, End: 100}, 90, 0, 30},
		"start not known":   {Reading{Position: 0, Start: NoOffset, End: 100}, 100, 0, 0},
		"empty, never read": {Reading{Position: NoOffset, Start: 40, End: 40}, 0, 0, 0},
		"only markers":      {Reading{Position: 98, Markers: 2, Start: 100, End: 100}, 0, 0, 0},
		"perhaps markers":   {Reading{Position: 98, Unverified: 2, Start: 100, End: 100}, 2, 0, 0},
	} {
		if got, want := [3]int64{test.Lag(), test.Ahead(), test.Lost()}, [3]int64{test.lag, test.ahead, test.lost}; got != want {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestTotalsLeaveOutWhatIsUnknown(t *testing.T) {
	withdrawn := Partition{Reading: Reading{End: 1000, PositionAt: 1}, LagSeconds: Absent, Stalled: Absent, Headroom: Absent}
	got := Total([]Partition{
		withdrawn,
		{State: Fresh, Reading: Reading{Position: 5, End: 10, PositionAt: 9}, LagSeconds: 3, Stalled: 2, Headroom: 50},
		{State: Stale, Reading: Reading{Position: 8, End: 10, PositionAt: 5}, LagSeconds: 4, Stalled: Absent, Headroom: Absent, Marks: HeadroomUnknown},
	})
	want := Totals{Fresh: 1, Stale: 1, Unknown: 1, HeadroomUnknown: 1, Lag: 7, HasLag: true, MaxLagSeconds: 4, Stalled: 2, Headroom: 50, OldestReading: 1}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if none := Total([]Partition{withdrawn}); none.HasLag || none.MaxLagSeconds != Absent {
		t.Errorf("with nothing known, got %+v", none)
	}
}

func TestOnlyADeletionThatSizeExplainsGivesAnEstimate(t *testing.T) {
	week := Retention{Known: true, Bytes: 1 << 30, Time: 7 * 24 * time.Hour}
	for name, test := range map[string]struct {
		held     int64
		headroom Seconds
		complete bool
	}{
		"an hour is left":         {3600, 3000, true},
		"a week is left":          {604_800, 604_800, false},
		"too few to fill the log": {100, 604_800, false},
		"nothing is left":         {0, 604_800, false},
	} {
		var turnover Turnover
		turnover.Produced(60, time.Minute)
		turnover.Deleted(test.held, week)
		if headroom, complete := week.Headroom(Exposure{Records: 600, Dated: true}, turnover); headroom != test.headroom || complete != test.complete {
			t.Errorf("%s: got %v, %v", name, headroom, complete)
		}
	}
}
