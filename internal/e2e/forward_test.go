package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func spanNamed(t *testing.T, spans []gjson.Result, name string) gjson.Result {
	at := slices.IndexFunc(spans, func(span gjson.Result) bool { return span.Get("operationName").Str == name })
	require.GreaterOrEqual(t, at, 0, "no span %q among %v", name, column(spans, "operationName"))
	return spans[at]
}

func TestALongRunFillsInAsItGoes(t *testing.T) {
	t.Parallel()
	j, run := newJaeger(t).start(), newScript("long")
	w := newWorkspace(t, fmt.Sprintf("forward: [{endpoint: 'http://%s', protocol: http}]", j.otlpHTTP))
	s := w.serve()
	s.post(run.begin() + run.turn(1) + run.turn(2))
	trace := w.runs()["long"].Get("otel_trace_id").Str
	eventually(t, "the first turn", func() bool { return len(j.spans(trace)) == 2 })
	call := spanNamed(t, j.spans(trace), "chat gpt-4o-mini")
	require.EqualValues(t, 100, tag(call, "gen_ai.usage.input_tokens").Int())
	require.InDelta(t, 0.000021, tag(call, "swarmkit.cost.usd").Float(), 1e-12)

	s.kill()
	s.restart()
	s.post(run.end("failed"))
	spans := j.await(trace, 10)
	require.Len(t, spans, 5)
	require.True(t, tag(spanNamed(t, spans, "invoke_agent agent-of-long"), "error").Bool())
}

func TestAStaleRunIsExportedAsIncompleteAndContinued(t *testing.T) {
	t.Parallel()
	j, hung, waiting := newJaeger(t).start(), newScript("hung"), newScript("waiting")
	w := newWorkspace(t, "stale_after: 500ms")
	s := w.serve("--forward", j.url())
	s.post(waiting.begin() + waiting.event("tool.approval.required", "tool:1", fields{"tool_name": "deploy"}))
	s.post(hung.begin() + hung.event("tool.call.start", "tool:1", fields{"tool_name": "sleep"}))
	trace := w.runs()["hung"].Get("otel_trace_id").Str
	for _, span := range j.await(trace, 2) {
		require.Equal(t, "incomplete", tag(span, "swarmkit.status").Str)
		require.False(t, tag(span, "error").Bool())
	}
	runs := w.runs()
	require.Equal(t, "stale", runs["hung"].Get("status").Str)
	require.Equal(t, "waiting", runs["waiting"].Get("status").Str)
	require.Empty(t, j.spans(runs["waiting"].Get("otel_trace_id").Str), "a run that waits for a person is never stale")

	s.stop()
	s.restart()
	s.post(hung.event("tool.call.end", "tool:1", nil) + hung.end("completed"))
	eventually(t, "the late events", func() bool { return eventCount(j.spans(trace)) == 4 })
	spans := j.spans(trace)
	late := spanNamed(t, spans, "invoke_agent agent-of-hung (continued)")
	require.Equal(t, spanNamed(t, spans, "invoke_agent agent-of-hung").Get("spanID").Str, parentOf(late))
	require.Equal(t, "completed", tag(late, "swarmkit.status").Str)
}

func TestALargeResultIsStoredWholeAndForwardedVisiblyCut(t *testing.T) {
	t.Parallel()
	j, run, result := newJaeger(t).start(), newScript("large"), strings.Repeat("слово ", 5<<20/11)
	w := newWorkspace(t, "audit: {level: detailed}")
	w.serve("--forward", j.url()).post(run.begin() +
		run.event("tool.call.end", "tool:1", fields{"tool_name": "read", "is_error": false, "result": result}) + run.end("completed"))
	require.True(t, result == w.json("logs", "large")[1].Get("payload.result").Str)

	spans := j.await(w.runs()["large"].Get("otel_trace_id").Str, 3)
	payload := tag(spanNamed(t, spans, "execute_tool read").Get("logs.0"), "swarmkit.event.payload").Str
	require.LessOrEqual(t, len(payload), 2048)
	require.Equal(t, "read", gjson.Get(payload, "tool_name").Str)
	require.Contains(t, gjson.Get(payload, "result").Str, fmt.Sprintf("[cut from %d bytes]", len(result)))
}
