//go:build e2e

package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ConsumerGroupCommand is the class behind kafka-consumer-groups.sh.
const ConsumerGroupCommand = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand"

const plaintext = "PLAINTEXT"

// KafkaOptions shapes a cluster. The zero value is one broker.
type KafkaOptions struct {
	Brokers    int
	Properties map[string]string // override the rig's broker properties
	// Listeners are more listeners, from name to security protocol. The brokers and the rig's own client use the
	// PLAINTEXT one, so with an authorizer set super.users=User:ANONYMOUS.
	Listeners  map[string]string
	FormatArgs []string // for kafka-storage.sh format, such as --add-scram
	JVMFlags   []string
}

// Kafka is a KRaft cluster in which each broker is also a controller.
type Kafka struct {
	Brokers   []*Broker // by node id, from 0
	Bootstrap string    // the PLAINTEXT addresses, separated by commas
	Client    *kgo.Client
	Admin     *kadm.Client
}

// Broker is one node. It is ready when it lists itself as a live broker.
type Broker struct {
	*Process
	ID        int32
	Addresses map[string]string // by listener name
	DataDir   string
}

// StartKafka starts a cluster and waits for all its brokers.
func StartKafka(t testing.TB, options KafkaOptions) *Kafka {
	t.Helper()
	protocols := map[string]string{plaintext: plaintext, "CONTROLLER": plaintext}
	for name, protocol := range options.Listeners {
		protocols[name] = protocol
	}
	k := &Kafka{}
	for id := range int32(max(1, options.Brokers)) {
		broker := &Broker{ID: id, Addresses: map[string]string{}, DataDir: t.TempDir()}
		for name := range protocols {
			broker.Addresses[name] = Address(FreePort(t))
		}
		k.Brokers = append(k.Brokers, broker)
	}
	k.Bootstrap = k.Listener(plaintext)

	configs := make([]string, len(k.Brokers))
	for id, broker := range k.Brokers {
		configs[id] = WriteProperties(t, filepath.Join(t.TempDir(), "server.properties"), k.properties(broker, protocols), options.Properties)
		format := []string{"format", "--cluster-id", k.clusterID(), "--config", configs[id]}
		k.Tool(t, "kafka.tools.StorageTool", append(format, options.FormatArgs...)...)
	}
	for id, broker := range k.Brokers {
		broker.Process = LaunchProcess(t, Command{
			Name:  fmt.Sprintf("kafka broker %d", id),
			Args:  kafkaJava(t, slices.Concat(options.JVMFlags, []string{"kafka.Kafka", configs[id]})...),
			Ready: broker.listsItself,
		})
	}
	for _, broker := range k.Brokers {
		broker.WaitReady(t)
	}
	k.Client = k.NewClient(t)
	k.Admin = kadm.NewClient(k.Client)
	return k
}

// clusterID differs between clusters that run at once, as the ports do. It has the 22 characters of a Kafka UUID.
func (k *Kafka) clusterID() string {
	_, port, _ := strings.Cut(k.Brokers[0].Addresses[plaintext], ":")
	return "lag-exporter-e2e" + port + "A"
}

func (k *Kafka) properties(broker *Broker, protocols map[string]string) map[string]string {
	var voters, listeners, protocolMap []string
	for _, voter := range k.Brokers {
		voters = append(voters, fmt.Sprintf("%d@%s", voter.ID, voter.Addresses["CONTROLLER"]))
	}
	for name, protocol := range protocols {
		listeners = append(listeners, name+"://"+broker.Addresses[name])
		protocolMap = append(protocolMap, name+":"+protocol)
	}
	replicas := strconv.Itoa(min(3, len(k.Brokers)))
	return map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        strconv.Itoa(int(broker.ID)),
		"log.dirs":                       broker.DataDir,
		"controller.quorum.voters":       strings.Join(voters, ","),
		"controller.listener.names":      "CONTROLLER",
		"inter.broker.listener.name":     plaintext,
		"listeners":                      strings.Join(listeners, ","),
		"listener.security.protocol.map": strings.Join(protocolMap, ","),

		"default.replication.factor":               replicas,
		"offsets.topic.replication.factor":         replicas,
		"offsets.topic.num.partitions":             "6",
		"transaction.state.log.replication.factor": replicas,
		"transaction.state.log.num.partitions":     "1",
		"transaction.state.log.min.isr":            "1",

		"auto.create.topics.enable":              "false",
		"group.initial.rebalance.delay.ms":       "0",
		"log.retention.check.interval.ms":        "1000",
		"log.initial.task.delay.ms":              "1000",
		"log.cleaner.dedupe.buffer.size":         "8388608",
		"initial.broker.registration.timeout.ms": strconv.FormatInt(Patience.Milliseconds(), 10),
	}
}

func (b *Broker) listsItself() error {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Addresses[plaintext]))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	metadata, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(metadata.Brokers, func(live kmsg.MetadataResponseBroker) bool { return live.NodeID == b.ID }) {
		return fmt.Errorf("broker %d is still fenced", b.ID)
	}
	return nil
}

// Listener is the bootstrap list of one listener.
func (k *Kafka) Listener(name string) string {
	var addresses []string
	for _, broker := range k.Brokers {
		addresses = append(addresses, broker.Addresses[name])
	}
	return strings.Join(addresses, ",")
}

// NewClient is another client, closed when the test ends. It produces to the partition that a record names.
func (k *Kafka) NewClient(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(strings.Split(k.Bootstrap, ",")...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(100 * time.Millisecond),
		kgo.UnknownTopicRetries(-1),
	}, options...)...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Tool runs one of Kafka's own tools by its class name, and returns what it printed. It must succeed.
func (k *Kafka) Tool(t testing.TB, class string, args ...string) string {
	t.Helper()
	return Output(t, Command{Name: class, Args: kafkaJava(t, append([]string{class}, args...)...)})
}

func kafkaJava(t testing.TB, args ...string) []string {
	t.Helper()
	return slices.Concat([]string{"java"}, JVMFlags(512), []string{
		"-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
		"-cp", Installed(t, "kafka", "lib") + "/*",
	}, args)
}
