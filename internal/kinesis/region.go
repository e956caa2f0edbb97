package kinesis

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

const (
	// summaryLife is how long a stream's retention is taken as known. The whole account shares 20 such calls a second.
	summaryLife        = 5 * time.Minute
	summariesPerSecond = 10
	// summaryWait bounds the wait for turns at that in one Describe. Other streams get theirs in a later one.
	summaryWait     = 2 * time.Second
	describesAtOnce = 8
	// maxShardPages of 1,000 shards end a listing whose tokens never do.
	maxShardPages = 100
)

// region is the collector.Prober for all streams behind one endpoint.
type region struct {
	name   string
	client *kinesis.Client
	period time.Duration
	// readRate limits the GetRecords calls to each shard.
	readRate    rate.Limit
	summaryPace *rate.Limiter
	// lastStream is asked about when Describe has nothing else to ask. Only Describe uses it.
	lastStream string

	mu        sync.Mutex
	summaries map[string]summary
	shards    map[shardID]*shard
}

type summary struct {
	at        time.Time
	created   string
	retention time.Duration
}

func newRegion(name string, client *kinesis.Client, period time.Duration) *region {
	return &region{
		name: name, client: client, period: period, readRate: readsPerSecond, summaryPace: rate.NewLimiter(summariesPerSecond, summariesPerSecond),
		summaries: map[string]summary{}, shards: map[shardID]*shard{},
	}
}

func (r *region) Upstream() snapshot.UpstreamID {
	return snapshot.UpstreamID{System: snapshot.Kinesis, Name: r.name}
}

func (r *region) Period() time.Duration { return r.period }

// Describe fails as a whole only if Kinesis answered for none of the streams.
func (r *region) Describe(ctx context.Context, streams []string) ([]collector.Topic, error) {
	r.forgetUnused(time.Now())
	if len(streams) == 0 {
		return nil, r.check(ctx)
	}
	topics := make([]collector.Topic, len(streams))
	turns, cancel := context.WithTimeout(ctx, summaryWait)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(describesAtOnce)
	for i, stream := range streams {
		group.Go(func() error {
			topics[i] = r.describe(ctx, turns, stream)
			return nil
		})
	}
	_ = group.Wait() // Errors are in the topics.
	answered := slices.IndexFunc(topics, func(t collector.Topic) bool { return t.Err == nil || errors.Is(t.Err, collector.ErrNoSuchTopic) })
	if answered < 0 {
		return nil, topics[0].Err
	}
	r.lastStream = streams[answered]
	return topics, nil
}

// check asks about a stream that is in use, since listing streams would need one more permission.
func (r *region) check(ctx context.Context) error {
	if r.lastStream == "" {
		return nil
	}
	_, err := r.client.ListShards(ctx, &kinesis.ListShardsInput{StreamName: &r.lastStream, MaxResults: aws.Int32(1)})
	if err == nil || codeOf(err) == codeNotFound {
		return nil
	}
	return fault(err)
}

func (r *region) describe(ctx, turns context.Context, stream string) collector.Topic {
	shards, err := r.listShards(ctx, stream)
	var about summary
	if err == nil {
		about, err = r.summarize(ctx, turns, stream)
	}
	switch {
	case codeOf(err) == codeNotFound:
		return collector.Topic{Name: stream, Err: collector.ErrNoSuchTopic}
	case err != nil:
		return collector.Topic{Name: stream, Err: fault(err)}
	}
	return collector.Topic{Name: stream, ID: about.created, Shards: shards, Retention: snapshot.Retention{Known: about.retention > 0, Time: about.retention}}
}

// listShards maps each shard that has not expired to whether it is open.
func (r *region) listShards(ctx context.Context, stream string) (map[string]bool, error) {
	shards := map[string]bool{}
	input := &kinesis.ListShardsInput{StreamName: &stream}
	for range maxShardPages {
		page, err := r.client.ListShards(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, shard := range page.Shards {
			shards[aws.ToString(shard.ShardId)] = shard.SequenceNumberRange == nil || shard.SequenceNumberRange.EndingSequenceNumber == nil
		}
		switch {
		case page.NextToken != nil:
			input = &kinesis.ListShardsInput{NextToken: page.NextToken} // AWS refuses a token together with the name.
		case len(shards) == 0:
			return nil, snapshot.Faultf(snapshot.BadReply, "stream %q has no shards yet", stream)
		default:
			return shards, nil
		}
	}
	return nil, snapshot.Faultf(snapshot.BadReply, "the shards of stream %q fill more than %d pages", stream, maxShardPages)
}

// summarize keeps the last summary, which may be none, while the account's quota is used up: lag does not depend on it.
func (r *region) summarize(ctx, turns context.Context, stream string) (summary, error) {
	r.mu.Lock()
	known := r.summaries[stream]
	r.mu.Unlock()
	if due := time.Since(known.at) >= summaryLife && (r.summaryPace.Allow() || r.summaryPace.Wait(turns) == nil); !due {
		return known, nil
	}
	reply, err := r.client.DescribeStreamSummary(ctx, &kinesis.DescribeStreamSummaryInput{StreamName: &stream})
	switch {
	case throttled(err):
		return known, nil
	case err != nil:
		return known, err
	case reply.StreamDescriptionSummary == nil:
		return known, snapshot.Faultf(snapshot.BadReply, "the summary of stream %q is empty", stream)
	}
	about := reply.StreamDescriptionSummary
	known = summary{
		at:        time.Now(),
		created:   aws.ToTime(about.StreamCreationTimestamp).UTC().Format(time.RFC3339),
		retention: time.Duration(aws.ToInt32(about.RetentionPeriodHours)) * time.Hour,
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.summaries[stream] = known
	return known, nil
}
