package intake

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Signal is a kind of OTLP request.
type Signal int

// The signals that carry events.
const (
	LogsSignal Signal = iota + 1
	TracesSignal
)

// Plain is [Intake.Logs] or [Intake.Traces] for a request that is still protobuf, and spares the
// objects that decoding it would make. The records do not refer to it.
//
// It reports false unless the request is plain: it holds only our events, whose attributes are
// scalars, in the fields that OTLP has today. Any other, or a broken one, is for the full decoder.
func (in *Intake) Plain(signal Signal, request []byte, origin audit.Origin) (records []audit.Record, plain bool) {
	p := plainReader{signal: signal}
	const usualEventBytes, mostExpected = 480, 4096
	p.batch = in.newBatch(origin, min(len(request)/usualEventBytes+1, mostExpected))
	for f := (fields{rest: request}); f.next(); {
		if f.tag != 1<<3|sized || !p.resourceBlock(f.bytes) {
			return nil, false
		}
	}
	for i := range p.records {
		p.records[i].Payload = strings.Clone(p.records[i].Payload)
	}
	return p.bounded(), true
}

// plainReader follows the messages of opentelemetry-proto. Each method reports whether its message was plain.
type plainReader struct {
	*batch
	signal Signal
	event  draft
	// sentResource is the latest resource as it came.
	sentResource []byte
	spanEvents   [][]byte
	lead         lead
}

// lead is the attributes that a log record begins with, as far as they are those of its scope. The
// next record mostly begins with the same bytes.
type lead struct {
	sent     []byte
	envelope event.Envelope
	level    event.Level
	parent   [8]byte
}

// resourceBlock reads a ResourceLogs or a ResourceSpans, whose fields may come in any order.
func (p *plainReader) resourceBlock(message []byte) bool {
	const resource, scope, schema = 1<<3 | sized, 2<<3 | sized, 3<<3 | sized
	var sent []byte
	for f := (fields{rest: message}); f.next(); {
		if f.tag == resource && sent == nil {
			sent = f.bytes
		} else if f.tag != scope && f.tag != schema {
			return false
		}
	}
	if !p.takeResource(sent) {
		return false
	}
	for f := (fields{rest: message}); f.next(); {
		if f.tag == scope && !p.scopeBlock(f.bytes) {
			return false
		}
	}
	return true
}

// takeResource leaves a resource to the full decoder, in a request of its own.
func (p *plainReader) takeResource(sent []byte) bool {
	if p.resource != "" && string(sent) == string(p.sentResource) {
		return true
	}
	within := func(message []byte) []byte { return protowire.AppendBytes([]byte{1<<3 | byte(sized)}, message) }
	logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(within(within(sent)))
	if err == nil {
		p.sentResource = sent
		p.setResource(logs.ResourceLogs().At(0).Resource())
	}
	return err == nil
}

// scopeBlock reads a ScopeLogs or a ScopeSpans.
func (p *plainReader) scopeBlock(message []byte) bool {
	const scope, item, schema = 1<<3 | sized, 2<<3 | sized, 3<<3 | sized
	plain := true
	for f := (fields{rest: message}); plain && f.next(); {
		switch {
		case f.tag != item:
			plain = f.tag == scope || f.tag == schema
		case p.signal == LogsSignal:
			plain = p.logRecord(f.bytes)
		default:
			plain = p.span(f.bytes)
		}
	}
	return plain
}

func (p *plainReader) logRecord(message []byte) bool {
	d := &p.event
	*d = draft{extras: d.extras[:0]}
	d.Seq = event.NoSeq
	var time, observed uint64
	var body []byte
	plain, led := true, false
	// Declared in the loop, it would be copied for each turn.
	f := fields{rest: message}
	for rest := message; plain && f.next(); rest = f.rest {
		if f.tag == logAttribute && !led {
			f.rest, led = p.readLead(d, rest), true
			continue
		}
		switch f.tag {
		case 1<<3 | fixed64:
			time = f.number
		case 11<<3 | fixed64:
			observed = f.number
		case 5<<3 | sized:
			body, plain = f.bytes, body == nil
		case logAttribute:
			plain = d.readAttribute(f.bytes)
		case 9<<3 | sized:
			plain = f.id(d.trace[:])
		case 10<<3 | sized:
			plain = f.id(d.span[:])
		case 12<<3 | sized:
			d.Name = cmp.Or(f.text(), d.Name)
		case 2<<3 | varint, 3<<3 | sized, 7<<3 | varint, 8<<3 | fixed32: // severity, its text, a dropped count, flags
		default:
			plain = false
		}
	}
	if !plain || d.RunID == "" {
		return false
	}
	if d.Time = int64(cmp.Or(time, observed)); len(body) > 0 {
		f = fields{rest: body}
		f.next()
		value, scalar := f.scalar()
		if !scalar {
			return false
		}
		d.readBody(value)
	}
	p.add(d)
	return true
}

const logAttribute = 6<<3 | sized

