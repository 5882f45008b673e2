package intake

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// foreignSpan adds the records of another library's span to b.records.
func (b *batch) foreignSpan(pcommon.InstrumentationScope, ptrace.Span) {}

// foreignLog adds the record of another library's log record to b.records.
func (b *batch) foreignLog(pcommon.InstrumentationScope, plog.LogRecord) {}
