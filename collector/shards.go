package collector

import (
	"context"
	"maps"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

// shard is one consumer on one Kinesis shard. Its reading is a position, and a probe sent after that position arrived.
type shard struct {
	feed *feed
	// offer is the highest position that has come since the last batch.
	offer     *shardClaim
	offeredAt snapshot.Instant
	reading   shardClaim
	Probe
	probedAt, answeredAt snapshot.Instant
	behindSince          snapshot.Instant
	probing, slow        bool
	problem              error
	// replay dates the first record after a replay position. An earlier one serves until the next is known: it errs early.
	replay struct {
		sequence    string
		firstUnsafe time.Time
		probing     bool
	}
}

type shardClaim struct {
	ShardPosition
	read  *read
	round *round
}

func (c *Collector) claimShards(r *read, positions []ShardPosition) {
	s := r.consumer.stream
	if s.prober == nil {
		return
	}
	for _, position := range positions {
		f := c.feed(r.consumer, position.Stream)
		if f == nil || f.topic.missing {
			continue
		}
		if f.shards == nil {
			f.shards = map[string]*shard{}
		}
		sh := f.shards[position.Shard]
		if sh == nil {
			sh = &shard{feed: f}
			f.shards[position.Shard] = sh
		}
		if sh.offeredAt = r.at; !c.wantsProbe(s, sh, position, r) {
			continue
		}
		if sh.offer == nil {
			s.offers = append(s.offers, sh)
			sh.offer = &shardClaim{position, r, r.round.await(sh.slow)}
		} else if s.prober.Compare(position.Sequence, sh.offer.Sequence) >= 0 {
			sh.offer.ShardPosition, sh.offer.read = position, r
		}
	}
}

// wantsProbe paces probes, which share the ingestion's read quota, and keeps to the highest replica.
func (c *Collector) wantsProbe(s *stream, sh *shard, position ShardPosition, r *read) bool {
	if sh.probing {
		return false
	}
	if last := sh.reading.read; last != nil {
		changed := position.Sequence != sh.reading.Sequence
		higherReplica := last.target != r.target && !last.target.gone && s.prober.Compare(position.Sequence, sh.reading.Sequence) < 0
		switch {
		case higherReplica && (sh.Finished || r.at.Since(last.at) < s.prober.Period()+c.freshFor/2), sh.Finished && !changed:
			return false
		case changed && !sh.feed.topic.shards[position.Shard]:
			return true // A closed shard's last position may be reported only briefly.
		}
	}
	return r.at.Since(sh.probedAt) >= s.prober.Period()-c.Interval/4
}

func (c *Collector) probeShards(s *stream) {
	for _, sh := range s.offers {
		claim := *sh.offer
		sh.offer, sh.probing, sh.probedAt = nil, true, claim.read.at
		c.call(pairTimeout-time.Since(claim.read.at.Time()), func(ctx context.Context) func() {
			probe, err := s.prober.Probe(ctx, claim.ShardPosition)
			arrived := snapshot.At(time.Now())
			return func() {
				claim.round.done()
				sh.probing, sh.problem, sh.slow = false, err, c.isSlow(arrived.Since(claim.read.at), err)
				if err != nil {
					s.upstream.failed(err, sh.feed.consumer.Name)
					return
				}
				sh.replace(claim, probe, arrived)
				c.dateReplay(s, sh)
			}
		})
	}
	s.offers = nil
}

// dateReplay probes each replay position once.
func (c *Collector) dateReplay(s *stream, sh *shard) {
	at := sh.reading.ShardPosition
	if at.Replay == "" || at.Replay == at.Sequence || at.Replay == sh.replay.sequence || sh.replay.probing || sh.Finished {
		return
	}
	at.Sequence, at.Unread, sh.replay.probing = at.Replay, false, true
	c.call(pairTimeout, func(ctx context.Context) func() {
		probe, err := s.prober.Probe(ctx, at)
		return func() {
			sh.replay.probing = false
			if s.upstream.failed(err, sh.feed.consumer.Name); err == nil && !probe.FirstUnread.IsZero() {
				sh.replay.sequence, sh.replay.firstUnsafe = at.Sequence, probe.FirstUnread
			}
		}
	})
}

func (sh *shard) replace(claim shardClaim, probe Probe, arrived snapshot.Instant) {
	if probe.FirstUnread.IsZero() {
		sh.behindSince = 0
	} else if sh.behindSince == 0 || claim.Sequence != sh.reading.Sequence {
		sh.behindSince = claim.read.at
	}
	sh.reading, sh.Probe, sh.answeredAt = claim, probe, arrived
}

// viewShards has a row for each open shard, and for each closed one that the consumer is known not to have finished.
func (c *Collector) viewShards(f *feed, now snapshot.Instant) []snapshot.Partition {
	period := f.consumer.stream.prober.Period()
	rows := map[string]*shard{}
	for id, open := range f.topic.shards {
		if open {
			rows[id] = &shard{}
		}
	}
	for id, sh := range f.shards {
		if _, listed := f.topic.shards[id]; !listed && f.topic.shards != nil && now.Since(sh.offeredAt) > c.freshFor+period {
			delete(f.shards, id)
		} else if rows[id] = sh; sh.Finished {
			delete(rows, id)
		}
	}
	var views []snapshot.Partition
	for i, id := range slices.Sorted(maps.Keys(rows)) {
		view := c.viewShard(f, rows[id], period, now)
		view.ID, view.Rare.Shard = int32(i), &snapshot.Shard{ID: id, Sequence: rows[id].reading.Sequence}
		views = append(views, view)
	}
	return views
}

func (c *Collector) viewShard(f *feed, sh *shard, period time.Duration, now snapshot.Instant) snapshot.Partition {
	const no = snapshot.NoOffset
	view := snapshot.Partition{
		Reading: snapshot.Reading{Position: no, Replay: no, Start: no, End: no, EndAt: sh.answeredAt},
		Leader:  -1, Holder: sh.reading.Holder, Rare: &snapshot.Rare{Problem: sh.problem},
		LagSeconds: snapshot.Absent, Stalled: snapshot.Absent, Headroom: snapshot.Absent,
	}
	from, otherwise := (*target)(nil), snapshot.ErrNoPosition
	if last := sh.reading.read; last != nil {
		view.PositionAt, from, otherwise = last.at, last.target, errNoReader
	}
	view.State = c.state(f, view.PositionAt, now, period+periodOf(view.Holder))
	if view.State != snapshot.Fresh && view.Rare.Problem == nil {
		view.Rare.Problem = f.problem(from, otherwise)
	}
	if view.State == snapshot.Unknown {
		return view
	}
	exposure := snapshot.Exposure{Dated: true}
	var stalled time.Duration
	if view.LagSeconds = 0; !sh.FirstUnread.IsZero() {
		came := snapshot.At(sh.FirstUnread)
		view.LagSeconds = snapshot.SecondsOf(sh.answeredAt.Since(came))
		stalled, exposure.Waited = view.PositionAt.Since(sh.behindSince), now.Since(came)+c.servedFor()
	}
	if view.State == snapshot.Fresh {
		view.Stalled = snapshot.SecondsOf(stalled)
	}
	replayKnown := sh.reading.Replay == sh.reading.Sequence
	if !replayKnown && sh.reading.Replay != "" && sh.replay.sequence != "" {
		replayKnown, exposure.Waited = true, max(exposure.Waited, now.Since(snapshot.At(sh.replay.firstUnsafe))+c.servedFor())
	}
	var complete bool
	if view.Headroom, complete = f.topic.retention.Headroom(exposure, snapshot.Turnover{}); !complete || !replayKnown {
		view.Marks |= snapshot.HeadroomUnknown
	}
	return view
}
