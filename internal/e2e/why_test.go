package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// linesWith returns the lines whose field has a value.
func linesWith(lines []gjson.Result, path, value string) []gjson.Result {
	return slices.DeleteFunc(slices.Clone(lines), func(line gjson.Result) bool { return line.Get(path).String() != value })
}

// told returns the summaries of one kind of finding.
func told(why []gjson.Result, finding string) []string {
	return column(linesWith(why, "finding", finding), "summary")
}

func requireEachContains(t *testing.T, got, parts []string, where string) {
	t.Helper()
	require.Len(t, got, len(parts), "%s: %q", where, got)
	for i, part := range parts {
		require.Contains(t, got[i], part, where)
	}
}

// screen runs a command for people on 80 columns, all of which must fit and be safe.
func (w *workspace) screen(args ...string) string {
	w.t.Helper()
	narrow := *w
	narrow.env = append(slices.Clone(w.env), "COLUMNS=80")
	text := narrow.run(append(args, "--pretty")...)
	require.NotContains(w.t, text, "\x1b")
	for line := range strings.Lines(text) {
		require.True(w.t, ansi.StringWidth(strings.TrimSuffix(line, "\n")) <= 80 || strings.HasPrefix(line, "http"), "too wide: %s", line)
	}
	return text
}

// protocoreCauses says, by file and in the order of its runs that did not complete, what their
// causes must mention. It was written from the corpus's descriptions.
var protocoreCauses = map[string][][]string{
	"07": {{"paused for approval of shell_exec: rm -r dist/2.2"}},
	"10": {{"decision not recorded"}},
	"13": {{"copywriter gave a result that does not fit its schema"}},
	"15": {{"model worker crashed", "reviews timed out"}, {"reviews timed out"}, {"model worker crashed"}},
	"16": {{"customs failed", "tax timed out"}},
	"17": {{"operator requested stop"}, {"operator requested stop"}},
	"20": {{"planning failed: PLANNING_FAILED: Error code: 503"}},
	"22": {{"in reporter failed: RateLimitError"}, {"rate limit reached"}},
	"27": {{"limit of turns"}},
	"28": {{"cancelled: operator requested stop"}, {"no reason is recorded"}},
	"29": {{"ran out of memory"}, {"timed out"}},
	"33": {{"Incorrect API key"}},
	"39": {{"agent support failed: EMPTY_MESSAGES"}},
}

func TestWhyNamesEachCauseInTheProtocoreCorpus(t *testing.T) {
	t.Parallel()
	recordings, w := protocore(t), newWorkspace(t, "")
	w.ingest(recordings)
	w.serve()
	events, found := w.json("events"), map[string][]gjson.Result{}
	for _, r := range recordings {
		number := filepath.Base(r.path)[:2]
		left := protocoreCauses[number]
		for _, run := range r.expected.Get("runs").Array() {
			id := run.Get("run_id").Str
			why := w.json("why", id)
			var want []string
			if run.Get("final_status").Str != "completed" {
				require.NotEmpty(t, left, r.path)
				want, left = left[0], left[1:]
			}
			requireEachContains(t, told(why, "cause"), want, r.path)
			outcome := why[len(why)-1]
			require.Equal(t, []string{"outcome", run.Get("final_status").Str}, []string{outcome.Get("kind").Str, outcome.Get("status").Str})
			for _, step := range why {
				require.Equal(t, step.Get("run_id").Str, events[step.Get("position").Int()-1].Get("run_id").Str, "%s cites another run", step.Raw)
				requireNoSecret(t, recordings, "why", step.Raw)
			}
			if run.Get("parent_run_id").Type == gjson.Null {
				found[number] = append(found[number], why...)
				if len(want) > 0 || number >= "37" {
					requireNoSecret(t, recordings, "a screen", w.screen("why", id)+w.screen("trace", id))
				}
			}
		}
		require.Empty(t, left, r.path)
	}

	for _, clean := range []string{"01", "02", "03", "11", "12", "14", "18", "19", "21", "34", "35"} {
		require.Empty(t, linesWith(found[clean], "kind", "failure"), clean)
		require.Empty(t, slices.Concat(told(found[clean], "loop"), told(found[clean], "retries"), told(found[clean], "limit")), clean)
	}
	require.Equal(t, []string{"true", "true", "true"}, column(linesWith(found["04"], "kind", "failure"), "recovered"))
	require.Equal(t, []string{"allow", "allow", "allow", "deny"}, column(linesWith(found["06"], "kind", "policy"), "policy_decision"))
	require.Empty(t, told(found["06"], "retries"), "another command is no retry")
	require.Equal(t, []string{"pending"}, column(linesWith(found["07"], "kind", "approval"), "decision"))
	require.Equal(t, []string{"unrecorded"}, column(linesWith(found["08"], "kind", "approval"), "decision"))
	require.InDelta(t, 800, linesWith(found["08"], "finding", "people")[0].Get("duration_ms").Num, 10)
	require.Len(t, linesWith(found["22"], "kind", "failure"), 1, "the copies on five ancestors are not told")
	requireEachContains(t, told(found["23"], "compaction"), []string{"2 compactions"}, "23")
	requireEachContains(t, told(found["26"], "limit"), []string{"budget of tool calls (2)"}, "26")
	requireEachContains(t, told(found["27"], "loop"), []string{"poll_export was called 3 times"}, "27")
	requireEachContains(t, told(found["30"], "retries"), []string{"2 requests after RateLimitError, RemoteProtocolError"}, "30")
	require.Equal(t, []string{"approved", "rejected"}, column(linesWith(found["31"], "kind", "approval"), "decision"))
	require.Len(t, linesWith(found["31"], "kind", "safety"), 4)
	// The third child had to wait for the second one's slot, so the first was never waited for.
	path := told(found["14"], "critical_path")[0]
	require.True(t, strings.Contains(path, "in style") && strings.Contains(path, "in security") && !strings.Contains(path, "in perf"), path)
}

