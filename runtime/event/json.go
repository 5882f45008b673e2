package event

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// AppendQuoted appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the error only reports that replacement
	return b
}

// AppendMembers appends the event's members in the contract's form, without the braces around
// them: name, ts, seq, run_id, payload (with the envelope) and event_id.
func (e *Event) AppendMembers(b []byte) []byte {
	b = AppendQuoted(append(b, `"name":`...), e.Name)
	b = strconv.AppendInt(append(b, `,"ts":`...), e.Time/1e6, 10)
	if b = append(b, `,"seq":`...); e.Seq == NoSeq {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendInt(b, e.Seq, 10)
	}
	b = AppendQuoted(append(b, `,"run_id":`...), e.RunID)
	b = e.AppendFullPayload(append(b, `,"payload":`...))
	return append(append(append(b, `,"event_id":"`...), e.ID.String()...), '"')
}

// AppendFullPayload appends the payload with the envelope in it, as the contract has it.
func (e *Event) AppendFullPayload(b []byte) []byte {
	if e.Envelope == (Envelope{RunID: e.RunID}) {
		return append(b, e.Payload...)
	}
	separator := byte('{')
	for i, value := range e.Values() {
		if value == &e.RunID || *value == "" && !Fields[i].Required {
			continue
		}
		b = append(append(append(b, separator, '"'), Fields[i].Key...), '"', ':')
		if separator = ','; *value == "" {
			b = append(b, "null"...)
		} else {
			b = AppendQuoted(b, *value)
		}
	}
	if len(e.Payload) <= len("{}") {
		return append(b, '}')
	}
	return append(append(b, ','), e.Payload[1:]...)
}

// MarshalJSON returns the event in the contract's form.
func (e Event) MarshalJSON() ([]byte, error) {
	return append(e.AppendMembers([]byte{'{'}), '}'), nil
}
