package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

// shape is a number of topics, with the partitions and consumers of each.
type shape struct{ topics, partitions, readers int }

func parseShape(text string) (s shape, err error) {
	named := map[string]string{
		"1k": "10x50x2", "10k": "100x50x2", "100k": "1000x50x2", "1m": "10000x50x2",
		"wide": "1x10000x1", "many": "10000x1x1", "shared": "1x50x200",
	}
	_, err = fmt.Sscanf(cmp.Or(named[text], text), "%dx%dx%d", &s.topics, &s.partitions, &s.readers)
	if err != nil || min(s.topics, s.partitions, s.readers) < 1 {
		return s, fmt.Errorf("there is no shape %q", text)
	}
	return s, nil
}

func (s shape) consumers() int { return s.topics * s.readers }
func (s shape) size() int      { return s.consumers() * s.partitions }

// interval leaves room for the turns of lag-exporter and kminion, twice each, and for moving the offsets.
func (s shape) interval() time.Duration {
	return (2*time.Second + time.Duration(s.size())*40*time.Microsecond + time.Duration(s.consumers())*700*time.Microsecond).Round(time.Second)
}

func (s shape) String() string {
	return fmt.Sprintf("%d consumer-partitions (%d consumers, %d topics of %d partitions)", s.size(), s.consumers(), s.topics, s.partitions)
}

func topicName(topic int) string       { return fmt.Sprintf("events-%05d", topic) }
func consumerName(consumer int) string { return fmt.Sprintf("service-%05d", consumer) }

// cluster is what the load needs of brokers, simulated or real.
type cluster interface {
	CreateTopic(topic string, partitions int, configs ...string) error
	Append(topic string, counts ...int) error
	Commit(group, topic string, offsets ...int64) error
}

// Every partition starts with backlog records, and gains stride at each move.
const (
	backlog = 100
	stride  = 20
)

// load is the traffic. Every position follows from the end offset, which all partitions share, so every lag is known.
type load struct {
	shape
	cluster
	bootstrap              string
	fake                   *fakekafka.Cluster // nil with real brokers
	caFile, propertiesFile string             // with TLS
	groups                 bool               // whether the consumers commit to Kafka
	commitLog              *kgo.Client        // writes offsetsTopic, which Burrow reads and the simulator does not keep
	end                    atomic.Int64
	moved                  time.Time
}

const offsetsTopic = "__consumer_offsets"

func (b *bench) startLoad(ctx context.Context) error {
	l := &load{shape: b.shape, bootstrap: b.brokers, groups: b.mode != "druid"}
	b.load = l
	start := b.simulate
	if b.brokers != "" {
		start = func() error { return b.connect(ctx) }
	}
	if err := start(); err != nil {
		return err
	}
	if err := inParallel(ctx, l.topics, func(t int) error { return l.CreateTopic(topicName(t), l.partitions) }); err != nil {
		return err
	}
	return l.advance(ctx, backlog)
}

func (b *bench) simulate() (err error) {
	l := b.load
	var options fakekafka.Options
	if b.tls {
		certificate, err := fakedruid.NewCertificate(b.dir, loopback)
		if err != nil {
			return err
		}
		options.TLS, l.caFile = certificate.TLS, certificate.CertFile
		l.propertiesFile = filepath.Join(b.dir, "kafka.properties")
		if err := os.WriteFile(l.propertiesFile, []byte("security.protocol=ssl\nssl.ca.location="+l.caFile), 0o600); err != nil {
			return err
		}
	}
	if l.fake, err = fakekafka.Start(options); err != nil {
		return err
	}
	b.atExit(l.fake.Close)
	l.cluster, l.bootstrap = l.fake, l.fake.Bootstrap()
	l.fake.Slow(0, b.slow)
	if b.burrow == "" {
		return nil
	}
	if l.commitLog, err = l.fake.NewClient(kgo.DefaultProduceTopic(offsetsTopic)); err != nil {
		return err
	}
	b.atExit(l.commitLog.Close)
	return l.CreateTopic(offsetsTopic, 3)
}

// position has one consumer in 50 stopped. Of the others' partitions 60% are caught up, 35% a little behind and 5% far behind.
func (l *load) position(consumer, partition int) int64 {
	end, draw := l.end.Load(), int64(consumer*31+partition*37)%100
	switch {
	case consumer%50 == 49:
		return backlog / 2
	case draw < 60:
		return end
	case draw < 95:
		return end - 1 - (draw+end/stride)%(stride-5)
	default:
		return end - draw + stride
	}
}

func (l *load) move(ctx context.Context) error { return l.advance(ctx, stride) }

// advance appends first and commits second, so that no position is ever beyond its end.
func (l *load) advance(ctx context.Context, records int) error {
	counts := slices.Repeat([]int{records}, l.partitions)
	err := inParallel(ctx, l.topics, func(t int) error { return l.Append(topicName(t), counts...) })
	if err != nil {
		return err
	}
	l.end.Add(int64(records))
	if l.groups {
		err = inParallel(ctx, l.consumers(), func(c int) error { return l.commit(ctx, consumerName(c), c) })
	}
	l.moved = time.Now()
	return err
}

func (l *load) topicOf(consumer int) string { return topicName(consumer % l.topics) }

func (l *load) commit(ctx context.Context, group string, consumer int) error {
	offsets, topic := make([]int64, l.partitions), l.topicOf(consumer)
	var records []*kgo.Record
	for p := range offsets {
		offsets[p] = l.position(consumer, p)
		if l.commitLog != nil {
			key := kmsg.OffsetCommitKey{Version: 1, Group: group, Topic: topic, Partition: int32(p)}
			value := kmsg.OffsetCommitValue{Version: 3, Offset: offsets[p], LeaderEpoch: -1, CommitTimestamp: time.Now().UnixMilli()}
			records = append(records, kgo.KeySliceRecord(key.AppendTo(nil), value.AppendTo(nil)))
		}
	}
	if err := l.Commit(group, topic, offsets...); err != nil || records == nil {
		return err
	}
	return l.commitLog.ProduceSync(ctx, records...).FirstErr()
}

// check counts the lag series of a scrape, and the consumer-partitions whose lag is exactly right.
func (l *load) check(s scrape, names lagNames) (served, right int) {
	seen := make([]bool, l.size())
	for series, value := range s.samples() {
		labels, isLag := strings.CutPrefix(series, names.metric+"{")
		if !isLag {
			continue
		}
		labels = "," + labels
		if label(labels, names.topic) == offsetsTopic {
			continue // Burrow reports on itself.
		}
		served++
		name := label(labels, names.consumer)
		consumer, _ := strconv.Atoi(strings.TrimPrefix(name, "service-"))
		partition, _ := strconv.Atoi(label(labels, names.partition))
		at := consumer*l.partitions + partition
		if name == consumerName(consumer) && label(labels, names.topic) == l.topicOf(consumer) && partition < l.partitions &&
			at >= 0 && at < len(seen) && !seen[at] && value == float64(l.end.Load()-l.position(consumer, partition)) {
			seen[at] = true
			right++
		}
	}
	return served, right
}

func inParallel(ctx context.Context, count int, do func(int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error { return do(i) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
