package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"lag-exporter/internal/config"
	"lag-exporter/internal/metrics"
	"lag-exporter/internal/sim/scenes"
	"lag-exporter/snapshot"
)

func serving(t testing.TB, snap *snapshot.Snapshot) http.Handler {
	store, err := metrics.NewStore(snap, config.DetailTopic, metrics.Build{}, prometheus.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	return Handler(store, "test")
}

func get(t testing.TB, site http.Handler, path string, status int, parts ...string) string {
	t.Helper()
	reply := httptest.NewRecorder()
	site.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	body := reply.Body.String()
	if reply.Code != status {
		t.Fatalf("GET %s: status %d, want %d: %s", path, reply.Code, status, body)
	}
	rest := html.UnescapeString(body)
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("GET %s lacks %q, or has it out of order:\n%s", path, part, body[max(strings.Index(body, "<body>"), 0):])
		}
	}
	return body
}

func links(page, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern+`href="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

func TestEverythingAnswersBeforeTheFirstRound(t *testing.T) {
	site := serving(t, &snapshot.Snapshot{At: time.Now(), Upstreams: []snapshot.Upstream{{Problem: snapshot.Faultf(snapshot.Starting, "wait")}}})
	get(t, site, "/-/healthy", 200)
	get(t, site, "/-/ready", 200)
	get(t, site, "/metrics", 200, "lag_exporter_upstream_up")
	get(t, site, "/", 200, "Starting")
	get(t, site, "/api/v1/snapshot", 200, `"consumers":[]`)
	get(t, site, "/other", 404)
}

func TestListAndDrillDown(t *testing.T) {
	site := serving(t, scenes.BadNight(time.Now()))
	list := get(t, site, "/", 200, "Trouble on 4 of 9 consumers", ">fraud-scoring<", ">orders<", ">ad-impressions<", "~ 8,320", ">search-indexer<", ">billing<",
		">console-consumer-48213<", "task failed: publish_conflict", "rewind", "Kafka main")
	for _, link := range links(list, "") {
		if strings.HasPrefix(link, "/") || strings.Contains(link, "//") {
			t.Errorf("%s would leave a path prefix", link)
		} else if link != "data:," {
			get(t, site, "/"+link, 200)
		}
	}
	get(t, site, "/?consumer=ad-impressions", 200, "Blind", "just the 8 partitions of task index_kafka_ad-impressions_5f3c9e1a7b2d480_task2",
		"12000000", "48015578", "48015838", "at most 3,860 records or 6m 2s behind by now", "Last error: task at middlemanager-7:8102")
	get(t, site, "/?consumer=search-indexer", 200, "just the 12 partitions of broker 2")
	get(t, site, "/?consumer=gone", 404, "No consumer matches")
	if page := get(t, site, "/?verdict=Stuck&utm_source=chat", 200, ">orders<"); strings.Contains(page, ">billing<") {
		t.Error("the filter let another verdict through")
	}
}

func TestOutsideTextStaysText(t *testing.T) {
	const markup = `"'><img src=x onerror=alert(1)>{{.}}`
	for _, name := range []string{markup, "a\xff\x00\u202e&topic=x#y", "a\xfe\x00\u202e&topic=x#y", " ", ""} {
		s := scenes.New(time.Now())
		s.Group("a\xfd\x00\u202e&topic=x#y", markup, 1)
		a := s.Group(name, markup, 2).All(scenes.Silent(time.Hour, errors.New(markup)))
		a.Cluster, a.State, a.Topology, a.Partitions[0].Holder.Name = markup, markup, markup, markup
		s.Upstreams[1].Name, s.Upstreams[1].Problem = markup, errors.New(markup)
		s.Events = []snapshot.Event{{Consumer: a.ConsumerID, Task: markup, Detail: markup}}
		site := serving(t, s.Done())
		list := get(t, site, "/", 200)
		detail := get(t, site, "/"+links(list, `"who"><a `)[0], 200, "Blind", "Partitions, worst first")
		if pages := list + detail + get(t, site, "/?q=%22%3E%3Cimg+", 200); strings.Contains(pages, "<img") || strings.ContainsAny(pages, "\x00\u202e") {
			t.Errorf("%q did not stay text", name)
		}
	}
}

