// Command bench measures lag-exporter, alone or beside other exporters, and prints Markdown tables. It needs Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench is one run: its flags, and what it has started.
type bench struct {
	mode, exporter, brokers        string
	kminion, kafkaExporter, burrow string
	shape                          shape
	interval, slow, duration       time.Duration
	rounds                         int
	tls, hang                      bool

	out      io.Writer
	dir      string
	load     *load
	cleanups []func()
}

type mode struct {
	run   func(*bench, context.Context) error
	shape string
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	b := &bench{out: out}
	chosen, err := b.parse(args)
	if err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "bench"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	defer func() {
		for _, cleanup := range slices.Backward(b.cleanups) {
			cleanup()
		}
	}()
	if b.exporter == "" {
		b.exporter = filepath.Join(b.dir, "lag-exporter")
		if text, err := exec.CommandContext(ctx, "go", "build", "-o", b.exporter, "lag-exporter/cmd/lag-exporter").CombinedOutput(); err != nil {
			return fmt.Errorf("building the exporter: %w\n%s", err, text)
		}
	}
	if err := b.startLoad(ctx); err != nil {
		return fmt.Errorf("loading the brokers: %w", err)
	}
	fmt.Fprintf(out, "### %s: %s\n\n", b.mode, b.conditions())
	return chosen.run(b, ctx)
}

func (b *bench) parse(args []string) (mode, error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.StringVar(&b.mode, "mode", "compare", "compare, druid, shards, timings or soak")
	shape := flags.String("shape", "", "1k, 10k, 100k, 1m, wide, many, shared, or TOPICSxPARTITIONSxCONSUMERS, the last two for each topic")
	flags.StringVar(&b.exporter, "exporter", "", "path of lag-exporter; by default it is built from the checkout")
	flags.StringVar(&b.kminion, "kminion", "", "path of kminion")
	flags.StringVar(&b.kafkaExporter, "kafka-exporter", "", "path of kafka_exporter")
	flags.StringVar(&b.burrow, "burrow", "", "path of Burrow")
	flags.StringVar(&b.brokers, "brokers", "", "an empty, disposable plaintext cluster to fill with topics and groups; by default brokers are simulated")
	flags.DurationVar(&b.interval, "interval", 0, "time between rounds; by default it grows with the shape")
	flags.IntVar(&b.rounds, "rounds", sweep, "measured rounds")
	flags.DurationVar(&b.slow, "slow", 0, "delay of each reply of one simulated broker")
	flags.BoolVar(&b.tls, "tls", false, "simulated brokers use TLS")
	flags.BoolVar(&b.hang, "hang", false, "end a comparison by hanging one simulated broker, and count the lag series served")
	flags.DurationVar(&b.duration, "duration", 30*time.Minute, "length of the soak")
	if err := flags.Parse(args); err != nil {
		return mode{}, err
	}
	chosen, known := map[string]mode{
		"compare": {(*bench).compare, "10k"},
		"druid":   {(*bench).druid, "200x100x1"},
		"shards":  {(*bench).shards, "10k"},
		"timings": {(*bench).timings, "10k"},
		"soak":    {(*bench).soak, "10x20x2"},
	}[b.mode]
	var err error
	switch b.shape, err = parseShape(cmp.Or(*shape, chosen.shape)); {
	case !known:
		err = fmt.Errorf("there is no mode %q", b.mode)
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case b.rounds < 1 || b.interval < 0 || b.duration <= 0:
		err = errors.New("-rounds, -interval and -duration must be above 0")
	case b.brokers != "" && (b.tls || b.hang || b.slow > 0 || b.mode == "soak"):
		err = errors.New("-tls, -hang, -slow and the soak need simulated brokers")
	}
	b.interval = cmp.Or(b.interval, b.shape.interval())
	if err == nil && b.kminion != "" && b.rounds > sweep && b.interval < 15*time.Second {
		err = fmt.Errorf("kminion keeps each scrape for 120 s, so over %d rounds at under 15 s would overstate its memory", sweep)
	}
	return chosen, err
}

func (b *bench) conditions() string {
	text := fmt.Sprintf("%s, every %s, on simulated brokers", b.shape, b.interval)
	if b.brokers != "" {
		text = strings.Replace(text, "simulated", "real", 1)
	}
	if b.tls {
		text += ", with TLS"
	}
	if b.slow > 0 {
		text += fmt.Sprintf(", one of them %s slow", b.slow)
	}
	return text
}

func (b *bench) atExit(cleanup func()) { b.cleanups = append(b.cleanups, cleanup) }

// header starts a Markdown table.
func (b *bench) header(titles ...any) {
	b.row(titles...)
	fmt.Fprintf(b.out, "|---|%s\n", strings.Repeat("--:|", len(titles)-1))
}

// row prints durations in milliseconds.
func (b *bench) row(cells ...any) {
	for _, cell := range cells {
		if d, ok := cell.(time.Duration); ok {
			cell = d.Seconds() * 1000
		}
		if f, ok := cell.(float64); ok {
			cell = fmt.Sprintf("%.1f", f)
		}
		fmt.Fprintf(b.out, "| %v ", cell)
	}
	fmt.Fprintln(b.out, "|")
}

func median[T cmp.Ordered](values []T) (middle T) {
	if len(values) > 0 {
		middle = slices.Sorted(slices.Values(values))[len(values)/2]
	}
	return middle
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
