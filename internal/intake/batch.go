package intake

import (
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// batch collects the records of one request.
type batch struct {
	redactor *redact.Redactor
	origin   audit.Origin
	records  []audit.Record
	// resource is the redacted form of rawResource.
	resource, rawResource string

	envelopes map[envelopeKey]*audit.Envelope
	// last spares the map for neighbours, which mostly share a scope.
	last    *audit.Envelope
	lastKey envelopeKey
}

// envelopeKey is an envelope before masking.
type envelopeKey struct {
	event.Envelope
	level        event.Level
	resource     string
	trace        [16]byte
	span, parent [8]byte
}

func (in *Intake) newBatch(origin audit.Origin, size int) *batch {
	return &batch{redactor: in.redactor, origin: origin, records: make([]audit.Record, 0, size), envelopes: map[envelopeKey]*audit.Envelope{}}
}

func (b *batch) add(d *draft) {
	d.settle()
	if d.err == nil {
		d.err = b.redactor.Payload(&d.Event, nil)
	}
	if d.err != nil {
		b.reject(d)
	}
	if definition := semconv.Lookup(d.Name); definition != nil {
		d.Name = definition.Name
	} else {
		d.Name = strings.Clone(b.redactor.Name(d.Name))
	}
	envelope := b.envelope(d)
	if d.ID == uuid.Nil {
		d.Envelope = envelope.Envelope
		d.ID = d.DerivedID()
	}
	b.records = append(b.records, audit.Record{ID: d.ID, Name: d.Name, Time: d.Time, Seq: d.Seq, Payload: d.Payload, Envelope: envelope})
}

func (b *batch) envelope(d *draft) *audit.Envelope {
	key := envelopeKey{d.Envelope, d.Level, b.resource, d.trace, d.span, d.parent}
	if b.last != nil && key == b.lastKey {
		return b.last
	}
	envelope := b.envelopes[key]
	if envelope == nil {
		envelope = &audit.Envelope{
			Kind: audit.KindEvent, Origin: b.origin, Level: d.Level,
			OTelTrace: d.trace, Span: d.span, ParentSpan: d.parent, Resource: b.resource,
		}
		b.maskEnvelope(&envelope.Envelope, &d.Envelope)
		b.envelopes[key] = envelope
	}
	b.last, b.lastKey = envelope, key
	return envelope
}

// maskEnvelope masks the fields that differ from the last envelope's. It copies them, so that an
// id which is remembered for long does not keep a whole request in memory.
func (b *batch) maskEnvelope(into, raw *event.Envelope) {
	masked, lastRaw := into.Values(), b.lastKey.Values()
	if b.last != nil {
		*into = b.last.Envelope
	}
	for i, value := range raw.Values() {
		if b.last == nil || *value != *lastRaw[i] {
			*masked[i] = strings.Clone(b.redactor.ID(*value))
		}
	}
}

// excerptBytes is how much of a refused payload is masked for its excerpt, which is then summarised.
const excerptBytes = 4096

// reject turns d into the event_rejected that stands in for it. Its id is not the event's own, so
// that a repaired copy can still be stored.
func (b *batch) reject(d *draft) {
	if d.ID != uuid.Nil {
		d.ID = event.HashID(append([]byte(semconv.EventRejected), d.ID[:]...))
	}
	excerpt := "null"
	if b.redactor.KeepsExcerpts(d.Name, d.Level) {
		excerpt = string(event.AppendQuoted(nil, d.Payload[:min(len(d.Payload), excerptBytes)]))
	}
	d.Payload = fmt.Sprintf(`{"reason":%s,"event_name":%s,"bytes":%d,"excerpt":%s}`,
		event.AppendQuoted(nil, d.err.Error()), event.AppendQuoted(nil, d.Name[:min(len(d.Name), excerptBytes)]), len(d.Payload), excerpt)
	d.Name = semconv.EventRejected
	_ = b.redactor.Payload(&d.Event, nil) // this payload is small and valid
}
