// Package backup saves positions in the forms that Kafka's and Druid's own reset tools take.
package backup

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"lag-exporter/internal/report"
	"lag-exporter/snapshot"
)

// Backup is the consumers whose positions are all known, and what keeps it from being whole.
type Backup struct {
	At       time.Time `json:"taken_at"`
	Complete bool      `json:"complete"`
	// LeftOut says what is missing, and why.
	LeftOut   []report.Gap `json:"left_out"`
	Consumers []Saved      `json:"consumers"`
}

// Saved is one consumer, whole.
type Saved struct {
	report.Identity
	File string `json:"file,omitempty"`
	// Moving says that the consumer was running, so that it has probably moved on since.
	Moving    bool       `json:"running"`
	Positions []Position `json:"positions"`
	// Reset is the body for a supervisor's resetOffsets.
	Reset *Reset `json:"reset_offsets,omitempty"`

	id snapshot.ConsumerID
}

// Position is the next offset to read after a restore.
type Position struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Reset is Druid's KafkaDataSourceMetadata.
type Reset struct {
	Type       string `json:"type"`
	Partitions struct {
		Type    string           `json:"type"`
		Stream  string           `json:"stream"`
		Offsets map[string]int64 `json:"partitionOffsetMap"`
	} `json:"partitions"`
}

// Take saves the consumers with the given names, or all if there are none.
func Take(snap *snapshot.Snapshot, names []string) *Backup {
	b := &Backup{At: snap.At.UTC(), LeftOut: report.Gaps(snap), Consumers: []Saved{}}
	found := map[string]bool{}
	for i := range snap.Consumers {
		c := &snap.Consumers[i]
		if len(names) > 0 && !slices.Contains(names, c.Name) {
			continue
		}
		found[c.Name] = true
		if saved, gap := save(c); gap != nil {
			b.LeftOut = append(b.LeftOut, report.Gap{Text: report.Name(c.ConsumerID) + ": " + gap.Text, Pending: gap.Pending})
		} else if len(saved.Positions) > 0 {
			b.Consumers = append(b.Consumers, saved)
		} else if len(names) > 0 {
			b.LeftOut = append(b.LeftOut, report.Gap{Text: report.Name(c.ConsumerID) + " has committed nothing"})
		}
	}
	for _, name := range names {
		if !found[name] {
			b.LeftOut = append(b.LeftOut, report.Gap{
				Text: fmt.Sprintf("no consumer named %q has a position", name), Pending: snap.Round < report.SettledRound,
			})
		}
	}
	if len(b.Consumers)+len(b.LeftOut) == 0 {
		b.LeftOut = append(b.LeftOut, report.Gap{Text: "no consumer has a position", Pending: snap.Round < report.SettledRound})
	}
	b.Complete = len(b.LeftOut) == 0
	return b
}

// Pending reports whether a later round may add to the backup.
func (b *Backup) Pending() bool {
	return slices.ContainsFunc(b.LeftOut, func(g report.Gap) bool { return g.Pending })
}

func save(c *snapshot.Consumer) (Saved, *report.Gap) {
	saved := Saved{id: c.ConsumerID, Identity: report.IdentityOf(c.ConsumerID, ""), Moving: c.Members > 0}
	if c.Source == snapshot.SourceZooKeeper {
		return saved, &report.Gap{Text: "no reset tool takes a position that is kept in ZooKeeper; copy its nodes with ZooKeeper's own tools"}
	}
	for i := range c.Topics {
		t := &c.Topics[i]
		if len(t.Partitions) == 0 {
			return saved, unread(c, "", t.Problem)
		}
		for i := range t.Partitions {
			switch offset, gap := resumeAt(c, t, &t.Partitions[i]); {
			case gap != nil:
				return saved, gap
			case offset != snapshot.NoOffset:
				saved.Positions = append(saved.Positions, Position{t.Name, t.Partitions[i].ID, offset})
			}
		}
	}
	if c.Source == snapshot.SourceDruid {
		if c.Supervisor == nil {
			return saved, unread(c, "", errors.New("its state has not been read yet"))
		}
		saved.Moving, saved.Reset = c.Supervisor.Reading+c.Supervisor.Publishing > 0, resetOf(c.Supervisor.TopicPattern, saved.Positions)
	}
	return saved, nil
}

// resumeAt is NoOffset, with no gap, where a group has no commit.
func resumeAt(c *snapshot.Consumer, t *snapshot.Topic, p *snapshot.Partition) (int64, *report.Gap) {
	where := fmt.Sprintf("partition %s of %s: ", report.Text(p.Label()), report.Text(t.Name))
	switch {
	case p.Shard() != nil:
		return 0, &report.Gap{Text: "the position that Druid has published is not known for Kinesis"}
	case report.NeverCommitted(c, p):
		return snapshot.NoOffset, nil
	case p.State != snapshot.Fresh:
		return 0, unread(c, where, p.Problem())
	case report.Unheard(c, p):
		return 0, unread(c, where, report.ErrUnheard)
	case c.Source == snapshot.SourceDruid && p.Leader < 0:
		// Until then there are rows only for the partitions of the tasks that have answered.
		return 0, unread(c, where, errors.New("the topic's partitions have not been counted"))
	case p.Position == snapshot.NoOffset:
		return p.End, nil // The partition holds nothing, so its first record will come here.
	case p.Replay == snapshot.NoOffset || p.Holder != nil && p.Holder.Via == snapshot.ViaCache:
		// Of a task that cannot be reached only the start is known, and it may have published since.
		return 0, unread(c, where, errors.New("its task has not said how much it has published"))
	}
	return p.Replay, nil
}

func unread(c *snapshot.Consumer, where string, problem error) *report.Gap {
	return &report.Gap{Text: where + report.Cause(problem), Pending: !c.Missing && report.MayPass(problem)}
}

// resetOf follows Druid, which calls a supervisor's pattern its stream and then puts the topic in each key.
func resetOf(pattern string, positions []Position) *Reset {
	reset := &Reset{Type: "kafka"}
	reset.Partitions.Type, reset.Partitions.Offsets = "end", map[string]int64{}
	for _, p := range positions {
		key := strconv.Itoa(int(p.Partition))
		if pattern != "" {
			key = p.Topic + ":" + key
		}
		reset.Partitions.Stream, reset.Partitions.Offsets[key] = cmp.Or(pattern, p.Topic), p.Offset
	}
	return reset
}

// Body is what the consumer's reset tool takes. A group's CSV is the form for one group, which does not hold its name:
// Kafka's tool cannot read every name back, and its topic names need no quoting.
func (s *Saved) Body() []byte {
	if s.Reset != nil {
		return indented(s.Reset)
	}
	var csv strings.Builder
	for _, p := range s.Positions {
		fmt.Fprintf(&csv, "%s,%d,%d\n", p.Topic, p.Partition, p.Offset)
	}
	return []byte(csv.String())
}

// Name is the consumer as messages call it.
func (s *Saved) Name() string { return report.Name(s.id) }

func indented(value any) []byte {
	text, _ := report.IndentedJSON(value) // These types hold nothing that JSON cannot.
	return text
}
