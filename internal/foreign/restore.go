package foreign

import (
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata/entity"

	"github.com/swarmkit/swarmkit/audit"
)

// Traces appends stored spans to OTLP traces, as their senders made them apart from redaction.
type Traces struct {
	into   ptrace.Traces
	blocks map[block]ptrace.SpanSlice
}

// block is the stored form of what spans must share to go in one list.
type block struct{ attributes, resource, scope string }

// NewTraces returns a Traces that appends to into.
func NewTraces(into ptrace.Traces) *Traces {
	return &Traces{into: into, blocks: map[block]ptrace.SpanSlice{}}
}

// members splits an object once, so that reading a member does not scan the others again.
type members map[string]gjson.Result

func (m members) uint32(key string) uint32 { return uint32(m[key].Uint()) } //nolint:gosec // it was stored from a uint32

func (m members) time(key string) pcommon.Timestamp { return pcommon.Timestamp(m[key].Uint()) }

// attributed is any part of OTLP that has attributes.
type attributed interface {
	Attributes() pcommon.Map
	DroppedAttributesCount() uint32
	SetDroppedAttributesCount(uint32)
}

func (m members) restoreAttributes(into attributed) {
	restoreMap(into.Attributes(), m["attributes"])
	into.SetDroppedAttributesCount(m.uint32("dropped_attributes_count"))
}

// Append adds the span that a record of kind span holds, and returns it. A number that is not finite
// becomes text, since Jaeger cannot show a trace that has one.
func (t *Traces) Append(r *audit.Record) ptrace.Span {
	return t.append(r, finite(r.Payload), finite(r.Resource))
}

var nonFinite = regexp.MustCompile(`\{"\` + tagDouble + `":("[^"]*")\}`)

func finite(stored string) string {
	if !strings.Contains(stored, tagDouble) {
		return stored
	}
	return nonFinite.ReplaceAllString(stored, "$1")
}

func (t *Traces) append(r *audit.Record, payload, resource string) ptrace.Span {
	m := members(gjson.Parse(payload).Map())
	span := t.list(block{resource, m["resource"].Raw, m["scope"].Raw}).AppendEmpty()
	span.SetTraceID(r.OTelTrace)
	span.SetSpanID(r.Span)
	span.SetParentSpanID(r.ParentSpan)
	span.SetName(r.Name)
	span.SetKind(ptrace.SpanKind(enumOf(spanKinds, m["span_kind"])))
	span.SetStartTimestamp(m.time("start_time_unix_nano"))
	span.SetEndTimestamp(m.time("end_time_unix_nano"))
	span.Status().SetCode(ptrace.StatusCode(enumOf(statusCodes, m["status"].Get("code"))))
	span.Status().SetMessage(m["status"].Get("message").Str)
	span.TraceState().FromRaw(m["trace_state"].Str)
	span.SetFlags(m.uint32("flags"))
	span.SetDroppedEventsCount(m.uint32("dropped_events_count"))
	span.SetDroppedLinksCount(m.uint32("dropped_links_count"))
	m.restoreAttributes(span)
	for _, stored := range m["events"].Array() {
		m, e := members(stored.Map()), span.Events().AppendEmpty()
		e.SetName(m["name"].Str)
		e.SetTimestamp(m.time("time_unix_nano"))
		m.restoreAttributes(e)
	}
	for _, stored := range m["links"].Array() {
		m, link := members(stored.Map()), span.Links().AppendEmpty()
		var traceID pcommon.TraceID
		var spanID pcommon.SpanID
		_, _ = hex.Decode(traceID[:], []byte(m["trace_id"].Str)) // the encoder wrote them
		_, _ = hex.Decode(spanID[:], []byte(m["span_id"].Str))
		link.SetTraceID(traceID)
		link.SetSpanID(spanID)
		link.TraceState().FromRaw(m["trace_state"].Str)
		link.SetFlags(m.uint32("flags"))
		m.restoreAttributes(link)
	}
	return span
}

func (t *Traces) list(b block) ptrace.SpanSlice {
	if spans, ok := t.blocks[b]; ok {
		return spans
	}
	resource := t.into.ResourceSpans().AppendEmpty()
	resource.SetSchemaUrl(restoreResource(resource.Resource(), b.attributes, b.resource))
	scope := resource.ScopeSpans().AppendEmpty()
	scope.SetSchemaUrl(restoreScope(scope.Scope(), b.scope))
	t.blocks[b] = scope.Spans()
	return scope.Spans()
}

func restoreResource(into pcommon.Resource, attributes, rest string) (schemaURL string) {
	m := members(gjson.Parse(rest).Map())
	restoreMap(into.Attributes(), gjson.Parse(attributes))
	into.SetDroppedAttributesCount(m.uint32("dropped_attributes_count"))
	for _, stored := range m["entity_refs"].Array() {
		ref := entity.ResourceEntityRefs(into).AppendEmpty()
		ref.SetType(stored.Get("type").Str)
		ref.SetSchemaUrl(stored.Get("schema_url").Str)
		for _, key := range stored.Get("id_keys").Array() {
			ref.IdKeys().Append(key.Str)
		}
		for _, key := range stored.Get("description_keys").Array() {
			ref.DescriptionKeys().Append(key.Str)
		}
	}
	return m["schema_url"].Str
}

func restoreScope(into pcommon.InstrumentationScope, stored string) (schemaURL string) {
	m := members(gjson.Parse(stored).Map())
	into.SetName(m["name"].Str)
	into.SetVersion(m["version"].Str)
	m.restoreAttributes(into)
	return m["schema_url"].Str
}

// The stored names of OTLP's enums, by number. A number beyond them is stored as it is.
var (
	spanKinds   = []string{"unspecified", "internal", "server", "client", "producer", "consumer"}
	statusCodes = []string{"unset", "ok", "error"}
)

func enumOf(names []string, stored gjson.Result) int32 {
	if named := slices.Index(names, stored.Str); named >= 0 {
		return int32(named) //nolint:gosec // a short list
	}
	return int32(stored.Int()) //nolint:gosec // it was stored from an int32
}
