// Package web serves the metrics, the probes, the status page and its JSON. Each reply comes from one snapshot.
package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"lag-exporter/internal/config"
	"lag-exporter/internal/metrics"
	"lag-exporter/internal/report"
)

// Handler routes every path. Neither probe depends on an upstream.
func Handler(store *metrics.Store, version string) http.Handler {
	site := newSite(store, version)
	probe := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", store)
	mux.HandleFunc("GET /-/healthy", probe)
	mux.HandleFunc("GET /-/ready", probe)
	mux.Handle("GET /{$}", site.handle(site.servePage))
	mux.Handle("GET /api/v1/snapshot", site.handle(site.serveJSON))
	return mux
}

// longestQuery is far above any real filter, and bounds the work that one can ask for.
const longestQuery = 8 << 10

// handle adds what the page and the JSON share. An error from serve is a bad query, and nothing has been written.
func (s *site) handle(serve func(http.ResponseWriter, url.Values) error) http.Handler {
	compressed, _ := gzhttp.NewWrapper(gzhttp.CompressionLevel(gzip.BestSpeed)) // Only a level that does not exist fails.
	return compressed(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", s.policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		if len(r.URL.RawQuery) > longestQuery {
			http.Error(w, "the query is longer than 8 KiB", http.StatusRequestURITooLong)
			return
		}
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err == nil {
			err = serve(w, query)
		}
		if err != nil {
			http.Error(w, report.Cause(err), http.StatusBadRequest)
		}
	}))
}

func (s *site) report() *report.Report { return report.New(s.store.Snapshot(), time.Now()) }

func filterParameters() []string {
	return []string{"q", "verdict", "source", "stream_cluster", "consumer", "topic"}
}

func filterOf(query url.Values) (report.Filter, error) {
	keyword := func(name string) string { return strings.ToLower(strings.TrimSpace(query.Get(name))) }
	f := report.Filter{
		Words: query.Get("q"), Verdict: keyword("verdict"), Source: keyword("source"),
		Cluster: query.Get("stream_cluster"), Consumer: query.Get("consumer"), Topic: query.Get("topic"),
	}
	return f, f.Check()
}

func (s *site) serveJSON(w http.ResponseWriter, query url.Values) error {
	// A mistyped filter would otherwise give a script everything.
	known := append(filterParameters(), "partitions")
	for name, values := range query {
		if !slices.Contains(known, name) {
			return fmt.Errorf("parameter %q is not one of %s", name, strings.Join(known, ", "))
		} else if len(values) > 1 {
			return fmt.Errorf("parameter %q is given more than once", name)
		}
	}
	filter, err := filterOf(query)
	if err != nil {
		return err
	}
	partitions := config.Switch(true)
	if query.Has("partitions") {
		if err := partitions.Decode(query.Get("partitions")); err != nil {
			return fmt.Errorf("partitions: %w", err)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	// It fails only when the client has gone.
	_ = s.report().WriteJSON(w, report.JSONOptions{Version: s.version, Filter: filter, Partitions: bool(partitions)})
	return nil
}
