package web

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"lag-exporter/internal/metrics"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	pageStyle string
)

const (
	rowsPerPage       = 50
	partitionsPerPage = 100
	eventsShown       = 20
)

type site struct {
	store    *metrics.Store
	version  string
	template *template.Template
	// policy allows the page's own style sheet and nothing else: no script, and no request to anywhere.
	policy string
}

func newSite(store *metrics.Store, version string) *site {
	sum := sha256.Sum256([]byte(pageStyle))
	functions := template.FuncMap{
		"text": report.Text, "number": report.Number[int], "reason": snapshot.ReasonOf, "noun": report.Noun,
		"upstream": report.UpstreamName, "describe": report.Describe, "trend": trendOf, "strip": stripOf,
		"style": func() template.CSS { return template.CSS(pageStyle) },
		"clock": func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	}
	return &site{
		store: store, version: version, template: template.Must(template.New("page").Funcs(functions).Parse(pageTemplate)),
		policy: "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
			"'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	}
}

// page is what the template sees. Every link is relative, so that the page works behind a path prefix.
type page struct {
	*report.Report
	Version string
	Level   report.Level
	Title   string
	Filter  report.Filter
	Chips   []chip
	// Shown is one page of the list. Detail replaces it when the query picks one consumer and topic.
	Shown      []report.Row
	Detail     *detail
	Pager      pager
	Recent     []snapshot.Event
	MoreEvents int

	query url.Values
}

// chip counts the rows with one verdict, and filters by it.
type chip struct {
	report.Meaning
	Count int
}

type pager struct {
	First, Last, All int
	Previous, Next   string
}

func (s *site) servePage(w http.ResponseWriter, query url.Values) error {
	filter, err := filterOf(query)
	if err != nil {
		return err
	}
	number := 1
	if query.Has("page") {
		if number, err = strconv.Atoi(query.Get("page")); err != nil || number < 1 {
			return fmt.Errorf("page %q is not a number from 1", query.Get("page"))
		}
	}
	p := &page{Report: s.report(), Version: s.version, Filter: filter, query: query}
	p.fill(number)

	var body bytes.Buffer
	if err := s.template.Execute(&body, p); err != nil {
		http.Error(w, report.Cause(err), http.StatusInternalServerError)
		return nil
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if filter.Consumer != "" && p.Pager.All == 0 && p.Detail == nil {
		w.WriteHeader(http.StatusNotFound)
	}
	_, _ = body.WriteTo(w) // It fails only when the client has gone.
	return nil
}

func (p *page) fill(number int) {
	p.Level, p.Title = p.Headline()
	for kind := range report.Kinds {
		if p.Counts[kind] > 0 {
			p.Chips = append(p.Chips, chip{kind.Meaning(), p.Counts[kind]})
		}
	}
	rows, events := p.Pick(p.Filter)
	if p.Recent = events; !p.query.Has("events") && len(events) > eventsShown {
		p.Recent, p.MoreEvents = events[:eventsShown], len(events)-eventsShown
	}
	if len(rows) != 1 || !p.query.Has("consumer") {
		p.Shown = turnTo(p, rows, number, rowsPerPage)
		return
	}
	p.Detail = newDetail(rows[0], p.Snapshot, turnTo(p, report.WorstFirst(rows[0].Topic), number, partitionsPerPage))
}

// turnTo sets the pager. A page past the end gives the last one, since a list may shrink between two requests.
func turnTo[T any](p *page, all []T, number, size int) []T {
	last := max((len(all)+size-1)/size, 1)
	number = min(number, last)
	from, to := (number-1)*size, min(number*size, len(all))
	p.Pager = pager{First: from + 1, Last: to, All: len(all)}
	if number > 1 {
		p.Pager.Previous = p.With("page", strconv.Itoa(number-1))
	}
	if number < last {
		p.Pager.Next = p.With("page", strconv.Itoa(number+1))
	}
	return all[from:to]
}

// With links to this page with one parameter changed, or removed if value is empty.
func (p *page) With(name, value string) string {
	query := maps.Clone(p.query)
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	if name == "verdict" {
		query.Del("page")
	}
	return "?" + query.Encode()
}

// Link leads to a consumer's topic, or to all its topics if none is given.
func (p *page) Link(id snapshot.ConsumerID, topic string) string {
	who := report.IdentityOf(id, topic)
	query := url.Values{"source": {string(who.Source)}, "stream_cluster": {who.Cluster}, "consumer": {who.Consumer}}
	if topic != "" {
		query.Set("topic", who.Topic)
	}
	return "?" + query.Encode()
}

// JSON links to the same facts.
func (p *page) JSON() string {
	query := url.Values{}
	for _, name := range filterParameters() {
		if value := p.query.Get(name); value != "" {
			query.Set(name, value)
		}
	}
	if p.Detail == nil {
		query.Set("partitions", "false")
	}
	return "api/v1/snapshot?" + query.Encode()
}

// Refresh is the seconds between reloads, or 0. It is off unless asked for, as a reload loses what is being typed.
func (p *page) Refresh() int {
	if !p.query.Has("refresh") {
		return 0
	}
	return int(max(p.Interval, 5*time.Second).Seconds())
}

// Filtered reports whether the list may leave rows out.
func (p *page) Filtered() bool { return p.Filter != report.Filter{} }

// Ago is the time from t to the moment that the page was made.
func (p *page) Ago(t time.Time) string { return report.Duration(p.At.Add(p.Age).Sub(t)) + " ago" }
