package collector

import (
	"math"
	"slices"
	"strings"

	"lag-exporter/snapshot"
)

// feed is one consumer on one topic.
type feed struct {
	consumer *consumer
	topic    *topic
	// rows are indexed by partition. A Kinesis stream has shards instead.
	rows       []row
	shards     map[string]*shard
	counters   snapshot.Counters
	trend      [snapshot.TrendLength]float32
	unassigned bool
	// reported is when a report last named the topic.
	reported tick
}

// feed finds or adds a topic of the consumer. It is nil for a topic that is not covered.
func (c *Collector) feed(k *consumer, name string) *feed {
	i, found := slices.BinarySearchFunc(k.feeds, name, func(f *feed, name string) int { return strings.Compare(f.topic.name, name) })
	if found {
		return k.feeds[i]
	}
	if k.dropped || !c.Scope.Topic(name) || !k.mayHave(name) {
		return nil
	}
	f := &feed{consumer: k, topic: k.stream.topic(name)}
	for i := range f.trend {
		f.trend[i] = float32(math.NaN())
	}
	f.topic.feeds = append(f.topic.feeds, f)
	k.feeds = slices.Insert(k.feeds, i, f)
	if !c.grow(f, f.topic.count) {
		return nil
	}
	return f
}

// grow gives the feed at least n rows. It is false if the cap drops the consumer instead.
func (c *Collector) grow(f *feed, n int) bool {
	more := n - len(f.rows)
	if more <= 0 {
		return true
	}
	// Who stays is decided when the snapshot is built. Until then this only bounds memory.
	if c.rows+more > 2*c.MaxPartitions {
		c.drop(f.consumer, f.consumer.size()+more)
		return false
	}
	c.rows += more
	f.rows = append(f.rows, make([]row, more)...)
	f.topic.grow(n)
	return true
}

func (c *Collector) shrink(f *feed, n int) {
	if n < len(f.rows) {
		c.rows -= len(f.rows) - n
		f.rows = slices.Clone(f.rows[:n])
	}
}

func none(*feed) bool { return false }

// keepFeeds removes the consumer's other topics.
func (c *Collector) keepFeeds(k *consumer, keep func(*feed) bool) {
	k.feeds = slices.DeleteFunc(k.feeds, func(f *feed) bool {
		if keep(f) {
			return false
		}
		c.shrink(f, 0)
		f.shards = nil
		f.topic.feeds = slices.DeleteFunc(f.topic.feeds, func(other *feed) bool { return other == f })
		return true
	})
}
