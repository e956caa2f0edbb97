package kafka

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// topicFacts is what the last Describe of a topic found.
type topicFacts struct {
	id          string
	leaders     []int32
	describedAt time.Time
	retention   snapshot.Retention
	retentionAt time.Time
}

// legalTopic is Kafka's own rule. One empty name would fail a whole call, and a NUL would name another topic.
var legalTopic = regexp.MustCompile(`^[\w.-]{1,249}$`)

// zeroTopicID is what brokers before 2.8 give.
const zeroTopicID = "AAAAAAAAAAAAAAAAAAAAAA"

// Describe implements collector.Stream. It also refreshes librdkafka's leader cache, which a fenced epoch does not clear.
func (c *cluster) Describe(ctx context.Context, names []string) ([]collector.Topic, error) {
	var topics []collector.Topic
	var legal []string
	for _, name := range names {
		if legalTopic.MatchString(name) {
			legal = append(legal, name)
		} else {
			topics = append(topics, collector.Topic{Name: name, Err: collector.ErrNoSuchTopic})
		}
	}
	if len(legal) == 0 {
		_, err := c.identify(ctx)
		return topics, err
	}
	slices.Sort(legal)
	for legal = slices.Compact(legal); len(legal) > 0; {
		some, err := c.describeSome(ctx, legal)
		if err != nil {
			return topics, err
		}
		for _, topic := range some {
			if topic.Err == nil {
				topic.Retention = c.topicFacts(topic.Name).retention
			}
			topics = append(topics, topic)
		}
		// What is left waits for the next call, so that a slow cluster with many topics still gets through them.
		if legal = legal[len(some):]; timeLeft(ctx) < c.patience()/2 {
			break
		}
	}
	return topics, nil
}

// topicsPerCall bounds the memory that one reply takes: librdkafka copies each replica's address, and each config.
const topicsPerCall = 50

// describeSome describes the first of names, at least one and perhaps all.
func (c *cluster) describeSome(ctx context.Context, names []string) (topics []collector.Topic, err error) {
	err = c.askTwice(ctx, func(ctx context.Context, h *handle) error {
		first := names[:min(len(names), topicsPerCall)]
		result, err := h.admin.DescribeTopics(ctx, rd.NewTopicCollectionOfTopicNames(first), rd.SetAdminRequestTimeout(timeLeft(ctx)))
		if err != nil {
			return err
		}
		if len(result.TopicDescriptions) != len(first) {
			return snapshot.Faultf(snapshot.BadReply, "asked for %d topics, and got %d", len(first), len(result.TopicDescriptions))
		}
		for _, described := range result.TopicDescriptions {
			topics = append(topics, describedTopic(described))
		}
		c.remember(topics)
		c.refreshRetention(ctx, h, topics)
		return nil
	}, func(ctx context.Context, h *handle) error {
		// librdkafka sends DescribeTopics only to the broker named as controller.
		all, err := h.metadata(ctx, nil)
		if err != nil {
			return err
		}
		for _, name := range names {
			topics = append(topics, c.listedTopic(name, all))
		}
		c.remember(topics)
		return nil
	})
	return topics, err
}

// askTwice makes a call that goes to one broker, of librdkafka's choice, and another call if that broker is silent.
func (c *cluster) askTwice(ctx context.Context, first, second func(context.Context, *handle) error) error {
	brief, cancel := context.WithTimeout(ctx, min(c.patience(), timeLeft(ctx)/2))
	defer cancel()
	allDown := false
	err := c.main.use(brief, func(ctx context.Context, h *handle) error {
		err := first(ctx, h)
		allDown = h.connected.Err() != nil
		switch {
		case err == nil:
			h.hasAnswered.Store(true)
		case h.hasAnswered.Load() || time.Since(h.openedAt) > 10*c.patience():
			// The handle may count a hung broker as up. A new one may only be slow to connect, and is given the time.
			h.worn.Store(true)
		}
		return err
	})
	if err == nil || allDown {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, 2*c.patience())
	defer cancel()
	return c.main.use(ctx, second)
}

// metadata asks any broker about one topic, or about all if it is nil. The third form, about the topics that librdkafka
// has cached, would create those that were deleted.
func (h *handle) metadata(ctx context.Context, topic *string) (*rd.Metadata, error) {
	return uninterruptible(ctx, h, func() (*rd.Metadata, error) {
		return h.consumer.GetMetadata(topic, topic == nil, int(timeLeft(ctx).Milliseconds()))
	})
}

func describedTopic(described rd.TopicDescription) collector.Topic {
	topic := collector.Topic{Name: described.Name}
	switch described.Error.Code() {
	case rd.ErrNoError:
		if id := described.TopicID.String(); id != zeroTopicID {
			topic.ID = id
		}
		topic.Leaders = slices.Repeat([]int32{noLeader}, len(described.Partitions))
		for _, p := range described.Partitions {
			if p.Leader != nil && p.Partition >= 0 && p.Partition < len(topic.Leaders) {
				topic.Leaders[p.Partition] = int32(p.Leader.ID)
			}
		}
	case rd.ErrUnknownTopicOrPart, rd.ErrTopicException:
		topic.Err = collector.ErrNoSuchTopic
	default:
		topic.Err = classify(described.Error)
	}
	return topic
}

// listedTopic keeps the id seen last, since the Go client leaves it out of a listing.
func (c *cluster) listedTopic(name string, all *rd.Metadata) collector.Topic {
	listed, ok := all.Topics[name]
	if !ok || listed.Error.Code() != rd.ErrNoError {
		// It may only be hidden by an ACL, so nothing is said of it.
		return collector.Topic{Name: name, Err: snapshot.Faultf(snapshot.Timeout, "the controller did not describe the topic")}
	}
	topic := collector.Topic{Name: listed.Topic, ID: c.topicFacts(listed.Topic).id, Leaders: slices.Repeat([]int32{noLeader}, len(listed.Partitions))}
	for _, p := range listed.Partitions {
		if p.ID >= 0 && int(p.ID) < len(topic.Leaders) {
			topic.Leaders[p.ID] = p.Leader
		}
	}
	return topic
}

func (c *cluster) topicFacts(name string) topicFacts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.topics[name]
}

func (c *cluster) remember(topics []collector.Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for _, topic := range topics {
		if topic.Err != nil {
			continue
		}
		facts := c.topics[topic.Name]
		if facts.id != topic.ID {
			facts = topicFacts{id: topic.ID}
		}
		facts.leaders, facts.describedAt = topic.Leaders, now
		c.topics[topic.Name] = facts
	}
	if forgetAfter := max(10*c.slowPeriod(), time.Hour); now.Sub(c.prunedAt) > forgetAfter {
		maps.DeleteFunc(c.topics, func(_ string, facts topicFacts) bool { return now.Sub(facts.describedAt) > forgetAfter })
		c.prunedAt = now
	}
}
