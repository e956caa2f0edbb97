// Package exporter wires the settings to the adapters, the collector and the HTTP server.
package exporter

import (
	"context"
	"io"
	"log/slog"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/druid"
	"lag-exporter/internal/kafka"
	"lag-exporter/internal/kinesis"
	"lag-exporter/internal/storm"
	"lag-exporter/snapshot"
)

// Exporter is a collector with its sources.
type Exporter struct {
	Kafka *kafka.Clusters

	config    *config.Config
	log       *slog.Logger
	collector *collector.Collector
	closers   []func()
}

// NewLog makes the logger that the settings ask for.
func NewLog(cfg *config.Config, to io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// New fails only for a bad setting, never for an upstream that is down.
func New(cfg *config.Config, log *slog.Logger) (*Exporter, error) {
	scope := collector.Scope{
		ConsumersInclude: cfg.ConsumersInclude.Regexp(), ConsumersExclude: cfg.ConsumersExclude.Regexp(),
		TopicsInclude: cfg.TopicsInclude.Regexp(), TopicsExclude: cfg.TopicsExclude.Regexp(),
		Shard: int(cfg.Shard), Shards: int(cfg.Shards),
	}
	e := &Exporter{config: cfg, log: log}
	sources, err := e.sources(scope)
	if err != nil {
		e.Close()
		return nil, err
	}
	e.collector = collector.New(collector.Options{
		Interval: cfg.Interval, MaxAge: cfg.MaxAge, MaxPartitions: int(cfg.MaxPartitions), TimestampLookups: bool(cfg.TimestampLookups),
		Scope: scope, Streams: e.Kafka.Configured(), Log: log,
	}, sources...)
	return e, nil
}

func (e *Exporter) sources(scope collector.Scope) (_ []collector.Source, err error) {
	cfg := e.config
	if e.Kafka, err = kafka.NewClusters(cfg.Clusters, scope, cfg.Interval, e.log); err != nil {
		return nil, err
	}
	e.closers = append(e.closers, e.Kafka.Close)

	sources, closeStorm, err := storm.Sources(cfg.Storm, scope, e.Kafka.Groups(), e.Kafka.Configured(), e.log)
	if err != nil {
		return nil, err
	}
	e.closers = append(e.closers, closeStorm)

	if len(cfg.Druid.URL) == 0 {
		return sources, nil
	}
	shards, err := kinesis.New(cfg.Kinesis, cfg.Interval)
	if err != nil {
		return nil, err
	}
	streams := druid.Streams{Match: e.Kafka.Match, Named: e.Kafka.Named, Kinesis: shards.For}
	supervisors, err := druid.New(cfg.Druid, scope, cfg.Interval, streams, e.log)
	if err != nil {
		return nil, err
	}
	return append(sources, supervisors), nil
}

// Run polls until ctx ends. publish must be quick; see collector.Collector.Run. An Exporter runs or serves once.
func (e *Exporter) Run(ctx context.Context, publish func(*snapshot.Snapshot)) {
	e.collector.Run(ctx, publish)
}

// Close releases the upstream connections, after Run or Serve has returned.
func (e *Exporter) Close() {
	for _, release := range e.closers {
		release()
	}
}
