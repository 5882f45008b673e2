// Package bus hands a run's events to subscribers in the same process.
//
// Subscribers watch; they are not the audit. They get events before redaction, on goroutines of
// their own, so one that is slow or panics holds up neither the run nor another subscriber.
package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// DefaultLimit is how many subscribers a bus accepts unless it is told otherwise.
const DefaultLimit = 100

// ErrTooManySubscribers is returned by [Bus.Subscribe] on a bus that has reached its limit.
var ErrTooManySubscribers = errors.New("the bus has reached its subscriber limit")

// Bus numbers events and passes them to its subscribers and to its parent.
type Bus struct {
	parent *Bus
	limit  int
	// watchers is len(subscriptions), readable without the lock.
	watchers atomic.Int32

	mu            sync.Mutex
	seq           int64
	subscriptions []*Subscription
}

// New returns a root bus that accepts limit subscribers; 0 means [DefaultLimit].
func New(limit int) *Bus {
	if limit <= 0 {
		limit = DefaultLimit
	}
	return &Bus{limit: limit}
}

// Child returns a bus with its own seq and subscriber limit, whose events also reach b unchanged.
func (b *Bus) Child(limit int) *Bus {
	child := New(limit)
	child.parent = b
	return child
}

// Subscribe calls handler, in order, with each event that matches pattern: an event name, a prefix
// such as "tool.*", or "*".
func (b *Bus) Subscribe(pattern string, handler func(event.Event)) (*Subscription, error) {
	prefix, wildcard := strings.CutSuffix(pattern, "*")
	if pattern == "" || strings.Contains(prefix, "*") || wildcard && prefix != "" && !strings.HasSuffix(prefix, ".") {
		return nil, fmt.Errorf(`cannot subscribe to %q: use an event name, "domain.*" or "*"`, pattern)
	}
	if handler == nil {
		return nil, fmt.Errorf("cannot subscribe to %q: the handler is nil", pattern)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.subscriptions) >= b.limit {
		return nil, fmt.Errorf("%w of %d", ErrTooManySubscribers, b.limit)
	}
	s := &Subscription{bus: b, prefix: prefix, wildcard: wildcard, handler: handler}
	b.subscriptions = append(b.subscriptions, s)
	b.watchers.Add(1)
	return s, nil
}

// Watched reports whether anyone subscribes to this bus or to one above it.
func (b *Bus) Watched() bool {
	for ; b != nil; b = b.parent {
		if b.watchers.Load() > 0 {
			return true
		}
	}
	return false
}

// Publish sets the event's Seq and Time, and queues it for the subscribers. Time rises strictly
// across all the buses of a process, even when the wall clock is set back.
func (b *Bus) Publish(e *event.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seq++
	e.Seq, e.Time = b.seq, now()
	b.offer(e)
}

// offer runs with b.mu held. Locks are only ever taken from child to parent.
func (b *Bus) offer(e *event.Event) {
	for _, s := range b.subscriptions {
		s.offer(e)
	}
	if b.parent.Watched() {
		b.parent.mu.Lock()
		defer b.parent.mu.Unlock()
		b.parent.offer(e)
	}
}

// Wait returns once this bus's subscribers have handled what was published, or ctx is done.
func (b *Bus) Wait(ctx context.Context) error {
	b.mu.Lock()
	subscriptions := slices.Clone(b.subscriptions)
	b.mu.Unlock()
	for _, s := range subscriptions {
		if err := s.Wait(ctx); err != nil {
			return err
		}
	}
	return nil
}

var lastTime atomic.Int64

func now() int64 {
	wall := time.Now().UnixNano()
	for {
		last := lastTime.Load()
		if next := max(wall, last+1); lastTime.CompareAndSwap(last, next) {
			return next
		}
	}
}
