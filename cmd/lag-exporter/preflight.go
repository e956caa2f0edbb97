package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"time"

	"lag-exporter/internal/preflight"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

func preflightCommand() command {
	return command{
		name: "preflight", summary: "Check that nobody would lose data in an outage",
		details: "Exit status: 0 if nobody would, 1 if someone would or already has, 2 if that cannot be told or a setting is bad.",
		define: func(flags *flag.FlagSet) action {
			var outage duration
			flags.Var(&outage, "outage", "the `time` for which consumers will stop, such as 2h; required")
			return func(ctx context.Context, in *invocation) (int, error) {
				return checkOutage(ctx, in, time.Duration(outage))
			}
		},
	}
}

func checkOutage(ctx context.Context, in *invocation, outage time.Duration) (int, error) {
	if outage == 0 {
		return 0, errors.New("say how long the outage is, as in: lag-exporter preflight --outage 2h")
	}
	cfg, err := in.settings()
	if err != nil {
		return 0, err
	}
	var pending int
	var changedIn uint64
	snap, err := in.watch(ctx, cfg, func(snap *snapshot.Snapshot) bool {
		result := preflight.Judge(snap, outage)
		if result.Pending != pending {
			pending, changedIn = result.Pending, snap.Round
		}
		// Once someone loses, the answer stands. The rest are waited for only while they are still coming in.
		return snap.Round > 1 && pending == 0 || result.Answer == preflight.Loses && snap.Round >= changedIn+report.SettledRound
	})
	if err != nil {
		return 0, err
	}
	result := preflight.Judge(snap, outage)
	if in.json {
		err = in.printJSON(result)
	} else {
		err = printPreflight(in.stdout, result, outage)
	}
	in.noteFilters(cfg)
	return map[preflight.Answer]int{preflight.Safe: 0, preflight.Loses: 1, preflight.Unknown: 2}[result.Answer], err
}

func printPreflight(out io.Writer, r *preflight.Result, outage time.Duration) error {
	table := newTable(out)
	fmt.Fprintf(table, map[preflight.Answer]string{
		preflight.Safe:    "SAFE: nobody loses data in an outage of %s.\n",
		preflight.Loses:   "NOT SAFE: data is lost in an outage of %s.\n",
		preflight.Unknown: "CANNOT TELL whether data is lost in an outage of %s.\n",
	}[r.Answer], report.Duration(outage))
	printGaps(table, r.Gaps)
	who := func(f preflight.Finding) string {
		name := report.Name(f.Row.Consumer.ConsumerID)
		if f.Note != "" {
			name += " (" + f.Note + ")"
		}
		return name + "\t" + cell(f.Row.Topic.Name) + "\t" + f.Row.Figures().Headroom
	}
	why := func(f preflight.Finding) string { return who(f) + "\t" + f.Why }
	printRows(table, "LOSES DATA\tTOPIC\tHEADROOM\tWHY", r.Losing, 0, why)
	printRows(table, "RAISE RETENTION OF\tCLUSTER\tTO\tSETTING", r.Remedies, 0, func(r preflight.Remedy) string {
		return cell(r.Topic) + "\t" + cell(r.Cluster) + "\t" + r.Keeps() + "\t" + r.Setting
	})
	printRows(table, "CANNOT TELL\tTOPIC\tHEADROOM\tWHY", r.Unknown, 0, why)
	printRows(table, "SAFE, TIGHTEST FIRST\tTOPIC\tHEADROOM", r.Safe, 5, who)
	if r.Answer == preflight.Unknown && r.Pending > 0 {
		fmt.Fprintln(table, "\nA longer --wait may settle it; if not, lag-exporter doctor finds the cause.")
	}
	return table.Flush()
}
