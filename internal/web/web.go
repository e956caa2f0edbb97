// Package web serves the exporter's HTTP interface.
package web

import (
	"net/http"

	"lag-exporter/internal/metrics"
)

// Handler routes every path. Neither probe depends on an upstream.
func Handler(store *metrics.Store, _ string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", store)
	mux.HandleFunc("GET /-/healthy", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /-/ready", func(http.ResponseWriter, *http.Request) {})
	return mux
}
