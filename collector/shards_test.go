package collector_test

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// memoryKinesis answers a probe by the sequence number alone.
type memoryKinesis struct {
	*world
	shards map[string]bool
	after  map[string]collector.Probe
	err    error
	probes int
}

func (*memoryKinesis) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Kinesis, Name: "region"}
}
func (*memoryKinesis) Period() time.Duration   { return time.Minute }
func (*memoryKinesis) Compare(a, b string) int { return strings.Compare(a, b) }

func (k *memoryKinesis) Describe(context.Context, []string) ([]collector.Topic, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return []collector.Topic{{Name: "t", Shards: maps.Clone(k.shards), Retention: snapshot.Retention{Known: true, Time: 24 * time.Hour}}}, nil
}

func (k *memoryKinesis) Probe(_ context.Context, at collector.ShardPosition) (collector.Probe, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.probes++
	return k.after[at.Sequence], k.err
}

func (w *world) shardTask(id, shard, sequence string) {
	w.target("s", id).report = func() collector.Report {
		return collector.Report{Shards: []collector.ShardPosition{{Stream: "t", Shard: shard, Sequence: sequence}}}
	}
}

func TestShardsFollowTheSameRules(t *testing.T) {
	inBubble(t, func(w *world) {
		came := time.Now().Add(-time.Hour)
		k := &memoryKinesis{world: w, shards: map[string]bool{"a": true, "unread": true}, after: map[string]collector.Probe{
			"1": {FirstUnread: came.Add(-time.Hour)}, "2": {FirstUnread: came}, "EOS": {Finished: true},
		}}
		w.consumer("s").Stream = k
		w.shardTask("low", "a", "1")
		w.shardTask("high", "a", "2")
		w.start()
		w.rounds(2)
		for range 40 {
			topic := w.after(1, "s")
			truth := seconds(time.Since(came))
			want(w, "states", states(topic), [3]int{1, 0, 1})
			want(w, "has lag in records", topic.HasLag, false)
			between(w, "the highest replica's lag", topic.MaxLagSeconds, truth-60, truth)
			between(w, "headroom", topic.Headroom, 86_400-truth-30, 86_400-truth)
		}
		between(w, "probes in ten minutes", k.probes, 10, 11)

		k.err = errDown
		want(w, "states while probes fail", states(w.after(12, "s")), [3]int{0, 1, 1})

		k.err, k.shards = nil, map[string]bool{"a": false, "b": true}
		w.shardTask("high", "a", "EOS")
		w.shardTask("next", "b", "9")
		w.rounds(1)
		w.endTask("s", "high")
		w.endTask("s", "low")
		topic := w.after(1, "s")
		want(w, "shards after a split", len(topic.Partitions), 1)
		want(w, "the child", topic.Partitions[0].Label(), "b")
		want(w, "its lag", topic.MaxLagSeconds, 0)
	})
}

func TestAShardsHeadroomCountsFromItsReplayPosition(t *testing.T) {
	inBubble(t, func(w *world) {
		came := time.Now().Add(-time.Hour)
		k := &memoryKinesis{world: w, shards: map[string]bool{"a": true}, after: map[string]collector.Probe{"1": {FirstUnread: came}}}
		w.consumer("s").Stream = k
		at := collector.ShardPosition{Stream: "t", Shard: "a", Sequence: "9"}
		w.target("s", "task").report = func() collector.Report { return collector.Report{Shards: []collector.ShardPosition{at}} }
		w.start()
		want(w, "marked while it is not known", w.after(2, "s").HeadroomUnknown, 1)

		at.Replay = "1"
		topic := w.after(20, "s")
		left := seconds(24*time.Hour - time.Since(came))
		want(w, "lag and mark", float32(topic.MaxLagSeconds)+float32(topic.HeadroomUnknown), 0)
		between(w, "headroom", topic.Headroom, left-30, left)
		between(w, "probes in five minutes, one of them for the replay", k.probes, 6, 7)

		at.Replay = "9"
		want(w, "headroom once published", w.after(5, "s").Headroom, 86_400)
	})
}
