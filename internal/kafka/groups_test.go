package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

func TestMemberlessGroupCostsNoDescription(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	must(t, fake.CommitWithMetadata("spout", "orders", `{"taskId":2}`, -1, 5))
	g := awaitGroups(t, source, allRead(1))["spout"]
	want := []collector.Position{{Topic: "orders", Partition: 1, Offset: 5, Holder: nobody, Metadata: `{"taskId":2}`}}
	if !slices.Equal(g.Positions, want) || !g.Complete || g.Assigned != nil || g.Facts != (snapshot.Facts{State: "Empty", HasMembers: true}) {
		t.Errorf("got %+v", g)
	}
	if n := fake.Requests(kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe); n != 0 {
		t.Errorf("%d descriptions", n)
	}
}

func TestMembersAndAssignment(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	must(t, fake.CreateTopic("old", 1))
	must(t, fake.CreateTopic("new", 1))
	must(t, fake.Commit("app", "old", 0))
	must(t, fake.Commit("app", "orders", 1))
	must(t, fake.Join("app", "orders", "new"))
	g := awaitGroups(t, source, func(groups map[string]outcome) bool {
		return slices.Equal(groups["app"].Assigned, []string{"new", "orders"})
	})["app"]
	if g.State != "Stable" || g.Members != 1 || len(g.Positions) != 2 {
		t.Errorf("got %+v", g)
	}
	for _, p := range g.Positions {
		if strings.HasPrefix(p.Holder.Name, "member") != (p.Topic == "orders") {
			t.Errorf("%s is held by %q", p.Topic, p.Holder.Name)
		}
	}
	fake.Leave("app")
	awaitGroups(t, source, func(groups map[string]outcome) bool {
		g := groups["app"]
		return g.State == "Empty" && g.Members == 0 && g.Assigned == nil && len(g.Positions) == 2
	})
}

func TestScopeAppliesBeforeFetching(t *testing.T) {
	t.Parallel()
	fake, _, _ := startCluster(t)
	for _, name := range []string{"wanted", "skipped", "skipped-but-named"} {
		must(t, fake.Commit(name, "orders", 1))
	}
	fetches := fake.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.FindCoordinator, kmsg.OffsetFetch}, Group: "skipped", Observe: true, Count: -1})
	cfg := configFor(fake)
	cfg.Groups = []string{"skipped-but-named"}
	source := open(t, collector.Scope{ConsumersExclude: regexp.MustCompile("^skipped")}, cfg).groups[0]
	if _, read := awaitGroups(t, source, allRead(2))["skipped"]; read || fetches.Hits() != 0 {
		t.Errorf("the excluded group was asked for %d times", fetches.Hits())
	}
	cfg.DiscoverGroups = false
	if _, read := awaitGroups(t, open(t, collector.Scope{}, cfg).groups[0], allRead(1))["skipped-but-named"]; !read {
		t.Error("the named group is not read without discovery")
	}
}

// hideGroups makes every listing complete and empty, as it is for groups of the streams protocol or of a fenced broker.
func hideGroups(fake *kfake.Cluster) {
	fake.ControlKey(int16(kmsg.ListGroups), func(request kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		return request.ResponseKind(), nil, true
	})
}

func TestNamedGroupIsMissingUntilItCommits(t *testing.T) {
	t.Parallel()
	fake, _, _ := startCluster(t)
	hideGroups(fake.Fake)
	cfg := configFor(fake)
	cfg.Groups = []string{"streams-app"}
	source := open(t, collector.Scope{}, cfg).groups[0]
	missing := func(groups map[string]outcome) bool {
		return groups["streams-app"].Missing && errors.Is(groups["streams-app"].err, errNoSuchGroup)
	}
	awaitGroups(t, source, missing)
	must(t, fake.Commit("streams-app", "orders", 4))
	if g := awaitGroups(t, source, allRead(1))["streams-app"]; g.Missing || len(g.Positions) != 1 || g.Positions[0].Offset != 4 {
		t.Errorf("got %+v", g)
	}
	must(t, fake.DeleteGroup("streams-app"))
	awaitGroups(t, source, missing)
}

func TestGroupGoesOnlyWhenItsCoordinatorSaysSo(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	names := commitGroups(t, fake, 3)
	awaitGroups(t, source, allRead(3))
	hideGroups(fake.Fake)
	must(t, fake.DeleteGroup(names[0]))
	fake.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.OffsetFetch}, Group: names[1], Err: kerr.CoordinatorLoadInProgress, Count: -1})
	groups := awaitGroups(t, source, func(groups map[string]outcome) bool { return len(groups) < 3 && groups[names[2]].err == nil })
	if len(groups) != 2 || groups[names[1]].err == nil || len(groups[names[2]].Positions) != 3 {
		t.Errorf("got %+v", groups)
	}
}

func TestHungCoordinatorStarvesNoOtherGroup(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	names := commitGroups(t, fake, 10*maxGroupCalls)
	awaitGroups(t, source, allRead(len(names)))
	fake.Hang(0)
	eventually(t, func(context.Context) error {
		ctx, cancel := context.WithTimeout(t.Context(), 12*time.Second)
		defer cancel()
		groups, listing := readGroups(ctx, source)
		if listing.Complete || len(groups) != len(names) {
			t.Fatalf("%d groups in a listing with Complete %v", len(groups), listing.Complete)
		}
		for name, g := range groups {
			if (g.err != nil) != (fake.Fake.CoordinatorFor(name) == 0) || listing.Problem == nil || ctx.Err() != nil {
				return fmt.Errorf("%s: %w; listing: %w", name, g.err, listing.Problem)
			}
		}
		return nil
	})
	fake.Heal(0)
	awaitGroups(t, source, allRead(len(names)))
}

// Were all groups to share one queue, those of the healthy brokers would wait 20 s behind the slow one's.
func TestSlowCoordinatorStarvesNoOtherGroup(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	names := commitGroups(t, fake, 300)
	awaitGroups(t, source, allRead(len(names)))
	fake.Slow(0, 200*time.Millisecond)
	eventually(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		groups, _ := readGroups(ctx, source)
		for name, g := range groups {
			if g.err != nil && fake.Fake.CoordinatorFor(name) != 0 {
				return fmt.Errorf("%s: %w", name, g.err)
			}
		}
		return nil
	})
	fake.Heal(0)
	awaitGroups(t, source, allRead(len(names)))
}

func TestOddGroupIDs(t *testing.T) {
	t.Parallel()
	fake, _, source := startCluster(t)
	want := map[string]int64{"plain": 1, "\xff\xfe": 2, "a\nb\"\\": 3, "%s%n": 4, strings.Repeat("long", 5000): 5, " ": 6, "": 7}
	for name, offset := range want {
		must(t, fake.Commit(name, "orders", offset))
	}
	// librdkafka cuts these at the NUL: the one must not lend its offsets to "plain", nor the other stay as "cut".
	must(t, fake.Commit("plain\x00twin", "orders", 8))
	must(t, fake.Commit("cut\x00short", "orders", 9))
	got := map[string]int64{}
	for name, g := range awaitGroups(t, source, allRead(len(want))) {
		got[name] = g.Positions[0].Offset
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
