package kafka

import (
	"context"
	"maps"
	"slices"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"golang.org/x/sync/errgroup"
)

// librdkafka's work on one reply of commits is quadratic, and holds up every other group. So a wide group is mostly
// asked for in pieces. Only a request for everything shows a new topic, so every wholeEvery-th read is one.
const (
	wideGroup    = 1000
	commitsPiece = 512
	piecesAtOnce = 8
	wholeEvery   = 8
)

// wideCommits is what the last whole read of a wide group found.
type wideCommits struct {
	// partitions has, for each topic, the number up to the highest with a commit.
	partitions map[string]int
	commits    int
	readsLeft  int
}

// readCommits gives every commit, except that those on a topic which is new to a wide group may come a few reads late.
func (g *group) readCommits(ctx context.Context) ([]rd.TopicPartition, error) {
	// A slow broker would take its time over each piece.
	if wide := g.wide.Swap(nil); wide != nil && wide.readsLeft > 0 && g.queue() != g.source.slow {
		commits, err := g.fetchPieces(ctx, g.partitionsOf(wide))
		if err != nil {
			return nil, err
		}
		// What a lost commit or a partition's error means, only the whole answer tells.
		if len(commits) >= wide.commits && !slices.ContainsFunc(commits, func(c rd.TopicPartition) bool { return c.Error != nil }) {
			wide.readsLeft--
			g.wide.Store(wide)
			return commits, nil
		}
	}
	commits, err := g.fetchCommits(ctx, nil)
	if len(commits) > wideGroup {
		wide := &wideCommits{partitions: map[string]int{}, commits: len(commits), readsLeft: wholeEvery - 1}
		for _, commit := range commits {
			wide.partitions[*commit.Topic] = max(wide.partitions[*commit.Topic], int(commit.Partition)+1)
		}
		g.wide.Store(wide)
	}
	return commits, err
}

// partitionsOf lists every partition of the topics that the group has commits on or is assigned.
func (g *group) partitionsOf(wide *wideCommits) (all []rd.TopicPartition) {
	topics := slices.Collect(maps.Keys(wide.partitions))
	g.mu.Lock()
	if g.membership != nil {
		topics = append(topics, g.membership.topics...)
	}
	g.mu.Unlock()
	slices.Sort(topics)
	for _, topic := range slices.Compact(topics) {
		count := max(wide.partitions[topic], len(g.source.cluster.topicFacts(topic).leaders))
		all = slices.Grow(all, count)
		for partition := range int32(count) {
			all = append(all, rd.TopicPartition{Topic: &topic, Partition: partition, Offset: rd.OffsetInvalid})
		}
	}
	return all
}

// fetchPieces leaves out the partitions that have no commit.
func (g *group) fetchPieces(ctx context.Context, asked []rd.TopicPartition) ([]rd.TopicPartition, error) {
	pieces := slices.Collect(slices.Chunk(asked, commitsPiece))
	var asking errgroup.Group
	asking.SetLimit(piecesAtOnce)
	for i := range pieces {
		asking.Go(func() (err error) {
			pieces[i], err = g.fetchCommits(ctx, pieces[i])
			return err
		})
	}
	err := asking.Wait()
	return slices.DeleteFunc(slices.Concat(pieces...), func(c rd.TopicPartition) bool { return c.Offset < 0 && c.Error == nil }), err
}

// fetchCommits asks for the named partitions, or for all if they are nil.
func (g *group) fetchCommits(ctx context.Context, named []rd.TopicPartition) (commits []rd.TopicPartition, err error) {
	err = g.queue().ask(ctx, func(ctx context.Context, h *handle, timeout rd.AdminOptionRequestTimeout) error {
		result, err := h.admin.ListConsumerGroupOffsets(ctx, []rd.ConsumerGroupTopicPartitions{{Group: g.consumer.Name, Partitions: named}}, timeout)
		for _, answer := range result.ConsumerGroupsTopicPartitions {
			commits = answer.Partitions
		}
		if codeOf(err) == rd.ErrGroupIDNotFound {
			return nil // Apache Kafka says the same with an empty list.
		}
		return err
	})
	return commits, err
}
