package storm

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

const opaque = "/transactional/orders-opaque"

func batch(first, last int64) string {
	return fmt.Sprintf(`{"topologyId":"orders-enrich-1-1798941631","lastOffset":%d,"firstOffset":%d}`, last, first)
}

func names(answers map[string]answer) []string { return slices.Sorted(maps.Keys(answers)) }

func TestRecordedSpoutsGiveTheNextOffsetToRead(t *testing.T) {
	for file, want := range map[string]map[string]string{
		idle: {
			"orders-opaque":        "orders-enrich [orders/0=120 orders/1=45 orders/2=0]",
			"orders-transactional": "orders-count [orders/0=120 orders/1=45 orders/2=0]",
		},
		failing: {
			"orders-opaque":        "orders-enrich [orders/0=120 orders/1=45 orders/2=0]",
			"orders-transactional": "orders-count [orders/0=150 orders/1=45 orders/2=0]",
		},
		legacy: {
			"orders-spout":         "legacy-orders [orders/0=120 orders/1=45]",
			"clicks-spout":         "legacy-clicks [clicks.eu/0=120 clicks.eu/1=45 clicks.us/0=120 clicks.us/1=45]",
			"orders-opaque":        "legacy-trident [orders/0=120 orders/1=45 orders/2=0]",
			"clicks-transactional": "legacy-trident-clicks [clicks.eu/0=120 clicks.eu/1=45 clicks.eu/2=0 clicks.us/0=120 clicks.us/1=45 clicks.us/2=0]",
		},
	} {
		t.Run(file, func(t *testing.T) {
			chrooted := map[string]string{"/prod/transactional/not-kafka/user/queue-1/7": "{}", "/prod/transactional/fixed/coordinator/currtx": "3"}
			for path, body := range recorded(t, file) {
				chrooted["/prod"+path] = body
			}
			cfg := settings(serve(t, chrooted))
			cfg.Chroot, cfg.SpoutRoots = "/prod", config.List{"/kafka-spouts"}
			_, spouts := start(t, cfg, collector.Scope{}, nil)
			got := map[string]string{}
			for name, a := range round(t, spouts) {
				must(t, a.err)
				got[name] = fmt.Sprint(a.Facts().Topology, " ", a.positions())
				holder := a.report.Positions[0].Holder
				same(t, "the run's topology", parseTopology(holder.Run).name, a.Facts().Topology)
				same(t, "via", holder.Via, snapshot.ViaZooKeeper)
			}
			same(t, "spouts", got, want)
		})
	}
}

func TestTridentLayouts(t *testing.T) {
	for name, c := range map[string]struct {
		nodes               map[string]string
		positions, assigned []string
	}{
		"a first batch that has not succeeded is unread": {
			map[string]string{"/user/t@0/1": batch(40, 90), "/user/t@1/1": batch(-1, -1)}, []string{"t/0=40", "t/1=0"}, []string{"t"},
		},
		"batches are ordered as numbers": {
			map[string]string{"/coordinator/currtx": "11", "/user/t@0/9": batch(0, 8), "/user/t@0/10": batch(9, 19), "/user/t@0/11": batch(20, 29)},
			[]string{"t/0=20"}, []string{"t"},
		},
		"a batch that skipped the partition is passed over": {
			map[string]string{"/coordinator/currtx": "6", "/user/t@0/5": "null", "/user/t@0/6": batch(20, 29), "/user/t@1/4": batch(0, 8), "/user/t@1/5": "null"},
			[]string{"t/0=20", "t/1=9"}, []string{"t"},
		},
		"a partition with no batch has no position": {map[string]string{"/user/t@0": "7"}, []string{"t/0=-1"}, []string{"t"}},
		"a topic that is no longer read is not assigned": {
			map[string]string{"/coordinator/currtx": "90", "/user/old@0/12": batch(0, 8), "/user/t@0/89": batch(0, 3)},
			[]string{"old/0=9", "t/0=4"}, []string{"t"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, nil)
			for path, body := range c.nodes {
				server.Set(opaque+path, body)
			}
			_, spouts := start(t, settings(server), collector.Scope{}, nil)
			a := round(t, spouts)["orders-opaque"]
			same(t, "positions", a.positions(), c.positions)
			same(t, "assigned", a.report.Assigned, c.assigned)
		})
	}
}

func TestAnUpgradedSpoutIsReadFromItsNewNodes(t *testing.T) {
	server := serve(t, recorded(t, legacy))
	server.Set(opaque+"/user/orders@0/911", batch(0, 99))
	_, spouts := start(t, settings(server), collector.Scope{}, nil)
	same(t, "positions", round(t, spouts)["orders-opaque"].positions(), []string{"orders/0=100", "orders/1=45", "orders/2=0"})
}

