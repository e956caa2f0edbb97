package storm

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"lag-exporter/collector"
	"lag-exporter/internal/config"
)

// unreadGrace is how long a spout that cannot be read still stands for a group that was only seen to match it.
const unreadGrace = time.Minute

// duplicates finds the groups of one Kafka cluster that are only the auto-commits of Trident spouts. Such a group is
// hidden only while a spout shows what it would. All methods do nothing on nil.
type duplicates struct {
	byHand    config.Pairs
	automatic bool
	scope     collector.Scope
	log       *slog.Logger

	mu     sync.Mutex
	spouts map[string]*tridentSpout
	groups map[string]*candidate
	topics map[string]*sharedTopic
	// mapped has the spouts that byHand gives each group.
	mapped map[string][]string
}

type tridentSpout struct {
	topics         []string
	batch, batches int64
	readAt, ranAt  time.Time
	unreadSince    time.Time
}

// candidate is a group that has been read.
type candidate struct {
	// topics are empty while it cannot be a duplicate.
	topics []string
	// hadMembers is final: a spout assigns itself partitions, and never joins its group.
	hadMembers bool
	hiddenBy   string
}

// sharedTopic holds the spouts and candidate groups on one topic.
type sharedTopic struct {
	spouts map[string]*sighting
	groups map[string]*follower
}

// follower is a group on one topic, with a match for each spout there.
type follower struct {
	sighting
	matches map[string]*match
}

func newDuplicates(cfg config.Storm, scope collector.Scope, log *slog.Logger) *duplicates {
	d := &duplicates{
		byHand: cfg.TridentGroups, automatic: bool(cfg.FindDuplicates), scope: scope, log: log,
		spouts: map[string]*tridentSpout{}, groups: map[string]*candidate{}, topics: map[string]*sharedTopic{}, mapped: map[string][]string{},
	}
	for _, spout := range slices.Sorted(maps.Keys(d.byHand)) {
		d.mapped[d.byHand[spout]] = append(d.mapped[d.byHand[spout]], spout)
	}
	return d
}

// of names the spout that stands for a group, or is empty.
func (d *duplicates) of(group string) string {
	if d == nil {
		return ""
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, spout := range d.mapped[group] {
		if d.spouts[spout] != nil {
			return spout
		}
	}
	c := d.groups[group]
	if c == nil {
		return ""
	}
	// Spouts may share a group id, so each topic may have another.
	var spout string
	for _, topic := range c.topics {
		if spout = d.standIn(d.topics[topic], group, c.hiddenBy != ""); spout == "" {
			break
		}
	}
	if spout != "" && c.hiddenBy == "" {
		d.log.Info("hiding a group that moves in step with a Trident spout", "group", group, "spout", spout)
	} else if spout == "" && c.hiddenBy != "" {
		d.log.Info("showing a group again, as a Trident spout no longer stands for it", "group", group, "spout", c.hiddenBy)
	}
	c.hiddenBy = spout
	return spout
}

// standIn is a spout that the group matches on one topic. A spout has one group, so while more groups could be theirs
// than there are such spouts, no further one is hidden.
func (d *duplicates) standIn(topic *sharedTopic, group string, hidden bool) string {
	var spouts []string
	equal := true
	for name, m := range topic.groups[group].matches {
		if since := d.spouts[name].unreadSince; m.holds() && (since.IsZero() || time.Since(since) < unreadGrace) {
			spouts, equal = append(spouts, name), equal && m.equal
		}
	}
	if len(spouts) == 0 {
		return ""
	}
	if !hidden {
		rivals := 0
		for _, other := range topic.groups {
			// Only the same offsets outweigh a group that is not judged yet.
			if slices.ContainsFunc(spouts, func(name string) bool { m := other.matches[name]; return m.holds() || !m.apart && !equal }) {
				if rivals++; rivals > len(spouts) {
					return ""
				}
			}
		}
	}
	return slices.Min(spouts)
}

func (d *duplicates) groupRead(name string, report collector.Report) {
	if d == nil || !d.automatic || d.mapped[name] != nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	c, known := d.groups[name]
	if !known {
		c = &candidate{}
		d.groups[name] = c
	}
	c.hadMembers = c.hadMembers || report.Assigned != nil
	var topics map[string]offsets
	// The first read is kept even on topics with no spout, as it may come just before the spouts' own.
	if !c.hadMembers && (!known || d.allOnSpoutTopics(report.Positions)) &&
		!slices.ContainsFunc(report.Positions, func(p collector.Position) bool { return p.Metadata != "" }) {
		topics = d.byTopic(report.Positions)
	}
	d.moveGroup(name, c, topics)
}

func (d *duplicates) allOnSpoutTopics(positions []collector.Position) bool {
	return !slices.ContainsFunc(positions, func(p collector.Position) bool {
		topic := d.topics[p.Topic]
		return (topic == nil || len(topic.spouts) == 0) && d.scope.Topic(p.Topic)
	})
}

func (d *duplicates) moveGroup(name string, c *candidate, topics map[string]offsets) {
	for _, old := range c.topics {
		if topics[old] == nil {
			delete(d.topics[old].groups, name)
			d.dropIfEmpty(old)
		}
	}
	c.topics = slices.Sorted(maps.Keys(topics))
	for topicName, now := range topics {
		topic := d.topic(topicName)
		f := topic.groups[name]
		if f == nil {
			f = &follower{matches: map[string]*match{}}
			topic.groups[name] = f
		}
		f.sighting = sighting{offsets: now, at: time.Now()}
		for spout, seen := range topic.spouts {
			f.compare(spout, seen)
		}
	}
}

func (d *duplicates) spoutRead(name string, batch int64, positions []collector.Position) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.spouts[name]
	if s == nil {
		s = &tridentSpout{batch: batch}
		d.spouts[name] = s
	}
	if batch != s.batch {
		s.batches += max(batch-s.batch, 1) // Its ids start again if its nodes are deleted.
		s.batch, s.ranAt = batch, s.readAt
	}
	s.readAt, s.unreadSince = time.Now(), time.Time{}
	if _, settled := d.byHand[name]; d.automatic && !settled {
		d.moveSpout(name, s, d.byTopic(positions))
	}
}

