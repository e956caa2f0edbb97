package kafka

import (
	"cmp"
	"context"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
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
	legal = slices.Compact(legal)
	err := c.askController(ctx, func(ctx context.Context, h *handle) error {
		result, err := h.admin.DescribeTopics(ctx, rd.NewTopicCollectionOfTopicNames(legal), rd.SetAdminRequestTimeout(timeLeft(ctx)))
		for _, described := range result.TopicDescriptions {
			topics = append(topics, describedTopic(described))
		}
		if err == nil {
			c.remember(topics)
			c.refreshRetention(ctx, h, topics)
		}
		return err
	}, func(_ context.Context, _ *handle, all *rd.Metadata) {
		// A topic that is not listed may only be hidden by an ACL, so nothing is said of it.
		for _, name := range legal {
			if listed, ok := all.Topics[name]; ok && listed.Error.Code() == rd.ErrNoError {
				topics = append(topics, c.listedTopic(listed))
			} else {
				topics = append(topics, collector.Topic{Name: name, Err: snapshot.Faultf(snapshot.Timeout, "the controller did not describe the topic")})
			}
		}
		c.remember(topics)
	})
	if err != nil {
		return nil, err
	}
	for i := range topics {
		if topics[i].Err == nil {
			topics[i].Retention = c.topicFacts(topics[i].Name).retention
		}
	}
	return topics, nil
}

// askController makes a call that librdkafka sends only to the broker named as controller. If that one is silent, any
// other is asked for the metadata of all topics: the only other form that cannot create a topic.
func (c *cluster) askController(
	ctx context.Context, ask func(context.Context, *handle) error, otherwise func(context.Context, *handle, *rd.Metadata),
) error {
	brief, cancel := context.WithTimeout(ctx, min(c.patience(), timeLeft(ctx)/2))
	defer cancel()
	allDown := false
	err := c.main.use(brief, func(ctx context.Context, h *handle) error {
		err := ask(ctx, h)
		if allDown = h.connected.Err() != nil; err != nil {
			h.worn.Store(true)
		}
		return err
	})
	if err == nil || allDown {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, 2*c.patience())
	defer cancel()
	return c.main.use(ctx, func(ctx context.Context, h *handle) error {
		all, err := uninterruptible(ctx, h, func() (*rd.Metadata, error) {
			return h.consumer.GetMetadata(nil, true, int(timeLeft(ctx).Milliseconds()))
		})
		if err == nil {
			otherwise(ctx, h, all)
		}
		return err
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
func (c *cluster) listedTopic(listed rd.TopicMetadata) collector.Topic {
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

// identity is how a cluster is recognised under another address.
type identity struct {
	id      string
	brokers []Broker
}

// identityCache keeps the last identity through failures. The cluster's mutex guards it.
type identityCache struct {
	identity
	err     error
	triedAt time.Time
	// firstTry is closed once the first attempt has ended.
	firstTry chan struct{}
	running  bool
}

func (c *cluster) identify(ctx context.Context) (who identity, err error) {
	add := func(id int32, host string, port int) {
		who.brokers = append(who.brokers, Broker{id, net.JoinHostPort(strings.ToLower(host), strconv.Itoa(port))})
	}
	err = c.askController(ctx, func(ctx context.Context, h *handle) error {
		result, err := h.admin.DescribeCluster(ctx, rd.SetAdminRequestTimeout(timeLeft(ctx)))
		if result.ClusterID != nil {
			who.id = *result.ClusterID
		}
		for _, node := range result.Nodes {
			add(int32(node.ID), node.Host, node.Port)
		}
		return err
	}, func(ctx context.Context, h *handle, all *rd.Metadata) {
		who.id = h.clusterID(ctx)
		for _, broker := range all.Brokers {
			add(broker.ID, broker.Host, broker.Port)
		}
	})
	slices.SortFunc(who.brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return who, err
}

// refreshIdentity starts to read the identity in the background, if that is due.
func (c *cluster) refreshIdentity() {
	c.mu.Lock()
	defer c.mu.Unlock()
	cache := &c.identity
	period := c.slowPeriod()
	if cache.brokers == nil {
		period = c.interval / 2
	}
	if cache.running || time.Since(cache.triedAt) < period {
		return
	}
	cache.running = true
	done := make(chan struct{})
	if cache.firstTry == nil {
		cache.firstTry = done
	}
	go func() {
		defer close(done)
		who, err := c.identify(c.running)
		c.mu.Lock()
		defer c.mu.Unlock()
		cache.running, cache.triedAt = false, time.Now()
		if err == nil {
			cache.identity = who
		}
		if cache.err = nil; cache.brokers == nil {
			cache.err = err
		}
	}()
}

// knownIdentity follows refreshIdentity, and waits only for its first attempt.
func (c *cluster) knownIdentity(ctx context.Context) (identity, error) {
	c.mu.Lock()
	firstTry := c.identity.firstTry
	c.mu.Unlock()
	select {
	case <-firstTry:
	case <-ctx.Done():
		return identity{}, classify(ctx.Err())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.identity.identity, c.identity.err
}
