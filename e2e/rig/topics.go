//go:build e2e

package rig

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// steadyLimit ends a steady producer that its test forgot.
const steadyLimit = 20 * time.Minute

// Context ends with the test, or after Patience.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}

// CreateTopic creates a topic, replicated to up to three brokers, with optional key=value configs. It returns once
// every partition has a leader.
func (k *Kafka) CreateTopic(t testing.TB, topic string, partitions int, configs ...string) {
	t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = &value
	}
	_, err := k.Admin.CreateTopic(Context(t), int32(partitions), -1, settings, topic)
	Must(t, err)
	k.EndOffsets(t, topic)
}

// DeleteTopic deletes a topic, and makes the rig's client forget its id so that it can be created again. Stop its
// steady producers first.
func (k *Kafka) DeleteTopic(t testing.TB, topic string) {
	t.Helper()
	_, err := k.Admin.DeleteTopic(Context(t), topic)
	Must(t, err)
	Eventually(t, "topic "+topic+" to go", func() error {
		k.Client.PurgeTopicsFromClient(topic)
		topics, err := k.Admin.ListTopics(Context(t), topic)
		if err != nil || errors.Is(topics[topic].Err, kerr.UnknownTopicOrPartition) {
			return err
		}
		return errors.New("it is still listed")
	})
}

// StartOffsets is the log start of each partition, by partition number.
func (k *Kafka) StartOffsets(t testing.TB, topic string) []int64 {
	t.Helper()
	return listOffsets(t, topic, k.Admin.ListStartOffsets)
}

// EndOffsets is the high watermark of each partition, by partition number.
func (k *Kafka) EndOffsets(t testing.TB, topic string) []int64 {
	t.Helper()
	return listOffsets(t, topic, k.Admin.ListEndOffsets)
}

func listOffsets(t testing.TB, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) []int64 {
	t.Helper()
	var listed kadm.ListedOffsets
	Eventually(t, "the offsets of "+topic, func() (err error) {
		if listed, err = list(Context(t), topic); err == nil && len(listed[topic]) == 0 {
			return errors.New("it has no partitions")
		}
		return errors.Join(err, listed.Error())
	})
	offsets := make([]int64, len(listed[topic]))
	for partition, offset := range listed[topic] {
		offsets[partition] = offset.Offset
	}
	return offsets
}

// DeleteRecords moves a partition's log start up to the given offset, as retention would.
func (k *Kafka) DeleteRecords(t testing.TB, topic string, partition int, before int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, int32(partition), before, -1)
	deleted, err := k.Admin.DeleteRecords(Context(t), offsets)
	Must(t, errors.Join(err, deleted.Error()))
}

// Record is a record of the present moment that the rig's supervisor spec can read.
func Record(topic string, partition int) *kgo.Record {
	value := fmt.Appendf(nil, `{"timestamp":%d,"partition":"%d"}`, time.Now().UnixMilli(), partition)
	return &kgo.Record{Topic: topic, Partition: int32(partition), Value: value}
}

func records(topic string, counts []int) []*kgo.Record {
	var batch []*kgo.Record
	for partition, count := range counts {
		for range count {
			batch = append(batch, Record(topic, partition))
		}
	}
	return batch
}

// Produce writes counts[p] records to each partition p, and waits until they are acknowledged.
func (k *Kafka) Produce(t testing.TB, topic string, counts ...int) {
	t.Helper()
	Must(t, k.Client.ProduceSync(Context(t), records(topic, counts)...).FirstErr())
}

// ProduceSteadily writes perSecond records a second to each partition, through broker faults too, until the test
// ends or stop is called. Once stop has returned, the end offsets stand still.
func (k *Kafka) ProduceSteadily(t testing.TB, topic string, perSecond int) (stop func()) {
	t.Helper()
	client := k.NewClient(t)
	counts := make([]int, len(k.EndOffsets(t, topic)))
	running, cancel := context.WithTimeout(context.Background(), steadyLimit)
	var producer sync.WaitGroup
	producer.Go(func() {
		const ticksPerSecond = 10
		ticker := time.NewTicker(time.Second / ticksPerSecond)
		defer ticker.Stop()
		for tick := 0; running.Err() == nil; tick++ {
			for partition := range counts {
				counts[partition] = (tick+1)*perSecond/ticksPerSecond - tick*perSecond/ticksPerSecond
			}
			for _, record := range records(topic, counts) {
				client.TryProduce(context.Background(), record, nil) // dropped if an outage has filled the buffer
			}
			<-ticker.C
		}
	})
	stop = sync.OnceFunc(func() {
		cancel()
		producer.Wait()
		// When the test has ended its context is done, so brokers that it left dead delay nothing.
		_ = client.Flush(Context(t))
		client.Close()
	})
	t.Cleanup(stop)
	return stop
}
