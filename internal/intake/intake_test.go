package intake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

func newIntake(t testing.TB, level event.Level) *Intake {
	redactor, err := redact.New(redact.Config{Level: level})
	require.NoError(t, err)
	return New(redactor)
}

func sample(seq int64, payload string) event.Event {
	return event.Event{
		Name: semconv.ToolCallStart, Time: 1_800_000_000_000_000_001, Seq: seq, Payload: payload,
		RunID: "run-1", AgentID: "ann@example.com", TraceID: "t", ScopeID: "tool:1",
	}
}

func logsOf(events ...event.Event) (plog.Logs, plog.LogRecordSlice) {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, e := range events {
		wire.PutEvent(records.AppendEmpty(), &e)
	}
	return logs, records
}

func TestBothLanesGiveOneRecord(t *testing.T) {
	e := sample(3, `{"arguments": {"password": "x"}}`)
	logs, records := logsOf(e)
	record := records.At(0)
	record.SetTraceID(pcommon.TraceID{1})
	record.SetSpanID(pcommon.SpanID{2})
	record.Attributes().PutStr(string(semconv.AttrParentSpanID), "0300000000000000")
	record.Attributes().PutInt("retry", 2)
	resource := logs.ResourceLogs().At(0).Resource()
	resource.Attributes().PutStr("service.name", "shop")
	resource.Attributes().PutStr("db.password", "x")

	traces := ptrace.NewTraces()
	resourceSpans := traces.ResourceSpans().AppendEmpty()
	resource.CopyTo(resourceSpans.Resource())
	span := resourceSpans.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(record.TraceID())
	span.SetSpanID(record.SpanID())
	span.SetParentSpanID(pcommon.SpanID{3})
	require.NoError(t, span.Attributes().FromRaw(map[string]any{
		"swarmkit.run.id": "run-1", "swarmkit.agent.id": "other", "swarmkit.trace.id": "t", "swarmkit.scope.id": "tool:1", "gen_ai.tool.name": "x",
	}))
	spanEvent := span.Events().AppendEmpty()
	spanEvent.SetName(e.Name)
	spanEvent.SetTimestamp(record.Timestamp())
	require.NoError(t, spanEvent.Attributes().FromRaw(map[string]any{
		"swarmkit.agent.id": e.AgentID, "swarmkit.event.seq": "3", "swarmkit.event.payload": e.Payload, "retry": 2,
	}))
	exception := span.Events().AppendEmpty()
	exception.SetName("exception")
	exception.Attributes().PutStr("exception.message", strings.Repeat("no ", 99)+"ann@example.com")
	logs.MarkReadOnly()
	traces.MarkReadOnly()

	in := newIntake(t, "")
	fromLogs, fromTraces := in.Logs(logs, audit.OriginTelemetry), in.Traces(traces, audit.OriginTelemetry)
	require.Equal(t, fromLogs, fromTraces[:1])
	got := fromLogs[0]
	require.Equal(t, `{"arguments":{"password":"[REDACTED:password]"},"retry":2}`, got.Payload)
	require.Equal(t, `{"db.password":"[REDACTED:password]","service.name":"shop"}`, got.Resource)
	require.Contains(t, got.AgentID, "[REDACTED:email#")
	stored := got.Event()
	require.Equal(t, stored.DerivedID(), got.ID)
	require.Equal(t, "other", fromTraces[1].AgentID)
	require.Equal(t, `{"exception.message":"`+strings.Repeat("no ", 99)+`[REDACTED:email]"}`, fromTraces[1].Payload)
}

func TestEnvelopesAreSharedWithinACall(t *testing.T) {
	other := sample(2, "")
	other.ScopeID = "tool:2"
	logs, _ := logsOf(sample(1, ""), other, sample(3, ""))
	in := newIntake(t, "")
	got := in.Logs(logs, audit.OriginImport)
	require.Same(t, got[0].Envelope, got[2].Envelope)
	require.Equal(t, []string{"tool:2", got[0].AgentID}, []string{got[1].ScopeID, got[1].AgentID})
	require.NotSame(t, got[0].Envelope, in.Logs(logs, audit.OriginImport)[0].Envelope)
}

func TestABadEventCostsNoNeighbour(t *testing.T) {
	broken := sample(2, `{"api_key":"Zq81Lm02Xc", oops`)
	broken.ID = uuid.New()
	logs, records := logsOf(sample(1, "{}"), broken, sample(3, "[]"), sample(4, `{"a":"`+strings.Repeat("x", event.MaxBytes)+`"}`), sample(5, ""), sample(6, ""))
	records.At(4).Attributes().PutStr(string(semconv.AttrEventSeq), "five")
	in := newIntake(t, "")
	got := in.Logs(logs, audit.OriginTelemetry)
	for i, reason := range []string{"", "invalid JSON", "not a JSON object", "8 MiB", "not an integer", ""} {
		require.Equal(t, reason != "", got[i].Name == semconv.EventRejected)
		require.Contains(t, gjson.Get(got[i].Payload, "reason").Str, reason)
		require.Less(t, len(got[i].Payload), 500)
	}
	require.NotContains(t, got[1].Payload, "Zq81")
	require.NotEqual(t, broken.ID, got[1].ID, "a repaired copy must still be stored")
	require.Equal(t, got, in.Logs(logs, audit.OriginTelemetry))
}

func TestLooseSenders(t *testing.T) {
	logs, records := logsOf(event.Event{Name: "a", Seq: 1, RunID: "r", Payload: `{"agent_id":"coder","n":1}`})
	records.At(0).Attributes().PutStr(string(semconv.AttrEventID), "evt-1")
	records.At(0).Attributes().PutInt("n", 2)
	line := records.AppendEmpty()
	line.Attributes().PutStr(string(semconv.AttrRunID), "r")
	line.SetObservedTimestamp(7)
	line.Body().SetStr("hello")
	records.AppendEmpty().Body().SetStr("not ours")

	got := newIntake(t, "").Logs(logs, audit.OriginTelemetry)
	require.Equal(t, []any{event.HashID([]byte("evt-1")), "coder", `{"n":1,"attribute.n":2}`}, []any{got[0].ID, got[0].AgentID, got[0].Payload})
	require.Equal(t, []any{"log", int64(7), `{"body":"hello"}`}, []any{got[1].Name, got[1].Time, got[1].Payload})
	require.Equal(t, audit.KindLog, got[2].Kind)
}

func TestARunIDAloneDoesNotMakeASpanOurs(t *testing.T) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.Attributes().PutStr(string(semconv.AttrRunID), "from baggage")
	span.Events().AppendEmpty().SetName("exception")
	require.Equal(t, audit.KindSpan, newIntake(t, "").Traces(traces, audit.OriginTelemetry)[0].Kind)
}

func BenchmarkLogs(b *testing.B) {
	events := make([]event.Event, 1000)
	for i := range events {
		events[i] = sample(int64(i), `{"iteration":2,"source_component":"tool_dispatch","tool_call_id":"call_7f3a91c2d04b","tool_name":"search","arguments":{"query":"Why is it slow?"}}`)
		events[i].AgentID, events[i].ScopeID = "coder", fmt.Sprint("tool:call_", i/10)
	}
	logs, _ := logsOf(events...)
	in := newIntake(b, "")
	b.ReportAllocs()
	for b.Loop() {
		in.Logs(logs, audit.OriginTelemetry)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(events)), "ns/event")
}
