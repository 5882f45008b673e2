package scope_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/contract"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// timeline reads lines of "RUN NAME SCOPE [PAYLOAD]", a millisecond apart. RUN is
// id[=agent][<parent agent]; a name that starts with ! has the origin control.
func timeline(text string) (records []audit.Record) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		parts := append(strings.SplitN(strings.TrimSpace(line), " ", 4), "{}")
		run, parent, _ := strings.Cut(parts[0], "<")
		run, agent, named := strings.Cut(run, "=")
		if !named {
			agent = run
		}
		name, control := strings.CutPrefix(parts[1], "!")
		envelope := &audit.Envelope{
			Kind: audit.KindEvent, Origin: audit.OriginTelemetry, Key: audit.KeyOf(run),
			RunID: run, AgentID: agent, ParentAgentID: parent, TraceID: "trace", ScopeID: parts[2],
		}
		if control {
			envelope.Origin = audit.OriginControl
		}
		n := int64(len(records) + 1)
		records = append(records, audit.Record{
			Position: n, Seq: n, Time: n * 1e6, ID: [16]byte{15: byte(n)}, Name: name, Payload: parts[3], Envelope: envelope,
		})
	}
	return records
}

func mapped(t *testing.T, records []audit.Record) []*scope.Trace {
	prices, err := price.New("", nil)
	require.NoError(t, err)
	return scope.Build(records, prices)
}

// outline draws a trace's spans with their status and number of events.
func outline(trace *scope.Trace) string {
	children := map[*scope.Span][]*scope.Span{}
	for _, run := range trace.Runs {
		for _, span := range run.Spans {
			children[span.Parent] = append(children[span.Parent], span)
		}
	}
	var b strings.Builder
	var draw func(parent *scope.Span, indent string)
	draw = func(parent *scope.Span, indent string) {
		for _, span := range children[parent] {
			fmt.Fprintf(&b, "\n%s%s: %s %d", indent, span.Name(), span.Status, len(span.Steps))
			draw(span, indent+"  ")
		}
	}
	draw(nil, "")
	return b.String()
}

func TestStreamsThatBendTheContract(t *testing.T) {
	for name, c := range map[string]struct{ events, want string }{
		"a call id used twice, and a last turn that never ends": {`
			a session.start session:a
			a loop.iteration.start turn:1 {"iteration":1}
			a tool.call.detected tool:x {"tool_name":"read"}
			a tool.call.detected tool:x {"tool_name":"read"}
			a tool.preflight.start tool:x
			a tool.preflight.end tool:x {"decision":"deny"}
			a tool.preflight.start tool:x
			a tool.call.failed tool:x {"error_message":"no such file"}
			a tool.call.end tool:x
			a tool.result.appended tool:x
			a tool.result.appended tool:x
			a loop.iteration.end turn:1
			a loop.iteration.start turn:2 {"iteration":2}
			a llm.call.start turn:2 {"model":"m"}
			a llm.call.end turn:2
			a llm.stream.completed turn:2
			a session.end session:a {"status":"completed"}`, `
invoke_agent a: completed 2
  turn 1: completed 2
    execute_tool read: denied 4
    execute_tool read: failed 5
  turn 2: completed 1
    chat m: completed 3`},
		"a pause, then a resume under the same scope ids": {`
			a session.start session:a
			a loop.iteration.start turn:1 {"iteration":1}
			a tool.approval.required tool:x {"tool_name":"shell"}
			a session.end session:a {"status":"partial","stop_reason":"approval_required","error_code":"APPROVAL_REQUIRED"}
			a session.start session:a
			a loop.iteration.start turn:1 {"iteration":1}
			a llm.call.start turn:1 {"model":"m"}
			a llm.call.failed session:a {"error_code":"RateLimitError"}
			a session.end session:a {"status":"failed"}`, `
invoke_agent a: partial 2
  turn 1: completed 1
    execute_tool shell: waiting 1
invoke_agent a: failed 2
  turn 1: failed 1
    chat m: failed 2`},
		"two parents of one agent, and children that name neither": {`
			p1=lead session.start session:p1
			p2=lead session.start session:p2
			p1=lead parallel.run.start parallel:p1
			p1=lead parallel.slot.acquired parallel:p1 {"child_agent_id":"tax"}
			p2=lead tool.call.start tool:x {"tool_name":"delegate"}
			tax<lead session.start session:tax
			freight<lead session.start session:freight
			freight<lead session.end session:freight
			p2=lead tool.call.end tool:x`, `
invoke_agent lead: running 1
  parallel: running 2
    invoke_agent tax: running 1
invoke_agent lead: running 1
  execute_tool delegate: completed 2
    invoke_agent freight: completed 2`},
		"two runs that claim each other": {`
			a<b session.start session:a
			b<a session.start session:b`, `
invoke_agent b: running 1
  invoke_agent a: running 1`},
		"a start after a crash, in both frames": {`
			a run_started session:a
			a session.start session:a
			a skill_started skill:1 {"skill_id":"build"}
			a run_started session:a
			a session.start session:a
			a session.end session:a {"status":"completed"}
			a run_ended session:a {"status":"error"}`, `
invoke_agent a: incomplete 2
  skill build: incomplete 1
invoke_agent a: failed 4`},
	} {
		t.Run(name, func(t *testing.T) {
			records := timeline(c.events)
			require.Equal(t, c.want, outline(mapped(t, records)[0]))
			slices.Reverse(records)
			require.Equal(t, c.want, outline(mapped(t, records)[0]))
		})
	}
}

