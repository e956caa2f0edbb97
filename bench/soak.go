package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"lag-exporter/internal/sim/fakedruid"
)

const (
	scrapers = 10
	// visitors is how many short-lived groups, and as many supervisors, exist at a time.
	visitors = 5
	// A fault begins every faultPeriod steps and lasts for faultLength. A step is an interval.
	faultPeriod, faultLength = 6, 3
	soakRows                 = 10
)

// soak runs one exporter through churn and faults, and fails if it exits, misses a scrape or grows.
func (b *bench) soak(ctx context.Context) error {
	cluster, err := b.startDruid()
	if err != nil {
		return err
	}
	for c := range b.shape.topics {
		b.load.submit(cluster, fmt.Sprint("ingest-", c), c)
	}
	p, err := b.startOurs(ctx, oursDefault, b.kafkaEnv("LAG_DRUID_URL="+cluster.URL)...)
	if err != nil {
		return err
	}
	steps := int(b.duration / b.interval)
	group, running := errgroup.WithContext(ctx)
	everyStep := func(do func(step int) error) {
		group.Go(func() error {
			for step, began := 0, time.Now(); step < steps && time.Since(began) < b.duration; step++ {
				if err := errors.Join(do(step), sleep(running, time.Until(began.Add(time.Duration(step+1)*b.interval)))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	var scrapes atomic.Int64
	for range scrapers {
		everyStep(func(int) error {
			scrapes.Add(1)
			_, err := p.scrape(running)
			return err
		})
	}
	var history []usage
	everyStep(func(int) error {
		held, err := p.usage()
		history = append(history, held)
		return err
	})
	everyStep(b.churn(running, cluster))
	everyStep(b.faults(cluster))
	err = group.Wait()
	err = cmp.Or(p.alive(), err)
	flat := b.judge(history)
	if err != nil {
		return err
	}
	cpu, err := p.cpu()
	fmt.Fprintf(b.out, "\nAll %d scrapes were answered. The exporter used %s of CPU.\n", scrapes.Load(), cpu.Round(time.Millisecond))
	return errors.Join(err, flat)
}

// churn moves the offsets, and replaces a group and a supervisor with ones of a new name.
func (b *bench) churn(ctx context.Context, cluster *fakedruid.Cluster) func(int) error {
	l := b.load
	var supervisors [visitors]*fakedruid.Supervisor
	name := func(step int) string { return fmt.Sprint("visitor-", step) }
	return func(step int) error {
		if step >= visitors {
			supervisors[step%visitors].Terminate()
			if err := l.fake.DeleteGroup(name(step - visitors)); err != nil {
				return err
			}
		}
		supervisors[step%visitors] = l.submit(cluster, name(step), step)
		return errors.Join(l.commit(ctx, name(step), step), l.move(ctx))
	}
}

// faults begins and ends each kind in turn.
func (b *bench) faults(cluster *fakedruid.Cluster) func(int) error {
	l := b.load
	victim := l.submit(cluster, "victim", 0)
	var broker int32
	var task *fakedruid.Task
	heal := func() { l.fake.Heal(broker) }
	kinds := []struct{ begin, end func() }{
		{func() { l.fake.Hang(broker) }, heal},
		{func() { task.SetFrozen(true) }, func() { task.SetFrozen(false) }},
		{func() { l.fake.Stop(broker) }, heal},
		{func() { task.Rollover() }, func() { task.Finish() }},
		{func() { l.fake.Slow(broker, b.interval/4) }, heal},
		{func() { cluster.SetDown(cluster.URL, true) }, func() { cluster.SetDown(cluster.URL, false) }},
		{func() { task.Rollover() }, func() { task.Fail(fakedruid.Killed) }},
	}
	return func(step int) error {
		turn := step / faultPeriod
		switch step % faultPeriod {
		case faultPeriod - faultLength - 1:
			broker, task = int32(turn%len(l.fake.Addresses())), victim.Tasks()[0]
			kinds[turn%len(kinds)].begin()
		case faultPeriod - 1:
			kinds[turn%len(kinds)].end()
		}
		return nil
	}
}

// judge prints medians over time, and compares the last third with the middle one. The first third is for warming up.
func (b *bench) judge(history []usage) (err error) {
	if len(history) < 3 {
		return errors.New("the soak was too short to judge")
	}
	measures := []struct {
		name  string
		slack float64 // the growth that still counts as flat, beside 5%
		of    func(usage) float64
	}{
		{"Resident MiB", 1, func(u usage) float64 { return u.resident }},
		{"Threads", 2, func(u usage) float64 { return u.threads }},
		{"Descriptors", 3, func(u usage) float64 { return u.descriptors }},
	}
	typical := func(span []usage, of func(usage) float64) float64 {
		values := make([]float64, len(span))
		for i, u := range span {
			values[i] = of(u)
		}
		return median(values)
	}
	b.header("Until", measures[0].name, measures[1].name, measures[2].name)
	steps := 0
	for span := range slices.Chunk(history, (len(history)+soakRows-1)/soakRows) {
		steps += len(span)
		cells := []any{(time.Duration(steps) * b.interval).String()}
		for _, m := range measures {
			cells = append(cells, typical(span, m.of))
		}
		b.row(cells...)
	}
	fmt.Fprintln(b.out)
	b.header("Median", "Middle third", "Last third", "Limit", "Flat")
	third := len(history) / 3
	for _, m := range measures {
		middle, last := typical(history[third:2*third], m.of), typical(history[2*third:], m.of)
		limit := middle*1.05 + m.slack
		b.row(m.name, middle, last, limit, last <= limit)
		if last > limit {
			err = errors.Join(err, fmt.Errorf("%s grew from %.1f to %.1f", m.name, middle, last))
		}
	}
	return err
}
