package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"lag-exporter/snapshot"
)

// Share counts the partitions that one broker leads, or that one task or member holds.
type Share struct {
	Name          string
	Troubled, All int
}

// Mostly reports whether more than half are in trouble.
func (s Share) Mostly() bool { return 2*s.Troubled > s.All }

// ByLeader puts the brokers with the most trouble first.
func ByLeader(t *snapshot.Topic) []Share { return shares(t, Leader) }

// ByHolder is as ByLeader.
func ByHolder(t *snapshot.Topic) []Share { return shares(t, Holder) }

// Leader is the id of a partition's leader, or "".
func Leader(p *snapshot.Partition) string {
	if p.Leader < 0 {
		return ""
	}
	return strconv.Itoa(int(p.Leader))
}

// Holder is the task or member that reported a partition's position, or "".
func Holder(p *snapshot.Partition) string {
	if p.Holder == nil {
		return ""
	}
	return p.Holder.Name
}

func shares(t *snapshot.Topic, owner func(*snapshot.Partition) string) []Share {
	var all []Share
	index := map[string]int{}
	for i := range t.Partitions {
		p := &t.Partitions[i]
		name := owner(p)
		at, seen := index[name]
		if !seen {
			at, index[name], all = len(all), len(all), append(all, Share{Name: name})
		}
		if all[at].All++; ConditionOf(p) != IsWell {
			all[at].Troubled++
		}
	}
	slices.SortStableFunc(all, func(a, b Share) int { return cmp.Compare(b.Troubled, a.Troubled) })
	return all
}

// Suspects name a task, member or broker that has all the trouble: every partition of its own, and none of anyone else's.
// One partition alone points at nobody.
func Suspects(c *snapshot.Consumer, t *snapshot.Topic) (sentences []string) {
	blame := func(shares []Share, role string) {
		if len(shares) > 1 && shares[0].Name != "" && shares[0].All > 1 && shares[0].Troubled == shares[0].All && shares[1].Troubled == 0 {
			sentences = append(sentences, fmt.Sprintf("The trouble is on just the %s of %s %s.", Count(shares[0].All, "partition"), role, Text(shares[0].Name)))
		}
	}
	blame(ByHolder(t), HolderNoun(c))
	blame(ByLeader(t), "broker")
	return sentences
}

// HolderNoun is what reads a partition for the consumer.
func HolderNoun(c *snapshot.Consumer) string {
	if c.Source == snapshot.SourceDruid {
		return "task"
	}
	return "member"
}
