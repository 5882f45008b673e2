package e2e

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// otherLibrary writes the spans of one trace as another framework would.
type otherLibrary struct {
	t      *testing.T
	trace  pcommon.TraceID
	traces ptrace.Traces
	spans  ptrace.SpanSlice
}

func newOtherLibrary(t *testing.T, trace byte) *otherLibrary {
	o := &otherLibrary{t: t, trace: pcommon.TraceID{0: trace, 15: 1}, traces: ptrace.NewTraces()}
	resource := o.traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("service.name", "shop")
	o.spans = resource.ScopeSpans().AppendEmpty().Spans()
	return o
}

func (o *otherLibrary) run() string { return o.trace.String() }

// span adds a span. Each trace is a day later than the one before, from 2026-10-01.
func (o *otherLibrary) span(id, parent byte, operation string, attributes fields) ptrace.Span {
	span, start := o.spans.AppendEmpty(), time.Date(2026, 10, int(o.trace[0]), 12, 0, int(id), 0, time.UTC)
	span.SetTraceID(o.trace)
	span.SetSpanID(pcommon.SpanID{id})
	span.SetParentSpanID(pcommon.SpanID{parent})
	span.SetName(operation)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(start))
	span.SetEndTimestamp(pcommon.NewTimestampFromTime(start.Add(time.Second)))
	require.NoError(o.t, span.Attributes().FromRaw(attributes))
	span.Attributes().PutStr("gen_ai.operation.name", operation)
	return span
}

func (o *otherLibrary) chat(id, parent byte, model string, input, cached int) ptrace.Span {
	return o.span(id, parent, "chat", fields{
		"gen_ai.request.model": model, "gen_ai.usage.input_tokens": input, "gen_ai.usage.cache_read.input_tokens": cached,
	})
}

// send sends the spans that were added since the last time, and returns the request.
func (o *otherLibrary) send(s *server) string {
	body, err := new(ptrace.ProtoMarshaler).MarshalTraces(o.traces)
	require.NoError(o.t, err)
	o.spans.RemoveIf(func(ptrace.Span) bool { return true })
	s.postTraces(string(body))
	return string(body)
}

func (s *server) postTraces(body string) {
	status, answer := request(http.MethodPost, "http://"+s.otlpHTTP+"/v1/traces", body, "Content-Type", "application/x-protobuf")
	require.Equal(s.t, http.StatusOK, status, answer)
}

func fail(span ptrace.Span, message string) {
	span.Status().SetCode(ptrace.StatusCodeError)
	span.Status().SetMessage(message)
}

// figures returns some fields of a run as one line.
func (w *workspace) figures(run string, names ...string) string {
	line := w.json("status", run)[0]
	var values []string
	for _, name := range names {
		values = append(values, line.Get(name).Raw)
	}
	return strings.Join(values, " ")
}

func TestForeignCounting(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()

	nested := newOtherLibrary(t, 1)
	nested.chat(2, 1, "gpt-5", 10, 0)
	nested.chat(3, 1, "gpt-5", 20, 0)
	children := nested.send(s)
	require.Equal(t, `"incomplete" 2 30`, w.figures(nested.run(), "status", "llm_calls", "tokens_in"), "a parent that has not come")
	nested.span(1, 0, "invoke_agent", fields{"gen_ai.agent.name": "lead", "gen_ai.usage.input_tokens": 30})
	parent := nested.send(s)
	require.Equal(t, `"completed" 2 30 "lead"`, w.figures(nested.run(), "status", "llm_calls", "tokens_in", "agent_id"))

	within, apart := newOtherLibrary(t, 2), newOtherLibrary(t, 3)
	within.chat(1, 0, "gpt-5", 100, 80)
	within.send(s)
	apart.chat(1, 0, "gpt-5", 5, 1000)
	apart.send(s)
	runs := w.runs()
	require.EqualValues(t, 100, runs[within.run()].Get("tokens_in").Int())
	require.InDelta(t, (20*1.25+80*0.125)/1e6, runs[within.run()].Get("cost_usd").Float(), 1e-12)
	require.EqualValues(t, 1005, runs[apart.run()].Get("tokens_in").Int())
	require.InDelta(t, (5*1.25+1000*0.125)/1e6, runs[apart.run()].Get("cost_usd").Float(), 1e-12)

	web := newOtherLibrary(t, 4)
	web.span(1, 0, "GET /", nil).Attributes().Clear()
	web.send(s)
	require.Len(t, w.runs(), 3, "a trace with no agent or model is no run")
	require.Len(t, w.json("logs", web.run()), 1, "but is kept")

	for trace, spoil := range []func(ptrace.Span, pcommon.Timestamp){ptrace.Span.SetStartTimestamp, ptrace.Span.SetEndTimestamp} {
		untimed := newOtherLibrary(t, byte(5+trace))
		spoil(untimed.chat(1, 0, "gpt-5", 10, 0), 0)
		untimed.send(s)
		require.Equal(t, "null 10", w.figures(untimed.run(), "duration_ms", "tokens_in"))
	}

	before := w.run("status") + w.run("cost")
	s.postTraces(parent)
	s.kill()
	s.restart()
	s.postTraces(children)
	require.Equal(t, before, w.run("status")+w.run("cost"), "the same requests again")
}

