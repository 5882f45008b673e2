package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/anthropic"
	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/openai"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
	"github.com/swarmkit/swarmkit/semconv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// api is a provider with the server that speaks its protocol.
type api struct {
	name  string
	serve func(testing.TB, model.Provider) *modeltest.Server
	open  func(model.Endpoint) model.Provider
}

var apis = []api{
	{"anthropic", modeltest.Anthropic, anthropic.New},
	{"openai", modeltest.OpenAI, openai.New},
	{"ollama", modeltest.Ollama, openai.NewOllama},
}

func (a api) at(url string) model.Provider {
	return a.open(model.Endpoint{BaseURL: url, APIKey: modeltest.Key, Model: "m"})
}

func eachAPI(t *testing.T, test func(*testing.T, api)) {
	for _, a := range apis {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}

var (
	hello    = scripted.Script{{Text: "Hello, wörld 世界. All is well."}}
	question = model.Request{Messages: []model.Message{{Role: model.User, Text: "Hi"}}}
)

func failure(t *testing.T, provider model.Provider) *model.Error {
	t.Helper()
	response, err := provider.Generate(t.Context(), question, nil)
	require.Zero(t, response)
	var failed *model.Error
	require.ErrorAs(t, err, &failed)
	require.Equal(t, provider.Name(), failed.Provider)
	return failed
}

// canned answers every request with one response.
type canned struct {
	scripted.Script
	response model.Response
}

func (c canned) Generate(context.Context, model.Request, func(model.Delta)) (model.Response, error) {
	return c.response, nil
}

func handle(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestConversationWithToolsSurvivesACheckpoint(t *testing.T) {
	usage := semconv.Usage{Input: 1205, CacheRead: 1000, CacheWrite: 200, Output: 50, Reasoning: 20}
	script := scripted.Script{
		{When: scripted.When{Turn: 1}, Reasoning: "I should <look> first.", Text: "Let me look.", Usage: &usage, ToolCalls: []scripted.Call{
			{Name: "read", Arguments: map[string]any{"path": "ü/a b.go", "line": int64(9007199254740993)}}, {Name: "status"},
		}},
		{When: scripted.When{Last: "package a"}, Text: "Fine."},
	}
	const schema = `{"type":"object","properties":{"path":{"type":"string"},"line":{"type":"integer"}},"additionalProperties":false}`
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, script)
		request := model.Request{Agent: "unsent", System: "Review.", MaxTokens: 300, Messages: question.Messages,
			Tools: []model.Tool{{Name: "read", Description: "Reads.", Schema: []byte(schema)}, {Name: "status"}}}
		streamed, deltas := map[model.DeltaKind]string{}, 0
		first, err := a.at(server.URL).Generate(t.Context(), request, func(d model.Delta) { streamed[d.Kind] += d.Text; deltas++ })
		require.NoError(t, err)
		require.Equal(t, "Let me look.", first.Text)
		require.Equal(t, first.Text, streamed[model.Text])
		require.Equal(t, first.Reasoning, streamed[model.Reasoning])
		require.Greater(t, deltas, 1)
		require.Equal(t, model.ToolUse, first.Finish)
		require.Len(t, first.ToolCalls, 2)
		require.Equal(t, `{"line":9007199254740993,"path":"ü/a b.go"}`, first.ToolCalls[0].Arguments)
		require.Equal(t, "{}", first.ToolCalls[1].Arguments)
		if a.name != "openai" {
			require.Equal(t, script[0].Reasoning, first.Reasoning)
		}
		if a.name == "ollama" {
			require.Equal(t, semconv.Usage{Input: 1205, Output: 50}, *first.Usage)
		} else {
			require.Equal(t, usage, *first.Usage)
		}

		request.Messages = []model.Message{question.Messages[0], first.Message, {Role: model.User, Text: "Go on.", ToolResults: []model.ToolResult{
			{CallID: first.ToolCalls[0].ID, Content: "package a"}, {CallID: first.ToolCalls[1].ID, Content: "denied", IsError: true},
		}}}
		checkpoint, err := json.Marshal(request)
		require.NoError(t, err)
		var resumed model.Request
		require.NoError(t, json.Unmarshal(checkpoint, &resumed))
		second, err := a.at(server.URL).Generate(t.Context(), resumed, nil)
		require.NoError(t, err)
		require.Equal(t, model.Message{Role: model.Assistant, Text: "Fine."}, second.Message)
		require.Equal(t, model.EndTurn, second.Finish)

		got := server.Requests()[1]
		require.Equal(t, "Review.", got.System)
		require.EqualValues(t, 300, got.MaxTokens)
		require.Equal(t, request.Tools[0], got.Tools[0])
		require.Equal(t, first.ToolCalls, got.Messages[1].ToolCalls)
		require.Equal(t, "Go on.", got.Messages[2].Text)
		denied := got.Messages[2].ToolResults[1]
		require.True(t, denied.IsError || denied.Content == "Error: denied")
		require.NotContains(t, got.Body, "unsent")
		if a.name == "anthropic" {
			require.Equal(t, first.Reasoning, gjson.Get(got.Body, "messages.1.content.0.thinking").Str)
		}
		require.Equal(t, modeltest.Counts{Requests: 2, Answers: 2, ToolCalls: 2, Usage: first.Usage.Add(*second.Usage)}, server.Counts())
	})
}

