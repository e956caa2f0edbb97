//go:build e2e

package alerts_test

import (
	"strconv"
	"time"

	"lag-exporter/internal/sim/fakedruid"
)

const (
	someStale = `stream_consumer_partitions{$job, state="stale"} > 0`
	withdrawn = `stream_consumer_partitions{$job, state="unknown"} > 0`
	allFresh  = `min(stream_consumer_partitions{$job, state="fresh"}) == 3`
)

// harmless scenarios must page nobody.
func harmless() []scenario {
	return []scenario{{
		name: "briefly-slow-task",
		play: func(w *world) {
			w.tasks[0].SetFrozen(true)
			w.await(someStale)
			w.wait(time.Minute)
			w.tasks[0].SetFrozen(false)
			w.await(allFresh)
		},
	}, {
		name: "rollover",
		play: func(w *world) {
			// In turn, so that one partition or another is without a reader for longer than any alert waits.
			for turn := range 2 * partitions {
				old := w.tasks[turn%partitions]
				next := old.Rollover()
				next.SetStatus("STARTING")
				w.await(`stream_druid_tasks{$job, state="publishing"} > 0`)
				w.wait(time.Minute)
				next.SetStatus("READING")
				old.Finish()
				w.tasks[turn%partitions] = next
			}
			w.await(allFresh)
		},
	}, {
		name: "overlord-failover",
		play: func(w *world) {
			w.druid.SetDown(w.druid.URL, true)
			w.druid.SetLeader("")
			w.await(`lag_exporter_upstream_up{$job, upstream="druid"} == 0`)
			w.wait(time.Minute)
			w.druid.SetLeader(w.druid.StandbyURL)
			w.await(`lag_exporter_upstream_up{$job, upstream="druid"} == 1`)
		},
	}, {
		// Harsher than a real one: the simulator elects no new leader meanwhile.
		name:  "rolling-broker-restart",
		setUp: func(w *world) { busySupervisor(w); busyGroup(w, "") },
		play: func(w *world) {
			for broker := range int32(3) {
				w.kafka.Stop(broker)
				w.await(someStale)
				w.kafka.Heal(broker)
				w.await(allFresh)
			}
		},
	}, {
		name: "memberless-storm-group",
		setUp: func(w *world) {
			w.startTraffic()
			busyGroup(w, `{"topologyId":"clicks-1-1700000000","taskId":3,"threadName":"Thread-9-spout"}`)
		},
		play: func(w *world) {
			w.await(`stream_consumer_info{$job, topology="clicks"} and on (job) stream_consumer_members == 0`)
			w.await(`topic:stream_consumer_watched:info{$job}`)
		},
	}, {
		name: "idle-topic",
		setUp: func(w *world) {
			w.must(w.kafka.SetConfig(clicks, "retention.ms", "60000"))
			w.must(w.write(time.Now().Add(-24*time.Hour), 100))
			w.submit()
			w.startTasks(w.end)
			w.must(w.kafka.Commit(clicks, clicks, w.kafka.Ends(clicks)...))
			w.must(w.kafka.Join(clicks, clicks))
		},
		play: func(w *world) { w.await(`count(topic:stream_consumer_watched:info{$job}) == 2`) },
	}, {
		name:     "quiet-transactional-topic",
		replicas: [][]string{{"LAG_DETAIL=offsets"}},
		setUp: func(w *world) {
			for p := range int32(partitions) {
				w.must(w.kafka.AppendTransaction(clicks, p, 10, true))
			}
			w.submit()
			w.startTasks(func(string) int64 { return 10 })
		},
		play: func(w *world) {
			w.await(`stream_partition_end_offset{$job} - stream_partition_position_offset == 1 and stream_partition_lag_records == 0`)
		},
	}, {
		name:  "exporter-restart",
		setUp: func(w *world) { busySupervisor(w); busyGroup(w, "") },
		play:  func(w *world) { w.restartExporters(); w.await(allFresh) },
	}, {
		// The topic is as full as its retention allows, so the supervisor starts hours behind and with no headroom.
		name: "new-datasource-from-earliest",
		setUp: func(w *world) {
			const backlog, step = 3 * time.Hour / speedUp, 5 * time.Second
			w.must(w.kafka.SetConfig(clicks, "retention.ms", strconv.FormatInt(backlog.Milliseconds(), 10)))
			now := time.Now()
			for age := backlog; age > 0; age -= step {
				w.must(w.write(now.Add(-age), perSecond*int(step.Seconds())))
			}
			w.startTraffic()
		},
		play: func(w *world) {
			w.submit()
			w.wait(30 * time.Second)
			w.startTasks(w.atPace(0, 3))
			w.await(`stream_consumer_max_lag_seconds{$job} > 600 and stream_consumer_retention_headroom_seconds == 0`)
			w.wait(6 * time.Minute)
			w.restartExporters()
		},
	}, {
		name: "spec-update",
		play: func(w *world) {
			w.submit()
			w.supervisor.SetCacheEmpty(true)
			stoppedAt := w.end("0")
			for key, task := range w.tasks {
				task.Follow(nil)
				task.Set(fakedruid.Offsets{strconv.Itoa(key): stoppedAt})
				task.StopReading()
			}
			w.await(`stream_consumer_stalled_seconds{$job} > 0`)
			w.wait(time.Minute)
			for _, task := range w.tasks {
				task.Finish()
			}
			w.startTasks(w.atPace(stoppedAt, 5))
			w.supervisor.SetCacheEmpty(false)
			w.await(allFresh)
		},
	}, {
		name: "abandoned-group",
		setUp: func(w *world) {
			w.must(w.write(time.Now().Add(-7*24*time.Hour), 1000))
			w.must(w.kafka.Commit(clicks, clicks, 10, 10, 10))
			w.must(w.kafka.DeleteRecords(clicks, 0, 500))
			w.startTraffic()
		},
		play: func(w *world) {
			w.await(`stream_partition_lost_records{$job}`)
			w.awaitNotification("tickets", "StreamConsumerAbandoned firing")
		},
	}}
}

