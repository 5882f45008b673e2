package audit

import (
	"encoding/hex"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// TimeFormat is ISO-8601 with all nine digits, so that such times also sort as text.
const TimeFormat = "2006-01-02T15:04:05.000000000Z07:00"

// auditFields are the payload keys that a record's JSON form repeats at its top level.
var auditFields = map[string]bool{
	"parent_event_id": true, "agent_role": true, "parent_context": true, "skill_id": true, "skill_category": true,
	"inputs": true, "outputs": true, "verdict": true, "reasoning": true, "confidence": true,
	"model_provider": true, "model_name": true, "tokens_in": true, "tokens_out": true, "cost_usd": true,
	"duration_ms": true, "policy_decision": true, "policy_reason": true, "error": true,
}

// Sender returns the service and environment that the record's resource names.
func (e *Envelope) Sender() (service, environment string) {
	gjson.Parse(e.Resource).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case string(semconv.AttrServiceName):
			service = value.Str
		case string(semconv.AttrEnvironment), "deployment.environment":
			environment = value.Str
		}
		return true
	})
	return service, environment
}

// AppendJSON appends the record as `swarmkit logs` prints it and `swarmkit ingest` reads it.
func (r *Record) AppendJSON(b []byte) []byte {
	text := func(key, value string) {
		if value != "" {
			b = event.AppendQuoted(append(append(append(b, `,"`...), key...), `":`...), value)
		}
	}
	e := r.Event()
	b = e.AppendMembers(append(b, '{'))
	b = time.Unix(0, r.Time).UTC().AppendFormat(append(b, `,"timestamp":"`...), TimeFormat)
	b = strconv.AppendInt(append(b, `","position":`...), r.Position, 10)
	text("origin", string(r.Origin))
	if r.Kind != KindEvent {
		text("record_kind", string(r.Kind))
	}
	text("agent_id", r.AgentID)
	service, environment := r.Sender()
	text("service", service)
	text("environment", environment)
	text("audit_level", string(r.Level))
	if r.Span != [8]byte{} {
		text("otel_trace_id", hex.EncodeToString(r.OTelTrace[:]))
		text("span_id", hex.EncodeToString(r.Span[:]))
	}
	if r.ParentSpan != [8]byte{} {
		text("parent_span_id", hex.EncodeToString(r.ParentSpan[:]))
	}
	if r.Name == semconv.SkillInvoked || r.Name == semconv.PolicyEvaluated {
		gjson.Parse(r.Payload).ForEach(func(key, value gjson.Result) bool {
			if auditFields[key.Str] {
				b = append(append(append(append(b, ','), key.Raw...), ':'), value.Raw...)
			}
			return true
		})
	}
	return append(b, '}')
}
