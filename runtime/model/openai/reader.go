package openai

import (
	"cmp"
	"crypto/rand"

	sdk "github.com/openai/openai-go/v4"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/internal/wire"
	"github.com/swarmkit/swarmkit/semconv"
)

var finishes = map[string]model.Finish{
	"stop": model.EndTurn, "tool_calls": model.ToolUse, "length": model.MaxTokens, "content_filter": model.Refusal,
}

// reader folds chunks into a turn. The SDK's accumulator adds usage up, which overcounts on servers
// that repeat running totals.
type reader struct {
	wire.Answer
	open    map[int64]*wire.ToolCall
	refused bool
}

func (r *reader) read(chunk sdk.ChatCompletionChunk) {
	r.Model = cmp.Or(chunk.Model, r.Model)
	// All zeros is how some servers say that they did not count.
	if u := chunk.Usage; u.PromptTokens > 0 || u.CompletionTokens > 0 {
		r.Usage = &semconv.Usage{
			Input: u.PromptTokens,
			// Some servers leave reasoning out of the completion, but not out of the total.
			Output:     max(u.CompletionTokens, u.TotalTokens-u.PromptTokens),
			CacheRead:  u.PromptTokensDetails.CachedTokens,
			CacheWrite: u.PromptTokensDetails.CacheWriteTokens,
			Reasoning:  u.CompletionTokensDetails.ReasoningTokens,
		}
	}
	for _, choice := range chunk.Choices {
		delta := choice.Delta
		// OpenAI streams no reasoning; other servers use one of two names for it.
		r.Add(model.Reasoning, cmp.Or(gjson.Get(delta.RawJSON(), "reasoning").Str, gjson.Get(delta.RawJSON(), "reasoning_content").Str))
		r.Add(model.Text, delta.Content+delta.Refusal)
		r.refused = r.refused || delta.Refusal != ""
		for _, piece := range delta.ToolCalls {
			r.readCall(piece)
		}
		r.Finish = cmp.Or(finishes[choice.FinishReason], model.Finish(choice.FinishReason), r.Finish)
		if r.refused && r.Finish != "" {
			r.Finish = model.Refusal
		}
	}
}

// readCall also copes with servers that give every call index 0, or no id.
func (r *reader) readCall(piece sdk.ChatCompletionChunkChoiceDeltaToolCall) {
	call := r.open[piece.Index]
	if call == nil || piece.Function.Name != "" && piece.ID != "" && piece.ID != call.ID {
		call = &wire.ToolCall{ID: cmp.Or(piece.ID, "call_"+rand.Text())}
		r.open[piece.Index], r.Calls = call, append(r.Calls, call)
	}
	call.Name = cmp.Or(call.Name, piece.Function.Name)
	call.Arguments.WriteString(piece.Function.Arguments)
}
