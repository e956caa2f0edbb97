package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// detail is the drill-down into one consumer on one topic.
type detail struct {
	report.Row
	Facts      []fact
	Suspects   []string
	Owners     []owners
	HolderNoun string
	Partitions []partition
}

type fact struct{ Name, Value string }

// owners are the brokers, or the tasks or members, with the most trouble.
type owners struct {
	Noun   string
	Shares []report.Share
	More   int
}

const ownersShown = 6

type partition struct {
	report.Figures
	Label, Holder, Leader string
	Condition             report.Condition
	PositionAt, EndAt     string
	// Notes say what the figures do not, and Error is the last one.
	Notes []string
	Error string
}

func newDetail(row report.Row, snap *snapshot.Snapshot, shown []*snapshot.Partition) *detail {
	d := &detail{Row: row, Facts: factsOf(row), Suspects: report.Suspects(row.Consumer, row.Topic), HolderNoun: report.HolderNoun(row.Consumer)}
	d.addOwners(d.HolderNoun, report.ByHolder(row.Topic))
	d.addOwners("leader broker", report.ByLeader(row.Topic))
	for _, p := range shown {
		d.Partitions = append(d.Partitions, partition{
			Figures: report.FiguresOf(p), Label: p.Label(), Holder: report.Holder(p), Leader: report.Leader(p), Condition: report.ConditionOf(p),
			PositionAt: readAt(p.PositionAt, snap), EndAt: readAt(p.EndAt, snap), Notes: report.Notes(p, snap), Error: report.Cause(p.Problem()),
		})
	}
	return d
}

func (d *detail) addOwners(noun string, shares []report.Share) {
	if slices.ContainsFunc(shares, func(s report.Share) bool { return s.Name != "" }) {
		shown := min(len(shares), ownersShown)
		d.Owners = append(d.Owners, owners{noun, shares[:shown], len(shares) - shown})
	}
}

// readAt shows milliseconds, which is the scale of the gap between a position and its end.
func readAt(at snapshot.Instant, snap *snapshot.Snapshot) string {
	t := at.Time().UTC()
	switch {
	case at == 0:
		return report.Unknown
	case t.YearDay() != snap.At.UTC().YearDay():
		return t.Format("Jan 2 15:04:05.000")
	}
	return t.Format("15:04:05.000")
}

func factsOf(row report.Row) (facts []fact) {
	add := func(name, value string, applies bool) {
		if applies && value != "" {
			facts = append(facts, fact{name, value})
		}
	}
	c, t := row.Consumer, row.Topic
	add("Cluster", c.Cluster, true)
	add("State", c.State, true)
	add("Datasource", c.Datasource, c.Datasource != c.Name)
	add("Topology", c.Topology, true)
	add("Members", strconv.Itoa(c.Members), c.HasMembers)
	if s := c.Supervisor; s != nil {
		add("Tasks", fmt.Sprintf("%d reading, %d starting, %d publishing, %d unreachable", s.Reading, s.Starting, s.Publishing, s.Unreachable), true)
		add("Read from the supervisor's cache", report.Count(s.CachedTasks, "task"), s.CachedTasks > 0)
	}
	add("Positions from", t.Via.String(), t.Via != snapshot.ViaNothing)
	add("Partitions", fmt.Sprintf("%s fresh, %s stale, %s unknown", report.Number(t.Fresh), report.Number(t.Stale), report.Number(t.Unknown)), len(t.Partitions) > 0)
	add("Retention", retentionOf(t.Retention), len(t.Partitions) > 0)
	add("Skipped unread", report.Count(t.Skipped, "record"), t.Skipped > 0)
	return facts
}

func retentionOf(r snapshot.Retention) string {
	var limits []string
	if r.Time > 0 {
		limits = append(limits, report.Duration(r.Time))
	}
	if r.Bytes > 0 {
		limits = append(limits, humanize.IBytes(uint64(r.Bytes))+" a partition")
	}
	if r.Compacted {
		limits = append(limits, "compacted")
	}
	switch {
	case !r.Known:
		return "not known"
	case len(limits) == 0:
		return "for ever"
	}
	return strings.Join(limits, ", ")
}