func (d *duplicates) moveSpout(name string, s *tridentSpout, topics map[string]offsets) {
	for _, old := range s.topics {
		if topics[old] == nil {
			for _, f := range d.topics[old].groups {
				delete(f.matches, name)
			}
			delete(d.topics[old].spouts, name)
			d.dropIfEmpty(old)
		}
	}
	s.topics = slices.Collect(maps.Keys(topics))
	for topicName, now := range topics {
		topic, seen := d.topic(topicName), &sighting{now, s.readAt, s.batches, s.ranAt}
		topic.spouts[name] = seen
		for _, f := range topic.groups {
			f.compare(name, seen)
		}
	}
}

func (d *duplicates) spoutUnread(name string) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.spouts[name]; s != nil && s.unreadSince.IsZero() {
		s.unreadSince = time.Now()
	}
}

func (d *duplicates) forgetSpout(name string) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.spouts[name]; s != nil {
		d.moveSpout(name, s, nil)
		delete(d.spouts, name)
	}
}

func (d *duplicates) forgetGroup(name string) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if c := d.groups[name]; c != nil {
		d.moveGroup(name, c, nil)
		delete(d.groups, name)
	}
}

func (f *follower) compare(spout string, seen *sighting) {
	if f.matches[spout] == nil {
		f.matches[spout] = &match{}
	}
	f.matches[spout].update(&f.sighting, seen)
}

func (d *duplicates) topic(name string) *sharedTopic {
	if d.topics[name] == nil {
		d.topics[name] = &sharedTopic{spouts: map[string]*sighting{}, groups: map[string]*follower{}}
	}
	return d.topics[name]
}

func (d *duplicates) dropIfEmpty(name string) {
	if topic := d.topics[name]; len(topic.spouts)+len(topic.groups) == 0 {
		delete(d.topics, name)
	}
}

func (d *duplicates) byTopic(positions []collector.Position) map[string]offsets {
	topics := map[string]offsets{}
	for _, p := range positions {
		if p.Offset >= 0 && d.scope.Topic(p.Topic) {
			if topics[p.Topic] == nil {
				topics[p.Topic] = offsets{}
			}
			topics[p.Topic][p.Partition] = p.Offset
		}
	}
	return topics
}
