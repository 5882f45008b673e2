package scope

import (
	"cmp"

	"github.com/swarmkit/swarmkit/semconv"
)

// toolCalls is the calls of one turn that share a scope id. The id is the model's, which may
// use it twice.
type toolCalls struct {
	spans []*Span
	// unfinished and unappended are the first spans that still expect such events.
	unfinished, unappended int
	current                *Span
}

func (b *builder) placeTool(s *Step) *Span {
	calls := b.tools[s.ScopeID]
	if calls == nil {
		if b.tools == nil {
			b.tools = map[string]*toolCalls{}
		}
		calls = &toolCalls{}
		b.tools[s.ScopeID] = calls
	}
	span := calls.expecting(s)
	if span == nil {
		span = b.begin(semconv.ScopeTool, s)
		calls.spans = append(calls.spans, span)
	}
	calls.current = span
	return span
}

// expecting returns the call that the step continues, or nil if it starts one.
func (c *toolCalls) expecting(s *Step) *Span {
	switch s.Name {
	case semconv.ToolCallDetected:
		return nil
	case semconv.ToolResultAppended:
		for c.unappended < len(c.spans)-1 && c.spans[c.unappended].appended {
			c.unappended++
		}
		if c.unappended < len(c.spans) {
			return c.spans[c.unappended]
		}
		return nil
	}
	for c.unfinished < len(c.spans) && c.spans[c.unfinished].Closed {
		c.unfinished++
	}
	var waiting *Span
	for _, span := range c.spans[c.unfinished:min(len(c.spans), c.unfinished+nearby)] {
		other := s.Subject != "" && span.Subject != "" && s.Subject != span.Subject ||
			s.CallID != "" && span.CallID != "" && s.CallID != span.CallID
		switch {
		case span.Closed || other || len(c.spans) > 1 && span.Has(s.Name):
		case span.begun:
			return span
		case waiting == nil:
			waiting = span
		}
	}
	if waiting == nil && s.Name != semconv.ToolPreflightStart && s.Name != semconv.ToolCallStart &&
		c.current != nil && !c.current.Has(s.Name) {
		return c.current // it trails the call's end
	}
	return waiting
}

func (b *builder) applyTool(call *Span, s *Step) {
	call.Subject, call.CallID = cmp.Or(call.Subject, s.Subject), cmp.Or(call.CallID, s.CallID)
	switch s.Name {
	case semconv.ToolCallDetected:
		call.opened = true
		return
	case semconv.ToolResultAppended:
		call.appended = true
		if call.Closed {
			b.trailing = append(b.trailing, call)
		} else if !call.begun {
			call.ErrorType, call.Message = "not_dispatched", "answered without being run, as a call with malformed arguments is"
			b.close(call, semconv.StatusFailed, call.Start)
		}
		b.close(call, semconv.StatusCompleted, s.Time)
		return
	}
	if !call.begun && !call.OnWire {
		call.Start = s.Time // all of a turn's calls are detected first, and then wait their turn
	}
	call.begun = true
	switch s.Name {
	case semconv.ToolPreflightEnd:
		if call.Decision = s.Decision; s.Decision == semconv.DecisionDeny {
			b.refuse(call, s)
		}
	case semconv.ToolApprovalRequired:
		b.request(call, s)
	case semconv.ToolApprovalResolved:
		b.resolveToolApproval(call, s)
		if call.Decision = s.Decision; s.Decision == semconv.DecisionRejected {
			b.refuse(call, s)
		}
	case semconv.ToolExecutionStart:
		b.resolveToolApproval(call, s)
	case semconv.ToolCallFailed:
		call.ErrorType, call.Message = s.ErrorType, s.Message
		if call.Status != semconv.StatusDenied {
			call.Status = s.failure()
		}
	case semconv.ToolCallEnd:
		b.resolveToolApproval(call, s)
		b.end(call, s)
	}
}

// refuse marks a call as denied. An inferred span gets no end after that, so it closes here.
func (b *builder) refuse(call *Span, s *Step) {
	if call.Status = semconv.StatusDenied; !call.OnWire {
		b.close(call, semconv.StatusDenied, s.Time)
	}
}

// endTools closes the calls that a turn leaves open, and lets all of them settle.
func (b *builder) endTools(turn *Span, time int64) {
	for _, calls := range b.tools {
		for _, call := range calls.spans {
			if call.Parent == turn && !call.OnWire {
				b.close(call, semconv.StatusIncomplete, time)
				b.trailing = append(b.trailing, call)
			}
		}
	}
}
