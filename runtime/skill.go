package swarmkit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// SkillCall describes one invocation of a skill. Only ID is required.
type SkillCall struct {
	ID string
	// Category is capability unless it is set.
	Category string
	// Inputs is anything that marshals to JSON. Policy rules see it as the arguments.
	Inputs any
	// Audit is the skill's audit block.
	Audit *redact.Policy
}

// Verdict is what a decision skill returns. Any result with these JSON keys does as well, so a
// struct may embed it.
type Verdict struct {
	// Verdict is pass, fail or needs-review.
	Verdict    string   `json:"verdict"`
	Confidence *float64 `json:"confidence,omitempty"`
	Reasoning  string   `json:"reasoning,omitempty"`
}

// skillCall is a skill invocation under way.
type skillCall struct {
	SkillCall
	scope  *scope
	action policy.Action
	// The run's lock guards decision, and outputs, which is empty until the skill has returned.
	decision Decision
	outputs  string
}

// Skill checks a skill against policy, runs body if it may, and records one skill_invoked either
// way. A refusal is a [DeniedError]. The event's model, tokens and cost are those of the model calls
// made with body's context. A decision skill must return a [Verdict].
func Skill[T any](ctx context.Context, call SkillCall, body func(context.Context) (T, error)) (T, error) {
	var none T
	k, err := openSkill(ctx, call)
	if err != nil {
		return none, err
	}
	return performSkill(k, k.admit, body)
}

func performSkill[T any](k *skillCall, admit func(context.Context) error, body func(context.Context) (T, error)) (T, error) {
	return perform(k.scope, func(ctx context.Context) (none T, _ error) {
		if err := admit(ctx); err != nil {
			return none, err
		}
		result, err := body(ctx)
		if err == nil {
			err = k.accept(describeValue(result))
		}
		return result, err
	}, func(e ending, _ T) { k.finish(e) })
}

func openSkill(ctx context.Context, call SkillCall) (*skillCall, error) {
	parent, err := nextStep(ctx)
	if err != nil {
		return nil, err
	}
	if call.Category = cmp.Or(call.Category, semconv.CategoryCapability); !slices.Contains(policy.Categories, call.Category) {
		return nil, fmt.Errorf("swarmkit: the category of %s is %q: use %s", call.ID, call.Category, strings.Join(policy.Categories, ", "))
	}
	if err := call.Audit.Validate(); err != nil {
		return nil, fmt.Errorf("swarmkit: the audit block of %s: %w", call.ID, err)
	}
	action, err := parent.actionOf(call.ID, call.Category, call.Inputs)
	if err != nil {
		return nil, err
	}
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeSkill, Subject: call.ID}, "skill:"+newID().String(), semconv.PhaseToolUse)
	s.restrict(call.ID, call.Category, call.Audit)
	s.subject = fields().text("skill_id", call.ID).text("skill_category", call.Category)
	k := &skillCall{SkillCall: call, scope: s, action: action, decision: s.run.sdk.policy.Evaluate(action)}
	s.handoff = s.emit(semconv.SkillStarted, k.lineage())
	return k, nil
}

func (k *skillCall) lineage() object {
	s, handoff := k.scope, ""
	if s.parent.handoff != uuid.Nil {
		handoff = s.parent.handoff.String()
	}
	return fields().text("parent_event_id", handoff).text("agent_role", s.run.Role).list("parent_context", s.run.Ancestors)
}

func (k *skillCall) admit(ctx context.Context) error {
	s := k.scope
	if k.decision.Effect == semconv.DecisionConfirm {
		// skill_invoked has only the final answer, and may be long in coming.
		s.emit(semconv.PolicyEvaluated, evaluation(k.action, k.decision))
	}
	if err := s.recorded(); err != nil {
		return err
	}
	final, err := s.settle(ctx, k.action, k.decision)
	s.update(func() { k.decision = final })
	return err
}

var verdicts = []string{semconv.VerdictPass, semconv.VerdictFail, semconv.VerdictNeedsReview}

func (k *skillCall) accept(outputs string) error {
	k.scope.update(func() { k.outputs = outputs })
	if k.Category == semconv.CategoryDecision && verdictOf(outputs).Verdict == "" {
		return fmt.Errorf("the decision skill %s gave no verdict: use %s", k.ID, strings.Join(verdicts, ", "))
	}
	return nil
}

func verdictOf(outputs string) (v Verdict) {
	found := gjson.GetMany(outputs, "verdict", "confidence", "reasoning")
	if slices.Contains(verdicts, found[0].Str) {
		v.Verdict = found[0].Str
	}
	if v.Reasoning = found[2].Str; found[1].Type == gjson.Number {
		v.Confidence = &found[1].Num
	}
	return v
}

func (k *skillCall) finish(e ending) {
	s, spent := k.scope, k.scope.tally()
	var verdict Verdict
	var decision Decision
	var outputs string
	s.update(func() {
		if decision, outputs = k.decision, k.outputs; e.status == semconv.StatusPartial && !decision.Allowed() {
			decision.Effect = semconv.DecisionConfirm
		} else if !decision.Allowed() {
			decision.Effect = semconv.DecisionDeny
		}
		if k.Category == semconv.CategoryDecision {
			verdict = verdictOf(outputs)
		}
		s.described.Verdict, s.described.Decision = verdict.Verdict, decision.Effect
	})
	if decision.Allowed() {
		s.countCall(k.ID, e.err != nil)
	}
	payload := k.lineage().text("status", string(e.status)).
		raw("inputs", asObject(string(k.action.Arguments))).raw("outputs", asObject(outputs)).
		text("verdict", verdict.Verdict).text("reasoning", verdict.Reasoning).float("confidence", verdict.Confidence).
		text("model_provider", spent.provider).text("model_name", spent.model)
	if spent.Calls > 0 && spent.WithoutUsage == 0 {
		payload = payload.int("tokens_in", spent.Usage.Input).int("tokens_out", spent.Usage.Output)
	} else {
		payload = payload.raw("tokens_in", null).raw("tokens_out", null)
	}
	var cost *float64
	if spent.Calls > 0 {
		cost = spent.cost()
	}
	failure := null
	if e.err != nil && decision.Allowed() && e.status != semconv.StatusPartial {
		traceback := tracebackHash()
		if panicked, ok := errors.AsType[*panicError](e.err); ok {
			traceback = panicked.traceback
		}
		failure = fields().text("type", e.code).text("message", e.message).text("traceback_hash", traceback).String()
	}
	s.emitLast(semconv.SkillInvoked, payload.float("cost_usd", cost).int("duration_ms", e.duration).
		text("policy_decision", decision.Effect).text("policy_reason", decision.Reason).raw("error", failure))
}

// asObject wraps any other value, since a skill's inputs and outputs are an object or null.
func asObject(value string) string {
	if value == "" || value == null || value[0] == '{' {
		return value
	}
	return `{"value":` + value + "}"
}