func TestMissingUsageIsNil(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, hello)
		server.Fail(modeltest.Fault{NoUsage: true})
		response, err := a.at(server.URL).Generate(t.Context(), question, nil)
		require.NoError(t, err)
		require.Equal(t, hello[0].Text, response.Text)
		require.Nil(t, response.Usage)
	})
}

func TestHalfWrittenCallIsDropped(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for _, half := range []string{`{"path":"/tm`, ""} {
			calls := []model.ToolCall{{ID: "a", Name: "read", Arguments: `{"n":1}`}, {ID: "b", Name: "remove", Arguments: half}}
			server := a.serve(t, canned{response: model.Response{Message: model.Message{ToolCalls: calls}, Reasoning: "Hm.", Finish: model.MaxTokens}})
			response, err := a.at(server.URL).Generate(t.Context(), question, nil)
			require.NoError(t, err)
			require.Equal(t, model.MaxTokens, response.Finish)
			require.Equal(t, calls[:1], response.ToolCalls)
			require.NotContains(t, string(response.Signed), "remove")
		}
	})
}

func TestMalformedAndEmptyTurnsCanBeSentBack(t *testing.T) {
	calls := []model.ToolCall{{ID: "a", Name: "read", Arguments: `{path: oops`}}
	eachAPI(t, func(t *testing.T, a api) {
		provider := a.at(a.serve(t, canned{response: model.Response{Message: model.Message{ToolCalls: calls}, Finish: model.ToolUse}}).URL)
		response, err := provider.Generate(t.Context(), question, nil)
		require.NoError(t, err)
		require.Equal(t, calls, response.ToolCalls)
		_, err = provider.Generate(t.Context(), model.Request{Messages: []model.Message{
			question.Messages[0], response.Message, {Role: model.User, ToolResults: []model.ToolResult{{CallID: "a"}}},
			{Role: model.Assistant}, question.Messages[0],
		}}, nil)
		require.NoError(t, err)

		_, err = provider.Generate(t.Context(), model.Request{Messages: []model.Message{question.Messages[0], response.Message, question.Messages[0]}}, nil)
		require.ErrorContains(t, err, "must answer the tool calls")
	})
}

func TestRefusalIsTypedAndNotRepeated(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, hello)
		for i, c := range []struct {
			fault     modeltest.Fault
			retryable bool
			wait      time.Duration
		}{
			{modeltest.Fault{Status: 429, RetryAfter: "7"}, true, 7 * time.Second},
			{modeltest.Fault{Status: 429, RetryAfter: "soon"}, true, 0},
			{modeltest.Fault{Status: 429, Code: "insufficient_quota"}, false, 0},
			{modeltest.Fault{Status: 429, Code: "enforced_spend_limit_reached"}, false, 0},
			{modeltest.Fault{Status: 500}, true, 0},
			{modeltest.Fault{Status: 529, RetryAfter: "0.5"}, true, time.Second / 2},
			{modeltest.Fault{Status: 400}, false, 0},
			{modeltest.Fault{Status: 404}, false, 0},
		} {
			server.Fail(c.fault)
			failed := failure(t, a.at(server.URL))
			require.Equal(t, c.fault.Status, failed.Status)
			require.Equal(t, c.retryable, failed.Retryable, c.fault)
			require.Equal(t, c.wait, failed.RetryAfter)
			require.NotEmpty(t, failed.Code)
			require.Equal(t, "the test asked for this failure", failed.Message)
			require.Equal(t, modeltest.Counts{Requests: i + 1}, server.Counts())
		}
		server.Fail(modeltest.Fault{Status: 503, RetryAfter: "Fri, 01 Jan 2100 00:00:00 GMT"})
		require.Greater(t, failure(t, a.at(server.URL)).RetryAfter, time.Hour)
	})
}

func TestBrokenStreamIsAnError(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		for how, message := range map[modeltest.Break]string{modeltest.Drop: "stream ended", modeltest.End: "stream ended", modeltest.ErrorEvent: "Overloaded", modeltest.Hang: "sent nothing"} {
			server := a.serve(t, hello)
			server.Fail(modeltest.Fault{Break: how})
			endpoint := model.Endpoint{BaseURL: server.URL, APIKey: modeltest.Key, Model: "m"}
			if how == modeltest.Hang {
				endpoint.Silence = 100 * time.Millisecond
			}
			failed := failure(t, a.open(endpoint))
			require.Contains(t, failed.Message, message)
			require.True(t, failed.Retryable)
			require.Zero(t, failed.Status)
		}
	})
}

