package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// sweep is the number of rounds over which lag-exporter spreads metadata and log starts. It is also the number of
	// scrapes, 15 s apart, that kminion keeps.
	sweep = 8
	// warmUpGap is the most that lag-exporter leaves between its first three rounds.
	warmUpGap = 3 * time.Second
	// lateRounds is how many more rounds lag-exporter gets to show the last move.
	lateRounds = 5
)

// result is what is measured of one contender.
type result struct {
	contender
	*process
	err error // why a peer dropped out

	first, last           mark
	latencies, roundTimes []time.Duration
	requests              []int
	peak, mapped          float64
	series, bytes         int
	served, right         int
	// late counts the lags that were right only in a later round.
	late int
}

// mark is the CPU time used up to a scrape. For lag-exporter, its time is that of the snapshot.
type mark struct {
	at       time.Time
	cpu      time.Duration
	requests int // by all contenders
}

// rounds counts the times that the brokers were read between the marks.
func (r *result) rounds(interval time.Duration) float64 {
	elapsed := r.last.at.Sub(r.first.at)
	switch r.pace {
	case inRounds:
		return float64(max(1, elapsed.Round(interval)/interval))
	case inBackground:
		return elapsed.Seconds() / interval.Seconds()
	default:
		return float64(len(r.latencies))
	}
}

func (r *result) cpuPerRound(interval time.Duration) time.Duration {
	return time.Duration(float64(r.last.cpu-r.first.cpu) / r.rounds(interval))
}

// measure runs the contenders side by side. In each cycle the offsets move, and then each has a turn. lag-exporter's
// timer paces the cycles, and its instances start one after another, so no two work at once while a cycle fits the interval.
func (b *bench) measure(ctx context.Context, contenders []contender, requests func() int) ([]*result, error) {
	var results []*result
	for _, c := range contenders {
		p, err := b.start(ctx, c.name, c.configure)
		if err != nil {
			return nil, err
		}
		r := &result{contender: c, process: p}
		results = append(results, r)
		if c.pace == inRounds {
			if _, err := b.nextSnapshot(ctx, r, time.Time{}); err != nil {
				return nil, err
			}
		}
	}
	if err := sleep(ctx, 2*min(b.interval, warmUpGap)); err != nil {
		return nil, err
	}
	// Cycles -1 and 0 warm up. Peers join at 0.
	for cycle := -1; cycle <= b.rounds; cycle++ {
		if err := b.load.move(ctx); err != nil {
			return nil, err
		}
		for _, r := range results {
			if r.err != nil || cycle < 0 && r.pace != inRounds {
				continue
			}
			if r.err = b.turn(ctx, r, cycle, requests); r.err != nil && r.pace == inRounds {
				return nil, r.err
			} else if r.err != nil {
				r.stop()
			}
		}
	}
	return results, ctx.Err()
}

func (b *bench) turn(ctx context.Context, r *result, cycle int, requests func() int) (err error) {
	before, final := requests(), cycle == b.rounds
	// The last scrape is checked, so what it shows must have been read after the last move.
	var readAfter time.Time
	if final {
		readAfter = b.load.moved
	}
	var s scrape
	switch r.pace {
	case inRounds:
		s, err = b.nextSnapshot(ctx, r, readAfter)
	case inBackground:
		err = sleep(ctx, time.Until(readAfter.Add(b.interval*5/4)))
		fallthrough
	case inScrape:
		if err == nil {
			s, err = r.scrape(ctx)
		}
	}
	if err != nil {
		return cmp.Or(r.alive(), err)
	}
	ended, took := s.round()
	if r.last.at = ended; r.pace != inRounds {
		r.last.at = time.Now()
	}
	r.last.requests = requests()
	if r.last.cpu, err = r.cpu(); err != nil || cycle <= 0 {
		r.first = r.last
		return err
	}
	r.latencies, r.roundTimes, r.requests = append(r.latencies, s.latency), append(r.roundTimes, took), append(r.requests, r.last.requests-before)
	if !final {
		return nil
	}
	r.served, r.right = b.load.check(s, r.names)
	for range s.samples() {
		r.series++
	}
	held, err := r.usage()
	r.peak, r.mapped, r.bytes = held.peak, held.mapped, s.bytes
	// A round that ends before its reads do rightly carries the older pairs.
	inTime := r.right
	for i := 0; i < lateRounds && err == nil && r.pace == inRounds && r.right < b.shape.size(); i++ {
		if s, err = b.nextSnapshot(ctx, r, ended); err == nil {
			ended, _ = s.round()
			r.served, r.right = b.load.check(s, r.names)
		}
	}
	r.late = r.right - inTime
	return err
}

// nextSnapshot is the first scrape of a new snapshot whose round began after a given time. A scrape that comes too early
// counts against lag-exporter's CPU time, so it waits until the round is due and the process is idle again.
func (b *bench) nextSnapshot(ctx context.Context, r *result, after time.Time) (s scrape, err error) {
	due := r.last.at.Add(b.interval)
	err = r.await(ctx, "finish a round", 0, func() (bool, error) {
		if err := cmp.Or(sleep(ctx, time.Until(due)), r.settle(ctx, b.interval/2)); err != nil {
			return false, err
		}
		if s, err = r.scrape(ctx); err != nil {
			return false, err
		}
		ended, took := s.round()
		if due = time.Now().Add(b.interval / 20); took == 0 || !ended.After(r.last.at) {
			return false, nil
		}
		due = ended.Add(b.interval)
		return ended.Add(-took).After(after), nil
	})
	return s, err
}

// verdict fails unless lag-exporter served every lag, right, and no other.
func (b *bench) verdict(results []*result) (err error) {
	for _, r := range results {
		if size := b.shape.size(); r.pace == inRounds && (r.right != size || r.served != size) {
			err = errors.Join(err, fmt.Errorf("%s served %d lags, %d of them right, and not %d", r.process.name, r.served, r.right, size))
		}
	}
	return err
}
