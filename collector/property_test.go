package collector_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// TestRulesHoldUnderAnyInterleaving gives every call a random delay or failure. Ends grow by one record a millisecond and
// each consumer stays a known distance behind, so a reading's numbers show when each half was taken.
func TestRulesHoldUnderAnyInterleaving(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inBubble(t, func(w *world) { newChaos(w, seed).run() })
		})
	}
}

const (
	chaosPartitions = 6
	chaosGroups     = 8
	chaosMaxAge     = 2 * time.Minute
)

type chaos struct {
	*world
	random   *rand.Rand
	interval time.Duration
	began    time.Time
	// deposedUntil keeps old ends far enough apart that no second one confirms the first.
	deposedUntil time.Time
}

func newChaos(w *world, seed uint64) *chaos {
	intervals := []time.Duration{200 * time.Millisecond, time.Second, 15 * time.Second}
	return &chaos{world: w, random: rand.New(rand.NewPCG(seed, 1)), interval: intervals[seed%3], began: time.Now()}
}

func (c *chaos) endAt(t time.Time) int64 { return 1_000_000 + t.Sub(c.began).Milliseconds() }

func (c *chaos) fault() fault {
	delays := []time.Duration{0, 0, 20 * time.Millisecond, 900 * time.Millisecond, 3 * time.Second, 8 * time.Second, forever}
	f := fault{delay: time.Duration(c.random.Float64() * float64(delays[c.random.IntN(len(delays))]))}
	if c.random.IntN(5) == 0 {
		f.err = errDown
	}
	return f
}

// chaosCluster has a log start that follows just behind the slowest consumer, and at times answers with an old end.
type chaosCluster struct {
	cluster
	*chaos
}

func (c chaosCluster) Upstream() snapshot.UpstreamID { return c.cluster.Upstream() }

func (c chaosCluster) Offsets(ctx context.Context, queries []collector.Query, answer func([]collector.Answer)) {
	c.cluster.Offsets(ctx, queries, func(answers []collector.Answer) {
		c.chaos.mu.Lock()
		for i := range answers {
			switch q := queries[answers[i].Query]; {
			case q.At == collector.AtStart:
				answers[i].Offset = c.endAt(time.Now()) - chaosGroups
			case q.At == collector.AtEnd && q.Partition%3 != 0 && time.Now().After(c.deposedUntil) && c.random.IntN(9) == 0:
				answers[i].Offset, c.deposedUntil = 5, time.Now().Add(forever)
			}
		}
		c.chaos.mu.Unlock()
		answer(answers)
	})
}

// addGroup makes group n, which is n records behind. Group 0 and broker 0 never fail.
func (c *chaos) addGroup(n int) {
	name := fmt.Sprint(n)
	c.consumer(name).Stream = chaosCluster{cluster{c.world}, c}
	c.target(name, name).report = func() collector.Report {
		offsets := make([]int64, chaosPartitions)
		for i := range offsets {
			offsets[i] = c.endAt(time.Now()) - int64(n)
		}
		offsets[chaosPartitions-1] = -1
		return collector.Report{Positions: positions("t", nil, offsets...), Complete: true}
	}
}

// oneAtATime fails the test if a target is asked while it is still answering.
type oneAtATime struct {
	*world
	inFlight *[chaosGroups]atomic.Int32
}

func (s oneAtATime) Discover(ctx context.Context) (collector.Listing, error) {
	listing, err := s.world.Discover(ctx)
	for _, k := range listing.Consumers {
		read, count := k.Targets[0].Read, &s.inFlight[k.Name[0]-'0']
		k.Targets[0].Read = func(ctx context.Context) (collector.Report, error) {
			defer count.Add(-1)
			if count.Add(1) > 1 {
				s.t.Errorf("rule 4: two requests in flight to %s", k.Name)
			}
			return read(ctx)
		}
	}
	return listing, err
}

