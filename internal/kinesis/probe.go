package kinesis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

const (
	// readsPerSecond is a fifth of a shard's quota, and the pause that AWS asks for after throttling.
	readsPerSecond = 1
	// maxReads keeps a probe within the five seconds that a reading may take. The next probe goes on from there.
	maxReads = 4
	// keptPeriods is how many periods a cursor outlives its last use.
	keptPeriods = 5
)

var (
	errStillLooking = snapshot.Faultf(snapshot.Timeout, "only empty pages so far, short of the shard's tip; the next probe goes on from there")
	errNoTurn       = snapshot.Faultf(snapshot.Timeout, "no turn came in time: reads of a shard are paced to leave its quota to the ingestion")
	errMaybeRead    = errors.New("cannot tell whether the shard's last record was read: a task reports its start either way")
	errNoStart      = errors.New("cannot tell which records are unread: the task starts at the latest record and has read none yet")
)

type shardID struct{ stream, id string }

// shard is what the probes of one shard share, whichever consumers they are for.
type shard struct {
	// lastUsed is guarded by the region's mutex, and cursors by turn.
	lastUsed time.Time
	turn     *semaphore.Weighted
	reads    *rate.Limiter
	cursors  map[start]*cursor
}

// start is a place in a shard to look from.
type start struct {
	kind     types.ShardIteratorType
	sequence string
	// task is set for "latest" and "oldest", which are other records for a task that begins later.
	task string
}

// cursor is how far the search for the first record after a start has come. So a stuck consumer costs no call, a quiet
// shard costs one, and a run of empty pages is crossed only once.
type cursor struct {
	lastUsed time.Time
	iterator *string
	// firstUnread and ended are final.
	firstUnread time.Time
	ended       bool
	// passedStart says that the record at the start itself exists.
	passedStart bool
}

// Probe never takes "nothing found" for "nothing there": short of the shard's tip or end, it returns an error.
func (r *region) Probe(ctx context.Context, at collector.ShardPosition) (collector.Probe, error) {
	switch progressOf(at.Sequence) {
	case allRead:
		return collector.Probe{Finished: true}, nil
	case notAPosition:
		return collector.Probe{}, fmt.Errorf("%.140q is not a position in a shard", at.Sequence)
	}
	id := shardID{at.Stream, at.Shard}
	shard := r.shard(id)
	if err := shard.turn.Acquire(ctx, 1); err != nil {
		return collector.Probe{}, fault(err)
	}
	defer shard.turn.Release(1)
	maps.DeleteFunc(shard.cursors, func(_ start, c *cursor) bool { return time.Since(c.lastUsed) > keptPeriods*r.period })

	from := startOf(at)
	found, err := r.search(ctx, id, shard, from)
	if err != nil || !found.firstUnread.IsZero() {
		return collector.Probe{FirstUnread: found.firstUnread}, err
	}
	if found.passedStart {
		return collector.Probe{}, errMaybeRead
	}
	if from.kind == types.ShardIteratorTypeLatest && !found.ended {
		// Nothing has come since the first look, but the task began before that. Only an empty shard proves it caught up.
		oldest, err := r.search(ctx, id, shard, start{kind: types.ShardIteratorTypeTrimHorizon, task: from.task})
		if err != nil {
			return collector.Probe{}, err
		}
		if !oldest.firstUnread.IsZero() {
			return collector.Probe{}, errNoStart
		}
	}
	return collector.Probe{Finished: found.ended}, nil
}

func startOf(at collector.ShardPosition) start {
	var task string
	if at.Holder != nil {
		task = at.Holder.Name
	}
	switch {
	case at.Sequence == unreadTrimHorizon:
		return start{kind: types.ShardIteratorTypeTrimHorizon, task: task}
	case at.Sequence == unreadLatest:
		return start{kind: types.ShardIteratorTypeLatest, task: task}
	case at.Unread:
		return start{kind: types.ShardIteratorTypeAtSequenceNumber, sequence: at.Sequence}
	}
	return start{kind: types.ShardIteratorTypeAfterSequenceNumber, sequence: at.Sequence}
}

