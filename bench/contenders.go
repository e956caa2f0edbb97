package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// lagNames are an exporter's names for the lag of a partition and for its labels.
type lagNames struct{ metric, consumer, topic, partition string }

func ourNames() lagNames {
	return lagNames{"stream_partition_lag_records", "consumer", "topic", "partition"}
}

// pace says when an exporter asks the brokers.
type pace int

const (
	inScrape pace = iota
	inRounds
	inBackground
)

const (
	oursDefault    = "lag-exporter"
	oursLean       = "lag-exporter, LAG_DETAIL=lag"
	kminionDefault = "kminion"
	kminionLean    = "kminion, only lag"
)

type contender struct {
	name      string
	pace      pace
	names     lagNames
	configure func(port int) launch
}

func (b *bench) contenders() []contender {
	all := []contender{b.ours(oursDefault, b.kafkaEnv()...), b.ours(oursLean, b.kafkaEnv("LAG_DETAIL=lag")...)}
	if b.kminion != "" {
		all = append(all, b.newKminion(kminionDefault, true), b.newKminion(kminionLean, false))
	}
	if b.kafkaExporter != "" {
		all = append(all, b.newKafkaExporter())
	}
	if b.burrow != "" {
		all = append(all, b.newBurrow())
	}
	return all
}

func (b *bench) kafkaEnv(more ...string) []string {
	env := append(more, "LAG_KAFKA_BROKERS="+b.load.bootstrap, "LAG_MAX_PARTITIONS="+strconv.Itoa(max(500_000, b.shape.size())))
	if b.tls {
		env = append(env, "LAG_KAFKA_PROPERTIES_FILE="+b.load.propertiesFile)
	}
	return env
}

func (b *bench) ours(name string, env ...string) contender {
	return contender{name, inRounds, ourNames(), func(port int) launch {
		return launch{path: b.exporter, env: append(env, fmt.Sprintf("LAG_LISTEN=%s:%d", loopback, port), "LAG_INTERVAL="+b.interval.String())}
	}}
}

func (b *bench) startOurs(ctx context.Context, name string, env ...string) (*process, error) {
	return b.start(ctx, name, b.ours(name, env...).configure)
}

// bootstrapArray is the brokers as YAML and TOML write an array.
func (b *bench) bootstrapArray() string {
	return `["` + strings.ReplaceAll(b.load.bootstrap, ",", `", "`) + `"]`
}

func (b *bench) newKminion(name string, everything bool) contender {
	names := lagNames{"kminion_kafka_consumer_group_topic_partition_lag", "group_id", "topic_name", "partition_id"}
	return contender{name, inScrape, names, func(port int) launch {
		config := fmt.Sprintf(`kafka: {brokers: %s, tls: {enabled: %t, caFilepath: %q}}
minion: {topics: {enabled: %t}, logDirs: {enabled: %[4]t}}
exporter: {host: %q, port: %d}
`, b.bootstrapArray(), b.tls, b.load.caFile, everything, loopback, port)
		return launch{path: b.kminion, env: []string{"CONFIG_FILEPATH=config.yaml"}, files: map[string]string{"config.yaml": config}}
	}}
}

func (b *bench) newKafkaExporter() contender {
	return contender{"kafka_exporter", inScrape, lagNames{"kafka_consumergroup_lag", "consumergroup", "topic", "partition"}, func(port int) launch {
		args := []string{fmt.Sprintf("--web.listen-address=%s:%d", loopback, port)}
		for broker := range strings.SplitSeq(b.load.bootstrap, ",") {
			args = append(args, "--kafka.server="+broker)
		}
		if b.tls {
			args = append(args, "--tls.enabled", "--tls.ca-file="+b.load.caFile)
		}
		return launch{path: b.kafkaExporter, args: args}
	}}
}

// newBurrow has it read end offsets at the common interval, and cache an evaluation for less, so that each scrape is new.
func (b *bench) newBurrow() contender {
	names := lagNames{"burrow_kafka_consumer_partition_lag", "consumer_group", "topic", "partition"}
	return contender{"Burrow", inBackground, names, func(port int) launch {
		config := fmt.Sprintf(`httpserver.default = {address = "%s:%d"}
evaluator.default = {class-name = "caching", expire-cache = 1}
cluster.bench = {class-name = "kafka", servers = %s, client-profile = "bench", offset-refresh = %d}
consumer.bench = {class-name = "kafka", servers = %[3]s, client-profile = "bench", cluster = "bench"}
[client-profile.bench]
kafka-version = "2.8.0"
`, loopback, port, b.bootstrapArray(), max(1, b.interval/time.Second))
		if b.tls {
			config += fmt.Sprintf("tls = \"bench\"\n[tls.bench]\ncafile = %q\n", b.load.caFile)
		}
		return launch{path: b.burrow, args: []string{"--config-dir", "."}, files: map[string]string{"burrow.toml": config}}
	}}
}
