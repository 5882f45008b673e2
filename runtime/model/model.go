// Package model is how swarmkit calls a language model. It holds the interface alone: the providers
// are in subpackages, and package choose picks one for a workspace.
package model

import (
	"context"
	"encoding/json"

	"github.com/swarmkit/swarmkit/semconv"
)

// Provider is one model on one server. It is safe for concurrent use.
type Provider interface {
	// Name is the provider as the audit log records it: anthropic, openai, ollama or scripted.
	Name() string
	// Model is the model that requests ask for.
	Model() string
	// Generate makes one request and never repeats it. It passes each piece of the answer to
	// onDelta, which may be nil, on the caller's goroutine. Every failure is an [*Error].
	Generate(ctx context.Context, request Request, onDelta func(Delta)) (Response, error)
}

// Request is what a model is asked.
type Request struct {
	// Agent names who asks. Only the scripted provider reads it; it is not sent to a server.
	Agent    string    `json:"agent,omitempty"`
	System   string    `json:"system,omitempty"`
	Messages []Message `json:"messages"`
	Tools    []Tool    `json:"tools,omitempty"`
	// MaxTokens bounds the output, reasoning included. Zero leaves it to the provider.
	MaxTokens int64 `json:"max_tokens,omitempty"`
}

// Role says who wrote a message.
type Role string

// The two sides of a conversation. Tool results come from the user's side.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is one turn of a conversation. It survives a round trip through JSON.
type Message struct {
	Role      Role       `json:"role"`
	Text      string     `json:"text,omitempty"`
	ToolCalls []ToolCall `json:"tool_calls,omitempty"`
	// ToolResults answer all the tool calls of the message before.
	ToolResults []ToolResult `json:"tool_results,omitempty"`
	// Signed is the whole turn in Anthropic's form, when it holds signed reasoning that the server
	// wants back unchanged. That provider sends it in place of Text and ToolCalls.
	Signed json.RawMessage `json:"signed,omitempty"`
}

// Tool is something a model may ask to have run.
type Tool struct {
	// Name is at most 64 letters, digits, underscores and hyphens.
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Schema is the JSON Schema of the arguments, an object. Empty means there are none.
	Schema json.RawMessage `json:"schema,omitempty"`
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is JSON text as the model wrote it: it may be malformed, or break the schema.
	Arguments string `json:"arguments"`
}

// ToolResult is what a tool call gave.
type ToolResult struct {
	CallID  string `json:"call_id"`
	Content string `json:"content"`
	IsError bool   `json:"is_error,omitempty"`
}

// DeltaKind says what a piece of a stream belongs to.
type DeltaKind string

// The kinds of delta, as llm.stream.delta names them.
const (
	Text      DeltaKind = "text"
	Reasoning DeltaKind = "reasoning"
)

// Delta is a piece of an answer. Its text is never empty.
type Delta struct {
	Kind DeltaKind
	Text string
}

// Finish says why a model stopped. A reason with no constant here keeps the server's word.
type Finish string

// The reasons that all providers share.
const (
	EndTurn   Finish = "end_turn"
	ToolUse   Finish = "tool_use"
	MaxTokens Finish = "max_tokens"
	Refusal   Finish = "refusal"
)

// Response is a model's answer.
type Response struct {
	// Message is the turn to append to the conversation.
	Message   `json:"message"`
	Reasoning string `json:"reasoning,omitempty"`
	Finish    Finish `json:"finish_reason"`
	// Model is the model that the server says answered.
	Model string `json:"model"`
	// Usage is nil when the server gave none.
	Usage *semconv.Usage `json:"usage,omitempty"`
}
