// Package kinesis measures how far behind a position in a Kinesis shard is, in time.
package kinesis

import (
	"errors"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

// Streams are the Kinesis streams of the configured region.
type Streams struct{}

// New touches no SDK unless Kinesis is configured.
func New(config.Kinesis, time.Duration) (*Streams, error) { return &Streams{}, nil }

// For returns the collector.Prober behind the endpoint of a Druid spec, or the reason why there is none.
func (*Streams) For(string) (collector.Stream, error) {
	return nil, errors.New("it reads from Kinesis, and LAG_KINESIS_REGION is not set")
}
