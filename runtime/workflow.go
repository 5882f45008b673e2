package swarmkit

import (
	"context"
	"errors"

	"github.com/swarmkit/swarmkit/semconv"
)

// WorkflowSpec describes a graph of steps. Only ID is required.
type WorkflowSpec struct {
	ID           string
	Nodes, Edges int
}

// Workflow runs body as a workflow. The run's events in it carry its workflow_id.
func Workflow(ctx context.Context, spec WorkflowSpec, body func(context.Context) error) error {
	parent, err := nextStep(ctx)
	if err != nil {
		return err
	}
	if spec.ID == "" {
		return errors.New("swarmkit: a workflow needs an ID")
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeWorkflow, Subject: spec.ID}, "workflow:"+spec.ID, semconv.PhaseWorkflow)
	s.common = fields().text("workflow_id", s.run.sdk.maskID(spec.ID)).over(s.common)
	size := func() object {
		return fields().int("node_count", int64(spec.Nodes)).int("edge_count", int64(spec.Edges))
	}
	s.handoff = s.emit(semconv.WorkflowStart, size())
	return performOnly(s, body, func(e ending) {
		s.emitLast(semconv.WorkflowEnd, size().text("status", string(e.status)).failure(e).int("duration_ms", e.duration))
	})
}

// PlanSpec describes what a planner is given.
type PlanSpec struct {
	Task     string
	Messages int
	// Replan says that a plan exists already.
	Replan bool
}

// PlanResult is a plan.
type PlanResult struct {
	ID string
	// Text is the plan as the planner wrote it.
	Text  string
	Steps []string
}

// Plan records the planning that body does.
func Plan(ctx context.Context, spec PlanSpec, body func(context.Context) (PlanResult, error)) (PlanResult, error) {
	parent, err := nextStep(ctx)
	if err != nil {
		return PlanResult{}, err
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopePlan}, "plan:"+parent.run.ID, semconv.PhasePlanning)
	s.emit(semconv.PlanningStart, fields().bool("has_existing_plan", spec.Replan))
	s.emit(semconv.PlanningInputPrepared, fields().text("task_preview", spec.Task).count("message_count", spec.Messages))
	return perform(s, body, func(e ending, plan PlanResult) {
		if e.err != nil {
			s.emitLast(semconv.PlanningFailed, fields().text("status", string(e.status)).failure(e))
			return
		}
		s.emitLast(semconv.PlanningEnd, fields().text("plan_id", plan.ID).bool("plan_created", plan.Text != "" || len(plan.Steps) > 0).
			int("plan_step_count", int64(len(plan.Steps))).text("raw_plan_preview", plan.Text).list("steps", plan.Steps))
	})
}
