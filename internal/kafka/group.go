package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// group is one consumer group, and its one target.
type group struct {
	source   *groupSource
	consumer collector.Consumer
	// wide is nil for most groups. A read takes it out while it uses it.
	wide atomic.Pointer[wideCommits]

	mu sync.Mutex
	// absent is set when the coordinator itself has said that there is no such group.
	absent bool
	// unlistable is set for a group that is read although no listing shows it.
	unlistable bool
	// silence is why the group is not asked for just now.
	silence    error
	slow       bool
	cancelRead context.CancelCauseFunc

	listedState rd.ConsumerGroupState
	membership  *membership
	describeAt  time.Time
	// strayOffsets sums the commits on topics that no member had. If it moves, a member has taken one up.
	strayOffsets int64
}

// membership is what a group's description said. It never changes once made.
type membership struct {
	state   rd.ConsumerGroupState
	members int
	// holders has, for each assigned topic, the member on each partition. It is nil when nothing is assigned.
	holders map[string][]*snapshot.Holder
	topics  []string
}

// nobody holds the partitions that no member is known to have.
var nobody = &snapshot.Holder{Via: snapshot.ViaCommit}

func newGroup(s *groupSource, name string, named bool) *group {
	g := &group{source: s, unlistable: named}
	g.consumer = collector.Consumer{
		Name: name, Named: named, Stream: s.cluster, Facts: g.facts,
		Targets: []collector.Target{{ID: "commits", Read: g.read}},
	}
	return g
}

// noteListing takes in a listing, which is incomplete if silence is set. It reports whether the group may have gone.
func (g *group) noteListing(state rd.ConsumerGroupState, listed bool, silence error) (doubted bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case listed:
		if state != g.listedState {
			g.listedState, g.describeAt, g.absent = state, time.Time{}, false
		}
		g.unlistable, g.silence = false, nil
		return g.absent
	case silence == nil:
		g.listedState = rd.ConsumerGroupStateUnknown
		return true
	case !g.unlistable:
		g.silence = silence
		if g.cancelRead != nil {
			g.cancelRead(silence)
		}
	}
	return false
}

func (g *group) noteConfirmation(hasCommits bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.silence = err; err == nil {
		g.absent, g.unlistable = !hasCommits, true
	} else if g.unlistable {
		g.silence = nil
	}
}

// setSlow also takes a waiting read out of the others' way.
func (g *group) setSlow(slow bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slow && !g.slow && g.cancelRead != nil {
		g.cancelRead(snapshot.Faultf(snapshot.Timeout, "its coordinator is slow"))
	}
	g.slow = slow
}

func (g *group) queue() *coordinatorQueue {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.slow {
		return g.source.slow
	}
	return g.source.usual
}

var errNoSuchGroup = errors.New("the group does not exist: no broker lists it, and it has no committed offset")

// asListed is the group for a listing, and whether it belongs in one.
func (g *group) asListed() (collector.Consumer, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	consumer := g.consumer
	switch silence := g.silence; {
	case g.absent:
		consumer.Problem, consumer.Targets = errNoSuchGroup, nil
	case silence != nil:
		// A target of another name, so that the real one counts as new, and is read at once, when it comes back.
		consumer.Targets = []collector.Target{{ID: "silence", Read: func(context.Context) (collector.Report, error) {
			return collector.Report{}, silence
		}}}
	}
	return consumer, !g.absent || consumer.Named
}

func (g *group) facts() snapshot.Facts {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.absent {
		return snapshot.Facts{Missing: true}
	}
	var facts snapshot.Facts
	state := g.listedState
	if state == rd.ConsumerGroupStateEmpty {
		facts.HasMembers = true
	} else if g.membership != nil {
		facts.Members, facts.HasMembers = g.membership.members, true
		if state == rd.ConsumerGroupStateUnknown {
			state = g.membership.state
		}
	}
	facts.State = state.String()
	return facts
}

func (g *group) read(ctx context.Context) (collector.Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g.mu.Lock()
	due := !time.Now().Before(g.describeAt)
	if g.cancelRead = cancel; g.listedState == rd.ConsumerGroupStateEmpty {
		g.membership, due = nil, due && g.strayOffsets == noCommits
	}
	g.mu.Unlock()
	// Members come first, so that nothing stands between the commits and the request for their ends.
	if due {
		g.describe(ctx)
	}
	commits, err := g.readCommits(ctx)
	if cause, ok := errors.AsType[*snapshot.Fault](context.Cause(ctx)); ok && err != nil {
		return collector.Report{}, cause
	}
	if err != nil {
		return collector.Report{}, err
	}
	return g.report(commits), nil
}

