package kinesis

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/time/rate"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

func TestTheSDKIsNotTouchedUnlessConfigured(t *testing.T) {
	newFake(t)
	t.Setenv("AWS_PROFILE", "no-such-profile")
	streams, err := New(config.Kinesis{}, time.Second)
	must(t, err)
	if _, err := streams.For(""); err == nil || !strings.Contains(err.Error(), "LAG_KINESIS_REGION") {
		t.Errorf("got %v", err)
	}
	if _, err := New(config.Kinesis{Region: "us-east-1"}, time.Second); err == nil || !strings.Contains(err.Error(), "no-such-profile") {
		t.Errorf("once configured, got %v", err)
	}
}

func TestWhichSpecsAreMeasured(t *testing.T) {
	newFake(t)
	for _, c := range []struct {
		cfg               config.Kinesis
		measured, refused []string
	}{
		{
			config.Kinesis{Region: "us-east-1"},
			[]string{
				"", "kinesis.us-east-1.amazonaws.com", " HTTPS://Kinesis.US-East-1.amazonaws.com:443/", "kinesis-fips.us-east-1.amazonaws.com",
				"vpce-1-a.kinesis.us-east-1.vpce.amazonaws.com", "kinesis.us-east-1.api.aws",
			},
			[]string{"kinesis.us-east-2.amazonaws.com", "kinesis.us-east-1.amazonaws.com.example", "us-east-1", "http://me:hunter2@a.example", "ftp://a"},
		},
		{
			config.Kinesis{Region: "us-east-1", Endpoint: "http://127.0.0.1:4567", SpecEndpoints: config.List{"kinesis.example"}},
			[]string{"http://127.0.0.1:4567/", "https://kinesis.example:443"},
			[]string{"", "http://127.0.0.1:4568", "http://kinesis.example"},
		},
	} {
		streams, err := New(c.cfg, time.Second)
		must(t, err)
		for _, endpoint := range c.measured {
			if stream, err := streams.For(endpoint); err != nil || stream.(collector.Prober).Upstream().Name != "us-east-1" {
				t.Errorf("%q: %v", endpoint, err)
			}
		}
		for _, endpoint := range c.refused {
			if _, err := streams.For(endpoint); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", endpoint, err)
			}
		}
	}
}

func TestDescribe(t *testing.T) {
	list := step{"ListShards", "orders", "shards after a split"}
	f, r := scripted(t, step{"ListShards", "orders", "first shards"}, step{"ListShards", `{"NextToken":"more"}`, "shards after a split"},
		step{"DescribeStreamSummary", "orders", "over the limit"})
	describe := func(streams ...string) []collector.Topic {
		t.Helper()
		topics, err := r.Describe(t.Context(), streams)
		must(t, err)
		return topics
	}
	if got := describe("orders")[0]; len(got.Shards) != 4 || got.Retention.Known {
		t.Errorf("from two pages and no summary: %+v", got)
	}

	f.expect(list)
	r.summaryPace = rate.NewLimiter(0, 0)
	if got := describe("orders")[0]; len(got.Shards) != 3 || got.Retention.Known {
		t.Errorf("with no turn for a summary: %+v", got)
	}
	r.summaryPace = rate.NewLimiter(rate.Inf, 0)

	want := []collector.Topic{{
		Name: "orders", ID: "2027-01-03T02:16:08Z", Retention: snapshot.Retention{Known: true, Time: 24 * time.Hour},
		Shards: map[string]bool{shard0: false, "shardId-000000000001": true, "shardId-000000000002": true},
	}}
	for _, steps := range [][]step{{list, {"DescribeStreamSummary", "orders", "summary"}}, {list}} {
		f.expect(steps...)
		if diff := cmp.Diff(want, describe("orders")); diff != "" {
			t.Error(diff)
		}
	}

	f.expect(step{"ListShards", "gone", "no stream"})
	if err := describe("gone")[0].Err; !errors.Is(err, collector.ErrNoSuchTopic) {
		t.Errorf("a deleted stream: %v", err)
	}
	for _, streams := range [][]string{{"orders"}, nil} {
		f.expect(step{"ListShards", "", "no credentials"})
		if _, err := r.Describe(t.Context(), streams); snapshot.ReasonOf(err) != snapshot.Authentication {
			t.Errorf("refused for %q: %v", streams, err)
		}
	}
}

func TestConnectionFaults(t *testing.T) {
	elsewhere := newFake(t) // fails the test on any call
	redirecting := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	untrusted := httptest.NewTLSServer(elsewhere)
	defer untrusted.Close()
	hangingUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangingUp.Close()
	for endpoint, want := range map[string]snapshot.Reason{redirecting.URL: snapshot.BadReply, untrusted.URL: snapshot.TLS, hangingUp.URL: snapshot.Unreachable} {
		if _, err := connect(t, config.Kinesis{Endpoint: endpoint}).Describe(t.Context(), []string{"orders"}); snapshot.ReasonOf(err) != want {
			t.Errorf("want %s, got %s: %v", want, snapshot.ReasonOf(err), err)
		}
	}
}

func TestMissingCredentials(t *testing.T) {
	f := newFake(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	wantProbe(t, connect(t, config.Kinesis{Endpoint: f.URL}), position("7"), "authentication: no AWS credentials")
}

// The reply of STS is synthetic.
func TestAssumingARole(t *testing.T) {
	const role = "arn:aws:iam::000000000000:role/monitor"
	f := newFake(t)
	f.expect(iterator(""), page("tip"))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.FormValue("RoleArn") == role && r.FormValue("ExternalId") == "ours":
			_, _ = fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
		case strings.Contains(r.Header.Get("Authorization"), "Credential=assumed/"):
			f.ServeHTTP(w, r)
		default:
			http.Error(w, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>not this role</Message></Error></ErrorResponse>`, http.StatusForbidden)
		}
	}))
	defer server.Close()
	isolate(t, server.URL)
	wantProbe(t, connect(t, config.Kinesis{RoleArn: role, ExternalID: "ours"}), position("7"), "caught up")
	wantProbe(t, connect(t, config.Kinesis{RoleArn: role}), position("7"), "authentication: no AWS credentials: AccessDenied: not this role")
}
