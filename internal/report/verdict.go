package report

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"lag-exporter/snapshot"
)

// The defaults of the alert rules.
const (
	stuckAfter       = 5 * time.Minute
	blindAfter       = 5 * time.Minute
	lateAfter        = 10 * time.Minute
	leastHeadroom    = 2 * time.Hour
	leastRiskyLag    = 30 * time.Second
	publishTooLong   = 20 * time.Minute
	abandonedAfter   = 24 * time.Hour
	skipIsNewsFor    = 10 * time.Minute
	shrinkingIsBelow = 0.98
)

// longestCommitGap is how long a working consumer may go between commits. Storm's default is half of it.
const longestCommitGap = time.Minute

// Verdict is the gravest thing that is true of one consumer on one topic.
type Verdict struct {
	Kind Kind
	// Why gives the evidence, with outside text escaped.
	Why string
}

// evidence is all that a verdict goes by.
type evidence struct {
	*snapshot.Topic
	consumer *snapshot.Consumer
	now      snapshot.Instant
	interval time.Duration
	// skipped says that it stepped over unread records a short while ago, and starting that the exporter has only just begun.
	skipped, starting bool
	conditions        [Conditions]int
}

func verdictf(kind Kind, format string, args ...any) Verdict {
	return Verdict{kind, fmt.Sprintf(format, args...)}
}

func (e *evidence) verdict() Verdict {
	switch {
	case e.consumer.Missing:
		return verdictf(Missing, "The settings name it, but there is no such %s.", Noun(e.consumer.Source))
	case e.Unassigned:
		return verdictf(Unassigned, "The group has members, but none of them reads this topic any more.")
	case !e.active() && e.troubled():
		return e.inactive()
	}
	for _, judge := range []func(*evidence) Verdict{(*evidence).harm, (*evidence).halt, (*evidence).delay, (*evidence).doubt} {
		if v := judge(e); v.Why != "" {
			return v
		}
	}
	switch {
	case e.suspended():
		return verdictf(Suspended, "The supervisor is suspended, with %s waiting.", e.backlog())
	case e.Unverified > 0:
		return verdictf(KeepingUp, "Its lag on %s may be only transaction markers; the Read ACL would tell.", e.share(e.Unverified))
	case e.MaxLagSeconds <= 0 && e.Lag == 0:
		return verdictf(KeepingUp, "Nothing is waiting.")
	}
	return verdictf(KeepingUp, "The oldest unread record has waited %s.", e.waited())
}

// active is false for a group or spout that nobody is known to be running: clusters are full of them.
// A healthy Storm or Flink job has no members, so movement counts too.
func (e *evidence) active() bool {
	c := e.consumer
	if c.Source == snapshot.SourceDruid || c.Named || c.Members > 0 {
		return true
	}
	for i := range e.Partitions {
		if p := &e.Partitions[i]; e.Consumed > 0 && p.End > p.Start && p.PositionAt != 0 && !exceeds(p.Stalled, abandonedAfter) {
			return true
		}
	}
	return false
}

func (e *evidence) troubled() bool {
	return e.Lost+e.Ahead > 0 || e.conditions[IsStuck]+e.conditions[IsLate] > 0 || e.atRisk()
}

func (e *evidence) inactive() Verdict {
	const quiet = "It has no members and has not been seen to move lately"
	outOfRange := Abandoned
	if len(e.knownTrend()) < len(e.Trend) {
		outOfRange = Stopped // After so few rounds it may as well be a job that has just fallen over.
	}
	switch {
	case e.Lost > 0:
		return verdictf(outOfRange, "%s; %s went unread.", quiet, Count(e.Lost, "record"))
	case e.Ahead > 0:
		return verdictf(outOfRange, "%s; its position is beyond the end.", quiet)
	case exceeds(e.MaxLagSeconds, abandonedAfter):
		return verdictf(Abandoned, "%s; records have waited %s.", quiet, e.waited())
	case e.atRisk():
		return verdictf(Stopped, "%s; records have waited %s, and may be deleted %s.", quiet, e.waited(), e.deadline())
	}
	return verdictf(Stopped, "%s; records have waited %s.", quiet, e.waited())
}

// harm is data that is lost or about to be.
func (e *evidence) harm() Verdict {
	switch {
	case e.Lost > 0:
		return verdictf(Losing, "Retention deleted %s before it read them, on %s.", Count(e.Lost, "record"), e.share(e.conditions[IsLost]))
	case e.skipped:
		return verdictf(Losing, "It has just jumped over deleted records; %s skipped in all.", Count(e.Skipped, "record"))
	case e.Ahead > 0:
		return verdictf(Ahead, "Its position is %s beyond the end, on %s.", Count(e.Ahead, "record"), e.share(e.conditions[IsAhead]))
	case e.atRisk() && e.shrinking():
		return verdictf(CatchingUp, "Its lag is falling, but unread records may be deleted %s.", e.deadline())
	case e.atRisk():
		return verdictf(AtRisk, "Records have waited %s, and may be deleted %s.", e.waited(), e.deadline())
	case e.publishing() > publishTooLong && e.headroomIsShort():
		return verdictf(AtRisk, "A task has been publishing for %s, and its records may be deleted %s.", Duration(e.publishing()), e.deadline())
	}
	return Verdict{}
}

func (e *evidence) headroomIsShort() bool {
	return e.Headroom != snapshot.Absent && !exceeds(e.Headroom, leastHeadroom)
}

