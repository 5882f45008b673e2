package model_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/openai"
	"github.com/swarmkit/swarmkit/semconv"
)

// replay answers with these events, for streams that the test servers do not make.
func replay(t *testing.T, a api, events ...string) model.Response {
	url := handle(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range events {
			_, _ = fmt.Fprintf(w, "event: %s\r\ndata: %s\r\n\r\n", gjson.Get(event, "type").Str, event)
		}
	})
	response, err := a.at(url).Generate(t.Context(), question, nil)
	require.NoError(t, err)
	return response
}

func TestAnthropicRunningTotalsAndRedactedThinking(t *testing.T) {
	response := replay(t, apis[0],
		`{"type":"message_start","message":{"model":"m-0101","usage":{"input_tokens":5,"cache_read_input_tokens":1000,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"opaque"}}`,
		`{"type":"not_yet_invented"}`,
		`{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"Do"}}`,
		`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"ne"}}`,
		`{"type":"message_delta","delta":{"stop_reason":null},"usage":{"output_tokens":4}}`,
		`{"type":"message_delta","delta":{"stop_reason":"stop_sequence"},"usage":{"input_tokens":5,"cache_read_input_tokens":null,"output_tokens":9}}`,
		`{"type":"message_stop"}`)
	require.Equal(t, &semconv.Usage{Input: 1005, CacheRead: 1000, Output: 9}, response.Usage)
	require.Equal(t, "m-0101", response.Model)
	require.Equal(t, model.EndTurn, response.Finish)
	require.JSONEq(t, `{"role":"assistant","content":[{"type":"redacted_thinking","data":"opaque"},{"type":"text","text":"Done"}]}`, string(response.Signed))
}

func TestCompatibleServersThatBendTheAPI(t *testing.T) {
	response := replay(t, apis[1],
		`{"model":"m-0101","choices":[{"delta":{"reasoning_content":"Hm."}}],"usage":{"prompt_tokens":10,"completion_tokens":1}}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"a","arguments":"{\"n\":1}"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"y","function":{"name":"b","arguments":"{\"n\""}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"y","function":{"name":"b","arguments":":2}"}}]},"finish_reason":"stop"}]}`,
		`{"choices":[{"delta":{}}],"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":45,"completion_tokens_details":{"reasoning_tokens":30}}}`)
	require.NotEmpty(t, response.ToolCalls[0].ID)
	require.Equal(t, []model.ToolCall{{ID: response.ToolCalls[0].ID, Name: "a", Arguments: `{"n":1}`}, {ID: "y", Name: "b", Arguments: `{"n":2}`}}, response.ToolCalls)
	require.Equal(t, model.ToolUse, response.Finish)
	require.Equal(t, "Hm.", response.Reasoning)
	require.Equal(t, "m-0101", response.Model)
	require.Equal(t, &semconv.Usage{Input: 10, Output: 35, Reasoning: 30}, response.Usage)
}

func TestOpenAIRefusal(t *testing.T) {
	response := replay(t, apis[1], `{"choices":[{"delta":{"refusal":"No."}}]}`, `{"choices":[{"delta":{},"finish_reason":"stop"}]}`, `[DONE]`)
	require.Equal(t, model.Refusal, response.Finish)
	require.Equal(t, "No.", response.Text)
}

func TestOpenAIParametersFollowTheModel(t *testing.T) {
	for name, want := range map[string]string{
		"gpt-oss:20b": `{"max_tokens":9}`,
		"gpt-5.4":     `{"max_completion_tokens":9}`,
		"gpt-6-sol":   `{"max_completion_tokens":9,"reasoning_effort":"none"}`,
	} {
		server := modeltest.OpenAI(t, hello)
		_, err := openai.New(model.Endpoint{BaseURL: server.URL, APIKey: modeltest.Key, Model: name}).
			Generate(t.Context(), model.Request{Messages: question.Messages, MaxTokens: 9, Tools: []model.Tool{{Name: "a"}}}, nil)
		require.NoError(t, err)
		require.JSONEq(t, want, gjson.Get(server.Requests()[0].Body, "{max_tokens,max_completion_tokens,reasoning_effort}").Raw)
	}
}

func TestOllamaURL(t *testing.T) {
	for value, want := range map[string]string{
		"":                          "http://127.0.0.1:11434/v1",
		"0.0.0.0":                   "http://127.0.0.1:11434/v1",
		":8080":                     "http://127.0.0.1:8080/v1",
		"[::]:8080":                 "http://[::1]:8080/v1",
		"::1":                       "http://[::1]:11434/v1",
		"[::1]":                     "http://[::1]:11434/v1",
		` "gpu.test:81" `:           "http://gpu.test:81/v1",
		"gpu.test/":                 "http://gpu.test:11434/v1",
		"http://gpu.test":           "http://gpu.test:80/v1",
		"https://gpu.test/ollama/":  "https://gpu.test:443/ollama/v1",
		"http://localhost:11434/v1": "http://localhost:11434/v1",
		"ollama.com":                "https://ollama.com:443/v1",
		"gpu.test:66000":            "",
		"gpu.test:1:2":              "",
		"ftp://gpu.test:21":         "",
		"http://me:pw@gpu.test":     "",
	} {
		got, err := openai.OllamaURL(value)
		require.Equal(t, want, got, value)
		require.Equal(t, want == "", err != nil, value)
	}
}
