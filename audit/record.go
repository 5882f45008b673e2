package audit

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Kind says what a record holds.
type Kind string

// The kinds of record.
const (
	KindEvent Kind = "event"
	// KindSpan and KindLog are another library's span and log record.
	KindSpan Kind = "span"
	KindLog  Kind = "log"
)

// Origin says how a record came in. The server sets it; a sender cannot.
type Origin string

// The origins of a record.
const (
	OriginTelemetry Origin = "telemetry"
	OriginImport    Origin = "import"
	// OriginControl is a person's answer or stop, taken through the control API.
	OriginControl Origin = "control"
	// OriginSystem is the server's own account, such as a pruning or an expired review.
	OriginSystem Origin = "system"
)

// Trusted reports whether the server itself wrote records of this origin.
func (o Origin) Trusted() bool { return o == OriginControl || o == OriginSystem }

// Record is one entry of the log. A stored record is never changed, in the store or in memory.
type Record struct {
	// Position counts from 1 in order of arrival, without gaps.
	Position int64
	// ID identifies the record within its run.
	ID   uuid.UUID
	Name string
	// Time is the producer's time in nanoseconds; for a span, its start.
	Time int64
	// Seq is event.NoSeq when the producer gave none.
	Seq int64
	// Payload is a compact, redacted JSON object in valid UTF-8.
	Payload string
	// Tag is the first byte of the leaf hash. It lets a verifier point at the damaged record
	// within a damaged subtree.
	Tag uint8
	*Envelope
}

// Envelope is what the records of one scope share. Each is stored once per commit.
type Envelope struct {
	event.Envelope
	Kind   Kind
	Origin Origin
	// Level is the redaction level applied to the records.
	Level event.Level
	// OTelTrace, Span and ParentSpan are the ids that were on the wire; zero when there were none.
	OTelTrace        [16]byte
	Span, ParentSpan [8]byte
	// Resource is the sender's resource attributes, as a JSON object.
	Resource string

	// The log sets the fields below when it commits the records.

	// Text is the canonical form of the fields above, Resource apart.
	Text string
	// Received is the commit's time in nanoseconds. It never decreases along the log.
	Received int64
	// Salt is the run's salt for payload digests.
	Salt [16]byte
	// First and Last are the positions of the first and last record with this envelope.
	// First identifies the envelope.
	First, Last int64
	Key         RunKey
}

// RunKey is the short hash by which a store finds a run. Two runs may share one, so readers
// also compare the run id.
type RunKey int64

// KeyOf returns the key of a run id.
func KeyOf(runID string) RunKey {
	sum := sha256.Sum256([]byte(runID))
	return RunKey(binary.BigEndian.Uint64(sum[:]))
}

// Trace returns the OTel trace of the records: the id on the wire, else the one that stands for
// the trace_id. Records with neither report false and get a trace of their run's own.
func (e *Envelope) Trace() (id [16]byte, stated bool) {
	switch {
	case e.OTelTrace != [16]byte{}:
		return e.OTelTrace, true
	case e.TraceID != "":
		return event.OTelTraceID(e.TraceID), true
	}
	return event.OTelTraceID(e.RunID), false
}

// Event returns the record as the event it stores.
func (r *Record) Event() event.Event {
	return event.Event{ID: r.ID, Name: r.Name, Time: r.Time, Seq: r.Seq, Envelope: r.Envelope.Envelope, Payload: r.Payload, Level: r.Level}
}
