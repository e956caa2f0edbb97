package main

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// realCluster loads brokers that are given by address.
type realCluster struct {
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
}

func (b *bench) connect(ctx context.Context) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(b.brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(1<<20), kgo.UnknownTopicRetries(-1), kgo.RecordDeliveryTimeout(patience), kgo.MetadataMinAge(250*time.Millisecond))
	if err != nil {
		return err
	}
	b.atExit(client.Close)
	b.load.cluster = realCluster{ctx, client, kadm.NewClient(client)}
	return nil
}

// CreateTopic fails for a topic that exists, so that none but the benchmark's own is written to.
func (r realCluster) CreateTopic(topic string, partitions int, _ ...string) error {
	_, err := r.admin.CreateTopic(r.ctx, int32(partitions), -1, nil, topic)
	return err
}

func (r realCluster) Append(topic string, counts ...int) error {
	var records []*kgo.Record
	for partition, count := range counts {
		for range count {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition)})
		}
	}
	return r.client.ProduceSync(r.ctx, records...).FirstErr()
}

// Commit tries again while a new cluster elects its coordinators.
func (r realCluster) Commit(group, topic string, offsets ...int64) error {
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(topic, int32(partition), offset, -1)
	}
	for began := time.Now(); ; {
		replies, err := r.admin.CommitOffsets(r.ctx, group, commits)
		if err = cmp.Or(err, replies.Error()); !kerr.IsRetriable(err) || time.Since(began) > patience || sleep(r.ctx, time.Second) != nil {
			return err
		}
	}
}
