package kinesis

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"lag-exporter/internal/config"
)

// reply is an answer of Kinesis. Those in testdata were recorded from kinesalite, for a stream with two records in a
// shard that was then split.
type reply struct {
	Status int
	Body   json.RawMessage
}

const (
	shard0        = "shardId-000000000000"
	firstSequence = "49681741465080577051801096748699855081159016177777770498"
	firstArrival  = 1798942571647
	secondArrival = 1798942572653
)

// synthetic are replies that kinesalite cannot give, written from the AWS API reference.
func synthetic() map[string]reply {
	refusal := func(code, message string) reply {
		return reply{400, fmt.Appendf(nil, `{"__type":%q,"message":%q}`, code, message)}
	}
	return map[string]reply{
		"empty page":       {200, []byte(`{"Records":[],"NextShardIterator":"further","MillisBehindLatest":7200000}`)},
		"page without age": {200, []byte(`{"Records":[],"NextShardIterator":"further"}`)},
		"nothing":          {200, []byte(`{}`)},
		"proxy page":       {200, []byte(`<html>payload</html>`)},
		"first shards":     {200, []byte(`{"NextToken":"more","Shards":[{"ShardId":"shardId-000000000007","SequenceNumberRange":{"StartingSequenceNumber":"1"}}]}`)},
		"only children":    {200, []byte(`{"Shards":[{"ShardId":"shardId-000000000001","SequenceNumberRange":{"StartingSequenceNumber":"1"}}]}`)},
		"throttled":        refusal("ProvisionedThroughputExceededException", "Rate exceeded"),
		"over the limit":   refusal("LimitExceededException", "Rate exceeded"),
		"expired iterator": refusal("ExpiredIteratorException", "Iterator expired"),
		"denied":           refusal("AccessDeniedException", "not authorized to perform: kinesis:GetRecords"),
		"half a signature": refusal("IncompleteSignature", "x-amz-security-token:hunter2"),
		"no subscription":  refusal("OptInRequired", "the key needs a subscription"),
		"bad signature":    refusal("InvalidSignatureException", "x-amz-security-token:hunter2"),
	}
}

// step is a call that must come next, a text that its body must hold, and the name of its reply.
type step struct{ call, holds, reply string }

func iterator(holds string) step { return step{"GetShardIterator", holds, "iterator"} }

func page(reply string) step { return step{"GetRecords", `"Limit":1`, reply} }

// fake answers a script of calls, and fails the test on any other.
type fake struct {
	*httptest.Server
	t       *testing.T
	replies map[string]reply

	mu    sync.Mutex
	steps []step
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isolate leaves the SDK nothing of this machine's to find, and nowhere to call but endpoint.
func isolate(t *testing.T, endpoint string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_ENDPOINT_URL": endpoint,
	} {
		t.Setenv(name, value)
	}
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, replies: synthetic()}
	text, err := os.ReadFile("testdata/kinesalite-3.3.3.json")
	must(t, err)
	must(t, json.Unmarshal(text, &f.replies))
	f.Server = httptest.NewServer(f)
	t.Cleanup(func() {
		f.Close()
		f.expect()
	})
	isolate(t, f.URL)
	return f
}

// expect sets the next steps, once the earlier ones have all been taken.
func (f *fake) expect(steps ...step) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.steps) > 0 {
		f.t.Errorf("calls that never came: %v", f.steps)
	}
	f.steps = steps
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	_, call, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if len(f.steps) == 0 || f.steps[0].call != call || !strings.Contains(string(body), f.steps[0].holds) {
		f.t.Errorf("got %s %s, want %v", call, body, f.steps)
		w.WriteHeader(http.StatusTeapot)
		return
	}
	answer := f.replies[f.steps[0].reply]
	f.steps = f.steps[1:]
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body)
}

// connect returns a prober that does not pace itself.
func connect(t *testing.T, cfg config.Kinesis) *region {
	t.Helper()
	cfg.Region = "eu-west-1"
	streams, err := New(cfg, time.Minute)
	must(t, err)
	streams.region.readRate = rate.Inf
	return streams.region
}

func scripted(t *testing.T, steps ...step) (*fake, *region) {
	f := newFake(t)
	f.expect(steps...)
	return f, connect(t, config.Kinesis{Endpoint: f.URL})
}
