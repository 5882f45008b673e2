package forward

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/foreign"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

const (
	// A request is closed at requestBytes, and a span at spanBytes, so that their sum stays
	// under gRPC's usual 4 MiB.
	requestBytes = 2 << 20
	spanBytes    = 1 << 20
	// defaultService is the service of a sender that named none.
	defaultService = "swarmkit"
)

// batch collects a round's spans into requests.
type batch struct {
	limits
	requests []ptrace.Traces
	// traceBytes counts what the current trace has had.
	traceBytes *int

	bytes   int
	lists   map[string]ptrace.SpanSlice
	foreign *foreign.Traces
}

func newBatch(l limits) *batch { return &batch{limits: l, bytes: requestBytes} }

// room returns the request that the next span goes in.
func (b *batch) room() ptrace.Traces {
	if b.bytes >= requestBytes {
		request := ptrace.NewTraces()
		b.requests, b.bytes, b.lists, b.foreign = append(b.requests, request), 0, map[string]ptrace.SpanSlice{}, foreign.NewTraces(request)
	}
	return b.requests[len(b.requests)-1]
}

func (b *batch) count(span ptrace.Span) {
	size := new(ptrace.ProtoMarshaler).SpanSize(span)
	b.bytes += size
	*b.traceBytes += size
}

// addForeign adds other libraries' spans, as they were stored.
func (b *batch) addForeign(run *scope.Run) {
	for _, s := range run.Steps {
		if s.Kind == audit.KindSpan && !isSent(s) {
			b.room()
			span := b.foreign.Append(&s.Record)
			b.fitForeign(span, *b.traceBytes)
			b.count(span)
			b.bytes += len(s.Resource)
		}
		if s.Kind != audit.KindEvent {
			markSent(s)
		}
	}
}

func (b *batch) newSpan(span *scope.Span, envelope *audit.Envelope) ptrace.Span {
	request := b.room()
	list, ok := b.lists[envelope.Resource]
	if !ok {
		resource := request.ResourceSpans().AppendEmpty()
		putJSON(resource.Resource().Attributes(), gjson.Parse(envelope.Resource))
		if _, named := resource.Resource().Attributes().Get(string(semconv.AttrServiceName)); !named {
			resource.Resource().Attributes().PutStr(string(semconv.AttrServiceName), cmp.Or(span.Run.Service, defaultService))
		}
		spans := resource.ScopeSpans().AppendEmpty()
		spans.Scope().SetName(semconv.InstrumentationName)
		list, b.bytes = spans.Spans(), b.bytes+len(envelope.Resource)
		b.lists[envelope.Resource] = list
	}
	out := list.AppendEmpty()
	out.SetTraceID(span.Run.Trace)
	out.SetKind(ptrace.SpanKindInternal)
	for i, value := range envelope.Values() {
		if *value != "" {
			out.Attributes().PutStr(string(event.Fields[i].Attribute), b.text(*value))
		}
	}
	if envelope.Level != "" {
		out.Attributes().PutStr(string(semconv.AttrAuditLevel), string(envelope.Level))
	}
	return out
}

// envelopeOf returns the envelope that a span's events are described against.
func envelopeOf(span *scope.Span) *audit.Envelope {
	steps := span.Steps
	if len(steps) == 0 {
		steps = span.Run.Steps
	}
	opens := slices.IndexFunc(steps, func(s *scope.Step) bool { return s.Def != nil && s.Def.Role == semconv.Opens })
	return steps[max(opens, 0)].Envelope
}

// addSpan adds one of our spans, with its events.
func (b *batch) addSpan(span *scope.Span) {
	envelope := envelopeOf(span)
	out := b.newSpan(span, envelope)
	description := span.Span
	if !span.Closed {
		description.Status = semconv.StatusIncomplete
	}
	out.SetSpanID(span.ID)
	out.SetParentSpanID(span.ParentID())
	out.SetName(b.text(description.Name()))
	out.SetStartTimestamp(timestamp(span.Start))
	out.SetEndTimestamp(timestamp(max(span.End, span.Start)) + padding(span))
	if span.Scope == semconv.ScopeModel {
		out.SetKind(ptrace.SpanKindClient)
	}
	b.describe(out, span, &description)
	if span.Scope == semconv.ScopeRun && span.Run.ParentRunID != "" {
		out.Attributes().PutStr(string(semconv.AttrParentRunID), b.text(span.Run.ParentRunID))
	}
	b.addEvents(out, span, envelope)
	b.addRest(span, semconv.Span{})
}

func (b *batch) describe(out ptrace.Span, span *scope.Span, description *semconv.Span) {
	for _, attr := range description.Attributes() {
		switch key := string(attr.Key); attr.Value.Type() {
		case attribute.INT64:
			out.Attributes().PutInt(key, attr.Value.AsInt64())
		case attribute.FLOAT64:
			out.Attributes().PutDouble(key, attr.Value.AsFloat64())
		default:
			out.Attributes().PutStr(key, b.text(attr.Value.AsString()))
		}
	}
	if description.Status.IsError() {
		out.Status().SetCode(ptrace.StatusCodeError)
		message := b.text(cmp.Or(span.Message, span.StopReason, string(span.Status)))
		if !b.allowsPayloads(*b.traceBytes) && span.Scope != semconv.ScopeRun {
			message = shorten(message, bare)
		}
		out.Status().SetMessage(message)
	}
}

