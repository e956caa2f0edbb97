package metrics

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"lag-exporter/internal/config"
	"lag-exporter/internal/golden"
	"lag-exporter/snapshot"
)

func newStore(t testing.TB, snap *snapshot.Snapshot, detail config.Detail) *Store {
	t.Helper()
	store, err := NewStore(snap, detail, Build{Version: "1.2.3", GoVersion: "go1", Shards: 1}, prometheus.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func scrape(store *Store, acceptEncoding string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", acceptEncoding)
	store.ServeHTTP(reply, request)
	return reply
}

func topicOf(name string, partitions ...snapshot.Partition) snapshot.Topic {
	for i := range partitions {
		partitions[i].ID = int32(i)
	}
	return snapshot.Topic{Name: name, Partitions: partitions, Totals: snapshot.Total(partitions)}
}

// everyCase has a series of every metric.
func everyCase(now time.Time) *snapshot.Snapshot {
	const absent = snapshot.Absent
	ago := func(d time.Duration) snapshot.Instant { return snapshot.At(now.Add(-d)) }
	read := func(state snapshot.State, start, position, end int64, age time.Duration) snapshot.Partition {
		return snapshot.Partition{State: state, Reading: snapshot.Reading{Start: start, Position: position, End: end, PositionAt: ago(age)}, Headroom: 3600}
	}
	behind := read(snapshot.Fresh, 0, 9_000_000_000, 9_000_000_123, time.Second)
	behind.LagSeconds, behind.Stalled, behind.Headroom, behind.Marks = 1.5, 30, 3583.5, snapshot.LowerBound
	withdrawn := read(snapshot.Unknown, 0, 1, 2, time.Hour)
	withdrawn.LagSeconds, withdrawn.Stalled, withdrawn.Headroom = absent, absent, absent
	clicks := topicOf("clicks", behind, read(snapshot.Stale, 0, 50, 20, time.Minute), read(snapshot.Fresh, 40, 10, 60, 0), withdrawn)
	clicks.Via, clicks.Retention.Time = snapshot.ViaTask, time.Hour
	clicks.Counters = snapshot.Counters{Consumed: 70, Produced: 90, Skipped: 5, Anomalies: [...]uint32{1, 2, 3, 4}}
	empty := topicOf("empty", read(snapshot.Fresh, 7, snapshot.NoOffset, 7, 0))
	empty.Via, empty.Unassigned = snapshot.ViaCommit, true
	shard := snapshot.Partition{State: snapshot.Fresh, Rare: &snapshot.Rare{Shard: &snapshot.Shard{ID: "shardId-000000000001"}}, LagSeconds: 12, Headroom: 86_000}
	shard.PositionAt = ago(20 * time.Second)
	return &snapshot.Snapshot{
		Round: 7, At: now, Interval: 15 * time.Second, RoundDuration: 250 * time.Millisecond, DroppedPartitions: 3,
		Upstreams: []snapshot.Upstream{
			{UpstreamID: snapshot.UpstreamID{System: snapshot.Druid, Name: "druid"}, LastSuccess: now, Errors: 2},
			{UpstreamID: snapshot.UpstreamID{System: snapshot.Kafka, Name: "main"}, Problem: errors.New("refused"), Errors: 9},
		},
		Consumers: []snapshot.Consumer{{
			ConsumerID: snapshot.ConsumerID{Source: snapshot.SourceDruid, Name: "clicks", Cluster: "main"},
			Facts: snapshot.Facts{State: "RUNNING", Datasource: "web", Supervisor: &snapshot.Supervisor{
				Healthy: true, Reading: 2, Publishing: 1, ReplicaSpread: 8, PublishingSince: now.Add(-time.Minute),
			}},
			Topics: []snapshot.Topic{clicks}, Failures: [...]uint64{0, 1, 0, 2, 0, 3},
		}, {
			ConsumerID: snapshot.ConsumerID{Source: snapshot.SourceDruid, Name: "sensors", Cluster: "eu-west-1"},
			Topics:     []snapshot.Topic{topicOf("sensors", shard)},
		}, {
			ConsumerID: snapshot.ConsumerID{Source: snapshot.SourceGroup, Name: "a \"b\"\n\\\xff", Cluster: "main"},
			Facts:      snapshot.Facts{State: "Stable", Members: 2, HasMembers: true}, Topics: []snapshot.Topic{empty},
		}, {
			ConsumerID: snapshot.ConsumerID{Source: snapshot.SourceGroup, Name: "gone", Cluster: "main"},
			Facts:      snapshot.Facts{Missing: true}, Named: true, Topics: []snapshot.Topic{topicOf("")},
		}},
	}
}

func TestGoldenScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newStore(t, everyCase(time.Now()), config.DetailOffsets)
		time.Sleep(4 * time.Second)
		text := scrape(store, "").Body.String()
		golden.Check(t, "testdata/scrape.txt", text)
		if problems, err := promlint.New(strings.NewReader(text)).Lint(); err != nil || len(problems) > 0 {
			t.Errorf("promlint: %v, %v", problems, err)
		}
		for _, m := range Table(Build{}) {
			if !strings.Contains(text, "# TYPE "+m.Name+" ") {
				t.Errorf("no series of %s", m.Name)
			}
		}
	})
}