const plantedKey = "sk-test-9aB3cD5eF7gH1iJ2kL4mN6oP8qR0sT1u"

// oddSpans sends a trace with everything that has broken other tools.
func oddSpans(t *testing.T, s *server) *otherLibrary {
	o := newOtherLibrary(t, 1)
	root := o.span(1, 0, "invoke_agent", fields{"note": "a\xffb", "score": math.NaN(), "input.value": "x" + strings.Repeat("€", 3000)})
	root.SetDroppedEventsCount(3)
	root.SetDroppedAttributesCount(4)
	fail(root, "refused: "+plantedKey)
	thrown := root.Events().AppendEmpty()
	thrown.SetName("exception")
	thrown.Attributes().PutStr("exception.stacktrace", "at call(key="+plantedKey+")")
	o.span(2, 1, "execute_tool", fields{"gen_ai.tool.name": "dump", "gen_ai.tool.call.result": strings.Repeat("word ", 1<<20)})
	backwards := o.chat(3, 1, "gpt-5", 10, 0)
	backwards.Attributes().PutInt("gen_ai.request.max_tokens", 512)
	backwards.Attributes().PutDouble("gen_ai.usage.cost", math.Inf(1))
	backwards.SetEndTimestamp(5)
	o.span(4, 1, "chat", fields{"gen_ai.usage.input_tokens": math.NaN()}).SetStartTimestamp(0)
	o.send(s)
	return o
}

func TestForeignOddSpansAreStored(t *testing.T) {
	t.Parallel()
	for level, result := range map[string]string{"standard": `^(word )+\[CUT:`, "detailed": `^(word )+$`} {
		w := newWorkspace(t, "audit: {level: "+level+"}")
		o := oddSpans(t, w.serve())
		log := w.run("logs", o.run())
		require.NotContains(t, log+w.run("status")+w.run("logs", o.run(), "--pretty"), plantedKey)
		spans := map[string]gjson.Result{}
		for _, line := range jsonLines(t, log) {
			spans[line.Get("span_id").Str[:2]] = line.Get("payload")
		}
		require.Len(t, spans, 4)
		require.Equal(t, "a\uFFFDb", spans["01"].Get("attributes.note").Str)
		require.Equal(t, "NaN", spans["01"].Get("attributes.score.$double").Str)
		require.Regexp(t, `^x€+(\[CUT:|$)`, spans["01"].Get(`attributes.input\.value`).Str)
		kept := spans["02"].Get(`attributes.gen_ai\.tool\.call\.result`).Str
		require.Regexp(t, result, kept[:min(len(kept), 1000)])
		require.Equal(t, level == "detailed", len(kept) == 5<<20)
		require.EqualValues(t, 512, spans["03"].Get(`attributes.gen_ai\.request\.max_tokens`).Int())
		require.EqualValues(t, 5, spans["03"].Get("end_time_unix_nano").Int())
		require.Equal(t, `"failed" 2 1 10 0.0000125 7 2000`,
			w.figures(o.run(), "status", "llm_calls", "calls_without_usage", "tokens_in", "cost_usd", "dropped_items", "duration_ms"))
	}
}

func TestForeignOddSpansAreForwarded(t *testing.T) {
	t.Parallel()
	j, w := newJaeger(t).start(), newWorkspace(t, "audit: {level: detailed}")
	s := w.serve("--forward", j.url())
	o, web := oddSpans(t, s), newOtherLibrary(t, 2)
	web.span(1, 0, "GET /", nil).Attributes().Clear()
	web.send(s)
	eventually(t, "the spans in Jaeger", func() bool { return len(j.spans(o.run())) == 4 && len(j.spans(web.run())) == 1 })
	for _, span := range j.spans(o.run()) {
		require.NotContains(t, span.Raw, plantedKey)
		if result := tag(span, "gen_ai.tool.call.result"); result.Exists() {
			require.True(t, len(result.Str) == 5<<20 || strings.Contains(result.Str, "[cut from"), "cut with no sign")
		}
	}
}

