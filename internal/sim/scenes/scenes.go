// Package scenes makes up snapshots, for the tests, benchmarks and screenshots of whatever shows them.
package scenes

import (
	"fmt"
	"math"
	"time"

	"lag-exporter/snapshot"
)

// Retention is that of every topic, unless a scene changes it.
const Retention = 72 * time.Hour

// Scene is a snapshot under construction.
type Scene struct{ snapshot.Snapshot }

// New is a scene in which Druid and one Kafka cluster have been up for a while.
func New(at time.Time) *Scene {
	return &Scene{snapshot.Snapshot{Round: 240, At: at, Interval: 15 * time.Second, Upstreams: []snapshot.Upstream{
		{UpstreamID: snapshot.UpstreamID{System: snapshot.Druid, Name: "druid"}, LastSuccess: at},
		{UpstreamID: snapshot.UpstreamID{System: snapshot.Kafka, Name: "main"}, LastSuccess: at},
	}}}
}

// Actor is a consumer with one topic. It is good until the next one is added.
type Actor struct {
	*snapshot.Consumer
	*snapshot.Topic
	now snapshot.Instant
}

// Group adds a group of four members that has caught up.
func (s *Scene) Group(name, topic string, partitions int) Actor {
	a := s.add(snapshot.SourceGroup, name, topic, partitions, snapshot.ViaCommit, "consumer-%d")
	a.State, a.Members, a.HasMembers = "Stable", 4, true
	return a
}

// Supervisor adds a supervisor of four tasks that has caught up.
func (s *Scene) Supervisor(name string, partitions int) Actor {
	a := s.add(snapshot.SourceDruid, name, name, partitions, snapshot.ViaTask, "index_kafka_"+name+"_5f3c9e1a7b2d480_task%d")
	a.State, a.Datasource, a.Supervisor = "RUNNING", name, &snapshot.Supervisor{Healthy: true, Reading: 4}
	return a
}

func (s *Scene) add(source snapshot.Source, name, topic string, partitions int, via snapshot.Via, holderName string) Actor {
	now := snapshot.At(s.At)
	t := snapshot.Topic{Name: topic, Via: via, Retention: snapshot.Retention{Known: true, Time: Retention}, Counters: snapshot.Counters{Consumed: 1000}}
	var holders [4]*snapshot.Holder
	for i := range holders {
		holders[i] = &snapshot.Holder{Name: fmt.Sprintf(holderName, i), Via: via}
	}
	t.Partitions = make([]snapshot.Partition, partitions)
	for i := range t.Partitions {
		end := 48_000_000 + int64(i)*7919
		t.Partitions[i] = snapshot.Partition{
			Reading: snapshot.Reading{
				Position: end, Replay: end, Start: 12_000_000, End: end, PositionAt: now.Add(-90 * time.Millisecond), EndAt: now.Add(-40 * time.Millisecond),
			},
			ID: int32(i), Leader: int32(i % 3), Holder: holders[i%4], State: snapshot.Fresh, Headroom: snapshot.SecondsOf(Retention),
		}
	}
	id := snapshot.ConsumerID{Source: source, Name: name, Cluster: "main"}
	s.Consumers = append(s.Consumers, snapshot.Consumer{ConsumerID: id, Topics: []snapshot.Topic{t}})
	c := &s.Consumers[len(s.Consumers)-1]
	return Actor{c, &c.Topics[0], now}
}

// Change is done to a partition.
type Change func(p *snapshot.Partition, now snapshot.Instant)

// Every changes the partition first, and each one step after it.
func (a Actor) Every(step, first int, changes ...Change) Actor {
	for i := first; i < len(a.Partitions); i += step {
		for _, change := range changes {
			change(&a.Partitions[i], a.now)
		}
		if a.Problem == nil {
			a.Problem = a.Partitions[i].Problem()
		}
	}
	return a
}

// All changes every partition.
func (a Actor) All(changes ...Change) Actor { return a.Every(1, 0, changes...) }

// Drift sets the trend, as a share of the present lag that each earlier round had more of. A little noise is added.
func (a Actor) Drift(perRound float64) Actor {
	lag := float64(snapshot.Total(a.Partitions).Lag)
	for i := range a.Trend {
		before := float64(len(a.Trend) - 1 - i)
		a.Trend[i] = float32(max(lag*(1+perRound*before)+200*math.Sin(before*1.7), 0))
	}
	return a
}

// Behind puts a partition behind by records, of which the oldest has waited that long.
func Behind(records int64, waited time.Duration) Change {
	return func(p *snapshot.Partition, _ snapshot.Instant) {
		p.Position, p.Replay = p.End-records, p.End-records
		p.LagSeconds, p.Headroom = snapshot.SecondsOf(waited), snapshot.SecondsOf(Retention-waited)
	}
}

