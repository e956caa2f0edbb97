// Package config turns LAG_ environment variables into validated settings.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kelseyhightower/envconfig"
)

const prefix = "LAG"

// Config is every setting. Fields are named by split_words: an envconfig tag would also read the name without its prefix.
type Config struct {
	Listen           string        `default:":10308" desc:"HTTP address"`
	WebConfigFile    string        `split_words:"true" desc:"exporter-toolkit file for TLS and basic auth"`
	Interval         time.Duration `default:"15s" desc:"time between rounds; at least 200ms"`
	MaxAge           time.Duration `split_words:"true" default:"10m" desc:"age at which a carried reading's lag is withdrawn"`
	Detail           Detail        `default:"partition" desc:"topic (totals only), lag (plus record lag per partition), partition, or offsets (plus raw offsets)"`
	MaxPartitions    Count         `split_words:"true" default:"500000" desc:"cap on consumer-partitions; what is dropped is counted"`
	TimestampLookups Switch        `split_words:"true" default:"true" desc:"ask Kafka for record timestamps where a position is older than what the exporter has watched"`
	ConsumersInclude Pattern       `split_words:"true" desc:"regular expression for the whole names of the consumers to cover"`
	ConsumersExclude Pattern       `split_words:"true" desc:"regular expression for the whole names of the consumers to leave out"`
	TopicsInclude    Pattern       `split_words:"true" desc:"regular expression for the whole names of the topics to cover"`
	TopicsExclude    Pattern       `split_words:"true" desc:"regular expression for the whole names of the topics to leave out"`
	Shard            Count         `default:"0" desc:"which share of the consumers this replica takes, from 0"`
	Shards           Count         `default:"1" desc:"number of replicas that share the consumers"`
	LogLevel         slog.Level    `split_words:"true" default:"info" desc:"debug, info, warn or error"`
	LogFormat        LogFormat     `split_words:"true" default:"text" desc:"text or json"`

	Druid         Druid
	Kafka         Kafka
	KafkaClusters List `split_words:"true" desc:"names of more Kafka clusters, each set by LAG_KAFKA_<NAME>_BROKERS and so on"`
	Storm         Storm
	Kinesis       Kinesis

	// Clusters are all the Kafka clusters that have brokers: Kafka, then those of KafkaClusters.
	Clusters []Kafka `ignored:"true"`
}

// Load reads the environment. Its error is one line that names the variable.
func Load() (*Config, error) {
	c, err := load()
	if err != nil && strings.ContainsFunc(err.Error(), unicode.IsControl) {
		// Libraries quote a value or path as it was typed.
		return nil, errors.New(strings.Trim(strconv.Quote(err.Error()), `"`))
	}
	return c, err
}

func load() (*Config, error) {
	if err := trimEnvironment(); err != nil {
		return nil, err
	}
	var c Config
	if err := process(prefix, &c); err != nil {
		return nil, err
	}
	for _, check := range []func() error{c.checkClusterNames, c.rejectUnknown, c.validate, c.loadClusters, c.Druid.validate, c.validateStorm, c.Kinesis.validate} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	if len(c.Druid.URL) == 0 && len(c.Clusters) == 0 {
		return nil, errors.New("nothing to measure: set LAG_DRUID_URL or LAG_KAFKA_BROKERS (--help lists every setting)")
	}
	return &c, nil
}

func process(prefix string, into any) error {
	err := envconfig.Process(prefix, into)
	if bad, ok := errors.AsType[*envconfig.ParseError](err); ok {
		// The library's own message quotes the whole value, which may be a URL with a password.
		return fmt.Errorf("%s: %w", bad.KeyName, bad.Err)
	}
	return err
}

func (c *Config) validate() error {
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		return fmt.Errorf("LAG_LISTEN: %q is not host:port or :port", c.Listen)
	}
	// Its library would read all of it. Other faults in it concern only serving, which reports them.
	if _, err := ReadText(c.WebConfigFile); errors.Is(err, errTooLarge) {
		return fmt.Errorf("LAG_WEB_CONFIG_FILE: %w", err)
	}
	for name, filter := range map[string]Pattern{"LAG_TOPICS_INCLUDE": c.TopicsInclude, "LAG_TOPICS_EXCLUDE": c.TopicsExclude} {
		if filter.looksLikeList() {
			return fmt.Errorf("%s: a topic cannot have a comma; this is one regular expression, so write a|b", name)
		}
	}
	switch {
	case c.Interval < 200*time.Millisecond:
		return fmt.Errorf("LAG_INTERVAL: %s is below the least, 200ms", c.Interval)
	case c.MaxAge < 2*c.Interval:
		return fmt.Errorf("LAG_MAX_AGE: %s is less than twice LAG_INTERVAL (%s)", c.MaxAge, c.Interval)
	case c.MaxPartitions < 1:
		return fmt.Errorf("LAG_MAX_PARTITIONS: %d is not at least 1", c.MaxPartitions)
	case c.Shards < 1:
		return fmt.Errorf("LAG_SHARDS: %d is not at least 1", c.Shards)
	case c.Shard < 0 || c.Shard >= c.Shards:
		return fmt.Errorf("LAG_SHARD: %d is not from 0 to %d, as LAG_SHARDS is %d", c.Shard, c.Shards-1, c.Shards)
	}
	return nil
}
