package foreign

import (
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/semconv"
)

// A record that was printed from one log goes into another as OTLP, so that it is redacted like any
// other. What cannot be worked out again from redacted content travels in attributes, which a [Source]
// takes off.

// recordID is the attribute that carries an imported log record's id.
const recordID = string(semconv.AttrEventID)

// ImportSpan appends a stored span to traces.
func ImportSpan(into ptrace.Traces, r *audit.Record) {
	restoreMap(NewTraces(into).append(r, r.Payload, r.Resource).Attributes(), gjson.Get(r.Payload, "facts"))
}

// ImportLog appends a stored log record to logs.
func ImportLog(into plog.Logs, r *audit.Record) {
	m, resource := members(gjson.Parse(r.Payload).Map()), into.ResourceLogs().AppendEmpty()
	resource.SetSchemaUrl(restoreResource(resource.Resource(), r.Resource, m["resource"].Raw))
	scope := resource.ScopeLogs().AppendEmpty()
	scope.SetSchemaUrl(restoreScope(scope.Scope(), m["scope"].Raw))
	log := scope.LogRecords().AppendEmpty()
	log.SetTraceID(r.OTelTrace)
	log.SetSpanID(r.Span)
	log.SetEventName(m["event_name"].Str)
	log.SetTimestamp(m.time("time_unix_nano"))
	log.SetObservedTimestamp(m.time("observed_time_unix_nano"))
	log.SetSeverityNumber(plog.SeverityNumber(enumOf(nil, m["severity_number"])))
	log.SetSeverityText(m["severity_text"].Str)
	log.SetFlags(plog.LogRecordFlags(m.uint32("flags")))
	restoreValue(log.Body(), m["body"])
	m.restoreAttributes(log)
	log.Attributes().PutStr(recordID, r.ID.String())
}
