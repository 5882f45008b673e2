package foreign

import (
	"encoding/json/jsontext"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/entity"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

func at(t testing.TB, level event.Level) *redact.Redactor {
	r, err := redact.New(redact.Config{Level: level, Key: []byte("test")})
	require.NoError(t, err)
	return r
}

func storeSpans(t testing.TB, r *redact.Redactor, traces ptrace.Traces) (records []audit.Record) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			source := NewSource(r, audit.OriginTelemetry, resource.Resource(), resource.SchemaUrl(), scope.Scope(), scope.SchemaUrl())
			for _, span := range scope.Spans().All() {
				record, err := source.Span(span)
				require.NoError(t, err)
				records = append(records, record)
			}
		}
	}
	return records
}

func storeLogs(t testing.TB, r *redact.Redactor, logs plog.Logs) (records []audit.Record) {
	for _, resource := range logs.ResourceLogs().All() {
		for _, scope := range resource.ScopeLogs().All() {
			source := NewSource(r, audit.OriginTelemetry, resource.Resource(), resource.SchemaUrl(), scope.Scope(), scope.SchemaUrl())
			for _, log := range scope.LogRecords().All() {
				record, err := source.Log(log)
				require.NoError(t, err)
				records = append(records, record)
			}
		}
	}
	return records
}

func restore(records []audit.Record) ptrace.Traces {
	traces := ptrace.NewTraces()
	out := NewTraces(traces)
	for i := range records {
		out.Append(&records[i])
	}
	return traces
}

func oneSpan(t testing.TB, attributes map[string]any) (ptrace.Traces, ptrace.Span) {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	require.NoError(t, span.Attributes().FromRaw(attributes))
	return traces, span
}

func asJSON(t *testing.T, traces ptrace.Traces) string {
	text, err := (&ptrace.JSONMarshaler{}).MarshalTraces(traces)
	require.NoError(t, err)
	return string(text)
}

// filler gives every field of a pdata value a value of its own. It finds the fields by their methods,
// so a field that OTLP gains is filled too, and fails the tests until it is stored.
type filler struct {
	t      *testing.T
	prefix string
	// marks are the texts that the values are written as.
	marks []string
}

func (f *filler) text() string {
	f.marks = append(f.marks, fmt.Sprintf("%s v%dx", f.prefix, len(f.marks)))
	return f.marks[len(f.marks)-1]
}

func (f *filler) fill(v reflect.Value) {
	switch part := v.Interface().(type) {
	case pcommon.Map:
		part.PutStr(f.text(), f.text())
		part.PutEmptySlice("list").AppendEmpty().SetEmptyMap().PutStr(f.text(), f.text())
		return
	case pcommon.Value:
		part.SetStr(f.text())
		return
	case pcommon.TraceState:
		part.FromRaw(f.text())
		return
	case pcommon.StringSlice:
		part.Append(f.text())
		return
	case pcommon.Resource:
		f.fill(reflect.ValueOf(entity.ResourceEntityRefs(part)))
	}
	if add := v.MethodByName("AppendEmpty"); add.IsValid() {
		f.fill(add.Call(nil)[0])
		return
	}
	for method, call := range v.Methods() {
		switch kind := call.Type(); {
		case strings.HasPrefix(method.Name, "Set"):
			call.Call([]reflect.Value{f.scalar(kind.In(0))})
		case kind.NumIn() == 0 && kind.NumOut() == 1 && kind.Out(0).Kind() == reflect.Struct:
			f.fill(call.Call(nil)[0])
		}
	}
}

func (f *filler) scalar(of reflect.Type) reflect.Value {
	v, n := reflect.New(of).Elem(), 7000+len(f.marks)
	switch {
	case of.Kind() == reflect.String:
		v.SetString(f.text())
	case of.Kind() == reflect.Array:
		v.Index(0).SetUint(uint64(len(f.marks)))
		v.Index(1).SetUint(0xab)
		f.marks = append(f.marks, fmt.Sprint(v))
	case v.CanInt():
		v.SetInt(int64(n))
		f.marks = append(f.marks, fmt.Sprint(n))
	case v.CanUint():
		v.SetUint(uint64(n))
		f.marks = append(f.marks, fmt.Sprint(n))
	default:
		f.t.Fatalf("OTLP has a field of type %s", of)
	}
	return v
}

