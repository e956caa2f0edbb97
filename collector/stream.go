package collector

import (
	"context"
	"errors"
	"time"

	"lag-exporter/snapshot"
)

// Stream is a cluster that positions are measured against. It is also a Log or a Prober, and is comparable (a pointer).
// Calls run concurrently, are bounded by their context, and return soon after it ends. Errors are classed with snapshot.Fault.
type Stream interface {
	Upstream() snapshot.UpstreamID
	// Describe reads fresh metadata. It is called every round: for new topics, topics with trouble, and a share of the
	// rest, which may be none; it is then a check that the cluster answers. One call runs at a time.
	Describe(ctx context.Context, topics []string) ([]Topic, error)
}

// ErrNoSuchTopic is a Topic's Err when the cluster says for certain that it does not exist.
var ErrNoSuchTopic = errors.New("the topic does not exist")

// Topic is the metadata of a Kafka topic or Kinesis stream.
type Topic struct {
	Name string
	// Err leaves the other fields unset.
	Err error
	// ID changes when the topic is created anew. It is empty where the cluster has none.
	ID string
	// Leaders has a broker id, or -1, for each partition of a Kafka topic.
	Leaders []int32
	// Shards maps each shard of a Kinesis stream to whether it is still open.
	Shards    map[string]bool
	Retention snapshot.Retention
}

// Log is a Stream with offsets: Kafka.
type Log interface {
	Stream
	// Offsets asks the leaders at once, and calls answer as each one replies, so that a hung broker delays only its own
	// partitions. answer may be called concurrently, keeps the slice, and is not called after Offsets returns.
	// A partition appears once in queries, with those of a topic adjacent. A query left unanswered counts as timed out.
	Offsets(ctx context.Context, queries []Query, answer func([]Answer))
	// OnlyMarkers reports whether [from, to) holds nothing that a read_committed consumer would be given, and no open
	// transaction. A fault with the reason Authorization stops the collector from asking about that topic again.
	OnlyMarkers(ctx context.Context, topic string, partition int32, from, to int64) (bool, error)
}

// The two values of Query.At that are not times. They are Kafka's own.
const (
	AtEnd   int64 = -1
	AtStart int64 = -2
)

// Query asks for one offset. The queries of one call are all AtEnd, all AtStart or all times.
type Query struct {
	Topic     string
	Partition int32
	// At is AtEnd for the high watermark, AtStart for the log start, or a time in Unix milliseconds for the first record
	// stamped then or later.
	At int64
}

// Answer is the reply to one Query.
type Answer struct {
	// Query is its index among the queries.
	Query int
	// Offset is at least 0, except that it is snapshot.NoOffset when no record is as late as the time asked for.
	Offset int64
	// Timestamp is the record's, in Unix milliseconds, for a query by time.
	Timestamp int64
	Err       error
}

// Prober is a Stream that is measured in time: Kinesis.
type Prober interface {
	Stream
	// Period is the least time between two probes of one consumer's shard.
	Period() time.Duration
	// Compare orders two values of ShardPosition.Sequence, so that the highest replica is the one probed.
	Compare(a, b string) int
	Probe(ctx context.Context, at ShardPosition) (Probe, error)
}

// Probe is what lies after a ShardPosition.
type Probe struct {
	// FirstUnread is when the first unread record arrived. It is zero when there is none.
	FirstUnread time.Time
	// Finished says that the shard is closed and fully read, or expired: its row goes.
	Finished bool
}
