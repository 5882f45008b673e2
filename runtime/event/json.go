package event

import (
	"encoding/hex"
	"encoding/json/jsontext"
	"strconv"
)

// AppendQuoted appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, s) // the error only reports that replacement
	return b
}

// AppendMembers appends the event's members in the contract's form, without the braces around
// them: name, ts, seq, run_id, payload (with the envelope) and event_id.
func (e *Event) AppendMembers(b []byte) []byte { return e.AppendMembersWith(b, e.AppendOpening) }

// AppendMembersWith is [Event.AppendMembers] for a caller that has kept what
// [Envelope.AppendOpening] appends, since many events share an envelope.
func (e *Event) AppendMembersWith(b []byte, opening func([]byte) []byte) []byte {
	b = AppendQuoted(append(b, `"name":`...), e.Name)
	b = strconv.AppendInt(append(b, `,"ts":`...), e.Time/1e6, 10)
	if b = append(b, `,"seq":`...); e.Seq == NoSeq {
		b = append(b, "null"...)
	} else {
		b = strconv.AppendInt(b, e.Seq, 10)
	}
	b = append(e.closePayload(opening(b)), `,"event_id":"`...)
	for _, group := range [...][]byte{e.ID[:4], e.ID[4:6], e.ID[6:8], e.ID[8:10]} {
		b = append(hex.AppendEncode(b, group), '-')
	}
	return append(hex.AppendEncode(b, e.ID[10:]), '"')
}

// AppendOpening appends the part of an event's members that depends on the envelope alone.
func (e *Envelope) AppendOpening(b []byte) []byte {
	b = AppendQuoted(append(b, `,"run_id":`...), e.RunID)
	return e.openPayload(append(b, `,"payload":`...))
}

// AppendFullPayload appends the payload with the envelope in it, as the contract has it.
func (e *Event) AppendFullPayload(b []byte) []byte { return e.closePayload(e.openPayload(b)) }

func (e *Envelope) isBare() bool { return *e == Envelope{RunID: e.RunID} }

func (e *Envelope) openPayload(b []byte) []byte {
	if e.isBare() {
		return b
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
	return b
}

func (e *Event) closePayload(b []byte) []byte {
	switch {
	case e.isBare():
		return append(b, e.Payload...)
	case len(e.Payload) <= len("{}"):
		return append(b, '}')
	}
	return append(append(b, ','), e.Payload[1:]...)
}

// MarshalJSON returns the event in the contract's form.
func (e Event) MarshalJSON() ([]byte, error) {
	return append(e.AppendMembers([]byte{'{'}), '}'), nil
}
