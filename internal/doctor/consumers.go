package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
	"lag-exporter/internal/metrics"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// consumers checks what was found, and predicts its series. explained says that an earlier step has failed.
func (w *walk) consumers(explained bool) map[config.Detail]int {
	if len(w.snap.Consumers) == 0 && w.snap.DroppedPartitions == 0 {
		fix := "A group is listed once it has members or a commit, and a supervisor once it is submitted. Check that these are the right clusters."
		if filters := report.Filters(w.cfg); len(filters) > 0 {
			fix = "Check " + strings.Join(filters, " and ") + ". A filter is one regular expression for the whole name, such as billing.*|audit."
		}
		w.add("discovery", Failed, "no consumer was found", fix)
		return nil
	}
	partitions := 0
	for _, c := range w.snap.Consumers {
		for i := range c.Topics {
			partitions += len(c.Topics[i].Partitions)
		}
	}
	if dropped := w.snap.DroppedPartitions; dropped > 0 {
		w.add("discovery", Failed, "LAG_MAX_PARTITIONS leaves out at least "+report.Count(dropped, "partition"), "Raise it, exclude consumers, or split them with LAG_SHARDS.")
	} else {
		w.pass("discovery", "%s on %s", report.Count(len(w.snap.Consumers), "consumer"), report.Count(partitions, "partition"))
	}
	w.flag("named", Failed, "Correct its name in LAG_KAFKA_GROUPS, LAG_DRUID_SUPERVISORS or LAG_STORM_SPOUTS, or start it.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string { return when(c.Missing, report.Cause(t.Problem)) })
	gone := func(t *snapshot.Topic) bool { return errors.Is(t.Problem, collector.ErrNoSuchTopic) }
	w.flag("topics", Warned, "Create the topic, or check that this is the cluster that the consumer reads.",
		func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(gone(t), "topic "+t.Name+" does not exist on "+c.Cluster)
		})
	if !explained {
		w.flag("readings", Warned, "lag-exporter status shows each partition's error.", func(c *snapshot.Consumer, t *snapshot.Topic) string {
			return when(t.Stale+t.Unknown > 0 && !c.Missing && !gone(t), fmt.Sprintf("no fresh lag for %s: %s", report.Count(t.Stale+t.Unknown, "partition"), report.Cause(t.Problem)))
		})
	}
	return w.series()
}

func (w *walk) series() map[config.Detail]int {
	series := map[config.Detail]int{}
	var others []string
	for _, detail := range []config.Detail{config.DetailTopic, config.DetailLag, config.DetailPartition, config.DetailOffsets} {
		store, err := metrics.NewStore(w.snap, detail, metrics.Build{}, prometheus.NewRegistry())
		if err != nil {
			w.add("series", Failed, err.Error(), "")
			return nil
		}
		var scrape sampleCounter
		store.ServeHTTP(&scrape, &http.Request{})
		if series[detail] = scrape.samples; detail != w.cfg.Detail {
			others = append(others, fmt.Sprintf("%s: %s", detail, report.Number(scrape.samples)))
		}
	}
	w.pass("series", "about %s at LAG_DETAIL=%s (%s)%s", report.Number(series[w.cfg.Detail]), w.cfg.Detail, strings.Join(others, ", "),
		when(w.cfg.Shards > 1, fmt.Sprintf(", over %d shards", w.cfg.Shards)))
	return series
}

// sampleCounter takes a real scrape, so that the prediction cannot drift from the table of metrics.
type sampleCounter struct {
	samples int
	midLine bool
}

func (*sampleCounter) Header() http.Header { return http.Header{} }
func (*sampleCounter) WriteHeader(int)     {}

func (c *sampleCounter) Write(text []byte) (int, error) {
	for _, b := range text {
		if !c.midLine && b != '#' {
			c.samples++
		}
		c.midLine = b != '\n'
	}
	return len(text), nil
}
