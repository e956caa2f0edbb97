package collector_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

func seconds(d time.Duration) snapshot.Seconds { return snapshot.SecondsOf(d) }

func TestLagInSecondsAfterAColdStart(t *testing.T) {
	steady := func(p *memoryPartition) {
		for age := 48 * time.Hour; age > 0; age -= 30 * time.Second {
			p.append(1, time.Now().Add(-age))
		}
	}
	bursts := func(ages ...time.Duration) func(*memoryPartition) {
		return func(p *memoryPartition) {
			for _, age := range ages {
				for i := range 200 {
					p.append(10, time.Now().Add(-age+time.Duration(i)*time.Millisecond))
				}
			}
		}
	}
	compacted := func(keep func(offset int64) bool) func(*memoryPartition) {
		return func(p *memoryPartition) {
			steady(p)
			p.records = slices.DeleteFunc(p.records, func(r record) bool { return !keep(r.offset) })
		}
	}
	for name, fill := range map[string]func(*memoryPartition){
		"steady":              steady,
		"bursty":              bursts(30*time.Hour, 5*time.Hour, 10*time.Minute),
		"idle then burst":     bursts(6*24*time.Hour, 2*time.Minute, time.Minute),
		"compacted, sparse":   compacted(func(offset int64) bool { return offset%1500 == 0 || offset > 5700 }),
		"compacted, old gone": compacted(func(offset int64) bool { return offset > 5000 }),
		"compacted, bursty":   bursts(30*time.Hour, 5*time.Hour, 10*time.Minute),
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(w *world) {
				p := w.topic("t", 0)[0]
				w.topics["t"].retention.Compacted = name[0] == 'c'
				fill(p)
				offsets := []int64{0, 1, 1000, 1999, 2000, 3333, 5750}
				for _, offset := range offsets {
					w.commit(fmt.Sprint(offset), "t", offset)
				}
				w.start()
				for round := 1; round <= 4; round++ {
					snap := w.rounds(1)
					for _, offset := range offsets {
						got := find(snap, fmt.Sprint(offset)).Topics[0].Partitions[0]
						first := p.records[slices.IndexFunc(p.records, func(r record) bool { return r.offset >= offset })]
						truth := seconds(snap.At.Sub(first.stamp))
						allowed := max(seconds(interval), truth/20)
						if round == 1 {
							want(w, "marked as a bound", got.Marks.Has(snapshot.LowerBound), true)
							between(w, "the bound", got.LagSeconds, 0, truth)
						} else if round == 4 && (offset != 1999 || name != "compacted, bursty") {
							between(w, fmt.Sprint("lag at ", offset), got.LagSeconds, truth-allowed, truth+allowed)
						} else if round == 4 {
							// The last millisecond of a burst cannot be told from records that were compacted away.
							want(w, "marked as a bound", got.Marks.Has(snapshot.LowerBound), true)
						}
					}
				}
				w.rounds(5)
				asked := w.queries[0]
				w.rounds(50)
				want(w, "look-ups once resolved", w.queries[0]-asked, 0)
			})
		})
	}
}

func TestLagInSecondsFromWatchingAlone(t *testing.T) {
	inBubble(t, func(w *world) {
		p := w.topic("t", 100)[0]
		w.commit("stuck", "t", 100)
		w.commit("old", "t", 50)
		w.start(func(o *collector.Options) { o.TimestampLookups = false })
		began := time.Now()
		want(w, "caught up on an idle topic", w.after(400, "stuck").MaxLagSeconds, 0)
		burst := time.Now()
		p.end += 1_000_000
		for range 500 {
			snap := w.rounds(1)
			truth := seconds(snap.At.Sub(burst))
			stuck := find(snap, "stuck").Topics[0]
			between(w, "lag", stuck.MaxLagSeconds, truth-seconds(interval), truth)
			between(w, "stall", stuck.Stalled, truth-seconds(interval), truth)
			want(w, "bounds", stuck.LowerBounds, 0)
		}
		old := w.after(1, "old")
		want(w, "a position older than the history", old.MaxLagSeconds, seconds(time.Since(began)))
		want(w, "bounds", old.LowerBounds, 1)
		want(w, "look-ups", w.queries[0], 0)
	})
}