func TestWhyNamesEachCauseInOtherFrameworksTraces(t *testing.T) {
	t.Parallel()
	answers, err := os.ReadFile(corpus(t, "genai", "expected.json"))
	require.NoError(t, err)
	files, err := filepath.Glob(corpus(t, "genai", "*.jsonl"))
	require.NoError(t, err)
	w := newWorkspace(t, "")
	w.run(append([]string{"ingest"}, files...)...)
	w.serve()
	for name, file := range gjson.GetBytes(answers, "files").Map() {
		var causes []string
		for _, id := range file.Get("trace_ids").Array() {
			why := w.json("why", id.Str)
			causes = append(causes, told(why, "cause")...)
			failures := linesWith(why, "kind", "failure")
			errorSpans := file.Get("in_telemetry.llm_error_spans").Int() + file.Get("in_telemetry.tool_error_spans").Int()
			if file.Get("scenario").Str == "interrupt" {
				errorSpans = 0 // a pause
			}
			require.Len(t, failures, int(errorSpans), "%s: each failure once", name)
			if file.Get("scenario").Str == "fail" {
				w.screen("trace", id.Str)
			}
		}
		var want []string
		switch scenario := file.Get("scenario").Str; {
		case scenario == "crash", name == "openllmetry-fail.otlp.jsonl": // it never ends a span that throws
			want = []string{"root span has not arrived"}
		case scenario == "fail":
			want = []string{file.Get("truth.final_error").Str}
			require.True(t, strings.HasPrefix(causes[0], "model gpt-5 failed"), causes[0])
		case scenario == "interrupt":
			want = []string{"paused for approval of issue_refund"}
		}
		requireEachContains(t, causes, want, name)
	}
}

// tool returns a whole call of a tool that takes ms and fails if there is a message.
func (s *script) tool(name string, arguments fields, ms int64, message string) string {
	scope, about := fmt.Sprintf("tool:%d", s.seq), fields{"tool_name": name, "arguments": arguments}
	text := s.event("tool.call.detected", scope, about) + s.event("tool.call.start", scope, about)
	if s.ts += ms - 10; message != "" {
		s.ts -= 10
		text += s.event("tool.call.failed", scope, fields{"tool_name": name, "error_message": message})
	}
	return text + s.event("tool.call.end", scope, fields{"tool_name": name, "is_error": message != ""})
}

