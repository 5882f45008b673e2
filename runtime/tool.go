package swarmkit

import (
	"cmp"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// ToolCall describes one call of a tool. Only Name is required.
type ToolCall struct {
	// ID is the model's id for the call.
	ID, Name string
	// Index is the call's place among those of one answer.
	Index int
	// Arguments is anything that marshals to a JSON object. Pass a model's own text as a
	// [json.RawMessage]: if it is not an object, the call fails with [ErrInvalidArguments].
	Arguments any
	// Shell marks a shell tool, whose "command" and "cwd" arguments are also recorded on their own.
	Shell bool
	// Dispatch says how the tool is run: "registry", or "shell" for a shell tool, unless it is set.
	Dispatch string
	// Validate, if set, checks the arguments after policy has allowed the call.
	Validate func() error
	// Audit says how much of the arguments and the result is recorded.
	Audit *redact.Policy
	// Skill, if set, is the category of the skill that this call invokes. The call is then also
	// recorded as [Skill] does it, on the one decision of policy.
	Skill string
}

const longArguments = 1024

// toolCall is a tool call under way.
type toolCall struct {
	ToolCall
	scope  *scope
	action policy.Action
	// summary stands in for long arguments, once they have been redacted.
	summary object
	// invalid says why the arguments cannot be used.
	invalid error
	// decision is the last word of policy, or of the person it asked.
	decision Decision
	// executing is when the tool itself began. The run's lock guards it.
	executing time.Time
}

// Tool checks a tool call against policy, runs body if it may, and records the call's lifecycle. A
// refusal is a [DeniedError]. If the error has an ExitCode method, as [os/exec.ExitError] has, the
// code is recorded.
func Tool[T any](ctx context.Context, call ToolCall, body func(context.Context) (T, error)) (T, error) {
	var none T
	t, err := openTool(ctx, call)
	if err != nil {
		return none, err
	}
	return perform(t.scope, func(ctx context.Context) (T, error) {
		refusal := t.admit(ctx)
		if call.Skill != "" && (refusal == nil || errors.Is(refusal, ErrDenied)) {
			k, err := openSkill(ctx, SkillCall{ID: call.Name, Category: call.Skill, Inputs: t.action.Arguments})
			if err != nil {
				return none, err
			}
			k.scope.update(func() {
				k.decision, k.scope.audit, k.scope.inherited = t.decision, t.scope.audit, t.scope.inherited
			})
			return performSkill(k, func(context.Context) error { return refusal }, body)
		}
		if refusal != nil {
			return none, refusal
		}
		return body(ctx)
	}, func(e ending, result T) { t.finish(e, result) })
}

func openTool(ctx context.Context, call ToolCall) (*toolCall, error) {
	parent, err := nextStep(ctx)
	if err != nil {
		return nil, err
	}
	if call.Name == "" {
		return nil, errors.New("swarmkit: a tool call needs a Name")
	}
	if err := call.Audit.Validate(); err != nil {
		return nil, fmt.Errorf("swarmkit: the audit block of %s: %w", call.Name, err)
	}
	if call.ID == "" {
		call.ID = "call_" + newID().String()
	}
	text, invalid := argumentsOf(call.Arguments)
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeTool, Subject: call.Name, CallID: call.ID}, "tool:"+call.ID, semconv.PhaseToolUse)
	s.restrict(call.Name, call.Skill, call.Audit)
	s.subject = fields().text("tool_call_id", call.ID).text("tool_name", call.Name).text("correlation_id", call.ID)
	if call.Skill != "" {
		s.subject = s.subject.text("skill_category", call.Skill)
	}
	if s.arguments = fields().text("arguments_json", text); invalid == nil {
		keys := keysOf(text)
		slices.Sort(keys)
		s.arguments = s.arguments.raw("arguments", text).list("argument_keys", keys)
	}
	if call.Shell && invalid == nil {
		s.arguments = s.arguments.text("shell_command", gjson.Get(text, "command").String())
		if cwd := gjson.Get(text, "cwd"); cwd.Exists() {
			s.arguments = s.arguments.text("shell_cwd", cwd.String())
		}
	}
	t := &toolCall{ToolCall: call, scope: s, invalid: invalid, action: policy.Action{Name: call.Name, Agent: s.run.Agent, Category: call.Skill, Arguments: json.RawMessage(text)}}
	s.handoff = s.emit(semconv.ToolCallDetected, t.described().int("tool_call_index", int64(call.Index)).text("arguments_preview", text))
	t.summarise()
	return t, nil
}

// summarise redacts long arguments once, not for each of the seven events that repeat them.
// Redacting the result again changes nothing. It is not done under an audit block that hides
// something, since a pointer works on all the copies in an event together.
func (t *toolCall) summarise() {
	s, redactor := t.scope, t.scope.run.sdk.redactor
	if len(s.arguments) < longArguments || redactor == nil || s.inherited != nil {
		return
	}
	e := event.Event{Name: semconv.ToolCallStart, Payload: t.described().and(s.subject).String()}
	if redactor.Payload(&e, s.audit) != nil {
		return // each event deals with it
	}
	for _, key := range keysOf(s.arguments.String()) {
		t.summary = t.summary.raw(key, gjson.Get(e.Payload, key).Raw)
	}
}