// throughRestart is a fault whose page must outlive the exporter that raised it.
func throughRestart(fault func(*world)) func(*world) {
	return func(w *world) {
		fault(w)
		w.awaitPage()
		w.restartExporters()
		w.outlastGrace()
	}
}

func stickTask(w *world) { w.tasks[0].Follow(nil) }

// faults must each page once.
func faults() []scenario {
	return []scenario{{
		name: "stuck-task", page: "StreamConsumerStalled", replicas: [][]string{nil, nil},
		play: throughRestart(stickTask),
	}, {
		name: "stuck-task-whose-lag-is-withdrawn", page: "StreamConsumerStalled",
		play: func(w *world) {
			stickTask(w)
			w.awaitPage()
			w.tasks[0].SetFrozen(true)
			w.await(withdrawn)
			w.outlastGrace()
		},
	}, {
		name: "stuck-task-that-recovers", page: "StreamConsumerStalled", resolves: true,
		play: func(w *world) {
			stickTask(w)
			w.awaitPage()
			w.tasks[0].Follow(w.end)
			w.awaitNotification("pager", w.page+" resolved")
		},
	}, {
		name: "silent-task", page: "StreamConsumerReadingsStale",
		play: func(w *world) {
			w.tasks[0].SetFrozen(true)
			w.awaitPage()
			w.await(withdrawn)
			w.restartExporters()
			w.outlastGrace()
		},
	}, {
		name: "slow-supervisor", page: "StreamConsumerLagging",
		play: throughRestart(func(w *world) { w.tasks[0].Follow(w.atPace(w.end("0"), 0.1)) }),
	}, {
		name: "re-created-topic", page: "StreamConsumerAheadOfEnd",
		play: throughRestart(func(w *world) {
			for _, task := range w.tasks {
				task.Follow(nil)
			}
			w.writing.Lock()
			defer w.writing.Unlock()
			w.must(w.kafka.RecreateTopic(clicks, partitions))
		}),
	}, {
		name: "records-lost-to-retention", page: "StreamConsumerRecordsLost", replicas: [][]string{{"LAG_DETAIL=topic"}},
		play: throughRestart(func(w *world) {
			stickTask(w)
			w.await(`stream_consumer_lag_records{$job} > 100`)
			w.must(w.kafka.DeleteRecords(clicks, 0, w.end("0")))
		}),
	}, {
		name: "kafka-unreachable", page: "StreamExporterUpstreamDown",
		setUp: func(w *world) { busySupervisor(w); busyGroup(w, "") },
		play: throughRestart(func(w *world) {
			w.kafka.StopAll()
			w.supervisor.SetState("UNHEALTHY_SUPERVISOR", "LOST_CONTACT_WITH_STREAM")
		}),
	}, {
		name: "kafka-unreachable-and-back", page: "StreamExporterUpstreamDown", resolves: true,
		setUp: func(w *world) { busySupervisor(w); busyGroup(w, "") },
		play: func(w *world) {
			w.kafka.StopAll()
			w.awaitPage()
			w.kafka.HealAll()
			w.awaitNotification("pager", w.page+" resolved")
		},
	}, {
		name: "named-supervisor-terminated", page: "StreamConsumerMissing", replicas: [][]string{{"LAG_DRUID_SUPERVISORS=" + clicks}},
		play: throughRestart(func(w *world) { w.supervisor.Terminate() }),
	}, {
		name: "exporter-killed", page: "StreamExporterAbsent",
		play: func(w *world) { w.exporters[0].Kill(w.t); w.awaitPage() },
	}, {
		name: "shard-down", page: "StreamExporterAbsent",
		replicas: [][]string{{"LAG_SHARDS=2", "LAG_SHARD=0"}, {"LAG_SHARDS=2", "LAG_SHARD=1"}},
		play:     func(w *world) { w.exporters[1].Kill(w.t); w.awaitPage() },
	}}
}
