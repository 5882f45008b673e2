package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v7"
	"google.golang.org/grpc/status"
)

const (
	// linger lets the events of one step share a request.
	linger = 5 * time.Millisecond
	// spanLinger is longer because nobody waits for a span while the log lane delivers.
	spanLinger    = 200 * time.Millisecond
	drainInterval = 10 * time.Second
	// quietPeriod is how long the same trouble goes unrepeated.
	quietPeriod = time.Minute
)

var errNoOwner = errors.New("no swarmkit server runs in the workspace")

func (q *Queue) start() {
	ctx, abort := context.WithCancel(context.Background())
	q.abort = abort
	q.workers.Go(func() { q.follow(ctx, q.pump.logs, linger) })
	q.workers.Go(func() { q.follow(ctx, q.pump.traces, spanLinger) })
	q.workers.Go(func() {
		for more := true; more; more = q.sleep(drainInterval) {
			if err := Drain(ctx, q.Workspace, q.Destination, q.report); !isAway(err) && ctx.Err() == nil {
				q.report(err)
			}
		}
	})
}

// follow delivers a lane whenever the spool grows, and tries again for as long as it fails.
func (q *Queue) follow(ctx context.Context, l *lane, linger time.Duration) {
	retry := backoff.NewExponentialBackOff()
	retry.InitialInterval, retry.MaxInterval = 50*time.Millisecond, 2*time.Second
	for pause := linger; ; {
		select {
		case <-l.wake:
		case <-q.closing:
			return
		}
		if !q.sleep(pause) {
			return
		}
		end := q.pump.limit(l, q.pump.spool.End())
		err := q.pump.advance(ctx, l, end)
		if l == q.pump.logs {
			q.pump.traces.nudge()
		}
		if pause = linger; err == nil {
			retry.Reset()
			if q.pump.limit(l, q.pump.spool.End())-end > readSize {
				pause = 0 // a full request is waiting already
			}
			continue
		}
		// Owners come and go, so their absence is no news.
		if !errors.Is(q.explain(err), errNoOwner) && ctx.Err() == nil {
			q.report(err)
		}
		pause = retry.NextBackOff()
		l.nudge()
	}
}

func (q *Queue) sleep(d time.Duration) (open bool) {
	select {
	case <-time.After(d):
		return true
	case <-q.closing:
		return false
	}
}

func (q *Queue) explain(err error) error {
	if isAway(err) && (q.Destination.Logs == owner || q.Destination.Traces == owner) {
		return errNoOwner
	}
	return err
}

// report passes trouble on, unless the like of it was passed on a moment ago.
func (q *Queue) report(err error) {
	if err == nil {
		return
	}
	kind := err.Error()
	if s, ok := status.FromError(err); ok {
		kind = kind[:min(len(kind), 12)] + s.Code().String() // a connection's details change with each try
	}
	if last, ok := q.reported.Load(kind); !ok || time.Since(last.(time.Time)) > quietPeriod {
		q.reported.Store(kind, time.Now())
		q.Report(err)
	}
}
