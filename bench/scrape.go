package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

// scrape is a reply. Its latency covers reading the body, but not inflating it.
type scrape struct {
	text    string
	bytes   int
	latency time.Duration
}

func (p *process) scrape(ctx context.Context) (scrape, error) { return p.get(ctx, "/metrics") }

func (p *process) get(ctx context.Context, path string) (scrape, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.address+path, nil)
	if err != nil {
		return scrape{}, err
	}
	request.Header.Set("Accept-Encoding", "gzip")
	began := time.Now()
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return scrape{}, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return scrape{}, fmt.Errorf("%s answered %s with %s", p.name, path, reply.Status)
	}
	body := bytes.NewBuffer(make([]byte, 0, max(0, reply.ContentLength)+bytes.MinRead))
	if _, err := body.ReadFrom(reply.Body); err != nil {
		return scrape{}, err
	}
	s := scrape{latency: time.Since(began), bytes: body.Len()}
	var plain io.Reader = body
	if reply.Header.Get("Content-Encoding") == "gzip" {
		if plain, err = gzip.NewReader(body); err != nil {
			return scrape{}, err
		}
	}
	var text strings.Builder
	text.Grow(s.bytes * 16)
	_, err = io.Copy(&text, plain)
	s.text = text.String()
	return s, err
}

// samples yields each series with its value. A full parser would take longer than the rounds that it checks.
func (s scrape) samples() iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for line := range strings.Lines(s.text) {
			space := strings.LastIndexByte(line, ' ')
			if space < 0 || line[0] == '#' {
				continue
			}
			if value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err == nil && !yield(line[:space], value) {
				return
			}
		}
	}
}

// label finds a value in labels that each follow a comma. The benchmark's names need no escapes.
func label(labels, name string) string {
	_, rest, _ := strings.Cut(labels, ","+name+`="`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// seconds reads a gauge that has no labels, or gives 0.
func (s scrape) seconds(metric string) time.Duration {
	if at := strings.LastIndex(s.text, "\n"+metric+" "); at >= 0 {
		for _, value := range (scrape{text: s.text[at+1:]}).samples() {
			return time.Duration(value * float64(time.Second))
		}
	}
	return 0
}

// round gives the end and the length of the round behind a scrape of lag-exporter.
func (s scrape) round() (ended time.Time, took time.Duration) {
	return time.Unix(0, 0).Add(s.seconds("lag_exporter_snapshot_timestamp_seconds")), s.seconds("lag_exporter_round_duration_seconds")
}
