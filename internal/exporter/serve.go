package exporter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	toolkit "github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/metrics"
	"lag-exporter/internal/web"
	"lag-exporter/snapshot"
)

// shutdownGrace is how long replies under way may take once the exporter is told to stop.
const shutdownGrace = 3 * time.Second

// Serve polls, and answers HTTP on listener, until ctx ends. seen, if not nil, is given each snapshot once it is served.
func (e *Exporter) Serve(ctx context.Context, listener net.Listener, version string, seen func(*snapshot.Snapshot)) error {
	defer listener.Close()
	if err := toolkit.Validate(e.config.WebConfigFile); err != nil {
		return fmt.Errorf("LAG_WEB_CONFIG_FILE: %w", err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	build := metrics.Build{Version: version, GoVersion: runtime.Version(), Shard: int(e.config.Shard), Shards: int(e.config.Shards)}
	store, err := metrics.NewStore(e.collector.Empty(), e.config.Detail, build, registry)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: web.Handler(store, version), ErrorLog: slog.NewLogLogger(e.log.Handler(), slog.LevelDebug),
		// A client that stops reading would otherwise keep its snapshot in memory for ever.
		ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 10 * time.Minute,
	}

	group, ctx := errgroup.WithContext(ctx)
	// Encoding takes a goroutine of its own, so that late positions get their ends meanwhile. If it falls behind, it skips.
	snapshots := make(chan *snapshot.Snapshot, 1)
	group.Go(func() error {
		defer close(snapshots)
		e.Run(ctx, func(snap *snapshot.Snapshot) {
			select {
			case <-snapshots:
			default:
			}
			snapshots <- snap
		})
		return nil
	})
	group.Go(func() error {
		for snap := range snapshots {
			if err := store.Publish(snap); err != nil {
				return err
			}
			if seen != nil {
				seen(snap)
			}
		}
		return nil
	})
	group.Go(func() error {
		err := toolkit.Serve(listener, server, &toolkit.FlagConfig{WebConfigFile: &e.config.WebConfigFile}, e.log)
		if errors.Is(err, http.ErrServerClosed) {
			return nil
		}
		return err
	})
	group.Go(func() error {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
		defer cancel()
		if server.Shutdown(grace) != nil {
			return server.Close()
		}
		return nil
	})
	return group.Wait()
}
