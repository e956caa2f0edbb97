package main

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// scrapeTimeout is Prometheus's default.
const scrapeTimeout = 10 * time.Second

func (b *bench) compare(ctx context.Context) error {
	requests := func() int { return 0 }
	if fake := b.load.fake; fake != nil {
		requests = func() int { return fake.Requests() }
	}
	results, err := b.measure(ctx, b.contenders(), requests)
	if err != nil {
		return err
	}
	b.printResults(results, "Broker requests")
	b.printRatios(results)
	if b.hang {
		if err := b.hangBroker(ctx, results); err != nil {
			return err
		}
	}
	return b.verdict(results)
}

func (b *bench) printResults(results []*result, requestsTitle string) {
	b.header("Exporter", "CPU ms", "Peak MiB", "Of it mapped", "Scrape ms", "Round ms", "Series", "Gzip KiB", requestsTitle, "Right lags", "Rounds")
	for _, r := range results {
		if r.err != nil {
			b.row(r.process.name, fmt.Sprintf("failed: %q", r.err))
			continue
		}
		var round, requests any = "", ""
		if r.pace == inRounds {
			round = median(r.roundTimes)
		}
		if r.pace != inBackground && median(r.requests) > 0 {
			requests = median(r.requests)
		}
		right := fmt.Sprintf("%d of %d", r.right, b.shape.size())
		if r.late > 0 {
			right += fmt.Sprintf(", %d late", r.late)
		}
		b.row(r.process.name, r.cpuPerRound(b.interval), r.peak, r.mapped, median(r.latencies), round, r.series, r.bytes>>10, requests,
			right, r.rounds(b.interval))
	}
	fmt.Fprintf(b.out, "\nCPU is the mean for a round and its scrape; other times and requests are medians. Each exporter was scraped %d times after "+
		"a warm-up, which for a peer is one scrape: kminion keeps each for 120 s, which is %d at an interval of 15 s.\n\n", b.rounds, sweep)
	if slices.ContainsFunc(results, func(r *result) bool {
		return r.pace == inRounds && (r.rounds(b.interval) > float64(b.rounds) || slices.Max(r.roundTimes) > b.interval)
	}) {
		fmt.Fprint(b.out, "**The turns did not always fit the interval, so they overlapped and requests may be misattributed. Raise -interval.**\n\n")
	}
}

func (b *bench) printRatios(results []*result) {
	byName := map[string]*result{}
	var quickest *result
	for _, r := range results {
		if r.err != nil {
			continue
		}
		byName[r.process.name] = r
		if r.pace != inRounds && (quickest == nil || median(r.latencies) < median(quickest.latencies)) {
			quickest = r
		}
	}
	if quickest == nil {
		return
	}
	b.header("Measure", "Of", "Against", "Ratio")
	ratio := func(measure string, ours, peer *result, of func(*result) float64) {
		if peer != nil {
			b.row(measure, ours.process.name, peer.process.name, fmt.Sprintf("%.3f (1/%.1f)", of(ours)/of(peer), of(peer)/of(ours)))
		}
	}
	for _, pair := range [][2]string{{oursDefault, kminionDefault}, {oursLean, kminionLean}} {
		ratio("CPU", byName[pair[0]], byName[pair[1]], func(r *result) float64 { return r.cpuPerRound(b.interval).Seconds() })
		ratio("Peak memory", byName[pair[0]], byName[pair[1]], func(r *result) float64 { return r.peak })
	}
	ratio("Scrape latency", byName[oursLean], quickest, func(r *result) float64 { return median(r.latencies).Seconds() })
	fmt.Fprintln(b.out)
}

// hangBroker scrapes everyone at once, two intervals after a broker has hung.
func (b *bench) hangBroker(ctx context.Context, results []*result) error {
	b.load.fake.Hang(0)
	defer b.load.fake.Heal(0)
	if err := sleep(ctx, 2*b.interval); err != nil {
		return err
	}
	results = slices.DeleteFunc(slices.Clone(results), func(r *result) bool { return r.err != nil })
	rows := make([][]any, len(results))
	err := inParallel(ctx, len(results), func(i int) error {
		ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
		defer cancel()
		r := results[i]
		s, failure := r.scrape(ctx)
		served, _ := b.load.check(s, r.names)
		if rows[i] = []any{r.process.name, served, s.latency}; failure != nil {
			rows[i][2] = fmt.Sprintf("no answer in %s", scrapeTimeout)
		}
		return r.alive()
	})
	b.header("One broker hung", "Lag series served", "Scrape ms")
	for _, cells := range rows {
		b.row(cells...)
	}
	return err
}