func TestDetailLevels(t *testing.T) {
	for detail, want := range map[config.Detail]string{
		config.DetailTopic:     "ahead_records lost_records",
		config.DetailLag:       "lag_records ahead_records lost_records",
		config.DetailPartition: "lag_records lag_seconds reading_timestamp_seconds ahead_records lost_records",
	} {
		var got []string
		for line := range strings.Lines(scrape(newStore(t, everyCase(time.Now()), detail), "").Body.String()) {
			if name, ok := strings.CutPrefix(line, "# TYPE stream_partition_"); ok {
				got = append(got, strings.Fields(name)[0])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", detail, got, want)
		}
	}
}

// sized has groups of 50 consumer-partitions, on five topics each.
func sized(partitions int) *snapshot.Snapshot {
	random := rand.New(rand.NewPCG(1, 1))
	snap := &snapshot.Snapshot{At: time.Now(), Round: 1}
	for group := range partitions / 50 {
		k := snapshot.Consumer{ConsumerID: snapshot.ConsumerID{Source: snapshot.SourceGroup, Name: fmt.Sprint("group-", group), Cluster: "main"}}
		at := snapshot.At(snap.At.Add(-time.Duration(random.IntN(1e9))))
		for topic := range 5 {
			rows := make([]snapshot.Partition, 10)
			for i := range rows {
				rows[i] = snapshot.Partition{
					State: snapshot.Fresh, LagSeconds: snapshot.Seconds(random.Float32()), Reading: snapshot.Reading{End: random.Int64N(1000), PositionAt: at},
				}
			}
			k.Topics = append(k.Topics, topicOf(fmt.Sprint("topic-", group/2*5+topic), rows...))
		}
		snap.Consumers = append(snap.Consumers, k)
	}
	return snap
}

func TestALargeReplyIsOneGzipMemberThatParses(t *testing.T) {
	body := bytes.NewReader(scrape(newStore(t, sized(5000), config.DetailPartition), "gzip").Body.Bytes())
	member, err := gzip.NewReader(body)
	if err != nil {
		t.Fatal(err)
	}
	member.Multistream(false)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(member)
	if err != nil {
		t.Fatal(err)
	}
	got := [3]int{len(families["stream_partition_lag_records"].Metric), len(families["stream_consumer_staleness_seconds"].Metric), body.Len()}
	if want := [3]int{5000, 500, 0}; got != want {
		t.Errorf("lag series, staleness series and bytes after the member: got %v, want %v", got, want)
	}
}

func TestGzipOnlyWhenAccepted(t *testing.T) {
	store := newStore(t, sized(50), config.DetailLag)
	for header, want := range map[string]string{
		"": "", "identity": "", "gzip;q=0": "", "br, gzip; q=0.0": "", "x-gzipped": "",
		"gzip": "gzip", "zstd, GZIP;q=0.5": "gzip", "gzip, deflate": "gzip", "gzip;q=1.0,br": "gzip",
	} {
		if got := scrape(store, header).Header().Get("Content-Encoding"); got != want {
			t.Errorf("%q: got %q, want %q", header, got, want)
		}
	}
}

func TestLabelKeepsOddNamesValidAndApart(t *testing.T) {
	pieces := []string{"", "\xff", "\x00", "\ufffd", "ff", "00", "é", "\xc3", "\xef\xbf", "\xbd"}
	names := map[string]string{}
	for i := range 10_000 {
		name := pieces[i%10] + pieces[i/10%10] + pieces[i/100%10] + pieces[i/1000]
		label := Label(name)
		if other, seen := names[label]; seen && other != name || !utf8.ValidString(label) {
			t.Fatalf("%q and %q both give %q, or it is not UTF-8", name, other, label)
		}
		names[label] = name
	}
	if got := Label("größe \"1\""); got != "größe \"1\"" {
		t.Errorf("an ordinary name became %q", got)
	}
}

func TestTheDocsPageIsTheTable(t *testing.T) {
	var page strings.Builder
	page.WriteString(`# Metrics

<!-- Generated from internal/metrics/table.go by UPDATE_GOLDEN=1 go test ./internal/metrics -->

A scrape comes from one snapshot and calls no upstream. What is unknown is absent, never 0 or -1, and is counted in
` + "`stream_consumer_partitions`" + `. Names that end in ` + "`_total`" + ` are counters; the rest are gauges. The usual ` + "`go_` and `process_`" + `
metrics are there too, as of the snapshot.

| Label | Value |
|---|---|
| ` + "`source` | `druid`, `group` or `zookeeper`" + ` |
| ` + "`consumer`" + ` | Supervisor id, group id or spout id. A NUL, U+FFFD or byte that is not UTF-8 is written as U+FFFD and two hex digits a byte |
| ` + "`stream_cluster` | The Kafka cluster or Kinesis region, or `unknown`" + ` for a supervisor that matches none |
| ` + "`topic`" + ` | Kafka topic or Kinesis stream. Absent on the one row of a consumer whose topics are not known |
| ` + "`partition`" + ` | Partition number or shard id |
| ` + "`upstream` | `druid`, `kafka`, `kinesis` or `zookeeper`" + ` |
`)
	level := "none yet"
	for _, m := range Table(Build{}) {
		all := m.AllLabels()
		if shared := strings.Join(all[:len(all)-len(m.Labels)], ", "); shared != level {
			level = shared
			fmt.Fprintf(&page, "\n## %s\n\n| Metric | Meaning |\n|---|---|\n", cmp.Or(strings.Repeat("By ", min(len(level), 1))+level, "The exporter"))
		}
		name, meaning := m.Name, m.Help
		if len(m.Labels) > 0 {
			name += "{" + strings.Join(m.Labels, ",") + "}"
		}
		if m.Detail != "" {
			meaning += " From `LAG_DETAIL=" + string(m.Detail) + "`."
		}
		fmt.Fprintf(&page, "| `%s` | %s |\n", name, meaning)
	}
	golden.Check(t, "../../docs/metrics.md", page.String())
}

func BenchmarkPublish(b *testing.B) {
	for _, detail := range []config.Detail{config.DetailLag, config.DetailPartition} {
		b.Run(string(detail), func(b *testing.B) {
			snap := sized(100_000)
			store := newStore(b, snap, detail)
			for b.Loop() {
				if err := store.Publish(snap); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

type discard struct {
	io.Writer
	*httptest.ResponseRecorder
}

func (d discard) Write(p []byte) (int, error) { return d.Writer.Write(p) }

func BenchmarkScrape(b *testing.B) {
	for _, partitions := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			store := newStore(b, sized(partitions), config.DetailLag)
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept-Encoding", "gzip")
			for b.Loop() {
				store.ServeHTTP(discard{io.Discard, httptest.NewRecorder()}, request)
			}
		})
	}
}