// noCommits is strayOffsets for a group that has none at all.
const noCommits = -1

func (g *group) report(commits []rd.TopicPartition) collector.Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	report := collector.Report{Complete: true, Positions: make([]collector.Position, 0, len(commits))}
	var assigned map[string][]*snapshot.Holder
	if g.membership != nil {
		assigned, report.Assigned = g.membership.holders, g.membership.topics
	}
	var (
		topic   string
		covered bool
		holders []*snapshot.Holder
		stray   int64
	)
	for _, commit := range commits {
		if *commit.Topic != topic {
			topic = *commit.Topic
			covered, holders = g.source.scope.Topic(topic), assigned[topic]
		}
		if !covered {
			continue
		}
		if commit.Error != nil {
			failed := collector.Position{Topic: topic, Partition: commit.Partition, Offset: snapshot.NoOffset, Err: classify(commit.Error)}
			report.Positions = append(report.Positions, failed)
			continue
		}
		position := collector.Position{Topic: topic, Partition: commit.Partition, Offset: max(int64(commit.Offset), snapshot.NoOffset), Holder: nobody}
		if p := int(commit.Partition); p >= 0 && p < len(holders) && holders[p] != nil {
			position.Holder = holders[p]
		}
		if commit.Metadata != nil {
			position.Metadata = *commit.Metadata
		}
		if assigned != nil && holders == nil {
			stray += position.Offset
		}
		report.Positions = append(report.Positions, position)
	}
	if len(commits) == 0 {
		stray = noCommits
	}
	if stray != g.strayOffsets {
		g.strayOffsets, g.describeAt = stray, time.Time{}
	}
	return report
}

// describe reads the members. That costs three requests, so it is done when the state changes and otherwise seldom.
// Lag does not depend on it, so a failure keeps what was known.
func (g *group) describe(ctx context.Context) {
	var described rd.ConsumerGroupDescription
	err := g.queue().ask(ctx, func(ctx context.Context, h *handle, timeout rd.AdminOptionRequestTimeout) error {
		result, err := h.admin.DescribeConsumerGroups(ctx, []string{g.consumer.Name}, timeout)
		for _, described = range result.ConsumerGroupDescriptions {
			err = failure(described.Error)
		}
		return err
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	period := g.source.cluster.slowPeriod()
	if settled := []rd.ConsumerGroupState{rd.ConsumerGroupStateStable, rd.ConsumerGroupStateEmpty, rd.ConsumerGroupStateDead}; isSilence(err) ||
		err == nil && !slices.Contains(settled, described.State) {
		period /= 5
	}
	g.describeAt = time.Now().Add(period/2 + rand.N(period/2))
	switch {
	case err != nil:
	case described.State == rd.ConsumerGroupStateDead:
		// librdkafka cuts a listed id at its first NUL, and what is left may name no group.
		g.membership, g.absent = nil, g.strayOffsets == noCommits
	default:
		g.membership = g.membershipOf(described)
	}
}

// maxPartitionID bounds what a member's assignment, which the broker does not check, can make us allocate.
const maxPartitionID = 1 << 17

func (g *group) membershipOf(described rd.ConsumerGroupDescription) *membership {
	m := &membership{state: described.State, members: len(described.Members)}
	if described.State != rd.ConsumerGroupStateStable {
		// In a rebalance the assignments are partial, and would make topics look abandoned.
		if g.membership != nil && m.members > 0 {
			m.holders, m.topics = g.membership.holders, g.membership.topics
		}
		return m
	}
	for _, member := range described.Members {
		holder := &snapshot.Holder{Name: member.ConsumerID, Via: snapshot.ViaCommit}
		for _, p := range member.Assignment.TopicPartitions {
			if p.Partition < 0 || p.Partition > maxPartitionID {
				continue
			}
			if m.holders == nil {
				m.holders, m.topics = map[string][]*snapshot.Holder{}, []string{}
			}
			holders, seen := m.holders[*p.Topic]
			if !seen && g.source.scope.Topic(*p.Topic) {
				m.topics = append(m.topics, *p.Topic)
			}
			holders = append(holders, make([]*snapshot.Holder, max(int(p.Partition)+1-len(holders), 0))...)
			holders[p.Partition] = holder
			m.holders[*p.Topic] = holders
		}
	}
	slices.Sort(m.topics)
	return m
}
