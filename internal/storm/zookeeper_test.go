package storm

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/sim/fakezk"
	"lag-exporter/snapshot"
)

func discovers(t *testing.T, spouts *spoutSource) func() bool {
	return func() bool {
		_, err := spouts.Discover(t.Context())
		return err == nil
	}
}

func TestZooKeeperFailsAndComesBack(t *testing.T) {
	for name, fault := range map[string]fakezk.Fault{"down": fakezk.Down, "hung": fakezk.Hung} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := serve(t, recorded(t, idle))
			server.SetFault(fault)
			cfg := settings(server)
			cfg.Spouts = config.List{"orders-opaque"}
			_, spouts := start(t, cfg, collector.Scope{}, nil)
			spouts.zooKeeper.connectTimeout, spouts.zooKeeper.sessionTimeout = time.Second, 3*time.Second

			for _, listed := range []int{1, 2} { // At the start only the named spout is known.
				server.SetFault(fault)
				ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
				listing, err := spouts.Discover(ctx)
				cancel()
				if reason := snapshot.ReasonOf(err); listing.Complete || reason != snapshot.Timeout && reason != snapshot.Unreachable {
					t.Fatalf("complete %t, error %v", listing.Complete, err)
				}
				same(t, "spouts", len(listing.Consumers), listed)
				must(t, listing.Consumers[0].Problem)
				eventually(t, "the dead connection to close", func() bool { return server.Connections() == 0 })
				server.SetFault(fakezk.Healthy)
				eventually(t, "a listing", discovers(t, spouts))
			}
			spouts.zooKeeper.close()
			eventually(t, "the connection to close", func() bool { return server.Connections() == 0 })
		})
	}
}

func TestBadServersArePassedOver(t *testing.T) {
	t.Parallel()
	hung, web := serve(t, nil), httptest.NewUnstartedServer(http.NotFoundHandler())
	hung.SetFault(fakezk.Hung)
	web.Config.ReadHeaderTimeout = 10 * time.Millisecond
	web.Start()
	defer web.Close()
	cfg := settings(serve(t, recorded(t, idle)))
	cfg.Zookeeper = append(config.List{hung.Address, web.Listener.Addr().String()}, cfg.Zookeeper...)
	_, spouts := start(t, cfg, collector.Scope{}, nil)
	spouts.zooKeeper.connectTimeout = time.Second
	eventually(t, "a listing", discovers(t, spouts))
}

func TestDigestAuthenticationWithARotatedFile(t *testing.T) {
	server := serve(t, recorded(t, idle))
	server.Protect(opaque, "monitor:right")
	cfg := settings(server)
	cfg.ZookeeperUsername, cfg.ZookeeperPasswordFile = "monitor", filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(cfg.ZookeeperPasswordFile, []byte("hunter2\n"), 0o600))
	_, spouts := start(t, cfg, collector.Scope{}, nil)

	answers := round(t, spouts)
	must(t, answers["orders-transactional"].err)
	refused := answers["orders-opaque"]
	if snapshot.ReasonOf(refused.err) != snapshot.Authorization || strings.Contains(refused.err.Error(), "hunter2") {
		t.Fatalf("with the wrong password: %v", refused.err)
	}
	must(t, os.WriteFile(cfg.ZookeeperPasswordFile, []byte("right\r\n"), 0o600))
	eventually(t, "the new password", func() bool {
		report, _ := refused.Targets[0].Read(t.Context())
		return len(report.Positions) == 3
	})
}
