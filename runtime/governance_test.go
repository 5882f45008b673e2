package swarmkit_test

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/sample"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

const rules = `
governance:
  rules:
    - {id: no-rm, effect: deny, actions: [shell], arguments: {/command: '\brm\b'}, reason: nothing is deleted}
    - {id: ask, effect: confirm, actions: [deploy]}
`

// attempts tries one action as a tool, as a skill and by itself, and counts how many went ahead.
func attempts(ctx context.Context, name string, arguments any) (ran int, errs []error) {
	body := func(context.Context) (int, error) {
		ran++
		return 0, nil
	}
	errs = []error{
		errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: name, Arguments: arguments}, body)),
		errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: name, Inputs: arguments}, body)),
		swarmkit.Authorize(ctx, swarmkit.Action{Name: name, Arguments: arguments}),
	}
	if errs[2] == nil {
		ran++
	}
	return ran, errs
}

func TestADeniedActionIsRecordedAndDoesNotRun(t *testing.T) {
	events := record(t, rules, func(ctx context.Context) error {
		ran, errs := attempts(ctx, "shell", swarmkit.Fields{"command": "rm -r ."})
		require.Zero(t, ran)
		for _, err := range errs {
			require.ErrorIs(t, err, swarmkit.ErrDenied)
			require.EqualError(t, err, "shell is denied: nothing is deleted")
		}
		return nil
	})
	require.Empty(t, events.Events(semconv.ToolCallStart))
	require.JSONEq(t, `["deny","no-rm"]`, events.One(t, semconv.ToolPreflightEnd).Get("[decision,rule_id]").Raw)
	require.Equal(t, "denied", events.One(t, semconv.ToolCallEnd).Get("status").Str)
	require.JSONEq(t, `["deny","nothing is deleted",null]`, events.One(t, semconv.SkillInvoked).Get("[policy_decision,policy_reason,error]").Raw)
	require.JSONEq(t, `["shell","deny"]`, events.One(t, semconv.PolicyEvaluated).Get("[action,policy_decision]").Raw)
}

func TestConfirmAllowsOnlyOnApproval(t *testing.T) {
	answers := func(approved bool, err error) swarmkit.Confirmer {
		return func(context.Context, policy.Action, swarmkit.Decision) (swarmkit.Confirmation, error) {
			return swarmkit.Confirmation{Approved: approved}, err
		}
	}
	for name, confirmer := range map[string]swarmkit.Confirmer{
		"nobody": nil, "rejected": answers(false, nil), "broken": answers(true, errors.New("lost")), "approved": answers(true, nil),
	} {
		t.Run(name, func(t *testing.T) {
			want, decided := 0, "deny"
			if name == "approved" {
				want, decided = 3, "allow"
			}
			events := record(t, rules, func(ctx context.Context) error {
				decision, err := swarmkit.EvaluateAction(ctx, swarmkit.Action{Name: "deploy"})
				require.False(t, decision.Allowed())
				ran, _ := attempts(ctx, "deploy", nil)
				require.Equal(t, want, ran)
				return err
			}, swarmkit.WithConfirmer(confirmer))
			require.Equal(t, decided, events.One(t, semconv.SkillInvoked).Get("policy_decision").Str)
			require.Equal(t, name == "approved", events.One(t, semconv.ToolApprovalResolved).Get("decision").Str == "approved")
		})
	}
}

func TestArgumentsThatPolicyCannotReadNeverReachATool(t *testing.T) {
	events := record(t, rules, func(ctx context.Context) error {
		for _, text := range []string{`{"command":"rm`, `["rm"]`, `{"command":"ls","command":"rm"}`} {
			err := errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "shell", Arguments: json.RawMessage(text)}, mustNotRun(t)))
			require.ErrorIs(t, err, swarmkit.ErrInvalidArguments)
		}
		return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "now", Arguments: json.RawMessage("")}, returns(1)))
	})
	require.Equal(t, `{"command":"rm`, events.Events(semconv.ToolCallDetected)[0].Get("arguments_json").Str)
	requireClosed(t, events)
}

func TestSkillInvokedHasEveryAuditField(t *testing.T) {
	judge := swarmkit.SkillCall{ID: "judge", Category: semconv.CategoryDecision, Inputs: swarmkit.Fields{"pr": 7}}
	events := record(t, "", func(ctx context.Context) error {
		return errOf(swarmkit.Delegate(ctx, swarmkit.RunSpec{Agent: "mid", Role: swarmkit.RoleLeader}, func(ctx context.Context) (swarmkit.Verdict, error) {
			return swarmkit.Delegate(ctx, swarmkit.RunSpec{Agent: "leaf"}, func(ctx context.Context) (swarmkit.Verdict, error) {
				return swarmkit.Skill(ctx, judge, func(ctx context.Context) (swarmkit.Verdict, error) {
					request := swarmkit.ModelRequest{Provider: "openai", Model: "gpt-4o"}
					return swarmkit.Verdict{Verdict: "needs-review", Confidence: new(0.62), Reasoning: "unclear"}, errors.Join(
						ask(ctx, request, swarmkit.ModelReply{Usage: &semconv.Usage{Input: 1_000_000}}),
						ask(ctx, request, swarmkit.ModelReply{Usage: &semconv.Usage{Input: 1, Output: 2}, CostUSD: new(0.25)}))
				})
			})
		}))
	})
	invoked := events.One(t, semconv.SkillInvoked)
	require.JSONEq(t, `{
		"parent_event_id": "`+events.Events(semconv.SubagentDispatchStart)[1].ID.String()+`",
		"agent_role": "worker", "parent_context": ["lead", "mid"], "skill_id": "judge", "skill_category": "decision",
		"inputs": {"pr": 7}, "outputs": {"verdict": "needs-review", "confidence": 0.62, "reasoning": "unclear"},
		"verdict": "needs-review", "reasoning": "unclear", "confidence": 0.62,
		"model_provider": "openai", "model_name": "gpt-4o", "tokens_in": 1000001, "tokens_out": 2, "cost_usd": 2.75,
		"duration_ms": `+invoked.Get("duration_ms").Raw+`, "policy_decision": "allow", "policy_reason": null, "error": null, "status": "completed"
	}`, invoked.Payload)
	require.Equal(t, "leaf", invoked.AgentID)
	ends := events.Events(semconv.LLMCallEnd)
	require.False(t, ends[0].Get("cost_usd").Exists(), "the server prices it")
	require.Equal(t, 0.25, ends[1].Get("cost_usd").Num)
}

