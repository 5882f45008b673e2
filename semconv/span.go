package semconv

import "go.opentelemetry.io/otel/attribute"

// InstrumentationName is the OTel instrumentation scope of swarmkit's spans and log records.
const InstrumentationName = "github.com/swarmkit/swarmkit"

// DeltasOnSpan is how many stream deltas a span carries when the log has them all.
const DeltasOnSpan = 64

// Usage counts a model call's tokens. Cached tokens are part of Input, and reasoning is part of Output.
type Usage struct {
	Input      int64 `json:"input_tokens"`
	Output     int64 `json:"output_tokens"`
	CacheRead  int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens"`
	Reasoning  int64 `json:"reasoning_tokens"`
}

// Add returns the sum of two usages.
func (u Usage) Add(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.Reasoning + v.Reasoning}
}

// Span holds what a scope's span says about itself, so that the SDK and the forwarder name and
// describe it alike. Empty fields are left out.
type Span struct {
	Scope Scope
	// Subject is the agent, model, tool, skill, workflow or turn number that the scope is about.
	Subject       string
	Agent         string
	Conversation  string
	Provider      string
	ResponseModel string
	CallID        string
	Usage         *Usage
	CostUSD       *float64
	Status        Status
	StopReason    string
	Verdict       string
	Decision      string
	ErrorType     string
}

// operation returns the GenAI operation of a scope and the attribute that names its subject.
func (s Scope) operation() (name string, subject attribute.Key) {
	switch s {
	case ScopeRun:
		return "invoke_agent", ""
	case ScopeModel:
		return "chat", AttrRequestModel
	case ScopeTool, ScopeSkill:
		return "execute_tool", AttrToolName
	case ScopeWorkflow:
		return "invoke_workflow", AttrWorkflowName
	default:
		return "", ""
	}
}

// Name returns the span's name, such as "chat gpt-5" or "turn 2".
func (s *Span) Name() string {
	verb, _ := s.Scope.operation()
	switch {
	case s.Scope == ScopeOther && s.Subject != "":
		return s.Subject
	case verb == "" || s.Scope == ScopeSkill:
		verb = string(s.Scope)
	}
	if s.Subject == "" {
		return verb
	}
	return verb + " " + s.Subject
}

// Attributes returns the span's attributes, apart from the envelope.
func (s *Span) Attributes() []attribute.KeyValue {
	attrs := make([]attribute.KeyValue, 0, 12)
	add := func(key attribute.Key, value string) {
		if key != "" && value != "" {
			attrs = append(attrs, key.String(value))
		}
	}
	operation, subject := s.Scope.operation()
	add(AttrScopeKind, string(s.Scope))
	add(AttrOperationName, operation)
	add(subject, s.Subject)
	if operation != "" {
		add(AttrAgentName, s.Agent)
		add(AttrConversationID, s.Conversation)
	}
	add(AttrProviderName, s.Provider)
	add(AttrResponseModel, s.ResponseModel)
	add(AttrToolCallID, s.CallID)
	add(AttrStatus, string(s.Status))
	add(AttrStopReason, s.StopReason)
	add(AttrVerdict, s.Verdict)
	add(AttrDecision, s.Decision)
	add(AttrErrorType, s.ErrorType)
	if u := s.Usage; u != nil {
		attrs = append(attrs, AttrInputTokens.Int64(u.Input), AttrOutputTokens.Int64(u.Output))
		for _, part := range []attribute.KeyValue{
			AttrCacheReadTokens.Int64(u.CacheRead), AttrCacheWriteTokens.Int64(u.CacheWrite), AttrReasoningTokens.Int64(u.Reasoning),
		} {
			if part.Value.AsInt64() > 0 {
				attrs = append(attrs, part)
			}
		}
	}
	if s.CostUSD != nil {
		attrs = append(attrs, AttrCostUSD.Float64(*s.CostUSD))
	}
	return attrs
}
