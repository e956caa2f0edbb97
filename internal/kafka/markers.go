package kafka

import (
	"cmp"
	"context"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// fetchProperties make a handle fetch as little as it can, and say when it reaches the end.
func fetchProperties() properties {
	return properties{
		"isolation.level":            "read_committed",
		"enable.partition.eof":       "true",
		"auto.offset.reset":          "error",
		"fetch.min.bytes":            "1",
		"fetch.wait.max.ms":          "10",
		"fetch.queue.backoff.ms":     "50",
		"max.partition.fetch.bytes":  "65536",
		"queued.min.messages":        "1",
		"queued.max.messages.kbytes": "64",
	}
}

// OnlyMarkers implements collector.Log. Of a record it looks at the offset alone.
func (c *cluster) OnlyMarkers(ctx context.Context, topic string, partition int32, from, to int64) (only bool, err error) {
	if !legalTopic.MatchString(topic) {
		return false, collector.ErrNoSuchTopic
	}
	ctx, cancel := context.WithTimeout(ctx, timeLeft(ctx))
	defer cancel()
	err = c.fetches.use(ctx, func(ctx context.Context, h *handle) error {
		stable, err := boundOffsets(ctx, h, []collector.Query{{Topic: topic, Partition: partition, At: collector.AtEnd}}, []int{0})
		if err == nil {
			// A last stable offset below the end is an open transaction, which a fetch would wait on.
			if err = stable[0].Err; err == nil && stable[0].Offset >= to {
				var next int64
				next, err = h.nextDelivered(ctx, rd.TopicPartition{Topic: &topic, Partition: partition, Offset: rd.Offset(from)})
				only = err == nil && next >= to
			}
		}
		// Describe does not refresh this lane's leaders.
		if err != nil && snapshot.ReasonOf(classify(err)) != snapshot.Authorization {
			h.worn.Store(true)
		}
		return err
	})
	return only, err
}

// nextDelivered is the offset of the first committed record from start on, or the last stable offset if there is none.
func (h *handle) nextDelivered(ctx context.Context, start rd.TopicPartition) (offset int64, err error) {
	select {
	case h.polling <- struct{}{}:
		defer func() { <-h.polling }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if err := h.consumer.Assign([]rd.TopicPartition{start}); err != nil {
		return 0, err
	}
	defer func() { err = cmp.Or(err, h.consumer.Unassign()) }()
	for ctx.Err() == nil {
		switch event := h.consumer.Poll(50).(type) {
		case *rd.Message:
			return int64(event.TopicPartition.Offset), event.TopicPartition.Error
		case rd.PartitionEOF:
			return int64(event.Offset), nil
		case rd.Error:
			switch event.Code() {
			case rd.ErrTopicAuthorizationFailed:
				return 0, snapshot.Faultf(snapshot.Authorization, "telling transaction markers from records needs the Read ACL on topic %s", *start.Topic)
			case rd.ErrAutoOffsetReset, rd.ErrUnknownTopicOrPart, rd.ErrUnknownPartition:
				return 0, event
			}
			h.observe(event)
		default:
			h.observe(event)
		}
	}
	return 0, ctx.Err()
}
