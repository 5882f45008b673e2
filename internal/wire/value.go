package wire

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Attribute is one entry of a pcommon.Map.
type Attribute struct {
	Key   string
	Value pcommon.Value
}

// Sort orders attributes by key, so that equal sets give equal JSON.
func Sort(attributes []Attribute) {
	slices.SortStableFunc(attributes, func(a, b Attribute) int { return strings.Compare(a.Key, b.Key) })
}

// AppendMap appends attributes as a JSON object with sorted keys. Nothing is masked.
func AppendMap(b []byte, m pcommon.Map) []byte { return appendMap(b, m, 0) }

// AppendValue appends a value as strict JSON. Nothing is masked.
func AppendValue(b []byte, v pcommon.Value) []byte { return appendValue(b, v, 1) }

func appendMap(b []byte, m pcommon.Map, depth int) []byte {
	attributes := make([]Attribute, 0, m.Len())
	for key, value := range m.All() {
		attributes = append(attributes, Attribute{key, value})
	}
	Sort(attributes)
	b = append(b, '{')
	for i, a := range attributes {
		if i > 0 {
			b = append(b, ',')
		}
		b = appendValue(append(event.AppendQuoted(b, a.Key), ':'), a.Value, depth+1)
	}
	return append(b, '}')
}

func appendValue(b []byte, v pcommon.Value, depth int) []byte {
	kind := v.Type()
	if depth >= event.MaxDepth && (kind == pcommon.ValueTypeMap || kind == pcommon.ValueTypeSlice) {
		return append(b, `"[CUT:nesting]"`...)
	}
	switch kind {
	case pcommon.ValueTypeEmpty:
		return append(b, "null"...)
	case pcommon.ValueTypeBool:
		return strconv.AppendBool(b, v.Bool())
	case pcommon.ValueTypeInt:
		return strconv.AppendInt(b, v.Int(), 10)
	case pcommon.ValueTypeDouble:
		if f := v.Double(); math.IsNaN(f) || math.IsInf(f, 0) {
			return event.AppendQuoted(b, strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(strconv.FormatFloat(f, 'g', -1, 64)))
		}
		return append(b, v.AsString()...)
	case pcommon.ValueTypeMap:
		return appendMap(b, v.Map(), depth)
	case pcommon.ValueTypeSlice:
		b = append(b, '[')
		for i, item := range v.Slice().All() {
			if i > 0 {
				b = append(b, ',')
			}
			b = appendValue(b, item, depth+1)
		}
		return append(b, ']')
	case pcommon.ValueTypeBytes:
		// Base64 would hide a secret in text from the masks.
		if raw := v.Bytes().AsRaw(); utf8.Valid(raw) {
			return event.AppendQuoted(b, string(raw))
		}
	default:
	}
	return event.AppendQuoted(b, v.AsString())
}
