package plugin

import (
	"encoding/hex"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/audit"
)

// Entry is one record, whole in itself. A store must keep every field, and all 64 bits of each number.
type Entry struct {
	// Position counts up without gaps, and makes a good key.
	Position int64     `json:"position"`
	RunID    string    `json:"run_id"`
	ID       uuid.UUID `json:"event_id"`
	Name     string    `json:"name"`
	// Time and Received are the producer's time and the commit's, in nanoseconds.
	Time     int64 `json:"time_ns"`
	Received int64 `json:"received_ns"`
	Seq      int64 `json:"seq"`
	// Payload, Envelope and Resource are redacted JSON objects. Their exact bytes are hashed.
	Payload  string `json:"payload"`
	Envelope string `json:"envelope"`
	Resource string `json:"resource"`
	Salt     string `json:"salt"`
	// Group is the position of the first entry of the commit that has this envelope.
	Group int64 `json:"group"`
	// Log is the log's id.
	Log string `json:"log"`
	// Before holds the hashes that stand for earlier records, on the first entry of a log that
	// was pruned before it was restored here.
	Before string `json:"before,omitempty"`
}

func entryOf(r *audit.Record, log string) Entry {
	return Entry{
		Position: r.Position, RunID: r.RunID, ID: r.ID, Name: r.Name, Time: r.Time, Received: r.Received, Seq: r.Seq,
		Payload: r.Payload, Envelope: r.Text, Resource: r.Resource, Salt: hex.EncodeToString(r.Salt[:]), Group: r.First, Log: log,
	}
}

func (e *Entry) envelope() *audit.Envelope {
	envelope := &audit.Envelope{Text: e.Envelope, Resource: e.Resource, Received: e.Received, First: e.Group}
	salt, _ := hex.DecodeString(e.Salt) // damage is for the verifier to report
	copy(envelope.Salt[:], salt)
	envelope.ParseText()
	envelope.Key = audit.KeyOf(envelope.RunID)
	return envelope
}
