// Command lag-exporter exports the lag of Druid supervisors, Storm spouts and Kafka consumer groups to Prometheus.
package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"lag-exporter/internal/config"
	"lag-exporter/internal/exporter"
	"lag-exporter/internal/report"
)

// version is stamped in by the linker: -ldflags "-X main.version=…".
var version = "dev"

// exitBadInput is the status for a bad argument or setting.
const exitBadInput = 2

// gcPercent lets the heap grow to one and a half times what is live, not twice: that costs a few percent of CPU.
const gcPercent = 50

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		return serve(ctx, stderr)
	}
	switch args[0] {
	case "-h", "-help", "--help", "help":
		help(stdout)
		return 0
	case "-version", "--version", "version":
		fmt.Fprintf(stdout, "lag-exporter %s (%s)\n", version, runtime.Version())
		return 0
	}
	for _, c := range commands() {
		if c.name == args[0] {
			return c.run(ctx, args[1:], &invocation{stdout: stdout, stderr: stderr, settings: config.Load})
		}
	}
	return fail(stderr, exitBadInput, fmt.Errorf("unknown argument %q; --help lists the commands, and the settings, which are environment variables", args[0]))
}

func fail(stderr io.Writer, status int, err error) int {
	fmt.Fprintln(stderr, "lag-exporter:", report.Cause(err))
	return status
}

func serve(ctx context.Context, stderr io.Writer) int {
	cfg, err := config.Load()
	if err != nil {
		return fail(stderr, exitBadInput, err)
	}
	log := exporter.NewLog(cfg, stderr)
	e, err := exporter.New(cfg, log)
	if err != nil {
		return fail(stderr, exitBadInput, err)
	}
	defer e.Close()
	listener, err := net.Listen("tcp", cfg.Listen)
	if err != nil {
		return fail(stderr, 1, fmt.Errorf("LAG_LISTEN: %w", err))
	}
	log.Info("starting", "version", version, "interval", cfg.Interval)
	if err := e.Serve(ctx, listener, version, nil); err != nil {
		return fail(stderr, 1, err)
	}
	log.Info("stopped")
	return 0
}

func help(out io.Writer) {
	table := newTable(out)
	fmt.Fprint(table, "Usage: lag-exporter [COMMAND] [--help | --version]\n\nWith no command it serves metrics and the status page. The commands change nothing:\n\n")
	for _, c := range commands() {
		fmt.Fprintf(table, "  %s\t%s\n", c.name, c.summary)
	}
	fmt.Fprint(table, "\nSettings are environment variables:\n\n")
	for _, s := range config.Settings() {
		if s.Default != "" {
			s.Description += " (default " + s.Default + ")"
		}
		fmt.Fprintf(table, "  %s\t%s\n", s.Name, s.Description)
	}
	_ = table.Flush()
}