func TestAConsumerThatTrailsSteadily(t *testing.T) {
	inBubble(t, func(w *world) {
		w.busyTopic(1)
		w.follow("s", "a", 0, 600_000)
		w.start(func(o *collector.Options) { o.TimestampLookups = false })
		w.rounds(45)
		for range 100 {
			topic := w.after(1, "s")
			between(w, "lag", topic.MaxLagSeconds, 599, 601)
			want(w, "stall and bounds", float32(topic.Stalled)+float32(topic.LowerBounds), 0)
		}
	})
}

func TestStampsFromTheFutureLeaveTheBound(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 0)[0].append(100, time.Now().Add(24*time.Hour))
		w.commit("g", "t", 50)
		began := time.Now()
		w.start()
		topic := w.after(10, "g")
		want(w, "lag", topic.MaxLagSeconds, seconds(time.Since(began)))
		want(w, "bounds", topic.LowerBounds, 1)
		between(w, "look-ups", w.queries[0], 1, 2)
	})
}

func TestAStallCountsOnlyOnFreshReadings(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		g := w.commit("g", "t", 50)
		w.start()
		between(w, "stall", w.after(10, "g").Stalled, 100, 135)
		g.err = errDown
		want(w, "stall while stale", w.after(5, "g").Stalled, snapshot.Absent)
		g.err = nil
		w.commit("g", "t", 51)
		want(w, "stall after a move", w.after(1, "g").Stalled, 0)
	})
}

func TestTrailingMarkersAreNoLag(t *testing.T) {
	inBubble(t, func(w *world) {
		partitions := w.topic("t", 101, 101)
		w.topics["t"].retention.Time = time.Hour
		partitions[0].markersFrom = 100
		w.task("s", "a", "t", 100, 100, 100)
		w.start()
		topic := w.after(400, "s")
		markers, records := topic.Partitions[0], topic.Partitions[1]
		want(w, "lag, seconds and stall", float32(markers.Lag())+float32(markers.LagSeconds+markers.Stalled), 0)
		want(w, "headroom", markers.Headroom, 3600)
		want(w, "a real record's lag", records.Lag(), 1)
		between(w, "a real record's stall", records.Stalled, 5900, 6000)
		want(w, "looks", w.gapChecks[100], 2)

		partitions[0].start = 101
		want(w, "lost when the marker expires", w.after(2, "s").Lost, 0)
		partitions[0].append(5, time.Now())
		partitions[0].markersFrom = 0
		markers = w.after(2, "s").Partitions[0]
		want(w, "lag of new records", markers.Lag(), 5)
		between(w, "their age", markers.LagSeconds, 15, 30)
	})
}

func TestWithoutTheReadACLASmallStillGapIsUnverified(t *testing.T) {
	inBubble(t, func(w *world) {
		partitions := w.topic("t", 101, 101, 50_100)
		w.readDenied = true
		w.commit("g", "t", 100, 100, 100)
		w.start()
		snap := w.rounds(40)
		topic := find(snap, "g").Topics[0]
		want(w, "looks", w.gapChecks[100], 1)
		want(w, "upstream", upstream(snap, snapshot.Kafka).Problem, nil)
		want(w, "lag and unverified", [2]int64{topic.Lag, int64(topic.Unverified)}, [2]int64{50_002, 2})
		want(w, "seconds and stall", topic.Partitions[0].LagSeconds+topic.Partitions[0].Stalled, 0)
		between(w, "stall of a real backlog", topic.Partitions[2].Stalled, 500, 600)

		partitions[0].end += 2
		between(w, "stall when the next records stay unread too", w.after(20, "g").Partitions[0].Stalled, 280, 300)
	})
}

