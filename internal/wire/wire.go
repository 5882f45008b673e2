// Package wire holds the form that an event has in OTLP, for those who write it and read it.
package wire

import (
	"encoding/hex"

	"github.com/google/uuid"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
	"github.com/swarmkit/swarmkit/semconv"
)

// PutEvent fills a log record with an event.
func PutEvent(record plog.LogRecord, e *event.Event) {
	record.SetEventName(e.Name)
	record.SetTimestamp(pcommon.Timestamp(e.Time))
	attributes, values := record.Attributes(), e.Values()
	attributes.EnsureCapacity(len(values) + 2)
	for i, value := range values {
		if *value != "" {
			attributes.PutStr(string(event.Fields[i].Attribute), *value)
		}
	}
	if e.ID != uuid.Nil {
		attributes.PutStr(string(semconv.AttrEventID), e.ID.String())
	}
	if e.Seq != event.NoSeq {
		attributes.PutInt(string(semconv.AttrEventSeq), e.Seq)
	}
	if e.Level != "" {
		attributes.PutStr(string(semconv.AttrAuditLevel), string(e.Level))
	}
	attributes.PutStr(string(semconv.AttrEventPayload), e.Payload)
}

// ParseID returns the UUID of an event id: itself if it is one, else its hash. Empty text gives uuid.Nil.
func ParseID(text string) uuid.UUID {
	if text == "" {
		return uuid.Nil
	}
	// Parse takes any two characters around a UUID for braces.
	if id, err := uuid.Parse(text); err == nil && (len(text) != 38 || text[0] == '{' && text[37] == '}') {
		return id
	}
	return event.HashID([]byte(text))
}

// ParseSpanID returns the span id that 16 hex digits stand for, or zero.
func ParseSpanID(text string) (id [8]byte) {
	if len(text) == 2*len(id) {
		if _, err := hex.Decode(id[:], []byte(text)); err != nil {
			return [8]byte{}
		}
	}
	return id
}

// FieldByKey returns the envelope's field for a key of the contract, or nil.
// It is [event.Fields] as a switch, which is several times faster than a map.
func FieldByKey(e *event.Envelope, key string) *string {
	switch key {
	case "run_id":
		return &e.RunID
	case "agent_id":
		return &e.AgentID
	case "request_id":
		return &e.RequestID
	case "trace_id":
		return &e.TraceID
	case "session_id":
		return &e.SessionID
	case "parent_agent_id":
		return &e.ParentAgentID
	case "run_kind":
		return &e.RunKind
	case "execution_mode":
		return &e.ExecutionMode
	case "phase":
		return &e.Phase
	case "scope_id":
		return &e.ScopeID
	case "parent_run_id":
		return &e.ParentRunID
	}
	return nil
}

// FieldByAttribute is [FieldByKey] for an attribute's key.
func FieldByAttribute(e *event.Envelope, key string) *string {
	switch key {
	case string(semconv.AttrRunID):
		return &e.RunID
	case string(semconv.AttrAgentID):
		return &e.AgentID
	case string(semconv.AttrRequestID):
		return &e.RequestID
	case string(semconv.AttrTraceID):
		return &e.TraceID
	case string(semconv.AttrSessionID):
		return &e.SessionID
	case string(semconv.AttrParentAgentID):
		return &e.ParentAgentID
	case string(semconv.AttrRunKind):
		return &e.RunKind
	case string(semconv.AttrExecutionMode):
		return &e.ExecutionMode
	case string(semconv.AttrPhase):
		return &e.Phase
	case string(semconv.AttrScopeID):
		return &e.ScopeID
	case string(semconv.AttrParentRunID):
		return &e.ParentRunID
	}
	return nil
}

// IDText returns a JSON value as the text of an id: a number as it is written, and null as "".
func IDText(value string) string {
	if value == "null" {
		return ""
	} else if rawjson.At(value, 0) == '"' {
		return rawjson.Unquote(value)
	}
	return value
}

// SplitPayload reads the contract's payload object at s[i]. It fills the envelope's empty fields
// from it, appends each other member to rest after a comma, and returns the object's end.
func SplitPayload(s string, i int, envelope *event.Envelope, rest []byte) (_ []byte, end int, err error) {
	for i = rawjson.Space(s, i+1); rawjson.At(s, i) != '}'; {
		key, start, err := rawjson.Key(s, i)
		if err != nil {
			return rest, 0, err
		}
		if end, err = rawjson.Skip(s, start, 1); err != nil {
			return rest, 0, err
		}
		field := FieldByKey(envelope, key[1:len(key)-1])
		if field != nil && *field == "" {
			*field = IDText(s[start:end])
		} else if field == nil || field == &envelope.RunID && *field != IDText(s[start:end]) { // it is about another run
			rest = AppendMember(rest, key, s[start:end])
		}
		if i, err = rawjson.Next(s, end, '}'); err != nil {
			return rest, 0, err
		}
	}
	return rest, i + 1, nil
}

// AppendMember appends a comma, a quoted key and its value.
func AppendMember(members []byte, key, value string) []byte {
	return append(append(append(append(members, ','), key...), ':'), value...)
}

// Object returns the JSON object of members that [AppendMember] has written.
func Object(members []byte) string {
	if len(members) == 0 {
		return "{}"
	}
	return "{" + string(members[1:]) + "}"
}
