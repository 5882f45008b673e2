package swarmkit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/semconv"
)

const (
	pollWait = 25 * time.Second
	// settle is how long the list of open runs may be out of date at the server. It spares a poll
	// for each of many short runs.
	settle = 10 * time.Millisecond
	// deadlineGrace is how long after a review's deadline a silent server is waited for.
	deadlineGrace = 2 * time.Second
)

// line is the connection on which people's answers and stops come back from the server.
type line struct {
	sdk    *SDK
	client *api.Client
	// remote is set when the environment names the server, which is then expected to be there.
	remote bool
	report func(error)
	hangUp func()

	mu   sync.Mutex
	runs map[*run]struct{}
	// started gets a signal when a run is added.
	started chan struct{}
}

func openLine(sdk *SDK, remote api.Remote, report func(error)) (_ *line, err error) {
	l := &line{sdk: sdk, remote: remote.URL != "", report: report, runs: map[*run]struct{}{}, started: make(chan struct{}, 1)}
	if l.remote {
		if l.client, err = remote.Client(); err != nil {
			return nil, fmt.Errorf("$%s: %w", api.ServerVar, err)
		}
	} else {
		l.client = &api.Client{URL: "http://owner", HTTP: &http.Client{Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return sdk.workspace.DialOwner(ctx) },
		}}}
	}
	l.client.Patience = -1 // the loops here do the repeating
	ctx, cancel := context.WithCancel(context.Background())
	var listening sync.WaitGroup
	listening.Go(func() { l.listen(ctx) })
	l.hangUp = func() {
		cancel()
		listening.Wait()
		l.client.HTTP.CloseIdleConnections()
	}
	return l, nil
}

// watch has the run stopped if a person asks, until the returned function is called.
func (l *line) watch(r *run) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.runs[r] = struct{}{}
	select {
	case l.started <- struct{}{}:
	default:
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.runs, r)
	}
}

// retryPace is quick enough on the socket to catch a command that owns the workspace only to answer.
func (l *line) retryPace() *backoff.ExponentialBackOff {
	pace := backoff.NewExponentialBackOff()
	if pace.InitialInterval, pace.MaxInterval = 10*time.Millisecond, 150*time.Millisecond; l.remote {
		pace.MaxInterval = time.Second
	}
	return pace
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// listen keeps one poll open for all the runs under way.
func (l *line) listen(ctx context.Context) {
	pace, reported := l.retryPace(), false
	for ctx.Err() == nil {
		runs := l.unstopped()
		if len(runs) == 0 {
			select {
			case <-l.started:
				pause(ctx, settle)
			case <-ctx.Done():
			}
			continue
		}
		err := l.pollStops(ctx, runs)
		if err == nil || errors.Is(err, context.Canceled) {
			pace.Reset()
			reported = false
			continue
		}
		if l.remote && !reported {
			l.report(fmt.Errorf("`swarmkit stop` cannot reach this process for now: %w", err))
			reported = true
		}
		pause(ctx, pace.NextBackOff())
	}
}

func (l *line) unstopped() (runs []*run) {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.started:
	default:
	}
	for r := range l.runs {
		if r.stopped.Load() == nil {
			runs = append(runs, r)
		}
	}
	return runs
}

// pollStops makes one poll, which it gives up soon after another run starts.
func (l *line) pollStops(ctx context.Context, runs []*run) error {
	wait := gate.StopWait{TimeoutMS: pollWait.Milliseconds()}
	for _, r := range runs {
		wait.Runs = append(wait.Runs, gate.Execution{RunID: r.envelope.RunID, Since: r.scope.began.UnixMilli()})
	}
	ctx, cancel := context.WithTimeout(ctx, 2*pollWait)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer cancel()
	watching.Go(func() {
		// Even when runs start all the time, a poll gets the time to go out and come back, and a
		// long list is sent less often.
		oldEnough := time.Now().Add(25*time.Millisecond + time.Duration(len(runs))*50*time.Microsecond)
		if l.remote {
			oldEnough = oldEnough.Add(500 * time.Millisecond)
		}
		select {
		case <-l.started:
			pause(ctx, max(settle, time.Until(oldEnough)))
			cancel()
		case <-ctx.Done():
		}
	})
	got, err := gate.AwaitStop.Call(ctx, l.client, wait)
	stops := map[string]gate.Stop{}
	for _, stop := range got.Stops {
		stops[stop.RunID] = stop
	}
	for _, r := range runs {
		if stop, ok := stops[r.envelope.RunID]; ok {
			r.stop(fmt.Errorf("%w: %s", ErrStopped, stop.Why()))
		}
	}
	return err
}

// awaitAnswer returns a state that is final, or an error. Without a server it waits on.
func (l *line) awaitAnswer(ctx context.Context, wait gate.AnswerWait, id string, asking Asking) (gate.Answer, error) {
	expired := errors.New("its deadline passed, and the server did not answer")
	if !asking.Deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, max(time.Until(asking.Deadline), 0)+deadlineGrace, expired)
		defer cancel()
	}
	// The first poll returns at once, so the request has to be there for an earlier answer to be found.
	flushing, cancel := context.WithTimeout(ctx, 5*time.Second)
	_ = l.sdk.queue.Flush(flushing) // the spool keeps the request, and the poll fails in the same way
	cancel()
	pace, reported := l.retryPace(), false
	for first := true; ; first = false {
		polling, cancel := context.WithTimeout(ctx, 2*pollWait)
		got, err := gate.AwaitAnswer.Call(polling, l.client, wait)
		cancel()
		refusal, _ := errors.AsType[*api.Error](err)
		switch {
		case err == nil && !got.Open():
			return got, nil
		case errors.Is(context.Cause(ctx), expired):
			return gate.Answer{State: semconv.DecisionRejected, By: "swarmkit", Comment: expired.Error(), Expired: true}, nil
		case ctx.Err() != nil:
			return gate.Answer{}, withCause(ctx, ctx.Err())
		case refusal != nil && refusal.Status < http.StatusInternalServerError && refusal.Status != http.StatusTooManyRequests:
			return gate.Answer{}, fmt.Errorf("swarmkit: waiting for review %s: %w", id, err)
		}
		if first && asking.Waiting != nil {
			asking.Waiting(id)
		}
		if asking.NoWait {
			return gate.Answer{}, ErrPending
		}
		if err == nil && got.State == gate.Unknown && !first {
			err = errors.New("the server has not received the request; events must go to the same one")
		}
		if wait.TimeoutMS = pollWait.Milliseconds(); err != nil {
			if !reported {
				l.report(fmt.Errorf("review %s waits for a server: %w", id, err))
			}
			reported = true
			pause(ctx, pace.NextBackOff())
		}
	}
}
