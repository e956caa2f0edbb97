package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"lag-exporter/internal/config"
	"lag-exporter/internal/exporter"
	"lag-exporter/snapshot"
)

// commandInterval is quick enough for a person, and leaves a cluster of thousands of tasks time to answer.
const commandInterval = 2 * time.Second

// open makes an exporter for a few quick rounds. It covers every shard, since a command may be run in any replica.
func (in *invocation) open(cfg *config.Config) (*exporter.Exporter, error) {
	quick := *cfg
	quick.Interval, quick.Shard, quick.Shards = min(cfg.Interval, commandInterval), 0, 1
	log := slog.New(slog.DiscardHandler) // The answer names every problem.
	if cfg.LogLevel <= slog.LevelDebug {
		log = exporter.NewLog(cfg, in.stderr)
	}
	return exporter.New(&quick, log)
}

var errInterrupted = errors.New("interrupted")

// watch runs rounds until a snapshot is enough or the wait is over, and returns the last one.
func (in *invocation) watch(ctx context.Context, cfg *config.Config, enough func(*snapshot.Snapshot) bool) (*snapshot.Snapshot, error) {
	e, err := in.open(cfg)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	return rounds(ctx, e, time.Duration(in.wait), enough)
}

func rounds(ctx context.Context, e *exporter.Exporter, wait time.Duration, enough func(*snapshot.Snapshot) bool) (*snapshot.Snapshot, error) {
	running, stop := context.WithTimeout(ctx, wait)
	defer stop()
	var last *snapshot.Snapshot
	e.Run(running, func(snap *snapshot.Snapshot) {
		if last = snap; enough(snap) {
			stop()
		}
	})
	switch {
	case ctx.Err() != nil:
		return nil, errInterrupted
	case last == nil:
		return nil, fmt.Errorf("no round ended within %s; raise --wait", wait)
	}
	return last, nil
}