func filled(t *testing.T, prefix string) (traces ptrace.Traces, logs plog.Logs, logMarks []string) {
	traces, logs = ptrace.NewTraces(), plog.NewLogs()
	(&filler{t: t, prefix: prefix}).fill(reflect.ValueOf(traces.ResourceSpans()))
	f := &filler{t: t, prefix: prefix}
	f.fill(reflect.ValueOf(logs.ResourceLogs()))
	return traces, logs, f.marks
}

func TestNoOTLPFieldVanishes(t *testing.T) {
	traces, logs, marks := filled(t, "plain")
	require.Contains(t, asJSON(t, traces), "droppedLinksCount")
	require.Equal(t, asJSON(t, traces), asJSON(t, restore(storeSpans(t, at(t, event.Standard), traces))))

	r := storeLogs(t, at(t, event.Standard), logs)[0]
	imported := plog.NewLogs()
	ImportLog(imported, &r)
	require.Equal(t, r, storeLogs(t, at(t, event.Standard), imported)[0])
	require.Greater(t, len(marks), 30)
	for _, mark := range marks {
		require.Contains(t, fmt.Sprintf("%s %s %x %x", r.Payload, r.Resource, r.OTelTrace, r.Span), mark)
	}
}

const secret = "sk-test-9aB3cD5eF7gH1iJ2kL4mN6oP8qR0sT1u"

