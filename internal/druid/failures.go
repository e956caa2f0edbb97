package druid

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"sync"
	"time"

	"lag-exporter/snapshot"
)

const (
	// sweepMargin is how long before a sweep's period a task may have been created, waited for a slot, and still be found.
	sweepMargin = 10 * time.Minute
	sweepRows   = 5000
)

// failures counts each failed task once, whether it was seen running or only found among the ended ones.
type failures struct {
	overlord *overlord
	covers   func(supervisor string) bool
	started  time.Time
	sweeping job
	// sweptAt is when the last successful sweep began. Only sweep uses it.
	sweptAt time.Time

	mu sync.Mutex
	// counted holds when each task was created.
	counted map[string]time.Time
	events  []snapshot.Event
}

func newFailures(overlord *overlord, covers func(string) bool) *failures {
	now := time.Now()
	return &failures{overlord: overlord, covers: covers, started: now, sweptAt: now, counted: map[string]time.Time{}}
}

// sweep finds the tasks that lived and failed between two lists.
func (f *failures) sweep(ctx context.Context, skew time.Duration) error {
	now := time.Now()
	from, to := f.sweptAt.Add(skew-sweepMargin).UTC(), now.Add(skew).UTC()
	var ended []*taskRow
	path := fmt.Sprintf("tasks?state=complete&max=%d&createdTimeInterval=%s_%s", sweepRows, from.Format(time.RFC3339), to.Format(time.RFC3339))
	if err := f.overlord.get(ctx, path, maxList, streamTasks(&ended)); err != nil {
		return err
	}
	for _, row := range ended {
		// Druid gives no time of failure, but it is no earlier than this.
		earliest := row.CreatedTime.Add(time.Duration(max(row.Duration, 0)) * time.Millisecond)
		if row.StatusCode == failed && f.covers(row.supervisor()) && row.CreatedTime.After(from) && earliest.After(f.started.Add(skew)) {
			f.count(ctx, row.supervisor(), row.ID, row.CreatedTime, row.ErrorMsg)
		}
	}
	f.sweptAt = now
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.counted, func(_ string, created time.Time) bool { return created.Before(from.Add(-forgetAfter)) })
	return nil
}

func (f *failures) count(ctx context.Context, supervisor, task string, created time.Time, message string) {
	f.mu.Lock()
	_, counted := f.counted[task]
	f.counted[task] = created
	f.mu.Unlock()
	if counted {
		return
	}
	if message == "" || isCut(message) {
		var report struct {
			IngestionStatsAndErrors struct{ Payload struct{ ErrorMsg string } }
		}
		// Many failures leave no report.
		err := f.overlord.get(ctx, "task/"+url.PathEscape(task)+"/reports", maxReply, into(&report))
		if full := report.IngestionStatsAndErrors.Payload.ErrorMsg; err == nil && full != "" {
			message = full
		}
	}
	event := classify(message)
	event.At, event.Consumer.Name, event.Task = time.Now(), supervisor, task
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, event)
}

func (f *failures) take() []snapshot.Event {
	f.mu.Lock()
	defer f.mu.Unlock()
	events := f.events
	f.events = nil
	return events
}