func TestUnknownSpendingIsNullAndAFailureIsDescribed(t *testing.T) {
	events := record(t, "", func(ctx context.Context) error {
		for _, usage := range []*semconv.Usage{nil, {Input: 5}} {
			require.Error(t, errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "s"}, func(ctx context.Context) (int, error) {
				require.NoError(t, ask(ctx, swarmkit.ModelRequest{Model: "homemade"}, swarmkit.ModelReply{Usage: usage}))
				return 0, &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
			})))
		}
		require.Equal(t, swarmkit.Spending{Calls: 2, WithoutUsage: 1, Unpriced: 2, Usage: semconv.Usage{Input: 5}}, swarmkit.Spent(ctx))
		require.ErrorContains(t, errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "d", Category: "decision"}, returns("maybe"))), "gave no verdict")
		return nil
	})
	invoked := events.Events(semconv.SkillInvoked)
	require.JSONEq(t, `[null,null,"*fs.PathError","open x: file does not exist"]`, invoked[0].Get("[tokens_in,cost_usd,error.type,error.message]").Raw)
	require.JSONEq(t, `[5,null]`, invoked[1].Get("[tokens_in,cost_usd]").Raw)
	require.Len(t, invoked[0].Get("error.traceback_hash").Str, 16)
	require.Equal(t, invoked[0].Get("error").Raw, invoked[1].Get("error").Raw)
	require.Equal(t, events.One(t, semconv.SessionStart).ID.String(), invoked[0].Get("parent_event_id").Str)
}

func TestTheAuditBlockAndTheLevelDecideWhatIsKept(t *testing.T) {
	long := strings.Repeat("word ", 100)
	for _, test := range []struct {
		level string
		audit *redact.Policy
		want  string
	}{
		{"standard", nil, "summary"},
		{"standard", &redact.Policy{LogInputs: redact.Full}, "full"},
		{"minimal", &redact.Policy{LogInputs: redact.Full}, "summary"},
		{"minimal", nil, "none"},
		{"detailed", nil, "full"},
		{"detailed", &redact.Policy{LogInputs: redact.None}, "none"},
	} {
		events := record(t, "audit: {level: "+test.level+"}", func(ctx context.Context) error {
			return errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "s", Inputs: swarmkit.Fields{"text": long}, Audit: test.audit}, returns(1)))
		})
		kept := map[string]string{"": "none", long: "full"}[events.One(t, semconv.SkillInvoked).Get("inputs.text").Str]
		require.Equal(t, strings.TrimPrefix(test.want, "summary"), kept, "%+v", test)
	}
}

func TestLongArgumentsAreStoredAlikeOnEveryEvent(t *testing.T) {
	long := "mail kim@example.com " + strings.Repeat("word ", 500)
	for _, audit := range []*redact.Policy{nil, {LogInputs: redact.Full}} {
		events := record(t, rules, func(ctx context.Context) error {
			return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "deploy", Shell: true, Arguments: swarmkit.Fields{"command": long}, Audit: audit}, returns(1)))
		}, swarmkit.WithConfirmer(sample.Approve))
		const copies = "[arguments,arguments_json,argument_keys,shell_command]"
		for _, e := range events.Events(semconv.ToolCallStart, semconv.ToolCallEnd) {
			require.Equal(t, events.One(t, semconv.ToolCallDetected).Get(copies).Raw, e.Get(copies).Raw)
		}
		require.Contains(t, events.One(t, semconv.ToolApprovalRequired).Get("shell_command").Str, long[21:])
	}
}

func TestWhatASkillHidesStaysHiddenBeneathIt(t *testing.T) {
	const name = "Ada Quill"
	inputs := swarmkit.Fields{"invoice": swarmkit.Fields{"customer": name, "total": 12}}
	for config, audit := range map[string]*redact.Policy{
		"audit: {level: detailed}": {Redact: []string{"/invoice/customer"}},
		"audit: {level: standard}": {LogInputs: redact.None, LogOutputs: redact.None},
		"audit: {level: detailed, skills: {bill: {redact: [/invoice/customer]}}}": nil,
	} {
		events := record(t, config, func(ctx context.Context) error {
			return errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "bill", Inputs: inputs, Audit: audit}, func(ctx context.Context) (any, error) {
				_, err := swarmkit.CallModel(ctx, swarmkit.ModelRequest{Input: "Bill " + name}, func(_ context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
					return swarmkit.ModelReply{Text: name}, call.Text(name)
				})
				return inputs, errors.Join(err, swarmkit.RecordEvent(ctx, "note", swarmkit.Fields{"who": name}),
					errOf(swarmkit.Delegate(ctx, swarmkit.RunSpec{Agent: "mailer", Task: name}, func(ctx context.Context) (string, error) {
						return swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "send", Arguments: swarmkit.Fields{"to": name}}, returns(name))
					})))
			}))
		})
		for _, e := range events.Events() {
			require.NotContains(t, e.Payload, name, "%s: %s", config, e.Name)
		}
	}
}
