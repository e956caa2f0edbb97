package preflight

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func TestJudge(t *testing.T) {
	type actor = scenes.Actor
	set := func(change func(*snapshot.Partition)) scenes.Change {
		return func(p *snapshot.Partition, _ snapshot.Instant) { change(p) }
	}
	unsure := set(func(p *snapshot.Partition) { p.Marks |= snapshot.HeadroomUnknown })
	noHeadroom := set(func(p *snapshot.Partition) { p.Headroom = snapshot.Absent })
	for name, test := range map[string]struct {
		set          func(actor)
		answer       Answer
		why, setting string
		pending      bool
	}{
		"caught up":     {set: func(actor) {}, answer: Safe},
		"just in time":  {set: func(a actor) { a.All(scenes.Behind(9, 70*time.Hour)) }, answer: Safe},
		"kept for ever": {set: func(a actor) { a.All(scenes.Behind(9, 900*time.Hour), noHeadroom).Retention.Time = 0 }, answer: Safe},
		"one partition is too far behind": {
			func(a actor) { a.Every(4, 3, scenes.Behind(9, 71*time.Hour)) }, Loses, "partition 3: its headroom is 1h", "retention.ms=291600000", false,
		},
		"caught up on a short retention": {
			func(a actor) {
				a.All(set(func(p *snapshot.Partition) { p.Headroom = 3600 })).Retention.Time = time.Hour
			},
			Loses, "for only 1h", "retention.ms=10800000", false,
		},
		"overdue but not deleted yet": {func(a actor) { a.All(scenes.Behind(9, 98*time.Hour)) }, Loses, "headroom is 0s", "retention.ms=396000000", false},
		"overdue, unpublished and undated": {
			func(a actor) { a.All(set(func(p *snapshot.Partition) { p.Replay, p.Headroom = p.Start, 0 })) }, Loses, "0s", "retention.ms=-1", false,
		},
		"a lower bound proves it": {func(a actor) { a.All(scenes.Behind(9, 71*time.Hour), noHeadroom, unsure) }, Loses, "1h", "retention.ms=-1", true},
		"a size limit as well": {
			func(a actor) { a.All(scenes.Behind(9, 71*time.Hour), unsure).Retention.Bytes = 1 << 30 }, Loses, "", "retention.ms=291600000,retention.bytes=-1", false,
		},
		"advice never shortens a retention": {
			func(a actor) { a.All(scenes.Behind(-9, 0), unsure).Retention.Bytes = 1 << 30 }, Loses, "", "retention.ms=259200000,retention.bytes=-1", false,
		},
		"ahead":                {func(a actor) { a.Every(4, 0, scenes.Behind(-9, 0)) }, Loses, "beyond the end", "", false},
		"a size limit":         {func(a actor) { a.All(unsure).Retention.Bytes = 1 << 30 }, Unknown, "retention.bytes", "", false},
		"a size limit at work": {func(a actor) { a.Retention.Bytes = 1 << 30 }, Unknown, "retention.bytes", "", false},
		"an emptied partition and a silent task": {func(a actor) {
			a.Every(4, 1, set(func(p *snapshot.Partition) {
				p.Position, p.Replay, p.Start = snapshot.NoOffset, snapshot.NoOffset, p.End
			}))
			a.Source, a.Supervisor = snapshot.SourceDruid, &snapshot.Supervisor{Unreachable: 1}
		}, Unknown, "partition 1: a task has not answered", "", true},
		"no right to retention": {func(a actor) { a.All(noHeadroom, unsure).Retention = snapshot.Retention{} }, Unknown, "DescribeConfigs", "", true},
		"undated":               {func(a actor) { a.All(scenes.Behind(9, time.Second), noHeadroom, unsure) }, Unknown, "age", "", true},
		"stale":                 {func(a actor) { a.Every(4, 2, scenes.Silent(time.Minute, errors.New("hung"))) }, Unknown, "partition 2: hung", "", true},
		"no commit":             {func(a actor) { a.Every(4, 2, scenes.Unread(snapshot.ErrNoPosition)) }, Unknown, "no commit", "", false},
		"no log start yet":      {func(a actor) { a.All(set(func(p *snapshot.Partition) { p.Start = snapshot.NoOffset })) }, Unknown, "log start", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenes.New(time.Now())
			test.set(s.Group("app", "orders", 4))
			r := Judge(s.Done(), 2*time.Hour)
			var setting string
			for _, remedy := range r.Remedies {
				setting += remedy.Setting
			}
			why := slices.Concat(r.Losing, r.Unknown, r.Safe)[0].Why
			if r.Answer != test.answer || !strings.Contains(why, test.why) || setting != test.setting || (r.Pending > 0) != test.pending {
				t.Errorf("got %s (%s), %q, %d pending", r.Answer, why, setting, r.Pending)
			}
		})
	}
}

func TestOneRemedyCoversATopicsSlowestConsumer(t *testing.T) {
	s := scenes.New(time.Now())
	s.Group("slow", "orders", 1).All(scenes.Behind(9, 65*time.Hour))
	s.Group("slower", "orders", 1).All(scenes.Behind(9, 70*time.Hour))
	s.Upstreams[0].Problem = errors.New("down")
	r := Judge(s.Done(), 10*time.Hour)
	if r.Answer != Loses || r.Losing[0].Consumer != "slower" || len(r.Remedies) != 1 || r.Remedies[0].Keeps() != "3d 16h" {
		t.Errorf("got %s, %+v", r.Answer, r.Remedies)
	}
}
