// Command lag-demo runs the real exporter against a simulated Kafka and Druid, all on loopback.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/config"
	"lag-exporter/internal/exporter"
)

func main() {
	port := flag.Int("port", 10308, "loopback port for the exporter; 0 takes a free one")
	length := flag.Duration("for", time.Hour, "how long to run")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, *length)
	err := run(ctx, *port, os.Stdout)
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lag-demo:", err)
		os.Exit(1)
	}
}

const guide = `The real exporter is now reading a simulated Kafka and Druid. Stop it with Ctrl-C.

  Status page  %[1]s/
  Metrics      curl -s %[1]s/metrics | grep -E '^stream_(consumer_lag|partition_ahead|consumer_staleness)'

What to look at:

  clicks    Healthy. Its lag stays near 0.
  orders    After 10 s one task freezes for 30 s of each minute. Only that task's partition goes stale: it keeps
            its last true lag, and stream_consumer_staleness_seconds rises. No lag goes negative.
  audit     A backlog. It reads at half the rate of writes, so lag in records and in seconds both grow.
  payments  After 15 s its topic is created anew. The lag is 0, but stream_partition_ahead_records shows the fault.
  billing   A Kafka consumer group that keeps up.

`

func run(ctx context.Context, port int, out io.Writer) error {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return fmt.Errorf("%w; choose another with -port", err)
	}
	defer listener.Close()
	s, err := newStage()
	if err != nil {
		return err
	}
	defer s.close()
	cfg, err := config.From(map[string]string{
		"LAG_DRUID_URL": s.druid.URL, "LAG_KAFKA_BROKERS": s.kafka.Bootstrap(), "LAG_INTERVAL": "1s", "LAG_LOG_LEVEL": "warn",
	})
	if err != nil {
		return err
	}
	e, err := exporter.New(cfg, exporter.NewLog(cfg, out))
	if err != nil {
		return err
	}
	defer e.Close()

	fmt.Fprintf(out, guide, "http://"+listener.Addr().String())
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return e.Serve(ctx, listener, "demo", nil) })
	group.Go(func() error { return s.play(ctx, out) })
	return group.Wait()
}
