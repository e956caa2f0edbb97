package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"lag-exporter/internal/metrics"
	"lag-exporter/snapshot"
)

// Report is a snapshot with a verdict on everything in it.
type Report struct {
	*snapshot.Snapshot
	// Age is that of the snapshot when the report was made.
	Age time.Duration
	// Rows are worst first.
	Rows   []Row
	Counts [Kinds]int
	Gaps   []Gap
}

// Row is one consumer on one topic.
type Row struct {
	Consumer *snapshot.Consumer
	Topic    *snapshot.Topic
	Verdict
}

// New judges a snapshot. Verdicts are as of the snapshot; now only tells whether that is too old to go by.
func New(snap *snapshot.Snapshot, now time.Time) *Report {
	r := &Report{Snapshot: snap, Age: max(now.Sub(snap.At), 0), Gaps: Gaps(snap), Rows: make([]Row, 0, len(snap.Consumers))}
	if r.Age > max(4*snap.Interval, time.Minute) {
		r.Gaps = slices.Insert(r.Gaps, 0, Gap{Text: "the exporter has not finished a round for " + Duration(r.Age) + ", so all of this is that old"})
	}
	type place struct {
		consumer snapshot.ConsumerID
		topic    string
	}
	skipped := map[place]bool{}
	for _, event := range snap.Events {
		if !event.Failed && event.Anomaly == snapshot.Skip && snap.At.Sub(event.At) < skipIsNewsFor {
			skipped[place{event.Consumer, event.Topic}] = true
		}
	}
	e := &evidence{}
	for i := range snap.Consumers {
		c := &snap.Consumers[i]
		for i := range c.Topics {
			t := &c.Topics[i]
			*e = evidence{
				Topic: t, consumer: c, now: snapshot.At(snap.At), interval: snap.Interval,
				skipped: skipped[place{c.ConsumerID, t.Name}], starting: snap.Round < SettledRound,
			}
			for i := range t.Partitions {
				e.conditions[ConditionOf(&t.Partitions[i])]++
			}
			row := Row{c, t, e.verdict()}
			r.Rows = append(r.Rows, row)
			r.Counts[row.Kind]++
		}
	}
	slices.SortFunc(r.Rows, compareRows)
	return r
}

func compareRows(a, b Row) int {
	if a.Kind == AtRisk && b.Kind == AtRisk && a.Topic.Headroom != b.Topic.Headroom {
		return cmp.Compare(a.Topic.Headroom, b.Topic.Headroom)
	}
	if worse := cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Topic.MaxLagSeconds, a.Topic.MaxLagSeconds)); worse != 0 {
		return worse
	}
	return cmp.Or(cmp.Compare(a.Consumer.Name, b.Consumer.Name), cmp.Compare(a.Topic.Name, b.Topic.Name),
		cmp.Compare(a.Consumer.Cluster, b.Consumer.Cluster), cmp.Compare(a.Consumer.Source, b.Consumer.Source))
}

// Headline sums up the report. It says that all is well only if nothing is out of sight.
func (r *Report) Headline() (Level, string) {
	// A consumer counts once, at the level of its worst topic.
	consumers, counted := map[Level]int{}, map[*snapshot.Consumer]bool{}
	for _, row := range r.Rows {
		if level := row.Kind.Meaning().Level; (level == Critical || level == Warning) && !counted[row.Consumer] {
			consumers[level]++
			counted[row.Consumer] = true
		}
	}
	among := func(n int) string { return Number(n) + " of " + Count(len(r.Consumers), "consumer") }
	switch {
	case r.Round == 0:
		return Warning, "Starting: the first round is under way"
	case consumers[Critical] > 0:
		return Critical, "Trouble on " + among(consumers[Critical])
	case len(r.Gaps) > 0 && len(r.Consumers) == 0:
		return Critical, "Blind: no consumer can be seen"
	case len(r.Gaps) > 0:
		return Critical, "Partly blind: trouble could go unseen"
	case consumers[Warning] > 0:
		return Warning, "Nothing urgent; keep an eye on " + among(consumers[Warning])
	}
	return OK, "All is well with " + Count(len(r.Consumers), "consumer")
}

// Figures are the row's totals. A total that leaves partitions out is marked as a bound.
func (r Row) Figures() Figures {
	t := r.Topic
	f := Figures{
		Lag: Unknown, Waited: waited(t.MaxLagSeconds, t.LowerBounds+t.Unknown > 0),
		Headroom: headroom(t.Headroom, t.HeadroomUnknown+t.Unknown > 0),
	}
	if t.HasLag {
		if f.Lag = Number(t.Lag); t.Unknown > 0 {
			f.Lag = "≥ " + f.Lag
		}
	}
	if t.Stale > 0 {
		// A stale reading may be too high or too low by now.
		for _, figure := range []*string{&f.Lag, &f.Waited} {
			if *figure != Unknown {
				*figure = "~ " + strings.TrimPrefix(*figure, "≥ ")
			}
		}
	}
	return f
}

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

// Describe puts an event into a sentence.
func Describe(event snapshot.Event) string {
	var parts []string
	if event.Topic != "" {
		parts = append(parts, strings.TrimSuffix(event.Topic+", partition "+event.Partition, ", partition "))
	}
	if event.From != "" || event.To != "" {
		parts = append(parts, event.From+" → "+event.To)
	}
	if event.Task != "" {
		parts = append(parts, event.Task)
	}
	if event.Detail != "" {
		parts = append(parts, event.Detail)
	}
	return Text(strings.Join(parts, "; "))
}
