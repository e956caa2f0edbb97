package web

import (
	"fmt"
	"math"
	"strings"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// trendOf is an SVG path in a box of 100 by 24, from a lag of 0 up to the highest. A round without a lag is a gap.
func trendOf(t *snapshot.Topic) string {
	highest := float32(1)
	for _, lag := range t.Trend {
		if lag > highest {
			highest = lag
		}
	}
	var path strings.Builder
	joined := false
	for i, lag := range t.Trend {
		x, y := 2+i*96/(len(t.Trend)-1), 22-20*lag/highest
		switch known := !math.IsNaN(float64(lag)); {
		case known && joined:
			fmt.Fprintf(&path, "L%d %.1f", x, y)
		case known:
			fmt.Fprintf(&path, "M%d %.1fh0", x, y) // h0 draws a lone point.
			joined = true
		default:
			joined = false
		}
	}
	return path.String()
}

// strip is a topic's partitions in order, as cells one unit wide.
type strip struct {
	// Width is at least the number of cells, so that a few partitions do not look like many.
	Width   int
	Caption string
	Paths   []stripPath
}

// stripPath is all the cells of one condition.
type stripPath struct {
	Condition report.Condition
	Path      string
}

// stripOf gives each of at most the given cells the worst of its partitions, so that one bad one in thousands shows.
func stripOf(t *snapshot.Topic, most int) strip {
	all := len(t.Partitions)
	cells := min(all, most)
	var paths [report.Conditions][]byte
	var counts [report.Conditions]int
	for cell := range cells {
		worst := report.IsWell
		for i := cell * all / cells; i < (cell+1)*all/cells; i++ {
			condition := report.ConditionOf(&t.Partitions[i])
			worst = min(worst, condition)
			counts[condition]++
		}
		paths[worst] = fmt.Appendf(paths[worst], "M%d 1h.8", cell)
	}
	s := strip{Width: max(cells, most/3)}
	var parts []string
	for condition := range report.Conditions {
		if paths[condition] != nil {
			s.Paths = append(s.Paths, stripPath{condition, string(paths[condition])})
		}
		if counts[condition] > 0 {
			parts = append(parts, report.Number(counts[condition])+" "+condition.String())
		}
	}
	s.Caption = strings.TrimSuffix(report.Count(all, "partition")+": "+strings.Join(parts, ", "), ": ")
	return s
}
