// Package event defines the event that the SDK emits and the audit log stores.
package event

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strings"

	"github.com/google/uuid"
)

// Limits on what a sender may send. Input past them is refused.
const (
	MaxBytes        = 8 << 20
	MaxRequestBytes = 64 << 20
	MaxDepth        = 200
)

// NoSeq is the Seq of an event that has none.
const NoSeq = math.MinInt64

// Event is one thing that happened in a run.
type Event struct {
	ID   uuid.UUID
	Name string
	// Time is in nanoseconds since the Unix epoch.
	Time int64
	Seq  int64
	Envelope
	// Payload is a JSON object: the contract's payload without the envelope.
	Payload string
	// Level is the redaction level that has been applied, if any.
	Level Level
}

// Level is a workspace's audit.level.
type Level string

// The levels, from least to most kept.
const (
	Minimal  Level = "minimal"
	Standard Level = "standard"
	Detailed Level = "detailed"
)

// DerivedID returns the id of an event that came without one, so that a copy is recognised.
// The payload, which must be masked by now, counts only when there is no seq.
func (e *Event) DerivedID() uuid.UUID {
	b := make([]byte, 0, 160)
	b = binary.BigEndian.AppendUint64(b, uint64(e.Seq))
	b = binary.BigEndian.AppendUint64(b, uint64(e.Time))
	parts := []string{e.RunID, e.Name}
	if e.Seq == NoSeq {
		// Flat audit records of two agents can be alike in all but the envelope.
		parts = append(parts, e.AgentID, e.ScopeID, e.Payload)
	}
	for _, part := range parts {
		b = append(binary.AppendUvarint(b, uint64(len(part))), part...)
	}
	return HashID(b)
}

// HashID returns the version 8 UUID that stands for content.
func HashID(content []byte) uuid.UUID {
	sum := sha256.Sum256(content)
	id := uuid.UUID(sum[:16])
	id[6] = id[6]&0x0f | 0x80
	id[8] = id[8]&0x3f | 0x80
	return id
}

// OTelTraceID returns the OTel trace id of a trace_id: itself if it is a UUID or 32 hex digits,
// else its hash.
func OTelTraceID(traceID string) (id [16]byte) {
	digits := traceID
	if len(digits) == 36 {
		digits = strings.ReplaceAll(digits, "-", "")
	}
	if len(digits) == 32 {
		if _, err := hex.Decode(id[:], []byte(digits)); err == nil && id != [16]byte{} {
			return id
		}
	}
	sum := sha256.Sum256([]byte(traceID))
	return [16]byte(sum[:16])
}
