package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"lag-exporter/internal/sim/fakedruid"
	"lag-exporter/internal/sim/fakekafka"
)

const (
	partitions = 4
	// Each partition gets perBeat records every beat.
	beat    = 250 * time.Millisecond
	perBeat = 10
	// paymentsStart is so far on that the new topic does not catch up with the old position.
	paymentsStart = 200_000
)

// stage is the simulated cluster. Each datasource has a topic of its own name, and a task for each partition.
type stage struct {
	kafka *fakekafka.Cluster
	druid *fakedruid.Cluster
	tasks map[string][]*fakedruid.Task
	// written is the number of records that each partition has been given.
	written atomic.Int64
}

func newStage() (_ *stage, err error) {
	s := &stage{tasks: map[string][]*fakedruid.Task{}}
	if s.kafka, err = fakekafka.Start(fakekafka.Options{}); err != nil {
		return nil, err
	}
	if s.druid, err = fakedruid.Start(fakedruid.Options{}); err != nil {
		s.kafka.Close()
		return nil, err
	}
	keepUp := func(string) int64 { return s.written.Load() }
	if err := errors.Join(
		s.addDatasource("clicks", 0, keepUp),
		s.addDatasource("orders", 0, keepUp),
		s.addDatasource("audit", 0, func(string) int64 { return s.written.Load() / 2 }),
		s.addDatasource("payments", paymentsStart, func(string) int64 { return paymentsStart + s.written.Load() }),
	); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *stage) close() {
	s.druid.Close()
	s.kafka.Close()
}

func each[T any](value T) []T { return slices.Repeat([]T{value}, partitions) }

func (s *stage) addDatasource(name string, start int, position func(string) int64) error {
	supervisor := s.druid.Submit(fakedruid.Spec{ID: name, Topic: name, Bootstrap: s.kafka.Bootstrap()})
	for partition := range partitions {
		task := supervisor.StartTask(fakedruid.Offsets{strconv.Itoa(partition): int64(start)})
		task.Follow(position)
		s.tasks[name] = append(s.tasks[name], task)
	}
	return errors.Join(s.kafka.CreateTopic(name, partitions), s.kafka.Append(name, each(start)...))
}

func (s *stage) play(ctx context.Context, out io.Writer) error {
	ticker := time.NewTicker(beat)
	defer ticker.Stop()
	for elapsed := beat; ; elapsed += beat {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		if err := errors.Join(s.write(), s.act(elapsed, out)); err != nil {
			return err
		}
	}
}

func (s *stage) write() error {
	for topic := range s.tasks {
		if err := s.kafka.Append(topic, each(perBeat)...); err != nil {
			return err
		}
	}
	return s.kafka.Commit("billing", "clicks", each(s.written.Add(perBeat))...)
}

// act plays what the guide announces.
func (s *stage) act(elapsed time.Duration, out io.Writer) error {
	switch {
	case elapsed%time.Minute == 10*time.Second:
		fmt.Fprintln(out, "orders: the task for partition 2 freezes")
		s.tasks["orders"][2].SetFrozen(true)
	case elapsed%time.Minute == 40*time.Second:
		fmt.Fprintln(out, "orders: the task thaws")
		s.tasks["orders"][2].SetFrozen(false)
	case elapsed == 15*time.Second:
		fmt.Fprintln(out, "payments: the topic is deleted and created anew")
		for _, task := range s.tasks["payments"] {
			task.Follow(nil)
		}
		return s.kafka.RecreateTopic("payments", partitions)
	}
	return nil
}
