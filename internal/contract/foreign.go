package contract

import (
	"errors"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/foreign"
	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// foreignKind returns the kind of an item that is another library's span or log record, as `logs` prints it.
func (it *item) foreignKind() (kind audit.Kind, ok bool) {
	kind = audit.Kind(rawjson.Unquote(it.recordKind))
	return kind, it.hasPayload && (kind == audit.KindSpan || kind == audit.KindLog)
}

// addForeign adds such an item to the batch as the OTLP that it was made from.
func (r *reader) addForeign(kind audit.Kind, from sender) error {
	it := &r.item
	resource := pcommon.NewMap()
	from.put(resource)
	record := &audit.Record{
		ID: wire.ParseID(wire.IDText(it.id)), Name: rawjson.Unquote(it.name), Payload: wire.Object(it.members),
		Envelope: &audit.Envelope{
			Span: wire.ParseSpanID(wire.IDText(it.span)), ParentSpan: wire.ParseSpanID(wire.IDText(it.parentSpan)),
			Resource: string(wire.AppendMap(nil, resource)),
		},
	}
	if it.envelope.RunID != foreign.Untraced {
		record.OTelTrace = event.OTelTraceID(it.envelope.RunID)
	}
	switch {
	case it.envelope.RunID == "":
		return errors.New("run_id is missing")
	case kind == audit.KindLog:
		foreign.ImportLog(r.batch.Logs, record)
		r.hasRecords = false
	case r.options.LogsOnly:
		return errors.New("another library's span is not taken here: use `swarmkit ingest`")
	default:
		foreign.ImportSpan(r.batch.Traces, record)
	}
	return nil
}
