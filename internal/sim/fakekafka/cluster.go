// Package fakekafka is a Kafka cluster on loopback, with scripted faults, for tests, benchmarks and the demo.
// Its own methods reach the brokers through a side door, so they work during every fault and are not counted.
package fakekafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// Options shape a cluster. The zero value is three plaintext brokers.
type Options struct {
	Brokers int
	TLS     *tls.Config
	// Users, made with kfake.User, turn on SASL and ACLs.
	Users []kfake.Opt
	// More is passed to kfake as it is.
	More []kfake.Opt
}

// Cluster is a running fake. Brokers are numbered from 0, and the last is the controller.
type Cluster struct {
	// Fake offers what this package does not wrap, such as Fault, MoveTopicPartition, LeaderFor and CoordinatorFor.
	Fake *kfake.Cluster

	brokers    []*broker
	clientOpts []kgo.Opt
	client     *kgo.Client

	mu         sync.Mutex
	requests   map[kmsg.Key]int
	leaderless map[topicPartition]*kfake.FaultHandle
	members    map[string]*kgo.Client
}

type topicPartition struct {
	topic     string
	partition int32
}

// Start listens on free loopback ports.
func Start(options Options) (*Cluster, error) {
	c := &Cluster{
		requests:   map[kmsg.Key]int{},
		leaderless: map[topicPartition]*kfake.FaultHandle{},
		members:    map[string]*kgo.Client{},
	}
	opts := []kfake.Opt{
		kfake.NumBrokers(cmp.Or(options.Brokers, 3)),
		kfake.ClusterID(rand.Text()),
		kfake.ListenFn(func(network, address string) (net.Listener, error) { return c.listen(network, address, options.TLS) }),
	}
	if len(options.Users) > 0 {
		owner := plain.Auth{User: "fakekafka", Pass: rand.Text()}
		opts = append(opts, kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", owner.User, owner.Pass))
		c.clientOpts = append(c.clientOpts, kgo.SASL(owner.AsMechanism()))
	}
	var err error
	if c.Fake, err = kfake.NewCluster(append(append(opts, options.Users...), options.More...)...); err != nil {
		return nil, err
	}
	c.clientOpts = append(c.clientOpts, kgo.SeedBrokers(c.Addresses()...), kgo.Dialer(c.sideDoor), kgo.DisableClientMetrics())
	if c.client, err = c.NewClient(); err != nil {
		c.Fake.Close()
		return nil, err
	}
	return c, nil
}

// NewClient returns a client that no fault affects. The caller closes it.
func (c *Cluster) NewClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, c.clientOpts...)...)
}

// Admin is an admin client that no fault affects.
func (c *Cluster) Admin() *kadm.Client { return kadm.NewClient(c.client) }

// Addresses has host:port for each broker.
func (c *Cluster) Addresses() []string {
	var addresses []string
	for _, b := range c.brokers {
		addresses = append(addresses, b.Addr().String())
	}
	return addresses
}

// Bootstrap is Addresses joined by commas.
func (c *Cluster) Bootstrap() string { return strings.Join(c.Addresses(), ",") }

// Close stops the cluster for good.
func (c *Cluster) Close() {
	c.mu.Lock()
	members := c.members
	c.members = map[string]*kgo.Client{}
	c.mu.Unlock()
	for _, member := range members {
		member.Close()
	}
	c.client.Close()
	c.StopAll()
	c.Fake.Close()
}

// Requests counts the requests received so far: those of the given kinds, or all.
func (c *Cluster) Requests(keys ...kmsg.Key) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	total := 0
	for _, key := range keys {
		total += c.requests[key]
	}
	if len(keys) == 0 {
		for _, count := range c.requests {
			total += count
		}
	}
	return total
}

// Connections counts the clients' open connections.
func (c *Cluster) Connections() int {
	total := 0
	for _, b := range c.brokers {
		b.mu.Lock()
		total += len(b.conns)
		b.mu.Unlock()
	}
	return total
}

func (c *Cluster) sideDoor(ctx context.Context, _, address string) (net.Conn, error) {
	for _, b := range c.brokers {
		if b.Addr().String() != address {
			continue
		}
		ours, theirs := net.Pipe()
		select {
		case b.accepted <- theirs:
			return ours, nil
		case <-b.closed:
			return nil, net.ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, fmt.Errorf("no fake broker at %s", address)
}