func TestABatchThatIsPrunedDuringTheRead(t *testing.T) {
	for _, moment := range []string{"/user/t@0", "/user/t@0/5"} {
		server := serve(t, map[string]string{opaque + "/coordinator/currtx": "6", opaque + "/user/t@0/5": batch(0, 9)})
		advance := sync.OnceFunc(func() {
			server.Set(opaque+"/user/t@0/6", batch(10, 19))
			server.Set(opaque+"/coordinator/currtx", "7")
			server.Delete(opaque + "/user/t@0/5")
		})
		server.Before(func(path string) {
			if path == opaque+moment {
				advance()
			}
		})
		_, spouts := start(t, settings(server), collector.Scope{}, nil)
		same(t, "pruned before "+moment, round(t, spouts)["orders-opaque"].positions(), []string{"t/0=20"})
	}
}

func TestABadNodeFailsOnlyItsSpout(t *testing.T) {
	for _, node := range []string{"/coordinator/currtx", "/user/orders@1/50"} {
		server := serve(t, recorded(t, failing))
		server.Set(opaque+node, "hunter2")
		_, spouts := start(t, settings(server), collector.Scope{}, nil)
		answers := round(t, spouts)
		must(t, answers["orders-transactional"].err)
		err := answers["orders-opaque"].err
		if snapshot.ReasonOf(err) != snapshot.BadReply || !strings.Contains(err.Error(), node) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("want an error that names %s and not its body, got %v", node, err)
		}
	}
}

func TestOnlyACompleteAnswerRemovesASpout(t *testing.T) {
	server := serve(t, recorded(t, legacy))
	cfg := settings(server)
	cfg.Spouts = config.List{"orders-opaque"}
	_, spouts := start(t, cfg, collector.Scope{}, nil)
	before := round(t, spouts)["orders-opaque"]
	same(t, "named", before.Named, true)

	server.Delete(opaque)
	report, err := before.Targets[0].Read(t.Context())
	must(t, err)
	same(t, "the report of a spout that has gone", report, collector.Report{})
	server.Delete("/transactional/clicks-transactional")
	after := round(t, spouts)
	same(t, "spouts", names(after), []string{"orders-opaque"})
	same(t, "missing", after["orders-opaque"].Facts().Missing && after["orders-opaque"].Problem != nil, true)

	server.Delete("/transactional")
	if listing, err := spouts.Discover(t.Context()); listing.Complete || err == nil || !strings.Contains(err.Error(), "/transactional") {
		t.Errorf("with no root at all: complete %t, error %v", listing.Complete, err)
	}
}

func TestAMistypedSpoutRootIsAProblem(t *testing.T) {
	cfg := settings(serve(t, recorded(t, legacy)))
	cfg.SpoutRoots = config.List{"/kafka-sprouts"}
	_, spouts := start(t, cfg, collector.Scope{}, nil)
	listing, err := spouts.Discover(t.Context())
	must(t, err)
	if len(listing.Consumers) != 2 || !strings.Contains(fmt.Sprint(listing.Problem), "/kafka-sprouts") {
		t.Errorf("%d spouts, problem %v", len(listing.Consumers), listing.Problem)
	}
}

func TestOneIDUnderTwoRoots(t *testing.T) {
	server := serve(t, recorded(t, idle))
	server.Set("/staging/orders-opaque/user/orders@0/1", batch(7, 9))
	cfg := settings(server)
	cfg.TridentRoots, cfg.SpoutClusters = config.List{"/transactional", "/staging"}, config.Pairs{"/staging/orders-opaque": "other"}
	_, spouts := start(t, cfg, collector.Scope{}, nil)
	got := map[string]string{}
	for name, a := range round(t, spouts) {
		got[name] = a.Stream.Upstream().Name + " " + a.positions()[0]
	}
	same(t, "spouts", got, map[string]string{
		"orders-opaque": "main orders/0=120", "orders-transactional": "main orders/0=120", "/staging/orders-opaque": "other orders/0=7",
	})
}

func TestFiltersApplyBeforeFetching(t *testing.T) {
	server := serve(t, recorded(t, idle))
	server.Set(opaque+"/user/secret@0/1", batch(0, 5))
	server.Before(func(path string) {
		if strings.Contains(path, "orders-transactional") || strings.Contains(path, "secret") {
			t.Errorf("read %s", path)
		}
	})
	scope := collector.Scope{ConsumersExclude: regexp.MustCompile("transactional"), TopicsExclude: regexp.MustCompile("secret")}
	_, spouts := start(t, settings(server), scope, nil)
	answers := round(t, spouts)
	same(t, "spouts", names(answers), []string{"orders-opaque"})
	same(t, "positions", answers["orders-opaque"].positions(), []string{"orders/0=120", "orders/1=45", "orders/2=0"})
}
