package collector_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"lag-exporter/collector"
	"lag-exporter/snapshot"
)

// follow makes a task that stays a known distance behind on one partition.
func (w *world) follow(supervisor, id string, partition int32, behind int64) *memoryTarget {
	t := w.target(supervisor, id)
	t.report = func() collector.Report {
		end := w.topics["t"].partitions[partition].endNow()
		return collector.Report{Positions: []collector.Position{{Topic: "t", Partition: partition, Offset: end - behind}}}
	}
	return t
}

func (w *world) busyTopic(partitions int) {
	for _, p := range w.topic("t", make([]int64, partitions)...) {
		p.end, p.rate = 1_000_000, 1000
	}
}

func TestOneFrozenTaskAmongFifty(t *testing.T) {
	inBubble(t, func(w *world) {
		w.busyTopic(50)
		for i := range 50 {
			w.follow("s", fmt.Sprint(i), int32(i), 10)
		}
		w.start()
		want(w, "lag", w.after(3, "s").Lag, 500)

		w.target("s", "7").delay = forever
		between(w, "the round that finds it frozen", w.rounds(1).RoundDuration, 0, 2*time.Second)
		for range 5 {
			snap := w.rounds(1)
			want(w, "wait for a task known to be slow", snap.RoundDuration, 0)
			want(w, "lag", find(snap, "s").Topics[0].Lag, 500)
		}
		topic := w.after(1, "s")
		want(w, "states", states(topic), [3]int{49, 1, 0})
		between(w, "its latest end, beside a healthy one", topic.Partitions[7].Rare.LatestEnd-topic.Partitions[6].End, -100, 100)
		want(w, "its reason", snapshot.ReasonOf(topic.Partitions[7].Problem()), snapshot.Timeout)

		topic = w.after(40, "s")
		want(w, "states past the greatest age", states(topic), [3]int{49, 0, 1})
		want(w, "lag without it", topic.Lag, 490)
		between(w, "staleness stays", time.Since(topic.OldestReading.Time()), 11*time.Minute, 13*time.Minute)

		w.target("s", "7").delay = 0
		want(w, "states once thawed", states(w.after(2, "s")), [3]int{50, 0, 0})
	})
}

func TestALateTaskShowsItsTrueLag(t *testing.T) {
	for _, delay := range []time.Duration{time.Second, 3 * time.Second, 10 * time.Second} {
		inBubble(t, func(w *world) {
			w.busyTopic(2)
			w.follow("s", "quick", 0, 10)
			w.follow("s", "late", 1, 10).delay = delay
			w.start()
			w.rounds(4)
			for range 10 {
				late := w.after(1, "s").Partitions[1]
				want(w, "state", late.State, snapshot.Fresh)
				between(w, "lag, where an interval brings 15,000", late.Lag(), 10, 60)
			}
		})
	}
}

func TestStuckRequestsLeaveRoomForHealthyOnes(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		for i := range 2000 {
			w.commit(fmt.Sprint("stuck", i), "t", 1).delay = forever
		}
		w.commit("healthy", "t", 4)
		w.start()
		w.rounds(4)
		for range 5 {
			asked := time.Now()
			if at := w.after(1, "healthy").OldestReading.Time(); !at.After(asked) {
				t.Errorf("the healthy group was last read at %v, before %v", at, asked)
			}
		}
	})
}

func TestAHungBrokerAffectsOnlyItsPartitions(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10, 10, 10)
		w.commit("g", "t", 1, 2, 3)
		w.start()
		w.rounds(3)
		w.brokers[1].delay = forever
		w.commit("g", "t", 10, 10, 10)
		snap := w.rounds(5)
		topic := find(snap, "g").Topics[0]
		want(w, "round", snap.RoundDuration, 0)
		want(w, "states", states(topic), [3]int{2, 1, 0})
		want(w, "the carried pair", [2]int64{topic.Partitions[1].Position, topic.Partitions[1].End}, [2]int64{2, 10})
		want(w, "upstream", upstream(snap, snapshot.Kafka).Problem, nil)
	})
}

func TestSharedPartitionsAreAskedForOnce(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 5, 5, 5)
		for i := range 200 {
			w.commit(fmt.Sprint(i), "t", 5, 5, 5)
		}
		w.start()
		w.rounds(10)
		want(w, "ends asked for", w.queries[collector.AtEnd], 30)
	})
}

