package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/internal/wire"
	"github.com/swarmkit/swarmkit/semconv"
)

// reader folds stream events into a turn. The SDK's accumulator copies the whole text on each delta.
type reader struct {
	wire.Answer
	blocks  []*block
	stopped bool
}

type block struct {
	index     int64
	kind      string
	text      strings.Builder
	signature string // or the data of redacted thinking
	call      wire.ToolCall
}

func (r *reader) read(event sdk.MessageStreamEventUnion) {
	switch event.Type {
	case "message_start":
		r.Model = cmp.Or(event.Message.Model, r.Model)
		if u := event.Message.Usage; u.JSON.InputTokens.Valid() {
			r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens, u.OutputTokensDetails.ThinkingTokens)
		}
	case "content_block_start":
		start := event.ContentBlock
		b := &block{index: event.Index, kind: start.Type, signature: cmp.Or(start.Signature, start.Data), call: wire.ToolCall{ID: start.ID, Name: start.Name}}
		r.blocks = append(r.blocks, b)
		if b.kind == "tool_use" {
			r.Calls = append(r.Calls, &b.call)
		}
		r.write(b, start.Text, start.Thinking)
	case "content_block_delta":
		for _, b := range slices.Backward(r.blocks) {
			if b.index == event.Index {
				r.write(b, event.Delta.Text, event.Delta.Thinking)
				b.call.Arguments.WriteString(event.Delta.PartialJSON)
				b.signature = cmp.Or(event.Delta.Signature, b.signature)
				break
			}
		}
	case "message_delta":
		r.Finish = cmp.Or(finish(event.Delta.StopReason), r.Finish)
		if u := event.Usage; u.JSON.OutputTokens.Valid() {
			r.count(u.InputTokens, u.CacheReadInputTokens, u.CacheCreationInputTokens, u.OutputTokens, u.OutputTokensDetails.ThinkingTokens)
		}
	case "message_stop":
		r.stopped = r.Finish != ""
	}
}

func (r *reader) write(b *block, text, thinking string) {
	b.text.WriteString(text + thinking)
	r.Add(model.Text, text)
	r.Add(model.Reasoning, thinking)
}

// count takes running totals, of which an event may leave some out. The API counts cached input
// apart from fresh input; we count it as a part.
func (r *reader) count(fresh, cacheRead, cacheWrite, output, thinking int64) {
	u := cmp.Or(r.Usage, &semconv.Usage{})
	fresh = cmp.Or(fresh, u.Input-u.CacheRead-u.CacheWrite)
	u.CacheRead, u.CacheWrite = cmp.Or(cacheRead, u.CacheRead), cmp.Or(cacheWrite, u.CacheWrite)
	u.Input, u.Output, u.Reasoning = fresh+u.CacheRead+u.CacheWrite, output, cmp.Or(thinking, u.Reasoning)
	r.Usage = u
}

func finish(reason sdk.StopReason) model.Finish {
	switch reason {
	case sdk.StopReasonStopSequence:
		return model.EndTurn
	case sdk.StopReasonModelContextWindowExceeded:
		return model.MaxTokens
	default:
		return model.Finish(reason)
	}
}

func (r *reader) response() model.Response {
	response := r.Response()
	var content []sdk.ContentBlockParamUnion
	signed := false
	for _, b := range r.blocks {
		switch {
		case b.kind == "thinking" && b.signature != "":
			content, signed = append(content, sdk.NewThinkingBlock(b.signature, b.text.String())), true
		case b.kind == "redacted_thinking":
			content, signed = append(content, sdk.NewRedactedThinkingBlock(b.signature)), true
		case b.kind == "text" && !blank(b.text.String()):
			content = append(content, sdk.NewTextBlock(b.text.String()))
		case b.kind == "tool_use" && slices.ContainsFunc(response.ToolCalls, func(c model.ToolCall) bool { return c.ID == b.call.ID }):
			content = append(content, sdk.NewToolUseBlock(b.call.ID, wire.Arguments(b.call.Arguments.String()), b.call.Name))
		}
	}
	// A turn of reasoning alone cannot be sent back.
	if signed && (len(response.ToolCalls) > 0 || !blank(response.Text)) {
		response.Signed, _ = json.Marshal(sdk.NewAssistantMessage(content...)) // Only strings and checked JSON.
	}
	return response
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
