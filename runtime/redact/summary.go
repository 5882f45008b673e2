package redact

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

const (
	// summaryBytes is how much of each top-level field a summary keeps.
	summaryBytes = 200
	// summaryFields is how many fields of an object, and summaryParts how many parts of a message.
	summaryFields = 100
	summaryParts  = 8
	// summarySlack allows for the marker, and for masks that only the cut made match.
	summarySlack = 160
	// summaryDepth bounds following messages and JSON inside strings.
	summaryDepth = 4
)

// summary returns the summary of a clean JSON value. A summary is its own summary.
func (r *Redactor) summary(value string) string { return r.summarise(value, summaryDepth) }

func (r *Redactor) summarise(value string, depth int) string {
	if len(value) <= summaryBytes || depth == 0 {
		return r.field(value)
	}
	switch value[0] {
	case '{':
		return r.summariseObject(value, depth)
	case '[':
		return r.summariseArray(value, depth)
	case '"':
		// JSON in a string is summarised as the same JSON outside one is, and stays JSON.
		text := rawjson.Unquote(value)
		if len(text) <= summaryBytes {
			return value
		}
		if inner, ok := r.embedded(text); ok {
			if short := r.summarise(inner, depth); short != inner {
				return quote(r.Text(short))
			} else if len(text) < len(inner)*2 {
				return value
			}
		}
	}
	return r.field(value)
}

// field keeps the first bytes of one field. An object or array that is too long becomes text.
func (r *Redactor) field(value string) string {
	if len(value) <= summaryBytes {
		return value
	}
	text := value
	if value[0] == '"' {
		if text = rawjson.Unquote(value); len(text) <= summaryBytes || isSummary(text) {
			return value
		}
	}
	return r.cut(head(text, summaryBytes), r.cutMarker(shapeOf(value), text))
}

// cut returns the JSON string of what is kept and its marker, in a form that masking leaves alone.
// Where a mask would take the marker for the value of a name, less is kept.
func (r *Redactor) cut(kept, marker string) string {
	for {
		if text := r.Text(kept + marker); strings.HasSuffix(text, marker) && isSummary(text) || kept == "" {
			return quote(text)
		}
		kept = head(kept, max(0, len(kept)-8))
	}
}

func (r *Redactor) summariseObject(object string, depth int) string {
	out := make([]byte, 0, 512)
	n := 0
	for key, value := range rawjson.Items(object) {
		out = append(out, ',')
		if n++; n > summaryFields {
			if !strings.HasPrefix(key, `"`+cutPrefix) || len(key) > summarySlack {
				key = quote(r.cutMarker(shapeOf(object), object))
			}
			out = append(append(out, key...), ":null"...)
			break
		}
		if isMessages(value) {
			value = r.summarise(value, depth-1)
		} else {
			value = r.field(value)
		}
		out = append(append(append(out, r.field(key)...), ':'), value...)
	}
	out[0] = '{'
	return string(append(out, '}'))
}

func (r *Redactor) summariseArray(array string, depth int) string {
	if isMessages(array) {
		return r.summariseMessages(array, depth)
	}
	used := 1
	for _, value := range rawjson.Items(array) {
		if used+len(value) >= summaryBytes {
			if used+len(value)+1 == len(array) && isSummary(rawjson.Unquote(value)) {
				return array
			}
			break
		}
		used += len(value) + 1
	}
	rest := head(array[used:len(array)-1], max(0, summaryBytes-used))
	return array[:used] + r.cut(rest, r.cutMarker(shapeOf(array), array)) + "]"
}

// isMessages reports a list whose first item has a role, or LangChain's type and content.
func isMessages(value string) bool {
	if !strings.HasPrefix(value, "[{") {
		return false
	}
	for _, first := range rawjson.Items(value) {
		return rawjson.Member(first, "role") != "" ||
			rawjson.Member(first, "type") != "" && (rawjson.Member(first, "content") != "" || rawjson.Member(first, "data") != "")
	}
	return false
}

const earlierMessages = `{"role":"omitted","parts":[{"type":"text","content":"`

// summariseMessages keeps the newest message in its own shape, and one that stands for the rest.
func (r *Redactor) summariseMessages(list string, depth int) string {
	var newest string
	n := 0
	for _, newest = range rawjson.Items(list) {
		n++
	}
	earlier := list[1 : len(list)-1-len(newest)]
	if n > 2 || n == 2 && (!strings.HasPrefix(earlier, earlierMessages) || len(earlier) > summarySlack) {
		earlier = earlierMessages + r.cutMarker("messages("+strconv.Itoa(n-1)+")", earlier) + `"}]},`
	}
	return "[" + earlier + r.summariseMessage(newest, depth) + "]"
}

func (r *Redactor) summariseMessage(message string, depth int) string {
	if message[0] != '{' || count(message) > 2*summaryParts {
		return r.field(message)
	}
	return rewrite(message, func(key, value string) string {
		switch {
		case key == "data" && value[0] == '{':
			return r.summarise(value, depth-1)
		case (key == "parts" || key == "content" || key == "tool_calls") && value[0] == '[' && count(value) <= summaryParts:
			return rewrite(value, func(_, part string) string { return r.summarise(part, depth-1) })
		}
		return r.field(value)
	})
}

func count(container string) (n int) {
	for range rawjson.Items(container) {
		n++
	}
	return n
}

func shapeOf(value string) string {
	switch value[0] {
	case '{':
		return "object(" + strconv.Itoa(count(value)) + ")"
	case '[':
		return "array(" + strconv.Itoa(count(value)) + ")"
	}
	return "text"
}

// cutMarker describes the whole of a value that was cut: [CUT:text:5120B#digest].
func (r *Redactor) cutMarker(shape, whole string) string {
	return cutPrefix + shape + ":" + strconv.Itoa(len(whole)) + "B#" + r.digest(whole) + "]"
}

func isSummary(text string) bool {
	i := strings.LastIndex(text, cutPrefix)
	return i >= 0 && len(text) <= summaryBytes+summarySlack && onlyMarkers(text[i:])
}

// head returns at most n bytes of text, ending neither inside a character nor inside a marker.
func head(text string, n int) string {
	if n >= len(text) {
		return text
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	if i := strings.LastIndexByte(text[:n], '['); i >= 0 && i+markerLen(text[i:]) > n {
		n = i
	}
	return text[:n]
}