func TestWhyTellsVerdictsClaimsAndTheRealCause(t *testing.T) {
	t.Parallel()
	w, s := newWorkspace(t, "trace_url: http://localhost:16686/trace/{trace_id}"), newScript("review-1")
	session := "session:review-1"
	w.write("events.jsonl", s.begin()+s.turn(1)+
		s.tool("fetch", fields{"pr": 7}, 1000, "connection refused")+s.tool("fetch", fields{"pr": 7}, 60_000, "")+
		s.event("skill_invoked", session, fields{"skill_id": "judge", "skill_category": "decision", "verdict": "needs-review", "confidence": 0.62, "reasoning": "touches \x1b[2Jbilling"})+
		s.event("hitl_requested", session, fields{"review_queue_id": "q1", "summary": "merge 7"})+
		s.event("hitl_resolved", session, fields{"review_queue_id": "q1", "decision": "approved", "by_user": "alice"})+
		s.event("stop_requested", session, fields{"by_user": "bob"})+
		s.event("policy_evaluated", session, fields{"action": "merge", "policy_decision": "deny", "policy_reason": "frozen", "rule_id": "freeze"})+
		s.tool("notify", nil, 50, "mailbox full")+
		s.event("session.end", session, fields{"status": "failed", "error_message": "the hook crashed"}))
	w.run("ingest", "events.jsonl")

	why := w.json("why", "review")
	require.Equal(t, []string{"failure", "verdict", "approval", "approval", "approval", "policy", "failure", "failure"}, column(why[:8], "kind"))
	require.Equal(t, []string{"needs-review", "0.62"}, []string{why[1].Get("verdict").Str, why[1].Get("confidence").Raw})
	require.Equal(t, []string{"withdrawn", "", ""}, column(why[2:5], "decision"), "a claim decides nothing")
	require.Equal(t, []string{"", "true", "true"}, column(why[2:5], "claim"))
	require.Equal(t, []string{"", "", ""}, column(why[2:5], "by_user"))
	require.Equal(t, "rule freeze denied merge: frozen", why[5].Get("summary").Str)
	require.Equal(t, []string{"agent agent-of-review-1 failed: the hook crashed"}, told(why, "cause"), "neither tool's error is blamed")
	requireEachContains(t, told(why, "retries"), []string{"fetch was tried again after 1 failure, which took 1.0s; the last try worked"}, "retries")
	requireEachContains(t, told(why, "critical_path"), []string{"tool fetch ×2 1m01s (100%)"}, "path")
	split, sum := linesWith(why, "finding", "time")[0], 0.0
	for _, share := range split.Get("shares.#.duration_ms").Array() {
		sum += share.Num
	}
	require.Equal(t, split.Get("duration_ms").Num, sum, "each instant counts once")

	link := "http://localhost:16686/trace/" + w.runs()["review-1"].Get("otel_trace_id").Str
	require.Contains(t, w.screen("why", "review"), "unverified claim")
	require.Contains(t, w.screen("trace", "review"), link)
	limited := w.try("", "why", "review", "--limit", "2")
	require.Contains(t, limited.stdout, "the hook crashed")
	require.Contains(t, limited.stderr, "6 lesser steps left out")

	stored := w.run("why", "review")
	server := w.serve()
	require.Equal(t, stored, w.run("why", "review"), "the same through a server")
	server.stop()
	require.Contains(t, w.fails("why", "nothing"), "no run matches")
	require.Contains(t, newWorkspace(t, "trace_url: http://localhost:16686").fails("trace", "x"), "trace_url")
}

func TestWhyAndTraceShowWhatAnOpenRunWaitsOn(t *testing.T) {
	t.Parallel()
	w, lead, child := newWorkspace(t, ""), newScript("lead"), newScript("child")
	lead.ts = time.Now().Add(-time.Hour).UnixMilli()
	child.trace, child.parentAgent, child.ts = lead.trace, lead.agent, lead.ts+100
	build := fields{"tool_name": "shell", "arguments": fields{"command": "make all"}}
	w.write("events.jsonl", lead.begin()+lead.event("tool.call.start", "tool:1", fields{"tool_name": "delegate"})+
		child.begin()+child.turn(1)+child.event("tool.call.detected", "tool:1", build)+child.event("tool.call.start", "tool:1", build))
	w.run("ingest", "events.jsonl")

	why := w.json("why", "lead")
	require.Empty(t, told(why, "cause"))
	requireEachContains(t, told(why, "waiting"), []string{"on tool shell in agent-of-child (make all), begun "}, "waiting")
	trace := w.json("trace", "lead")
	require.Equal(t, []string{"agent agent-of-lead", "tool delegate", "agent agent-of-child", "turn 1", "model gpt-4o-mini", "tool shell"}, column(trace, "name"))
	require.Equal(t, []string{"0", "1", "2", "3", "4", "3"}, column(trace, "depth"))
	require.Equal(t, []string{"true", "true", "true", "", "", "true"}, column(trace, "open"))
	require.Equal(t, []string{"100", "100", "100", "100", "100", ""}, column(trace, "tokens_in"))
	require.Contains(t, w.screen("trace", "lead"), "▸")

	w.write("workspace.yaml", "stale_after: 1ms")
	requireEachContains(t, told(w.json("why", "lead"), "waiting"), []string{"It has hung"}, "stale")
	require.Equal(t, "stale", w.json("trace", "lead")[5].Get("status").Str)
}