func TestAMarkerThatExpiredBeforeTheStartIsNotLost(t *testing.T) {
	inBubble(t, func(w *world) {
		partitions := w.topic("t", 101, 102)
		partitions[0].start, partitions[1].start = 101, 102
		w.commit("g", "t", 100, 100)
		w.start()
		w.rounds(1)
		for range 5 {
			topic := w.after(1, "g")
			want(w, "lost", [2]int64{topic.Partitions[0].Lost(), topic.Partitions[1].Lost()}, [2]int64{0, 2})
			want(w, "unverified", topic.Unverified, 1)
		}
	})
}

func TestHeadroomIsNeverLate(t *testing.T) {
	for _, backdated := range []time.Duration{0, 40 * time.Minute} {
		inBubble(t, func(w *world) {
			p := w.topic("t", 0)[0]
			w.topics["t"].retention.Time = time.Hour
			w.commit("g", "t", 0)
			w.start()
			want(w, "caught up", w.after(5, "g").Headroom, 3600)
			stamp := time.Now().Add(-backdated)
			p.append(10, stamp)
			w.rounds(5)
			for range 260 {
				headroom := w.after(1, "g").Headroom
				untilNextRound := seconds(time.Until(stamp.Add(time.Hour)) - interval)
				between(w, "headroom", headroom, untilNextRound-max(seconds(2*interval), seconds(backdated)/20), untilNextRound)
			}
		})
	}
}

func TestHeadroomCountsFromTheReplayPosition(t *testing.T) {
	inBubble(t, func(w *world) {
		p := w.topic("t", 0)[0]
		w.topics["t"].retention.Time = 2 * time.Hour
		p.append(100, time.Now().Add(-time.Hour))
		p.append(100, time.Now().Add(-time.Minute))
		w.task("s", "a", "t", 50, 200)
		w.start()
		topic := w.after(4, "s")
		want(w, "lag", topic.MaxLagSeconds, 0)
		between(w, "headroom", topic.Headroom, 3380, 3600)
		w.task("s", "a", "t", 200, 200)
		want(w, "headroom once published", w.after(1, "s").Headroom, 7200)
	})
}

func TestHeadroomBySize(t *testing.T) {
	inBubble(t, func(w *world) {
		w.busyTopic(1)
		p := w.topics["t"].partitions[0]
		w.topics["t"].retention = snapshot.Retention{Known: true, Bytes: 1 << 30, Time: 7 * 24 * time.Hour}
		w.follow("s", "a", 0, 10_000)
		w.start(func(o *collector.Options) { o.TimestampLookups = false })
		topic := w.after(6, "s")
		want(w, "marked before the start has moved", topic.HeadroomUnknown, 1)
		between(w, "the time part", topic.Headroom, 604_700, 604_800)
		p.start = p.endNow() - 610_000
		topic = w.after(2, "s")
		want(w, "marked", topic.HeadroomUnknown, 0)
		between(w, "headroom", topic.Headroom, 580, 600)
	})
}

func TestNoHeadroomWhereNothingDeletes(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.topics["t"].retention.Compacted = true
		w.commit("g", "t", 1)
		w.start()
		topic := w.after(4, "g")
		want(w, "headroom", topic.Headroom, snapshot.Absent)
		want(w, "marked", topic.HeadroomUnknown, 0)
	})
}

func TestMemoryIsFlatOverAWeekWithEveryConsumerStuck(t *testing.T) {
	inBubble(t, func(w *world) {
		const partitions = 200
		w.busyTopic(partitions)
		w.commit("g", "t", slices.Repeat([]int64{1_000_000}, partitions)...)
		w.start(func(o *collector.Options) { o.Interval, o.MaxAge = 5*time.Minute, time.Hour })
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		w.rounds(10)
		before := heap()
		between(w, "lag", w.after(7*24*12, "g").MaxLagSeconds, 604_800, 610_000)
		between(w, "growth in bytes a partition", (heap()-before)/partitions, -1000, 500)
	})
}
