package foreign

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/entity"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// Untraced is the run id of records that have no trace.
const Untraced = "00000000000000000000000000000000"

// Source makes redacted records of the spans or logs in one scope of one request.
// It is not safe for concurrent use.
type Source struct {
	w      writer
	origin audit.Origin
	// resource is the resource's attributes. shared is the rest of the resource, and the scope, as members of a payload.
	resource, shared string
	err              error
	// copies counts the log records that are alike in everything.
	copies map[uuid.UUID]uint64
}

// NewSource returns the Source for one scope.
func NewSource(r *redact.Redactor, origin audit.Origin, resource pcommon.Resource, resourceSchema string, scope pcommon.InstrumentationScope, scopeSchema string) *Source {
	s := &Source{w: writer{redactor: r, b: make([]byte, 0, 2048)}, origin: origin}
	w := &s.w
	w.object(resource.Attributes(), 0)
	if s.resource, s.err = r.JSON(string(w.b)); s.err != nil {
		s.err = fmt.Errorf("resource: %w", s.err)
	}

	w.reset()
	w.within("scope", '{', func() {
		w.text("name", scope.Name())
		w.text("version", scope.Version())
		w.text("schema_url", scopeSchema)
		w.attributes(scope, semconv.Fact)
	})
	w.within("resource", '{', func() {
		w.text("schema_url", resourceSchema)
		w.count("dropped_attributes_count", uint64(resource.DroppedAttributesCount()))
		w.within("entity_refs", '[', func() {
			for _, ref := range entity.ResourceEntityRefs(resource).All() {
				w.element(func() {
					w.text("type", ref.Type())
					w.text("schema_url", ref.SchemaUrl())
					w.texts("id_keys", ref.IdKeys())
					w.texts("description_keys", ref.DescriptionKeys())
				})
			}
		})
	})
	s.shared = string(w.b[1:])
	return s
}

// Span returns the record of a span. An error means that this span is past a limit, and says which.
func (s *Source) Span(span ptrace.Span) (audit.Record, error) {
	w := &s.w
	w.reset()
	w.tool = toolOf(span)
	w.enum("span_kind", spanKinds, int32(span.Kind()))
	w.count("start_time_unix_nano", uint64(span.StartTimestamp()))
	w.count("end_time_unix_nano", uint64(span.EndTimestamp()))
	w.within("status", '{', func() {
		w.enum("code", statusCodes, int32(span.Status().Code()))
		w.text("message", span.Status().Message())
	})
	w.attributes(span, semconv.Fact)
	w.facts(span.Attributes())
	w.within("events", '[', func() {
		for _, e := range span.Events().All() {
			w.element(func() {
				w.text("name", e.Name())
				w.count("time_unix_nano", uint64(e.Timestamp()))
				w.attributes(e, classOfEvent(e.Name()))
			})
		}
	})
	w.count("dropped_events_count", uint64(span.DroppedEventsCount()))
	w.within("links", '[', func() {
		for _, link := range span.Links().All() {
			w.element(func() {
				w.text("trace_id", link.TraceID().String())
				w.text("span_id", link.SpanID().String())
				w.text("trace_state", link.TraceState().AsRaw())
				w.count("flags", uint64(link.Flags()))
				w.attributes(link, semconv.Fact)
			})
		}
	})
	w.count("dropped_links_count", uint64(span.DroppedLinksCount()))
	w.text("trace_state", span.TraceState().AsRaw())
	w.count("flags", uint64(span.Flags()))

	r, err := s.record(audit.KindSpan, span.Name(), span.StartTimestamp(), span.TraceID(), span.SpanID())
	r.ParentSpan = span.ParentSpanID()
	if r.ID = event.HashID(slices.Concat(r.OTelTrace[:], r.Span[:])); span.SpanID().IsEmpty() {
		r.ID = s.contentID(&r, "")
	}
	return r, err
}

// Log returns the record of a log record. An error means that it is past a limit, and says which.
func (s *Source) Log(log plog.LogRecord) (audit.Record, error) {
	name := log.EventName()
	if old, ok := log.Attributes().Get("event.name"); ok {
		name = cmp.Or(name, old.Str())
	}
	w, class := &s.w, classOfEvent(name)
	w.reset()
	w.value(log.Body(), 0)
	w.object(log.Attributes(), 0)
	whole := w.redactor.Digest(string(w.b))

	w.reset()
	w.text("event_name", log.EventName())
	w.count("time_unix_nano", uint64(log.Timestamp()))
	w.count("observed_time_unix_nano", uint64(log.ObservedTimestamp()))
	w.enum("severity_number", nil, int32(log.SeverityNumber()))
	w.text("severity_text", log.SeverityText())
	if log.Body().Type() != pcommon.ValueTypeEmpty {
		w.key("body")
		w.content(log.Body(), class)
	}
	w.attributes(log, class)
	w.count("flags", uint64(log.Flags()))

	r, err := s.record(audit.KindLog, cmp.Or(name, "log"), cmp.Or(log.Timestamp(), log.ObservedTimestamp()), log.TraceID(), log.SpanID())
	if stated, ok := log.Attributes().Get(recordID); ok {
		r.ID = wire.ParseID(stated.AsString())
	}
	if r.ID == uuid.Nil {
		r.ID = s.contentID(&r, whole)
	}
	return r, err
}

// record closes the payload and masks it. Every string of it passes through here, with its key.
func (s *Source) record(kind audit.Kind, name string, at pcommon.Timestamp, trace pcommon.TraceID, span pcommon.SpanID) (audit.Record, error) {
	w := &s.w
	if s.shared != "" {
		w.b = append(comma(w.b), s.shared...)
	}
	payload, err := w.redactor.JSON(string(append(w.b, '}')))
	r := audit.Record{
		Name: w.redactor.Text(name), Time: signed(uint64(at)), Seq: event.NoSeq, Payload: payload,
		Envelope: &audit.Envelope{
			RunID: fmt.Sprintf("%x", trace[:]),
			Kind:  kind, Origin: s.origin, Level: w.redactor.Level(),
			OTelTrace: trace, Span: span, Resource: s.resource,
		},
	}
	if len(r.Name)+len(payload)+len(s.resource) > event.MaxBytes {
		err = redact.ErrTooLarge
	}
	return r, cmp.Or(s.err, err)
}

// contentID identifies a record that has no id of its own. Whole is a keyed digest of its content before
// redaction, which tells apart records that redaction makes alike and gives nothing away. Records that are
// alike within a request, as two equal messages of one prompt are, differ by their number, so they are all
// kept and a resent request still adds nothing.
func (s *Source) contentID(r *audit.Record, whole string) uuid.UUID {
	b := slices.Concat(r.OTelTrace[:], r.Span[:], r.ParentSpan[:])
	for _, part := range []string{string(r.Kind), r.Name, r.Resource, r.Payload, whole} {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	id := event.HashID(b)
	if s.copies == nil {
		s.copies = map[uuid.UUID]uint64{}
	}
	if s.copies[id]++; s.copies[id] > 1 {
		return event.HashID(binary.AppendUvarint(id[:], s.copies[id]))
	}
	return id
}

// toolOf returns the tool that a span is a call of, for the tool's own redaction policy.
func toolOf(span ptrace.Span) string {
	var s statement
	for key, value := range span.Attributes().All() {
		if value.Type() == pcommon.ValueTypeStr {
			s.readText(key, value.Str())
		}
	}
	d := Digest{Name: span.Name()}
	if s.kindOf(&d) != Tool {
		return ""
	}
	return s.tool(&d)
}
