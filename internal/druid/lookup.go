package druid

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// readSpec also gives their feed to the tasks that were listed before it was asked for. A task's offsets name no
// topic, so a task of a new spec would otherwise be measured against the topic of the old one.
func (s *supervisor) readSpec(ctx context.Context) {
	round := s.source.round.Load()
	s.mu.Lock()
	s.specDue = round + specRounds
	tasks := slices.Collect(maps.Values(s.tasks))
	s.mu.Unlock()

	read := &spec{}
	err := s.source.overlord.get(ctx, "supervisor/"+url.PathEscape(s.id), maxReply, into(read))
	var stream collector.Stream
	var unmatched error
	if err == nil && read.readsStream() {
		stream, unmatched = s.source.streamFor(ctx, s.id, read)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case errors.Is(err, errAbsent):
		if s.specDue, s.statusDue = 0, 0; s.inList && s.spec == nil {
			s.problem = err
		}
		return
	case err != nil:
		s.source.note(err)
		s.specDue = 0
		if s.spec == nil {
			s.problem = err
			return
		}
		// The old spec is far likelier to hold than not, and its tasks must not go unread.
	default:
		s.adopt(read, stream, unmatched)
	}
	for _, t := range tasks {
		t.feed = cmp.Or(t.feed, &s.spec.feed)
	}
}

// streamFor finds what a supervisor is measured against, and never guesses.
func (s *Source) streamFor(ctx context.Context, id string, spec *spec) (stream collector.Stream, err error) {
	switch cluster := s.routes.Cluster(id); {
	case spec.kind == kinesis:
		return s.streams.Kinesis(spec.address)
	case cluster != "":
		return s.streams.Named(cluster)
	case spec.address == "":
		err = errors.New("the spec does not reveal its brokers")
	default:
		stream, err = s.streams.Match(ctx, strings.Split(spec.address, ","), spec.plaintext)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; LAG_DRUID_KAFKA_CLUSTERS maps a supervisor to a configured cluster by hand", err)
	}
	return stream, nil
}

func (s *supervisor) adopt(read *spec, stream collector.Stream, unmatched error) {
	sameFeed := s.spec != nil && s.spec.feed == read.feed
	if !sameFeed {
		s.topics, s.stored, s.statusDue = nil, nil, 0
	}
	s.spec, s.suspended = read, read.suspended
	_, passing := errors.AsType[*snapshot.Fault](unmatched)
	if passing {
		s.specDue = 0
	}
	if !passing || !sameFeed || s.stream == nil {
		s.stream, s.problem = stream, unmatched
	}
}

func (s *supervisor) refreshStatus(ctx context.Context) {
	_, _, err := s.readStatus(ctx)
	s.source.note(err)
}

// readStatus takes in what the status says. It returns the report and the spec that it belongs to, or neither if the
// supervisor is absent or has a spec that is not known yet.
func (s *supervisor) readStatus(ctx context.Context) (*status, *spec, error) {
	round, report := s.source.round.Load(), &status{}
	s.mu.Lock()
	streamless := s.spec != nil && !s.spec.readsStream()
	s.mu.Unlock()
	err := s.source.overlord.get(ctx, "supervisor/"+url.PathEscape(s.id)+"/status", maxValue, func(d *json.Decoder) error {
		if streamless {
			return d.Decode(&struct{}{})
		}
		if err := d.Decode(report); err != nil {
			return err
		}
		return require(report.Payload.State != "")
	})

	s.mu.Lock()
	defer s.mu.Unlock()
	if errors.Is(err, errAbsent) {
		// A supervisor is absent for a moment while its spec is replaced, so one that was known must be denied twice.
		s.absentSince, s.statusDue = cmp.Or(s.absentSince, round), 0
		s.missing = !s.inList && (s.spec == nil || round > s.absentSince)
		return nil, nil, nil
	}
	s.statusDue = round + statusRounds
	if err != nil {
		return nil, nil, err
	}
	if s.inList {
		s.statusDue = round + routineRounds
	}
	s.exists(report.Payload.condition)
	s.suspended = report.Payload.Suspended
	if s.spec == nil || streamless {
		return nil, nil, nil
	}
	if stream := report.Payload.Stream; stream != "" && stream != cmp.Or(s.spec.topic, s.spec.pattern) {
		s.specDue = 0
		return nil, nil, nil
	}
	s.learnFrom(report)
	return report, s.spec, nil
}

// learnFrom keeps those facts of a status that do not go out of date with its cache.
func (s *supervisor) learnFrom(report *status) {
	topics := map[string]bool{}
	for key := range report.Payload.LatestOffsets {
		if p, valid := s.spec.partitionOf(key); valid {
			topics[p.name] = true
		}
	}
	if len(topics) > 0 {
		s.topics = slices.Collect(maps.Keys(topics))
	}
	for _, row := range slices.Concat(report.Payload.ActiveTasks, report.Payload.PublishingTasks) {
		if t := s.tasks[row.ID]; t != nil && t.feed != nil && t.replay == nil {
			// It does not advance as the task publishes, so it is only a bound until the task gives its checkpoints.
			if start, err := t.feed.parse(row.StartingOffsets); err == nil && len(start) > 0 {
				t.replay = start
				s.claim(t, start)
			}
		}
	}
	for _, row := range report.Payload.PublishingTasks {
		if t := s.tasks[row.ID]; t != nil && !t.sawReading && !t.dated {
			remaining := min(row.RemainingSeconds, int64(s.spec.completionTimeout/time.Second))
			spent := s.spec.completionTimeout - time.Duration(remaining)*time.Second
			t.status, t.dated, t.publishingSince = publishing, true, time.Now().Add(-spent)
		}
	}
}

// readOutcome asks how a task that left the list ended.
func (t *task) readOutcome(ctx context.Context) {
	s := t.supervisor
	var reply struct{ Status taskRow }
	err := s.source.overlord.get(ctx, "task/"+url.PathEscape(t.id)+"/status", maxReply, into(&reply))
	outcome := reply.Status.StatusCode
	switch {
	case errors.Is(err, errAbsent):
		outcome = "unknown"
	case err != nil:
		s.source.note(err)
		return
	case outcome == failed:
		s.source.failures.count(ctx, s.id, t.id, t.created, reply.Status.ErrorMsg)
	case outcome != succeeded:
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.outcome, t.endedAt, t.reset = outcome, time.Now(), strings.Contains(reply.Status.ErrorMsg, "while reset")
}

// readStart learns which starts of a Kinesis task are inclusive. Only its payload tells.
func (t *task) readStart(ctx context.Context) {
	s := t.supervisor
	var reply struct {
		Payload struct {
			IOConfig struct {
				StartSequenceNumbers struct {
					PartitionSequenceNumberMap map[string]string
					ExclusivePartitions        []string
				}
			}
		}
	}
	err := s.source.overlord.get(ctx, "task/"+url.PathEscape(t.id), maxReply, into(&reply))
	s.source.note(err)
	start := reply.Payload.IOConfig.StartSequenceNumbers
	for _, shard := range start.ExclusivePartitions {
		delete(start.PartitionSequenceNumberMap, shard)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.startAsked = true; err == nil {
		t.unreadStart = start.PartitionSequenceNumberMap
	}
}
