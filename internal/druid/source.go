// Package druid finds Druid's stream supervisors and reads their positions from the tasks themselves.
package druid

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Streams finds what a supervisor is measured against.
type Streams struct {
	Match   func(ctx context.Context, bootstrap []string, plaintext bool) (collector.Stream, error)
	Named   func(name string) (collector.Stream, error)
	Kinesis func(endpoint string) (collector.Stream, error)
}

// Source is a Druid cluster.
type Source struct{}

// New calls nothing.
func New(cfg config.Druid, scope collector.Scope, interval time.Duration, streams Streams, log *slog.Logger) (*Source, error) {
	return &Source{}, nil
}

// Kind implements collector.Source.
func (*Source) Kind() snapshot.Source { return snapshot.SourceDruid }

// Upstream implements collector.Source.
func (*Source) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Druid, Name: "default"}
}

// Discover implements collector.Source.
func (*Source) Discover(context.Context) (collector.Listing, error) {
	return collector.Listing{}, errors.New("no Overlord has been asked")
}
