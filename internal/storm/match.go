package storm

import (
	"maps"
	"time"
)

const (
	// commitGrace is three of the Kafka consumer's auto-commits.
	commitGrace = 15 * time.Second
	// behindBatches and aheadBatches are how many batches may pass before that grace begins. A spout commits at the
	// start of a later batch, and runs ahead by as many as it has pending.
	behindBatches, aheadBatches = 3, 20
	// leadGrace is how long a group may go on moving ahead of a spout that finishes no batch.
	leadGrace = 45 * time.Second
)

// offsets are the positions on one topic, by partition. They are replaced, never changed.
type offsets map[int32]int64

// sighting is the last read of a group or a spout on one topic.
type sighting struct {
	offsets offsets
	at      time.Time
	// batches counts those that the spout was seen to finish. The last of them finished after ranAt.
	batches int64
	ranAt   time.Time
}

// match weighs whether a group's commits on a topic are only a Trident spout's auto-commits. Nothing in either says
// so, but such commits follow the spout's batches within seconds and cannot go on without it.
type match struct {
	behind, ahead chase
	// equal: they are at the same offsets now. inStep: they were, or each has caught up with the other as the spout ran.
	equal, inStep bool
	// apart is final, so that a group which is sometimes near the spout does not come and go.
	apart bool

	// The rest covers the time since the spout last finished a batch.
	batches   int64
	last      offsets
	leadSince time.Time
	replaying bool
}

func (m *match) holds() bool { return m.inStep && !m.apart }

func (m *match) update(group, spout *sighting) {
	if m.apart {
		return
	}
	m.equal = maps.Equal(group.offsets, spout.offsets)
	m.apart = m.behind.lost(spout, group, spout, behindBatches) || m.ahead.lost(group, spout, spout, aheadBatches) || m.outruns(group, spout)
	m.inStep = m.inStep || m.equal || m.behind.caught && m.ahead.caught
}

// outruns reports whether the group goes on while the spout stands.
func (m *match) outruns(group, spout *sighting) bool {
	last := m.last
	if m.last = group.offsets; m.batches != spout.batches {
		m.batches, m.leadSince, m.replaying = spout.batches, time.Time{}, false
		return false
	}
	leads := false
	for partition, offset := range group.offsets {
		before, known := last[partition]
		leads = leads || known && offset > max(before, spout.offsets[partition])
		// A transactional spout that replays a failed batch commits what it fetches, and comes back to the batch's start.
		m.replaying = m.replaying || offset < before && offset == spout.offsets[partition]
	}
	if !leads || m.replaying {
		return false
	}
	if m.leadSince.IsZero() {
		m.leadSince = group.at
	}
	due := m.leadSince.Add(leadGrace)
	return group.at.After(due) && spout.at.After(due)
}

// chase waits for a follower to reach where a leader was. Its clock runs only while the spout does: a topology that
// died between two commits leaves them apart for ever.
type chase struct {
	target  offsets
	batches int64
	due     time.Time
	caught  bool
}

func (c *chase) lost(leader, follower, spout *sighting, allowed int64) bool {
	if c.reached(leader, follower) {
		c.caught = c.caught || c.target != nil && spout.batches > c.batches
		c.target, c.batches, c.due = leader.offsets, spout.batches, time.Time{}
		return false
	}
	if c.due.IsZero() {
		if spout.batches >= c.batches+allowed {
			c.due = spout.at.Add(commitGrace)
		}
		return false
	}
	return spout.ranAt.After(c.due) && follower.at.After(c.due)
}

func (c *chase) reached(leader, follower *sighting) bool {
	for partition, target := range c.target {
		// A leader that was deployed anew may have moved back.
		if follower.offsets[partition] < min(target, leader.offsets[partition]) {
			return false
		}
	}
	return true
}
