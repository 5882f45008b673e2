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

var (
	errNoObject     = errors.New("expected a JSON object")
	errOTLPTooLarge = fmt.Errorf("the OTLP request is larger than the limit of %d MiB", event.MaxRequestBytes>>20)
)

// reader finds the items in a source and gathers them in batches.
type reader struct {
	source
	options Options
	yield   func(Batch) bool
	stopped bool

	// arrayLine is where the open array began, or 0.
	arrayLine int
	// brokenLine is the line of the last problem, until an item is read.
	brokenLine int
	item       item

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
			r.skipBroken(errNoObject)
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
		if r.brokenLine = 0; signal != "" {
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

func (r *reader) report(line int, reason string) {
	// What is left of a broken line is the same problem.
	if reason == errNoObject.Error() && line == r.brokenLine {
		return
	}
	r.brokenLine = line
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
