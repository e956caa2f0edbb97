package kafka

import (
	"context"
	"errors"
	"fmt"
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

	// librdkafka's work on a call is quadratic, so chunks are small. They grow only where round trips cost more than that.
	firstChunk, largestChunk = 128, 2048
	slowChunk                = 20 * time.Millisecond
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
	byTime := queries[0].At >= 0
	lane := c.main
	if byTime {
		lane = c.lookups
	}
	err := lane.use(ctx, func(ctx context.Context, h *handle) (err error) {
		quick := !byTime
		for size := firstChunk; len(indexes) > 0; {
			chunk, began := indexes[:min(size, len(indexes))], time.Now()
			var answers []collector.Answer
			if quick {
				// One partition's error fails this whole call, so from then on the other is used.
				if answers, err = quickOffsets(ctx, h, queries, chunk); err != nil && ctx.Err() == nil {
					quick = false
				}
			}
			if !quick {
				answers, err = listOffsets(ctx, h, queries, chunk, rd.IsolationLevelReadUncommitted)
			}
			// Describe does not refresh this lane's leaders.
			if byTime && (err != nil || anyFailed(answers)) {
				h.worn.Store(true)
			}
			if err != nil {
				return err
			}
			answer(answers)
			if indexes = indexes[len(chunk):]; time.Since(began) > slowChunk {
				size = min(2*size, largestChunk)
			}
		}
		return nil
	})
	if err != nil {
		if leader != leaderNotKnown {
			err = fmt.Errorf("broker %d: %w", leader, err)
		}
		answer(failAll(indexes, err))
	}
}

// quickOffsets reads starts or ends for half the CPU of listOffsets. It obeys the handle's isolation.level.
func quickOffsets(ctx context.Context, h *handle, queries []collector.Query, chunk []int) ([]collector.Answer, error) {
	asked := make([]rd.TopicPartition, len(chunk))
	for i, index := range chunk {
		query := &queries[index]
		if i > 0 && *asked[i-1].Topic == query.Topic {
			asked[i].Topic = asked[i-1].Topic
		} else {
			asked[i].Topic = new(query.Topic) // A copy, since the call may outlive the caller's slice.
		}
		asked[i].Partition, asked[i].Offset = query.Partition, rd.Offset(query.At)
	}
	found, err := uninterruptible(ctx, h, func() ([]rd.TopicPartition, error) {
		return h.consumer.OffsetsForTimes(asked, int(timeLeft(ctx).Milliseconds()))
	})
	if err != nil {
		return nil, err
	}
	answers := make([]collector.Answer, len(chunk))
	for i, index := range chunk {
		answers[i] = toAnswer(index, queries[index], found[i].Offset, found[i].Error)
	}
	return answers, nil
}

// listOffsets gives each partition its own error, and timestamps.
func listOffsets(ctx context.Context, h *handle, queries []collector.Query, chunk []int, level rd.IsolationLevel) ([]collector.Answer, error) {
	// A leader look-up that starts before the first connection is repeated only after 3 s. The cluster id comes with that connection.
	h.clusterID(ctx)
	asked := make(map[rd.TopicPartition]rd.OffsetSpec, len(chunk))
	indexes := make(map[topicPartition]int, len(chunk))
	for _, index := range chunk {
		query := &queries[index]
		asked[rd.TopicPartition{Topic: &query.Topic, Partition: query.Partition}] = rd.OffsetSpec(query.At)
		indexes[topicPartition{query.Topic, query.Partition}] = index
	}
	// The timeout ends before the context, so that what did arrive is not thrown away with the rest.
	result, err := h.admin.ListOffsets(ctx, asked, rd.SetAdminIsolationLevel(level), rd.SetAdminRequestTimeout(timeLeft(ctx)*9/10+time.Millisecond))
	if err != nil {
		return nil, err
	}
	answers := make([]collector.Answer, 0, len(chunk))
	for key, info := range result.ResultInfos {
		if index, ok := indexes[topicPartition{*key.Topic, key.Partition}]; ok {
			answer := toAnswer(index, queries[index], info.Offset, failure(info.Error))
			answer.Timestamp = info.Timestamp
			answers = append(answers, answer)
		}
	}
	return answers, nil
}

var errNoOffset = &snapshot.Fault{Reason: snapshot.Timeout, Err: errors.New("the leader gave no offset")}

// toAnswer distrusts "no error": a leader that timed out leaves its partitions with offset -1001 and none.
func toAnswer(index int, query collector.Query, offset rd.Offset, err error) collector.Answer {
	answer := collector.Answer{Query: index, Offset: snapshot.NoOffset}
	switch {
	case err != nil:
		answer.Err = classify(err)
	case offset >= 0:
		answer.Offset = int64(offset)
	case query.At < 0 || offset != -1:
		answer.Err = errNoOffset
	}
	return answer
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
