package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
	"golang.org/x/sync/errgroup"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// groupSource is a collector.Source for one cluster's consumer groups.
type groupSource struct {
	cluster *cluster
	scope   collector.Scope
	// slow carries the groups of brokers that hold the others up, and usual all the rest.
	usual, slow *coordinatorQueue
	// known is touched only by Discover.
	known map[string]*group
}

const maxGroupCalls = 48

func newGroupSource(c *cluster, scope collector.Scope) *groupSource {
	s := &groupSource{cluster: c, scope: scope, known: map[string]*group{}}
	s.usual, s.slow = newCoordinatorQueue(c, maxGroupCalls), newCoordinatorQueue(c, maxGroupCalls/4)
	for _, name := range c.cfg.Groups {
		if scope.Owns(name) {
			s.known[name] = newGroup(s, name, true)
		}
	}
	return s
}

func (s *groupSource) Kind() snapshot.Source         { return snapshot.SourceGroup }
func (s *groupSource) Upstream() snapshot.UpstreamID { return s.cluster.Upstream() }

// Discover implements collector.Source. Each broker lists the groups that it coordinates, so the listing also says
// which groups can be read now: the others are not asked for, and hold up nobody.
func (s *groupSource) Discover(ctx context.Context) (collector.Listing, error) {
	began := time.Now()
	listed, partial, err := s.list(ctx, s.cluster.patience())
	took := time.Since(began)
	switch {
	case err != nil || len(listed) > 0:
	case partial != nil:
		_, err = s.cluster.identify(ctx) // Did any broker answer at all?
	case len(s.known) == 0 && bool(s.cluster.cfg.DiscoverGroups):
		err = s.checkAccess(ctx)
	}
	for name := range listed {
		if s.known[name] == nil && bool(s.cluster.cfg.DiscoverGroups) && s.scope.Consumer(name) {
			s.known[name] = newGroup(s, name, false)
		}
	}
	silence := cmp.Or(err, partial)
	if silence != nil {
		silence = fmt.Errorf("its coordinator did not list it: %w", silence)
	}
	var doubted []*group
	for name, g := range s.known {
		state, isListed := listed[name]
		if g.noteListing(state, isListed, silence) {
			doubted = append(doubted, g)
		}
	}
	if silence == nil {
		s.setAsideSlow(ctx, listed, took)
	}
	s.confirm(ctx, doubted)

	listing := collector.Listing{Complete: silence == nil, Problem: partial, Consumers: make([]collector.Consumer, 0, len(s.known))}
	for name, g := range s.known {
		if consumer, belongs := g.asListed(); belongs {
			listing.Consumers = append(listing.Consumers, consumer)
		} else if _, isListed := listed[name]; !isListed {
			delete(s.known, name)
		}
	}
	return listing, err
}

// list maps the groups to their states. partial is set if some brokers did not answer.
func (s *groupSource) list(ctx context.Context, patience time.Duration) (listed map[string]rd.ConsumerGroupState, partial, err error) {
	c := s.cluster
	// The timeout ends before the context, so that what did arrive is not thrown away with the rest.
	timeout := rd.SetAdminRequestTimeout(min(patience, timeLeft(ctx)/2) + time.Millisecond)
	err = c.main.use(ctx, func(ctx context.Context, h *handle) error {
		result, err := h.admin.ListConsumerGroups(ctx, timeout)
		if err != nil {
			return err
		}
		listed = make(map[string]rd.ConsumerGroupState, len(result.Valid))
		for _, g := range result.Valid {
			if state, twice := listed[g.GroupID]; twice && state != g.State {
				g.State = rd.ConsumerGroupStateUnknown // A group on the move, or an id cut short at a NUL. Describing it tells.
			}
			listed[g.GroupID] = g.State
		}
		if len(result.Errors) > 0 {
			partial = fmt.Errorf("%d of the brokers did not list their groups: %w", len(result.Errors), h.explain(result.Errors[0]))
		}
		return nil
	})
	return listed, partial, err
}

// setAsideSlow keeps a broker that answers, but slowly, from holding up every group. While calls queue up, the groups
// are listed again in half the time that the last listing took: those that are then missing are the slow brokers'.
func (s *groupSource) setAsideSlow(ctx context.Context, listed map[string]rd.ConsumerGroupState, took time.Duration) {
	prompt, heldUp := listed, s.usual.congested.Swap(false)
	if s.slow.congested.Swap(false) || heldUp {
		var partial error
		if prompt, partial, _ = s.list(ctx, took/2); len(prompt) == 0 || partial == nil {
			return
		}
		if heldUp {
			s.usual.lane.renew() // librdkafka looks up coordinators on any broker that it is connected to.
		}
	}
	for name := range listed {
		if g := s.known[name]; g != nil {
			_, isPrompt := prompt[name]
			g.setSlow(!isPrompt)
		}
	}
}

// checkAccess tells a cluster without groups from one that hides them all, by asking about the exporter's own group id.
func (s *groupSource) checkAccess(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.cluster.patience())
	defer cancel()
	own := newGroup(s, cmp.Or(s.cluster.settings.Load().properties["group.id"], ownName), false)
	if _, err := own.fetchCommits(ctx, nil); snapshot.ReasonOf(err) == snapshot.Authorization {
		return fmt.Errorf("no group is visible: %w, or turn %s_DISCOVER_GROUPS off", err, s.cluster.cfg.Prefix)
	}
	return nil
}

// confirm asks the coordinators about groups that a complete listing lacks. Such a listing also lacks the groups of a
// broker that has just been fenced, those whose offsets partition is offline, and those that an ACL hides.
func (s *groupSource) confirm(ctx context.Context, doubted []*group) {
	ctx, cancel := context.WithTimeout(ctx, s.cluster.patience())
	defer cancel()
	var asking errgroup.Group
	asking.SetLimit(maxGroupCalls / 4)
	for _, g := range doubted {
		asking.Go(func() error {
			commits, err := g.fetchCommits(ctx, nil)
			g.noteConfirmation(len(commits) > 0, err)
			return nil
		})
	}
	_ = asking.Wait() // Each error is kept by its group.
}
