package storm

import (
	"context"
	"slices"
	"sync/atomic"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// groupSource adds to a source of consumer groups what is particular to Storm.
type groupSource struct {
	collector.Source
	// duplicates is nil unless spouts in ZooKeeper read this cluster.
	duplicates *duplicates
	// groups and listings are used only by Discover.
	groups   map[string]*group
	listings int
}

type group struct {
	name       string
	duplicates *duplicates
	topology   atomic.Value
	// listed is the number of the last listing that held it.
	listed int
}

func newGroupSource(source collector.Source, duplicates *duplicates) *groupSource {
	return &groupSource{Source: source, duplicates: duplicates, groups: map[string]*group{}}
}

func (s *groupSource) Discover(ctx context.Context) (collector.Listing, error) {
	listing, err := s.Source.Discover(ctx)
	s.listings++
	listing.Consumers = slices.Clone(listing.Consumers) // The wrapped source may hand the same ones over again.
	for i, consumer := range listing.Consumers {
		g := s.groups[consumer.Name]
		if g == nil {
			g = &group{name: consumer.Name, duplicates: s.duplicates}
			s.groups[g.name] = g
		}
		g.listed = s.listings
		listing.Consumers[i] = g.wrap(consumer)
	}
	if listing.Complete && err == nil {
		for name, g := range s.groups {
			if g.listed != s.listings {
				delete(s.groups, name)
				s.duplicates.forgetGroup(name)
			}
		}
	}
	return listing, err
}

func (g *group) wrap(consumer collector.Consumer) collector.Consumer {
	named, ownFacts := consumer.Named, consumer.Facts
	consumer.Facts = func() (facts snapshot.Facts) {
		if ownFacts != nil {
			facts = ownFacts()
		}
		facts.Topology, _ = g.topology.Load().(string)
		if !named && facts.Members == 0 {
			facts.DuplicateOf = g.duplicates.of(g.name)
		}
		return facts
	}
	consumer.Targets = slices.Clone(consumer.Targets)
	for i, target := range consumer.Targets {
		consumer.Targets[i].Read = func(ctx context.Context) (collector.Report, error) {
			report, err := target.Read(ctx)
			if err == nil && len(report.Positions) > 0 {
				g.attribute(report.Positions)
				if !named {
					g.duplicates.groupRead(g.name, report)
				}
			}
			return report, err
		}
	}
	return consumer
}

// attribute gives each position that a KafkaSpout committed its topology id as the run. A redeploy may start from the
// earliest offset, and is no rewind.
func (g *group) attribute(positions []collector.Position) {
	var latest topology
	var parsed map[string]topology
	var holder *snapshot.Holder
	for i := range positions {
		p := &positions[i]
		if p.Metadata == "" {
			continue
		}
		committer, known := parsed[p.Metadata]
		if !known {
			if committer = commitTopology(p.Metadata); committer.id == "" {
				continue
			}
			if parsed == nil {
				parsed = map[string]topology{}
			}
			parsed[p.Metadata], latest = committer, newer(latest, committer)
		}
		want := snapshot.Holder{Via: snapshot.ViaCommit}
		if p.Holder != nil {
			want = *p.Holder
		}
		if want.Run = committer.id; holder == nil || *holder != want {
			holder = new(want)
		}
		p.Holder = holder
	}
	if known, _ := g.topology.Load().(string); known != latest.name {
		g.topology.Store(latest.name)
	}
}
