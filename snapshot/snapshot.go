// Package snapshot holds what one round learned, and the arithmetic that turns offsets into lag.
// It has no I/O, clock, goroutine or lock.
package snapshot

import (
	"strconv"
	"time"
)

// Snapshot is the result of one round. Nothing in it changes after it is published.
type Snapshot struct {
	// Round counts from 1. The empty snapshot that is served before the first round has 0.
	Round         uint64
	At            time.Time
	Interval      time.Duration
	RoundDuration time.Duration
	// Consumers are sorted by source, cluster and name.
	Consumers []Consumer
	Upstreams []Upstream
	// Events are the latest anomalies and task failures, oldest first.
	Events []Event
	// DroppedPartitions is a lower bound on the consumer-partitions that the cap left out.
	DroppedPartitions int
}

// Source is the kind of system that holds a consumer's positions.
type Source string

// The values of the source label.
const (
	SourceDruid     Source = "druid"
	SourceGroup     Source = "group"
	SourceZooKeeper Source = "zookeeper"
)

// UnknownCluster labels a consumer that could not be matched to a stream cluster.
const UnknownCluster = "unknown"

// ConsumerID names a consumer. Name holds the upstream's own bytes, which need not be UTF-8.
type ConsumerID struct {
	Source  Source
	Name    string
	Cluster string
}

// Consumer is one supervisor, group or spout.
type Consumer struct {
	ConsumerID
	Facts
	// Named consumers were listed by the operator as ones that must exist.
	Named bool
	// Topics are sorted by name. A consumer whose topics are not known has one, with no name and no partitions.
	Topics []Topic
	// Failures counts the Druid tasks that failed since the exporter started.
	Failures [FailureKinds]uint64
}

// Facts describe a consumer. None of them is ever a label of a lag series.
type Facts struct {
	// State is the source's own word for it, such as RUNNING or Empty.
	State      string
	Datasource string
	Topology   string
	// Members is the size of a group; it means nothing unless HasMembers is set.
	Members    int
	HasMembers bool
	// Missing marks a named consumer that its source says does not exist.
	Missing bool
	// DuplicateOf names the consumer that already stands for this one. A duplicate is read but not published.
	DuplicateOf string
	// Supervisor is nil for other sources, and until Druid has reported a state.
	Supervisor *Supervisor
}

// Supervisor holds the facts that only Druid has.
type Supervisor struct {
	Healthy   bool
	Suspended bool
	// TopicPattern is the spec's regular expression, for a supervisor that has one instead of a topic.
	TopicPattern string
	// Starting, Reading, Publishing and Unreachable count its running tasks; each task is in one of them.
	Starting, Reading, Publishing, Unreachable int
	// CachedTasks counts the tasks that are read only through the supervisor's cache.
	CachedTasks int
	// ReplicaSpread is the widest gap between two replicas on one partition, in records.
	ReplicaSpread int64
	// PublishingSince is when the longest publish under way began; zero if there is none.
	PublishingSince time.Time
}

// Topic is one consumer's view of one Kafka topic or Kinesis stream.
type Topic struct {
	Name string
	// Partitions are in order. There are none while Problem hides even their number.
	Partitions []Partition
	Totals
	Counters
	// Problem is why nothing is known about the topic, or the first problem among its partitions.
	Problem error
	// Via is where its positions come from. Where partitions differ, it is the least direct way.
	Via Via
	// Unassigned marks a topic that a group with members has stopped consuming.
	Unassigned bool
	Retention  Retention
	// Trend is the lag of the last rounds, oldest first: records, or seconds for Kinesis. NaN is unknown.
	Trend [TrendLength]float32
}

// TrendLength is the number of rounds in a Trend.
const TrendLength = 20

// Counters run from the moment the exporter first saw the consumer on the topic.
type Counters struct {
	// Consumed is forward movement of the positions, and Produced that of the ends.
	Consumed, Produced int64
	// Skipped counts offsets stepped over unread.
	Skipped   int64
	Anomalies [AnomalyKinds]uint32
}

// Retention is what deletes a topic's records. Both limits are 0 for a topic that is only compacted, or kept for ever.
type Retention struct {
	Known     bool
	Compacted bool
	Time      time.Duration
	// Bytes is the limit for each partition.
	Bytes int64
}

// Via says where a position came from. Later values are less direct.
type Via uint8

