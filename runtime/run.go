package swarmkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/swarmkit/swarmkit/runtime/bus"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Values of [RunSpec.Role].
const (
	RoleRoot   = "root"
	RoleLeader = "leader"
	RoleWorker = "worker"
)

// RunSpec describes one agent's run. Only Agent is required.
type RunSpec struct {
	Agent string
	// Role is root for a run with no parent and worker for any other, unless it is set.
	Role string
	// ID, TraceID and SessionID are made up, or taken from the parent, unless they are set. To
	// resume a run, give it the ones it had: see [Current].
	ID, TraceID, SessionID string
	// Mode is the execution_mode: leader for a root run and bypass for a child, unless it is set.
	Mode string
	// Task is what the agent is asked to do. It is recorded when the run is delegated or has a Topology.
	Task any

	// The fields below are recorded on session.start. The SDK enforces no limit.
	Model, APIMode              string
	Stream, StreamReasoning     bool
	MaxIterations, MaxToolCalls int

	// Topology, if set, frames the run with run_started and run_ended as well. Trigger says what started it.
	Topology, Trigger string
	// TurnsDone and ToolCallsDone are what earlier executions of a resumed run got through.
	TurnsDone, ToolCallsDone int
	// MaxSubscribers is the limit of a child run's own bus.
	MaxSubscribers int
}

// RunInfo identifies a run.
type RunInfo struct {
	ID, TraceID, SessionID string
	Agent, Role            string
	// ParentID is the run that started this one, and Ancestors the agents above it from the root down.
	ParentID  string
	Ancestors []string
}

// Outcome is how a run ended, where its function's error does not say it all.
type Outcome struct {
	// Status and StopReason replace those derived from the error, if they are set.
	Status     semconv.Status
	StopReason string
	Warnings   []string
	// Outputs and ExitCode go on run_ended.
	Outputs  any
	ExitCode *int
}

type run struct {
	RunInfo
	sdk    *SDK
	parent *run
	scope  *scope
	bus    *bus.Bus
	// envelope is masked.
	envelope event.Envelope
	cancel   context.CancelCauseFunc
	stopped  atomic.Pointer[error]

	// mu is held while an event is published.
	mu                      sync.Mutex
	turns, compactions      int
	toolCalls, toolFailures int
	outcome                 Outcome
}

// Run runs an agent. If ctx holds a span, or $TRACEPARENT names one, the run joins that trace. If
// it holds a run, this one is its child.
//
// The status comes from the error: none is completed, a cancellation or a stop is cancelled, a
// deadline is timeout, and any other is failed. [SetOutcome] can say otherwise.
func (sdk *SDK) Run(ctx context.Context, spec RunSpec, body func(context.Context) error) error {
	if sdk.closed.Load() {
		return ErrClosed
	}
	if err := joinErrors(spec.validate(), sdk.room(ctx)); err != nil {
		return err
	}
	r := sdk.newRun(ctx, spec)
	return r.execute(spec, body)
}

func (spec *RunSpec) validate() error {
	switch {
	case spec.Agent == "":
		return errors.New("swarmkit: a run needs an Agent")
	case !slices.Contains([]string{"", RoleRoot, RoleLeader, RoleWorker}, spec.Role):
		return fmt.Errorf("swarmkit: the role of %s is %q: use root, leader or worker", spec.Agent, spec.Role)
	}
	return nil
}

func (sdk *SDK) newRun(ctx context.Context, spec RunSpec) *run {
	r := &run{
		sdk: sdk, bus: sdk.bus, turns: spec.TurnsDone, toolCalls: spec.ToolCallsDone,
		ID: cmp.Or(spec.ID, newID().String()), TraceID: spec.TraceID, SessionID: spec.SessionID, Agent: spec.Agent,
	}
	role, kind, mode, phase := RoleRoot, semconv.RunKindLeader, semconv.ModeLeader, semconv.PhaseMainTurn
	var parentAgent string
	above := scopeOf(ctx)
	if above != nil && above.run.sdk != sdk {
		above = nil
	}
	if above != nil {
		p := above.run
		role, kind, mode, phase = RoleWorker, semconv.RunKindSubagent, semconv.ModeBypass, semconv.PhaseSubagent
		r.parent, r.bus, parentAgent = p, p.bus.Child(spec.MaxSubscribers), p.Agent
		r.ParentID, r.Ancestors = p.ID, append(slices.Clip(p.Ancestors), p.Agent)
		r.TraceID, r.SessionID = cmp.Or(r.TraceID, p.TraceID), cmp.Or(r.SessionID, p.SessionID)
	}
	ctx, r.TraceID = joinTrace(ctx, r.TraceID)
	r.Role, r.SessionID = cmp.Or(spec.Role, role), cmp.Or(r.SessionID, newID().String())
	r.envelope = event.Envelope{
		RunID: r.ID, RequestID: r.ID, AgentID: r.Agent, TraceID: r.TraceID, SessionID: r.SessionID,
		ParentAgentID: parentAgent, ParentRunID: r.ParentID, RunKind: kind, ExecutionMode: cmp.Or(spec.Mode, mode),
	}
	if sdk.redactor != nil {
		sdk.redactor.Envelope(&r.envelope)
	}
	ctx, r.cancel = context.WithCancelCause(ctx)
	r.scope = r.open(ctx, above, semconv.Span{Scope: semconv.ScopeRun, Subject: r.envelope.AgentID}, "session:"+r.ID, phase)
	if above != nil {
		r.scope.handoff = above.handoff
	}
	return r
}

