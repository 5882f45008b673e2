package bus

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// MaxBacklog is how many bytes of events may wait for one subscriber. Past it, the subscriber
// misses events, and [Subscription.Missed] counts them.
const MaxBacklog = 32 << 20

// eventOverhead is about what a queued event takes beside its payload.
const eventOverhead = 256

// Subscription is one handler's place on a bus.
type Subscription struct {
	bus      *Bus
	prefix   string
	wildcard bool
	handler  func(event.Event)

	backlog, missed, panics atomic.Int64

	mu    sync.Mutex
	queue []event.Event
	// idle is closed when the handler's goroutine ends, and is nil while there is none.
	idle chan struct{}
}

// Cancel ends the subscription. Events that are already queued are still handled.
func (s *Subscription) Cancel() {
	b := s.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.Index(b.subscriptions, s); i >= 0 {
		b.subscriptions = slices.Delete(b.subscriptions, i, i+1)
		b.watchers.Add(-1)
	}
}

// Wait returns once the handler has caught up, or ctx is done.
func (s *Subscription) Wait(ctx context.Context) error {
	s.mu.Lock()
	idle := s.idle
	s.mu.Unlock()
	if idle == nil {
		return nil
	}
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Missed counts the events that the handler did not get because it was too far behind.
func (s *Subscription) Missed() int64 { return s.missed.Load() }

// Panics counts the events on which the handler panicked.
func (s *Subscription) Panics() int64 { return s.panics.Load() }

func (s *Subscription) offer(e *event.Event) {
	if e.Name != s.prefix && (!s.wildcard || !strings.HasPrefix(e.Name, s.prefix)) {
		return
	}
	if s.backlog.Load() >= MaxBacklog {
		s.missed.Add(1)
		return
	}
	s.backlog.Add(weight(e))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, *e)
	if s.idle == nil {
		s.idle = make(chan struct{})
		go s.work()
	}
}

func weight(e *event.Event) int64 { return int64(len(e.Payload)) + eventOverhead }

// work lives only while there are events, so an idle subscription needs no clean-up.
func (s *Subscription) work() {
	for {
		s.mu.Lock()
		batch := s.queue
		s.queue = nil
		if len(batch) == 0 {
			close(s.idle)
			s.idle = nil
			s.mu.Unlock()
			return
		}
		s.mu.Unlock()
		for i := range batch {
			s.handle(&batch[i])
		}
	}
}

func (s *Subscription) handle(e *event.Event) {
	defer func() {
		s.backlog.Add(-weight(e))
		// The panic's value is left out: it may quote an unredacted event.
		if recover() != nil && s.panics.Add(1) == 1 {
			slog.Warn("swarmkit: a subscriber panicked; later panics are only counted", "event", e.Name)
		}
	}()
	s.handler(*e)
}
