package report

import (
	"fmt"
	"slices"
	"strings"

	"lag-exporter/internal/metrics"
	"lag-exporter/snapshot"
)

// Filter picks rows. The zero value picks all.
type Filter struct {
	// Words must each be in the consumer's name, source, cluster, datasource or topology, or in the topic, in any case.
	Words string
	// Verdict is the name of a kind, or a level.
	Verdict string
	// The rest are whole label values.
	Source, Cluster, Consumer, Topic string
}

// Check refuses a verdict that does not exist, which would pick nothing and look like good news.
func (f Filter) Check() error {
	names := []string{string(Critical), string(Warning), string(Idle)}
	for kind := range Kinds {
		names = append(names, kind.Meaning().Name)
	}
	if f.Verdict == "" || slices.Contains(names, f.Verdict) {
		return nil
	}
	return fmt.Errorf("verdict %q is not one of %s", f.Verdict, strings.Join(names, ", "))
}

// Pick returns the rows that pass, and the events of their consumers, newest first.
func (r *Report) Pick(f Filter) (rows []Row, events []snapshot.Event) {
	words := strings.Fields(strings.ToLower(f.Words))
	is := func(want, label string) bool { return want == "" || want == metrics.Label(label) }
	named := func(id snapshot.ConsumerID) bool {
		return is(f.Source, string(id.Source)) && is(f.Cluster, id.Cluster) && is(f.Consumer, id.Name)
	}
	picked := map[snapshot.ConsumerID]bool{}
	for _, event := range r.Events {
		// Without a test that needs a row, the events of a consumer that has gone stay in sight.
		picked[event.Consumer] = f.Verdict == "" && len(words) == 0 && named(event.Consumer)
	}
	for _, row := range r.Rows {
		if !named(row.Consumer.ConsumerID) || !is(f.Topic, row.Topic.Name) || !row.has(words) || !row.is(f.Verdict) {
			continue
		}
		rows = append(rows, row)
		if _, hasEvents := picked[row.Consumer.ConsumerID]; hasEvents {
			picked[row.Consumer.ConsumerID] = true
		}
	}
	for _, event := range slices.Backward(r.Events) {
		if picked[event.Consumer] && (event.Topic == "" || is(f.Topic, event.Topic)) {
			events = append(events, event)
		}
	}
	return rows, events
}

func (r Row) is(verdict string) bool {
	meaning := r.Kind.Meaning()
	return verdict == "" || verdict == meaning.Name || verdict == string(meaning.Level)
}

func (r Row) has(words []string) bool {
	if len(words) == 0 {
		return true
	}
	c := r.Consumer
	text := strings.ToLower(Text(strings.Join([]string{c.Name, r.Topic.Name, c.Cluster, string(c.Source), c.Datasource, c.Topology}, " ")))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
