package model

import (
	"fmt"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// Codes of failures that no server named.
const (
	CodeConnection = "connection_error"
	CodeCutShort   = "stream_cut_short"
	CodeBadReply   = "bad_reply"
	CodeCancelled  = "cancelled"
	CodeNoReply    = "no_scripted_reply"
)

// Error is a failed call. It never holds the API key.
type Error struct {
	Provider string
	// Status is the HTTP status of a refusal, and zero for any other failure.
	Status int
	// Code is the server's name for the failure, such as rate_limit_error, or a Code constant.
	Code string
	// Message is one line with no control characters.
	Message   string
	Retryable bool
	// RetryAfter is how long the server asked to be left alone, or zero.
	RetryAfter time.Duration
	// Usage is what the server had reported when the stream broke, or nil. It is a lower bound.
	Usage *semconv.Usage
	// Cause is the context's error, when that ended the call.
	Cause error
}

func (e *Error) Error() string {
	text := e.Provider + ": " + e.Message
	switch {
	case e.Status != 0 && e.Code != "":
		return fmt.Sprintf("%s (HTTP %d, %s)", text, e.Status, e.Code)
	case e.Status != 0:
		return fmt.Sprintf("%s (HTTP %d)", text, e.Status)
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// NotConfiguredError says that neither the workspace nor the environment names a provider.
type NotConfiguredError struct{}

func (*NotConfiguredError) Error() string {
	return `no model is set up. Set one of these:
  ANTHROPIC_API_KEY   for Anthropic
  OPENAI_API_KEY      for OpenAI, or OPENAI_BASE_URL for a compatible server
  OLLAMA_HOST         for Ollama, such as 127.0.0.1:11434
or add this to workspace.yaml:
  model: {provider: ollama, name: MODEL}`
}
