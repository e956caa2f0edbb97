package storm

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

const (
	// requestsAtOnce are pipelined on the connection, for each spout.
	requestsAtOnce = 32
	// batchAttempts bounds the tries at a partition whose batches are pruned as they are read.
	batchAttempts = 8
)

// location is where a spout keeps its nodes.
type location struct {
	path    string
	trident bool
}

// partitionNodes finds the nodes that are named after a partition. They may lie one level down, under their topic.
// There are none for a spout that reads something other than Kafka.
func (l location) partitionNodes(ctx context.Context, s *session) ([]string, error) {
	parent := l.path
	if l.trident {
		parent = path.Join(parent, "user")
	}
	children, _, err := s.children(ctx, parent)
	if err != nil {
		return nil, err
	}
	found, err := inParallel(ctx, children, func(ctx context.Context, child string) (nodes []string, err error) {
		if partitionNode.MatchString(child) {
			return []string{path.Join(parent, child)}, nil
		}
		below, _, err := s.children(ctx, path.Join(parent, child))
		for _, name := range below {
			if partitionNode.MatchString(name) {
				nodes = append(nodes, path.Join(parent, child, name))
			}
		}
		return nodes, err
	})
	return slices.Concat(found...), err
}

// stored is a position with the facts that tell a live node from a leftover.
type stored struct {
	position
	// written is the node's ZooKeeper transaction, and latestBatch the last one that Trident began on the partition.
	written, latestBatch int64
}

// state is all that one spout has stored.
type state struct {
	// positions are sorted, one for each partition.
	positions []stored
	// batch is the first one that Trident has not finished, and 0 for other spouts.
	batch int64
}

func (l location) read(ctx context.Context, s *session, scope collector.Scope) (state, error) {
	nodes, err := l.partitionNodes(ctx, s)
	if err != nil {
		return state{}, err
	}
	nodes = slices.DeleteFunc(nodes, func(node string) bool {
		topic, _ := partitionOf(node)
		return topic != "" && !scope.Topic(topic)
	})
	var st state
	if l.trident {
		if st.batch, err = l.currentBatch(ctx, s); err != nil {
			return state{}, err
		}
	}
	found, err := inParallel(ctx, nodes, func(ctx context.Context, node string) (stored, error) {
		if l.trident {
			return l.readBatches(ctx, s, node, st.batch)
		}
		return readPosition(ctx, s, node, node)
	})
	if err != nil {
		return state{}, err
	}
	found = slices.DeleteFunc(found, func(p stored) bool { return p.topic == "" || !scope.Topic(p.topic) })
	// After an upgrade or a change of layout a partition has two nodes. The one written last is in use.
	slices.SortFunc(found, func(a, b stored) int {
		return cmp.Or(strings.Compare(a.topic, b.topic), cmp.Compare(a.partition, b.partition), cmp.Compare(b.written, a.written))
	})
	st.positions = slices.CompactFunc(found, func(a, b stored) bool { return a.topic == b.topic && a.partition == b.partition })
	return st, nil
}

func (l location) currentBatch(ctx context.Context, s *session) (int64, error) {
	nodePath := path.Join(l.path, "coordinator", "currtx")
	n, exists, err := s.get(ctx, nodePath)
	if !exists {
		return 1, err // It is first written when batch 1 succeeds.
	}
	batch, err := strconv.ParseInt(string(n.body), 10, 64)
	if err != nil {
		return 0, snapshot.Faultf(snapshot.BadReply, "the ZooKeeper node %q is not a transaction id", nodePath)
	}
	return batch, nil
}

// readBatches finds how far the batches that have succeeded reach. A transactional spout stores a batch before it is
// processed, so the newest node would hide a batch that fails for ever.
func (l location) readBatches(ctx context.Context, s *session, partition string, current int64) (stored, error) {
	var skipped []string
	for range batchAttempts {
		children, _, err := s.children(ctx, partition)
		if err != nil {
			return stored{}, err
		}
		_, latest := pickBatch(children, current)
		children = slices.DeleteFunc(children, func(child string) bool { return slices.Contains(skipped, child) })
		batch, _ := pickBatch(children, current)
		if batch == 0 {
			return unstarted(partition), nil
		}
		if batch >= current {
			// Either the spout has moved on and pruned the batches before, or this is the partition's first.
			if current, err = l.currentBatch(ctx, s); err != nil {
				return stored{}, err
			}
			batch, _ = pickBatch(children, current)
		}
		p, err := readPosition(ctx, s, partition, path.Join(partition, strconv.FormatInt(batch, 10)))
		if err != nil {
			return stored{}, err
		}
		if p.topic != "" {
			if p.latestBatch = latest; batch >= current {
				p.next = p.first
			}
			return p, nil
		}
		if p.written != 0 {
			skipped = append(skipped, strconv.FormatInt(batch, 10))
		}
	}
	return stored{}, snapshot.Faultf(snapshot.Timeout, "the batches under %q were pruned faster than they could be read", partition)
}

// unstarted shows the topic of a partition with no batch, where its name tells it.
func unstarted(partition string) stored {
	topic, number := partitionOf(partition)
	return stored{position: position{topic: topic, partition: number, next: snapshot.NoOffset}}
}

// readPosition returns no topic if the node has gone, or holds no batch.
func readPosition(ctx context.Context, s *session, partition, nodePath string) (stored, error) {
	n, exists, err := s.get(ctx, nodePath)
	if !exists || string(n.body) == noBatch {
		return stored{written: n.written}, err
	}
	p, err := parsePosition(partition, n.body)
	if err != nil {
		return stored{}, snapshot.Faultf(snapshot.BadReply, "the ZooKeeper node %q %w", nodePath, err)
	}
	return stored{position: p, written: n.written}, nil
}

func (st state) report() collector.Report {
	report := collector.Report{Complete: true}
	holders := map[string]*snapshot.Holder{}
	for _, p := range st.positions {
		if holders[p.topology.id] == nil {
			holders[p.topology.id] = &snapshot.Holder{Via: snapshot.ViaZooKeeper, Run: p.topology.id}
		}
		report.Positions = append(report.Positions, collector.Position{Topic: p.topic, Partition: p.partition, Offset: p.next, Holder: holders[p.topology.id]})
		// Trident writes every partition in every batch, and never removes a topic that it has stopped reading.
		if st.batch > 0 && (p.latestBatch >= st.batch-1 || p.next == snapshot.NoOffset) {
			report.Assigned = append(report.Assigned, p.topic)
		}
	}
	report.Assigned = slices.Compact(report.Assigned)
	return report
}

func (st state) topology() (latest topology) {
	for _, p := range st.positions {
		latest = newer(latest, p.topology)
	}
	return latest
}

// inParallel maps items in order, and stops at the first error.
func inParallel[In, Out any](ctx context.Context, items []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, item := range items {
		if ctx.Err() != nil {
			return results, cmp.Or(group.Wait(), errNoAnswer)
		}
		group.Go(func() (err error) {
			results[i], err = do(ctx, item)
			return err
		})
	}
	return results, group.Wait()
}
