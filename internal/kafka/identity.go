package kafka

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"lag-exporter/snapshot"
)

// identity is how a cluster is recognised under another address.
type identity struct {
	id      string
	brokers []Broker
}

// identityCache keeps the last identity through failures. The cluster's mutex guards it.
type identityCache struct {
	identity
	err     error
	triedAt time.Time
	// firstTry is closed once the first attempt has ended.
	firstTry chan struct{}
	running  bool
}

// identify does not use DescribeCluster, which aborts the process when a fenced broker lists no brokers.
// A reply that names a topic is safe, and lists the brokers whether or not that topic exists or may be described.
func (c *cluster) identify(ctx context.Context) (who identity, err error) {
	ask := func(ctx context.Context, h *handle) error {
		metadata, err := h.metadata(ctx, new("__consumer_offsets"))
		if err != nil {
			return err
		}
		if len(metadata.Brokers) == 0 {
			return snapshot.Faultf(snapshot.Unreachable, "the cluster lists no live broker")
		}
		who.id = h.clusterID(ctx)
		for _, b := range metadata.Brokers {
			who.brokers = append(who.brokers, Broker{b.ID, net.JoinHostPort(strings.ToLower(b.Host), strconv.Itoa(b.Port))})
		}
		return nil
	}
	err = c.askTwice(ctx, ask, ask)
	slices.SortFunc(who.brokers, func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
	return who, err
}

// refreshIdentity starts to read the identity in the background, if that is due.
func (c *cluster) refreshIdentity() {
	c.mu.Lock()
	defer c.mu.Unlock()
	cache := &c.identity
	period := c.slowPeriod()
	if cache.brokers == nil {
		period = c.interval / 2
	}
	if cache.running || time.Since(cache.triedAt) < period {
		return
	}
	cache.running = true
	done := make(chan struct{})
	if cache.firstTry == nil {
		cache.firstTry = done
	}
	go func() {
		defer close(done)
		who, err := c.identify(c.running)
		c.mu.Lock()
		defer c.mu.Unlock()
		cache.running, cache.triedAt = false, time.Now()
		if err == nil {
			cache.identity = who
		}
		if cache.err = nil; cache.brokers == nil {
			cache.err = err
		}
	}()
}

// knownIdentity follows refreshIdentity, and waits only for its first attempt.
func (c *cluster) knownIdentity(ctx context.Context) (identity, error) {
	c.mu.Lock()
	firstTry := c.identity.firstTry
	c.mu.Unlock()
	select {
	case <-firstTry:
	case <-ctx.Done():
		return identity{}, classify(ctx.Err())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.identity.identity, c.identity.err
}
