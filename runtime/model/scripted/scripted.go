// Package scripted is a provider that answers from a script, for tests and demonstrations. A reply
// depends on the request alone, so parallel agents and a resumed run get the same answers.
package scripted

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// Name is what the audit log calls both the provider and its model.
const Name = "scripted"

// Script is a [model.Provider] that gives the first reply whose conditions hold.
type Script []Reply

// Reply is an answer and when to give it.
type Reply struct {
	When      When   `yaml:"when"`
	Reasoning string `yaml:"reasoning"`
	Text      string `yaml:"text"`
	ToolCalls []Call `yaml:"tool_calls"`
	// Usage replaces the estimate of one token for every four bytes.
	Usage *semconv.Usage `yaml:"usage"`
	// Delay is how long the answer takes.
	Delay time.Duration `yaml:"delay"`
	// Error makes the call fail for good, with this message.
	Error string `yaml:"error"`
}

// When holds conditions on a request. Those that are set must all hold.
type When struct {
	Agent string `yaml:"agent"`
	// Turn is 1 for a conversation in which the model has not yet spoken, 2 after one answer, and so on.
	Turn int `yaml:"turn"`
	// System is text in the system prompt.
	System string `yaml:"system"`
	// Contains is text in any message or tool result, and Last is text in the newest message.
	Contains string `yaml:"contains"`
	Last     string `yaml:"last"`
	// Tool is the name of a tool on offer.
	Tool string `yaml:"tool"`
}

// Call is a tool call to make.
type Call struct {
	Name      string         `yaml:"name"`
	Arguments map[string]any `yaml:"arguments"`
}

// Load reads a YAML file that lists replies under the key "replies".
func Load(path string) (Script, error) {
	var file struct {
		Replies Script `yaml:"replies"`
	}
	if err := workspace.ReadYAML(path, &file); err != nil {
		return nil, err
	}
	if len(file.Replies) == 0 {
		return nil, fmt.Errorf("%s: the script has no replies", path)
	}
	for i, reply := range file.Replies {
		if err := reply.validate(); err != nil {
			return nil, fmt.Errorf("%s: replies[%d]: %w", path, i, err)
		}
	}
	return file.Replies, nil
}

func (r Reply) validate() error {
	u := cmp.Or(r.Usage, &semconv.Usage{})
	switch {
	case r.When.Turn < 0:
		return errors.New("when.turn counts from 1")
	case slices.ContainsFunc(r.ToolCalls, func(call Call) bool { return call.Name == "" }):
		return errors.New("each of tool_calls needs a name")
	case min(u.CacheRead, u.CacheWrite, u.Reasoning) < 0 || u.CacheRead+u.CacheWrite > u.Input || u.Reasoning > u.Output:
		return errors.New("usage cannot be negative; cached tokens are part of input_tokens, and reasoning is part of output_tokens")
	}
	return nil
}

// Name returns "scripted".
func (Script) Name() string { return Name }

// Model returns "scripted", so that a script is never recorded or priced as a real model.
func (Script) Model() string { return Name }

// Generate streams the matching reply word by word.
func (s Script) Generate(ctx context.Context, request model.Request, onDelta func(model.Delta)) (model.Response, error) {
	asked := read(request)
	at := slices.IndexFunc(s, func(reply Reply) bool { return reply.When.holds(asked) })
	if at < 0 {
		return model.Response{}, &model.Error{Provider: Name, Code: model.CodeNoReply, Message: fmt.Sprintf("the script has no reply for agent %q at turn %d", request.Agent, asked.turn)}
	}
	reply := s[at]
	select {
	case <-time.After(reply.Delay):
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return model.Response{}, wire.Cancelled(ctx, Name)
	}
	if reply.Error != "" {
		return model.Response{}, &model.Error{Provider: Name, Code: "scripted_error", Message: reply.Error}
	}

	answer := wire.Answer{OnDelta: onDelta, Model: Name, Finish: model.EndTurn}
	written := len(reply.Reasoning) + len(reply.Text)
	digest := sha256.Sum256([]byte(request.Agent + "\x00" + request.System + "\x00" + asked.all))
	for i, scripted := range reply.ToolCalls {
		call := &wire.ToolCall{ID: fmt.Sprintf("call_%x_%d", digest[:6], i+1), Name: scripted.Name}
		if scripted.Arguments != nil {
			arguments, err := json.Marshal(scripted.Arguments)
			if err != nil {
				return model.Response{}, &model.Error{Provider: Name, Code: model.CodeBadReply, Message: fmt.Sprintf("replies[%d]: %v", at, err)}
			}
			call.Arguments.Write(arguments)
		}
		answer.Calls, written = append(answer.Calls, call), written+len(call.Name)+call.Arguments.Len()
	}
	for word := range strings.SplitAfterSeq(reply.Reasoning, " ") {
		answer.Add(model.Reasoning, word)
	}
	for word := range strings.SplitAfterSeq(reply.Text, " ") {
		answer.Add(model.Text, word)
	}
	estimate := semconv.Usage{Input: tokens(len(request.System) + len(asked.all)), Output: tokens(written), Reasoning: tokens(len(reply.Reasoning))}
	answer.Usage = new(*cmp.Or(reply.Usage, &estimate))
	return answer.Response(), nil
}

func tokens(bytes int) int64 { return int64(bytes+3) / 4 }

// conversation is a request as conditions see it.
type conversation struct {
	model.Request
	turn      int
	all, last string
}

func read(request model.Request) conversation {
	c := conversation{Request: request, turn: 1}
	var all strings.Builder
	newest := 0
	for _, message := range request.Messages {
		if message.Role == model.Assistant {
			c.turn++
		}
		newest = all.Len()
		for _, result := range message.ToolResults {
			all.WriteString(result.Content + "\n")
		}
		all.WriteString(message.Text + "\n")
	}
	c.all = all.String()
	c.last = c.all[newest:]
	return c
}

func (w When) holds(c conversation) bool {
	return (w.Agent == "" || w.Agent == c.Agent) && (w.Turn == 0 || w.Turn == c.turn) &&
		strings.Contains(c.System, w.System) && strings.Contains(c.all, w.Contains) && strings.Contains(c.last, w.Last) &&
		(w.Tool == "" || slices.ContainsFunc(c.Tools, func(tool model.Tool) bool { return tool.Name == w.Tool }))
}
