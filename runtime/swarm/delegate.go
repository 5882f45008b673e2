package swarm

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

const (
	// delegateTool is offered to every agent that has children.
	delegateTool = "delegate"
	// maxTasks bounds the runs that one call can start.
	maxTasks = 32
)

func newDelegation(children []Agent) (*tool, error) {
	description := "Hand tasks to your agents and get their answers. The tasks of one call run in parallel. " +
		"An agent knows only the task you write, unless it is said to see the input. Your agents:"
	var ids []string
	for _, child := range children {
		ids, description = append(ids, child.ID), description+"\n- "+child.ID
		if child.SeesInput {
			description += " (sees the input)"
		}
		if child.Description != "" {
			description += ": " + child.Description
		}
	}
	task := objectSchema(map[string]map[string]any{"agent": {"type": "string", "enum": ids}, "task": {"type": "string", "minLength": 1}})
	parameters, err := newParameters(objectSchema(map[string]map[string]any{"tasks": {"type": "array", "items": task, "minItems": 1, "maxItems": maxTasks}}))
	skill := Skill{Description: description, Category: semconv.CategoryCoordination}
	return &tool{Skill: skill, name: delegateTool, parameters: parameters, dispatch: "registry", perform: delegate}, err
}

// delegate runs the children that have not finished in an earlier execution.
func delegate(ctx context.Context, s *step) (string, error) {
	var children []*run
	var unfinished []swarmkit.Child[string]
	for i, task := range gjson.Get(s.arguments, "tasks").Array() {
		child := s.newRun(s.run, s.agent.children[task.Get("agent").Str], idOf(fmt.Sprintf("%s/child/%d", s.key, i)), task.Get("task").Str)
		children = append(children, child)
		if _, done := child.result(); !done {
			unfinished = append(unfinished, swarmkit.Child[string]{Spec: child.spec(), Run: child.execute})
		}
	}
	if len(children) == 1 {
		if len(unfinished) == 1 {
			_, _ = swarmkit.Delegate(ctx, unfinished[0].Spec, unfinished[0].Run) // the checkpoint says how it ended
		}
		return s.gather(ctx, children)
	}
	for i := range unfinished {
		unfinished[i].Spec.Mode = semconv.ModeParallel
	}
	group := swarmkit.Group[string]{Children: unfinished, MaxConcurrency: valueOr(s.agent.Limits.MaxParallel, defaultParallel), MergePolicy: "list"}
	if s.agent.Synthesis != "" {
		group.MergePolicy = "model"
	}
	merged := false
	group.Merge = func(ctx context.Context, _ []swarmkit.Result[string]) (string, error) {
		merged = true
		return s.synthesise(ctx, children)
	}
	out, err := swarmkit.Parallel(ctx, group)
	if !merged && (err == nil || s.interruption(ctx, err) == nil) {
		// All of this execution's children failed. Those of an earlier one may not have.
		return s.synthesise(ctx, children)
	}
	return out.Merged, err
}

// gather lists the children's answers. It fails if all of them did, or one is unfinished.
func (s *step) gather(ctx context.Context, children []*run) (string, error) {
	var list strings.Builder
	failed := 0
	for _, child := range children {
		result, done := child.result()
		if !done {
			// A child with no reason of its own was never started.
			return "", cmp.Or(swarmkit.Check(ctx), child.interrupted, s.checkpoint.failure(), context.Canceled)
		}
		state := string(result.Status)
		if result.Status == semconv.StatusPartial {
			state += ": " + result.StopReason
		}
		if result.Status == semconv.StatusFailed {
			failed++
		}
		fmt.Fprintf(&list, "## %s (%s)\n%s\n\n", child.agent.ID, state, cmp.Or(result.Error, result.Output))
	}
	if failed == len(children) {
		return "", &detailedError{"no agent finished its task", list.String()}
	}
	return strings.TrimSpace(list.String()), nil
}

func (s *step) synthesise(ctx context.Context, children []*run) (string, error) {
	list, err := s.gather(ctx, children)
	key := s.key + "/synthesis"
	limit, _ := s.overBudget()
	if err != nil || s.agent.Synthesis == "" || limit != nil && !s.checkpoint.get(key, new(model.Response)) {
		return list, err
	}
	answer, err := s.generate(ctx, key, model.Request{System: s.agent.Synthesis, Messages: []model.Message{{Role: model.User, Text: list}}}, list)
	if err != nil {
		return "", fmt.Errorf("%w: %w", &detailedError{"the synthesis failed", list}, err)
	}
	return answer.Text, nil
}
