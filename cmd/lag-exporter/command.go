package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"lag-exporter/internal/config"
	"lag-exporter/internal/report"
)

// command is one of the commands that read the upstreams for a few rounds, answer, and exit.
type command struct {
	name, arguments, summary string
	// details follow the summary in the command's own help.
	details string
	// define adds the command's own flags, and returns what to run once they are parsed.
	define func(*flag.FlagSet) action
}

// action returns the exit status. An error is printed, and makes the status exitBadInput.
type action func(ctx context.Context, in *invocation) (int, error)

func commands() []command {
	return []command{statusCommand(), doctorCommand(), preflightCommand(), offsetsCommand()}
}

// invocation is what every command is given.
type invocation struct {
	stdout, stderr io.Writer
	settings       func() (*config.Config, error)
	json           bool
	wait           duration
	names          []string
}

// defaultWait leaves time to hang up within the 20 s that the commands promise.
const defaultWait = 18 * time.Second

func (c command) run(ctx context.Context, args []string, in *invocation) int {
	in.wait = duration(defaultWait)
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&in.json, "json", false, "print JSON")
	flags.Var(&in.wait, "wait", "the longest `time` to wait for answers")
	act := c.define(flags)
	var err error
	switch in.names, err = parse(flags, args); {
	case errors.Is(err, flag.ErrHelp):
		c.help(in.stdout, flags)
		return 0
	case err == nil && len(in.names) > 0 && !strings.Contains(c.arguments, "CONSUMER"):
		err = fmt.Errorf("unexpected argument %q", in.names[0])
	}
	if err != nil {
		return in.fail(fmt.Errorf("%w; see lag-exporter %s --help", err, c.name))
	}
	status, err := act(ctx, in)
	if err != nil {
		return in.fail(err)
	}
	return status
}

// parse lets flags follow names, up to a "--".
func parse(flags *flag.FlagSet, args []string) (names []string, err error) {
	for {
		if err := flags.Parse(args); err != nil {
			return nil, err
		}
		rest := flags.Args()
		if used := len(args) - len(rest); len(rest) == 0 || used > 0 && args[used-1] == "--" {
			return append(names, rest...), nil
		}
		names, args = append(names, rest[0]), rest[1:]
	}
}

func (c command) help(out io.Writer, flags *flag.FlagSet) {
	fmt.Fprintf(out, "Usage: lag-exporter %s\n\n%s.\n%s\n\n", strings.TrimSpace(c.name+" [flags] "+c.arguments), c.summary, c.details)
	table := newTable(out)
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		if value != "" && f.DefValue != "" && f.DefValue != "0s" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(table, "  --%s\t%s\n", strings.TrimSpace(f.Name+" "+strings.ToUpper(value)), usage)
	})
	_ = table.Flush()
	fmt.Fprint(out, "\nIt reads the same LAG_ variables as the exporter; lag-exporter --help lists them.\n")
}

func (in *invocation) fail(err error) int {
	if in.json {
		_ = in.printJSON(map[string]string{"error": err.Error()})
	}
	return fail(in.stderr, exitBadInput, err)
}

func (in *invocation) printJSON(value any) error {
	text, err := report.IndentedJSON(value)
	if err == nil {
		_, err = in.stdout.Write(text)
	}
	return err
}

// noteFilters says which settings kept consumers or topics out of an answer that would otherwise seem to cover all.
func (in *invocation) noteFilters(cfg *config.Config) {
	if filters := report.Filters(cfg); len(filters) > 0 && len(in.names) == 0 {
		fmt.Fprintf(in.stderr, "note: this covers only what %s let through\n", strings.Join(filters, " and "))
	}
}

// duration is a flag that takes Go's form (1.5h) and Prometheus's (2d), in any letter case and with spaces.
type duration time.Duration

func (d *duration) String() string { return time.Duration(*d).String() }

func (d *duration) Set(text string) error {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	parsed, err := time.ParseDuration(text)
	if err != nil {
		days, _ := model.ParseDuration(text)
		parsed = time.Duration(days)
	}
	if parsed <= 0 {
		return errors.New("give a time above 0 with its unit, such as 30s, 90m, 2h or 3d")
	}
	*d = duration(parsed)
	return nil
}
