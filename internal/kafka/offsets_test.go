package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lag-exporter/collector"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

func TestEndIsTheHighWatermarkUnderAnOpenTransaction(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	must(t, fake.DeleteRecords("orders", 1, 7))
	end, err := fake.BeginTransaction("orders", 0, 5)
	must(t, err)
	expectOffsets(t, c, "orders", collector.AtEnd, 15, 20, 30)
	expectOffsets(t, c, "orders", collector.AtStart, 0, 7, 0)
	must(t, end(true))
}

func TestOffsetsByTime(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	later := time.Now().Add(time.Minute)
	must(t, fake.AppendAt("orders", later, 1))
	expectOffsets(t, c, "orders", later.UnixMilli()-5, 10, snapshot.NoOffset, snapshot.NoOffset)
	expectOffsets(t, c, "orders", 0, 0, 0, 0)
	if got := offsets(t.Context(), c, "orders", 1, later.UnixMilli()-5)[0]; got.Timestamp != later.UnixMilli() {
		t.Errorf("got %+v, want the record's own timestamp %d", got, later.UnixMilli())
	}
	must(t, fake.Fake.MoveTopicPartition("orders", 0, 0)) // A new epoch under the same leader.
	expectOffsets(t, c, "orders", 0, 0, 0, 0)
}

func TestEachOfManyPartitionsGetsItsOwnEnd(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	counts := make([]int, 2000)
	for p := range counts {
		counts[p] = p % 97
	}
	must(t, fake.CreateTopic("wide", len(counts)))
	must(t, fake.Append("wide", counts...))
	describe(t, c, "wide")
	expectOffsets(t, c, "wide", collector.AtEnd, fake.Ends("wide")...)
}

func TestHungBrokerAffectsOnlyItsOwnPartitions(t *testing.T) {
	t.Parallel()
	for _, at := range []int64{collector.AtEnd, time.Now().Add(time.Hour).UnixMilli()} {
		t.Run(fmt.Sprint("by time ", at > 0), func(t *testing.T) {
			t.Parallel()
			fake, c, _ := startCluster(t)
			want := []int64{10, 20, 30}
			if at > 0 {
				want = []int64{snapshot.NoOffset, snapshot.NoOffset, snapshot.NoOffset}
			}
			describe(t, c, "orders")
			expectOffsets(t, c, "orders", at, want...)
			fake.Hang(1)
			expectOffsets(t, c, "orders", at, want[0], failed, want[2])
			fake.Heal(1)
			expectOffsets(t, c, "orders", at, want...)
		})
	}
}

func TestHealthyLeadersAnswerBeforeTheHungOneTimesOut(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	describe(t, c, "orders")
	fake.Hang(0)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c.Offsets(ctx, []collector.Query{{Topic: "orders", At: collector.AtEnd}, {Topic: "orders", Partition: 1, At: collector.AtEnd}},
		func(answers []collector.Answer) {
			if answers[0].Query == 1 && answers[0].Offset == 20 {
				cancel()
			}
		})
	if !errors.Is(ctx.Err(), context.Canceled) {
		t.Error("the healthy leader's answer waited for the hung one")
	}
}

func TestOnePartitionsTroubleLeavesItsNeighbours(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakekafka.Options{Brokers: 1})
	c := open(t, collector.Scope{}, configFor(fake)).configured[0]
	must(t, fake.CreateTopic("orders", 3))
	must(t, fake.Append("orders", 10, 20, 30))
	describe(t, c, "orders")
	fault := fake.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.ListOffsets}, Partitions: []int32{0}, Err: kerr.OffsetNotAvailable, Count: -1})
	expectOffsets(t, c, "orders", collector.AtEnd, failed, 20, 30, failed)
	fault.Remove()

	fake.SetLeaderless("orders", 1, true)
	expectOffsets(t, c, "orders", collector.AtEnd, 10, failed, 30)
	if got := describe(t, c, "orders").Leaders; !slices.Equal(got, []int32{0, -1, 0}) {
		t.Errorf("leaders are %v", got)
	}
	expectOffsets(t, c, "orders", collector.AtEnd, 10, failed, 30)
	fake.SetLeaderless("orders", 1, false)
	describe(t, c, "orders")
	expectOffsets(t, c, "orders", collector.AtEnd, 10, 20, 30)
}

func TestDescribeHealsLeaderChanges(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	describe(t, c, "orders")
	fake.Hang(0)
	must(t, fake.Fake.MoveTopicPartition("orders", 0, 2))
	must(t, fake.Fake.MoveTopicPartition("orders", 1, 1)) // Only the epoch changes.
	describe(t, c, "orders")
	expectOffsets(t, c, "orders", collector.AtEnd, 10, 20, 30)
}