// argumentsOf returns a call's arguments as text, even when they are not valid.
func argumentsOf(arguments any) (text string, err error) {
	if text, err = marshal(arguments); err != nil {
		raw, _ := arguments.(json.RawMessage)
		if len(raw) == 0 && raw != nil {
			return "{}", nil // what models send for a tool with no parameters
		}
		return string(raw), fmt.Errorf("%w: they are not JSON, or are nested too deeply", ErrInvalidArguments)
	}
	switch {
	case text == null:
		return "{}", nil
	case text[0] != '{':
		return text, fmt.Errorf("%w: they are not a JSON object", ErrInvalidArguments)
	case !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)):
		return text, fmt.Errorf("%w: a key is repeated", ErrInvalidArguments)
	}
	return text, nil
}

// described starts the payload of an event that carries the call's arguments.
func (t *toolCall) described() object {
	arguments := t.summary
	if arguments == nil || t.scope.run.bus.Watched() {
		arguments = t.scope.arguments
	}
	return append(make(object, 0, len(arguments)+384), arguments...)
}

// admit takes the call as far as its execution.
func (t *toolCall) admit(ctx context.Context) error {
	s := t.scope
	if t.invalid != nil {
		return t.validate(func() error { return t.invalid })
	}
	decision, err := t.preflight(ctx)
	if err != nil {
		return err
	}
	dispatch := cmp.Or(t.Dispatch, "registry")
	if t.Dispatch == "" && t.Shell {
		dispatch = "shell"
	}
	s.emit(semconv.ToolCallStart, t.described().text("preflight_decision", decision.Effect).
		text("preflight_source", "policy").bool("is_shell_tool", t.Shell))
	s.emit(semconv.ToolDispatchSelected, t.described().text("dispatch_path", dispatch).text("handler_name", t.Name))
	if t.Validate != nil {
		if err := t.validate(t.Validate); err != nil {
			return err
		}
	}
	s.emit(semconv.ToolExecutionStart, t.described().text("dispatch_path", dispatch))
	if err := s.recorded(); err != nil {
		return err
	}
	s.update(func() { t.executing = time.Now() })
	return nil
}

func (t *toolCall) validate(check func() error) error {
	t.scope.emit(semconv.ToolValidationStart, fields())
	err := check()
	t.scope.emit(semconv.ToolValidationEnd, fields().bool("ok", err == nil))
	if err != nil && !errors.Is(err, ErrInvalidArguments) {
		err = fmt.Errorf("%w: %w", ErrInvalidArguments, err)
	}
	return err
}

func (t *toolCall) preflight(ctx context.Context) (Decision, error) {
	s := t.scope
	s.emit(semconv.ToolPreflightStart, t.described().bool("is_shell_tool", t.Shell))
	decision := s.run.sdk.policy.Evaluate(t.action)
	confirm := decision.Effect == semconv.DecisionConfirm
	s.emit(semconv.ToolPreflightEnd, fields().text("decision", decision.Effect).text("source", "policy").
		text("reason", decision.Reason).text("rule_id", decision.Rule).bool("requires_confirmation", confirm))
	if confirm && s.run.sdk.confirmer != nil {
		s.emit(semconv.ToolApprovalRequired, slices.Clone(s.arguments)) // a person must see all of them
	}
	if err := s.recorded(); err != nil {
		return decision, err
	}
	final, err := s.settle(ctx, t.action, decision)
	t.decision = final
	if errors.Is(err, ErrPending) {
		return decision, err
	}
	outcome := final.Effect
	if confirm {
		source := "confirmer"
		if outcome = semconv.DecisionRejected; final.Allowed() {
			outcome = semconv.DecisionApproved
		} else if s.run.sdk.confirmer == nil {
			source = "no_confirmer"
		}
		s.emit(semconv.ToolApprovalResolved, fields().text("decision", outcome).text("source", source).
			text("rule_id", final.Rule).text("policy_reason", final.Reason))
	}
	s.update(func() { s.described.Decision = outcome })
	return decision, err
}

func (t *toolCall) finish(e ending, result any) {
	s, failed := t.scope, e.err != nil && e.status != semconv.StatusPartial
	var executing time.Time
	s.update(func() { executing = t.executing })
	if e.status.IsError() {
		s.emit(semconv.ToolCallFailed, t.described().failure(e))
	}
	card := fields().bool("is_error", failed)
	if !executing.IsZero() {
		s.countCall(t.Name, failed)
		ended := t.described().int("latency_ms", time.Since(executing).Milliseconds()).bool("is_error", failed)
		if exited, ok := errors.AsType[interface {
			error
			ExitCode() int
		}](e.err); ok {
			ended = ended.int("exit_code", int64(exited.ExitCode()))
		} else if t.Shell && !failed {
			ended = ended.int("exit_code", 0)
		}
		s.emit(semconv.ToolExecutionEnd, ended)
		value := describeValue(result)
		preview := previewOf(value)
		s.emit(semconv.ToolResultReady, t.described().text("result_preview", preview).bool("is_error", failed))
		if card = card.int("content_length", chars(preview)); value[0] == '{' || value[0] == '[' {
			card = card.raw("content_json", value)
		} else {
			card = card.text("content_preview", preview)
		}
	}
	s.emitLast(semconv.ToolCallEnd, t.described().text("status", string(e.status)).int("latency_ms", e.duration).
		bool("is_error", failed).failure(e).raw("result", card.String()))
}
