package report

import (
	"errors"
	"fmt"

	"lag-exporter/internal/config"
	"lag-exporter/snapshot"
)

// Gap is a reason why consumers may be missing from a snapshot, or from sight. With one, nothing can be called complete.
type Gap struct {
	Text string
	// Pending says that a later round may close it without anyone's help.
	Pending bool
}

// MarshalText implements encoding.TextMarshaler.
func (g Gap) MarshalText() ([]byte, error) { return []byte(g.Text), nil }

// Gaps is never nil.
func Gaps(snap *snapshot.Snapshot) []Gap {
	gaps := []Gap{}
	for _, u := range snap.Upstreams {
		name := UpstreamName(u.UpstreamID)
		switch reason := snapshot.ReasonOf(u.Problem); {
		case reason == snapshot.Starting:
			gaps = append(gaps, Gap{name + " has not answered yet", true})
		case u.Problem != nil:
			gaps = append(gaps, Gap{fmt.Sprintf("%s is down (%s): %s", name, reason, Cause(u.Problem)), MayPass(u.Problem)})
		case u.Unlisted != nil:
			gaps = append(gaps, Gap{name + " has not listed all its consumers: " + Cause(u.Unlisted), MayPass(u.Unlisted)})
		}
	}
	if snap.DroppedPartitions > 0 {
		gaps = append(gaps, Gap{Text: "LAG_MAX_PARTITIONS leaves out at least " + Count(snap.DroppedPartitions, "partition")})
	}
	if len(gaps) == 0 && len(snap.Consumers) == 0 {
		gaps = append(gaps, Gap{"no consumer was found", snap.Round < SettledRound})
	}
	return gaps
}

// MayPass is false for a problem that only a change of settings or rights will end.
func MayPass(problem error) bool {
	switch snapshot.ReasonOf(problem) {
	case snapshot.Authentication, snapshot.Authorization, snapshot.TLS:
		return false
	}
	return true
}

// NeverCommitted reports whether a group is known to have no commit for a partition. Only groups say so for certain.
func NeverCommitted(c *snapshot.Consumer, p *snapshot.Partition) bool {
	return c.Source == snapshot.SourceGroup && p.Position == snapshot.NoOffset &&
		(p.State == snapshot.Fresh || errors.Is(p.Problem(), snapshot.ErrNoPosition))
}

// ErrUnheard is why a partition for which Unheard holds cannot be vouched for.
var ErrUnheard = errors.New("a task has not answered, and may hold a position that is not in sight")

// Unheard reports whether a silent Druid task may hide a position behind a fresh reading: below the start of a partition
// that retention has emptied, or in another topic of a pattern. The supervisor's cache would have shown every topic.
func Unheard(c *snapshot.Consumer, p *snapshot.Partition) bool {
	s := c.Supervisor
	return s != nil && s.Starting+s.Unreachable > 0 && p.Shard() == nil &&
		(p.Position == snapshot.NoOffset || s.TopicPattern != "" && s.CachedTasks == 0)
}

// Filters names the settings that keep consumers or topics out of sight on purpose.
func Filters(cfg *config.Config) (names []string) {
	add := func(name string, set bool) {
		if set {
			names = append(names, name)
		}
	}
	add("LAG_CONSUMERS_INCLUDE", cfg.ConsumersInclude.Regexp() != nil)
	add("LAG_CONSUMERS_EXCLUDE", cfg.ConsumersExclude.Regexp() != nil)
	add("LAG_TOPICS_INCLUDE", cfg.TopicsInclude.Regexp() != nil)
	add("LAG_TOPICS_EXCLUDE", cfg.TopicsExclude.Regexp() != nil)
	for _, cluster := range cfg.Clusters {
		add(cluster.Prefix+"_DISCOVER_GROUPS", !bool(cluster.DiscoverGroups))
	}
	return names
}
