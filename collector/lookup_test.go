package collector_test

import (
	"slices"
	"testing"
	"time"
)

// oldRecords makes the topic t, whose partitions each take two look-ups to date, and returns positions at their start.
func oldRecords(w *world, partitions int) []int64 {
	zeros := make([]int64, partitions)
	for _, p := range w.topic("t", zeros...) {
		p.append(1, time.Now().Add(-time.Hour))
	}
	return zeros
}

func TestAColdStartDatesALargeClusterInAFewRounds(t *testing.T) {
	inBubble(t, func(w *world) {
		const partitions = 40_000
		w.commit("g", "t", oldRecords(w, partitions)...)
		w.start()
		topic := w.after(4, "g")
		want(w, "bounds", topic.LowerBounds, 0)
		between(w, "lag", topic.MaxLagSeconds, 3600, 3700)
		want(w, "look-ups", w.queries[0], 2*partitions)
	})
}

func TestLaterLookupsKeepToTheirBudget(t *testing.T) {
	inBubble(t, func(w *world) {
		zeros := oldRecords(w, 10_000)
		w.start()
		w.rounds(20)
		w.commit("g", "t", zeros...)
		var asked []int
		for range 8 {
			before := w.queries[0]
			w.rounds(1)
			asked = append(asked, w.queries[0]-before)
		}
		want(w, "most look-ups in a round", slices.Max(asked), 4000)
		want(w, "bounds", w.after(1, "g").LowerBounds, 0)
	})
}

func TestASearchThatOutlastsItsRoundGoesOnOneStepAtATime(t *testing.T) {
	inBubble(t, func(w *world) {
		w.commit("g", "t", oldRecords(w, 20_000)...)
		w.brokers = [3]fault{{delay: 500 * time.Millisecond}, {delay: 501 * time.Millisecond}, {delay: 502 * time.Millisecond}}
		w.start()
		w.rounds(3)
		before, began := w.queries[0], time.Now()
		w.rounds(2)
		steps := int(time.Since(began) / w.brokers[2].delay)
		between(w, "look-ups", w.queries[0]-before, 500*(steps-1), 500*(steps+1))
	})
}
