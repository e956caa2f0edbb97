package storm

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"sync/atomic"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

var errMissing = errors.New("ZooKeeper has no Kafka spout with this id under LAG_STORM_TRIDENT_ROOTS or LAG_STORM_SPOUT_ROOTS")

// spoutSource lists the spouts that keep their positions in ZooKeeper. Each is one target.
type spoutSource struct {
	cfg       config.Storm
	scope     collector.Scope
	zooKeeper *zooKeeper
	clusters  map[string]*cluster
	roots     []location
	// spouts are those of the last complete listing, which is nil until there has been one. Only Discover uses it.
	spouts map[string]*spout
}

type spout struct {
	name string
	location
	cluster  *cluster
	topology atomic.Value
}

func newSpoutSource(cfg config.Storm, scope collector.Scope, zooKeeper *zooKeeper, clusters map[string]*cluster) *spoutSource {
	s := &spoutSource{cfg: cfg, scope: scope, zooKeeper: zooKeeper, clusters: clusters}
	for i, root := range slices.Concat(cfg.TridentRoots, cfg.SpoutRoots) {
		s.roots = append(s.roots, location{path.Join("/", cfg.Chroot, root), i < len(cfg.TridentRoots)})
	}
	return s
}

func (*spoutSource) Kind() snapshot.Source { return snapshot.SourceZooKeeper }

func (*spoutSource) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.ZooKeeper, Name: "storm"}
}

func (s *spoutSource) Discover(ctx context.Context) (collector.Listing, error) {
	spouts, missingRoot, err := s.list(ctx)
	if err == nil {
		for name, old := range s.spouts {
			if spouts[name] == nil {
				old.cluster.duplicates.forgetSpout(name)
			}
		}
		s.spouts = spouts
	}
	listing := collector.Listing{Complete: err == nil, Problem: missingRoot}
	for _, name := range slices.Sorted(maps.Keys(s.spouts)) {
		listing.Consumers = append(listing.Consumers, s.consumer(s.spouts[name]))
	}
	for _, name := range s.cfg.Spouts {
		if s.spouts[name] == nil && s.scope.Owns(name) {
			consumer := collector.Consumer{Name: name, Named: true, Stream: s.clusterOf(name).stream}
			if s.spouts != nil {
				consumer.Problem, consumer.Facts = errMissing, func() snapshot.Facts { return snapshot.Facts{Missing: true} }
			}
			listing.Consumers = append(listing.Consumers, consumer)
		}
	}
	return listing, err
}

// list finds every spout, or fails. A root that is not there is only a problem while another is.
func (s *spoutSource) list(ctx context.Context) (spouts map[string]*spout, missingRoot, err error) {
	session, err := s.zooKeeper.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	defer func() { s.zooKeeper.renewIfRotated(session, err) }()
	spouts = map[string]*spout{}
	var missing []string
	for _, root := range s.roots {
		ids, exists, err := session.children(ctx, root.path)
		if err != nil {
			return nil, nil, err
		}
		if !exists {
			missing = append(missing, root.path)
			if !root.trident { // Trident's root is there by default, also for those who do not use Trident.
				missingRoot = snapshot.Faultf(snapshot.BadReply, "ZooKeeper has no node %q, which LAG_STORM_SPOUT_ROOTS names", root.path)
			}
		}
		if err := s.listRoot(ctx, session, root, ids, spouts); err != nil {
			return nil, nil, err
		}
	}
	if len(missing) == len(s.roots) {
		return nil, nil, snapshot.Faultf(snapshot.BadReply, "ZooKeeper has none of the roots %q: check the chroot, LAG_STORM_TRIDENT_ROOTS and LAG_STORM_SPOUT_ROOTS", missing)
	}
	return spouts, missingRoot, nil
}

// listRoot adds the Kafka spouts among a root's children.
func (s *spoutSource) listRoot(ctx context.Context, session *session, root location, ids []string, spouts map[string]*spout) error {
	found, err := inParallel(ctx, ids, func(ctx context.Context, id string) (*spout, error) {
		sp := &spout{name: id, location: location{path.Join(root.path, id), root.trident}}
		if spouts[id] != nil {
			sp.name = sp.path // An earlier root has the id, and neither spout may hide the other.
		}
		if sp.cluster = s.clusterOf(sp.name); !s.covers(sp) {
			return nil, nil
		}
		// A spout whose nodes are forbidden or too large is listed, so that its reads say so and the others go on.
		nodes, err := sp.partitionNodes(ctx, session)
		if len(nodes) == 0 && snapshot.ReasonOf(err) != snapshot.Authorization && !errors.Is(err, errTooLarge) {
			return nil, err
		}
		if known := s.spouts[sp.name]; known != nil && known.location == sp.location {
			return known, nil
		}
		return sp, nil
	})
	for _, sp := range found {
		if sp != nil {
			spouts[sp.name] = sp
		}
	}
	return err
}

// covers includes the Trident spouts of other replicas, as their groups may fall to this one.
func (s *spoutSource) covers(sp *spout) bool {
	anyReplica := s.scope
	anyReplica.Shards = 1
	return (anyReplica.Consumer(sp.name) || slices.Contains(s.cfg.Spouts, sp.name)) &&
		(s.scope.Owns(sp.name) || sp.trident && sp.cluster.duplicates != nil)
}

func (s *spoutSource) clusterOf(name string) *cluster {
	return s.clusters[cmp.Or(s.cfg.SpoutClusters[name], s.cfg.KafkaCluster)]
}

func (s *spoutSource) consumer(sp *spout) collector.Consumer {
	owned := s.scope.Owns(sp.name)
	read := func(ctx context.Context) (collector.Report, error) {
		report, err := s.read(ctx, sp)
		if !owned {
			return collector.Report{}, nil
		}
		return report, err
	}
	facts := func() (facts snapshot.Facts) {
		if facts.Topology, _ = sp.topology.Load().(string); !owned {
			facts.DuplicateOf = sp.name // as the replica that owns it publishes it
		}
		return facts
	}
	return collector.Consumer{
		Name: sp.name, Named: owned && slices.Contains(s.cfg.Spouts, sp.name), Stream: sp.cluster.stream,
		Targets: []collector.Target{{ID: "zookeeper", Read: read}}, Facts: facts,
	}
}

func (s *spoutSource) read(ctx context.Context, sp *spout) (collector.Report, error) {
	var st state
	session, err := s.zooKeeper.open(ctx)
	if err == nil {
		st, err = sp.read(ctx, session, s.scope)
		s.zooKeeper.renewIfRotated(session, err)
	}
	if err != nil || len(st.positions) == 0 {
		// Only a listing says that a spout has gone: the whole tree may be missing for a while.
		sp.cluster.duplicates.spoutUnread(sp.name)
		return collector.Report{}, err
	}
	report := st.report()
	sp.topology.Store(st.topology().name)
	if sp.trident {
		sp.cluster.duplicates.spoutRead(sp.name, st.batch, report.Positions)
	}
	return report, nil
}
