package storm

import (
	"testing"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// recordedCommit is from a KafkaSpout of Storm 2.8.3.
const recordedCommit = `{"topologyId":"orders-plain-3-1798941632","taskId":3,"threadName":"Thread-64-spout-executor[3, 3]"}`

func TestAKafkaSpoutsGroupGetsItsTopology(t *testing.T) {
	shared := &snapshot.Holder{Via: snapshot.ViaCommit}
	positions := commits("orders", 1, 2, 3, 4)
	for i, metadata := range []string{recordedCommit, `{"topologyId":"renamed-1-1798999999"}`, "AgAAAYx", recordedCommit} {
		positions[i].Metadata, positions[i].Holder = metadata, shared
	}
	groups, _ := start(t, config.Storm{}, collector.Scope{}, map[string][]collector.Position{"spout": positions, "plain": commits("orders", 1)})
	answers := round(t, groups)
	same(t, "the spout's facts", answers["spout"].Facts(), snapshot.Facts{State: "Empty", Topology: "renamed"})
	same(t, "another group's facts", answers["plain"].Facts(), snapshot.Facts{State: "Empty"})
	for i, run := range []string{"orders-plain-3-1798941632", "renamed-1-1798999999", "", "orders-plain-3-1798941632"} {
		same(t, "holder", *answers["spout"].report.Positions[i].Holder, snapshot.Holder{Via: snapshot.ViaCommit, Run: run})
	}
}

func TestGroupsWithoutMetadataCostNoAllocation(t *testing.T) {
	g, positions := &group{}, commits("orders", make([]int64, 100)...)
	same(t, "allocations", testing.AllocsPerRun(100, func() { g.attribute(positions) }), 0)
}

func TestDeletedGroupsAreForgotten(t *testing.T) {
	listed := map[string][]collector.Position{"gone": commits("orders", 1)}
	groups, _ := start(t, settings(serve(t, nil)), collector.Scope{}, listed)
	round(t, groups)
	clear(listed)
	round(t, groups)
	source := groups.(*groupSource)
	same(t, "what is kept", len(source.groups)+len(source.duplicates.groups)+len(source.duplicates.topics), 0)
}

func TestWhichGroupsAreHidden(t *testing.T) {
	level, behind, withMetadata := commits("orders", 120, 45, 0), commits("orders", 100, 45, 0), commits("orders", 120, 45, 0)
	withMetadata[0].Metadata = recordedCommit
	for name, c := range map[string]struct {
		groups map[string][]collector.Position
		change func(*config.Storm)
		want   map[string]string
	}{
		"none that reads another topic too": {
			groups: map[string][]collector.Position{"wider": append(commits("clicks", 3), level...)}, want: map[string]string{},
		},
		"one among groups that differ": {
			groups: map[string][]collector.Position{"twin": level, "behind": behind, "kafka-spout": withMetadata, "named": level},
			want:   map[string]string{"twin": "orders-opaque"},
		},
		"none of two that could be its": {groups: map[string][]collector.Position{"a": level, "b": level}, want: map[string]string{}},
		"the one mapped by hand, wherever it is": {
			groups: map[string][]collector.Position{"a": level, "b": behind, "c": behind},
			change: func(s *config.Storm) { s.TridentGroups = config.Pairs{"orders-opaque": "b", "no-such-spout": "c"} },
			want:   map[string]string{"b": "orders-opaque"},
		},
		"none for a spout said to have none": {
			groups: map[string][]collector.Position{"a": level},
			change: func(s *config.Storm) { s.TridentGroups = config.Pairs{"orders-opaque": ""} },
			want:   map[string]string{},
		},
		"none when turned off": {
			groups: map[string][]collector.Position{"a": level}, change: func(s *config.Storm) { s.FindDuplicates = false }, want: map[string]string{},
		},
		"none on another cluster": {
			groups: map[string][]collector.Position{"a": level}, change: func(s *config.Storm) { s.KafkaCluster = "other" }, want: map[string]string{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, recorded(t, idle))
			server.Delete("/transactional/orders-transactional")
			cfg := settings(server)
			if c.change != nil {
				c.change(&cfg)
			}
			groups, spouts := start(t, cfg, collector.Scope{}, c.groups)
			answers := round(t, groups) // before the spout's first read
			round(t, spouts)
			hidden := func() map[string]string {
				found := map[string]string{}
				for name, a := range answers {
					if spout := a.Facts().DuplicateOf; spout != "" {
						found[name] = spout
					}
				}
				return found
			}
			same(t, "hidden groups", hidden(), c.want)
			server.Delete(opaque)
			round(t, spouts)
			same(t, "hidden groups once the spout has gone", hidden(), map[string]string{})
		})
	}
}

func TestReplicasHideTheGroupAndPublishTheSpoutOnce(t *testing.T) {
	published := 0
	for shard := range 2 {
		groups, spouts := start(t, settings(serve(t, recorded(t, idle))), collector.Scope{Shard: shard, Shards: 2},
			map[string][]collector.Position{"twin": commits("orders", 120, 45, 0)})
		spout := round(t, spouts)["orders-opaque"]
		if same(t, "published", spout.Facts().DuplicateOf == "", len(spout.report.Positions) > 0); spout.Facts().DuplicateOf == "" {
			published++
		}
		same(t, "the group's spout", round(t, groups)["twin"].Facts().DuplicateOf, "orders-opaque")
	}
	same(t, "replicas that publish the spout", published, 1)
}
