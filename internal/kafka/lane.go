package kafka

import (
	"context"
	"errors"
	"sync"
	"time"
)

// lane keeps one librdkafka handle open for one kind of work, and replaces it once it is worn. That is the one cure
// for all that a handle can get stuck on: a stale coordinator, a hung broker that it still counts as up, abandoned calls.
type lane struct {
	cluster *cluster
	extra   properties
	chunks  chunkSizes

	mu       sync.Mutex
	current  *handle
	openedAt time.Time
	usedAt   time.Time
}

func newLane(c *cluster, extra properties) *lane {
	return &lane{cluster: c, extra: extra, usedAt: time.Now()}
}

// use runs call on the lane's handle, which stays open meanwhile. The context also ends if the handle loses every broker.
// An error comes back as a snapshot.Fault.
func (l *lane) use(ctx context.Context, call func(context.Context, *handle) error) error {
	h, err := l.acquire(ctx)
	if err != nil {
		return classify(err)
	}
	defer l.release(h)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.connected, cancel)()
	return h.explain(call(ctx, h))
}

var errClosed = errors.New("the exporter is stopping")

func (l *lane) acquire(ctx context.Context) (*handle, error) {
	for ctx.Err() == nil {
		h, wait, err := l.tryAcquire()
		if h != nil || err != nil {
			return h, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return nil, ctx.Err()
}

func (l *lane) tryAcquire() (h *handle, wait time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.cluster
	if c.running.Err() != nil {
		return nil, 0, errClosed
	}
	l.usedAt = time.Now()
	if l.current == nil || l.current.worn.Load() || l.current.settings != c.settings.Load() {
		// However many calls fail, the brokers see no storm of logins.
		if wait := min(c.interval/2, 500*time.Millisecond) - time.Since(l.openedAt); wait > 0 {
			return nil, wait, nil
		}
		fresh, err := openHandle(c, c.settings.Load(), l.extra)
		if err != nil {
			return nil, 0, err
		}
		l.drop()
		fresh.lane, l.current, l.openedAt = l, fresh, fresh.openedAt
		c.untilClosed(func() { l.tend(fresh) })
	}
	l.current.users++
	return l.current, 0, nil
}

func (l *lane) release(h *handle) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h.users--; h.users == 0 && h != l.current {
		close(h.finished)
	}
}

// drop lets go of the current handle, which closes after its last call.
func (l *lane) drop() {
	if h := l.current; h != nil && h.users == 0 {
		close(h.finished)
	}
	l.current = nil
}

// renew gives later calls a new handle.
func (l *lane) renew() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.drop()
}

func (l *lane) unusedFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.usedAt)
}

// tend serves a handle's events until it is finished, then closes it. It looks often only just after something
// happened, since each wake-up costs CPU.
func (l *lane) tend(h *handle) {
	const briefly = 10 * time.Millisecond
	c := l.cluster
	stopping := c.running.Done()
	for pause := briefly; ; pause = min(2*pause, c.interval/4, time.Second) {
		if h.serveEvents() {
			pause = briefly
		}
		select {
		case <-h.finished:
			h.close()
			return
		case <-stopping:
			stopping = nil
		case <-time.After(pause):
		}
		l.mu.Lock()
		if h == l.current && (stopping == nil || h.worn.Load() || time.Since(l.usedAt) > c.slowPeriod()) {
			l.drop()
		}
		l.mu.Unlock()
	}
}

// uninterruptible runs a call of h's that takes no context, and stops waiting for it when ctx ends.
func uninterruptible[T any](ctx context.Context, h *handle, call func() (T, error)) (T, error) {
	l := h.lane
	l.mu.Lock()
	h.users++
	l.mu.Unlock()
	var result, none T
	done := make(chan error, 1)
	go func() {
		defer l.release(h)
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// timeLeft is the timeout to give librdkafka, which does not see contexts. It is never 0, which would mean "the default".
func timeLeft(ctx context.Context) time.Duration {
	left := time.Minute
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	return max(left, time.Millisecond)
}