func TestAheadNeedsASecondEnd(t *testing.T) {
	inBubble(t, func(w *world) {
		p := w.topic("t", 100)[0]
		w.commit("g", "t", 90)
		w.start()
		w.rounds(3)

		p.end = 50 // A deposed leader, once.
		want(w, "carried lag", w.after(1, "g").Lag, 10)
		p.end = 120
		topic := w.after(1, "g")
		want(w, "lag", topic.Lag, 30)
		want(w, "anomalies", topic.Anomalies, anomalies{})

		p.end = 50
		want(w, "ahead, unconfirmed", w.after(1, "g").Ahead, 0)
		topic = w.after(1, "g")
		want(w, "lag and ahead", [2]int64{topic.Lag, topic.Ahead}, [2]int64{0, 40})

		w.commit("g", "t", 0) // The repair is no rewind.
		topic = w.after(5, "g")
		want(w, "lag and ahead", [2]int64{topic.Lag, topic.Ahead}, [2]int64{50, 0})
		want(w, "anomalies", topic.Anomalies, anomalies{snapshot.Truncation: 1})
	})
}

func TestALowerReplicaDoesNotHideAhead(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.task("s", "high", "t", 0, 130)
		w.task("s", "low", "t", 0, 90)
		w.start()
		want(w, "ahead", w.after(3, "s").Ahead, 30)
	})
}

func TestLostIsJudgedAgainstAnEarlierStart(t *testing.T) {
	inBubble(t, func(w *world) {
		p := w.topic("t", 1000)[0]
		p.start = 300
		w.commit("lost", "t", 100)
		w.start()
		want(w, "lost, with no earlier start", w.after(1, "lost").Lost, 0)
		topic := w.after(1, "lost")
		want(w, "lost and lag", [2]int64{topic.Lost, topic.Lag}, [2]int64{200, 900})

		// Its answer is slow to arrive. Meanwhile it moves on, and the start follows.
		w.commit("healthy", "t", 400).delay = 11 * time.Second
		w.brokers[0].delay = 3 * time.Second
		w.rounds(3)
		p.start = 300
		w.target("healthy", "healthy").report = func() collector.Report {
			defer func() { p.start += 10 }()
			return collector.Report{Positions: positions("t", nil, p.start)}
		}
		for range 10 {
			want(w, "lost", w.after(1, "healthy").Lost, 0)
		}
	})
}

func TestLostIsSeenForASlowTaskUnderAMovingStart(t *testing.T) {
	inBubble(t, func(w *world) {
		p := w.topic("t", 1_000_000)[0]
		w.task("s", "slow", "t", 0, 5).delay = 9 * time.Second
		w.start(func(o *collector.Options) { o.Interval = time.Second })
		for range 90 {
			p.start += 100
			w.rounds(1)
		}
		between(w, "lost", w.after(1, "s").Lost, 3000, 8995)
	})
}

func TestEveryPartitionHasARow(t *testing.T) {
	inBubble(t, func(w *world) {
		partitions := w.topic("t", 10, 10, 7, 0)
		partitions[2].start = 7
		w.commit("g", "t", 4)
		w.start()
		topic := w.after(3, "g")
		want(w, "states", states(topic), [3]int{3, 0, 1})
		want(w, "lag", topic.Lag, 6)

		partitions[3].end = 5
		want(w, "states once an unread partition has records", states(w.after(1, "g")), [3]int{2, 0, 2})
		partitions[1].start = 10
		want(w, "states once another is emptied", states(w.after(2, "g")), [3]int{3, 0, 1})

		w.commit("g", "t", -1, -1, -1, 2)
		topic = w.after(1, "g")
		want(w, "a commit that expired", topic.Partitions[0].State, snapshot.Unknown)
		want(w, "lag", topic.Lag, 3)
	})
}

func TestOnlyACompleteAnswerRemoves(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		w.topic("u", 20)
		w.commit("g", "t", 1)
		w.commit("other", "t", 1)
		w.start()
		w.rounds(2)

		w.target("g", "g").report = func() collector.Report { return collector.Report{Positions: positions("u", nil, 2)} }
		want(w, "topics after a partial report", len(find(w.rounds(1), "g").Topics), 2)
		w.commit("g", "u", 2)
		want(w, "the topic after a complete one", w.after(1, "g").Name, "u")

		delete(w.consumers, "g")
		w.partialListing = true
		want(w, "states after partial listings", states(w.after(5, "g")), [3]int{1, 0, 0})
		want(w, "said to be partial", upstream(w.rounds(1), snapshot.Druid).Unlisted != nil, true)
		w.listing.err, w.partialListing = errDown, false
		want(w, "states after failed listings", states(w.after(5, "g")), [3]int{1, 0, 0})
		w.listing.err = nil
		snap := w.rounds(1)
		want(w, "after a complete listing", find(snap, "g"), nil)
		want(w, "said to be partial", upstream(snap, snapshot.Druid).Unlisted, nil)
	})
}

