package kafka

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lag-exporter/collector"
	"lag-exporter/internal/sim/fakekafka"
)

const widePartitions = 1200

// startWide gives the group "mirror", read once, with the commit 1 on all but the last partition of the topic "wide".
// read gives its positions, and the requests for commits that they took.
func startWide(t *testing.T) (fake *fakekafka.Cluster, c *cluster, source *groupSource, read func() ([]collector.Position, int)) {
	t.Helper()
	fake, c, source = startCluster(t)
	must(t, fake.CreateTopic("wide", widePartitions))
	must(t, fake.Commit("mirror", "wide", slices.Repeat([]int64{1}, widePartitions-1)...))
	describe(t, c, "wide")
	awaitGroups(t, source, allRead(1))
	return fake, c, source, func() ([]collector.Position, int) {
		before := fake.Requests(kmsg.OffsetFetch)
		report, err := source.known["mirror"].read(t.Context())
		must(t, err)
		return report.Positions, fake.Requests(kmsg.OffsetFetch) - before
	}
}

func countOn(topic string, positions []collector.Position) (count int) {
	for _, p := range positions {
		if p.Topic == topic {
			count++
		}
	}
	return count
}

func TestWideGroupIsReadInPieces(t *testing.T) {
	t.Parallel()
	fake, _, _, read := startWide(t)
	if positions, requests := read(); len(positions) != widePartitions-1 || requests < 3 {
		t.Errorf("%d positions in %d requests", len(positions), requests)
	}
	want := make([]collector.Position, widePartitions)
	offsets := make([]int64, widePartitions)
	for p := range want {
		offsets[p] = int64(p)
		want[p] = collector.Position{Topic: "wide", Partition: int32(p), Offset: int64(p), Holder: nobody, Metadata: "note"}
	}
	must(t, fake.CommitWithMetadata("mirror", "wide", "note", offsets...))
	if positions, requests := read(); !slices.Equal(positions, want) || requests < 3 {
		t.Errorf("%d positions in %d requests are not those just committed", len(positions), requests)
	}
}

func TestWideGroupShowsANewTopicWithinEightReads(t *testing.T) {
	t.Parallel()
	fake, _, _, read := startWide(t)
	must(t, fake.Commit("mirror", "orders", 1, 2, 3))
	for range wholeEvery - 1 {
		read()
	}
	for range 2 {
		if positions, _ := read(); countOn("orders", positions) != 3 || countOn("wide", positions) != widePartitions-1 {
			t.Fatalf("%d positions, %d of them on the new topic", len(positions), countOn("orders", positions))
		}
	}
}

func TestWideGroupShowsAnAssignedTopicAtOnce(t *testing.T) {
	t.Parallel()
	fake, c, source, read := startWide(t)
	describe(t, c, "orders")
	must(t, fake.Join("mirror", "orders"))
	awaitGroups(t, source, func(groups map[string]outcome) bool {
		return len(groups["mirror"].Assigned) == 1 && source.known["mirror"].wide.Load().readsLeft > 0
	})
	must(t, fake.Commit("mirror", "orders", 1, 2, 3))
	if positions, _ := read(); countOn("orders", positions) != 3 {
		t.Errorf("%d positions on the assigned topic", countOn("orders", positions))
	}
}

func TestWideGroupThatLosesCommitsIsReadWhole(t *testing.T) {
	t.Parallel()
	fake, _, _, read := startWide(t)
	must(t, fake.Commit("mirror", "orders", 1, 2, 3))
	_, err := fake.Admin().DeleteOffsets(t.Context(), "mirror", kadm.TopicsSet{"wide": {0: {}}})
	must(t, err)
	if positions, _ := read(); countOn("orders", positions) != 3 || countOn("wide", positions) != widePartitions-2 {
		t.Errorf("%d positions, %d of them on the new topic", len(positions), countOn("orders", positions))
	}
	must(t, fake.DeleteGroup("mirror"))
	if positions, _ := read(); len(positions) != 0 {
		t.Errorf("%d positions of a deleted group", len(positions))
	}
}
