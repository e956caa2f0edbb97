package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"lag-exporter/collector"
	"lag-exporter/internal/sim/fakekafka"
	"lag-exporter/snapshot"
)

// forward is another address for a broker, as a load balancer gives one.
func forward(t *testing.T, to string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(from, to net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if broker, err := net.Dial("tcp", to); err == nil {
				go relay(client, broker)
				go relay(broker, client)
			}
		}
	}()
	return listener.Addr().String()
}

func expectMatch(t *testing.T, clusters *Clusters, plaintext bool, want string, bootstrap ...string) (stream collector.Stream) {
	t.Helper()
	eventually(t, func(ctx context.Context) (err error) {
		if stream, err = clusters.Match(ctx, bootstrap, plaintext); err == nil && stream.Upstream().Name != want {
			err = fmt.Errorf("%v matched %s, want %s", bootstrap, stream.Upstream().Name, want)
		}
		return err
	})
	return stream
}

func TestMatch(t *testing.T) {
	t.Parallel()
	ours, other := startFake(t, fakekafka.Options{}), startFake(t, fakekafka.Options{})
	cfg := configFor(ours)
	cfg.Brokers = cfg.Brokers[:1]
	clusters := open(t, collector.Scope{}, cfg)
	expectMatch(t, clusters, false, "default", " SASL_SSL://"+ours.Addresses()[0])
	expectMatch(t, clusters, false, "default", ours.Addresses()[2])
	expectMatch(t, clusters, true, "default", forward(t, ours.Addresses()[1]))

	eventually(t, func(ctx context.Context) error {
		_, err := clusters.Match(ctx, other.Addresses(), false)
		if _, unsure := errors.AsType[*snapshot.Fault](err); unsure || !strings.Contains(fmt.Sprint(err), "LAG_KAFKA_CLUSTERS") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	if other.Requests() != 0 {
		t.Error("secured brokers from a spec were called")
	}
	label, reversed := slices.Min(other.Addresses()), other.Addresses()
	slices.Reverse(reversed)
	if expectMatch(t, clusters, true, label, reversed...) != expectMatch(t, clusters, true, label, other.Bootstrap()) {
		t.Error("one cluster is two streams")
	}
}

func TestBrokersFromASpecGetNoCredentials(t *testing.T) {
	t.Parallel()
	secured := startFake(t, fakekafka.Options{Users: []kfake.Opt{kfake.User("PLAIN", "me", "secret")}})
	other := startFake(t, fakekafka.Options{Brokers: 1})
	cfg := configFor(secured)
	cfg.SecurityProtocol, cfg.SaslMechanism, cfg.SaslUsername, cfg.SaslPassword = "sasl_plaintext", "PLAIN", "me", "secret"
	stream := expectMatch(t, open(t, collector.Scope{}, cfg), true, other.Bootstrap(), other.Bootstrap())
	expectHealth(t, stream.(*cluster), "", "")
	if n := other.Requests(kmsg.SASLHandshake, kmsg.SASLAuthenticate); n != 0 {
		t.Errorf("%d logins", n)
	}
}

func TestClustersFailAlone(t *testing.T) {
	t.Parallel()
	down, up, other := startFake(t, fakekafka.Options{}), startFake(t, fakekafka.Options{}), startFake(t, fakekafka.Options{Brokers: 1})
	down.StopAll()
	second := configFor(up)
	second.Name = "second"
	clusters := open(t, collector.Scope{}, configFor(down), second)
	expectHealth(t, clusters.configured[0], snapshot.Unreachable, "")
	expectHealth(t, clusters.configured[1], "", "")
	expectMatch(t, clusters, true, other.Bootstrap(), other.Bootstrap())
	_, err := clusters.Match(t.Context(), other.Addresses(), false)
	if _, unsure := errors.AsType[*snapshot.Fault](err); !unsure {
		t.Errorf("got %v, but the cluster that is down may be the match", err)
	}
	down.HealAll()
	eventually(t, func(ctx context.Context) error {
		brokers, err := clusters.Brokers(ctx, "default")
		if err == nil && (len(brokers) != 3 || brokers[1] != Broker{1, down.Addresses()[1]}) {
			t.Errorf("brokers are %v", brokers)
		}
		return err
	})
}

func TestUnusedClusterIsDisconnected(t *testing.T) {
	t.Parallel()
	fake := startFake(t, fakekafka.Options{Brokers: 1})
	c := expectMatch(t, open(t, collector.Scope{}), true, fake.Bootstrap(), fake.Bootstrap()).(*cluster)
	expectHealth(t, c, "", "")
	eventually(t, func(context.Context) error {
		if n := fake.Connections(); n > 0 {
			return fmt.Errorf("%d connections", n)
		}
		return nil
	})
	expectHealth(t, c, "", "")
}

// A new connection takes longer here than a call waits, as it may with TLS and SCRAM across an ocean.
func TestDistantClusterIsRead(t *testing.T) {
	t.Parallel()
	fake, c, source := startCluster(t)
	commitGroups(t, fake, 1)
	for broker := range int32(3) {
		fake.Slow(broker, 400*time.Millisecond)
	}
	expectRetention(t, c, "orders", snapshot.Retention{Known: true, Time: 7 * 24 * time.Hour})
	expectOffsets(t, c, "orders", collector.AtEnd, 10, 20, 30)
	awaitGroups(t, source, allRead(1))
}