func TestEachTokenCountsOnce(t *testing.T) {
	run := mapped(t, timeline(`
		a skill_started skill:1 {"skill_id":"judge"}
		a llm.call.start skill:1 {"model":"gpt-4o-mini"}
		a llm.call.end skill:1 {"usage":{"input_tokens":10,"output_tokens":1}}
		a llm.call.start skill:1 {"model":"home-made"}
		a llm.call.end skill:1 {"usage":{"input_tokens":5,"cached_tokens":1000,"output_tokens":2}}
		a llm.call.start skill:1
		a llm.call.end skill:1 {"usage":{"input_tokens":"NaN","output_tokens":-1}}
		a skill_invoked skill:1 {"skill_id":"judge","tokens_in":1015,"tokens_out":3}
		a skill_invoked skill:2 {"skill_id":"alone","tokens_in":100,"tokens_out":0,"cost_usd":0.5}`))[0].Runs[0]
	require.InDelta(t, 0.5+10*0.15e-6+0.6e-6, run.PricedUSD, 1e-12)
	run.PricedUSD = 0
	require.Equal(t, scope.Tally{LLMCalls: 3, WithoutUsage: 1, Priced: 2, Unpriced: 1, TokensIn: 1115, TokensOut: 3, CacheRead: 1000}, run.Tally)
}

func TestOnlyTheServersOwnAnswerEndsAWait(t *testing.T) {
	const answer = `hitl_resolved session:a {"request_event_id":"00000000-0000-0000-0000-000000000002","decision":"approved"}`
	for origin, want := range map[string]semconv.Status{"": semconv.StatusWaiting, "!": semconv.StatusRunning} {
		run := mapped(t, timeline("a session.start session:a\na hitl_requested session:a {\"summary\":\"ship it?\"}\na "+origin+answer))[0].Runs[0]
		require.Equal(t, want, run.Status)
	}
}

func TestToolCallsOfTheCorpusEndAsTheyDid(t *testing.T) {
	dir := filepath.Join(os.Getenv("SWARMKIT_CORPUS"), "protocore")
	answers, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	if err != nil {
		t.Skip("SWARMKIT_CORPUS is not set")
	}
	statuses := map[string]semconv.Status{
		"ok": semconv.StatusCompleted, "denied": semconv.StatusDenied, "unknown_tool": semconv.StatusDenied, "confirmation_rejected": semconv.StatusDenied,
		"error_result": semconv.StatusFailed, "exception": semconv.StatusFailed, "validation_failed": semconv.StatusFailed, "malformed_arguments": semconv.StatusFailed,
		"approval_pending": semconv.StatusWaiting, "approved_on_resume": semconv.StatusWaiting, "rejected_on_resume": semconv.StatusWaiting,
		"never_dispatched": semconv.StatusIncomplete, "dropped_by_budget": semconv.StatusIncomplete,
	}
	redactor, err := redact.New(redact.Config{})
	require.NoError(t, err)
	for name, expected := range gjson.ParseBytes(answers).Map() {
		file, err := os.Open(filepath.Join(dir, name))
		require.NoError(t, err)
		var records []audit.Record
		for batch, err := range contract.Read(file, contract.Options{}) {
			require.NoError(t, err)
			records = append(records, intake.New(redactor).Logs(batch.Logs, audit.OriginImport)...)
		}
		require.NoError(t, file.Close())
		var want, got []string
		for _, call := range expected.Get("tool_calls").Array() {
			want = append(want, fmt.Sprint(call.Get("run_id"), " ", call.Get("iteration"), " ", call.Get("tool_name"), " ", statuses[call.Get("outcome").Str]))
		}
		for _, trace := range mapped(t, records) {
			for _, run := range trace.Runs {
				for _, span := range run.Spans {
					if turn, _ := strconv.Atoi(span.Subject); span.Scope == semconv.ScopeTurn {
						require.Positive(t, turn)
					} else if span.Scope == semconv.ScopeTool {
						got = append(got, fmt.Sprint(run.ID, " ", span.Parent.Subject, " ", span.Subject, " ", span.Status))
					}
				}
			}
		}
		require.ElementsMatch(t, want, got, name)
	}
}
