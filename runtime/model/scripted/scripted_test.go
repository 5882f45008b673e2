package scripted_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
	"github.com/swarmkit/swarmkit/semconv"
)

func load(t *testing.T, text string) (scripted.Script, error) {
	path := filepath.Join(t.TempDir(), "script.yaml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return scripted.Load(path)
}

func ask(agent string, texts ...string) model.Request {
	request := model.Request{Agent: agent}
	for i, text := range texts {
		request.Messages = append(request.Messages, model.Message{Role: []model.Role{model.User, model.Assistant}[i%2], Text: text})
	}
	return request
}

func TestReplyDependsOnTheRequestAlone(t *testing.T) {
	script, err := load(t, `
replies:
  - when: {agent: lead, turn: 1}
    text: Handing over.
    tool_calls: [{name: review, arguments: {files: [a.go], deep: {n: 2}}}]
    usage: {input_tokens: 100, cached_tokens: 80, output_tokens: 7}
  - {when: {last: newest}, text: last}
  - {when: {contains: newest}, text: contains}
  - {when: {system: judge}, text: system}
  - {when: {tool: lint}, text: tool}
  - {when: {agent: slow}, delay: 1h}
  - {when: {agent: broken}, error: out of order}
`)
	require.NoError(t, err)
	var streamed []string
	first, err := script.Generate(t.Context(), ask("lead", "go"), func(d model.Delta) { streamed = append(streamed, d.Text) })
	require.NoError(t, err)
	require.Equal(t, []string{"Handing ", "over."}, streamed)
	require.Equal(t, "scripted", first.Model)
	require.Equal(t, model.ToolUse, first.Finish)
	require.JSONEq(t, `{"files":["a.go"],"deep":{"n":2}}`, first.ToolCalls[0].Arguments)
	require.Equal(t, &semconv.Usage{Input: 100, CacheRead: 80, Output: 7}, first.Usage)

	for want, request := range map[string]model.Request{
		"last":     ask("lead", "go", "ok", "the newest"),
		"contains": ask("lead", "the newest", "ok", "go"),
		"system":   {System: "You judge."},
		"tool":     {Tools: []model.Tool{{Name: "lint"}}},
	} {
		response, err := script.Generate(t.Context(), request, nil)
		require.NoError(t, err)
		require.Equal(t, want, response.Text)
		require.Positive(t, response.Usage.Output)
	}

	again, err := script.Generate(t.Context(), ask("lead", "go"), nil)
	require.NoError(t, err)
	require.Equal(t, first, again)
	other, err := script.Generate(t.Context(), ask("lead", "another task"), nil)
	require.NoError(t, err)
	require.NotEqual(t, first.ToolCalls[0].ID, other.ToolCalls[0].ID)

	_, err = script.Generate(t.Context(), ask("lead", "go", "ok", "go"), nil)
	require.EqualError(t, err, `scripted: the script has no reply for agent "lead" at turn 2`)
	_, err = script.Generate(t.Context(), ask("broken"), nil)
	require.EqualError(t, err, "scripted: out of order")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = script.Generate(ctx, ask("slow"), nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "no replies",
		"replies:\n  - txt: hi":                  `script.yaml:2: unknown field "txt"`,
		"replies: [{when: {turn: -1}}]":          "replies[0]: when.turn",
		"replies: [{tool_calls: [{}]}]":          "needs a name",
		"replies: [{usage: {cached_tokens: 5}}]": "part of input_tokens",
	} {
		_, err := load(t, text)
		require.ErrorContains(t, err, want)
	}
}
