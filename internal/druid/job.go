package druid

import (
	"context"
	"sync"
	"time"

	"lag-exporter/snapshot"
)

// jobTimeout bounds a call that outlives the round that began it.
const jobTimeout = 20 * time.Second

// job is a call that runs in the background, one at a time, so that its caller can stop waiting without losing the
// answer. One goroutine at a time may start it.
type job struct {
	done chan struct{}
	took time.Duration
}

func (j *job) running() bool {
	select {
	case <-j.done:
		return false
	default:
		return j.done != nil
	}
}

// start runs f unless the last call is still running. The channel closes when whichever runs has ended.
func (j *job) start(ctx context.Context, f func(context.Context)) <-chan struct{} {
	if !j.running() {
		done := make(chan struct{})
		j.done = done
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), jobTimeout)
			defer cancel()
			began := time.Now()
			f(ctx)
			j.took = time.Since(began)
			close(done)
		}()
	}
	return j.done
}

// await reports whether all the channels closed within limit.
func await(ctx context.Context, limit time.Duration, all ...<-chan struct{}) bool {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	for _, done := range all {
		select {
		case <-done:
		case <-timer.C:
			return false
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// gate limits how many calls run at once. A call that is not over after patience stops counting, so stuck ones cannot
// hold the others up.
type gate struct {
	slots    chan struct{}
	patience time.Duration
}

func newGate(slots int, patience time.Duration) gate {
	return gate{make(chan struct{}, slots), patience}
}

func (g gate) enter(ctx context.Context) (leave func(), err error) {
	select {
	case g.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, snapshot.Faultf(snapshot.Timeout, "too many calls to Druid are waiting: %w", ctx.Err())
	}
	release := sync.OnceFunc(func() { <-g.slots })
	timer := time.AfterFunc(g.patience, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
