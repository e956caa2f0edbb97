package kafka

import (
	"sync"
	"time"
)

const (
	smallestChunk, largestChunk = 128, 2048
	// partitionCost is a little over what one partition of a large chunk costs, here and at a quick broker.
	partitionCost = 40 * time.Microsecond
)

// chunkSizes say how many partitions to ask each leader for at once. librdkafka's work on a call is quadratic, so chunks
// are small, except where a round trip costs more than that. They are kept between rounds, since a slow broker leaves
// no time to find its size again.
type chunkSizes struct {
	mu       sync.Mutex
	byLeader map[int32]int
}

func (c *chunkSizes) size(leader int32) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(c.byLeader[leader], smallestChunk)
}

// adapt takes in a chunk that was answered. The size follows the round trip, but one slow reply at most doubles it.
func (c *chunkSizes) adapt(leader int32, partitions int, took time.Duration) {
	size := c.size(leader)
	roundTrip := took - time.Duration(partitions)*partitionCost
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byLeader == nil {
		c.byLeader = map[int32]int{}
	}
	c.byLeader[leader] = min(int(roundTrip/partitionCost), 2*size, largestChunk)
}
