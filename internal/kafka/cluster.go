package kafka

import (
	"sync"
	"sync/atomic"
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// cluster is a collector.Log.
type cluster struct {
	*shared
	cfg      config.Kafka
	settings atomic.Pointer[settings]

	// A broker answers the requests of one connection in order, so work that can queue up gets connections of its own.
	// main has metadata, listings, starts and ends; lookups has queries by time; fetches looks for markers.
	main, lookups, fetches *lane

	mu       sync.Mutex
	topics   map[string]topicFacts
	prunedAt time.Time
	identity identityCache
}

func newCluster(cfg config.Kafka, common *shared) *cluster {
	c := &cluster{shared: common, cfg: cfg, topics: map[string]topicFacts{}}
	c.settings.Store(&settings{})
	c.main, c.lookups, c.fetches = newLane(c, nil), newLane(c, nil), newLane(c, fetchProperties())
	return c
}

func (c *cluster) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Kafka, Name: c.cfg.Name}
}
