package swarmkit

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"unicode/utf8"

	"github.com/swarmkit/swarmkit/semconv"
)

// ModelRequest describes one request to a model. A retry is another request.
type ModelRequest struct {
	Provider, Model, APIMode string
	Stream                   bool
	Temperature              *float64
	MaxTokens                int
	// Attempt counts from 1, which is also what 0 means.
	Attempt int
	// Input is the newest message, whole: it is summarised after it has been masked.
	Input string
	// System is only measured.
	System   string
	Messages int
	Tools    []string
}

// ModelReply is what a model answered. Any field may be left out.
type ModelReply struct {
	// Model is the model that answered, as the provider names it.
	Model        string
	Text         string
	ToolCalls    []string
	FinishReason string
	// Usage is nil when the provider reported none.
	Usage *semconv.Usage
	// CostUSD is for a provider that states the cost. Otherwise it is worked out from Usage.
	CostUSD *float64
}

// ModelCall is a request to a model that is under way.
type ModelCall struct {
	scope   *scope
	request ModelRequest
	// compaction is the scope that also reports this call, as compaction.llm.*.
	compaction *scope
	// stream is guarded by the run's lock.
	stream stream
	// refused is the first error in recording a chunk. Later chunks get it without waiting again.
	refused atomic.Pointer[error]
}

// CallModel records the model call that body makes. A streaming body passes each chunk to the call's
// [ModelCall.Text] or [ModelCall.Reasoning]. Usage in a reply that comes with an error still counts.
func CallModel(ctx context.Context, request ModelRequest, body func(context.Context, *ModelCall) (ModelReply, error)) (ModelReply, error) {
	call, err := openModelCall(ctx, request)
	if err != nil {
		return ModelReply{}, err
	}
	return perform(call.scope, func(ctx context.Context) (ModelReply, error) { return body(ctx, call) }, call.finish)
}

// StartModelCall is [CallModel] for a stream that is read elsewhere than where it is started. Make
// the request with the returned context, and call [ModelCall.End]. A call that has not ended when
// the scope around it does is recorded as cancelled.
func StartModelCall(ctx context.Context, request ModelRequest) (context.Context, *ModelCall, error) {
	call, err := openModelCall(ctx, request)
	if err != nil {
		return ctx, nil, err
	}
	s := call.scope
	s.watch(func(cause error) error { return call.End(ModelReply{}, cause) })
	s.update(func() { s.parent.streams = append(s.parent.streams, s) })
	if err := s.recorded(); err != nil {
		return ctx, nil, joinErrors(err, s.abandon(err))
	}
	return s.ctx, call, nil
}

// End ends a call from [StartModelCall], as failed or cancelled if failure is not nil. It returns
// only an error in recording. A second call does nothing.
func (c *ModelCall) End(reply ModelReply, failure error) error {
	s := c.scope
	s.update(func() { s.parent.streams = slices.DeleteFunc(s.parent.streams, func(x *scope) bool { return x == s }) })
	return s.end(withCause(s.ctx, failure), func(e ending) { c.finish(e, reply) })
}

func openModelCall(ctx context.Context, request ModelRequest) (*ModelCall, error) {
	parent, err := nextStep(ctx)
	if err != nil {
		return nil, err
	}
	request.Attempt = max(request.Attempt, 1)
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeModel, Subject: request.Model, Provider: request.Provider}, "", "")
	s.subject = fields().int("attempt", int64(request.Attempt))
	call := &ModelCall{scope: s, request: request}
	settings := func() object {
		return fields().text("model", request.Model).text("model_provider", request.Provider).
			float("temperature", request.Temperature).count("max_tokens", request.MaxTokens)
	}
	if parent.place.Scope == semconv.ScopeCompaction {
		call.compaction = parent
		parent.emit(semconv.CompactionLLMStart, settings().and(s.subject))
	}
	s.emit(semconv.LLMRequestPrepared, fields().count("message_count", request.Messages).
		int("system_chars", chars(request.System)).text("input_preview", request.Input).
		int("tool_count", int64(len(request.Tools))).list("tool_names", request.Tools))
	s.emit(semconv.LLMCallStart, settings().text("api_mode", request.APIMode).bool("stream", request.Stream).
		list("visible_tool_names", request.Tools).int("visible_tool_count", int64(len(request.Tools))))
	return call, nil
}

func (c *ModelCall) finish(e ending, reply ModelReply) {
	s := c.scope
	var st stream
	s.update(func() {
		c.stream.closed = true
		st = c.stream
	})
	var cost *float64
	// A request that was refused outright is not billed, so it does not make a total unknown.
	if e.status != semconv.StatusFailed || reply.Usage != nil || st.deltas > 0 {
		cost = s.spend(c.request.Provider, c.request.Model, reply)
	}
	s.update(func() {
		s.described.ResponseModel, s.described.Usage, s.described.CostUSD = reply.Model, reply.Usage, cost
		if reply.Usage != nil {
			s.parent.turn.tokens = int(reply.Usage.Input + reply.Usage.Output)
		}
	})
	answer := func() object {
		return fields().text("model", c.request.Model).text("response_model", reply.Model).
			text("model_provider", c.request.Provider).int("latency_ms", e.duration).raw("usage", describeValue(reply.Usage))
	}
	last := answer()
	if reply.CostUSD != nil {
		last = last.float("cost_usd", reply.CostUSD)
	}
	if e.err != nil {
		s.emitLast(semconv.LLMCallFailed, last.text("status", string(e.status)).failure(e))
		return
	}

	streamed, length := c.request.Stream || st.deltas > 0, cmp.Or(chars(reply.Text), st.textChars)
	totals := fields().int("delta_count", st.deltas).int("text_chars", st.textChars).int("reasoning_chars", st.reasoningChars)
	if streamed {
		s.emit(semconv.LLMStreamCompleted, slices.Clone(totals))
	}
	reason := cmp.Or(reply.FinishReason, "end_turn")
	if reply.FinishReason == "" && len(reply.ToolCalls) > 0 {
		reason = "tool_use"
	}
	if length == 0 && len(reply.ToolCalls) == 0 {
		s.emit(semconv.LLMOutputEmpty, fields().text("finish_reason", reason))
	} else {
		s.emit(semconv.LLMOutputParsed, fields().int("content_chars", length).int("tool_call_count", int64(len(reply.ToolCalls))))
	}
	s.emitLast(semconv.LLMCallEnd, last.text("finish_reason", reason).
		int("assistant_content_chars", length).text("assistant_content_preview", reply.Text).
		int("assistant_tool_call_count", int64(len(reply.ToolCalls))).list("assistant_tool_call_names", reply.ToolCalls).
		bool("stream", streamed).int("stream_delta_count", st.deltas).
		int("stream_text_chars", st.textChars).int("stream_reasoning_chars", st.reasoningChars))
	if c.compaction != nil {
		c.compaction.emit(semconv.CompactionLLMEnd, answer().and(s.subject).and(totals).text("raw_output_preview", reply.Text))
	}
}

func chars(text string) int64 { return int64(utf8.RuneCountInString(text)) }
