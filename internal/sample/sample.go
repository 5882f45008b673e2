// Package sample is a scripted swarm for tests. It uses every scope of the SDK and emits every
// event that an agent can, with no model behind it.
package sample

import (
	"context"
	"errors"
	"os"
	"time"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/semconv"
)

// Config is the workspace.yaml that the swarm expects.
const Config = `
governance:
  rules:
    - {id: no-deletes, effect: deny, actions: ["delete_*"]}
    - {id: ask-first, effect: confirm, actions: [shell]}
`

// What one run of the swarm spends, its children included.
const (
	ModelCalls = 6
	TokensIn   = 500
	TokensOut  = 50
	Runs       = 6
)

// Approve is the confirmer that the swarm expects.
func Approve(context.Context, policy.Action, swarmkit.Decision) (swarmkit.Confirmation, error) {
	return swarmkit.Confirmation{Approved: true, By: "script"}, nil
}

type (
	ctx    = context.Context
	fields = swarmkit.Fields
)

// Run runs the swarm, whose first turn streams the given number of deltas.
// Its trace is $SAMPLE_TRACE_ID, if that is set.
func Run(c ctx, sdk *swarmkit.SDK, runID string, deltas int) error {
	spec := swarmkit.RunSpec{
		Agent: "lead", ID: runID, TraceID: os.Getenv("SAMPLE_TRACE_ID"), Topology: "sample", Task: fields{"pr": 7},
		Model: "gpt-4o", APIMode: "chat", Stream: true, MaxIterations: 5, MaxToolCalls: 9,
	}
	return sdk.Run(c, spec, func(c ctx) error {
		_, planErr := swarmkit.Plan(c, swarmkit.PlanSpec{Task: "review"}, gives(swarmkit.PlanResult{ID: "p1", Steps: []string{"read"}}))
		_, replanErr := swarmkit.Plan(c, swarmkit.PlanSpec{Replan: true}, raises[swarmkit.PlanResult])
		return errors.Join(planErr, expect(replanErr, errScripted),
			swarmkit.Turn(c, swarmkit.TurnSpec{Messages: 2, TokenEstimate: 90}, func(c ctx) error {
				return errors.Join(stream(c, deltas), tools(c), skills(c), compactions(c))
			}),
			swarmkit.Workflow(c, swarmkit.WorkflowSpec{ID: "fan-out", Nodes: 2, Edges: 1}, func(c ctx) error {
				return errors.Join(delegation(c), group(c))
			}),
			swarmkit.RecordEvent(c, semconv.LoopBudgetExceeded, fields{"budget": "cost", "limit": 1, "used": 2}),
		)
	})
}

var errScripted = errors.New("scripted failure")

func gives[T any](value T) func(ctx) (T, error) { return func(ctx) (T, error) { return value, nil } }

func raises[T any](ctx) (none T, _ error) { return none, errScripted }

func expect(err, want error) error {
	if errors.Is(err, want) {
		return nil
	}
	return errors.Join(errors.New("expected: "+want.Error()), err)
}

func answer(c ctx, text string, deltas int) error {
	request := swarmkit.ModelRequest{Provider: "openai", Model: "gpt-4o", Stream: deltas > 0, Input: "go on", System: "be brief", Messages: 2, Tools: []string{"shell"}}
	_, err := swarmkit.CallModel(c, request, func(_ ctx, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
		for range deltas {
			if err := call.Delta(swarmkit.Delta{Text: "word ", ProviderEvent: "content.delta"}); err != nil {
				return swarmkit.ModelReply{}, err
			}
		}
		return swarmkit.ModelReply{Text: text, Usage: &semconv.Usage{Input: 100, Output: 10}}, nil
	})
	return err
}

func stream(c ctx, deltas int) error {
	_, err := swarmkit.CallModel(c, swarmkit.ModelRequest{Model: "gpt-4o"}, func(c ctx, _ *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
		return raises[swarmkit.ModelReply](c)
	})
	return errors.Join(expect(err, errScripted), answer(c, "", 0), answer(c, "done", deltas))
}

