package observe

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/trace"

	"github.com/swarmkit/swarmkit/semconv"
)

// Few OpenTelemetry SDKs read TRACEPARENT, so most programs start traces of their own. Those are
// moved into the run's trace, with their roots under the run's span. swarmkit's own events keep
// their ids: their envelope names their trace too.

func adoptSpans(traces ptrace.Traces, run trace.SpanContext) {
	id := pcommon.TraceID(run.TraceID())
	for _, resource := range traces.ResourceSpans().All() {
		for _, block := range resource.ScopeSpans().All() {
			if block.Scope().Name() == semconv.InstrumentationName {
				continue
			}
			for _, span := range block.Spans().All() {
				if span.ParentSpanID().IsEmpty() {
					span.SetParentSpanID(pcommon.SpanID(run.SpanID()))
				}
				if span.TraceID() != id {
					span.Attributes().PutStr(string(semconv.AttrOriginalTraceID), span.TraceID().String())
					span.SetTraceID(id)
				}
			}
		}
	}
}

func adoptLogs(logs plog.Logs, run trace.SpanContext) {
	for _, resource := range logs.ResourceLogs().All() {
		for _, block := range resource.ScopeLogs().All() {
			for _, record := range block.LogRecords().All() {
				if _, ours := record.Attributes().Get(string(semconv.AttrRunID)); ours {
					continue
				}
				if record.SetTraceID(pcommon.TraceID(run.TraceID())); record.SpanID().IsEmpty() {
					record.SetSpanID(pcommon.SpanID(run.SpanID()))
				}
			}
		}
	}
}
