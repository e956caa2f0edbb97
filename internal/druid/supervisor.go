package druid

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

var (
	errMissing = errors.New("there is no such supervisor in Druid, though LAG_DRUID_SUPERVISORS names it")
	errUnread  = errors.New("the supervisor's spec has not been read yet")
	errNoFeed  = errors.New("the supervisor reads neither Kafka nor Kinesis, though LAG_DRUID_SUPERVISORS names it")
	errBounded = errors.New("the supervisor is a backfill that stops at the offsets in its boundedStreamConfig, so it has no lag")
	errNoStore = errors.New("no task is running, and Druid does not reveal its stored position for Kinesis")
)

// supervisor is all that is known of one, and of its tasks.
type supervisor struct {
	source *Source
	id     string
	named  bool
	// Only Discover starts these.
	specJob, statusJob job

	// mu guards the rest, and the tasks. It is never held across a call.
	mu sync.Mutex
	// spec is nil until it has been read, and stream until it has been matched. problem then says why.
	spec    *spec
	stream  collector.Stream
	problem error
	condition
	suspended bool
	// topics are those that a pattern matches, or nil if that is not known.
	topics []string
	// specDue and statusDue are rounds.
	specDue, statusDue int64
	// inList says that the last list showed it. absentSince is the round in which Druid first denied it, or 0.
	inList, missing bool
	absentSince     int64

	// tasks include those that have left the list and still matter.
	tasks map[string]*task
	// holders are the tasks that have each partition.
	holders map[partition][]*task
	// generation changes with the list of tasks, which is when one of them may have stopped reading.
	generation int64
	// lastActive is when a task that may have changed the stored position was last listed.
	lastActive time.Time
	// listedFeed is the one whose stream the last listing gave. A stored position of a later spec must wait for the next.
	listedFeed feed
	stored     offsets
	events     []snapshot.Event
}

func newSupervisor(source *Source, id string, named bool) *supervisor {
	return &supervisor{source: source, id: id, named: named, tasks: map[string]*task{}, holders: map[partition][]*task{}}
}

// update takes in a survey, and reports whether the supervisor exists though the list hides it.
func (s *supervisor) update(p *pass, running []*taskRow) (hidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	condition, inList := p.supervisors[s.id]
	if inList {
		s.exists(condition)
	} else if s.inList {
		s.statusDue = 0
	}
	s.inList = inList
	s.updateTasks(p, running)
	if !s.missing && p.round >= s.specDue {
		p.lookUp(&s.specJob, s.readSpec)
	}
	if p.round >= s.statusDue && (!inList || s.wantsStatus()) {
		p.lookUp(&s.statusJob, s.refreshStatus)
	}
	return !inList && s.State != "" && s.absentSince == 0
}

// exists records a sign of life. Every change of spec makes a new supervisor, so a change of state may be one.
func (s *supervisor) exists(now condition) {
	if s.State != "" && now != s.condition || s.absentSince != 0 {
		s.specDue = 0
	}
	s.condition, s.missing, s.absentSince = now, false, 0
}

// wantsStatus is for a supervisor that the list shows, whose status is otherwise not worth a query of Druid's database.
func (s *supervisor) wantsStatus() bool {
	if s.spec == nil {
		return false
	}
	return s.spec.pattern != "" || s.anyLive(func(t *task) bool { return t.status == publishing && !t.sawReading && !t.dated })
}

func (s *supervisor) anyLive(is func(*task) bool) bool {
	for _, t := range s.tasks {
		if t.live() && is(t) {
			return true
		}
	}
	return false
}

func (s *supervisor) hasTasks() bool { return s.anyLive(func(*task) bool { return true }) }

func (s *supervisor) addFailure(event snapshot.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.spec != nil && event.Partition != "" {
		event.Topic = cmp.Or(event.Topic, s.spec.topic)
	}
	s.events = append(s.events, event)
}

// list adds the supervisor to a listing, and reports whether it can be forgotten.
func (s *supervisor) list(listing *collector.Listing, down error) (gone bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkHandovers(down == nil)
	consumer := collector.Consumer{Name: s.id, Named: s.named, Stream: s.stream, Problem: s.problem, Facts: s.facts}
	shown := s.named
	switch {
	case s.missing:
		consumer.Problem = errMissing
	case s.spec == nil && s.problem == nil:
		consumer.Problem = cmp.Or(down, errUnread)
		if listing.Complete = false; !s.named {
			return false
		}
	case s.spec == nil:
		shown = true
	case !s.spec.readsStream():
		consumer.Problem = errNoFeed
	default:
		consumer.Topics = s.coveredTopics()
		shown = shown || consumer.Topics == nil || len(consumer.Topics) > 0
		switch {
		case s.spec.bounded && s.State == "COMPLETED":
			// Druid lists it until someone terminates it, and its partitions would be unknown for as long.
			consumer.Topics, consumer.Problem = []string{}, errBounded
		case s.spec.bounded:
			consumer.Problem = errBounded
		case s.stream != nil:
			consumer.Targets, consumer.Problem = s.targets(down == nil)
		}
	}
	if shown {
		listing.Consumers = append(listing.Consumers, consumer)
		listing.Events = append(listing.Events, s.events...)
	}
	s.events = nil
	return s.missing && !s.named && !s.hasTasks()
}

// coveredTopics is nil while the topics of a pattern are not known in full.
func (s *supervisor) coveredTopics() []string {
	topics := map[string]bool{}
	switch {
	case s.spec.pattern == "":
		topics[s.spec.topic] = true
	case s.topics == nil:
		return nil
	default:
		for _, topic := range s.topics {
			topics[topic] = true
		}
		// A deleted topic leaves the status while a task still refers to it.
		for p, holders := range s.holders {
			if slices.ContainsFunc(holders, func(t *task) bool { return t.live() && t.current() }) {
				topics[p.name] = true
			}
		}
	}
	maps.DeleteFunc(topics, func(topic string, _ bool) bool { return !s.source.scope.Topic(topic) })
	covered := slices.AppendSeq([]string{}, maps.Keys(topics))
	slices.Sort(covered)
	return covered
}

// targets are the tasks and, given this round's list, whatever may stand in for them.
func (s *supervisor) targets(listed bool) (targets []collector.Target, problem error) {
	for _, t := range s.tasks {
		if t.live() && t.ready() {
			targets = append(targets, collector.Target{ID: t.id, Read: t.read})
		}
	}
	slices.SortFunc(targets, func(a, b collector.Target) int { return cmp.Compare(a.ID, b.ID) })
	s.listedFeed = s.spec.feed
	switch idle := !s.hasTasks(); {
	case idle && s.spec.kind == kinesis && (s.suspended || s.State == "IDLE"):
		return nil, errNoStore
	case !listed:
	case idle && s.spec.kind == kafka:
		targets = append(targets, collector.Target{ID: "stored position", Once: true, Read: s.readStored})
	case s.anyLive((*task).neverReached):
		targets = append(targets, collector.Target{ID: "supervisor's cache", Once: true, Read: s.readCache})
	}
	return targets, nil
}
