package report_test

import (
	"errors"
	"testing"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func TestTheRoundInWhichACommandKnows(t *testing.T) {
	type (
		scene = *scenes.Scene
		actor = scenes.Actor
	)
	first := func(a actor) *snapshot.Partition { return &a.Partitions[0] }
	hung := snapshot.Faultf(snapshot.Timeout, "no answer")
	sized := func(a actor, waited time.Duration) {
		a.All(scenes.Behind(9, waited)).Retention.Bytes, first(a).Marks = 1<<30, snapshot.HeadroomUnknown
	}
	for name, c := range map[string]struct {
		settled, judged uint64
		change          func(scene, actor)
	}{
		"caught up":       {2, 2, func(scene, actor) {}},
		"a little behind": {2, 2, func(_ scene, a actor) { a.All(scenes.Behind(9, time.Minute)) }},
		"lost":            {2, 2, func(_ scene, a actor) { a.All(scenes.Behind(9, time.Minute), scenes.Lost(3)) }},
		"ahead":           {2, 2, func(_ scene, a actor) { a.All(scenes.Behind(-9, 0)) }},
		"a size limit":    {2, 2, func(_ scene, a actor) { sized(a, time.Second) }},

		"behind under a size limit": {2, 4, func(_ scene, a actor) { sized(a, time.Minute) }},
		"late":                      {2, 4, func(_ scene, a actor) { a.All(scenes.Behind(9000, time.Hour)) }},
		"lost with no member": {2, 4, func(s scene, _ actor) {
			g := s.Group("job", "orders", 1).All(scenes.Behind(9, time.Minute), scenes.Lost(3))
			g.Members, g.Consumed = 0, 0
		}},

		"a failed read":        {4, 4, func(_ scene, a actor) { a.Every(2, 0, scenes.Unread(hung)) }},
		"an upstream is down":  {4, 4, func(s scene, _ actor) { s.Upstreams[1].Problem = hung }},
		"a task is starting":   {4, 4, func(_ scene, a actor) { a.Supervisor.Starting = 1 }},
		"a task is publishing": {4, 4, func(_ scene, a actor) { a.Supervisor.Publishing = 1 }},
		"a spout in ZooKeeper": {4, 4, func(_ scene, a actor) { a.Source = snapshot.SourceZooKeeper }},
		"no retention":         {4, 4, func(_ scene, a actor) { a.Retention = snapshot.Retention{} }},
		"no replay position":   {4, 4, func(_ scene, a actor) { sized(a, 0); first(a).Replay = snapshot.NoOffset }},
		"no consumer":          {4, 4, func(s scene, _ actor) { s.Consumers = nil }},
		"an age is a bound":    {4, 8, func(_ scene, a actor) { first(a).Marks = snapshot.LowerBound }},

		"late by what may be a marker": {5, 5, func(s scene, a actor) {
			a.All(scenes.Behind(1, time.Hour), scenes.Still(time.Duration(s.Round-1)*s.Interval))
		}},
		"the same with no member": {2, 4, func(s scene, _ actor) {
			g := s.Group("job", "orders", 1).All(scenes.Behind(1, time.Hour), scenes.Still(time.Duration(s.Round-1)*s.Interval))
			g.Members, g.Consumed = 0, 0
		}},
		"no log start":      {8, 8, func(_ scene, a actor) { first(a).Start = snapshot.NoOffset }},
		"no second end":     {8, 8, func(_ scene, a actor) { first(a).Rare = &snapshot.Rare{Problem: errors.New("unconfirmed")} }},
		"a partial listing": {8, 8, func(s scene, _ actor) { s.Upstreams[0].Unlisted = errors.New("not yet") }},
	} {
		firstRound := func(knows func(*snapshot.Snapshot) bool) (round uint64) {
			for round = 1; round < 20; round++ {
				s := scenes.New(noon())
				s.Round = round
				if c.change(s, s.Supervisor("orders", 4)); knows(s.Done()) {
					break
				}
			}
			return round
		}
		if settled, judged := firstRound(report.Settled), firstRound(report.Judged); settled != c.settled || judged != c.judged {
			t.Errorf("%s: settled in round %d and judged in %d, want %d and %d", name, settled, judged, c.settled, c.judged)
		}
	}
}
