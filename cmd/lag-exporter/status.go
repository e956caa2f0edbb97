package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

func statusCommand() command {
	return command{
		name: "status", arguments: "[CONSUMER...]", summary: "Show the worst consumers and partitions",
		details: "A CONSUMER is any part of a name. Exit status: 0 if nothing is urgent, 1 if something is or cannot be seen.",
		define: func(flags *flag.FlagSet) action {
			var watch duration
			flags.Var(&watch, "watch", "go on for this `time` first; about 70s tells slow from stuck")
			top := flags.Uint("top", 20, "the `number` of rows in each table; 0 for all")
			return func(ctx context.Context, in *invocation) (int, error) {
				return status(ctx, in, time.Duration(watch), int(min(*top, 1<<30)))
			}
		},
	}
}

func status(ctx context.Context, in *invocation, watch time.Duration, top int) (int, error) {
	cfg, err := in.settings()
	if err != nil {
		return 0, err
	}
	started := time.Now()
	in.wait += duration(watch)
	snap, err := in.watch(ctx, cfg, func(snap *snapshot.Snapshot) bool {
		return time.Since(started) >= watch && report.Judged(snap)
	})
	if err != nil {
		return 0, err
	}
	if snap, err = narrow(snap, in.names); err != nil {
		return 0, err
	}
	r := report.New(snap, snap.At)
	if in.json {
		err = r.WriteJSON(in.stdout, report.JSONOptions{Version: version, Partitions: true})
	} else {
		err = printStatus(in.stdout, r, top)
	}
	in.noteFilters(cfg)
	if level, _ := r.Headline(); level == report.Critical {
		return 1, err
	}
	return 0, err
}

// narrow keeps the consumers whose names hold any of parts, so that the headline and the exit status are about them.
func narrow(snap *snapshot.Snapshot, parts []string) (*snapshot.Snapshot, error) {
	if len(parts) == 0 {
		return snap, nil
	}
	other := func(id snapshot.ConsumerID) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(id.Name), strings.ToLower(part)) })
	}
	kept := *snap
	kept.Consumers = slices.DeleteFunc(slices.Clone(snap.Consumers), func(c snapshot.Consumer) bool { return other(c.ConsumerID) })
	kept.Events = slices.DeleteFunc(slices.Clone(snap.Events), func(e snapshot.Event) bool { return other(e.Consumer) })
	if len(kept.Consumers) == 0 && len(report.Gaps(snap)) == 0 {
		return nil, fmt.Errorf("none of the %s has %s in its name", report.Count(len(snap.Consumers), "consumer"), strings.Join(parts, " or "))
	}
	return &kept, nil
}

func printStatus(out io.Writer, r *report.Report, top int) error {
	table := newTable(out)
	_, headline := r.Headline()
	fmt.Fprintf(table, "%s.\n", headline)
	printGaps(table, r.Gaps)
	printRows(table, "VERDICT\tCONSUMER\tTOPIC\tLAG\tWAITED\tHEADROOM\tWHY", r.Rows, top, func(row report.Row) string {
		f := row.Figures()
		return strings.Join([]string{
			row.Kind.Meaning().Label, report.Name(row.Consumer.ConsumerID), cell(row.Topic.Name), f.Lag, f.Waited, f.Headroom, row.Why,
		}, "\t")
	})
	const heading = "CONSUMER\tTOPIC\tPARTITION\tSTATE\tLAG\tWAITED\tLEADER\tTASK OR MEMBER\tNOTES"
	printRows(table, heading, troubledPartitions(r.Rows), top, func(at located) string {
		p, f := at.partition, report.FiguresOf(at.partition)
		notes := report.Notes(p, r.Snapshot)
		if p.Problem() != nil {
			notes = append(notes, report.Cause(p.Problem()))
		}
		return strings.Join([]string{
			cell(at.Consumer.Name), cell(at.Topic.Name), cell(p.Label()), report.ConditionOf(p).String(), f.Lag, f.Waited,
			cell(report.Leader(p)), cell(report.Holder(p)), cell(strings.Join(notes, "; ")),
		}, "\t")
	})
	_, events := r.Pick(report.Filter{})
	printRows(table, "EVENT\tCONSUMER\tDETAIL", events, top, func(e snapshot.Event) string {
		return e.Kind() + "\t" + report.Name(e.Consumer) + "\t" + report.Describe(e)
	})
	return table.Flush()
}

type located struct {
	*report.Row
	partition *snapshot.Partition
}

// troubledPartitions deals each consumer's worst first, so that one wide topic cannot fill the table.
func troubledPartitions(rows []report.Row) []located {
	var turns [][]located
	for i := range rows {
		if level := rows[i].Kind.Meaning().Level; level != report.Critical && level != report.Warning {
			continue
		}
		for turn, p := range report.WorstFirst(rows[i].Topic) {
			if report.ConditionOf(p) == report.IsWell {
				break
			}
			if turn == len(turns) {
				turns = append(turns, nil)
			}
			turns[turn] = append(turns[turn], located{&rows[i], p})
		}
	}
	return slices.Concat(turns...)
}
