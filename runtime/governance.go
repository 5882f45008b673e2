package swarmkit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/semconv"
)

// Action is something an agent is about to do, which is neither a [Tool] nor a [Skill]: those
// consult policy by themselves.
type Action struct {
	Name string
	// Category is a skill category, for rules that go by one.
	Category  string
	Arguments any
}

// Decision is what policy says. Only [policy.Decision.Allowed] lets an action go ahead.
type Decision = policy.Decision

// Confirmer puts an action to a person and waits. Anything but approval with no error refuses the action.
type Confirmer func(ctx context.Context, action policy.Action, rule Decision) (Confirmation, error)

// Confirmation is a person's answer.
type Confirmation struct {
	Approved bool
	// By and Comment go into the decision's reason.
	By, Comment string
}

// DeniedError is the error of an action that policy or a person refused. It matches [ErrDenied].
type DeniedError struct {
	Action string
	// Decision has the effect deny, or confirm if nobody approved.
	Decision Decision
}

func (e *DeniedError) Error() string { return e.Action + " is denied: " + e.Decision.Reason }

// Is makes the error match [ErrDenied].
func (*DeniedError) Is(target error) bool { return target == ErrDenied }

// EvaluateAction asks the workspace's rules about an action, and records the answer as
// policy_evaluated. With an error, the decision allows nothing. It asks nobody to confirm:
// [Authorize] does.
func EvaluateAction(ctx context.Context, action Action) (Decision, error) {
	s, err := nextStep(ctx)
	if err != nil {
		return Decision{}, err
	}
	judged, err := s.actionOf(action.Name, action.Category, action.Arguments)
	if err != nil {
		return Decision{}, err
	}
	decision := s.run.sdk.policy.Evaluate(judged)
	if err := s.record(ctx, semconv.PolicyEvaluated, nil, evaluation(judged, decision)); err != nil {
		return Decision{}, err
	}
	return decision, nil
}

// Authorize returns nil only if policy allows the action, or asks for confirmation and gets it.
func Authorize(ctx context.Context, action Action) error {
	decision, err := EvaluateAction(ctx, action)
	if err != nil || decision.Allowed() {
		return err
	}
	s := scopeOf(ctx)
	judged, err := s.actionOf(action.Name, action.Category, action.Arguments)
	if err != nil {
		return err
	}
	final, err := s.settle(ctx, judged, decision)
	if decision.Effect == semconv.DecisionConfirm {
		err = joinErrors(err, s.record(ctx, semconv.PolicyEvaluated, nil, evaluation(judged, final)))
	}
	return err
}

func (s *scope) actionOf(name, category string, arguments any) (policy.Action, error) {
	if name == "" {
		return policy.Action{}, fmt.Errorf("swarmkit: a tool, skill or action needs a name")
	}
	text, err := marshal(arguments)
	if err != nil {
		return policy.Action{}, fmt.Errorf("swarmkit: policy cannot read the arguments of %s: %w", name, err)
	}
	return policy.Action{Name: name, Agent: s.run.Agent, Category: category, Arguments: json.RawMessage(text)}, nil
}

// evaluation names the action as a tool too, so that the workspace's audit block for it applies.
func evaluation(a policy.Action, d Decision) object {
	return fields().text("action", a.Name).text("tool_name", a.Name).text("policy_decision", d.Effect).
		text("policy_reason", d.Reason).text("rule_id", d.Rule).raw("arguments", string(a.Arguments))
}

// settle turns a decision into allow, with no error, or deny. It is the only place where a
// confirm becomes an allow.
func (s *scope) settle(ctx context.Context, action policy.Action, d Decision) (Decision, error) {
	if d.Allowed() {
		return d, nil
	}
	refuse := func(why string) (Decision, error) {
		d.Reason += why
		return Decision{Effect: semconv.DecisionDeny, Rule: d.Rule, Reason: d.Reason}, &DeniedError{action.Name, d}
	}
	confirmer := s.run.sdk.confirmer
	if d.Effect != semconv.DecisionConfirm {
		return refuse("")
	} else if confirmer == nil {
		return refuse("; it needs confirmation, and there is nobody to ask")
	}
	answer, err := confirmer(ctx, action, d)
	// A stop that came during the wait outranks the answer.
	if err = cmp.Or(s.run.interrupted(ctx), err); err != nil {
		final, _ := refuse("; it was not confirmed")
		return final, err
	}
	who := " by " + cmp.Or(answer.By, "a reviewer")
	if answer.Comment != "" {
		who += ": " + answer.Comment
	}
	if !answer.Approved {
		return refuse("; rejected" + who)
	}
	return Decision{Effect: semconv.DecisionAllow, Rule: d.Rule, Reason: d.Reason + "; approved" + who}, nil
}