// addLate adds the events that came after their span was sent. If its end is among them, the
// continuation tells how it ended.
func (b *batch) addLate(span *scope.Span) {
	var outcome semconv.Span
	if slices.ContainsFunc(span.Steps, func(s *scope.Step) bool { return !isSent(s) && s.Def != nil && s.Def.Role == semconv.Closes }) {
		outcome = semconv.Span{
			Status: span.Status, StopReason: span.StopReason, ErrorType: span.ErrorType, Verdict: span.Verdict,
			Usage: span.Usage, CostUSD: span.CostUSD,
		}
	}
	b.addRest(span, outcome)
}

// addRest adds a span's unsent events, in spans below it.
func (b *batch) addRest(span *scope.Span, outcome semconv.Span) {
	for {
		first := slices.IndexFunc(span.Steps, func(s *scope.Step) bool { return !isSent(s) })
		if first < 0 {
			return
		}
		start, last := span.Steps[first], span.Steps[len(span.Steps)-1]
		out := b.newSpan(span, start.Envelope)
		out.SetSpanID(scope.DeriveID(int64(span.Run.Key), "continued "+string(span.ID[:]), int(start.Position)))
		out.SetParentSpanID(span.ID)
		out.SetName(b.text(span.Name() + " (continued)"))
		out.SetStartTimestamp(timestamp(start.Time))
		out.SetEndTimestamp(timestamp(last.Time) + 1)
		out.Attributes().PutStr(string(semconv.AttrContinues), hex.EncodeToString(span.ID[:]))
		b.describe(out, span, &outcome)
		b.addEvents(out, span, start.Envelope)
		outcome = semconv.Span{}
	}
}

// addEvents attaches as many of the span's unsent events as fit.
func (b *batch) addEvents(out ptrace.Span, span *scope.Span, base *audit.Envelope) {
	defer b.count(out)
	deltas, omitted, bytes := 0, int64(0), 0
	for _, s := range span.Steps {
		if s.IsDelta() {
			deltas++
		}
		switch {
		case isSent(s):
			continue
		case s.IsDelta() && deltas > semconv.DeltasOnSpan:
			omitted++
		case bytes >= spanBytes:
			continue
		case !b.allowsEvents(*b.traceBytes + bytes):
			out.SetDroppedEventsCount(out.DroppedEventsCount() + 1)
			noteCut(out, cutEvents)
		default:
			added := out.Events().AppendEmpty()
			b.putEvent(added, s, base)
			if b.allowsPayloads(*b.traceBytes + bytes) {
				added.Attributes().PutStr(string(semconv.AttrEventPayload), b.json(s.Payload))
			} else {
				noteCut(out, cutPayloads)
			}
			bytes += eventSize(added)
		}
		markSent(s)
	}
	if omitted > 0 {
		out.Attributes().PutInt(string(semconv.AttrDeltasOmitted), omitted)
	}
}

// putEvent writes an event, with only those envelope fields that differ from its span's.
func (b *batch) putEvent(out ptrace.SpanEvent, s *scope.Step, base *audit.Envelope) {
	out.SetName(b.text(s.Name))
	out.SetTimestamp(timestamp(s.Time))
	attrs := out.Attributes()
	attrs.EnsureCapacity(4)
	attrs.PutStr(string(semconv.AttrEventID), s.ID.String())
	if s.Seq != event.NoSeq {
		attrs.PutInt(string(semconv.AttrEventSeq), s.Seq)
	}
	if s.Envelope == base {
		return
	}
	shared := base.Values()
	for i, value := range s.Values() {
		if *value != *shared[i] {
			attrs.PutStr(string(event.Fields[i].Attribute), b.text(*value))
		}
	}
}

// padding is a few nanoseconds, fewer the deeper a span lies. The contract's times are whole
// milliseconds, and Jaeger warns of a span that has no length or outlasts its parent.
func padding(span *scope.Span) pcommon.Timestamp {
	if span.OnWire && span.End > span.Start {
		return 0
	}
	padding := pcommon.Timestamp(64)
	for above := span.Parent; above != nil && padding > 1; above = above.Parent {
		padding--
	}
	return padding
}

func timestamp(nanoseconds int64) pcommon.Timestamp { return pcommon.Timestamp(max(nanoseconds, 0)) }

// putJSON copies an object's members into attributes.
func putJSON(into pcommon.Map, object gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.Number && float64(value.Int()) == value.Num {
			into.PutInt(key.Str, value.Int())
		} else {
			_ = into.PutEmpty(key.Str).FromRaw(value.Value()) // every JSON value has a pdata form
		}
		return true
	})
}

// eventSize is an upper bound on an event's size in protobuf.
func eventSize(e ptrace.SpanEvent) int {
	const framing = 24
	size := framing + len(e.Name())
	for key, value := range e.Attributes().All() {
		size += framing + len(key) + len(value.Str())
	}
	return size
}