func TestLargeFleetsArePagedAndSmall(t *testing.T) {
	for _, size := range [][2]int{{10_000, 1}, {100, 1000}, {1, 10_000}} {
		site := serving(t, scenes.Fleet(time.Now(), size[0], size[1]))
		for _, path := range []string{"/", "/?consumer=service-00000", "/?page=9223372036854775807"} {
			if page := get(t, site, path, 200); len(page) > 100<<10 {
				t.Errorf("%v: %s has %d bytes", size, path, len(page))
			}
		}
	}
	site, seen := serving(t, scenes.Fleet(time.Now(), 120, 1)), map[string]bool{}
	for next := []string{"?q=service"}; len(next) > 0; {
		page := get(t, site, "/"+next[0], 200)
		for _, link := range links(page, `"who"><a `) {
			seen[link] = true
		}
		next = links(page, `rel="next" `)
	}
	if len(seen) != 120 {
		t.Errorf("the pages show %d of 120 consumers", len(seen))
	}
}

func TestDrawings(t *testing.T) {
	a := scenes.New(time.Now()).Group("app", "wide", 10_000).Every(10_000, 9_999, scenes.Behind(5, time.Hour), scenes.Still(time.Hour))
	if s := stripOf(a.Topic, 36); s.Paths[0].Path != "M35 1h.8" || s.Caption != "10,000 partitions: 1 stuck, 9,999 ok" {
		t.Errorf("one stuck partition does not show: %+v", s)
	}
	a.Trend[5] = float32(math.NaN())
	if path := trendOf(a.Topic); strings.Count(path, "M") != 2 || strings.Contains(path, "NaN") {
		t.Errorf("a gap was joined: %s", path)
	}
}

func TestJSONFilters(t *testing.T) {
	site := serving(t, scenes.BadNight(time.Now()))
	for query, want := range map[string]string{
		"verdict=stuck": "[{orders 24}]", "topic=clicks&source=group": "[{console-consumer-48213 12}]", "q=BILL&partitions=false": "[{billing 0}]", "consumer=x": "[]",
	} {
		var reply struct {
			Consumers []struct {
				Consumer   string
				Partitions []struct{}
			}
		}
		if err := json.Unmarshal([]byte(get(t, site, "/api/v1/snapshot?"+query, 200)), &reply); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, c := range reply.Consumers {
			got = append(got, fmt.Sprintf("{%s %d}", c.Consumer, len(c.Partitions)))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", query, got, want)
		}
	}
	for path, cause := range map[string]string{
		"/api/v1/snapshot?group=x": `"group" is not one of`, "/api/v1/snapshot?partitions=some": "true or false", "/api/v1/snapshot?topic=a&topic=b": "more than once",
		"/?verdict=bad": "losing_data", "/?page=0": "from 1", "/?q=%zz": "escape",
	} {
		get(t, site, path, 400, cause)
	}
	get(t, site, "/?q="+strings.Repeat("a+", 5000), 414)
}

// discard counts a reply without keeping it.
type discard struct {
	httptest.ResponseRecorder
	size int
}

func (d *discard) Write(p []byte) (int, error) {
	d.size += len(p)
	return len(p), nil
}

func BenchmarkReplies(b *testing.B) {
	for _, size := range [][2]int{{20, 12}, {10_000, 10}, {10, 10_000}} {
		site := serving(b, scenes.Fleet(time.Now(), size[0], size[1]))
		for _, reply := range [][2]string{{"list", "/"}, {"detail", "/?consumer=service-00000"}, {"json", "/api/v1/snapshot"}} {
			b.Run(fmt.Sprintf("%dx%d/%s", size[0], size[1], reply[0]), func(b *testing.B) {
				b.ReportAllocs()
				var out discard
				request := httptest.NewRequest(http.MethodGet, reply[1], nil)
				request.Header.Set("Accept-Encoding", "gzip")
				for b.Loop() {
					out = discard{}
					site.ServeHTTP(&out, request)
				}
				b.ReportMetric(float64(out.size)/1000, "kB/reply")
			})
		}
	}
}
