// Package storm reads the positions of Apache Storm's Kafka spouts.
package storm

import (
	"log/slog"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

// Sources returns the group sources, and a function that ends what they hold open.
func Sources(_ config.Storm, _ collector.Scope, groups []collector.Source, _ []collector.Stream, _ *slog.Logger) ([]collector.Source, func(), error) {
	return groups, func() {}, nil
}
