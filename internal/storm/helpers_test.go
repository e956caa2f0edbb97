package storm

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/sim/fakezk"
	"lag-exporter/snapshot"
)

const (
	idle    = "storm-2.8.3-idle.json"
	failing = "storm-2.8.3-failing.json"
	legacy  = "storm-kafka-1.2.4.json"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited a minute for %s", what)
		}
	}
}

func recorded(t testing.TB, file string) (nodes map[string]string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	must(t, err)
	must(t, json.Unmarshal(text, &nodes))
	return nodes
}

func serve(t *testing.T, nodes map[string]string) *fakezk.Server {
	t.Helper()
	server, err := fakezk.Start(nodes)
	must(t, err)
	t.Cleanup(func() {
		server.Close()
		same(t, "requests that were not reads", server.Unsupported(), 0)
	})
	return server
}

func settings(server *fakezk.Server) config.Storm {
	return config.Storm{Zookeeper: config.List{server.Address}, TridentRoots: config.List{"/transactional"}, KafkaCluster: "main", FindDuplicates: true}
}

// kafka is a stream, and a source of groups that have only commits.
type kafka struct {
	collector.Stream
	name   string
	groups map[string][]collector.Position
}

func (k *kafka) Kind() snapshot.Source { return snapshot.SourceGroup }

func (k *kafka) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Kafka, Name: k.name}
}

func (k *kafka) Discover(context.Context) (collector.Listing, error) {
	listing := collector.Listing{Complete: true}
	for name, positions := range k.groups {
		listing.Consumers = append(listing.Consumers, collector.Consumer{
			Name: name, Named: name == "named", Facts: func() snapshot.Facts { return snapshot.Facts{State: "Empty"} },
			Targets: []collector.Target{{Read: func(context.Context) (collector.Report, error) {
				return collector.Report{Positions: positions, Complete: true}, nil
			}}},
		})
	}
	return listing, nil
}

func commits(topic string, offsets ...int64) (positions []collector.Position) {
	for partition, offset := range offsets {
		positions = append(positions, collector.Position{Topic: topic, Partition: int32(partition), Offset: offset})
	}
	return positions
}

// start returns the wrapped groups of the cluster "main", and the spouts.
func start(t *testing.T, cfg config.Storm, scope collector.Scope, groups map[string][]collector.Position) (collector.Source, *spoutSource) {
	t.Helper()
	main := &kafka{name: "main", groups: groups}
	all, closeAll, err := Sources(cfg, scope, []collector.Source{main}, []collector.Stream{&kafka{name: "other"}, main}, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(closeAll)
	if len(all) == 1 {
		return all[0], nil
	}
	spouts := all[1].(*spoutSource)
	spouts.zooKeeper.connectTimeout, spouts.zooKeeper.sessionTimeout = time.Minute, time.Minute
	return all[0], spouts
}

// answer is a listed consumer with what its target said.
type answer struct {
	collector.Consumer
	report collector.Report
	err    error
}

func (a answer) positions() (list []string) {
	for _, p := range a.report.Positions {
		list = append(list, fmt.Sprintf("%s/%d=%d", p.Topic, p.Partition, p.Offset))
	}
	return list
}

// round lists the consumers, which must succeed, and reads each.
func round(t *testing.T, source collector.Source) map[string]answer {
	t.Helper()
	listing, err := source.Discover(t.Context())
	must(t, err)
	same(t, "complete", listing.Complete, true)
	answers := map[string]answer{}
	for _, consumer := range listing.Consumers {
		a := answer{Consumer: consumer}
		for _, target := range consumer.Targets {
			a.report, a.err = target.Read(t.Context())
		}
		answers[consumer.Name] = a
	}
	return answers
}
