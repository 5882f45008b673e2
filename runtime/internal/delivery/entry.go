package delivery

import (
	"encoding/binary"
	"errors"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// A frame of the spool is a run of entries, each a tag and its fields. A number is a varint, and
// a text is its length and its bytes.
const (
	// tagPlace has a Header, which holds for the entries after it in the frame.
	tagPlace = 'P'
	// tagEvent has 16 bytes of id, then time, seq, level, name and payload.
	tagEvent = 'E'
	// tagSpan has an OTLP ScopeSpans with one ended span, without swarmkit's events.
	tagSpan = 'S'
	// tagOpen has an open span's start and its omitted deltas. Only the trace lane's state has it.
	tagOpen = 'O'
)

// Place is where in a trace an event happened.
type Place struct {
	event.Envelope
	Trace        trace.TraceID
	Span, Parent trace.SpanID
	Scope        semconv.Scope
	SpanName     string
	// Late marks an event that came after its span had ended.
	Late bool
}

// Header is an encoded [Place], made once for all the events that share it.
type Header string

// Header encodes the place.
func (p *Place) Header() Header {
	b := make([]byte, 0, 384)
	b = append(append(append(b, p.Trace[:]...), p.Span[:]...), p.Parent[:]...)
	if b = append(b, 0); p.Late {
		b[len(b)-1] = 1
	}
	b = appendText(appendText(b, string(p.Scope)), validText(p.SpanName))
	for _, value := range p.Values() {
		b = appendText(b, validText(*value))
	}
	return Header(b)
}

// validText keeps a stray byte from making a whole OTLP request unencodable.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// attributes returns the envelope as it goes on the wire.
func (p *Place) attributes() []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, len(event.Fields)+1)
	for i, value := range p.Values() {
		if *value != "" {
			attrs = append(attrs, event.Fields[i].Attribute.String(*value))
		}
	}
	if p.Parent.IsValid() {
		attrs = append(attrs, semconv.AttrParentSpanID.String(p.Parent.String()))
	}
	return attrs
}

func appendText[T ~string | ~[]byte](b []byte, text T) []byte {
	return append(binary.AppendVarint(b, int64(len(text))), text...)
}

func appendEvent(b []byte, e *event.Event) []byte {
	b = append(append(b, tagEvent), e.ID[:]...)
	b = binary.AppendVarint(binary.AppendVarint(b, e.Time), e.Seq)
	return appendText(appendText(appendText(b, e.Level), e.Name), e.Payload)
}

// place is a Place as it was read back.
type place struct {
	Place
	header Header
	attrs  []attribute.KeyValue
}

// entry is one event, span or open span that was read back.
type entry struct {
	tag   byte
	place *place
	// event has no envelope; the place has it.
	event   event.Event
	span    []byte
	omitted int64
}

// wireSize is a little more than the bytes that an event takes in a request, without its envelope.
func (e *entry) wireSize() int { return len(e.event.Payload) + len(e.event.Name) + 224 }

func (e *entry) attributes() [4]attribute.KeyValue {
	return [...]attribute.KeyValue{
		semconv.AttrEventID.String(e.event.ID.String()),
		semconv.AttrEventSeq.Int64(e.event.Seq),
		semconv.AttrEventPayload.String(e.event.Payload),
		semconv.AttrAuditLevel.String(string(e.event.Level)),
	}
}

var errUnreadable = errors.New("a frame of the spool is not in this version's format")

// decoder reads frames, and shares a place among neighbouring events.
type decoder struct{ last *place }

func (d *decoder) decode(frame []byte, visit func(*entry)) error {
	for c := (cursor{rest: frame}); len(c.rest) > 0; {
		e := entry{tag: c.take(1)[0], place: d.last}
		switch e.tag {
		case tagPlace:
			if header := c.bytes(); d.last == nil || string(d.last.header) != string(header) {
				d.last = decodePlace(header)
			}
			continue
		case tagEvent:
			copy(e.event.ID[:], c.take(16))
			e.event.Time, e.event.Seq = c.number(), c.number()
			e.event.Level, e.event.Name, e.event.Payload = event.Level(c.bytes()), string(c.bytes()), string(c.bytes())
		case tagOpen:
			e.event.Time, e.omitted = c.number(), c.number()
		case tagSpan:
			e.span = c.bytes()
		default:
			c.broken = true
		}
		if c.broken || e.tag != tagSpan && e.place == nil {
			return errUnreadable
		}
		visit(&e)
	}
	return nil
}

func decodePlace(header []byte) *place {
	p, c := &place{header: Header(header)}, cursor{rest: header}
	copy(p.Trace[:], c.take(16))
	copy(p.Span[:], c.take(8))
	copy(p.Parent[:], c.take(8))
	p.Late = string(c.take(1)) == "\x01"
	p.Scope, p.SpanName = semconv.Scope(c.bytes()), string(c.bytes())
	for _, value := range p.Values() {
		*value = string(c.bytes())
	}
	if c.broken {
		return nil
	}
	p.attrs = p.attributes()
	return p
}

type cursor struct {
	rest   []byte
	broken bool
}

func (c *cursor) take(n int64) (taken []byte) {
	if n < 0 || n > int64(len(c.rest)) {
		c.rest, c.broken = nil, true
		return nil
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *cursor) number() int64 {
	value, n := binary.Varint(c.rest)
	if n == 0 {
		n = -1
	}
	c.take(int64(n))
	return value
}

func (c *cursor) bytes() []byte { return c.take(c.number()) }
