package contract

import (
	"errors"
	"fmt"
	"strings"

	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
)

const byteOrderMark = "\ufeff"

var errOTLPTooLarge = fmt.Errorf("the OTLP request is larger than the limit of %d MiB", event.MaxRequestBytes>>20)

// reader finds the items in a source and gathers them in batches.
type reader struct {
	source
	options Options
	yield   func(Batch) bool
	stopped bool

	// arrayLine is where the open array began, or 0.
	arrayLine int
	item      item

	batch        Batch
	items, bytes int
	// records is where events of the current sender go.
	records    plog.LogRecordSlice
	sender     sender
	hasRecords bool
}

func (r *reader) run() {
	r.newBatch()
	for !r.stopped && r.skipSeparators() {
		switch c := r.text[0]; {
		case c == '{':
			r.readItem()
		case c == '[' && r.arrayLine == 0 && r.opensArray():
			r.arrayLine = r.line + 1
			r.advance(1)
		case c == ']' && r.arrayLine != 0:
			r.arrayLine = 0
			r.advance(1)
		default:
			r.skipBroken(errors.New("expected a JSON object"))
		}
		if r.items >= batchItems || r.bytes >= batchBytes {
			r.flush()
		}
	}
	if r.arrayLine != 0 {
		r.report(r.arrayLine, "the array that starts here is never closed")
	}
	r.flush()
}

// more reads on, and reports false at the end of the input.
func (r *reader) more(limit int) bool {
	if r.paused {
		r.flush()
	}
	if r.ended || r.stopped {
		return false
	}
	r.fill(limit)
	return true
}

// skipSeparators moves to the next item, and reports false if there is none.
func (r *reader) skipSeparators() bool {
	for {
		i := rawjson.Space(r.text, 0)
		r.advance(i)
		switch c := rawjson.At(r.text, 0); {
		case c == ',' || c == 0x1e || c == 0x1a: // also the record separator, and DOS's end of file
			r.advance(1)
		case strings.HasPrefix(r.text, byteOrderMark): // files that were joined have several
			r.text = r.text[len(byteOrderMark):]
		case !strings.HasPrefix(byteOrderMark, r.text) || !r.more(chunkBytes):
			return r.text != ""
		}
	}
}

// opensArray tells a list of events from a line such as "[INFO] started".
func (r *reader) opensArray() bool {
	for {
		i := rawjson.Space(r.text, 1)
		if i < len(r.text) || i > chunkBytes || !r.more(chunkBytes) {
			c := rawjson.At(r.text, i)
			return c == '{' || c == ']' || strings.Contains(r.text[:i], "\n")
		}
	}
}

func (r *reader) readItem() {
	for {
		limit, tooLarge, parse := event.MaxBytes, redact.ErrTooLarge, r.item.parse
		signal := otlpSignal(r.text)
		if signal != "" {
			limit, tooLarge, parse = event.MaxRequestBytes, errOTLPTooLarge, skipOTLP
		}
		end, err := parse(r.text[:min(len(r.text), limit)])
		if syntax, ok := errors.AsType[*rawjson.Error](err); ok && syntax.Short {
			if len(r.text) >= limit {
				err = tooLarge
			} else if r.more(limit) {
				continue
			}
		}
		if err != nil {
			r.skipBroken(err)
			return
		}
		if signal != "" {
			err = r.addOTLP(signal, r.text[:end])
		} else {
			err = r.addEvent()
		}
		if err != nil {
			r.report(r.line+1, err.Error())
		}
		r.items, r.bytes = r.items+1, r.bytes+end
		r.advance(end)
		return
	}
}

// skipBroken reports the item at the start of the text and moves past it, holding little of it.
// It ends where its brackets close. If they do not, an item on one line ends with the line, and an
// indented one before the next line that opens an object no further in.
func (r *reader) skipBroken(cause error) {
	line, indent := r.line+1, r.column
	head := strings.TrimLeft(r.text[1:min(len(r.text), 64)], " \t\r")
	indented := r.text[0] == '{' && strings.HasPrefix(head, "\n")
	bracketed := r.text[0] == '{' || r.arrayLine != 0
	reason := cause.Error()
	if syntax, ok := errors.AsType[*rawjson.Error](cause); ok && !syntax.Short {
		before := r.text[:syntax.Offset]
		if lines := strings.Count(before, "\n"); lines == 0 {
			reason += fmt.Sprintf(" at column %d", indent+len(before)+1)
		} else if indented {
			reason += fmt.Sprintf(" on line %d", line+lines)
		} else {
			reason = "invalid JSON: the line ends early"
		}
	}

	depth, column := 0, -1 // column counts only in a line's indentation
	var inString, escaped bool
	for first := true; r.text != "" || r.more(chunkBytes); {
		for i := range len(r.text) {
			c, end := r.text[i], -1
			switch {
			case c == '\n' && !indented:
				end = i
				if r.arrayLine != 0 && strings.HasSuffix(strings.TrimSpace(r.text[:i]), "}]") {
					reason, r.arrayLine = reason+"; the rest of the array was skipped", 0
				}
			case c == '\n':
				inString, escaped, column = false, false, -1
			case !bracketed:
			case escaped:
				escaped = false
			case inString:
				inString, escaped = c != '"', c == '\\'
			case c == '"':
				inString = true
			case c == '{' && column >= 0 && column <= indent && !first:
				end = i
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				if depth--; depth == 0 || first {
					end = i + 1
				} else if depth < 0 {
					end = i
				}
			case c == ',' && depth == 0:
				end = i
			}
			if end >= 0 {
				r.advance(end)
				r.report(line, reason)
				return
			}
			if first = false; c == '\n' || column >= 0 && (c == ' ' || c == '\t') {
				column++
			} else {
				column = -1
			}
		}
		r.advance(len(r.text))
	}
	r.report(line, reason)
}

func (r *reader) report(line int, reason string) {
	// What is left of a broken line is the same problem.
	if n := len(r.batch.Problems); n > 0 && r.arrayLine == 0 && r.batch.Problems[n-1].Line == line && strings.HasPrefix(reason, "expected") {
		return
	}
	r.batch.Problems = append(r.batch.Problems, Problem{line, reason})
	r.items++
}

func (r *reader) newBatch() {
	r.batch = Batch{Logs: plog.NewLogs(), Traces: ptrace.NewTraces()}
	r.items, r.bytes, r.hasRecords = 0, 0, false
}

func (r *reader) flush() {
	if r.items > 0 && !r.stopped {
		r.stopped = !r.yield(r.batch)
		r.newBatch()
	}
}