func TestADeletedTopicIsUnknown(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10, 10)
		w.topic("u", 10)
		w.target("g", "g").report = func() collector.Report {
			return collector.Report{Positions: append(positions("t", nil, 8, 8), positions("u", nil, 3)...), Complete: true}
		}
		w.start()
		w.rounds(3)
		delete(w.topics, "t")
		topics := find(w.rounds(1), "g").Topics
		want(w, "states", states(topics[0]), [3]int{0, 0, 2})
		want(w, "problem", topics[0].Problem, collector.ErrNoSuchTopic)
		want(w, "has lag", topics[0].HasLag, false)
		want(w, "the other topic", topics[1].Lag, 7)

		w.topic("t", 3)
		want(w, "the old reading does not come back", find(w.rounds(1), "g").Topics[0].HasLag, false)
		topic := find(w.rounds(3), "g").Topics[0]
		want(w, "ahead", topic.Ahead, 5)
		want(w, "states, with a partition that is gone", states(topic), [3]int{1, 0, 1})
		want(w, "anomalies", topic.Anomalies, anomalies{snapshot.Truncation: 1})
	})
}

func TestANamedConsumerNeverGoes(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		missing := errors.New("it does not exist")
		never := w.consumer("never")
		never.Named, never.Problem = true, missing
		w.commit("g", "t", 1)
		w.consumer("g").Named = true
		w.start()
		topic := w.after(2, "never")
		want(w, "states", states(topic), [3]int{0, 0, 1})
		want(w, "problem", topic.Problem, missing)

		w.consumer("g").Problem, w.consumer("g").Stream = missing, nil
		g := find(w.rounds(1), "g")
		want(w, "labels", g.Cluster+" "+g.Topics[0].Name, "main t")
		want(w, "states", states(g.Topics[0]), [3]int{0, 0, 1})
	})
}

func TestAnUnmatchedConsumerIsNeverMeasured(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		task := w.task("s", "a", "t", 0, 4)
		k := w.consumer("s")
		k.Stream, k.Problem, k.Topics = nil, errors.New("no cluster matches"), []string{"t"}
		w.start()
		s := find(w.rounds(3), "s")
		want(w, "cluster", s.Cluster, snapshot.UnknownCluster)
		want(w, "problem", s.Topics[0].Problem, k.Problem)
		want(w, "reads", task.reads, 0)
		k.Stream, k.Problem = cluster{w}, nil
		want(w, "lag once matched", w.after(1, "s").Lag, 6)
	})
}

func TestTheHighestLiveReplicaWins(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		w.task("s", "low", "t", 60, 70)
		high := w.task("s", "high", "t", 80, 90)
		w.start()
		for range 5 {
			want(w, "lag", w.after(1, "s").Lag, 10)
		}
		high.delay = forever
		for range 6 {
			want(w, "states", states(w.after(1, "s")), [3]int{1, 0, 0})
		}
		topic := w.after(1, "s")
		want(w, "lag of the one that is left", topic.Lag, 30)
		want(w, "anomalies", topic.Anomalies, anomalies{})
	})
}

func TestAOnceTargetIsReadOnlyAfterItsListing(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 100)
		stored, running := w.task("s", "stored", "t", 0, 5), w.task("r", "running", "t", 0, 5)
		stored.once = true
		w.start()
		w.rounds(3)
		w.listing.err = errDown
		w.rounds(5)
		want(w, "reads", [2]int{stored.reads, running.reads}, [2]int{3, 8})
		w.listing = fault{delay: 5 * time.Second}
		want(w, "states with late listings", states(w.after(3, "s")), [3]int{1, 0, 0})
	})
}

func TestUpstreamsGoDownAndRecover(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		g := w.commit("g", "t", 1)
		w.listing.err, w.metadata.err = errDown, errDown
		w.start(func(o *collector.Options) { o.Streams = []collector.Stream{cluster{w}} })
		snap := w.rounds(20)
		want(w, "source", upstream(snap, snapshot.Druid).Problem, errDown)
		want(w, "stream", upstream(snap, snapshot.Kafka).Problem, errDown)
		want(w, "lines about going down", strings.Count(w.logs.String(), "upstream is down"), 2)
		between(w, "lines in 20 rounds", strings.Count(w.logs.String(), "\n"), 2, 12)

		w.listing.err, w.metadata.err = nil, nil
		snap = w.rounds(1)
		want(w, "problems", errors.Join(snap.Upstreams[0].Problem, snap.Upstreams[1].Problem), nil)
		want(w, "lag", find(snap, "g").Topics[0].Lag, 9)

		g.err = errDown
		want(w, "one target's failure", upstream(w.rounds(1), snapshot.Druid).Problem, nil)
		g.err = snapshot.Faultf(snapshot.Authorization, "no Describe ACL")
		want(w, "one target's refusal", upstream(w.rounds(1), snapshot.Druid).Problem, g.err)
	})
}

