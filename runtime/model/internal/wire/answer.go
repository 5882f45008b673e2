package wire

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/semconv"
)

// Answer assembles a response from a stream, in time linear in its length.
type Answer struct {
	OnDelta func(model.Delta)
	Model   string
	Finish  model.Finish
	Usage   *semconv.Usage
	Calls   []*ToolCall

	text, reasoning strings.Builder
}

// ToolCall is a call whose arguments are still arriving.
type ToolCall struct {
	ID, Name  string
	Arguments strings.Builder
}

// Add takes a piece of text or reasoning, and passes it on.
func (a *Answer) Add(kind model.DeltaKind, text string) {
	if kind == model.Text {
		a.text.WriteString(text)
	} else {
		a.reasoning.WriteString(text)
	}
	if text != "" && a.OnDelta != nil {
		a.OnDelta(model.Delta{Kind: kind, Text: text})
	}
}

// Response returns the finished answer.
func (a *Answer) Response() model.Response {
	r := model.Response{Reasoning: a.reasoning.String(), Finish: a.Finish, Model: a.Model, Usage: a.Usage}
	r.Role, r.Text = model.Assistant, a.text.String()
	for _, call := range a.Calls {
		arguments := call.Arguments.String()
		if a.Finish != model.EndTurn && a.Finish != model.ToolUse && !gjson.Valid(arguments) {
			continue // The model was stopped in the middle of this call, so it must not be run.
		}
		if strings.TrimSpace(arguments) == "" {
			arguments = "{}"
		}
		r.ToolCalls = append(r.ToolCalls, model.ToolCall{ID: call.ID, Name: call.Name, Arguments: arguments})
	}
	if r.Finish == model.EndTurn && len(r.ToolCalls) > 0 {
		r.Finish = model.ToolUse
	}
	return r
}

// Arguments returns a call's arguments as a server will take them back. Servers refuse a
// conversation that holds malformed ones, even those their own model wrote.
func Arguments(text string) json.RawMessage {
	if json.Valid([]byte(text)) && gjson.Parse(text).IsObject() {
		return json.RawMessage(text)
	}
	return json.RawMessage("{}")
}

// Schema returns a tool's schema, or that of no arguments.
func Schema(tool model.Tool) json.RawMessage {
	if len(tool.Schema) == 0 {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return tool.Schema
}
