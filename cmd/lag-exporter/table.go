package main

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"lag-exporter/internal/report"
)

func newTable(out io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(out, 0, 0, 2, ' ', 0) }

// cell makes outside text safe for a table.
func cell(outside string) string { return cmp.Or(report.Text(outside), "-") }

// printRows prints nothing for no rows, and all of them if top is 0.
func printRows[T any](table io.Writer, heading string, rows []T, top int, format func(T) string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(table, "\n%s\n", heading)
	for i, row := range rows {
		if i == top && top > 0 {
			fmt.Fprintf(table, "and %s more\n", report.Number(len(rows)-top))
			return
		}
		fmt.Fprintln(table, format(row))
	}
}

func printGaps(out io.Writer, gaps []report.Gap) {
	for _, gap := range gaps {
		fmt.Fprintln(out, "  !", gap.Text)
	}
}
