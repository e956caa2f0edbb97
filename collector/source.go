package collector

import (
	"context"

	"lag-exporter/snapshot"
)

// Source lists consumers, and the targets that hold their positions. The collector owns concurrency, timeouts and
// carrying, so a source neither retries nor repeats an old position. Every call returns soon after its context ends.
// Errors are classed with snapshot.Fault.
type Source interface {
	Kind() snapshot.Source
	// Upstream is the system that Discover calls.
	Upstream() snapshot.UpstreamID
	// Discover is called once a round, one call at a time. The round waits briefly for it, then reads the targets it
	// already knows. A listing that comes with an error is still used, as an incomplete one, and the upstream is down.
	Discover(ctx context.Context) (Listing, error)
}

// Listing is what a source knows now. The collector keeps it, so the source does not change it afterwards.
type Listing struct {
	Consumers []Consumer
	// Complete says that a consumer which is not listed does not exist. Otherwise such a consumer keeps its targets.
	Complete bool
	// Problem is a failure that left the upstream usable, such as one broker of three not answering.
	Problem error
	// Events are counted once for each time they are handed over. Only Name is needed in their ConsumerID.
	Events []snapshot.Event
}

// Consumer is a supervisor, group or spout as its source lists it.
type Consumer struct {
	Name string
	// Named consumers are listed even while they are missing, and are kept first under the partition cap.
	Named bool
	// Stream is what its positions are measured against, and the same value each round. If it is nil, Problem says why.
	Stream Stream
	// Problem, if set, makes the consumer unknown at once. It is for certain facts (missing, unmatched), not for failed calls.
	Problem error
	// Topics, if not nil, are all its topics: others are removed. If nil, topics come from the reports.
	Topics []string
	// Targets replace those of the last listing. Readings from a target that went are carried until another replaces them.
	Targets []Target
	// Facts is called when a snapshot is built, while reads may be running. It does not block. It may be nil.
	Facts func() snapshot.Facts
}

// Target is the unit of failure: one task, one group. Where targets overlap, the highest fresh position wins.
type Target struct {
	// ID is stable, and unique within the consumer. One read is in flight for each.
	ID string
	// Once limits the target to one read, straight after the listing that holds it: for a figure that is a position only
	// given what that listing saw.
	Once bool
	// Read asks for positions now. The collector stamps them when it returns, so it returns as soon as it has them.
	// An empty report without an error means "nothing to say": readings are carried and age.
	Read func(ctx context.Context) (Report, error)
}

// Report is one answer from a target.
type Report struct {
	// Positions are cheapest when those of a topic are adjacent.
	Positions []Position
	Shards    []ShardPosition
	// Complete says that the consumer has no other position, and no topic beside these and Assigned.
	Complete bool
	// Assigned, if not nil, are the topics that the members of a live group consume, with or without a commit.
	// Its other topics are marked as unassigned.
	Assigned []string
	// Events are as in a Listing.
	Events []snapshot.Event
}

// Position is the next offset that a consumer will read from a Kafka partition.
type Position struct {
	Topic     string
	Partition int32
	// Offset below 0 is no position.
	Offset int64
	// Unpublished counts the offsets before Offset that would be read again after a failure; below 0 if that is not known.
	Unpublished int64
	Holder      *snapshot.Holder
	// Err says that this one position could not be read. Its reading is carried.
	Err error
	// Metadata is what was committed beside the offset, for sources that wrap another.
	Metadata string
}

// ShardPosition is a consumer's place in a Kinesis shard.
type ShardPosition struct {
	Stream, Shard string
	// Sequence is the last record read, or one of Druid's markers.
	Sequence string
	// Unread says that Sequence is a start which may itself not have been read.
	Unread bool
	// Replay is the Sequence that reading would go on from after a failure, or empty if that is not known.
	Replay string
	Holder *snapshot.Holder
}
