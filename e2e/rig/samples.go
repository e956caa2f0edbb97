//go:build e2e

package rig

import (
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"
)

// Sample is one series with its value.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// Samples is a scrape, a query's result, or a part of one.
type Samples []Sample

func samplesOf(vector model.Vector) Samples {
	samples := make(Samples, len(vector))
	for i, sample := range vector {
		labels := make(map[string]string, len(sample.Metric))
		for name, value := range sample.Metric {
			labels[string(name)] = string(value)
		}
		samples[i] = Sample{labels[model.MetricNameLabel], labels, float64(sample.Value)}
		delete(labels, model.MetricNameLabel)
	}
	return samples
}

// Select keeps the samples of one metric that have the given labels, written as name, value, name, value.
func (s Samples) Select(metric string, labels ...string) Samples {
	var selected Samples
	for _, sample := range s {
		matches := sample.Name == metric
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && sample.Labels[pair[0]] == pair[1]
		}
		if matches {
			selected = append(selected, sample)
		}
	}
	return selected
}

// One is the value of the only sample, or an error if there are none or several.
func (s Samples) One() (float64, error) {
	if len(s) != 1 {
		return 0, fmt.Errorf("want one series, got %d: %v", len(s), s)
	}
	return s[0].Value, nil
}

// Is returns nil if there is exactly one sample and it has this value.
func (s Samples) Is(want float64) error {
	got, err := s.One()
	if err == nil && got != want {
		return fmt.Errorf("want %v, got %v", want, s[0])
	}
	return err
}

// Sum adds the values. It is 0 for no samples, so check the length where absence matters.
func (s Samples) Sum() float64 {
	var sum float64
	for _, sample := range s {
		sum += sample.Value
	}
	return sum
}

// By adds the values for each value of a label.
func (s Samples) By(label string) map[string]float64 {
	sums := map[string]float64{}
	for _, sample := range s {
		sums[sample.Labels[label]] += sample.Value
	}
	return sums
}

// Are returns nil if By(label) is exactly want.
func (s Samples) Are(label string, want map[string]float64) error {
	if got := s.By(label); !maps.Equal(got, want) {
		return fmt.Errorf("by %s: want %v, got %v", label, want, got)
	}
	return nil
}
