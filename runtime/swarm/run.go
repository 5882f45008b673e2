package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

// The stop reasons of a run that has used up a budget.
const (
	stopIterations = "max_iterations"
	stopToolCalls  = "max_tool_calls"
	stopCost       = "max_cost"
)

// run is one agent working on one task.
type run struct {
	*Engine
	agent  *agent
	parent *run
	id     string
	task   string

	messages []model.Message
	// turns and calls count what has finished.
	turns, calls int
	// spent includes the descendants. The engine's lock guards it.
	spent spending
	// ending is set by the step after which the run does not go on.
	ending *Result
	// interrupted is why this execution left the run unfinished.
	interrupted error
}

// newRun returns a run that stands after the last turn which the checkpoint has whole.
func (e *Engine) newRun(parent *run, a *agent, id, task string) *run {
	r := &run{Engine: e, agent: a, parent: parent, id: id, task: task}
	if a.SeesInput && parent != nil && e.checkpoint.Input != "" {
		task += "\n\nThe input of the whole run:\n" + e.checkpoint.Input
	}
	r.messages = []model.Message{{Role: model.User, Text: task}}
	e.checkpoint.get(r.id+"/spent", &r.spent)
	for {
		var answer model.Response
		if !e.checkpoint.get(r.turnKey(), &answer) || len(answer.ToolCalls) == 0 {
			return r
		}
		results := make([]model.ToolResult, len(answer.ToolCalls))
		for i := range results {
			if !e.checkpoint.get(r.callKey(i), &results[i]) {
				return r
			}
		}
		r.finishTurn(answer.Message, results)
	}
}

// turnKey and callKey name the steps of the turn under way.
func (r *run) turnKey() string      { return fmt.Sprintf("%s/%d", r.id, r.turns+1) }
func (r *run) callKey(i int) string { return fmt.Sprintf("%s/%d", r.turnKey(), i) }

func (r *run) finishTurn(answer model.Message, results []model.ToolResult) {
	r.messages = append(r.messages, answer, model.Message{Role: model.User, ToolResults: results})
	r.turns, r.calls = r.turns+1, r.calls+len(results)
}

func (r *run) spec() swarmkit.RunSpec {
	return swarmkit.RunSpec{
		Agent: r.agent.ID, Role: r.agent.role, ID: r.id, Task: r.task, Model: r.agent.provider.Model(), Stream: true,
		MaxIterations: r.maxIterations(), MaxToolCalls: r.maxToolCalls(), TurnsDone: r.turns, ToolCallsDone: r.calls,
	}
}

func (r *run) maxIterations() int { return valueOr(r.agent.Limits.MaxIterations, defaultIterations) }
func (r *run) maxToolCalls() int  { return valueOr(r.agent.Limits.MaxToolCalls, defaultToolCalls) }

// result reports whether the run is done for good, and how it ended.
func (r *run) result() (result Result, done bool) {
	done = r.checkpoint.get(r.id, &result)
	return result, done
}

// execute is the body of the run's scope. It returns the agent's answer.
func (r *run) execute(ctx context.Context) (string, error) {
	if result, done := r.result(); done { // the last execution died on its way out
		r.ending = &result
	}
	var err error
	for r.ending == nil && err == nil {
		if r.turns >= r.maxIterations() {
			err = r.exceed(ctx, stopIterations, float64(r.maxIterations()), float64(r.turns))
		} else if err = r.checkCost(ctx); err == nil && r.ending == nil {
			err = swarmkit.Turn(ctx, swarmkit.TurnSpec{Messages: len(r.messages)}, r.turn)
		}
	}
	switch {
	case err != nil && r.interruption(ctx, err) != nil:
		r.interrupted = err
		return "", err
	case err != nil:
		r.ending = &Result{Status: semconv.StatusFailed, StopReason: "error", Error: err.Error()}
	case r.ending.Error != "":
		err = errors.New(r.ending.Error)
	}
	if err := cmp.Or(r.checkpoint.put(r.id, r.ending), err); err != nil {
		return "", err
	}
	return r.ending.Output, swarmkit.SetOutcome(ctx, swarmkit.Outcome{Status: r.ending.Status, StopReason: r.ending.StopReason, Outputs: r.ending.Output})
}

// interruption tells a failure of the step, which is its result, from a reason to leave the step
// for the next execution, which it returns.
func (r *run) interruption(ctx context.Context, err error) error {
	if isCancellation(err) || errors.Is(err, swarmkit.ErrPending) || errors.Is(err, swarmkit.ErrSpoolFull) ||
		ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		return err
	}
	return r.checkpoint.failure()
}

func (r *run) turn(ctx context.Context) error {
	request := model.Request{System: r.agent.Prompt, Messages: r.messages, Tools: r.agent.offered}
	// Later messages are tool results, which are on record under their own audit blocks.
	shown := ""
	if r.turns == 0 {
		shown = r.task
	}
	answer, err := r.generate(ctx, r.turnKey(), request, shown)
	if err != nil {
		return err
	}
	if len(answer.ToolCalls) == 0 {
		r.ending = &Result{Status: semconv.StatusCompleted, StopReason: string(model.EndTurn), Output: answer.Text}
		if answer.Finish == model.MaxTokens || answer.Finish == model.Refusal {
			r.ending.Status, r.ending.StopReason = semconv.StatusPartial, string(answer.Finish)
		}
		return nil
	}
	results := make([]model.ToolResult, len(answer.ToolCalls))
	for i, call := range answer.ToolCalls {
		if r.checkpoint.get(r.callKey(i), &results[i]) {
			continue
		}
		if used := r.calls + i; used >= r.maxToolCalls() {
			return errors.Join(swarmkit.RecordEvent(ctx, semconv.ToolBudgetExceeded, swarmkit.Fields{
				"tool_calls_count": used, "max_tool_calls": r.maxToolCalls(), "pending_tool_calls_dropped": len(results) - i,
			}), r.exceed(ctx, stopToolCalls, float64(r.maxToolCalls()), float64(used)))
		}
		if err := r.checkCost(ctx); err != nil || r.ending != nil {
			return err
		}
		if results[i], err = r.call(ctx, i, call); err != nil {
			return err
		}
		if err := r.checkpoint.put(r.callKey(i), results[i]); err != nil {
			return err
		}
	}
	r.finishTurn(answer.Message, results)
	return nil
}

// exceed ends the run as partial, with the last thing its model said.
func (r *run) exceed(ctx context.Context, budget string, limit, used float64) error {
	r.ending = &Result{Status: semconv.StatusPartial, StopReason: budget}
	for _, message := range slices.Backward(r.messages[1:]) {
		r.ending.Output = cmp.Or(r.ending.Output, message.Text)
	}
	return swarmkit.RecordEvent(ctx, semconv.LoopBudgetExceeded, swarmkit.Fields{"budget": budget, "limit": limit, "used": used})
}
