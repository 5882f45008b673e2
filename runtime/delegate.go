package swarmkit

import (
	"cmp"
	"context"

	"github.com/swarmkit/swarmkit/semconv"
)

// Result is how a child run ended.
type Result[T any] struct {
	Agent, RunID string
	Value        T
	Err          error
	Status       semconv.Status
	// ToolCalls and ToolFailures count the child's own tools and skills.
	ToolCalls, ToolFailures int
	Warnings                []string
}

// Delegate hands a task to a sub-agent, whose run is body.
func Delegate[T any](ctx context.Context, spec RunSpec, body func(context.Context) (T, error)) (value T, err error) {
	parent, err := nextStep(ctx)
	if err = cmp.Or(err, spec.validate()); err != nil {
		return value, err
	}
	spec.ID = cmp.Or(spec.ID, newID().String())
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeSubagent, Subject: spec.Agent}, "subagent:"+spec.ID, semconv.PhaseSubagent)
	s.subject = fields().text("child_agent_id", spec.Agent).text("correlation_id", spec.ID)
	task := previewOf(describeValue(spec.Task))
	s.emit(semconv.SubagentStart, fields().text("child_request_id", spec.ID).text("task_preview", task))
	s.handoff = s.emit(semconv.SubagentDispatchStart, fields().text("task_preview", task))
	result, err := perform(s, func(ctx context.Context) (Result[T], error) {
		result := runChild(s.run.sdk.newRun(ctx, spec), spec, body)
		return result, result.Err
	}, func(e ending, result Result[T]) {
		if e.err == nil {
			raw := previewOf(describeValue(result.Value))
			s.emit(semconv.SubagentResultRaw, fields().int("raw_chars", chars(raw)).text("raw_preview", raw))
		}
		status := cmp.Or(result.Status, e.status)
		s.update(func() { s.described.Status = status })
		s.emitLast(semconv.SubagentEnd, fields().text("status", string(status)).int("duration_ms", e.duration).
			int("tool_calls_total", int64(result.ToolCalls)).int("tool_failures", int64(result.ToolFailures)).list("warnings", result.Warnings))
	})
	return result.Value, err
}

func runChild[T any](r *run, spec RunSpec, body func(context.Context) (T, error)) Result[T] {
	result := Result[T]{Agent: r.Agent, RunID: r.ID}
	result.Err = r.execute(spec, func(ctx context.Context) (err error) {
		result.Value, err = body(ctx)
		return err
	})
	r.scope.update(func() {
		result.Status, result.Warnings = r.outcome.Status, r.outcome.Warnings
		result.ToolCalls, result.ToolFailures = r.toolCalls, r.toolFailures
	})
	return result
}

// Selection is the choice of which sub-agents to use.
type Selection struct {
	Agents []string
	Reason string
}

// Select records how body chooses among candidate agents. Method names the way it chooses.
func Select(ctx context.Context, method string, candidates []string, body func(context.Context) (Selection, error)) (Selection, error) {
	parent, err := nextStep(ctx)
	if err != nil {
		return Selection{}, err
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeSelection}, "subagent-selection:"+parent.run.ID, semconv.PhaseSubagent)
	s.emit(semconv.SubagentSelectionStart, fields().list("candidate_agent_ids", candidates).text("policy_name", method))
	return perform(s, body, func(e ending, chosen Selection) {
		s.emitLast(semconv.SubagentSelectionEnd, fields().text("status", string(e.status)).failure(e).
			list("selected_agent_ids", chosen.Agents).text("selection_reason", chosen.Reason))
	})
}