// search moves the cursor of a start on until it has a record, the shard's end or its tip.
func (r *region) search(ctx context.Context, id shardID, shard *shard, from start) (*cursor, error) {
	c := shard.cursors[from]
	if c == nil {
		c = &cursor{}
		shard.cursors[from] = c
	}
	c.lastUsed = time.Now()
	if c.ended || !c.firstUnread.IsZero() {
		return c, nil
	}
	var err error
	for range maxReads {
		if shard.reads.Wait(ctx) != nil {
			return c, cmp.Or(fault(err), errNoTurn)
		}
		switch err = r.read(ctx, id, from, c); {
		case err == nil:
			return c, nil
		case errors.Is(err, errStillLooking), throttled(err):
		case codeOf(err) == codeExpiredIterator:
			c.iterator = nil
		case codeOf(err) == codeNotFound:
			*c = cursor{lastUsed: c.lastUsed}
			err = r.confirmExpired(ctx, id)
			c.ended = err == nil
			return c, err
		default:
			if codeOf(err) != "" {
				c.iterator = nil // It may be what was refused.
			}
			return c, fault(err)
		}
	}
	return c, fault(err)
}

// read fetches one page of at most one record, and keeps only its arrival time.
func (r *region) read(ctx context.Context, id shardID, from start, c *cursor) error {
	if c.iterator == nil {
		input := &kinesis.GetShardIteratorInput{StreamName: &id.stream, ShardId: &id.id, ShardIteratorType: from.kind}
		if from.sequence != "" {
			input.StartingSequenceNumber = &from.sequence
		}
		reply, err := r.client.GetShardIterator(ctx, input)
		if err != nil {
			return err
		}
		if c.iterator = reply.ShardIterator; c.iterator == nil {
			return snapshot.Faultf(snapshot.BadReply, "the reply has no shard iterator")
		}
	}
	page, err := r.client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: c.iterator, Limit: aws.Int32(1)})
	if err != nil {
		return err
	}
	if page.Records == nil && page.NextShardIterator == nil && page.MillisBehindLatest == nil {
		return snapshot.Faultf(snapshot.BadReply, "the reply has no list of records") // It would pass for the shard's end.
	}
	for _, record := range page.Records {
		switch {
		case record.ApproximateArrivalTimestamp == nil:
			return snapshot.Faultf(snapshot.BadReply, "a record has no arrival time")
		case aws.ToString(record.SequenceNumber) == from.sequence:
			// It may have been read long ago, and its age would then be invented lag. The next record is unread for certain.
			c.passedStart = true
		default:
			c.firstUnread, c.iterator = *record.ApproximateArrivalTimestamp, nil
			return nil
		}
	}
	c.iterator, c.ended = page.NextShardIterator, page.NextShardIterator == nil
	if atTip := len(page.Records) == 0 && page.MillisBehindLatest != nil && *page.MillisBehindLatest == 0; atTip || c.ended {
		return nil
	}
	return errStillLooking
}

// confirmExpired returns nil if a shard that was not found has expired. Such a shard has left children, with higher ids.
func (r *region) confirmExpired(ctx context.Context, id shardID) error {
	shards, err := r.listShards(ctx, id.stream)
	if codeOf(err) == codeNotFound {
		return collector.ErrNoSuchTopic
	}
	if err != nil {
		return fault(err)
	}
	if _, listed := shards[id.id]; !listed {
		for other := range shards {
			if other > id.id {
				return nil
			}
		}
	}
	return fmt.Errorf("stream %q has no shard %q: it may have been created anew, or be in another account", id.stream, id.id)
}

func (r *region) shard(id shardID) *shard {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shards[id]
	if s == nil {
		s = &shard{turn: semaphore.NewWeighted(1), reads: rate.NewLimiter(r.readRate, 1), cursors: map[start]*cursor{}}
		r.shards[id] = s
	}
	s.lastUsed = time.Now()
	return s
}

// forgetUnused bounds memory while shards and streams come and go.
func (r *region) forgetUnused(now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.shards, func(_ shardID, s *shard) bool { return now.Sub(s.lastUsed) > keptPeriods*r.period })
	maps.DeleteFunc(r.summaries, func(_ string, s summary) bool { return now.Sub(s.at) > time.Hour })
}
