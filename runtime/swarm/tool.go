package swarm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

// maxResult is the most of a tool's result that goes to a model.
const maxResult = 256 << 10

// tool is what a model may call: a skill, or delegation.
type tool struct {
	Skill
	name       string
	parameters parameters
	// dispatch is recorded as dispatch_path.
	dispatch string
	perform  func(ctx context.Context, s *step) (string, error)
}

// step is one call of a tool.
type step struct {
	*run
	tool *tool
	// key names the step in the checkpoint.
	key       string
	arguments string
}

func (e *Engine) newSkill(ctx context.Context, name string, skill Skill) (t *tool, err error) {
	t = &tool{Skill: skill, name: name}
	t.Category = cmp.Or(t.Category, semconv.CategoryCapability)
	var schema any = skill.schema()
	switch {
	case skill.MCP != nil:
		t.dispatch = "mcp"
		schema, err = e.bindMCP(ctx, t)
	case len(skill.Command) > 0:
		t.dispatch = "executor"
		err = e.bindCommand(t)
	default:
		t.dispatch, t.perform = "prompt", performPrompt
	}
	if err == nil {
		t.parameters, err = newParameters(schema)
	}
	return t, err
}

// performPrompt asks the agent's model once, with no tools, about the agent's task and the arguments.
func performPrompt(ctx context.Context, s *step) (string, error) {
	system, text := s.tool.Prompt, s.messages[0].Text
	if s.tool.Category == semconv.CategoryDecision {
		system += "\n\n" + verdictFormat
	}
	if len(s.tool.Parameters) > 0 {
		text += "\n\nArguments:\n" + s.arguments
	}
	ctx, cancel := context.WithTimeout(ctx, s.tool.timeout())
	defer cancel()
	answer, err := s.generate(ctx, s.key+"/answer", model.Request{System: system, Messages: []model.Message{{Role: model.User, Text: text}}}, s.arguments)
	return answer.Text, err
}

// outcome is what a tool gave, before any person has judged it.
type outcome struct {
	Content string
	Failed  bool
	Verdict *swarmkit.Verdict
}

// call takes a tool call to its result. Whatever goes wrong with the call is a result too, for the
// model to act on: an error means that the execution cannot go on.
func (r *run) call(ctx context.Context, index int, call model.ToolCall) (model.ToolResult, error) {
	s := &step{run: r, tool: r.agent.tools[call.Name], key: r.callKey(index), arguments: cmp.Or(strings.TrimSpace(call.Arguments), "{}")}
	var out outcome
	if !r.checkpoint.get(s.outcomeKey(), &out) {
		err := s.invoke(swarmkit.WithAsking(ctx, s.asking("confirm")), index, call, &out)
		if err != nil {
			if err := r.interruption(ctx, err); err != nil {
				return model.ToolResult{}, err
			}
			if !out.Failed {
				out = s.failure(err)
			}
		}
	}
	if out.Verdict != nil {
		var err error
		if out.Content, err = s.settle(ctx, *out.Verdict); err != nil {
			return model.ToolResult{}, err
		}
	}
	return model.ToolResult{CallID: call.ID, Content: cmp.Or(out.Content, "(no output)"), IsError: out.Failed}, nil
}

func (s *step) outcomeKey() string { return s.key + "/outcome" }

func (s *step) failure(err error) outcome {
	text := err.Error()
	if detailed, ok := errors.AsType[*detailedError](err); ok {
		text += "\n" + detailed.detail
	}
	return outcome{Content: clip(s.strike(text)), Failed: true}
}

func (s *step) invoke(ctx context.Context, index int, call model.ToolCall, out *outcome) error {
	t := s.tool
	described := swarmkit.ToolCall{ID: call.ID, Name: cmp.Or(call.Name, "(unnamed)"), Index: index, Arguments: json.RawMessage(s.arguments)}
	if t == nil {
		return s.surfaceGap(ctx, described)
	}
	described.Dispatch, described.Audit, described.Skill = t.dispatch, t.Audit, t.Category
	described.Validate = func() error {
		err := t.parameters.check(s.arguments)
		if err == nil {
			_, err = argv(t.Command, s.arguments)
		}
		return err
	}
	_, err := swarmkit.Tool(ctx, described, func(ctx context.Context) (any, error) {
		text, err := t.perform(ctx, s)
		switch text = s.strike(text); {
		case err != nil && s.interruption(ctx, err) != nil:
			return nil, err
		case err != nil:
			*out = s.failure(err)
			text = out.Content
		case t.Category == semconv.CategoryDecision:
			out.Verdict = new(readVerdict(text))
		default:
			out.Content = clip(text)
		}
		// Before the step's closing events, so that a step which the log shows as finished is never repeated.
		err = cmp.Or(s.checkpoint.put(s.outcomeKey(), out), err)
		if out.Verdict != nil {
			return out.Verdict, err
		} else if json.Valid([]byte(text)) {
			return json.RawMessage(text), err // so that the audit block's pointers reach into it
		}
		return text, err
	})
	return err
}

// surfaceGap records a call of a skill that the agent does not have.
func (s *step) surfaceGap(ctx context.Context, call swarmkit.ToolCall) error {
	summary := fmt.Sprintf("%s asked for the skill %s, which does not exist", s.agent.ID, call.Name)
	if skill, exists := s.checkpoint.Topology.Skills[call.Name]; exists {
		summary, call.Audit = fmt.Sprintf("%s asked for the skill %s, which is not among its skills", s.agent.ID, call.Name), skill.Audit
	}
	if err := cmp.Or(swarmkit.Check(ctx), swarmkit.RecordEvent(ctx, semconv.SkillGapSurfaced, swarmkit.Fields{"skill_id": call.Name, "summary": summary})); err != nil {
		return err
	}
	_, err := swarmkit.Tool(ctx, call, func(context.Context) (any, error) {
		return nil, &detailedError{"there is no such skill", "You have: " + cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.agent.tools)), ", "), "none")}
	})
	return err
}

func clip(text string) string {
	if len(text) <= maxResult {
		return text
	}
	return strings.ToValidUTF8(text[:maxResult], "") + fmt.Sprintf("\n[cut after %d KiB]", maxResult>>10)
}
