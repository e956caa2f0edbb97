package kafka

import (
	"context"
	"sync/atomic"
	"time"

	rd "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

// coordinatorQueue carries group calls over connections of its own.
type coordinatorQueue struct {
	lane *lane
	// calls bounds those under way, since each one that waits holds a thread.
	calls chan struct{}
	// congested is set by a call that took long.
	congested atomic.Bool
}

func newCoordinatorQueue(c *cluster, calls int) *coordinatorQueue {
	return &coordinatorQueue{lane: newLane(c, nil), calls: make(chan struct{}, calls)}
}

// groupCallTimeout is the most that librdkafka allows. If its own timeout ends a call that still waits for a
// coordinator, it later frees that call twice and aborts the process. So the wait is ended from Go instead.
const groupCallTimeout = time.Hour

// ask makes a group call, and repeats it on a new handle if the old one may be to blame: librdkafka keeps a
// moved coordinator in its cache for good, and may ask a hung broker where a healthy coordinator is.
func (q *coordinatorQueue) ask(ctx context.Context, call func(context.Context, *handle, rd.AdminOptionRequestTimeout) error) (err error) {
	patience, began := q.lane.cluster.patience(), time.Now()
	defer func() {
		if time.Since(began) > patience/2 {
			q.congested.Store(true)
		}
	}()
	select {
	case q.calls <- struct{}{}:
		defer func() { <-q.calls }()
	case <-ctx.Done():
		return classify(ctx.Err())
	}
	for attempt := range 3 {
		again := false
		brief, cancel := context.WithTimeout(ctx, patience<<attempt)
		err = q.lane.use(brief, func(brief context.Context, h *handle) error {
			err := call(brief, h, rd.SetAdminRequestTimeout(groupCallTimeout))
			// An abandoned call stays queued in its handle, so that must close long before the hour is over.
			if again = err != nil && (brief.Err() != nil || codeOf(err) == rd.ErrNotCoordinator || codeOf(err) == rd.ErrTransport); again {
				h.worn.Store(true)
				again = h.connected.Err() == nil
			}
			return err
		})
		cancel()
		if !again || ctx.Err() != nil {
			break
		}
	}
	return err
}
