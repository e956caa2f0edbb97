package report

import (
	"cmp"
	"slices"
	"time"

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
