package kafka

import (
	"testing"
	"time"
)

func TestChunksGrowForASlowLeaderAloneAndShrinkOnceItIsQuick(t *testing.T) {
	var chunks chunkSizes
	answer := func(leader int32, roundTrip time.Duration) {
		for range 6 {
			size := chunks.size(leader)
			chunks.adapt(leader, size, roundTrip+time.Duration(size)*partitionCost/2)
		}
	}
	answer(0, 400*time.Millisecond)
	answer(1, time.Millisecond)
	if slow, quick := chunks.size(0), chunks.size(1); slow != largestChunk || quick != smallestChunk {
		t.Errorf("got %d for the slow leader and %d for the quick one", slow, quick)
	}
	if answer(0, time.Millisecond); chunks.size(0) != smallestChunk {
		t.Errorf("got %d once it is quick", chunks.size(0))
	}
}
