package preflight

import (
	"fmt"
	"math"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// unlimited is what is needed for a record of unknown age.
const unlimited = time.Duration(math.MaxInt64)

func (r *Result) addRemedies(outage time.Duration) {
	index := map[[2]string]int{}
	for _, f := range r.Losing {
		t := f.Row.Topic
		// No retention brings back what is gone, but it still saves the rest.
		if t.Headroom >= snapshot.SecondsOf(outage) && t.HeadroomUnknown == 0 || t.Retention.Time+time.Duration(t.Retention.Bytes) == 0 {
			continue
		}
		key := [2]string{f.Cluster, f.Topic}
		if _, seen := index[key]; !seen {
			index[key] = len(r.Remedies)
			r.Remedies = append(r.Remedies, Remedy{Cluster: f.Cluster, Topic: f.Topic, kinesis: t.Partitions[0].Shard() != nil, sized: t.Retention.Bytes > 0})
		}
		remedy := &r.Remedies[index[key]]
		remedy.needs = max(remedy.needs, needs(t, outage), t.Retention.Time) // Advice must never shorten it.
	}
	for i := range r.Remedies {
		r.Remedies[i].spell()
	}
}

// needs is the age of the oldest needed record plus the outage, and a tenth more for the error of that age, in whole hours.
func needs(t *snapshot.Topic, outage time.Duration) time.Duration {
	var oldest time.Duration
	for i := range t.Partitions {
		p := &t.Partitions[i]
		age := t.Retention.Time - report.DurationOf(p.Headroom)
		switch {
		case t.Retention.Time == 0, p.Headroom == snapshot.Absent:
			return unlimited
		case p.Headroom > 0:
		case p.Replay != p.Position || p.Marks.Has(snapshot.LowerBound):
			return unlimited // Headroom stops at 0, and the lag does not date this record.
		default:
			age = max(age, report.DurationOf(p.LagSeconds))
		}
		oldest = max(oldest, age)
	}
	hours := math.Ceil((oldest.Hours() + outage.Hours()) * 11 / 10)
	if hours >= unlimited.Hours() {
		return unlimited
	}
	return time.Duration(hours) * time.Hour
}

// The least and the most that Kinesis keeps.
const (
	kinesisLeast = 24 * time.Hour
	kinesisMost  = 365 * 24 * time.Hour
)

func (r *Remedy) spell() {
	if r.needs != unlimited {
		r.Retention = new(r.needs.Milliseconds())
	}
	switch {
	case r.kinesis:
		r.Setting = fmt.Sprintf("RetentionPeriodHours=%.0f", min(max(r.needs, kinesisLeast), kinesisMost).Hours())
	case r.needs == unlimited:
		r.Setting = "retention.ms=-1"
	default:
		r.Setting = fmt.Sprint("retention.ms=", *r.Retention)
	}
	if r.sized {
		r.Setting += ",retention.bytes=-1"
	}
}

// Keeps is the remedy's retention in words.
func (r *Remedy) Keeps() string {
	if r.needs == unlimited {
		return "no limit"
	}
	return report.Duration(r.needs)
}
