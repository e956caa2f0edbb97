package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

const (
	noLeader int32 = -1
	// leaderNotKnown stands for a partition that Describe has not seen. librdkafka looks it up.
	leaderNotKnown int32 = -2

	// maxSplits bounds the search for the partitions that fail a chunk, since each failure also costs a metadata request.
	maxSplits = 64
)

type topicPartition struct {
	topic     string
	partition int32
}

// Offsets implements collector.Log.
func (c *cluster) Offsets(ctx context.Context, queries []collector.Query, answer func([]collector.Answer)) {
	var leaders sync.WaitGroup
	for leader, indexes := range c.byLeader(queries) {
		if leader == noLeader {
			answer(failAll(indexes, snapshot.Faultf(snapshot.Unreachable, "the partition has no leader")))
			continue
		}
		leaders.Go(func() { c.askLeader(ctx, leader, queries, indexes, answer) })
	}
	leaders.Wait()
}

func (c *cluster) byLeader(queries []collector.Query) map[int32][]int {
	indexes := map[int32][]int{}
	var leaders []int32
	for i, query := range queries {
		if i == 0 || query.Topic != queries[i-1].Topic {
			leaders = c.topicFacts(query.Topic).leaders
		}
		leader := leaderNotKnown
		if query.Partition >= 0 && int(query.Partition) < len(leaders) {
			leader = leaders[query.Partition]
		} else if query.Partition < 0 || !legalTopic.MatchString(query.Topic) {
			leader = noLeader
		}
		indexes[leader] = append(indexes[leader], i)
	}
	return indexes
}

// askLeader works through one leader's queries a chunk at a time, so that a hung broker holds one thread.
func (c *cluster) askLeader(ctx context.Context, leader int32, queries []collector.Query, indexes []int, answer func([]collector.Answer)) {
	lane, ask := c.main, boundOffsets
	if queries[0].At >= 0 {
		lane, ask = c.lookups, timeOffsets
	}
	// suspects are the halves of chunks that failed. They come last, so that they hold up no other.
	var suspects [][]int
	var chunk []int
	err := lane.use(ctx, func(ctx context.Context, h *handle) error {
		for splits := 0; len(indexes)+len(suspects) > 0; {
			if n := min(lane.chunks.size(leader), len(indexes)); n > 0 {
				chunk, indexes = indexes[:n], indexes[n:]
			} else {
				chunk, suspects = suspects[0], suspects[1:]
			}
			began := time.Now()
			answers, err := ask(ctx, h, queries, chunk)
			// Describe does not refresh this lane's leaders.
			if lane == c.lookups && (err != nil || anyFailed(answers)) {
				h.worn.Store(true)
			}
			switch {
			case err == nil:
				answer(answers)
				lane.chunks.adapt(leader, len(chunk), time.Since(began))
			case !isAboutAPartition(err):
				return err
			case len(chunk) == 1 || splits == maxSplits:
				answer(failAll(chunk, classify(err)))
			default:
				splits++
				suspects = append(suspects, chunk[:len(chunk)/2], chunk[len(chunk)/2:])
			}
		}
		return nil
	})
	if err != nil {
		if leader != leaderNotKnown {
			err = fmt.Errorf("broker %d: %w", leader, err)
		}
		answer(failAll(slices.Concat(append(suspects, chunk, indexes)...), err))
	}
}

// isAboutAPartition reports whether a call may have failed for just one of its partitions. Codes above 0 are the broker's.
func isAboutAPartition(err error) bool {
	return codeOf(err) > 0 || codeOf(err) == rd.ErrUnknownPartition
}