func TestAWildPartitionNumberLosesNoReading(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		g := w.commit("g", "t", 1)
		w.start()
		w.rounds(1)
		g.report = func() collector.Report {
			return collector.Report{Positions: []collector.Position{{Topic: "t", Partition: 1<<31 - 1}}, Complete: true}
		}
		topic := w.after(1, "g")
		want(w, "lag", topic.Lag, 9)
		want(w, "reason", snapshot.ReasonOf(topic.Partitions[0].Problem()), snapshot.BadReply)
	})
}

func TestTheCapKeepsActiveConsumersFirst(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 99, 99, 99, 99)
		for _, name := range []string{"abandoned", "b-abandoned", "members", "named", "spout"} {
			w.commit(name, "t", 1, 1, 1, 1)
		}
		w.consumer("members").facts.Members = 1
		w.consumer("named").Named = true
		w.start(func(o *collector.Options) { o.MaxPartitions = 13 })
		kept := func(s *snapshot.Snapshot) (names string) {
			for _, k := range s.Consumers {
				names += fmt.Sprint(k.Name, k.Topics[0].Fresh, " ")
			}
			return fmt.Sprint(names, s.DroppedPartitions)
		}
		want(w, "kept", kept(w.rounds(1)), "abandoned4 members4 named4 8")
		for i := range int64(22) {
			w.commit("spout", "t", i+1, 1, 1, 1)
			w.rounds(1)
		}
		want(w, "kept once the spout is seen to move", kept(w.rounds(1)), "members4 named4 spout4 8")
		between(w, "reads of a dropped group", w.target("b-abandoned", "b-abandoned").reads, 1, 3)
		delete(w.consumers, "members")
		want(w, "kept once there is room", kept(w.rounds(2)), "abandoned4 named4 spout4 4")
	})
}

func TestExcludedTopicsAreNeverAskedFor(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10)
		w.commit("g", "t", 1)
		w.start(func(o *collector.Options) { o.Scope.TopicsExclude = regexp.MustCompile("^t$") })
		want(w, "consumers", len(w.rounds(3).Consumers), 0)
		want(w, "queries", len(w.queries), 0)
	})
}

func TestShardsSplitConsumersEvenlyAndOnce(t *testing.T) {
	var shares [4]int
	for i := range 4000 {
		owners := 0
		for shard := range shares {
			if (collector.Scope{Shard: shard, Shards: 4}).Consumer(fmt.Sprint("group-", i)) {
				owners++
				shares[shard]++
			}
		}
		if owners != 1 {
			t.Fatalf("group-%d has %d owners", i, owners)
		}
	}
	for _, share := range shares {
		if share < 900 || share > 1100 {
			t.Errorf("shares are %v", shares)
		}
	}
}

func TestATopicThatALiveGroupLeftIsMarked(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("new", 10)
		w.topic("old", 10)
		report := collector.Report{Positions: positions("old", nil, 1), Assigned: []string{"new"}, Complete: true}
		w.target("g", "g").report = func() collector.Report { return report }
		w.start()
		topics := find(w.rounds(2), "g").Topics
		want(w, "marks", [2]bool{topics[0].Unassigned, topics[1].Unassigned}, [2]bool{false, true})
		want(w, "assigned without a commit", states(topics[0]), [3]int{0, 0, 1})
		report.Assigned = nil
		want(w, "mark once its members died", w.after(1, "g").Unassigned, false)
	})
}

func TestOnePositionsErrorIsNotTakenForNoPosition(t *testing.T) {
	inBubble(t, func(w *world) {
		w.topic("t", 10, 10, 10)
		g := w.commit("g", "t", 1, 2)
		w.start()
		w.rounds(2)
		g.report = func() collector.Report {
			return collector.Report{Complete: true, Positions: []collector.Position{
				{Topic: "t", Offset: 5}, {Topic: "t", Partition: 1, Offset: -1, Err: errDown}, {Topic: "t", Partition: 2, Offset: -1, Err: errDown},
			}}
		}
		topic := w.after(5, "g")
		want(w, "states", states(topic), [3]int{1, 1, 1})
		want(w, "problems", [2]error{topic.Partitions[1].Problem(), topic.Partitions[2].Problem()}, [2]error{errDown, errDown})
	})
}