func TestAResumedTraceEndsTheWait(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	turn := func(trace byte, conversation, failure string) string {
		o := newOtherLibrary(t, trace)
		o.span(1, 0, "invoke_agent", fields{"gen_ai.agent.name": "lead", "session.id": conversation})
		if tool := o.span(2, 1, "execute_tool", fields{"gen_ai.tool.name": "pay"}); failure != "" {
			fail(tool, failure)
		}
		o.send(s)
		return o.run()
	}
	link := func(run string) string { return w.figures(run, "status", "waiting_on", "resumed_by", "resumes") }

	paused := turn(2, "a", "GraphInterrupt")
	turn(1, "a", "")
	turn(3, "b", "")
	require.Equal(t, `"partial" "approval of pay"  `, link(paused), "an earlier turn, and another conversation")
	s.kill()
	s.restart()
	later := turn(5, "a", "")
	require.Equal(t, fmt.Sprintf(`"partial"  %q `, later), link(paused))
	next := turn(4, "a", "")
	require.Equal(t, fmt.Sprintf(`"partial"  %q `, next), link(paused))
	require.Equal(t, fmt.Sprintf(`"completed"   %q`, paused), link(next))
	require.Equal(t, `"completed"   `, link(later))
}

func TestAResumedRequestEndsTheWait(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.run("ingest", corpus(t, "protocore", "10_shell_resume_new_request.jsonl"), corpus(t, "protocore", "07_shell_approval_pending.jsonl"))
	require.Equal(t, `"partial"  "b490f6de-1560-4a21-a916-a59a0b4a7d40"`, w.figures("fd955cf0", "status", "waiting_on", "resumed_by"))
	require.Len(t, w.json("status", "fd955cf0"), 1, "no review is pending")
	require.Equal(t, 1, strings.Count(w.run("status"), `"kind":"review"`), "the run that was not resumed still waits")
}

func TestCost(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	first, second := newOtherLibrary(t, 1), newOtherLibrary(t, 2)
	first.chat(1, 0, "gpt-5", 800_000, 0)
	first.send(s)
	second.span(1, 0, "invoke_agent", fields{"gen_ai.agent.name": "\x1b[2Jlead"})
	second.chat(2, 1, "gpt-5", 100, 0).Attributes().PutDouble("gen_ai.usage.cost", 3)
	second.chat(3, 1, "local-7b", 1_000_000, 0)
	second.chat(4, 1, "gpt-4o", 0, 0)
	second.send(s)
	s.stop()

	byModel := w.try("", "cost")
	lines := jsonLines(t, byModel.stdout)
	require.Equal(t, []string{"gpt-5", "local-7b", "gpt-4o"}, column(lines, "model"))
	require.Equal(t, []string{"4", "", ""}, column(lines, "cost_usd"))
	require.Contains(t, byModel.stderr, "Unpriced: local-7b (1 call)")
	require.Contains(t, byModel.stderr, "No usage reported: gpt-4o (1 call)")
	require.Equal(t, []string{"2026-10-01", "2026-10-02"}, column(w.json("cost", "--by", "day"), "day"))
	require.Equal(t, []string{"0.75", "0.25"}, column(w.json("cost", "--by", "run"), "share"))
	require.Equal(t, []string{"3"}, column(w.json("cost", "--by", "service", "--since", "2026-10-02"), "cost_usd"))
	require.Equal(t, []string{"1"}, column(w.json("cost", "--by", "skill", "--until", "2026-10-02"), "cost_usd"))
	require.Equal(t, []string{"1"}, column(w.json("cost", first.run()[:4]), "cost_usd"))
	pretty := w.run("cost", "--by", "agent", "--pretty")
	require.Regexp(t, `lead .*≥\$3\.00 +75% +█+`, pretty)
	require.Regexp(t, `total .*≥\$4\.00`, pretty)
	require.NotContains(t, pretty, "\x1b")
	require.Contains(t, w.fails("cost", "--by", "colour"), "colour")
	require.Contains(t, w.fails("cost", "nothing"), "no run matches")

	w.write("workspace.yaml", "pricing: {models: [{model: local-7b, input: 0.5, output: 1}, {model: gpt-5, input: 10, output: 10}]}")
	require.Equal(t, []string{"11", "0.5", ""}, column(w.json("cost"), "cost_usd"), "history is repriced, and a reported cost still wins")
}

func TestAHungRunShowsAtOnceAndGoesStale(t *testing.T) {
	t.Parallel()
	w, run := newWorkspace(t, ""), newScript("hung")
	s := w.serve()
	s.post(run.begin() + run.event("tool.call.start", "tool:1", fields{"tool_name": "wait"}))
	require.Equal(t, `"running" 2 1`, w.figures("hung", "status", "events", "tool_calls"))
	lastSeen := w.figures("hung", "last_event_at")
	s.stop()
	w.write("workspace.yaml", "stale_after: 1ns")
	require.Equal(t, `"stale" `+lastSeen, w.figures("hung", "status", "last_event_at"))
}
