package collector

import (
	"time"

	"lag-exporter/snapshot"
)

// keptEvents is how many the status page can show. The log has them all.
const keptEvents = 200

// record counts an anomaly or task failure, logs it, and keeps it for the page.
func (c *Collector) record(k *consumer, event snapshot.Event) {
	if k.facts().DuplicateOf != "" {
		return
	}
	event.Consumer = k.id()
	if event.At.IsZero() {
		event.At = time.Now()
	}
	message := "offset anomaly"
	if event.Failed {
		message = "task failed"
		k.failures[event.Failure]++
	} else if f := c.feed(k, event.Topic); f != nil {
		f.counters.Anomalies[event.Anomaly]++
	} else {
		return
	}
	attributes := []any{"kind", event.Kind(), "source", event.Consumer.Source, "consumer", k.Name, "stream_cluster", event.Consumer.Cluster}
	for _, optional := range [][2]string{
		{"topic", event.Topic}, {"partition", event.Partition}, {"from", event.From}, {"to", event.To},
		{"task", event.Task}, {"detail", event.Detail},
	} {
		if optional[1] != "" {
			attributes = append(attributes, optional[0], optional[1])
		}
	}
	c.Log.Warn(message, attributes...)
	c.events = append(c.events[max(len(c.events)+1-keptEvents, 0):], event)
}
