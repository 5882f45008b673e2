package scope_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

// FuzzOTLP covers what reads a sender's attributes: intake, the other libraries' dialects and the
// mapper's facts. Whatever comes, every record is valid JSON and belongs to a run.
func FuzzOTLP(f *testing.F) {
	redactor, err := redact.New(redact.Config{})
	require.NoError(f, err)
	f.Add("llm.call.end", "swarmkit.run.id", "run", "swarmkit.event.payload", `{"agent_id":"a","usage":{"input_tokens":1e400}}`)
	f.Add("tool.call.end", "swarmkit.run.id", "run", "swarmkit.event.id", "not-a-uuid")
	f.Add("chat", "gen_ai.operation.name", "chat", "gen_ai.input.messages", `[{"role":"user","parts":[{"content":"hi"}]}]`)
	f.Add("llm", "openinference.span.kind", "LLM", "llm.token_count.prompt", "-1")
	f.Fuzz(func(t *testing.T, name, key1, value1, key2, value2 string) {
		traces, logs := ptrace.NewTraces(), plog.NewLogs()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetName(name)
		span.SetTraceID([16]byte{1})
		span.SetSpanID([8]byte{1})
		span.Attributes().PutStr(key1, value1)
		span.Attributes().PutStr(key2, value2)
		record := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
		record.SetEventName(name)
		span.Attributes().CopyTo(record.Attributes())

		in := intake.New(redactor)
		records := append(in.Traces(traces, audit.OriginTelemetry), in.Logs(logs, audit.OriginTelemetry)...)
		require.NotEmpty(t, records)
		for i := range records {
			require.True(t, json.Valid(records[i].AppendJSON(nil)), records[i].Payload)
		}
		var events int64
		for _, trace := range mapped(t, records) {
			for _, run := range trace.Runs {
				events += run.Events
			}
		}
		require.EqualValues(t, len(records), events)
	})
}
