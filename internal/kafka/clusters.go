// Package kafka reads offsets, metadata and consumer groups through librdkafka. It never writes to a cluster.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Clusters are the configured Kafka clusters, and those known only from Druid specs.
type Clusters struct {
	*shared
	configured []*cluster
	groups     []collector.Source
	stop       context.CancelFunc

	mu sync.Mutex
	// fromSpecs is keyed by label.
	fromSpecs map[string]*cluster
}

// shared is what all clusters have in common.
type shared struct {
	// running ends at Close.
	running context.Context
	// closing is held while handles is waited for, so that none is added meanwhile.
	closing  sync.RWMutex
	handles  sync.WaitGroup
	log      *slog.Logger
	interval time.Duration
}

// untilClosed runs a function that ends by closing a handle, for Close to wait for.
func (s *shared) untilClosed(tend func()) {
	if !s.closing.TryRLock() {
		go tend()
		return
	}
	defer s.closing.RUnlock()
	s.handles.Go(tend)
}

// patience is how long a broker may stay silent before a call goes on without it.
func (s *shared) patience() time.Duration {
	return min(max(s.interval/3, 1500*time.Millisecond), 5*time.Second)
}

// slowPeriod is how long facts that seldom change are kept, and how long an unused handle stays open.
func (s *shared) slowPeriod() time.Duration { return 20 * s.interval }

// NewClusters checks each cluster's settings. It calls no broker.
func NewClusters(configured []config.Kafka, scope collector.Scope, interval time.Duration, log *slog.Logger) (*Clusters, error) {
	running, stop := context.WithCancel(context.Background())
	cs := &Clusters{shared: &shared{running: running, log: log, interval: interval}, stop: stop, fromSpecs: map[string]*cluster{}}
	for _, cfg := range configured {
		c := newCluster(cfg, cs.shared)
		if err := c.loadSettings(); err != nil {
			stop()
			return nil, err
		}
		cs.configured = append(cs.configured, c)
		if bool(cfg.DiscoverGroups) || len(cfg.Groups) > 0 {
			cs.groups = append(cs.groups, newGroupSource(c, scope))
		}
	}
	for _, c := range cs.configured {
		go c.watchSettings()
	}
	return cs, nil
}

// Configured returns the configured clusters. Each is a collector.Log.
func (cs *Clusters) Configured() []collector.Stream {
	streams := make([]collector.Stream, len(cs.configured))
	for i, c := range cs.configured {
		streams[i] = c
	}
	return streams
}

// Groups returns a source for each cluster that discovers or names groups.
func (cs *Clusters) Groups() []collector.Source { return cs.groups }

// Named returns the configured cluster with that stream_cluster label.
func (cs *Clusters) Named(name string) (collector.Stream, error) {
	var names []string
	for _, c := range cs.configured {
		if c.cfg.Name == name {
			return c, nil
		}
		names = append(names, c.cfg.Name)
	}
	return nil, fmt.Errorf("no Kafka cluster is named %q; the configured ones are %q", name, names)
}

// Broker is one member of a cluster, at the address that it advertises.
type Broker struct {
	ID      int32
	Address string
}

// Brokers asks a cluster, configured or matched before, for its members.
func (cs *Clusters) Brokers(ctx context.Context, name string) ([]Broker, error) {
	cs.mu.Lock()
	c := cs.fromSpecs[name]
	cs.mu.Unlock()
	if c == nil {
		stream, err := cs.Named(name)
		if err != nil {
			return nil, err
		}
		c = stream.(*cluster)
	}
	who, err := c.identify(ctx)
	return who.brokers, err
}

// Protocol is a cluster's security.protocol, in lower case. One known only from a spec is plaintext.
func (cs *Clusters) Protocol(name string) string {
	var protocol string
	if stream, err := cs.Named(name); err == nil {
		protocol = stream.(*cluster).settings.Load().properties["security.protocol"]
	}
	return strings.ToLower(cmp.Or(protocol, "plaintext"))
}

// Match finds the cluster behind a Druid spec's bootstrap list: a configured one by address or cluster id, else those
// brokers without credentials, if plaintext says that they need none. A *snapshot.Fault means "cannot tell just now".
func (cs *Clusters) Match(ctx context.Context, bootstrap []string, plaintext bool) (collector.Stream, error) {
	addresses, err := config.BrokerAddresses(bootstrap)
	if err != nil {
		return nil, fmt.Errorf("its bootstrap.servers: %w", err)
	}
	listed := func(address string) bool { return slices.Contains(addresses, address) }
	for _, c := range cs.configured {
		if slices.ContainsFunc(c.cfg.Brokers, listed) {
			return c, nil
		}
		c.refreshIdentity()
	}
	var unsure error
	byID := map[string]*cluster{}
	for _, c := range cs.configured {
		who, err := c.knownIdentity(ctx)
		switch {
		case err != nil:
			unsure = snapshot.Faultf(snapshot.ReasonOf(err), "cannot tell whether %s is Kafka cluster %q: %w", addresses[0], c.cfg.Name, err)
		case slices.ContainsFunc(who.brokers, func(b Broker) bool { return listed(b.Address) }):
			return c, nil
		case who.id != "":
			byID[who.id] = c
		}
	}
	// A configured cluster that has had its chance and is down does not hold up brokers that can be read without it.
	if unsure != nil && (!plaintext || ctx.Err() != nil) {
		return nil, unsure
	}
	if !plaintext {
		return nil, fmt.Errorf("its brokers (%s) need TLS or SASL and match no configured cluster: add them to LAG_KAFKA_BROKERS or LAG_KAFKA_CLUSTERS",
			strings.Join(addresses, ", "))
	}
	c := cs.fromSpec(addresses)
	if len(byID) == 0 {
		return c, nil
	}
	c.refreshIdentity()
	who, err := c.knownIdentity(ctx)
	if err != nil {
		return nil, snapshot.Faultf(snapshot.ReasonOf(err), "cannot tell which Kafka cluster %s is: %w", addresses[0], err)
	}
	if same := byID[who.id]; same != nil {
		return same, nil
	}
	return c, nil
}

// fromSpec returns the cluster at addresses, with no credentials. Its handles close by themselves when unused.
func (cs *Clusters) fromSpec(addresses []string) *cluster {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.fromSpecs[addresses[0]]
	if c == nil {
		maps.DeleteFunc(cs.fromSpecs, func(_ string, old *cluster) bool { return old.main.unusedFor() > 10*max(cs.slowPeriod(), time.Minute) })
		c = newCluster(config.Kafka{Name: addresses[0], Brokers: addresses}, cs.shared)
		cs.fromSpecs[addresses[0]] = c
	}
	return c
}

// Close ends all calls. It waits only briefly for librdkafka, which a hung broker or resolver can hold up.
func (cs *Clusters) Close() {
	cs.stop()
	closed := make(chan struct{})
	go func() {
		cs.closing.Lock()
		defer cs.closing.Unlock()
		cs.handles.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(time.Second):
	}
}
