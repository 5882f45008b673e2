package contract

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
	"github.com/swarmkit/swarmkit/semconv"
)

// item is one object of the input. Its strings are JSON values as they were written.
type item struct {
	envelope                     event.Envelope
	name, ts, timestamp, seq, id string
	service, environment         string
	trace, span, parentSpan      string
	recordKind                   string
	// payload is set only if it is not an object.
	payload                 string
	hasPayload, hasPosition bool
	// members are the payload's and others are the top level's own, as wire.AppendMember writes them.
	members, others []byte
}

// parse reads the object at the start of s and returns its end.
func (it *item) parse(s string) (int, error) {
	*it = item{members: it.members[:0], others: it.others[:0]}
	i := rawjson.Space(s, 1)
	for rawjson.At(s, i) != '}' {
		quoted, start, err := rawjson.Key(s, i)
		if err != nil {
			return 0, err
		}
		var end int
		if key := rawjson.Unquote(quoted); key == "payload" && rawjson.At(s, start) == '{' {
			it.hasPayload = true
			it.members, end, err = wire.SplitPayload(s, start, &it.envelope, it.members)
		} else if end, err = rawjson.Skip(s, start, 1); err == nil {
			it.set(key, quoted, s[start:end])
		}
		if err == nil {
			i, err = rawjson.Next(s, end, '}')
		}
		if err != nil {
			return 0, err
		}
	}
	return i + 1, nil
}

func (it *item) set(key, quoted, value string) {
	var into *string
	switch key {
	case "name":
		into = &it.name
	case "ts":
		into = &it.ts
	case "timestamp":
		into = &it.timestamp
	case "seq":
		into = &it.seq
	case "event_id":
		into = &it.id
	case "payload":
		into = &it.payload
	case "service":
		into = &it.service
	case "environment":
		into = &it.environment
	case "record_kind":
		into = &it.recordKind
	case "otel_trace_id":
		into = &it.trace
	case "span_id":
		into = &it.span
	case "parent_span_id":
		into = &it.parentSpan
	default:
		field := wire.FieldByKey(&it.envelope, key)
		if field == nil {
			it.hasPosition = it.hasPosition || key == "position"
			it.others = wire.AppendMember(it.others, quoted, value)
		} else if id := wire.IDText(value); *field == "" {
			*field = id
		} else if key == "run_id" && id != "" && id != *field { // the payload came first, and is about another run
			it.members = wire.AppendMember(it.members, quoted, string(event.AppendQuoted(nil, *field)))
			*field = id
		}
		return
	}
	if value != "null" {
		*into = value
	}
}

// event checks the item and returns it as an event.
func (it *item) event() (e event.Event, err error) {
	if err := it.settlePayload(); err != nil {
		return e, err
	}
	e = event.Event{ID: wire.ParseID(wire.IDText(it.id)), Name: rawjson.Unquote(it.name), Envelope: it.envelope, Payload: wire.Object(it.members)}
	if it.name == "" {
		e.Name = nameOfRecord(e.Payload, it.hasPayload)
	}
	e.RunID = cmp.Or(e.RunID, e.RequestID)
	switch {
	case e.Name == "" && rawjson.At(rawjson.Member(e.Payload, "events"), 0) == '[':
		return e, errors.New(`send the list under "events" by itself, without the object around it`)
	case e.Name == "":
		return e, errors.New("name is missing, empty or not a string")
	case e.RunID == "":
		return e, errors.New("run_id is missing")
	case len(e.Payload) > event.MaxBytes:
		return e, redact.ErrTooLarge
	}
	if e.Time, err = it.time(); err != nil {
		return e, err
	}
	if e.Seq = event.NoSeq; it.seq != "" {
		if e.Seq, err = strconv.ParseInt(strings.TrimSuffix(wire.IDText(it.seq), ".0"), 10, 64); err != nil {
			return e, errors.New("seq is not a 64-bit integer")
		}
	}
	return e, nil
}

// settlePayload completes it.members.
func (it *item) settlePayload() (err error) {
	if it.payload != "" { // a database export has it as JSON text
		text, end := strings.TrimSpace(rawjson.Unquote(it.payload)), 0
		if rawjson.At(text, 0) != '{' {
			return redact.ErrNotObject
		}
		if it.members, end, err = wire.SplitPayload(text, 0, &it.envelope, it.members); err != nil || end < len(text) {
			return redact.ErrNotObject
		}
		it.hasPayload = true
	}
	switch {
	case len(it.others) == 0:
	case it.hasPayload && it.hasPosition: // the log's own output, whose other members are derived
	case len(it.members) == 0:
		it.members = append(it.members, it.others...)
	default:
		taken := map[string]bool{}
		for key := range rawjson.Items(wire.Object(it.members)) {
			taken[key] = true
		}
		for key, value := range rawjson.Items(wire.Object(it.others)) {
			if !taken[key] {
				it.members = wire.AppendMember(it.members, key, value)
			}
		}
	}
	return nil
}

// nameOfRecord names a record that has no name: by another key for it, or, if it is one of the flat
// audit records, by the fields that only its kind has.
func nameOfRecord(payload string, nested bool) string {
	has := func(key string) bool { value := rawjson.Member(payload, key); return value != "" && value != "null" }
	for _, key := range []string{"event_name", "event_type", "event"} {
		if name := rawjson.Unquote(rawjson.Member(payload, key)); name != "" {
			return name
		}
	}
	for _, key := range []string{"kind", "type"} {
		if name := rawjson.Unquote(rawjson.Member(payload, key)); semconv.Lookup(name) != nil {
			return name
		}
	}
	switch {
	case nested:
	case has("review_queue_id") && (has("decision") || has("by_user")):
		return semconv.HITLResolved
	case has("review_queue_id"):
		return semconv.HITLRequested
	case has("skill_id"):
		return semconv.SkillInvoked
	case has("status") && (has("duration_ms") || rawjson.Member(payload, "total_cost_usd") != ""):
		return semconv.RunEnded
	case has("topology_id") || has("trigger_source"):
		return semconv.RunStarted
	}
	return ""
}

// sender is the resource of an event.
type sender struct{ service, environment string }

func (s sender) put(resource pcommon.Map) {
	if s.service != "" {
		resource.PutStr(string(semconv.AttrServiceName), s.service)
	}
	if s.environment != "" {
		resource.PutStr(string(semconv.AttrEnvironment), s.environment)
	}
}

// addEvent adds the item that was just parsed to the batch.
func (r *reader) addEvent() error {
	it := &r.item
	from := sender{cmp.Or(wire.IDText(it.service), r.options.Service), cmp.Or(wire.IDText(it.environment), r.options.Environment)}
	if kind, ok := it.foreignKind(); ok {
		return r.addForeign(kind, from)
	}
	e, err := it.event()
	if err != nil {
		return err
	}
	if !r.hasRecords || from != r.sender {
		resourceLogs := r.batch.Logs.ResourceLogs().AppendEmpty()
		from.put(resourceLogs.Resource().Attributes())
		r.records, r.sender, r.hasRecords = resourceLogs.ScopeLogs().AppendEmpty().LogRecords(), from, true
	}
	record := r.records.AppendEmpty()
	wire.PutEvent(record, &e)
	if it.trace != "" {
		record.SetTraceID(event.OTelTraceID(wire.IDText(it.trace)))
	}
	if it.span != "" {
		record.SetSpanID(wire.ParseSpanID(wire.IDText(it.span)))
	}
	if it.parentSpan != "" {
		record.Attributes().PutStr(string(semconv.AttrParentSpanID), wire.IDText(it.parentSpan))
	}
	return nil
}