// The places that a position can come from.
const (
	ViaNothing Via = iota
	ViaCommit
	ViaZooKeeper
	ViaTask
	ViaStore
	ViaCache
)

func (v Via) String() string {
	return [...]string{"none", "commit", "zookeeper", "task", "store", "cache"}[v]
}

// Holder is whoever reported a position. Positions share one, so it never changes once handed over.
type Holder struct {
	// Name is the task id or group member, if there is one.
	Name string
	Via  Via
	// Run changes when a consumer is deployed anew and may start where it likes, as a Storm topology id does.
	Run string
	// Period is the holder's own refresh period, where that is slower than a round. Its readings stay fresh that much longer.
	Period time.Duration
}

// Instant is a time in Unix nanoseconds, a third the size of a time.Time. Zero means never.
type Instant int64

// At converts a time.
func At(t time.Time) Instant { return Instant(t.UnixNano()) }

// Time converts back.
func (i Instant) Time() time.Time { return time.Unix(0, int64(i)) }

// Add moves the instant by d.
func (i Instant) Add(d time.Duration) Instant { return i + Instant(d) }

// Since is the time from earlier to i, and 0 if the clock stepped back between them.
func (i Instant) Since(earlier Instant) time.Duration { return time.Duration(max(i-earlier, 0)) }

// Partition is one consumer on one partition or shard.
type Partition struct {
	// Reading is the last pair. It stays for the page even when State says that its lag is withdrawn.
	Reading
	Holder *Holder
	// Rare is nil for a healthy Kafka partition, of which a snapshot may hold half a million.
	Rare *Rare
	// LagSeconds is the age of the oldest unread record, and Stalled how long the position has stood behind.
	// Headroom is the time until the first record that is not safe yet may be deleted.
	LagSeconds, Stalled, Headroom Seconds
	ID                            int32
	// Leader is the broker id, or -1.
	Leader int32
	State  State
	Marks  Marks
}

// Rare is what few partitions have.
type Rare struct {
	// Shard is set for Kinesis, which has no offsets.
	Shard *Shard
	// Problem is why the last attempt brought no reading.
	Problem error
	// LatestEnd is the newest end, which is still read while the consumer is silent. With a position that is not fresh it
	// bounds how far behind the consumer could be at LatestEndAt.
	LatestEnd   int64
	LatestEndAt Instant
}

// Shard is nil for a Kafka partition.
func (p *Partition) Shard() *Shard {
	if p.Rare == nil {
		return nil
	}
	return p.Rare.Shard
}

// Problem is nil if the last attempt brought a reading.
func (p *Partition) Problem() error {
	if p.Rare == nil {
		return nil
	}
	return p.Rare.Problem
}

// Shard is a position in a Kinesis shard.
type Shard struct {
	ID       string
	Sequence string
}

// Label is the value of the partition label.
func (p *Partition) Label() string {
	if shard := p.Shard(); shard != nil {
		return shard.ID
	}
	return strconv.Itoa(int(p.ID))
}

// State is how far a partition's lag can be trusted.
type State uint8

// A partition is Unknown when it has no lag, and Stale when its reading is older than three intervals.
const (
	Unknown State = iota
	Fresh
	Stale
)

func (s State) String() string { return [...]string{"unknown", "fresh", "stale"}[s] }

// Marks qualify a partition's figures.
type Marks uint8

// The marks.
const (
	// LowerBound: LagSeconds is proven to be at least this, and may be more.
	LowerBound Marks = 1 << iota
	// Unverified: the lag may be only transaction markers, which cannot be checked without the Read ACL.
	Unverified
	// HeadroomUnknown: a limit could delete records sooner than Headroom says, or Headroom is absent for want of facts.
	HeadroomUnknown
)

// Has reports whether mark is set.
func (m Marks) Has(mark Marks) bool { return m&mark != 0 }

// Seconds is a duration that may be absent.
type Seconds float32

// Absent stands for a duration that is not known or does not apply.
const Absent Seconds = -1

// SecondsOf converts a duration, which stops at 0.
func SecondsOf(d time.Duration) Seconds { return Seconds(max(d, 0).Seconds()) }

// Get returns the value to the millisecond, and whether there is one.
func (s Seconds) Get() (float64, bool) {
	return float64(int64(float64(s)*1000+0.5)) / 1000, s >= 0
}
