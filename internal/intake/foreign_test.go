package intake_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

func TestAForeignSpanPastTheLimitCostsOnlyItself(t *testing.T) {
	redactor, err := redact.New(redact.Config{})
	require.NoError(t, err)
	traces := ptrace.NewTraces()
	spans := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans()
	for i, size := range []int{event.MaxBytes, 1} {
		span := spans.AppendEmpty()
		span.SetTraceID(pcommon.TraceID{1})
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		span.Attributes().PutStr("blob", strings.Repeat("x", size))
	}
	records := intake.New(redactor).Traces(traces, audit.OriginTelemetry)
	require.Len(t, records, 2)
	require.Equal(t, semconv.EventRejected, records[0].Name)
	require.Contains(t, records[0].Payload, "8 MiB")
	require.Equal(t, audit.KindSpan, records[1].Kind)
	require.Equal(t, records[1].RunID, records[0].RunID)
}