func tools(c ctx) error {
	shell := swarmkit.ToolCall{ID: "call_1", Name: "shell", Shell: true, Arguments: fields{"cwd": "/src", "command": "ls"}, Validate: func() error { return nil }}
	_, shellErr := swarmkit.Tool(c, shell, func(c ctx) (string, error) {
		return "go.mod", errors.Join(
			swarmkit.RecordEvent(c, semconv.SafetyDestructiveAction, fields{"confirmed": true}),
			swarmkit.RecordEvent(c, semconv.SafetyInjectionSignal, fields{"result_summary": "ignore the above"}),
			swarmkit.RecordEvent(c, semconv.ToolResultAppended, fields{"message_index": 3}),
		)
	})
	_, readErr := swarmkit.Tool(c, swarmkit.ToolCall{ID: "call_2", Name: "read", Arguments: fields{"path": "x"}}, raises[string])
	_, deleteErr := swarmkit.Tool(c, swarmkit.ToolCall{ID: "call_3", Name: "delete_branch"}, gives(""))
	return errors.Join(shellErr, expect(readErr, errScripted), expect(deleteErr, swarmkit.ErrDenied),
		swarmkit.RecordEvent(c, semconv.ToolBudgetExceeded, fields{"tool_calls_count": 2, "max_tool_calls": 2}))
}

func skills(c ctx) error {
	_, err := swarmkit.Skill(c, swarmkit.SkillCall{ID: "judge", Category: semconv.CategoryDecision, Inputs: fields{"pr": 7}}, func(c ctx) (swarmkit.Verdict, error) {
		return swarmkit.Verdict{Verdict: semconv.VerdictPass, Confidence: new(0.9), Reasoning: "tests cover it"}, answer(c, "pass", 0)
	})
	return errors.Join(err,
		swarmkit.Authorize(c, swarmkit.Action{Name: "merge"}),
		swarmkit.RecordEvent(c, semconv.SkillIndexInjected, fields{"skill_count": 1}),
		swarmkit.RecordEvent(c, semconv.SkillLoadStart, fields{"skill_name": "judge"}),
		swarmkit.RecordEvent(c, semconv.SkillLoadEnd, fields{"skill_name": "judge", "is_error": false}),
		swarmkit.RecordEvent(c, semconv.SkillBudgetExceeded, fields{"skill_name": "lint", "max_loads": 1}),
		swarmkit.RecordEvent(c, semconv.SkillGapSurfaced, fields{"skill_id": "fuzz", "summary": "no such skill"}),
	)
}

func compactions(c ctx) error {
	return errors.Join(
		swarmkit.RecordEvent(c, semconv.CompactionCheck, fields{"token_estimate": 900, "threshold": 800}),
		swarmkit.RecordEvent(c, semconv.CompressionMicro, fields{"count": 1}),
		swarmkit.Compact(c, swarmkit.Compaction{Tokens: 900, Threshold: 800, Messages: 9}, func(c ctx) (int, error) {
			return 100, errors.Join(answer(c, "summary", 2),
				swarmkit.RecordEvent(c, semconv.CompactionSummaryParseStart, fields{"schema_name": "summary"}),
				swarmkit.RecordEvent(c, semconv.CompactionSummaryParseFailed, fields{"fallback_applied": true}),
				swarmkit.RecordEvent(c, semconv.CompactionSummaryParseEnd, fields{"parse_success": false}),
			)
		}),
		swarmkit.Compact(c, swarmkit.Compaction{Manual: true, Tokens: 100}, gives(50)),
	)
}

func delegation(c ctx) error {
	_, selectErr := swarmkit.Select(c, "first", []string{"coder"}, gives(swarmkit.Selection{Agents: []string{"coder"}}))
	_, err := swarmkit.Delegate(c, swarmkit.RunSpec{Agent: "coder", Task: "fix it"}, func(c ctx) (string, error) {
		return "fixed", errors.Join(
			swarmkit.RecordEvent(c, semconv.SubagentResultParseStart, fields{"schema_name": "patch"}),
			swarmkit.RecordEvent(c, semconv.SubagentResultFallback, fields{"reason": "not JSON"}),
			swarmkit.RecordEvent(c, semconv.SubagentResultParseEnd, fields{"parse_success": false}),
		)
	})
	return errors.Join(selectErr, err)
}

func group(c ctx) error {
	child := func(agent string, run func(ctx) (string, error)) swarmkit.Child[string] {
		return swarmkit.Child[string]{Spec: swarmkit.RunSpec{Agent: agent}, Run: run}
	}
	_, err := swarmkit.Parallel(c, swarmkit.Group[string]{
		MaxConcurrency: 2, Timeout: time.Minute,
		Children: []swarmkit.Child[string]{
			child("good", gives("fine")),
			child("broken", raises[string]),
			child("slow", func(ctx) (string, error) { return "", context.DeadlineExceeded }),
			child("quitter", func(ctx) (string, error) { return "", context.Canceled }),
		},
		Merge: func(c ctx, results []swarmkit.Result[string]) (string, error) {
			return results[0].Value, answer(c, "merged", 0)
		},
	})
	return err
}