// boundOffsets reads starts, or else ends, under the handle's isolation.level. An error from the broker for one partition
// fails the whole call. ListOffsets would not, but costs twice the CPU and is not safe: see timeOffsets.
func boundOffsets(ctx context.Context, h *handle, queries []collector.Query, chunk []int) ([]collector.Answer, error) {
	asked := make([]rd.TopicPartition, len(chunk))
	for i, index := range chunk {
		query := &queries[index]
		if i > 0 && *asked[i-1].Topic == query.Topic {
			asked[i].Topic = asked[i-1].Topic
		} else {
			asked[i].Topic = new(query.Topic) // A copy, since the call may outlive the caller's slice.
		}
		asked[i].Partition, asked[i].Offset = query.Partition, rd.Offset(min(query.At, collector.AtEnd))
	}
	found, err := uninterruptible(ctx, h, func() ([]rd.TopicPartition, error) {
		return h.consumer.OffsetsForTimes(asked, int(timeLeft(ctx).Milliseconds()))
	})
	if err != nil {
		return nil, err
	}
	answers := make([]collector.Answer, len(chunk))
	for i, index := range chunk {
		answers[i] = toAnswer(index, found[i].Offset, found[i].Error)
	}
	return answers, nil
}

// lookUpTimeout is far beyond any context's, so that the wait is ended from Go.
const lookUpTimeout = time.Minute

// timeOffsets uses ListOffsets, the only call that gives timestamps. It looks up leaders on the caller's thread, and
// corrupts memory if its timeout or new metadata wakes that look-up meanwhile. So the timeout is long, and it is given
// only partitions whose leaders have just answered, for which the look-up waits for no metadata.
func timeOffsets(ctx context.Context, h *handle, queries []collector.Query, chunk []int) ([]collector.Answer, error) {
	answers, err := boundOffsets(ctx, h, queries, chunk)
	if err != nil {
		return nil, err
	}
	asked := make(map[rd.TopicPartition]rd.OffsetSpec, len(chunk))
	waiting := make(map[topicPartition]*collector.Answer, len(chunk))
	for i := range answers {
		if answer := &answers[i]; answer.Err == nil {
			query := &queries[answer.Query]
			asked[rd.TopicPartition{Topic: &query.Topic, Partition: query.Partition}] = rd.OffsetSpec(query.At)
			waiting[topicPartition{query.Topic, query.Partition}] = answer
			answer.Offset, answer.Err = snapshot.NoOffset, errNoOffset
		}
	}
	if len(asked) == 0 {
		return answers, nil
	}
	result, err := h.admin.ListOffsets(ctx, asked, rd.SetAdminRequestTimeout(lookUpTimeout))
	if err != nil {
		return nil, err
	}
	for key, info := range result.ResultInfos {
		if answer := waiting[topicPartition{*key.Topic, key.Partition}]; answer != nil {
			*answer = toAnswer(answer.Query, info.Offset, failure(info.Error))
			if answer.Timestamp = info.Timestamp; info.Offset == -1 && failure(info.Error) == nil {
				answer.Err = nil // No record is that late.
			}
		}
	}
	return answers, nil
}

var errNoOffset = &snapshot.Fault{Reason: snapshot.Timeout, Err: errors.New("the leader gave no offset")}

// toAnswer distrusts "no error": a leader that did not answer leaves its partitions with a negative offset and none.
func toAnswer(index int, offset rd.Offset, err error) collector.Answer {
	switch {
	case err != nil:
		return collector.Answer{Query: index, Offset: snapshot.NoOffset, Err: classify(err)}
	case offset < 0:
		return collector.Answer{Query: index, Offset: snapshot.NoOffset, Err: errNoOffset}
	}
	return collector.Answer{Query: index, Offset: int64(offset)}
}

func anyFailed(answers []collector.Answer) bool {
	for _, answer := range answers {
		if answer.Err != nil {
			return true
		}
	}
	return false
}

func failAll(indexes []int, err error) []collector.Answer {
	answers := make([]collector.Answer, len(indexes))
	for i, index := range indexes {
		answers[i] = collector.Answer{Query: index, Offset: snapshot.NoOffset, Err: err}
	}
	return answers
}
