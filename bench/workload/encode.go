package workload

import (
	"cmp"
	"encoding/hex"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Form is a way to send events.
type Form string

// The forms.
const (
	Logs       Form = "logs"
	SpanEvents Form = "span events"
	JSON       Form = "JSON"
)

// Load is requests that are ready to send.
type Load struct {
	Form          Form
	Requests      [][]byte
	Events, Spans int
	Traces        []Trace
}

// Trace names a trace of a load.
type Trace struct {
	ID, RootRunID string
	Events        int
}

// Load makes whole traces until there are at least that many events. A request ends with the span
// that takes it to perRequest events, so traces straddle requests.
func (g *Generator) Load(form Form, events, perRequest int) *Load {
	load := &Load{Form: form}
	var pending []*Span
	held := 0
	for load.Events < events {
		spans := g.Trace()
		trace := Trace{ID: hex.EncodeToString(spans[0].Trace[:]), RootRunID: spans[0].Events[0].RunID}
		// Senders export a span when it ends.
		slices.Reverse(spans)
		slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(a.end(), b.end()) })
		for _, span := range spans {
			pending, held, trace.Events = append(pending, span), held+len(span.Events), trace.Events+len(span.Events)
			if held >= perRequest {
				load.Requests, pending, held = append(load.Requests, encode(form, pending)), nil, 0
			}
		}
		load.Traces, load.Events, load.Spans = append(load.Traces, trace), load.Events+trace.Events, load.Spans+len(spans)
	}
	if held > 0 {
		load.Requests = append(load.Requests, encode(form, pending))
	}
	return load
}

func (s *Span) end() int64 { return s.Events[len(s.Events)-1].Time }

const service = "bench"

func encode(form Form, spans []*Span) (request []byte) {
	// Marshalling pdata to protobuf cannot fail.
	switch form {
	case Logs:
		request, _ = new(plog.ProtoMarshaler).MarshalLogs(logsOf(spans))
	case SpanEvents:
		request, _ = new(ptrace.ProtoMarshaler).MarshalTraces(tracesOf(spans))
	case JSON:
		for _, span := range spans {
			for i := range span.Events {
				request = append(span.Events[i].AppendMembers(append(request, '{')), '}', '\n')
			}
		}
	}
	return request
}

func logsOf(spans []*Span) plog.Logs {
	logs := plog.NewLogs()
	resource := logs.ResourceLogs().AppendEmpty()
	resource.Resource().Attributes().PutStr(string(semconv.AttrServiceName), service)
	records := resource.ScopeLogs().AppendEmpty().LogRecords()
	for _, span := range spans {
		for i := range span.Events {
			record := records.AppendEmpty()
			wire.PutEvent(record, &span.Events[i])
			record.SetTraceID(span.Trace)
			record.SetSpanID(span.ID)
			if span.Parent != [8]byte{} {
				record.Attributes().PutStr(string(semconv.AttrParentSpanID), hex.EncodeToString(span.Parent[:]))
			}
		}
	}
	return logs
}

func tracesOf(spans []*Span) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr(string(semconv.AttrServiceName), service)
	list := resource.ScopeSpans().AppendEmpty().Spans()
	for _, span := range spans {
		out, first := list.AppendEmpty(), &span.Events[0]
		out.SetTraceID(span.Trace)
		out.SetSpanID(span.ID)
		out.SetParentSpanID(span.Parent)
		out.SetName(span.Name)
		out.SetStartTimestamp(pcommon.Timestamp(first.Time))
		out.SetEndTimestamp(pcommon.Timestamp(span.end() + 1000))
		putEnvelope(out.Attributes(), &first.Envelope, &event.Envelope{})
		for i := range span.Events {
			e, added := &span.Events[i], out.Events().AppendEmpty()
			added.SetName(e.Name)
			added.SetTimestamp(pcommon.Timestamp(e.Time))
			added.Attributes().PutStr(string(semconv.AttrEventID), e.ID.String())
			added.Attributes().PutInt(string(semconv.AttrEventSeq), e.Seq)
			added.Attributes().PutStr(string(semconv.AttrEventPayload), e.Payload)
			putEnvelope(added.Attributes(), &e.Envelope, &first.Envelope)
		}
	}
	return traces
}

func putEnvelope(into pcommon.Map, envelope, base *event.Envelope) {
	for i, value := range envelope.Values() {
		if *value != *base.Values()[i] {
			into.PutStr(string(event.Fields[i].Attribute), *value)
		}
	}
}
