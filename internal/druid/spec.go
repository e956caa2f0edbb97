package druid

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode"
)

// The types of supervisor that read a stream.
const (
	kafka   = "kafka"
	kinesis = "kinesis"
)

func isStream(kind string) bool { return kind == kafka || kind == kinesis }

// leastFetchPeriod is what Druid uses where a spec asks for less.
const leastFetchPeriod = 5 * time.Second

// feed is what a spec says to read. Tasks of two specs have comparable offsets only if their feeds are equal.
type feed struct {
	kind string
	// topic is also a Kinesis stream. It is empty where pattern is set.
	topic, pattern string
	// address is the sorted bootstrap list, empty if the spec hides it, or the Kinesis endpoint.
	address string
}

// spec is the little that is kept of one. The rest may hold secrets.
type spec struct {
	feed
	datasource           string
	suspended, plaintext bool
	// bounded says that it stops at set offsets, so the end of the stream is no measure of it.
	bounded bool
	// fetchPeriod is how often the supervisor refreshes its cache.
	fetchPeriod, completionTimeout time.Duration
}

func (s *spec) readsStream() bool { return isStream(s.kind) }

type ingestionSpec struct {
	DataSchema struct{ DataSource string }
	IOConfig   *struct {
		Topic, TopicPattern, Stream, Endpoint, CompletionTimeout string
		ConsumerProperties                                       map[string]any
		BoundedStreamConfig                                      *struct{}
	}
	TuningConfig struct{ OffsetFetchPeriod string }
}

func (s *spec) UnmarshalJSON(data []byte) error {
	// Other types give the same field names other shapes.
	var head struct{ Type string }
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if s.kind = head.Type; !s.readsStream() {
		return require(s.kind != "")
	}
	var whole struct {
		Spec ingestionSpec
		ingestionSpec
		Suspended bool
	}
	if err := json.Unmarshal(data, &whole); err != nil {
		return err
	}
	inner := whole.Spec
	if inner.IOConfig == nil {
		inner = whole.ingestionSpec
	}
	io := inner.IOConfig
	if io == nil {
		return errShape
	}
	s.datasource, s.suspended, s.bounded = inner.DataSchema.DataSource, whole.Suspended, io.BoundedStreamConfig != nil
	s.fetchPeriod = max(parsePeriod(inner.TuningConfig.OffsetFetchPeriod, 30*time.Second), leastFetchPeriod)
	s.completionTimeout = parsePeriod(io.CompletionTimeout, 30*time.Minute)
	if s.kind == kinesis {
		s.topic, s.address = io.Stream, io.Endpoint
	} else {
		s.topic, s.pattern = io.Topic, io.TopicPattern
		s.address, s.plaintext = brokersIn(io.ConsumerProperties)
	}
	return require((s.topic == "") != (s.pattern == ""))
}

// parsePeriod reads a duration as Druid prints one, such as PT30S.
func parsePeriod(text string, otherwise time.Duration) time.Duration {
	if period, err := time.ParseDuration(strings.ToLower(strings.TrimPrefix(text, "PT"))); err == nil && period > 0 {
		return period
	}
	return otherwise
}

func brokersIn(properties map[string]any) (bootstrap string, plaintext bool) {
	listed, _ := property(properties, "bootstrap.servers")
	brokers := strings.FieldsFunc(listed, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for i, broker := range brokers {
		// What is before an @ would be a secret, and addresses reach labels.
		if strings.Contains(broker, "@") {
			return "", false
		}
		if _, address, hasScheme := strings.Cut(broker, "://"); hasScheme {
			brokers[i] = address
		}
	}
	slices.Sort(brokers)
	protocol, known := property(properties, "security.protocol")
	return strings.Join(brokers, ","), known && strings.EqualFold(cmp.Or(strings.TrimSpace(protocol), "PLAINTEXT"), "PLAINTEXT")
}

// property gives a consumer property as the task will see it. It is not known if it comes from the task's environment.
func property(properties map[string]any, name string) (value string, known bool) {
	provider, _ := properties["druid.dynamic.config.provider"].(map[string]any)
	variables, _ := provider["variables"].(map[string]any)
	constants, _ := provider["config"].(map[string]any)
	if variables[name] != nil {
		return "", false
	}
	given := constants[name]
	if given == nil {
		given = properties[name]
	}
	value, known = given.(string)
	return value, known || given == nil
}
