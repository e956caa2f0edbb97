package storm

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

// course is an offset or batch id at each second.
type course func(second int64) int64

func steady(second int64) int64 { return 10_000 + 50*second }

func fixed(value int64) course { return func(int64) int64 { return value } }

// until stands still from a moment on.
func (c course) until(end int64) course { return func(s int64) int64 { return c(min(s, end)) } }

// committed is what an auto-commit shows of a position.
func (c course) committed() course { return func(s int64) int64 { return c(s - (s+2)%5) } }

func (c course) plus(n int64) course { return func(s int64) int64 { return c(s) + n } }

// then changes course at a moment.
func (c course) then(at int64, next course) course {
	return func(s int64) int64 {
		if s < at {
			return c(s)
		}
		return next(s)
	}
}

func newTestDuplicates() *duplicates {
	return newDuplicates(config.Storm{FindDuplicates: true}, collector.Scope{}, slog.New(slog.DiscardHandler))
}

// play returns when the group's visibility changed: first to hidden, then back, and so on.
func play(t *testing.T, interval int64, groupFirst bool, batch, spout, group course) (changes []int64) {
	synctest.Test(t, func(*testing.T) {
		d := newTestDuplicates()
		for second := int64(0); second < 1200; second += interval {
			reads := []func(){
				func() { d.spoutRead("spout", batch(second), commits("orders", spout(second), 0)) },
				func() { d.groupRead("group", collector.Report{Positions: commits("orders", group(second), 0)}) },
			}
			if groupFirst {
				slices.Reverse(reads)
			}
			for _, read := range reads {
				read()
			}
			if hidden := d.of("group") != ""; hidden != (len(changes)%2 == 1) {
				changes = append(changes, second)
			}
			time.Sleep(time.Duration(interval) * time.Second)
		}
	})
	return changes
}

// The twins follow what Storm 2.8.3 was seen to do, and the others are made up.
func TestAGroupIsHiddenOnlyWhileItIsTheSpoutsTwin(t *testing.T) {
	const fault = 300
	running, busy, quiet := course(func(s int64) int64 { return 2 * s }), course(steady), fixed(100)
	slow := course(func(s int64) int64 { return s / 40 })
	replay := func(s int64) int64 { return steady(fault) + min(s-fault, 500)*(s/20%2) }
	resumed := busy.until(fault).then(800, busy.plus(-20_000))
	redeployed := busy.then(fault, busy.plus(-20_000))
	const twin, neverHidden, shownAfterFault = 1, 0, 2
	for name, c := range map[string]struct {
		batch, spout, group course
		changes             int
	}{
		"twin on a quiet topic":         {running, quiet, quiet, twin},
		"twin under traffic":            {running, busy, busy.committed(), twin},
		"twin with batches pending":     {running, busy, busy.plus(400).committed(), twin},
		"twin of a slow spout":          {slow, func(s int64) int64 { return 500 * slow(s) }, func(s int64) int64 { return 500 * slow(max(s-20, 0)) }, twin},
		"twin of a crashed spout":       {running.until(fault), busy.until(fault), busy.committed().until(fault), twin},
		"twin that commits as it ends":  {running.until(fault), busy.until(fault), busy.committed().until(fault).then(fault+30, fixed(steady(fault)+500)), twin},
		"twin that replays a batch":     {running.until(fault), busy.until(fault), busy.committed().then(fault, replay), twin},
		"twin of a spout that resumes":  {running.until(fault).then(800, running), resumed, busy.committed().until(fault).then(805, resumed.committed()), twin},
		"twin deployed from the start":  {running, redeployed, redeployed.committed(), twin},
		"dead group":                    {running, busy, fixed(50), neverHidden},
		"dead group beside a dead one":  {fixed(7), quiet, fixed(99), neverHidden},
		"group that passes a dead one":  {fixed(7), fixed(10_101), busy, neverHidden},
		"group that is minutes behind":  {running, busy, busy.plus(-20_000), neverHidden},
		"group that is minutes ahead":   {running, busy.plus(-20_000), busy, neverHidden},
		"group that stalls":             {running, busy, busy.until(fault), shownAfterFault},
		"group that stalls and is back": {running, busy, busy.until(fault).then(700, busy), shownAfterFault},
		"group that misses one record":  {running, quiet.then(fault, fixed(101)), quiet, shownAfterFault},
		"group that outlives the spout": {running.until(fault), busy.until(fault), busy, shownAfterFault},
		"group that jumps past the end": {running, quiet, quiet.then(fault, fixed(9000)), shownAfterFault},
		"group that rewinds":            {running, quiet, quiet.then(fault, fixed(0)), shownAfterFault},
	} {
		for _, interval := range []int64{1, 15, 60} {
			t.Run(fmt.Sprintf("%s/every %ds", name, interval), func(t *testing.T) {
				for _, groupFirst := range []bool{false, true} {
					changes := play(t, interval, groupFirst, c.batch, c.spout, c.group)
					if len(changes) != c.changes {
						t.Fatalf("its visibility changed at %v s; want %d changes", changes, c.changes)
					}
					if len(changes) > 0 && changes[0] > 10+2*interval {
						t.Errorf("hidden only after %d s", changes[0])
					}
					if len(changes) > 1 && (changes[1] < fault || changes[1] > fault+50+4*interval) {
						t.Errorf("shown at %d s, for a fault at %d s", changes[1], fault)
					}
				}
			})
		}
	}
}

func TestAGroupStandsInForASpoutThatCannotBeRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, level := newTestDuplicates(), commits("orders", 5)
		d.spoutRead("spout", 1, level)
		d.groupRead("group", collector.Report{Positions: level})
		for _, want := range []string{"spout", "spout", ""} {
			d.spoutUnread("spout")
			same(t, "the group's spout", d.of("group"), want)
			time.Sleep(unreadGrace * 2 / 3)
		}
		d.spoutRead("spout", 2, level)
		same(t, "the group's spout, once it is back", d.of("group"), "spout")
	})
}

func TestAGroupThatHadMembersIsNeverHidden(t *testing.T) {
	d, level := newTestDuplicates(), commits("orders", 5)
	d.spoutRead("spout", 1, level)
	for _, assigned := range [][]string{{"orders"}, nil} {
		d.groupRead("group", collector.Report{Positions: level, Assigned: assigned})
		same(t, "the group's spout", d.of("group"), "")
	}
}

func TestSpoutsThatShareAGroupOrATopic(t *testing.T) {
	d, orders, clicks := newTestDuplicates(), commits("orders", 5), commits("clicks", 9)
	d.spoutRead("a", 1, orders)
	d.spoutRead("b", 1, orders)
	d.spoutRead("c", 1, clicks)
	d.groupRead("of-a-and-c", collector.Report{Positions: slices.Concat(orders, clicks)})
	d.groupRead("of-b", collector.Report{Positions: orders})
	same(t, "spouts", []string{d.of("of-a-and-c"), d.of("of-b")}, []string{"a", "a"})
	d.groupRead("newcomer", collector.Report{Positions: orders})
	same(t, "spouts with one group too many", []string{d.of("of-a-and-c"), d.of("of-b"), d.of("newcomer")}, []string{"a", "a", ""})
}