// joinTrace returns the context in which a run's span starts, and the run's trace_id.
func joinTrace(ctx context.Context, traceID string) (context.Context, string) {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{
			"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE"),
		})
	}
	incoming := trace.SpanContextFromContext(ctx)
	if traceID == "" && incoming.IsValid() {
		return ctx, incoming.TraceID().String()
	}
	traceID = cmp.Or(traceID, trace.TraceID(newID()).String())
	if id := event.OTelTraceID(traceID); incoming.TraceID() != id {
		// A parent with no span id makes the span a root of that trace.
		ctx = trace.ContextWithSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id}))
	}
	return ctx, traceID
}

func (r *run) execute(spec RunSpec, body func(context.Context) error) error {
	s := r.scope
	defer r.cancel(nil)
	if spec.Topology != "" {
		s.emit(semconv.RunStarted, fields().text("topology_id", spec.Topology).
			text("trigger_source", cmp.Or(spec.Trigger, "manual")).raw("inputs", describeValue(spec.Task)))
	}
	started := s.emit(semconv.SessionStart, fields().text("model", spec.Model).text("api_mode", spec.APIMode).
		bool("stream", spec.Stream).bool("stream_reasoning_enabled", spec.StreamReasoning).
		count("max_iterations", spec.MaxIterations).count("max_tool_calls", spec.MaxToolCalls).text("agent_role", r.Role))
	if r.sdk.line != nil {
		defer r.sdk.line.watch(r)()
	}
	if s.handoff == uuid.Nil {
		s.handoff = started
	}
	return performOnly(s, func(ctx context.Context) error {
		if err := r.interrupted(ctx); err != nil {
			return err
		}
		return body(ctx)
	}, func(e ending) { r.finish(spec, e) })
}

func (r *run) finish(spec RunSpec, e ending) {
	s := r.scope
	reason := "end_turn"
	switch e.status {
	case semconv.StatusCompleted:
	case semconv.StatusPartial:
		reason = semconv.StopApprovalRequired
	case semconv.StatusCancelled:
		reason = "cancelled"
		s.emit(semconv.LoopCancelled, fields().text("reason", e.message))
	default:
		if reason = "error"; e.status == semconv.StatusDenied {
			e.status = semconv.StatusFailed // a run is not an action, so it cannot be denied
		}
		s.emit(semconv.LoopError, fields().failure(e))
	}
	var o Outcome
	s.update(func() {
		r.outcome.Status, r.outcome.StopReason = cmp.Or(r.outcome.Status, e.status), cmp.Or(r.outcome.StopReason, reason)
		o = r.outcome
		s.described.Status, s.described.StopReason = o.Status, o.StopReason
	})
	ended := func() object {
		return fields().text("status", string(o.Status)).text("stop_reason", o.StopReason).int("duration_ms", e.duration)
	}
	s.setPhase(semconv.PhaseFinalization)
	s.emitLast(semconv.SessionEnd, ended().failure(e).list("warnings", o.Warnings))
	if spec.Topology != "" {
		payload := ended().float("total_cost_usd", s.tally().cost()).raw("outputs", describeValue(o.Outputs))
		if o.ExitCode != nil {
			payload = payload.int("exit_code", int64(*o.ExitCode))
		}
		s.emitLast(semconv.RunEnded, payload)
	}
}

func (r *run) stop(cause error) {
	r.stopped.CompareAndSwap(nil, &cause)
	r.cancel(cause)
}

// interrupted also sees a stop through a context that was detached from the run's.
func (r *run) interrupted(ctx context.Context) error {
	for at := r; at != nil; at = at.parent {
		if cause := at.stopped.Load(); cause != nil {
			return *cause
		}
	}
	if r.sdk.closed.Load() {
		return ErrClosed
	}
	return withCause(ctx, ctx.Err())
}

// Current returns the run that ctx belongs to, and whether there is one.
func Current(ctx context.Context) (RunInfo, bool) {
	if s := scopeOf(ctx); s != nil {
		return s.run.RunInfo, true
	}
	return RunInfo{}, false
}

// Bus returns the bus of the run in ctx, or nil. A child run has its own; root runs share the SDK's.
func Bus(ctx context.Context) *bus.Bus {
	if s := scopeOf(ctx); s != nil {
		return s.run.bus
	}
	return nil
}

// SetOutcome says how the run in ctx ends. Each call sets the fields it has, and adds its warnings.
func SetOutcome(ctx context.Context, o Outcome) error {
	s := scopeOf(ctx)
	if s == nil {
		return ErrNoRun
	}
	if !slices.Contains([]semconv.Status{
		"", semconv.StatusCompleted, semconv.StatusPartial, semconv.StatusFailed, semconv.StatusTimeout, semconv.StatusCancelled,
	}, o.Status) {
		return fmt.Errorf("swarmkit: a run cannot end as %q: use completed, partial, failed, timeout or cancelled", o.Status)
	}
	s.update(func() {
		was := &s.run.outcome
		was.Status, was.StopReason, was.ExitCode = cmp.Or(o.Status, was.Status), cmp.Or(o.StopReason, was.StopReason), cmp.Or(o.ExitCode, was.ExitCode)
		if was.Warnings = append(was.Warnings, o.Warnings...); o.Outputs != nil {
			was.Outputs = o.Outputs
		}
	})
	return nil
}