// atRisk needs half of the log's life to be used up, so that a short retention alone is no risk.
func (e *evidence) atRisk() bool {
	return e.headroomIsShort() && exceeds(e.MaxLagSeconds, leastRiskyLag) && e.MaxLagSeconds > e.Headroom
}

// halt is a consumer that does not move, or cannot be seen to.
func (e *evidence) halt() Verdict {
	supervisor := e.consumer.Supervisor
	switch {
	case e.conditions[IsStuck] > 0 && !e.suspended():
		return verdictf(Stuck, "It has not moved for %s on %s; records have waited %s.", Seconds(e.Stalled), e.share(e.conditions[IsStuck]), e.waited())
	case supervisor != nil && !supervisor.Healthy && !supervisor.Suspended:
		return verdictf(Unhealthy, "Druid reports the supervisor as %s.", Text(e.consumer.State))
	case !e.active():
	case e.readingAge() > blindAfter && e.Stale+e.Unknown > 0:
		return verdictf(Blind, "No reading for up to %s on %s: %s.", Duration(e.readingAge()), e.share(e.Stale+e.Unknown), Cause(e.Problem))
	case e.Fresh+e.Stale == 0 && !e.starting && !errors.Is(e.Problem, snapshot.ErrNoPosition):
		return verdictf(Blind, "Its lag cannot be measured: %s.", Cause(e.Problem))
	}
	return Verdict{}
}

func (e *evidence) delay() Verdict {
	late := e.conditions[IsLate]
	switch {
	case late == 0 || e.suspended():
		return Verdict{}
	case e.shrinking():
		return verdictf(CatchingUp, "Records have waited %s, but the lag is falling.", e.waited())
	case e.lateOnesMove():
		return verdictf(Slow, "It moves, but is not catching up: records have waited %s, and it is late on %s.", e.waited(), e.share(late))
	}
	return verdictf(Behind, "Records have waited %s, and it is late on %s. It is too soon to tell slow from stuck.", e.waited(), e.share(late))
}

// lateOnesMove is false while a late partition may have stood still for as long as it has been watched.
func (e *evidence) lateOnesMove() bool {
	rounds := len(e.knownTrend())
	if rounds < 2 {
		return false
	}
	// The first rounds may be closer than an interval, so three do not count.
	watched := time.Duration(max(rounds-4, 0)) * e.interval
	for i := range e.Partitions {
		if p := &e.Partitions[i]; ConditionOf(p) == IsLate && exceeds(p.Stalled, watched) {
			return false
		}
	}
	return true
}

func (e *evidence) doubt() Verdict {
	switch {
	case e.Stale > 0:
		return verdictf(Stale, "The reading is up to %s old on %s: %s.", Duration(e.readingAge()), e.share(e.Stale), Cause(e.Problem))
	case len(e.Partitions) == 0:
		return verdictf(Unsure, "Its lag is not known: %s.", Cause(e.Problem))
	case e.Unknown > 0:
		return verdictf(Unsure, "No lag is known for %s: %s.", e.share(e.Unknown), Cause(e.Problem))
	case e.publishing() > publishTooLong:
		return verdictf(Unpublished, "A task has been publishing for %s.", Duration(e.publishing()))
	case e.LowerBounds > 0 && !e.suspended():
		return verdictf(Unsure, "Records have waited %s; how much longer is not known on %s.", e.waited(), e.share(e.LowerBounds))
	}
	return Verdict{}
}

// shrinking compares the lows of the two halves of the trend, since lag is a sawtooth between commits.
func (e *evidence) shrinking() bool {
	if e.Unknown > 0 {
		return false // A total also falls when a partition drops out of it.
	}
	known := e.knownTrend()
	half := len(known) / 2
	return half > 0 && slices.Min(known[half:]) < shrinkingIsBelow*slices.Min(known[:half])
}

// knownTrend is the trend since its last gap.
func (e *evidence) knownTrend() []float32 {
	known := e.Trend[:]
	for i, lag := range e.Trend {
		if math.IsNaN(float64(lag)) {
			known = e.Trend[i+1:]
		}
	}
	return known
}

func (e *evidence) suspended() bool {
	return e.consumer.Supervisor != nil && e.consumer.Supervisor.Suspended
}

func (e *evidence) publishing() time.Duration {
	if s := e.consumer.Supervisor; s != nil && !s.PublishingSince.IsZero() {
		return e.now.Since(snapshot.At(s.PublishingSince))
	}
	return 0
}

func (e *evidence) readingAge() time.Duration {
	if e.OldestReading == 0 {
		return 0
	}
	return e.now.Since(e.OldestReading)
}

func (e *evidence) waited() string {
	if e.LowerBounds > 0 {
		return "at least " + Seconds(e.MaxLagSeconds)
	}
	return Seconds(e.MaxLagSeconds)
}

func (e *evidence) deadline() string {
	if e.Headroom < 1 {
		return "at any moment"
	}
	return "in " + Seconds(e.Headroom)
}

func (e *evidence) backlog() string {
	if e.HasLag {
		return Count(e.Lag, "record")
	}
	return e.waited() + " of records"
}

func (e *evidence) share(n int) string {
	switch all := len(e.Partitions); {
	case all == 1:
		return "its one partition"
	case n == all:
		return "all " + Count(all, "partition")
	default:
		return Number(n) + " of " + Count(all, "partition")
	}
}

func exceeds(s snapshot.Seconds, limit time.Duration) bool { return s > snapshot.SecondsOf(limit) }
