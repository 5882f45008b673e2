package forward

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Tempo's default limits. It cuts longer attributes silently, and refuses the rest of a larger trace.
const (
	defaultAttributeBytes = 2048
	defaultTraceBytes     = 5_000_000
)

// bare is what is left of a text once its trace is too large for payloads.
const bare = 128

// What swarmkit.cut says.
const (
	cutPayloads = "payloads left out: the trace is near max_trace_bytes"
	cutEvents   = "events left out: the trace is near max_trace_bytes"
)

// limits is what a back end accepts.
type limits struct{ attributeBytes, traceBytes int }

// A large trace loses its payloads first and then its events, which leaves room for the spans
// that come last: its root among them.
func (l limits) allowsPayloads(used int) bool { return used < l.traceBytes/10*6 }
func (l limits) allowsEvents(used int) bool   { return used < l.traceBytes/10*8 }

func noteCut(span ptrace.Span, what string) { span.Attributes().PutStr(string(semconv.AttrCut), what) }

// shorten cuts text to at most limit bytes, on a character's border, and says so.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	marker := fmt.Sprintf("…[cut from %d bytes]", len(text))
	return strings.ToValidUTF8(text[:max(limit-len(marker), 0)], "") + marker
}

func (l limits) text(text string) string { return shorten(text, min(l.attributeBytes, spanBytes)) }

// json fits a JSON object by cutting its largest members, so that it stays JSON and its small
// facts survive.
func (l limits) json(object string) string {
	limit := min(l.attributeBytes, spanBytes)
	if len(object) <= limit {
		return object
	}
	var keys, values []gjson.Result
	gjson.Parse(object).ForEach(func(key, value gjson.Result) bool {
		keys, values = append(keys, key), append(values, value)
		return true
	})
	const leastShare = 32
	for share := limit * 3 / 4; share >= leastShare; share /= 2 {
		b := []byte{'{'}
		for i := 0; i < len(keys) && len(b) <= limit; i++ {
			if b = append(append(b, keys[i].Raw...), ':'); len(values[i].Raw) <= share {
				b = append(b, values[i].Raw...)
			} else {
				b = event.AppendQuoted(b, shorten(values[i].String(), share))
			}
			b = append(b, ',')
		}
		if len(b) <= limit {
			return string(append(b[:len(b)-1], '}'))
		}
	}
	return fmt.Sprintf(`{"cut":"a payload of %d bytes"}`, len(object))
}

// fitForeign cuts what a back end would not take of another library's span.
func (l limits) fitForeign(span ptrace.Span, used int) {
	size := func() int { return new(ptrace.ProtoMarshaler).SpanSize(span) }
	limit := min(l.attributeBytes, spanBytes)
	if !l.allowsPayloads(used) {
		limit = bare
		noteCut(span, cutPayloads)
	}
	fit := func(limit int) {
		span.Status().SetMessage(shorten(span.Status().Message(), limit))
		fitAttributes(span.Attributes(), limit)
		for _, e := range span.Events().All() {
			fitAttributes(e.Attributes(), limit)
		}
	}
	if fit(limit); size() > spanBytes {
		fit(bare)
	}
	if n := span.Events().Len(); n > 0 && (size() > spanBytes || !l.allowsEvents(used)) {
		span.SetDroppedEventsCount(span.DroppedEventsCount() + uint32(n))
		span.Events().RemoveIf(func(ptrace.SpanEvent) bool { return true })
		noteCut(span, cutEvents)
	}
	if size() > spanBytes { // thousands of attributes or links
		const kept = 1000
		seen := 0
		span.Attributes().RemoveIf(func(string, pcommon.Value) bool { seen++; return seen > kept })
		span.SetDroppedAttributesCount(span.DroppedAttributesCount() + uint32(max(seen-kept, 0)))
		span.SetDroppedLinksCount(span.DroppedLinksCount() + uint32(span.Links().Len()))
		span.Links().RemoveIf(func(ptrace.SpanLink) bool { return true })
	}
}

func fitAttributes(attributes pcommon.Map, limit int) {
	long := []pcommon.ValueType{pcommon.ValueTypeStr, pcommon.ValueTypeBytes, pcommon.ValueTypeMap, pcommon.ValueTypeSlice}
	for _, value := range attributes.All() {
		if slices.Contains(long, value.Type()) {
			if text := value.AsString(); len(text) > limit {
				value.SetStr(shorten(text, limit))
			}
		}
	}
}
