package event

import (
	"go.opentelemetry.io/otel/attribute"

	"github.com/swarmkit/swarmkit/semconv"
)

// Envelope says where an event happened. An empty field is the contract's null.
type Envelope struct {
	RunID         string
	AgentID       string
	RequestID     string
	TraceID       string
	SessionID     string
	ParentAgentID string
	RunKind       string
	ExecutionMode string
	Phase         string
	ScopeID       string
	ParentRunID   string
}

// Field names one envelope field in JSON and on the wire.
type Field struct {
	Key       string
	Attribute attribute.Key
	// Required marks the keys that the contract wants in every payload.
	Required bool
}

// Fields lists the envelope's fields in the order of [Envelope.Values].
var Fields = [...]Field{
	{"run_id", semconv.AttrRunID, false},
	{"agent_id", semconv.AttrAgentID, true},
	{"request_id", semconv.AttrRequestID, true},
	{"trace_id", semconv.AttrTraceID, true},
	{"session_id", semconv.AttrSessionID, true},
	{"parent_agent_id", semconv.AttrParentAgentID, true},
	{"run_kind", semconv.AttrRunKind, true},
	{"execution_mode", semconv.AttrExecutionMode, true},
	{"phase", semconv.AttrPhase, true},
	{"scope_id", semconv.AttrScopeID, false},
	{"parent_run_id", semconv.AttrParentRunID, false},
}

// Values points at the envelope's fields in the order of [Fields].
func (e *Envelope) Values() [len(Fields)]*string {
	return [...]*string{
		&e.RunID, &e.AgentID, &e.RequestID, &e.TraceID, &e.SessionID, &e.ParentAgentID,
		&e.RunKind, &e.ExecutionMode, &e.Phase, &e.ScopeID, &e.ParentRunID,
	}
}