// readLead reads the lead of the fields that start with a record's first attribute, and returns the rest.
func (p *plainReader) readLead(d *draft, message []byte) (rest []byte) {
	if l := &p.lead; len(l.sent) > 0 && bytes.HasPrefix(message, l.sent) {
		d.Envelope, d.Level, d.parent = l.envelope, l.level, l.parent
		return message[len(l.sent):]
	}
	rest = message
	for f := (fields{rest: message}); f.next() && f.tag == logAttribute; rest = f.rest {
		var value fields
		if key, plain := value.keyValue(f.bytes); !plain || value.tag != stringValue || !d.readShared(key, value.text()) {
			break
		}
	}
	p.lead = lead{message[:len(message)-len(rest)], d.Envelope, d.Level, d.parent}
	return rest
}

func (p *plainReader) span(message []byte) bool {
	var shared spanDraft
	var trace [16]byte
	var id, parent [8]byte
	p.spanEvents = p.spanEvents[:0]
	plain := true
	for f := (fields{rest: message}); plain && f.next(); {
		switch f.tag {
		case 1<<3 | sized:
			plain = f.id(trace[:])
		case 2<<3 | sized:
			plain = f.id(id[:])
		case 4<<3 | sized:
			plain = f.id(parent[:])
		case 9<<3 | sized:
			plain = shared.readAttribute(f.bytes)
		case 11<<3 | sized:
			p.spanEvents = append(p.spanEvents, f.bytes)
		case 3<<3 | sized, 5<<3 | sized, 13<<3 | sized, 15<<3 | sized: // trace state, name, links, status
		case 6<<3 | varint, 7<<3 | fixed64, 8<<3 | fixed64, 16<<3 | fixed32: // kind, start, end, flags
		case 10<<3 | varint, 12<<3 | varint, 14<<3 | varint: // dropped counts
		default:
			plain = false
		}
	}
	plain = plain && shared.RunID != "" && shared.ScopeID != ""
	shared.place(trace, id, parent)
	for i := 0; plain && i < len(p.spanEvents); i++ {
		plain = p.spanEvent(&shared, p.spanEvents[i])
	}
	return plain
}

func (p *plainReader) spanEvent(shared *spanDraft, message []byte) bool {
	d := &p.event
	shared.begin(d)
	plain := true
	for f := (fields{rest: message}); plain && f.next(); {
		switch f.tag {
		case 1<<3 | fixed64:
			d.Time = int64(f.number)
		case 2<<3 | sized:
			d.Name = cmp.Or(f.text(), d.Name)
		case 3<<3 | sized:
			plain = d.readAttribute(f.bytes)
		default:
			plain = f.tag == 4<<3|varint // a dropped count
		}
	}
	if d.RunID = cmp.Or(d.RunID, shared.RunID); plain {
		p.add(d)
	}
	return plain
}

// The fields of an AnyValue that are scalars.
const (
	stringValue = 1<<3 | sized
	boolValue   = 2<<3 | varint
	intValue    = 3<<3 | varint
	doubleValue = 4<<3 | fixed64
)

// keyValue reads a KeyValue, and leaves f at the one field of its value.
func (f *fields) keyValue(message []byte) (key string, plain bool) {
	var value []byte
	for f.rest = message; f.next(); {
		if f.tag == 1<<3|sized {
			key = f.text()
		} else if f.tag == 2<<3|sized && value == nil {
			value = f.bytes
		} else {
			return "", false
		}
	}
	f.rest = value
	return key, f.next() && f.tag != broken && len(f.rest) == 0
}

// scalar returns the value of which f is at the last field.
func (f *fields) scalar() (_ pcommon.Value, plain bool) {
	switch plain = len(f.rest) == 0; f.tag {
	case stringValue:
		return pcommon.NewValueStr(f.text()), plain
	case boolValue:
		return pcommon.NewValueBool(f.number != 0), plain
	case intValue:
		return pcommon.NewValueInt(int64(f.number)), plain
	case doubleValue:
		return pcommon.NewValueDouble(math.Float64frombits(f.number)), plain
	}
	return pcommon.Value{}, false
}

func (d *draft) readAttribute(message []byte) bool {
	var f fields
	key, plain := f.keyValue(message)
	switch {
	case !plain, f.tag == stringValue && d.readText(key, f.text()):
	case f.tag == intValue && key == string(semconv.AttrEventSeq):
		d.Seq = int64(f.number)
	default:
		var value pcommon.Value
		if value, plain = f.scalar(); plain {
			d.read(key, value)
		}
	}
	return plain
}

func (s *spanDraft) readAttribute(message []byte) bool {
	var f fields
	key, plain := f.keyValue(message)
	switch {
	case !plain, !strings.HasPrefix(key, ownPrefix):
	case f.tag == stringValue:
		s.readText(key, f.text())
	default:
		var value pcommon.Value
		if value, plain = f.scalar(); plain {
			s.readText(key, text(value))
		}
	}
	return plain
}
