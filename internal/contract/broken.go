package contract

import (
	"errors"
	"fmt"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

// maxOpening bounds the brace and first key by which the next item is known.
const maxOpening = 32

// skipBroken reports the item at the start of the text and moves past it, holding little of it.
func (r *reader) skipBroken(cause error) {
	line, isObject := r.line+1, r.text[0] == '{'
	k := skipper{indent: r.column, column: -1, bracketed: isObject || r.arrayLine != 0}
	if head := r.text[:min(len(r.text), maxOpening)]; isObject {
		k.indented = strings.HasPrefix(strings.TrimLeft(head[1:], " \t\r"), "\n")
		if end, _, err := rawjson.String(head, 1); err == nil {
			k.opening = head[:end]
		}
	}
	reason := r.describe(cause, k.indented)
	for {
		n, done := k.skip(r.text, r.ended)
		if r.advance(n); done || !r.more(chunkBytes) {
			break
		}
	}
	if r.arrayLine != 0 && k.depth != 0 && k.last == [2]byte{'}', ']'} {
		reason, r.arrayLine = reason+"; the rest of the array was skipped", 0
	}
	r.report(line, reason)
}

// describe adds the place to a syntax error in the item at the start of the text.
func (r *reader) describe(cause error, indented bool) string {
	syntax, ok := errors.AsType[*rawjson.Error](cause)
	if !ok || syntax.Short {
		return cause.Error()
	}
	lines := strings.Count(r.text[:syntax.Offset], "\n")
	switch {
	case indented:
		return fmt.Sprintf("%v on line %d", cause, r.line+1+lines)
	case lines > 0 || r.text[syntax.Offset] == '\n':
		return "invalid JSON: the line ends early"
	}
	return fmt.Sprintf("%v at column %d", cause, r.column+syntax.Offset+1)
}

// skipper finds the end of a broken item: where its brackets close. If they do not, an item on one
// line ends with the line, and an indented one before the next line that opens an object no further in.
type skipper struct {
	indent              int
	indented, bracketed bool
	// opening is how the item began. Inside a string it would be escaped, so there it shows that a
	// quote is missing and the next item has begun.
	opening string

	// column is -1 once a line's indentation is over.
	depth, column              int
	started, inString, escaped bool
	// last holds the last two bytes that were not white space.
	last [2]byte
}

// skip returns how much of text belongs to the item, and whether the item ends there.
func (k *skipper) skip(text string, final bool) (n int, done bool) {
	for i := range len(text) {
		c := text[i]
		switch {
		case c == '\n' && !k.indented:
			return i, true
		case c == '\n':
			k.inString, k.escaped, k.column = false, false, 0
			continue
		case !k.bracketed:
		case k.escaped:
			k.escaped = false
		case k.inString && c == '{' && k.opening != "":
			if strings.HasPrefix(text[i:], k.opening) {
				return i, true
			} else if !final && strings.HasPrefix(k.opening, text[i:]) {
				return i, false
			}
		case k.inString:
			k.inString, k.escaped = c != '"', c == '\\'
		case c == '"':
			k.inString = true
		case c == '{' && k.column >= 0 && k.column <= k.indent:
			return i, true
		case c == '{' || c == '[':
			k.depth++
		case (c == '}' || c == ']' || c == ',') && k.depth == 0 && k.started:
			return i, true
		case c == '}' || c == ']':
			if k.depth--; k.depth <= 0 {
				return i + 1, true
			}
		}
		if k.started = true; c > ' ' {
			k.column, k.last = -1, [2]byte{k.last[1], c}
		} else if k.column >= 0 {
			k.column++
		}
	}
	return len(text), false
}
