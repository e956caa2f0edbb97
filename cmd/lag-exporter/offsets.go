package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"strings"

	"lag-exporter/internal/backup"
	"lag-exporter/internal/config"
	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

func offsetsCommand() command {
	return command{
		name: "offsets", arguments: "[CONSUMER...]", summary: "Save positions before maintenance",
		details: "A group's commits become CSV for kafka-consumer-groups --reset-offsets --from-file, and a supervisor's\n" +
			"published position a body for Druid's resetOffsets. One consumer is printed; several need --dir or --json.\n" +
			"Exit status: 0 if all is saved, 1 if --partial left something out, 2 if nothing is saved.",
		define: func(flags *flag.FlagSet) action {
			folder := flags.String("dir", "", "write a file for each consumer into this new or empty `folder`")
			partial := flags.Bool("partial", false, "save the consumers that are whole even if others are not")
			return func(ctx context.Context, in *invocation) (int, error) { return offsets(ctx, in, *folder, *partial) }
		},
	}
}

func offsets(ctx context.Context, in *invocation, folder string, partial bool) (int, error) {
	cfg, err := in.backupSettings()
	switch {
	case err != nil:
	case folder != "":
		err = backup.CheckFolder(folder)
	case len(in.names) != 1 && !in.json:
		err = errors.New("name one consumer, or give --dir or --json; see lag-exporter offsets --help")
	}
	if err != nil {
		return 0, err
	}
	snap, err := in.watch(ctx, cfg, func(snap *snapshot.Snapshot) bool {
		// The first round may end before a pattern's topics are known.
		return snap.Round > 1 && !backup.Take(snap, in.names).Pending()
	})
	if err != nil {
		return 0, err
	}
	saved := backup.Take(snap, in.names)
	for _, gap := range saved.LeftOut {
		fmt.Fprintln(in.stderr, "not saved:", gap.Text)
	}
	switch {
	case len(saved.Consumers) == 0:
		return 0, errors.New("nothing was saved, as no consumer could be read whole")
	case !saved.Complete && !partial:
		return 0, errors.New("nothing was saved, as the backup would not be whole; --partial saves the rest")
	}
	if err := in.deliver(saved, folder); err != nil {
		return 0, err
	}
	in.noteFilters(cfg)
	if !saved.Complete {
		return 1, nil
	}
	return 0, nil
}

// backupSettings lifts whatever would hide a part of a consumer, or a consumer that was asked for.
func (in *invocation) backupSettings() (*config.Config, error) {
	names := in.names
	cfg, err := in.settings()
	if err != nil {
		return nil, err
	}
	cfg.TopicsInclude, cfg.TopicsExclude, cfg.TimestampLookups = config.Pattern{}, config.Pattern{}, false
	cfg.Storm.FindDuplicates, cfg.Storm.TridentGroups = false, nil
	if len(names) == 0 {
		return cfg, nil
	}
	quoted := make([]string, len(names))
	for i, name := range names {
		// A pattern matches each byte that is not UTF-8 as U+FFFD, which is what this makes of it.
		quoted[i] = regexp.QuoteMeta(string([]rune(name)))
	}
	cfg.ConsumersExclude = config.Pattern{}
	return cfg, cfg.ConsumersInclude.Decode(strings.Join(quoted, "|"))
}

func (in *invocation) deliver(saved *backup.Backup, folder string) error {
	if folder != "" {
		if err := saved.Write(folder); err != nil {
			return fmt.Errorf("nothing was saved: %w", err)
		}
	}
	switch {
	case in.json:
		return in.printJSON(saved)
	case folder != "":
		table := newTable(in.stdout)
		fmt.Fprintln(table, "CONSUMER\tPARTITIONS\tRUNNING\tFILE")
		for _, s := range saved.Consumers {
			fmt.Fprintf(table, "%s\t%d\t%t\t%s\n", s.Name(), len(s.Positions), s.Moving, s.File)
		}
		fmt.Fprintf(table, "\nSaved %s in %s.\n", report.Count(len(saved.Consumers), "consumer"), folder)
		return table.Flush()
	case len(saved.Consumers) > 1:
		return fmt.Errorf("both %s and %s have that name; give --dir or --json", saved.Consumers[0].Name(), saved.Consumers[1].Name())
	}
	_, err := in.stdout.Write(saved.Consumers[0].Body())
	return err
}
