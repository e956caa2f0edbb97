// Package storm reads the positions of Apache Storm's Kafka spouts.
//
// A KafkaSpout commits to Kafka, so it is a group, to which this package adds its topology. Trident and the legacy
// storm-kafka spout keep their positions in ZooKeeper, which is a source of its own.
package storm

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

// Sources wraps the group sources, and adds the ZooKeeper source if one is configured. It connects to nothing yet.
func Sources(cfg config.Storm, scope collector.Scope, groups []collector.Source, clusters []collector.Stream, log *slog.Logger) (all []collector.Source, closeAll func(), err error) {
	if len(cfg.Zookeeper) == 0 {
		for _, source := range groups {
			all = append(all, newGroupSource(source, nil))
		}
		return all, func() {}, nil
	}

	read := map[string]*cluster{}
	for _, name := range append(slices.Collect(maps.Values(cfg.SpoutClusters)), cfg.KafkaCluster) {
		i := slices.IndexFunc(clusters, func(stream collector.Stream) bool { return stream.Upstream().Name == name })
		if i < 0 {
			return nil, nil, fmt.Errorf("the spouts in ZooKeeper read the Kafka cluster %q, which is not configured", name)
		}
		read[name] = &cluster{stream: clusters[i]}
	}
	for _, source := range groups {
		var found *duplicates
		if cluster := read[source.Upstream().Name]; cluster != nil {
			found = newDuplicates(cfg, scope, log)
			cluster.duplicates = found
		}
		all = append(all, newGroupSource(source, found))
	}
	zooKeeper := newZooKeeper(cfg)
	return append(all, newSpoutSource(cfg, scope, zooKeeper, read)), zooKeeper.close, nil
}

// cluster is a Kafka cluster that spouts in ZooKeeper read.
type cluster struct {
	stream collector.Stream
	// duplicates is nil where the cluster's groups are not exported.
	duplicates *duplicates
}
