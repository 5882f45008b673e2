package intake

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
	"github.com/swarmkit/swarmkit/semconv"
)

// unnamed is the name of a log record that names its run but no event.
const unnamed = "log"

// draft is an event as it was on the wire, not yet redacted.
type draft struct {
	event.Event
	trace        [16]byte
	span, parent [8]byte
	// extras are the attributes that the wire form does not define.
	extras []wire.Attribute
	err    error
}

func text(value pcommon.Value) string {
	if s := value.Str(); s != "" {
		return s
	}
	return value.AsString()
}

// readShared reads an attribute that a span can state for all its events.
func (d *draft) readShared(key string, value pcommon.Value) bool {
	switch field := wire.FieldByAttribute(&d.Envelope, key); {
	case field != nil:
		*field = text(value)
	case key == string(semconv.AttrAuditLevel):
		d.Level = event.Level(value.Str())
	case key == string(semconv.AttrParentSpanID):
		d.parent = wire.ParseSpanID(value.Str())
	default:
		return false
	}
	return true
}

func (d *draft) read(attributes pcommon.Map) {
	for key, value := range attributes.All() {
		switch {
		case d.readShared(key, value):
		case key == string(semconv.AttrEventPayload):
			if d.Payload = value.Str(); d.Payload == "" && value.Type() != pcommon.ValueTypeStr {
				d.Payload = string(wire.AppendValue(nil, value))
			}
		case key == string(semconv.AttrEventID):
			d.ID = wire.ParseID(text(value))
		case key == string(semconv.AttrEventSeq):
			d.readSeq(value)
		case key == "event.name": // where SDKs put the name before log records had a field for it
			d.Name = cmp.Or(d.Name, value.Str())
		default:
			d.extras = append(d.extras, wire.Attribute{Key: key, Value: value})
		}
	}
}

func (d *draft) readSeq(value pcommon.Value) {
	switch kind := value.Type(); {
	case kind == pcommon.ValueTypeInt:
		d.Seq = value.Int()
	case kind == pcommon.ValueTypeDouble && value.Double() == math.Trunc(value.Double()) && math.Abs(value.Double()) <= 1<<53:
		d.Seq = int64(value.Double())
	case kind != pcommon.ValueTypeEmpty:
		seq, err := strconv.ParseInt(value.Str(), 10, 64)
		if err != nil {
			seq, d.err = event.NoSeq, errors.New(string(semconv.AttrEventSeq)+" is not an integer")
		}
		d.Seq = seq
	}
}

func (d *draft) readBody(body pcommon.Value) {
	switch kind := body.Type(); {
	case kind == pcommon.ValueTypeMap && d.Payload == "":
		d.Payload = string(wire.AppendMap(nil, body.Map()))
	case kind == pcommon.ValueTypeEmpty, kind == pcommon.ValueTypeStr && (body.Str() == "" || body.Str() == d.Name):
	default:
		d.extras = append(d.extras, wire.Attribute{Key: "body", Value: body})
	}
}

// settle moves the extras into the payload, and an envelope that was sent in the payload out of it.
// A broken payload is left for the redactor to refuse.
func (d *draft) settle() {
	if d.Name == "" {
		d.Name = unnamed
	}
	if d.Time < 0 {
		d.Time, d.err = 0, errors.New("the time is past the year 2262")
	}
	if len(d.extras) == 0 && !holdsEnvelope(d.Payload) || len(d.Payload) > event.MaxBytes {
		return
	}
	payload := cmp.Or(strings.TrimSpace(d.Payload), "{}")
	if payload[0] != '{' {
		return
	}
	members, end, err := wire.SplitPayload(payload, 0, &d.Envelope, nil)
	if err != nil || end < len(payload) {
		return
	}
	taken := map[string]bool{}
	for key := range rawjson.Items(payload) {
		taken[rawjson.Unquote(key)] = true
	}
	wire.Sort(d.extras)
	for _, extra := range slices.CompactFunc(d.extras, func(a, b wire.Attribute) bool { return a.Key == b.Key }) {
		if taken[extra.Key] || wire.FieldByKey(&d.Envelope, extra.Key) != nil {
			extra.Key = "attribute." + extra.Key
		}
		members = wire.AppendValue(append(event.AppendQuoted(append(members, ','), extra.Key), ':'), extra.Value)
	}
	d.Payload = wire.Object(members)
}

// holdsEnvelope first looks for a rarer letter than the quote, which is several times faster.
func holdsEnvelope(payload string) bool {
	return strings.Contains(payload, `gent_id"`) && strings.Contains(payload, `"agent_id"`)
}
