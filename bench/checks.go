package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// awaitLags scrapes the processes until they serve every lag between them, right.
func (b *bench) awaitLags(ctx context.Context, processes ...*process) (scrapes []scrape, err error) {
	scrapes = make([]scrape, len(processes))
	return scrapes, processes[0].await(ctx, "serve every lag", b.interval/100, func() (bool, error) {
		total := 0
		for i, p := range processes {
			if scrapes[i], err = p.scrape(ctx); err != nil {
				return false, cmp.Or(p.alive(), err)
			}
			_, right := b.load.check(scrapes[i], ourNames())
			total += right
		}
		return total >= b.shape.size(), nil
	})
}

// shards shows that four shards serve the series of one exporter, each once.
func (b *bench) shards(ctx context.Context) error {
	const count = 4
	whole, err := b.startOurs(ctx, "unsharded", b.kafkaEnv()...)
	if err != nil {
		return err
	}
	var parts []*process
	for shard := range count {
		p, err := b.startOurs(ctx, fmt.Sprint("shard ", shard), b.kafkaEnv("LAG_SHARD="+strconv.Itoa(shard), "LAG_SHARDS="+strconv.Itoa(count))...)
		if err != nil {
			return err
		}
		parts = append(parts, p)
	}
	// Series such as lag in seconds appear over the first rounds, so the two sides agree only once both have them.
	var one, many []scrape
	err = whole.await(ctx, "serve the same series as its shards", b.interval, func() (bool, error) {
		var oneErr, manyErr error
		one, oneErr = b.awaitLags(ctx, whole)
		many, manyErr = b.awaitLags(ctx, parts...)
		return maps.Equal(countSeries(one...), countSeries(many...)), errors.Join(oneErr, manyErr)
	})
	if err != nil {
		return err
	}
	b.header("Exporter", "Consumers' series", "Peak MiB")
	scrapes := append(one, many...)
	for i, p := range append([]*process{whole}, parts...) {
		held, err := p.usage()
		if err != nil {
			return err
		}
		b.row(p.name, len(countSeries(scrapes[i])), held.peak)
	}
	for series, times := range countSeries(many...) {
		if times != 1 {
			return fmt.Errorf("%s is served %d times", series, times)
		}
	}
	fmt.Fprintln(b.out, "\nThe shards serve the same series as one exporter, each once, and every lag is right.")
	return nil
}

// countSeries leaves out the series about the exporter itself.
func countSeries(scrapes ...scrape) map[string]int {
	counts := map[string]int{}
	for _, s := range scrapes {
		for series := range s.samples() {
			if strings.HasPrefix(series, "stream_") {
				counts[series]++
			}
		}
	}
	return counts
}

// timings times what a person waits for, once each.
func (b *bench) timings(ctx context.Context) error {
	began := time.Now()
	p, err := b.startOurs(ctx, oursDefault, b.kafkaEnv()...)
	if err != nil {
		return err
	}
	b.header("Step", "ms", "Bytes", "Outcome")
	b.row("start, until it listens", time.Since(began), "", "")
	if _, err := b.awaitLags(ctx, p); err != nil {
		return err
	}
	b.row("start, until every lag is served", time.Since(began), "", "")
	var failures error
	for _, path := range []string{"/metrics", "/", "/api/v1/snapshot"} {
		if err := p.settle(ctx, b.interval); err != nil {
			return err
		}
		s, err := p.get(ctx, path)
		failures = errors.Join(failures, err)
		b.row("GET "+path, s.latency, s.bytes, outcome(err))
	}
	p.stop()
	for _, line := range []string{"status", "status --json", "doctor", "preflight --outage 2h"} {
		ctx, cancel := context.WithTimeout(ctx, patience)
		command := exec.CommandContext(ctx, b.exporter, strings.Fields(line)...)
		command.Env = b.kafkaEnv()
		began := time.Now()
		text, err := command.CombinedOutput()
		cancel()
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w\n%.500s", line, err, text))
		}
		b.row(line, time.Since(began), len(text), outcome(err))
	}
	return failures
}

func outcome(err error) string {
	if err != nil {
		return err.Error()
	}
	return "ok"
}
