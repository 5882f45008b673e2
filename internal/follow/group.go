// Package follow runs the followers of the committed log, each behind a durable cursor.
//
// A follower that is slow or failing never holds up ingest. It catches up later, and sees each
// record at least once.
package follow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/audit"
)

// Group owns the goroutines of a log's followers.
type Group struct {
	log    *audit.Log
	logger *zap.Logger
	// mask makes an error's text fit to show.
	mask func(string) string

	ctx      context.Context
	cancel   context.CancelFunc
	draining chan struct{}
	running  sync.WaitGroup

	mu      sync.Mutex
	members []*Progress
}

// NewGroup returns a group with no followers.
func NewGroup(log *audit.Log, logger *zap.Logger, mask func(string) string) *Group {
	ctx, cancel := context.WithCancel(context.Background())
	return &Group{log: log, logger: logger, mask: mask, ctx: ctx, cancel: cancel, draining: make(chan struct{})}
}

// Stop lets the followers reach the head, until ctx ends or they fail, and then ends them.
func (g *Group) Stop(ctx context.Context) {
	close(g.draining)
	defer context.AfterFunc(ctx, g.cancel)()
	g.running.Wait()
	g.cancel()
}

func (g *Group) isDraining() bool {
	select {
	case <-g.draining:
		return true
	default:
		return false
	}
}

// Status is how one follower is doing.
type Status struct {
	Name   string `json:"name"`
	Cursor int64  `json:"cursor"`
	// Lag is how many records it has still to handle.
	Lag int64 `json:"lag"`
	// Error is why its latest attempt failed, if it did.
	Error string `json:"error,omitempty"`
	// Elsewhere is set while another node of the fleet runs it.
	Elsewhere bool `json:"elsewhere,omitempty"`
}

// Statuses reports on every follower.
func (g *Group) Statuses() []Status {
	g.mu.Lock()
	members := slices.Clone(g.members)
	g.mu.Unlock()
	statuses := make([]Status, len(members))
	for i, p := range members {
		cursor := p.cursor.Load()
		statuses[i] = Status{Name: p.name, Cursor: cursor, Lag: max(g.log.Head()-cursor, 0), Elsewhere: p.elsewhere.Load()}
		if failure := p.failure.Load(); failure != nil {
			statuses[i].Error = *failure
		}
	}
	return statuses
}

// Progress is one follower's standing in its group.
type Progress struct {
	group     *Group
	name      string
	cursor    atomic.Int64
	failure   atomic.Pointer[string]
	elsewhere atomic.Bool
}

// report notes an attempt's result. Only a change is logged, so an outage is two lines.
func (p *Progress) report(err error) {
	if err == nil {
		if p.failure.Swap(nil) != nil {
			p.group.logger.Warn("Working again", zap.String("follower", p.name))
		}
		return
	}
	text := p.group.mask(err.Error())
	if p.failure.Swap(&text) == nil {
		p.group.logger.Warn("Failing; it will catch up later", zap.String("follower", p.name), zap.String("error", text))
	}
}

// Retry calls attempt until it succeeds or the group stops. An error made by backoff.Permanent
// ends it, and one made by backoff.RetryAfter sets the wait.
func (p *Progress) Retry(ctx context.Context, attempt func() error) error {
	// While the group drains, a failure is not waited out: the cursor keeps the place.
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-p.group.draining:
			cancel()
		case <-waiting.Done():
		}
	}()
	pace := backoff.NewExponentialBackOff()
	pace.InitialInterval, pace.MaxInterval = 100*time.Millisecond, 5*time.Second
	_, err := backoff.Retry(waiting, func() (struct{}, error) { return struct{}{}, attempt() },
		backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, _ time.Duration) { p.report(err) }))
	if err == nil {
		p.report(nil)
	}
	return backoff.LastError(err)
}
