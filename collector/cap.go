package collector

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

var errDropped = errors.New("left out because LAG_MAX_PARTITIONS is reached")

const (
	// activeFor is how long a group without members counts as active after it last moved.
	activeFor = 24 * time.Hour
	// A dropped consumer is read once in this many rounds, to learn whether it has come to life.
	droppedReadEvery = 10
)

// admission is a consumer's standing under the partition cap.
type admission struct {
	dropped bool
	// wanted is the least number of rows that a dropped consumer needs.
	wanted int
	// offsetSum is the sum of its positions when it was last read while dropped.
	offsetSum int64
}

func (k *consumer) size() int {
	if k.dropped {
		return k.wanted
	}
	n := 0
	for _, f := range k.feeds {
		n += len(f.rows) + len(f.shards)
	}
	return n
}

func (c *Collector) drop(k *consumer, wanted int) {
	c.keepFeeds(k, none)
	k.admission = admission{dropped: true, wanted: wanted}
}

// glance notes the size and movement of a dropped consumer.
func (k *consumer) glance(report Report, at snapshot.Instant) {
	var sum int64
	for _, p := range report.Positions {
		sum += p.Offset
	}
	if k.offsetSum != 0 && sum != k.offsetSum {
		k.movedAt = at
	}
	k.offsetSum, k.wanted = sum, max(k.wanted, len(report.Positions))
}

// admit applies the cap to whole consumers, since part of one would give a wrong total. It returns the rows left out.
func (c *Collector) admit(now snapshot.Instant) (dropped int) {
	var all []*consumer
	total, anyDropped := 0, false
	for _, s := range c.sources {
		for _, k := range s.consumers {
			all, total, anyDropped = append(all, k), total+k.size(), anyDropped || k.dropped
		}
	}
	if total <= c.MaxPartitions && !anyDropped {
		return 0
	}
	ranks := make(map[*consumer]int, len(all))
	for _, k := range all {
		ranks[k] = k.rank(now)
	}
	slices.SortFunc(all, func(a, b *consumer) int { return cmp.Or(ranks[a]-ranks[b], cmp.Compare(a.Name, b.Name)) })
	room := c.MaxPartitions
	for _, k := range all {
		size := k.size()
		if size <= room {
			room -= size
			k.dropped = false
			continue
		}
		dropped += size
		if !k.dropped {
			c.drop(k, size)
		}
	}
	return dropped
}

// rank is lower for those that are kept first: named, then active, and among equals whoever is in, so that series are stable.
func (k *consumer) rank(now snapshot.Instant) int {
	rank := 4
	if k.Named {
		rank = 0
	} else if k.source.Kind() != snapshot.SourceGroup || k.facts().Members > 0 || now.Since(k.movedAt) < activeFor {
		rank = 2
	}
	if k.dropped {
		rank++
	}
	return rank
}
