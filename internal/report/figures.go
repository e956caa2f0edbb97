package report

import (
	"strconv"
	"strings"
	"time"

	"lag-exporter/snapshot"
)

// Figures are a partition's numbers as a table shows them.
type Figures struct {
	Lag, Waited, Position, Start, End, Headroom string
}

// FiguresOf shows the last pair even when its lag is withdrawn.
func FiguresOf(p *snapshot.Partition) Figures {
	offset := func(n int64) string {
		if n == snapshot.NoOffset {
			return Unknown
		}
		return strconv.FormatInt(n, 10)
	}
	f := Figures{
		Lag: Unknown, Waited: waited(p.LagSeconds, p.Marks.Has(snapshot.LowerBound)),
		Position: offset(p.Position), Start: offset(p.Start), End: offset(p.End),
		Headroom: headroom(p.Headroom, p.State == snapshot.Unknown || p.Marks.Has(snapshot.HeadroomUnknown)),
	}
	if p.HasOffsets() {
		f.Lag = Number(p.Lag())
	} else if p.Shard() != nil && p.Shard().Sequence != "" {
		f.Position = Text(p.Shard().Sequence)
	}
	return f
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

func waited(lag snapshot.Seconds, lowerBound bool) string {
	if lowerBound && lag != snapshot.Absent {
		return "≥ " + Duration(DurationOf(lag).Truncate(time.Second))
	}
	return Seconds(lag)
}

func headroom(left snapshot.Seconds, unsure bool) string {
	switch {
	case left == snapshot.Absent && !unsure:
		return "no limit"
	case left > 0 && unsure:
		return "≤ " + Seconds(left)
	}
	return Seconds(left)
}

// Notes say what a partition's figures do not.
func Notes(p *snapshot.Partition, snap *snapshot.Snapshot) (notes []string) {
	add := func(applies bool, note string) {
		if applies {
			notes = append(notes, note)
		}
	}
	if bound, ok := BoundOf(p, snap); ok {
		notes = append(notes, "at most "+bound.String()+" behind by now")
	}
	add(exceeds(p.Stalled, longestCommitGap), "has not moved for "+Seconds(p.Stalled))
	if p.HasOffsets() {
		add(p.Lost() > 0, Count(p.Lost(), "record")+" deleted unread")
		add(p.Ahead() > 0, Count(p.Ahead(), "record")+" beyond the end")
		add(p.Markers > 0, Count(p.Markers, "offset")+" with no record to read")
		add(p.Marks.Has(snapshot.Unverified), "the lag may be only transaction markers")
		add(p.Replay != snapshot.NoOffset && p.Replay < min(p.Position, p.Start), "records that it has not published are deleted")
	}
	return notes
}