func TestDiffFindsTheFirstDivergenceAndSumsTheChange(t *testing.T) {
	t.Parallel()
	w, a, b := newWorkspace(t, ""), newScript("before"), newScript("after")
	w.write("events.jsonl",
		a.begin()+a.turn(1)+a.tool("search", fields{"q": "cedar"}, 100, "")+a.turn(2)+a.tool("order", nil, 100, "")+a.end("completed")+
			b.begin()+b.turn(1)+b.tool("search", fields{"q": "ceder"}, 5000, "no match")+b.turn(2)+b.tool("search", fields{"q": "x"}, 100, "")+b.turn(3)+b.end("completed"))
	w.run("ingest", "events.jsonl")

	diff := w.json("diff", "before", "after")
	apart := linesWith(diff, "kind", "divergence")
	require.Equal(t, []string{"arguments", "outcome", "step"}, column(apart, "in"))
	require.Equal(t, []string{"1", "1", "3"}, column(apart, "after_steps"))
	require.Equal(t, []string{`tool search: {"q":"cedar"}`, "tool search: completed", "tool order"}, column(apart, "a.summary"))
	steps, total := linesWith(diff, "kind", "step"), diff[len(diff)-1]
	require.Equal(t, []string{"tool search", "model gpt-4o-mini", "tool order"}, column(steps, "name"))
	require.Equal(t, []string{"5000", "10", "-100"}, column(steps, "delta_duration_ms"))
	require.Equal(t, []string{"0", "110", "0"}, column(steps, "delta_tokens"))
	require.EqualValues(t, 110, total.Get("delta_tokens").Int())
	require.InDelta(t, (100*0.15+10*0.6)/1e6, total.Get("delta_cost_usd").Num, 1e-12)
	require.Contains(t, w.screen("diff", "before", "after"), "First difference in arguments")
	require.Empty(t, linesWith(w.json("diff", "after", "after"), "kind", "divergence"))
}

func TestWhyOfASwarmThatPausedForAReview(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	require.NoError(t, os.Remove(filepath.Join(w.dir, "workspace.yaml")))
	require.NoError(t, os.CopyFS(w.dir, os.DirFS("../../examples/code-review")))
	require.Equal(t, 3, w.try("", "run", "code-review-swarm.yaml", "--input", "@pr-diff.json", "--no-wait").status)
	run := w.json("status")[0].Get("run_id").Str
	paused := w.json("why", run)
	requireEachContains(t, told(paused, "cause"), []string{"paused for code-reviewer: code-quality-review says needs-review"}, "paused")

	w.run("review", "approve", linesWith(paused, "kind", "approval")[0].Get("review_queue_id").Str, "--comment", "looked at it")
	w.run("run", "--resume", run)
	why := w.json("why", run)
	require.Empty(t, slices.Concat(linesWith(paused, "kind", "failure"), linesWith(why, "kind", "failure")), "a pause is no failure")
	require.ElementsMatch(t, []string{"pass", "needs-review"}, column(linesWith(why, "kind", "verdict"), "verdict"))
	approvals := linesWith(why, "kind", "approval")
	require.Equal(t, []string{"approved"}, column(approvals, "decision"), "asking again on resuming is the same request")
	require.NotEmpty(t, approvals[0].Get("by_user").Str)
	require.Equal(t, "looked at it", approvals[0].Get("comment").Str)
	require.Positive(t, approvals[0].Get("duration_ms").Num)
	require.Len(t, linesWith(linesWith(why, "kind", "policy"), "action", "search-repo"), 1, "a skill that a model calls is one call")
	require.Contains(t, linesWith(why, "finding", "costliest")[0].Get("shares.0.name").Str, "code-quality-review")

	w.try("", "run", "code-review-swarm.yaml", "--input", "@pr-diff.json", "--no-wait")
	other := w.json("status")[0].Get("run_id").Str
	w.run("review", "reject", w.json("review", "list")[0].Get("review_queue_id").Str)
	w.run("run", "--resume", other)
	apart := w.json("diff", run, other)[0]
	require.Equal(t, "decision", apart.Get("in").Str, "the order of parallel agents is no difference")
	require.True(t, strings.HasPrefix(apart.Get("b.summary").Str, "rejected"), apart.Raw)
}
