//go:build e2e

package kinesis

import (
	"fmt"
	"math/big"
	"strconv"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"lag-exporter/e2e/rig"
)

const (
	name   = "orders" // of the stream and the supervisor
	region = "us-east-1"
)

// stream is one stream in kinesalite.
type stream struct {
	endpoint string
	client   *kinesis.Client
}

func startStream(t *testing.T, shards int32) *stream {
	t.Helper()
	port := rig.FreePort(t)
	s := &stream{endpoint: "http://" + rig.Address(port)}
	s.client = kinesis.New(kinesis.Options{
		Region: region, BaseEndpoint: &s.endpoint, Credentials: credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
	})
	rig.StartProcess(t, rig.Command{
		Name: "kinesalite",
		// Its own command would listen on every address.
		Args: []string{
			"node", "-e", `require(process.argv[1])({createStreamMs: 0, updateStreamMs: 0}).listen(+process.argv[2], "127.0.0.1")`,
			rig.Installed(t, "kinesalite", "node_modules", "kinesalite"), strconv.Itoa(port),
		},
		Ready: func() error {
			_, err := s.client.ListStreams(t.Context(), &kinesis.ListStreamsInput{})
			return err
		},
	})
	_, err := s.client.CreateStream(t.Context(), &kinesis.CreateStreamInput{StreamName: aws.String(name), ShardCount: &shards})
	rig.Must(t, err)
	return s
}

func shardID(number int) string { return fmt.Sprintf("shardId-%012d", number) }

func (s *stream) shard(t *testing.T, number int) (shard types.Shard) {
	t.Helper()
	rig.Eventually(t, shardID(number), func() error {
		listed, err := s.client.ListShards(t.Context(), &kinesis.ListShardsInput{StreamName: aws.String(name)})
		if err != nil || len(listed.Shards) <= number {
			return fmt.Errorf("not listed: %w", err)
		}
		shard = listed.Shards[number]
		return nil
	})
	return shard
}

// put writes records to a shard, and returns when the first of them arrived by the stream's own account.
func (s *stream) put(t *testing.T, number, count int) time.Time {
	t.Helper()
	shard := s.shard(t, number)
	records := make([]types.PutRecordsRequestEntry, count)
	for i := range records {
		records[i] = types.PutRecordsRequestEntry{
			Data: rig.Record(name, number).Value, PartitionKey: aws.String("key"), ExplicitHashKey: shard.HashKeyRange.StartingHashKey,
		}
	}
	written, err := s.client.PutRecords(t.Context(), &kinesis.PutRecordsInput{StreamName: aws.String(name), Records: records})
	rig.Must(t, err)
	iterator, err := s.client.GetShardIterator(t.Context(), &kinesis.GetShardIteratorInput{
		StreamName: aws.String(name), ShardId: shard.ShardId,
		ShardIteratorType: types.ShardIteratorTypeAtSequenceNumber, StartingSequenceNumber: written.Records[0].SequenceNumber,
	})
	rig.Must(t, err)
	read, err := s.client.GetRecords(t.Context(), &kinesis.GetRecordsInput{ShardIterator: iterator.ShardIterator})
	rig.Must(t, err)
	return *read.Records[0].ApproximateArrivalTimestamp
}

// split cuts a shard in the middle.
func (s *stream) split(t *testing.T, number int) {
	t.Helper()
	shard := s.shard(t, number)
	low, _ := new(big.Int).SetString(*shard.HashKeyRange.StartingHashKey, 10)
	high, _ := new(big.Int).SetString(*shard.HashKeyRange.EndingHashKey, 10)
	_, err := s.client.SplitShard(t.Context(), &kinesis.SplitShardInput{
		StreamName: aws.String(name), ShardToSplit: shard.ShardId, NewStartingHashKey: aws.String(low.Rsh(low.Add(low, high), 1).String()),
	})
	rig.Must(t, err)
}

func startDruid(t *testing.T) *rig.Druid {
	t.Helper()
	return rig.StartDruid(t, rig.DruidOptions{
		Java: rig.Installed(t, "java8", "env", "bin", "java"), Classpath: []string{rig.Installed(t, "druid-kinesis", "lib") + "/*"},
		JVMFlags: []string{
			"-Dcom.amazonaws.sdk.disableCbor=true",
			// This version's SDK is older than AWS_EC2_METADATA_DISABLED. With keys it has no need of that service either.
			"-Dcom.amazonaws.sdk.ec2MetadataServiceEndpointOverride=http://" + rig.Address(rig.FreePort(t)),
		},
		Env: []string{"AWS_REGION=" + region}, Slots: 3,
		Properties: map[string]string{"druid.indexer.runner.type": "remote", "druid.kinesis.accessKey": "dummy", "druid.kinesis.secretKey": "dummy"},
	})
}

func (s *stream) spec() rig.Spec {
	spec := rig.KafkaSpec(name, "", "").
		With("ioConfig", rig.Object{
			"type": "kinesis", "stream": name, "endpoint": s.endpoint, "inputFormat": rig.Object{"type": "json"}, "useEarliestSequenceNumber": true,
			"taskDuration": "PT1H", "period": "PT2S", "startDelay": "PT1S", "fetchDelayMillis": 200,
		}).
		With("tuningConfig", rig.Object{
			"type": "kinesis", "offsetFetchPeriod": "PT5S", "handoffConditionTimeout": 1000, "repartitionTransitionDuration": "PT15S",
		})
	spec["type"] = "kinesis"
	return spec
}
