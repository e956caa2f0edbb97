package kafka

import (
	"context"
	"math"
	"strconv"
	"strings"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// refreshRetention reads the limits of the topics that are due. What it cannot read now waits for a later Describe.
func (c *cluster) refreshRetention(ctx context.Context, h *handle, topics []collector.Topic) {
	var due []rd.ConfigResource
	for _, topic := range topics {
		if topic.Err == nil && time.Since(c.topicFacts(topic.Name).retentionAt) > c.slowPeriod() {
			due = append(due, rd.ConfigResource{Type: rd.ResourceTopic, Name: topic.Name})
		}
	}
	if len(due) == 0 {
		return
	}
	results, err := h.admin.DescribeConfigs(ctx, due, rd.SetAdminRequestTimeout(timeLeft(ctx)))
	if err != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, result := range results {
		settled := result.Error.Code() == rd.ErrNoError || result.Error.Code() == rd.ErrTopicAuthorizationFailed
		if facts, ok := c.topics[result.Name]; ok && settled {
			facts.retention, facts.retentionAt = retentionOf(result.Config), time.Now()
			c.topics[result.Name] = facts
		}
	}
}

// retentionOf is not Known for the empty configs that come without the DescribeConfigs ACL.
func retentionOf(configs map[string]rd.ConfigEntryResult) snapshot.Retention {
	policy, hasPolicy := configs["cleanup.policy"]
	millis, badTime := strconv.ParseInt(configs["retention.ms"].Value, 10, 64)
	bytes, badSize := strconv.ParseInt(configs["retention.bytes"].Value, 10, 64)
	if !hasPolicy || badTime != nil || badSize != nil {
		return snapshot.Retention{}
	}
	retention := snapshot.Retention{Known: true, Compacted: strings.Contains(policy.Value, "compact")}
	if !strings.Contains(policy.Value, "delete") {
		return retention
	}
	// Kafka's 0 means "at once", and ours "no limit". Long.MAX_VALUE is a common way to write "for ever".
	if millis >= 0 && millis <= math.MaxInt64/int64(time.Millisecond) {
		retention.Time = time.Duration(max(millis, 1)) * time.Millisecond
	}
	if bytes >= 0 {
		retention.Bytes = max(bytes, 1)
	}
	return retention
}
