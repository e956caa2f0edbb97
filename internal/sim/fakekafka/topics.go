package fakekafka

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// CreateTopic takes configs such as "retention.ms=60000". Partition p is led by broker p modulo the number of brokers.
func (c *Cluster) CreateTopic(topic string, partitions int, configs ...string) error {
	settings := map[string]string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = value
	}
	if err := c.Fake.CreateTopic(topic, int32(partitions), settings); err != nil {
		return err
	}
	for p := range partitions {
		if err := c.Fake.MoveTopicPartition(topic, int32(p), int32(p%len(c.brokers))); err != nil {
			return err
		}
	}
	return nil
}

// DeleteTopic deletes a topic.
func (c *Cluster) DeleteTopic(topic string) error { return c.Fake.DeleteTopic(topic) }

// RecreateTopic deletes a topic and creates it empty, with a new id.
func (c *Cluster) RecreateTopic(topic string, partitions int, configs ...string) error {
	if err := c.DeleteTopic(topic); err != nil {
		return err
	}
	return c.CreateTopic(topic, partitions, configs...)
}

// SetConfig changes one config of a topic.
func (c *Cluster) SetConfig(topic, key, value string) error {
	replies, err := c.Admin().AlterTopicConfigs(context.Background(), []kadm.AlterConfig{{Name: key, Value: &value}}, topic)
	if err != nil {
		return err
	}
	return replies[0].Err
}

// DeleteRecords moves a partition's log start up to before.
func (c *Cluster) DeleteRecords(topic string, partition int32, before int64) error {
	return c.Fake.DeleteRecords(topic, partition, before)
}

// Ends has the high watermark of each partition.
func (c *Cluster) Ends(topic string) []int64 {
	return c.offsets(topic, func(p *kfake.PartitionInfo) int64 { return p.HighWatermark })
}

// Starts has the log start of each partition.
func (c *Cluster) Starts(topic string) []int64 {
	return c.offsets(topic, func(p *kfake.PartitionInfo) int64 { return p.LogStartOffset })
}

func (c *Cluster) offsets(topic string, pick func(*kfake.PartitionInfo) int64) []int64 {
	partitions := c.Fake.PartitionInfos(topic)
	offsets := make([]int64, len(partitions))
	for _, p := range partitions {
		offsets[p.Partition] = pick(p)
	}
	return offsets
}

// Append adds counts[p] empty records to each partition p, stamped now. A record takes about 9 bytes of memory.
func (c *Cluster) Append(topic string, counts ...int) error {
	return c.AppendAt(topic, time.Now(), counts...)
}

// recordsPerBatch keeps a batch below the default max.message.bytes.
const recordsPerBatch = 100_000

// AppendAt is Append with a timestamp.
func (c *Cluster) AppendAt(topic string, at time.Time, counts ...int) error {
	info, partitions := c.Fake.TopicInfo(topic), c.Fake.PartitionInfos(topic)
	if info == nil || len(counts) > len(partitions) {
		return fmt.Errorf("topic %q does not exist or has under %d partitions", topic, len(counts))
	}
	for sent := 0; ; sent += recordsPerBatch {
		byLeader := map[int32][]kmsg.ProduceRequestTopicPartition{}
		for _, p := range partitions {
			if int(p.Partition) < len(counts) && counts[p.Partition] > sent {
				batch := encodeBatch(min(counts[p.Partition]-sent, recordsPerBatch), at)
				byLeader[p.Leader] = append(byLeader[p.Leader], kmsg.ProduceRequestTopicPartition{Partition: p.Partition, Records: batch})
			}
		}
		if len(byLeader) == 0 {
			return nil
		}
		for leader, batches := range byLeader {
			if err := c.produce(leader, kmsg.ProduceRequestTopic{Topic: topic, TopicID: info.TopicID, Partitions: batches}); err != nil {
				return err
			}
		}
	}
}

func (c *Cluster) produce(leader int32, batches kmsg.ProduceRequestTopic) error {
	request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 60_000, Topics: []kmsg.ProduceRequestTopic{batches}}
	reply, err := request.RequestWith(context.Background(), c.client.Broker(int(leader)))
	if err != nil {
		return err
	}
	for _, p := range reply.Topics[0].Partitions {
		if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
			return err
		}
	}
	return nil
}

func encodeBatch(count int, at time.Time) []byte {
	batch := kmsg.RecordBatch{
		Magic: 2, PartitionLeaderEpoch: -1, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		FirstTimestamp: at.UnixMilli(), MaxTimestamp: at.UnixMilli(), NumRecords: int32(count), LastOffsetDelta: int32(count - 1),
	}
	var scratch []byte
	for i := range count {
		record := kmsg.Record{OffsetDelta: int32(i)}
		scratch = record.AppendTo(scratch[:0])
		record.Length = int32(len(scratch) - 1) // Less the one byte of the length itself.
		batch.Records = record.AppendTo(batch.Records)
	}
	const lengthAt, crcAt = 8, 17
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[lengthAt:], uint32(len(encoded[lengthAt+4:])))
	binary.BigEndian.PutUint32(encoded[crcAt:], crc32.Checksum(encoded[crcAt+4:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

// BeginTransaction appends count records in a transaction that stays open until end is called. Its marker takes one more offset.
func (c *Cluster) BeginTransaction(topic string, partition int32, count int) (end func(commit bool) error, err error) {
	producer, err := c.NewClient(kgo.TransactionalID(rand.Text()), kgo.TransactionTimeout(10*time.Minute),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Topic: topic, Partition: partition}
	}
	if err = producer.BeginTransaction(); err == nil {
		err = producer.ProduceSync(context.Background(), records...).FirstErr()
	}
	if err != nil {
		producer.Close()
		return nil, err
	}
	return func(commit bool) error {
		defer producer.Close()
		return producer.EndTransaction(context.Background(), kgo.TransactionEndTry(commit))
	}, nil
}

// AppendTransaction appends count records and the marker that commits or aborts them.
func (c *Cluster) AppendTransaction(topic string, partition int32, count int, commit bool) error {
	end, err := c.BeginTransaction(topic, partition, count)
	if err != nil {
		return err
	}
	return end(commit)
}
