package foreign

import (
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// writer builds a payload, leaving out members that are empty. It cuts content down to the level as it
// goes. What it writes is not yet masked.
type writer struct {
	redactor *redact.Redactor
	// tool is the tool whose policy applies to content, if any.
	tool string
	b    []byte
	// taken holds the keys written so far of the object at each depth.
	taken []map[string]int
}

func (w *writer) reset() { w.b, w.tool = append(w.b[:0], '{'), "" }

func (w *writer) key(key string) { w.b = append(event.AppendQuoted(comma(w.b), key), ':') }

func (w *writer) text(key, value string) {
	if value != "" {
		w.key(key)
		w.b = event.AppendQuoted(w.b, value)
	}
}

func (w *writer) texts(key string, values pcommon.StringSlice) {
	w.within(key, '[', func() {
		for _, value := range values.All() {
			w.b = event.AppendQuoted(comma(w.b), value)
		}
	})
}

func (w *writer) count(key string, n uint64) {
	if n != 0 {
		w.key(key)
		w.b = strconv.AppendUint(w.b, n, 10)
	}
}

func (w *writer) enum(key string, names []string, n int32) {
	if n > 0 && int(n) < len(names) {
		w.text(key, names[n])
	} else if n != 0 {
		w.key(key)
		w.b = strconv.AppendInt(w.b, int64(n), 10)
	}
}

// within writes a member that is an object or an array, unless fill leaves it empty.
func (w *writer) within(key string, opener byte, fill func()) {
	before := len(w.b)
	w.key(key)
	w.b = append(w.b, opener)
	inside := len(w.b)
	if fill(); len(w.b) == inside {
		w.b = w.b[:before]
	} else {
		w.b = append(w.b, opener+('}'-'{'))
	}
}

// element writes one object of an array.
func (w *writer) element(fill func()) {
	w.b = append(comma(w.b), '{')
	fill()
	w.b = append(w.b, '}')
}

// attributes writes the attributes of a span, event, link, log record or scope. In a GenAI event, whose
// class is given, a bare key such as "content" is of that class.
func (w *writer) attributes(of attributed, eventClass semconv.Class) {
	w.within("attributes", '{', func() {
		taken := w.keysAt(0)
		for key, value := range of.Attributes().All() {
			if key == recordID || isLifted(key) {
				continue
			}
			w.sendersKey(key, taken)
			class := classOf(key)
			if class != semconv.Fact && eventClass != semconv.Fact && !strings.Contains(key, ".") {
				class = eventClass
			}
			w.content(value, class)
		}
	})
	w.count("dropped_attributes_count", uint64(of.DroppedAttributesCount()))
}

// facts writes the facts that lie inside JSON attributes, where a summary might cut them off.
func (w *writer) facts(attributes pcommon.Map) {
	w.within("facts", '{', func() {
		taken := w.keysAt(0)
		for key, value := range attributes.All() {
			if isLifted(key) {
				w.sendersKey(key, taken)
				w.value(value, 1)
			}
			for _, path := range carriers[key] {
				if _, imported := attributes.Get(key + "#" + path); imported {
					continue
				}
				switch found := gjson.Get(value.AsString(), path); {
				case found.Str != "":
					w.sendersKey(key+"#"+path, taken)
					w.b = event.AppendQuoted(w.b, found.Str)
				case found.Type == gjson.Number && gjson.Valid(found.Raw):
					w.sendersKey(key+"#"+path, taken)
					w.b = append(w.b, found.Raw...)
				}
			}
		}
	})
}

// isLifted reports the key of a fact that was taken from inside an attribute when the span was first stored.
func isLifted(key string) bool { return strings.Contains(key, "#") && meanings[key].rank != 0 }

// content writes as much of a value as its class and the level allow. What may not be kept is null.
func (w *writer) content(v pcommon.Value, class semconv.Class) {
	start := len(w.b)
	switch v.Type() {
	case pcommon.ValueTypeStr:
		if class != semconv.Fact {
			if kept, ok := w.redactor.Content(class, w.tool, v.Str()); ok {
				w.b = event.AppendQuoted(w.b, kept)
			} else {
				w.b = append(w.b, "null"...)
			}
			return
		}
	case pcommon.ValueTypeMap, pcommon.ValueTypeSlice, pcommon.ValueTypeBytes:
		if class != semconv.Fact {
			w.value(v, 1)
			kept, ok := w.redactor.Content(class, w.tool, string(w.b[start:]))
			if !ok {
				kept = "null"
			} else if !gjson.Valid(kept) { // it was nested too deeply to be read as JSON
				kept = string(event.AppendQuoted(nil, kept))
			}
			w.b = append(w.b[:start], kept...)
			return
		}
	default:
	}
	w.value(v, 1)
}

func (w *writer) value(v pcommon.Value, depth int) {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		w.b = event.AppendQuoted(w.b, v.Str())
	case pcommon.ValueTypeBool:
		w.b = strconv.AppendBool(w.b, v.Bool())
	case pcommon.ValueTypeInt:
		w.b = strconv.AppendInt(w.b, v.Int(), 10)
	case pcommon.ValueTypeDouble:
		w.b = appendDouble(w.b, v.Double())
	case pcommon.ValueTypeBytes:
		w.b = appendBytes(w.b, w.maskBytes(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		w.object(v.Map(), depth)
	case pcommon.ValueTypeSlice:
		w.b = append(w.b, '[')
		for _, element := range v.Slice().All() {
			w.b = comma(w.b)
			w.value(element, depth)
		}
		w.b = append(w.b, ']')
	default:
		w.b = append(w.b, "null"...)
	}
}

// maskBytes masks the text in bytes, which base64 would hide from the masks. Bytes with nothing
// to mask stay as they are, whether or not they are text.
func (w *writer) maskBytes(raw []byte) []byte {
	text := strings.ToValidUTF8(string(raw), "\uFFFD")
	if masked := w.redactor.Text(text); masked != text {
		return []byte(masked)
	}
	return raw
}

func (w *writer) object(m pcommon.Map, depth int) {
	w.b = append(w.b, '{')
	taken := w.keysAt(depth)
	for key, value := range m.All() {
		w.sendersKey(key, taken)
		w.value(value, depth+1)
	}
	w.b = append(w.b, '}')
}

func (w *writer) keysAt(depth int) map[string]int {
	for len(w.taken) <= depth {
		w.taken = append(w.taken, map[string]int{})
	}
	// Clearing takes as long as the map was ever large.
	if len(w.taken[depth]) > 256 {
		w.taken[depth] = map[string]int{}
	}
	clear(w.taken[depth])
	return w.taken[depth]
}

// sendersKey writes a key that the sender chose. OTLP can carry a key twice and a strict JSON reader
// refuses that, so a repeat is numbered.
func (w *writer) sendersKey(key string, taken map[string]int) {
	if key = strings.ToValidUTF8(key, "\uFFFD"); looksLikeTag(key) {
		key = "$" + key
	}
	for base := key; taken[key] > 0; {
		taken[base]++
		key = base + "#" + strconv.Itoa(taken[base])
	}
	taken[key] = 1
	w.key(key)
}