func (c *chaos) run() {
	c.busyTopic(chaosPartitions)
	for n := range chaosGroups {
		c.addGroup(n)
	}
	c.source = oneAtATime{c.world, new([chaosGroups]atomic.Int32)}
	c.start(func(o *collector.Options) { o.Interval, o.MaxAge = c.interval, chaosMaxAge })
	c.rounds(3)

	published := map[*snapshot.Snapshot]string{}
	mayBeGone := false
	for round := range 80 {
		// Faults last for some rounds, so that readings go stale and are withdrawn.
		for _, f := range c.faults() {
			if c.random.IntN(8) == 0 {
				*f = c.fault()
			}
		}
		if c.partialListing = round < 60 || c.random.IntN(2) == 0; round == 30 {
			delete(c.consumers, fmt.Sprint(chaosGroups-1))
		}
		mayBeGone = mayBeGone || !c.partialListing
		snap := c.rounds(1)
		c.check(snap, mayBeGone)
		published[snap] = fmt.Sprint(*snap)
	}
	for snap, text := range published {
		if fmt.Sprint(*snap) != text {
			c.t.Errorf("rule 3: snapshot %d changed after it was published", snap.Round)
		}
	}

	for _, f := range c.faults() {
		*f = fault{}
	}
	c.partialListing, c.deposedUntil = false, time.Now().Add(forever)
	healed := c.rounds(int(12*time.Second/c.interval) + 3)
	want(c.world, "consumers once healed", len(healed.Consumers), chaosGroups-1)
	for _, k := range healed.Consumers {
		want(c.world, "states once healed", states(k.Topics[0]), [3]int{chaosPartitions - 1, 0, 1})
	}
}

func (c *chaos) faults() []*fault {
	all := []*fault{&c.brokers[1], &c.brokers[2], &c.metadata, &c.listing}
	for n := 1; n < chaosGroups; n++ {
		if k := c.consumers[fmt.Sprint(n)]; k != nil {
			all = append(all, &k.targets[0].fault)
		}
	}
	return all
}

func (c *chaos) check(snap *snapshot.Snapshot, mayBeGone bool) {
	w := c.world
	between(w, "rule 4: round", snap.RoundDuration, 0, 2*time.Second)
	if !mayBeGone {
		want(w, "rule 7: consumers", len(snap.Consumers), chaosGroups)
	}
	for n, k := range snap.Consumers {
		topic := k.Topics[0]
		want(w, "rule 7: consumer", k.Name, fmt.Sprint(n))
		want(w, "rule 6: rows", topic.Fresh+topic.Stale+topic.Unknown, chaosPartitions)
		want(w, "rule 6: no position", topic.Partitions[chaosPartitions-1].State, snapshot.Unknown)
		want(w, "rule 5: ahead and lost", topic.Ahead+topic.Lost, 0)
		want(w, "rule 5: anomalies", topic.Anomalies, anomalies{})
		var known int64
		for _, p := range topic.Partitions[:chaosPartitions-1] {
			at := p.PositionAt.Time()
			want(w, "rule 2: position and its time", p.Position, c.endAt(at)-int64(n))
			between(w, "rules 1 and 4: when the end was asked for", p.End, c.endAt(at), c.endAt(at.Add(time.Second)))
			between(w, "rule 4: when the end came", p.EndAt.Time().Sub(at), 0, 5*time.Second)
			state := snapshot.Fresh
			if age := snap.At.Sub(at); age > chaosMaxAge {
				state = snapshot.Unknown
			} else if age > max(3*c.interval, 3*time.Second) {
				state = snapshot.Stale
			}
			want(w, "rule 2: state", p.State, state)
			if state != snapshot.Unknown {
				known += p.Lag()
			}
			if n == 0 && p.Leader == 0 {
				between(w, "rule 4: age of a healthy reading", snap.At.Sub(at), 0, snap.RoundDuration)
			}
		}
		want(w, "rule 6: total", topic.Lag, known)
	}
}
