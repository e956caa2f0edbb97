package metrics

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"lag-exporter/snapshot"
)

// Label makes any bytes a valid label value, and keeps different names different: one duplicate series fails a whole
// scrape. A NUL, a byte that is not UTF-8, and U+FFFD itself become U+FFFD followed by the bytes in hex.
func Label(name string) string {
	odd := func(r rune) bool { return r == utf8.RuneError || r == 0 }
	if !strings.ContainsFunc(name, odd) {
		return name
	}
	var out strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if odd(r) {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&out, "%c%02x", utf8.RuneError, b)
			}
		} else {
			out.WriteRune(r)
		}
		name = name[size:]
	}
	return out.String()
}

// AllLabels are the metric's label names, in the order that they are written.
func (m *Metric) AllLabels() []string {
	var level []string
	switch {
	case m.partition != nil:
		level = []string{"source", "consumer", "stream_cluster", "topic", "partition"}
	case m.topic != nil:
		level = []string{"source", "consumer", "stream_cluster", "topic"}
	case m.consumer != nil:
		level = []string{"source", "consumer", "stream_cluster"}
	case m.upstream != nil:
		level = []string{"upstream", "stream_cluster"}
	}
	return slices.Concat(level, m.Labels)
}

func (m *Metric) kind() dto.MetricType {
	if strings.HasSuffix(m.Name, "_total") {
		return dto.MetricType_COUNTER
	}
	return dto.MetricType_GAUGE
}

// pieceSize series go to expfmt at a time, in objects that are used again, so that encoding allocates almost nothing.
const pieceSize = 64

// series writes the samples of one metric after another.
type series struct {
	out io.Writer
	err error
	now time.Time

	family dto.MetricFamily
	names  []string
	// level holds the values of the labels that the metric's level gives.
	level   []string
	samples []*sample
	text    bytes.Buffer
}

// sample is a dto.Metric with the storage that its pointers need.
type sample struct {
	metric  dto.Metric
	gauge   dto.Gauge
	counter dto.Counter
	value   float64
	pairs   [maxLabels]dto.LabelPair
	labels  [maxLabels]*dto.LabelPair
	values  [maxLabels]string
}

const maxLabels = 8

// encode writes the metrics in the text format. Ages are taken at now.
func (s *series) encode(out io.Writer, table []Metric, snap *snapshot.Snapshot, now time.Time) error {
	s.out, s.err, s.now = out, nil, now
	for i := range table {
		m := &table[i]
		s.family.Name, s.family.Help, s.family.Type = &m.Name, &m.Help, m.kind().Enum()
		s.names, s.level = m.AllLabels(), s.level[:0]
		switch {
		case m.exporter != nil:
			m.exporter(snap, s)
		case m.upstream != nil:
			s.upstreams(m, snap.Upstreams)
		default:
			for i := range snap.Consumers {
				s.consumer(m, &snap.Consumers[i])
			}
		}
		s.flush()
	}
	return s.err
}

func (s *series) upstreams(m *Metric, upstreams []snapshot.Upstream) {
	for i := range upstreams {
		u := &upstreams[i]
		s.level = append(s.level[:0], string(u.System), "")
		if u.System == snapshot.Kafka || u.System == snapshot.Kinesis {
			s.level[1] = Label(u.Name)
		}
		m.upstream(u, s)
	}
}

func (s *series) consumer(m *Metric, c *snapshot.Consumer) {
	s.level = append(s.level[:0], string(c.Source), Label(c.Name), Label(c.Cluster))
	if m.consumer != nil {
		m.consumer(c, s)
		return
	}
	for i := range c.Topics {
		t := &c.Topics[i]
		s.level = append(s.level[:3], Label(t.Name))
		if m.topic != nil {
			m.topic(c, t, s)
			continue
		}
		for i := range t.Partitions {
			if value, ok := m.partition(&t.Partitions[i]); ok {
				s.add(value, t.Partitions[i].Label())
			}
		}
	}
}

// age is the time since t to the millisecond, and 0 for the zero time.
func (s *series) age(t time.Time) float64 {
	if t.IsZero() {
		return 0
	}
	return float64(max(s.now.Sub(t).Milliseconds(), 0)) / 1000
}

func (s *series) addIf(value float64, present bool, labels ...string) {
	if present {
		s.add(value, labels...)
	}
}

func (s *series) add(value float64, labels ...string) {
	if len(s.family.Metric) == len(s.samples) {
		s.samples = append(s.samples, newSample())
	}
	next := s.samples[len(s.family.Metric)]
	next.value = value
	copy(next.values[copy(next.values[:], s.level):], labels)
	next.metric.Label = next.labels[:0]
	for i := range s.names {
		// To Prometheus an empty label is an absent one.
		if next.values[i] != "" {
			next.pairs[i].Name = &s.names[i]
			next.metric.Label = append(next.metric.Label, &next.pairs[i])
		}
	}
	if s.family.Metric = append(s.family.Metric, &next.metric); len(s.family.Metric) == pieceSize {
		s.flush()
	}
}

func newSample() *sample {
	s := &sample{}
	s.gauge.Value, s.counter.Value = &s.value, &s.value
	s.metric.Gauge, s.metric.Counter = &s.gauge, &s.counter
	for i := range s.pairs {
		s.pairs[i].Value = &s.values[i]
	}
	return s
}

func (s *series) flush() {
	if len(s.family.Metric) > 0 && s.err == nil {
		s.err = s.writePiece()
	}
	s.family.Metric, s.family.Help = s.family.Metric[:0], nil
}

func (s *series) writePiece() error {
	s.text.Reset()
	if _, err := expfmt.MetricFamilyToText(&s.text, &s.family); err != nil {
		return err
	}
	text := s.text.Bytes()
	if s.family.Help == nil {
		// expfmt heads every piece with a TYPE line, and a family may have only one.
		_, text, _ = bytes.Cut(text, []byte{'\n'})
	}
	_, err := s.out.Write(text)
	return err
}
