package fakekafka

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Commit stores offsets[p] for each partition p, and creates the group if need be. A negative offset is left out.
func (c *Cluster) Commit(group, topic string, offsets ...int64) error {
	return c.CommitWithMetadata(group, topic, "", offsets...)
}

// CommitWithMetadata is Commit with a string beside each offset, as Storm writes one.
func (c *Cluster) CommitWithMetadata(group, topic, metadata string, offsets ...int64) error {
	info := c.Fake.TopicInfo(topic)
	if info == nil {
		return fmt.Errorf("topic %q does not exist", topic)
	}
	commits := kmsg.OffsetCommitRequestTopic{Topic: topic, TopicID: info.TopicID}
	for p, offset := range offsets {
		if offset >= 0 {
			commits.Partitions = append(commits.Partitions,
				kmsg.OffsetCommitRequestTopicPartition{Partition: int32(p), Offset: offset, LeaderEpoch: -1, Metadata: &metadata})
		}
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = group, []kmsg.OffsetCommitRequestTopic{commits}
	c.mu.Lock()
	member := c.members[group]
	c.mu.Unlock()
	if member != nil {
		request.MemberID, request.Generation = member.GroupMetadata()
	}
	reply, err := request.RequestWith(context.Background(), c.coordinator(group))
	if err != nil {
		return err
	}
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

// DeleteGroup deletes a group that has no member.
func (c *Cluster) DeleteGroup(group string) error {
	request := kmsg.DeleteGroupsRequest{Groups: []string{group}}
	reply, err := request.RequestWith(context.Background(), c.coordinator(group))
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.Groups[0].ErrorCode)
}

func (c *Cluster) coordinator(group string) *kgo.Broker {
	return c.client.Broker(int(c.Fake.CoordinatorFor(group)))
}

// Join gives a group its one member, with the client id "member". It is assigned the topics, and reads and commits nothing.
func (c *Cluster) Join(group string, topics ...string) error {
	c.Leave(group)
	member, err := c.NewClient(kgo.ClientID("member"), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topics...), kgo.DisableAutoCommit())
	if err != nil {
		return err
	}
	member.PauseFetchTopics(topics...)
	c.mu.Lock()
	c.members[group] = member
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err = c.Fake.WaitGroupStable(ctx, group, 1)
	return err
}

// Leave takes away the member that Join added.
func (c *Cluster) Leave(group string) {
	c.mu.Lock()
	member := c.members[group]
	delete(c.members, group)
	c.mu.Unlock()
	if member != nil {
		member.Close()
	}
}
