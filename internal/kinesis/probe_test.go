package kinesis

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

func position(sequence string) collector.ShardPosition {
	return collector.ShardPosition{Stream: "orders", Shard: shard0, Sequence: sequence, Holder: &snapshot.Holder{Name: "task"}}
}

func unreadSince(millis int64) string { return fmt.Sprint("unread since ", millis) }

// wantProbe compares the start of a probe's outcome, in words.
func wantProbe(t *testing.T, r *region, at collector.ShardPosition, want string) {
	t.Helper()
	probe, err := r.Probe(t.Context(), at)
	got := "caught up"
	switch {
	case err != nil:
		got = fmt.Sprint(snapshot.ReasonOf(err), ": ", err)
	case probe.Finished:
		got = "finished"
	case !probe.FirstUnread.IsZero():
		got = unreadSince(probe.FirstUnread.Round(time.Millisecond).UnixMilli())
	}
	if !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") || strings.Contains(got, "payload") {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestProbe(t *testing.T) {
	after, at, oldest := iterator("AFTER_SEQUENCE_NUMBER"), iterator("AT_SEQUENCE_NUMBER"), iterator("TRIM_HORIZON")
	read, maybeRead, trimmed := position(firstSequence), position(firstSequence), position("7")
	maybeRead.Unread, trimmed.Unread = true, true
	noShard, future := step{"GetShardIterator", "", "no shard"}, read
	future.Shard = "shardId-000000000009"
	for name, c := range map[string]struct {
		at    collector.ShardPosition
		steps []step
		want  string
	}{
		"behind, though MillisBehindLatest is 0": {read, []step{after, page("second record")}, unreadSince(secondArrival)},
		"at the tip":                             {read, []step{after, page("tip")}, "caught up"},
		"at the end of a closed shard":           {read, []step{after, page("end of shard")}, "finished"},
		"a record behind empty pages":            {read, []step{after, page("empty page"), page("page without age"), page("second record")}, unreadSince(secondArrival)},
		"a start that retention has deleted":     {trimmed, []step{at, page("first record")}, unreadSince(firstArrival)},
		"a start with records after it":          {maybeRead, []step{at, page("first record"), page("second record")}, unreadSince(secondArrival)},
		"a start that is the last record":        {maybeRead, []step{at, page("first record"), page("tip")}, "unreachable: cannot tell"},

		"a backlog that was never read": {position(unreadTrimHorizon), []step{oldest, page("first record")}, unreadSince(firstArrival)},
		"an empty shard, never read":    {position(unreadTrimHorizon), []step{oldest, page("tip")}, "caught up"},
		"the latest of an empty shard":  {position(unreadLatest), []step{iterator("LATEST"), page("tip"), oldest, page("tip")}, "caught up"},
		"EOS":                           {position(endOfShard), nil, "finished"},
		"EXPIRED":                       {position(expired), nil, "finished"},
		"an open end":                   {position(noEnd), nil, `unreachable: "NO_END_SEQUENCE_NUMBER" is not a position`},

		"an expired shard":       {read, []step{noShard, {"ListShards", "orders", "only children"}}, "finished"},
		"a shard that never was": {future, []step{noShard, {"ListShards", "orders", "shards after a split"}}, `unreachable: stream "orders" has no shard`},
		"a deleted stream":       {read, []step{noShard, {"ListShards", "orders", "no stream"}}, "unreachable: the topic does not exist"},
		"another's sequence":     {read, []step{{"GetShardIterator", firstSequence, "invalid sequence"}}, "bad_reply: InvalidArgumentException"},
		"throttled once":         {read, []step{after, page("throttled"), page("second record")}, unreadSince(secondArrival)},
		"throttled throughout":   {read, append([]step{after}, slices.Repeat([]step{page("throttled")}, maxReads)...), "bad_reply: ProvisionedThroughput"},
		"an expired iterator":    {read, []step{after, page("expired iterator"), after, page("tip")}, "caught up"},
		"denied":                 {read, []step{after, page("denied")}, "authorization: AccessDeniedException: not authorized to perform"},
		"a bad signature":        {read, []step{after, page("bad signature")}, "authentication"},
		"half a signature":       {read, []step{after, page("half a signature")}, "authentication"},
		"no subscription":        {read, []step{after, page("no subscription")}, "authorization"},
		"an empty object":        {read, []step{after, page("nothing")}, "bad_reply"},
		"a proxy's page":         {read, []step{after, page("proxy page")}, "bad_reply"},
	} {
		t.Run(name, func(t *testing.T) {
			_, r := scripted(t, c.steps...)
			wantProbe(t, r, c.at, c.want)
		})
	}
}

func TestProbesGoOnFromWhereTheyStopped(t *testing.T) {
	f, r := scripted(t, append([]step{iterator("")}, slices.Repeat([]step{page("empty page")}, maxReads)...)...)
	wantProbe(t, r, position("7"), "timeout: only empty pages")
	f.expect(step{"GetRecords", `"further"`, "tip"})
	wantProbe(t, r, position("7"), "caught up")
	f.expect(page("first record"))
	wantProbe(t, r, position("7"), unreadSince(firstArrival))
	f.expect() // A consumer that stands still costs no call.
	wantProbe(t, r, position("7"), unreadSince(firstArrival))

	r.forgetUnused(time.Now().Add(time.Hour))
	if len(r.shards) != 0 {
		t.Errorf("%d shards are kept an hour after their last probe", len(r.shards))
	}
}

func TestATaskThatStartsAtTheLatestRecord(t *testing.T) {
	f, r := scripted(t, iterator("LATEST"), page("tip"), iterator("TRIM_HORIZON"), page("first record"))
	at := position(unreadLatest)
	wantProbe(t, r, at, "unreachable: cannot tell which records")
	f.expect(page("second record"))
	wantProbe(t, r, at, unreadSince(secondArrival))
	f.expect(iterator("LATEST"), page("tip"), iterator("TRIM_HORIZON"), page("tip"))
	at.Holder = &snapshot.Holder{Name: "a task that began once those records had expired"}
	wantProbe(t, r, at, "caught up")
}

func TestConsumersOfAShardShareItsPace(t *testing.T) {
	f, r := scripted(t, iterator(""), page("tip"))
	r.readRate = rate.Every(time.Hour)
	wantProbe(t, r, position("7"), "caught up")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := r.Probe(ctx, position("8")); snapshot.ReasonOf(err) != snapshot.Timeout {
		t.Errorf("a second read before its turn: %v", err)
	}
	f.expect(iterator(""), page("tip"))
	other := position("7")
	other.Shard = "shardId-000000000001"
	wantProbe(t, r, other, "caught up")
}

func TestCompare(t *testing.T) {
	ascending := [][]string{{noEnd, "", "1x2"}, {unreadTrimHorizon, unreadLatest}, {"0"}, {"9", "009"}, {"10"}, {firstSequence}, {endOfShard, expired}}
	for i, lows := range ascending {
		for j, highs := range ascending {
			for _, a := range lows {
				for _, b := range highs {
					if got := new(region).Compare(a, b); got != min(max(i-j, -1), 1) {
						t.Errorf("Compare(%q, %q) = %d", a, b, got)
					}
				}
			}
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add(firstSequence, "0099")
	f.Fuzz(func(t *testing.T, a, b string) {
		want := -new(region).Compare(b, a)
		if progressOf(a) == partlyRead && progressOf(b) == partlyRead {
			x, _ := new(big.Int).SetString(a, 10)
			y, _ := new(big.Int).SetString(b, 10)
			want = x.Cmp(y)
		}
		if got := new(region).Compare(a, b); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	})
}