func TestNoOTLPFieldEscapesTheMasks(t *testing.T) {
	traces, logs, _ := filled(t, secret)
	traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes().PutEmptyBytes("blob").FromRaw([]byte("\xff " + secret))
	for _, level := range []event.Level{event.Minimal, event.Standard, event.Detailed} {
		spans := storeSpans(t, at(t, level), traces)
		for _, r := range append(storeLogs(t, at(t, level), logs), spans...) {
			require.NotContains(t, r.Name+r.Payload+r.Resource, secret)
			require.True(t, jsontext.Value(r.Payload).IsValid(), r.Payload)
		}
		forwarded, err := (&ptrace.ProtoMarshaler{}).MarshalTraces(restore(spans))
		require.NoError(t, err)
		require.NotContains(t, string(forwarded), secret)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	traces, span := oneSpan(t, map[string]any{
		"int": int64(math.MinInt64), "whole": 2.0, "huge": 1e300, "nan": math.NaN(), "inf": math.Inf(-1), "digits": "10",
		"bytes": []byte{0xff, 0}, "none": nil, "no": false, "empty": map[string]any{}, "list": []any{1, 1.5, []any{}},
		"lookalike": map[string]any{"$double": "NaN"}, "$$bytes": "x", "gen_ai.input.messages": []any{map[string]any{"n": 1.0}},
	})
	span.SetStartTimestamp(math.MaxUint64)
	span.SetEndTimestamp(5)
	records := storeSpans(t, at(t, event.Standard), traces)
	require.True(t, jsontext.Value(records[0].Payload).IsValid())
	require.Equal(t, "2.0", gjson.Get(records[0].Payload, "attributes.whole").Raw)
	imported := ptrace.NewTraces()
	ImportSpan(imported, &records[0])
	require.Equal(t, asJSON(t, traces), asJSON(t, imported))
	require.Contains(t, asJSON(t, restore(records)), `{"key":"inf","value":{"stringValue":"-Inf"}}`)
	d := Read(&records[0])
	_, known := d.Duration()
	require.False(t, known)
}

func TestBadBytesAndRepeatedKeys(t *testing.T) {
	traces, span := oneSpan(t, map[string]any{"a\xff": "b\xffc", "a\xfe": 1, "input.value": "x" + strings.Repeat("€", 200)})
	span.SetName("n\xff")
	r := storeSpans(t, at(t, event.Standard), traces)[0]
	require.True(t, jsontext.Value(r.Payload).IsValid(), r.Payload)
	require.Equal(t, "n\uFFFD", r.Name)
	require.Len(t, gjson.Get(r.Payload, "attributes").Map(), 3)
	require.Regexp(t, `^x€+\[CUT`, gjson.Get(r.Payload, `attributes.input\.value`).Str)
}

func TestFactsSurviveEveryLevel(t *testing.T) {
	long := strings.Repeat("private words ", 100)
	traces, span := oneSpan(t, map[string]any{
		"openinference.span.kind": "LLM", "llm.token_count.prompt": "10", "gen_ai.request.max_tokens": 512,
		"metadata":                  `{"note":"x","lc_agent_name":"billing"}`,
		"llm.invocation_parameters": `{"system":"` + long + `","model":"gpt-5"}`,
	})
	span.Status().SetMessage(strings.Repeat("an error ", 100))
	for _, level := range []event.Level{event.Minimal, event.Standard} {
		r := storeSpans(t, at(t, level), traces)[0]
		d := Read(&r)
		require.Equal(t, []any{"billing", "gpt-5", &semconv.Usage{Input: 10}}, []any{d.outerAgent, d.Model, d.Usage})
		require.Contains(t, r.Payload, `"gen_ai.request.max_tokens":512`)
		require.Contains(t, r.Payload, span.Status().Message())
		require.NotContains(t, r.Payload, long)
	}
}

func TestClassOf(t *testing.T) {
	for class, keys := range map[semconv.Class]string{
		semconv.Input: "gen_ai.input.messages gen_ai.system_instructions gen_ai.prompt.0.content gen_ai.tool.call.arguments input.value " +
			"ai.prompt ai.toolCall.args traceloop.entity.input gcp.vertex.agent.llm_request tool_arguments pydantic_ai.all_messages " +
			"system_prompt crew_tasks langfuse.observation.input mlflow.spanInputs lk.chat_ctx ai.values",
		semconv.Output: "gen_ai.output.messages gen_ai.completion.0.tool_calls.0.arguments llm.output_messages.0.message.content " +
			"gen_ai.tool.call.result ai.response.text ai.response.toolCalls ai.toolCall.result gcp.vertex.agent.tool_response final_result " +
			"retrieval.documents.0.document.content embedding.embeddings.0.embedding.text llm.openai.choices http.response.body",
		semconv.Fact: "gen_ai.request.model gen_ai.response.finish_reasons llm.input_messages.0.message.role input.mime_type " +
			"exception.message exception.stacktrace http.request.method session.id metadata server.address llm.token_count.prompt . ",
	} {
		for key := range strings.FieldsSeq(keys) {
			require.Equal(t, class, classOf(key), key)
		}
	}
}

func TestAToolsPolicyReachesItsSpans(t *testing.T) {
	r, err := redact.New(redact.Config{Tools: map[string]redact.Policy{"pay": {Redact: []string{"/payee"}, LogOutputs: redact.None}}})
	require.NoError(t, err)
	traces, span := oneSpan(t, map[string]any{
		"traceloop.span.kind": "tool", "traceloop.entity.name": "pay",
		"traceloop.entity.input": `{"payee":"Northwind","sum":5}`, "traceloop.entity.output": "receipt",
	})
	choice := span.Events().AppendEmpty()
	choice.SetName("gen_ai.choice")
	choice.Attributes().PutStr("message", "receipt")
	payload := storeSpans(t, r, traces)[0].Payload
	require.NotContains(t, payload, "Northwind")
	require.NotContains(t, payload, "receipt")
	require.Contains(t, payload, `\"sum\":5`)
}

func TestIdentity(t *testing.T) {
	logs := plog.NewLogs()
	list := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	for _, text := range []string{"yes", "no", "yes"} {
		log := list.AppendEmpty()
		log.SetEventName("gen_ai.user.message")
		log.Body().SetStr(text)
	}
	for _, level := range []event.Level{event.Minimal, event.Standard} {
		ids := map[string]int{}
		for _, r := range append(storeLogs(t, at(t, level), logs), storeLogs(t, at(t, level), logs)...) {
			ids[r.ID.String()]++
		}
		require.Len(t, ids, 3)
	}

	traces, span := oneSpan(t, nil)
	first := storeSpans(t, at(t, event.Standard), traces)[0]
	require.Equal(t, "01000000000000000000000000000000", first.RunID)
	span.SetName("renamed")
	require.Equal(t, first.ID, storeSpans(t, at(t, event.Standard), traces)[0].ID)
	span.SetSpanID(pcommon.SpanID{2})
	require.NotEqual(t, first.ID, storeSpans(t, at(t, event.Standard), traces)[0].ID)
}

func TestLimits(t *testing.T) {
	store := func(level event.Level, attributes map[string]any) error {
		_, span := oneSpan(t, attributes)
		_, err := NewSource(at(t, level), audit.OriginTelemetry, pcommon.NewResource(), "", pcommon.NewInstrumentationScope(), "").Span(span)
		return err
	}
	large := map[string]any{"output.value": strings.Repeat("x", event.MaxBytes)}
	require.NoError(t, store(event.Standard, large))
	require.ErrorIs(t, store(event.Detailed, large), redact.ErrTooLarge)
	deep := map[string]any{}
	for range event.MaxDepth {
		deep = map[string]any{"a": deep}
	}
	require.ErrorContains(t, store(event.Standard, deep), "200")
	require.NoError(t, store(event.Standard, map[string]any{"input.value": deep}))
}
