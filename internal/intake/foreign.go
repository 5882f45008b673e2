package intake

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/foreign"
)

// block is one scope of a request.
type block struct {
	resource interface {
		Resource() pcommon.Resource
		SchemaUrl() string
	}
	scope interface {
		Scope() pcommon.InstrumentationScope
		SchemaUrl() string
	}
	// source is made when the block first proves to hold another library's data.
	source *foreign.Source
}

func (b *batch) sourceOf(in *block) *foreign.Source {
	if in.source == nil {
		in.source = foreign.NewSource(b.redactor, b.origin, in.resource.Resource(), in.resource.SchemaUrl(), in.scope.Scope(), in.scope.SchemaUrl())
	}
	return in.source
}

// foreignSpan adds the record of another library's span.
func (b *batch) foreignSpan(in *block, span ptrace.Span) { b.addForeign(b.sourceOf(in).Span(span)) }

// foreignLog adds the record of another library's log record.
func (b *batch) foreignLog(in *block, log plog.LogRecord) { b.addForeign(b.sourceOf(in).Log(log)) }

// addForeign adds a record, or an event_rejected in its run if it was past a limit.
func (b *batch) addForeign(r audit.Record, err error) {
	if err == nil {
		b.records = append(b.records, r)
		return
	}
	b.add(&draft{Event: r.Event(), trace: r.OTelTrace, span: r.Span, parent: r.ParentSpan, err: err})
}
