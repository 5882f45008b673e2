package swarmkit

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/swarmkit/swarmkit/runtime/internal/delivery"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// scope is one span and the events that belong to it.
type scope struct {
	run    *run
	parent *scope
	depth  int
	// ctx holds the scope and its span.
	ctx   context.Context
	span  trace.Span
	began time.Time
	// common is on every event of the scope and of those in it; subject is on the events about
	// the scope itself.
	common, subject object
	// arguments describes a tool call's arguments.
	arguments object
	// audit applies to the scope's own events, and inherited to those of the scopes in it.
	audit, inherited *redact.Policy
	// handoff is the event that handed over the work which is done in this scope.
	handoff uuid.UUID
	// abandon ends the scope from outside.
	abandon func(error) error
	ending  atomic.Bool
	// spent is guarded by the SDK's lock.
	spent tally

	// The run's lock guards the rest.
	described semconv.Span
	place     delivery.Place
	header    delivery.Header
	ended     bool
	notes     object
	turn      turnTotals
	// streams are the model calls that nothing but this scope's end is sure to close.
	streams []*scope
	// unrecorded is the first error in recording one of the scope's events.
	unrecorded error
}

type scopeKey struct{}

func scopeOf(ctx context.Context) *scope {
	s, _ := ctx.Value(scopeKey{}).(*scope)
	return s
}

// Check returns an error if the run must not take another step: it was stopped, ctx is done, or the
// spool has no room. Every step calls it first; a step that takes long may call it as it goes.
func Check(ctx context.Context) error {
	_, err := nextStep(ctx)
	return err
}

// nextStep is where a stop is noticed.
func nextStep(ctx context.Context) (*scope, error) {
	s := scopeOf(ctx)
	if s == nil {
		return nil, ErrNoRun
	}
	if err := s.run.interrupted(ctx); err != nil {
		return nil, err
	}
	if err := s.run.sdk.room(ctx); err != nil {
		return nil, cmp.Or(s.run.interrupted(ctx), err)
	}
	return s, nil
}

// child opens a scope in the same run. An empty id or phase is the parent's.
func (s *scope) child(ctx context.Context, described semconv.Span, id, phase string) *scope {
	s.run.mu.Lock()
	id, phase = cmp.Or(id, s.place.ScopeID), cmp.Or(phase, s.place.Phase)
	s.run.mu.Unlock()
	child := s.run.open(ctx, s, described, id, phase)
	child.common, child.handoff = slices.Clip(s.common), s.handoff
	return child
}

func (r *run) open(ctx context.Context, parent *scope, described semconv.Span, id, phase string) *scope {
	described.Agent, described.Conversation = r.envelope.AgentID, r.envelope.SessionID
	s := &scope{run: r, parent: parent, described: described, began: time.Now()}
	if parent != nil {
		s.depth, s.audit, s.inherited = parent.depth+1, parent.inherited, parent.inherited
	}
	kind := trace.SpanKindInternal
	if described.Scope == semconv.ScopeModel {
		kind = trace.SpanKindClient
	}
	s.place = delivery.Place{
		Envelope: r.envelope, Parent: trace.SpanContextFromContext(ctx).SpanID(),
		Scope: described.Scope, SpanName: r.sdk.mask(described.Name()),
	}
	ctx, s.span = r.sdk.tracer.Start(ctx, s.place.SpanName, trace.WithSpanKind(kind))
	s.ctx = context.WithValue(ctx, scopeKey{}, s)
	s.place.Trace, s.place.Span = s.span.SpanContext().TraceID(), s.span.SpanContext().SpanID()
	s.place.ScopeID, s.place.Phase = r.sdk.maskID(id), phase
	return s
}

// enclosing returns the nearest scope of a kind in the run, or nil. A delegation also counts as
// enclosing the run that it started.
func (s *scope) enclosing(kind semconv.Scope) *scope {
	at := s
	for ; at != nil && at.run == s.run; at = at.parent {
		if at.place.Scope == kind {
			return at
		}
	}
	if at != nil && kind == semconv.ScopeSubagent && at.place.Scope == kind {
		return at
	}
	return nil
}

// update changes what the run's lock guards.
func (s *scope) update(change func()) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	change()
}

func (s *scope) setPhase(phase string) { s.update(func() { s.place.Phase, s.header = phase, "" }) }

// recorded returns an error if any event of the scope could not be written.
func (s *scope) recorded() (err error) {
	s.update(func() { err = s.unrecorded })
	return err
}

// watch makes the scope known to [SDK.Close], once its opening events are out.
func (s *scope) watch(abandon func(error) error) {
	s.abandon = abandon
	sdk := s.run.sdk
	sdk.mu.Lock()
	defer sdk.mu.Unlock()
	sdk.open[s] = struct{}{}
}

// perform runs body in a scope whose opening events are out, and has finish emit the closing ones
// however body ends. If the opening events could not be written, body does not run.
func perform[T any](s *scope, body func(context.Context) (T, error), finish func(ending, T)) (result T, err error) {
	s.watch(func(cause error) error {
		var none T
		return s.end(cause, func(e ending) { finish(e, none) })
	})
	returned := false
	defer func() {
		if returned {
			return
		}
		value := recover()
		if value == nil { // runtime.Goexit
			_ = s.abandon(errAbandoned)
			return
		}
		_ = s.abandon(&panicError{value, tracebackHash()}) // there is nobody to return an error to
		panic(value)
	}()
	if err = s.recorded(); err == nil {
		result, err = body(s.ctx)
	}
	returned, err = true, withCause(s.ctx, err)
	return result, joinErrors(err, s.end(err, func(e ending) { finish(e, result) }))
}

// performOnly is perform for a body with no result.
func performOnly(s *scope, body func(context.Context) error, finish func(ending)) error {
	_, err := perform(s,
		func(ctx context.Context) (any, error) { return nil, body(ctx) },
		func(e ending, _ any) { finish(e) })
	return err
}

// end closes the scope, once, and returns any error in recording it.
func (s *scope) end(cause error, finish func(ending)) error {
	sdk := s.run.sdk
	if !s.ending.CompareAndSwap(false, true) {
		return nil
	}
	var streams []*scope
	s.update(func() { streams, s.streams = s.streams, nil })
	for _, stream := range streams {
		_ = stream.abandon(errAbandoned) // if the spool fails, this scope's own end says so
	}
	e := endingOf(s.ctx, cause)
	e.duration = time.Since(s.began).Milliseconds()
	s.update(func() { s.described.Status = e.status })
	finish(e)

	s.run.mu.Lock()
	s.ended, s.place.Late, s.header = true, true, ""
	described, unrecorded := s.described, s.unrecorded
	s.run.mu.Unlock()
	if described.Status.IsError() {
		described.ErrorType = cmp.Or(e.code, "error")
		s.span.SetStatus(codes.Error, e.message)
	}
	s.span.SetAttributes(described.Attributes()...)
	s.span.End()

	sdk.mu.Lock()
	defer sdk.mu.Unlock()
	delete(sdk.open, s)
	return unrecorded
}