func TestCancelEndsAStream(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, hello)
		server.Fail(modeltest.Fault{Break: modeltest.Hang})
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		stop := errors.New("stop was asked")
		_, err := model.Retry{}.Do(ctx, func(int) (model.Response, error) {
			return a.at(server.URL).Generate(ctx, question, func(model.Delta) { cancel(stop) })
		})
		require.ErrorIs(t, err, stop)
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, 1, server.Counts().Requests)
	})
}

func TestErrorNeverHoldsTheKey(t *testing.T) {
	const secret = "wrong-key-0123456789"
	for _, a := range apis[:2] {
		failed := failure(t, a.open(model.Endpoint{BaseURL: a.serve(t, hello).URL, APIKey: secret}))
		require.Equal(t, 401, failed.Status)
		require.False(t, failed.Retryable)
		require.Equal(t, "Incorrect API key provided: [API key]", failed.Message)
		require.NotContains(t, fmt.Sprintf("%v %#v", failed, failed), secret)
		require.NoError(t, failed.Unwrap())

		failed = failure(t, a.open(model.Endpoint{BaseURL: a.serve(t, hello).URL, APIKey: secret + "\nsecond line"}))
		require.False(t, failed.Retryable)
		require.NotContains(t, failed.Error(), secret)
	}
}

func TestProvidersTakeNothingFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID"} {
		t.Setenv(name, "ambient")
	}
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, hello)
		_, _ = a.open(model.Endpoint{BaseURL: server.URL, Model: "m"}).Generate(t.Context(), question, nil)
		require.NotContains(t, fmt.Sprint(server.Requests()[0].Header), "ambient")
	})
}

func TestWrongServer(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		elsewhere := a.serve(t, hello)
		moved := handle(t, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere.URL+r.URL.Path, http.StatusTemporaryRedirect)
		})
		require.Equal(t, 307, failure(t, a.at(moved)).Status)
		require.Zero(t, elsewhere.Counts().Requests)

		page := failure(t, a.at(handle(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<html>Sign in") })))
		require.Contains(t, page.Message, "check the base URL")
		require.False(t, page.Retryable)

		noisy := failure(t, a.at(handle(t, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":"no\u001b[2J\nmodel `+strings.Repeat("é", 9000)+`"}`, http.StatusBadGateway)
		})))
		require.Equal(t, "no [2J model "+strings.Repeat("é", 487), noisy.Message)

		var requests atomic.Int32
		gone := failure(t, a.at(handle(t, func(http.ResponseWriter, *http.Request) { requests.Add(1); panic(http.ErrAbortHandler) })))
		require.Equal(t, model.CodeConnection, gone.Code)
		require.True(t, gone.Retryable)
		require.EqualValues(t, 1, requests.Load())
	})
}

func TestCallersCountsEqualTheServers(t *testing.T) {
	eachAPI(t, func(t *testing.T, a api) {
		server := a.serve(t, hello)
		server.Fail(modeltest.Fault{Status: 429}, modeltest.Fault{Break: modeltest.End}, modeltest.Fault{}, modeltest.Fault{Status: 500}, modeltest.Fault{Break: modeltest.ErrorEvent})
		provider := a.at(server.URL)
		var seen modeltest.Counts
		var mu sync.Mutex
		var agents sync.WaitGroup
		for range 16 {
			agents.Go(func() {
				_, _ = model.Retry{Attempts: 5, Wait: time.Millisecond}.Do(t.Context(), func(int) (model.Response, error) {
					response, err := provider.Generate(t.Context(), question, nil)
					mu.Lock()
					defer mu.Unlock()
					seen.Requests++
					if failed, ok := errors.AsType[*model.Error](err); !ok {
						seen.Answers, seen.Usage = seen.Answers+1, seen.Usage.Add(*response.Usage)
					} else if failed.Usage != nil {
						seen.Usage = seen.Usage.Add(*failed.Usage)
					}
					return response, err
				})
			})
		}
		agents.Wait()
		require.Equal(t, server.Counts(), seen)
		require.Equal(t, [2]int{20, 16}, [2]int{seen.Requests, seen.Answers})
	})
}

// BenchmarkGenerate includes the work of the local server.
func BenchmarkGenerate(b *testing.B) {
	for _, a := range apis[:2] {
		for _, deltas := range []int{10, 1000, 20000} {
			b.Run(fmt.Sprintf("%s/%d", a.name, deltas), func(b *testing.B) {
				provider := a.at(a.serve(b, scripted.Script{{Text: strings.Repeat("a word ", deltas)}}).URL)
				for b.Loop() {
					_, err := provider.Generate(b.Context(), question, nil)
					require.NoError(b, err)
				}
			})
		}
	}
}