// Still has a partition stand still.
func Still(since time.Duration) Change {
	return func(p *snapshot.Partition, _ snapshot.Instant) { p.Stalled = snapshot.SecondsOf(since) }
}

// Lost moves the log start past the position.
func Lost(records int64) Change {
	return func(p *snapshot.Partition, _ snapshot.Instant) { p.Start, p.Headroom = p.Position+records, 0 }
}

// Silent ages a reading, while ten records a second go on coming.
func Silent(since time.Duration, problem error) Change {
	return func(p *snapshot.Partition, now snapshot.Instant) {
		p.State, p.Stalled = snapshot.Stale, snapshot.Absent
		p.PositionAt, p.EndAt = p.PositionAt.Add(-since), p.EndAt.Add(-since)
		p.Rare = &snapshot.Rare{Problem: problem, LatestEnd: p.End + 10*int64(since.Seconds()), LatestEndAt: now}
	}
}

// Unread takes a partition's reading away.
func Unread(problem error) Change {
	return func(p *snapshot.Partition, _ snapshot.Instant) {
		*p = snapshot.Partition{
			Reading: snapshot.Reading{Position: snapshot.NoOffset, Replay: snapshot.NoOffset, Start: p.Start, End: p.End},
			ID:      p.ID, Leader: p.Leader, Rare: &snapshot.Rare{Problem: problem},
			LagSeconds: snapshot.Absent, Stalled: snapshot.Absent, Headroom: snapshot.Absent,
		}
	}
}

// Done sums up the partitions.
func (s *Scene) Done() *snapshot.Snapshot {
	for _, c := range s.Consumers {
		for i := range c.Topics {
			c.Topics[i].Totals = snapshot.Total(c.Topics[i].Partitions)
		}
	}
	return &s.Snapshot
}

// BadNight has most kinds of trouble at once.
func BadNight(at time.Time) *snapshot.Snapshot {
	s := New(at)
	s.Group("fraud-scoring", "payments", 12).All(Behind(90, time.Second)).Every(12, 7, Behind(2_418_300, 73*time.Hour), Lost(31_250)).Drift(-.01)
	s.Supervisor("orders", 24).All(Behind(140, time.Second)).Every(4, 1, Behind(61_800, 17*time.Minute), Still(17*time.Minute)).Drift(-.04)
	hung := snapshot.Faultf(snapshot.Timeout, "task at middlemanager-7:8102: no answer in time")
	blind := s.Supervisor("ad-impressions", 32).All(Behind(260, 2*time.Second)).Every(4, 2, Silent(6*time.Minute, hung)).Drift(0)
	blind.Supervisor.Reading, blind.Supervisor.Unreachable = 3, 1
	s.Group("search-indexer", "catalog-updates", 36).All(Behind(700, 3*time.Second)).Every(3, 2, Behind(412_000, 38*time.Minute)).Drift(-.02)
	s.Supervisor("page-views", 48).All(Behind(185_000, 2*time.Hour+10*time.Minute)).Drift(.06)
	paused := s.Supervisor("audit-log", 6).All(Behind(9_400, 50*time.Minute), Still(50*time.Minute)).Drift(-.005)
	paused.State, paused.Supervisor = "SUSPENDED", &snapshot.Supervisor{Healthy: true, Suspended: true}
	s.Supervisor("clicks", 2000).All(Behind(1, time.Second)).Drift(0)
	s.Group("billing", "invoices", 12).All(Behind(35, 2*time.Second)).Drift(0)
	left := s.Group("console-consumer-48213", "clicks", 12).All(Behind(9_000_000, 60*time.Hour), Still(time.Hour)).Drift(0)
	left.State, left.Members, left.Consumed = "Empty", 0, 0
	s.Events = []snapshot.Event{
		{At: at.Add(-41 * time.Minute), Consumer: s.Consumers[4].ConsumerID, Anomaly: snapshot.Rewind, Topic: "page-views", Partition: "3", From: "48023757", To: "47101220"},
		{
			At: at.Add(-18 * time.Minute), Consumer: s.Consumers[1].ConsumerID, Failed: true, Failure: snapshot.PublishConflict,
			Task: "index_kafka_orders_5f3c9e1a7b2d480_task9", Detail: "Failed to publish segments",
		},
	}
	return s.Done()
}

// Fleet is that many groups, of which one in fifty is late on one partition in ten.
func Fleet(at time.Time, consumers, partitions int) *snapshot.Snapshot {
	s := New(at)
	for i := range consumers {
		a := s.Group(fmt.Sprintf("service-%05d", i), fmt.Sprintf("events-%d", i%500), partitions).All(Behind(int64(i%97), time.Duration(i%7)*time.Second))
		if i%50 == 0 {
			a.Every(10, 0, Behind(50_000, 20*time.Minute))
		}
		a.Drift(0)
	}
	return s.Done()
}
