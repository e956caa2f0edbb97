package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	toolkit "github.com/prometheus/exporter-toolkit/web"

	"lag-exporter/internal/config"
	"lag-exporter/internal/doctor"
	"lag-exporter/internal/exporter"
	"lag-exporter/internal/report"
)

func doctorCommand() command {
	return command{
		name: "doctor", summary: "Find out why lag is missing",
		details: "It walks the settings, DNS, TCP, TLS, logins, brokers, rights and tasks, and predicts the number of series.\n" +
			"Exit status: 0 if no step fails, 1 if one does, 2 if a setting is bad.",
		define: func(*flag.FlagSet) action { return diagnose },
	}
}

func diagnose(ctx context.Context, in *invocation) (int, error) {
	cfg, e, err := in.openAsServing()
	if err != nil {
		return fail(in.stderr, exitBadInput, err), in.printDiagnosis(doctor.BadSettings(err))
	}
	defer e.Close()
	// The last third of the time is for the probes.
	snap, err := rounds(ctx, e, time.Duration(in.wait)*2/3, report.Settled)
	if err != nil {
		return 0, err
	}
	d := doctor.Examine(ctx, cfg, e.Kafka, snap)
	switch {
	case ctx.Err() != nil:
		return 0, errInterrupted
	case !d.OK:
		return 1, in.printDiagnosis(d)
	}
	return 0, in.printDiagnosis(d)
}

// openAsServing also checks the one setting that only serving reads.
func (in *invocation) openAsServing() (*config.Config, *exporter.Exporter, error) {
	cfg, err := in.settings()
	if err != nil {
		return nil, nil, err
	}
	if err := toolkit.Validate(cfg.WebConfigFile); err != nil {
		return nil, nil, fmt.Errorf("LAG_WEB_CONFIG_FILE: %w", err)
	}
	e, err := in.open(cfg)
	return cfg, e, err
}

func (in *invocation) printDiagnosis(d *doctor.Diagnosis) error {
	if in.json {
		return in.printJSON(d)
	}
	table := newTable(in.stdout)
	var subject string
	counts := map[doctor.Status]int{}
	for _, step := range d.Steps {
		if step.Subject != subject {
			subject = step.Subject
			fmt.Fprintln(table, subject)
		}
		fmt.Fprintf(table, "  %-4s  %-13s  %s\n", step.Status, step.Name, step.Detail)
		if step.Fix != "" {
			fmt.Fprintf(table, "  %-4s  %-13s  Fix: %s\n", "", "", step.Fix)
		}
		counts[step.Status]++
	}
	fmt.Fprintf(table, "\n%s, %s.\n", report.Count(counts[doctor.Failed], "failure"), report.Count(counts[doctor.Warned], "warning"))
	return table.Flush()
}