func TestDescribeWithoutTheController(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	before := describe(t, c, "orders")
	fake.Hang(2)
	must(t, fake.Fake.MoveTopicPartition("orders", 2, 0))
	after := describe(t, c, "orders")
	if after.ID != before.ID || !slices.Equal(after.Leaders, []int32{0, 1, 0}) || after.Retention != before.Retention {
		t.Errorf("got %+v after %+v", after, before)
	}
	expectOffsets(t, c, "orders", collector.AtEnd, 10, 20, 30)
}

func TestRecreatedTopicHasANewID(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	fake.Fake.ShufflePartitionLeaders() // The new topic's epochs are then lower than the cached ones.
	before := describe(t, c, "orders")
	must(t, fake.RecreateTopic("orders", 2))
	must(t, fake.Append("orders", 1, 2))
	if after := describe(t, c, "orders"); before.ID == "" || after.ID == "" || after.ID == before.ID || len(after.Leaders) != 2 {
		t.Errorf("got %+v after %+v", after, before)
	}
	expectOffsets(t, c, "orders", collector.AtEnd, 1, 2)
}

func TestNoCallCreatesATopic(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakekafka.Options{More: []kfake.Opt{kfake.AllowAutoTopicCreation()}})
	c := open(t, collector.Scope{}, configFor(fake)).configured[0]
	must(t, fake.CreateTopic("gone", 1))
	describe(t, c, "gone")
	_, err := c.OnlyMarkers(t.Context(), "gone", 0, 0, 0)
	must(t, err)
	must(t, fake.DeleteTopic("gone"))
	if expectHealth(t, c, "", ""); fake.Fake.TopicInfo("__consumer_offsets") != nil {
		t.Error("the check that the cluster answers created a topic")
	}
	for _, name := range []string{"gone", "never", "", "never\x00more"} {
		expectOffsets(t, c, name, collector.AtEnd, failed)
		expectOffsets(t, c, name, 0, failed)
		if topic := describe(t, c, name); !errors.Is(topic.Err, collector.ErrNoSuchTopic) {
			t.Errorf("%q: %+v", name, topic)
		}
		if _, err := c.OnlyMarkers(t.Context(), name, 0, 0, 1); err == nil {
			t.Errorf("%q has markers", name)
		}
		if fake.Fake.TopicInfo(name) != nil {
			t.Errorf("%q was created", name)
		}
	}
}

func TestRetention(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	for name, test := range map[string]struct {
		configs []string
		want    snapshot.Retention
	}{
		"time":    {[]string{"retention.ms=60000"}, snapshot.Retention{Known: true, Time: time.Minute}},
		"size":    {[]string{"retention.ms=-1", "retention.bytes=1000"}, snapshot.Retention{Known: true, Bytes: 1000}},
		"at-once": {[]string{"retention.ms=0"}, snapshot.Retention{Known: true, Time: time.Millisecond}},
		"forever": {[]string{"retention.ms=9223372036854775807"}, snapshot.Retention{Known: true}},
		"compact": {[]string{"cleanup.policy=compact", "retention.ms=1000"}, snapshot.Retention{Known: true, Compacted: true}},
		"both":    {[]string{"cleanup.policy=compact,delete", "retention.ms=1000"}, snapshot.Retention{Known: true, Compacted: true, Time: time.Second}},
	} {
		must(t, fake.CreateTopic(name, 1, test.configs...))
		expectRetention(t, c, name, test.want)
	}
	must(t, fake.SetConfig("time", "retention.ms", "1000"))
	expectRetention(t, c, "time", snapshot.Retention{Known: true, Time: time.Second})
}

func expectRetention(t *testing.T, c *cluster, topic string, want snapshot.Retention) {
	t.Helper()
	eventually(t, func(context.Context) error {
		if got := describe(t, c, topic).Retention; got != want {
			return fmt.Errorf("%s has %+v, want %+v", topic, got, want)
		}
		return nil
	})
}

func TestOnlyMarkers(t *testing.T) {
	t.Parallel()
	fake, c, _ := startCluster(t)
	expect := func(what string, from, to int64, want bool) {
		t.Helper()
		var got bool
		eventually(t, func(ctx context.Context) (err error) {
			got, err = c.OnlyMarkers(ctx, "orders", 0, from, to)
			return err
		})
		if got != want {
			t.Errorf("%s: got %v", what, got)
		}
	}
	must(t, fake.AppendTransaction("orders", 0, 2, true))
	expect("a commit marker", 12, 13, true)
	expect("the same again", 12, 13, true)
	expect("a record before the marker", 11, 13, false)
	must(t, fake.AppendTransaction("orders", 0, 3, false))
	expect("an aborted transaction", 12, 17, true)
	end, err := fake.BeginTransaction("orders", 0, 2)
	must(t, err)
	expect("an open transaction", 12, 19, false)
	expect("a position inside it", 18, 19, false)
	must(t, end(true))
	expect("records only beyond the end asked for", 12, 17, true)
	if n := fake.Requests(kmsg.OffsetCommit, kmsg.JoinGroup, kmsg.ConsumerGroupHeartbeat); n != 0 {
		t.Errorf("%d requests to commit or join", n)
	}
}
