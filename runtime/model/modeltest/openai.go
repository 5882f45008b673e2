package modeltest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
)

// OpenAI starts a server of the Chat Completions API. Like the real one, it counts reasoning but
// does not stream it.
func OpenAI(t testing.TB, answers model.Provider) *Server {
	s := start(t, chatAPI{}, "/v1/chat/completions", answers)
	s.URL += "/v1"
	s.env = []string{"OPENAI_API_KEY=" + Key, "OPENAI_BASE_URL=" + s.URL}
	return s
}

// Ollama starts a server of Ollama's form of that API: it wants no key, streams reasoning, reads
// only max_tokens, sends each tool call whole, and reports no parts of usage.
func Ollama(t testing.TB, answers model.Provider) *Server {
	s := start(t, chatAPI{ollama: true}, "/v1/chat/completions", answers)
	s.env = []string{"OLLAMA_HOST=" + strings.TrimPrefix(s.URL, "http://")}
	s.URL += "/v1"
	return s
}

type chatAPI struct{ ollama bool }

func (api chatAPI) authorized(header http.Header) bool {
	return api.ollama || header.Get("Authorization") == "Bearer "+Key
}

func (chatAPI) errorBody(status int, code, message string) object {
	failure := object{"message": message, "type": "invalid_request_error", "param": nil, "code": nil}
	if status >= 500 {
		failure["type"] = "server_error"
	}
	if code = cmp.Or(code, map[int]string{401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}[status]); code != "" {
		failure["code"] = code
	}
	return object{"error": failure}
}

func (api chatAPI) parse(_ http.Header, body gjson.Result) (request model.Request, err error) {
	request.MaxTokens = body.Get("max_tokens").Int()
	if !api.ollama {
		request.MaxTokens = cmp.Or(body.Get("max_completion_tokens").Int(), request.MaxTokens)
	}
	for _, tool := range body.Get("tools.#.function").Array() {
		request.Tools = append(request.Tools, model.Tool{Name: tool.Get("name").Str, Description: tool.Get("description").Str, Schema: []byte(tool.Get("parameters").Raw)})
	}
	previous := ""
	for _, turn := range body.Get("messages").Array() {
		role, content := turn.Get("role").Str, text(turn.Get("content"))
		if role == "system" || role == "developer" {
			request.System += content
			continue
		}
		// Results, and the user's words after them, make one message.
		if previous != "tool" || role == "assistant" {
			request.Messages = append(request.Messages, model.Message{Role: model.User})
		}
		message := &request.Messages[len(request.Messages)-1]
		switch previous = role; role {
		case "tool":
			message.ToolResults = append(message.ToolResults, model.ToolResult{CallID: turn.Get("tool_call_id").Str, Content: content})
		case "user", "assistant":
			message.Role, message.Text = model.Role(role), content
		default:
			err = fmt.Errorf("%q is not a role", role)
		}
		for _, call := range turn.Get("tool_calls").Array() {
			arguments := call.Get("function.arguments").Str
			if call.Get("type").Str != "function" || !gjson.Valid(arguments) {
				err = errors.New("a tool call needs the type function, and JSON text as its arguments")
			}
			message.ToolCalls = append(message.ToolCalls, model.ToolCall{ID: call.Get("id").Str, Name: call.Get("function.name").Str, Arguments: arguments})
		}
	}
	return request, err
}

func (api chatAPI) render(body gjson.Result, answer model.Response) (s stream) {
	event := func(data object) string { return "data: " + encode(data) + "\n\n" }
	chunk := func(usage object, choices ...object) string {
		return event(object{
			"id": "chatcmpl-modeltest", "object": "chat.completion.chunk", "created": 1, "model": body.Get("model").Str,
			"choices": append([]object{}, choices...), "usage": usage,
		})
	}
	delta := func(delta object) {
		s.head = append(s.head, chunk(nil, object{"index": 0, "delta": delta, "finish_reason": nil}))
	}
	delta(object{"role": "assistant", "content": ""})
	if api.ollama {
		for _, piece := range pieces(answer.Reasoning) {
			delta(object{"content": "", "reasoning": piece})
		}
	}
	for _, piece := range pieces(answer.Text) {
		delta(object{"content": piece})
	}
	for i, call := range answer.ToolCalls {
		first, rest := "", pieces(call.Arguments)
		if api.ollama {
			first, rest = call.Arguments, nil
		}
		delta(object{"tool_calls": []object{{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": first}}}})
		for _, piece := range rest {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}

	reasons := map[model.Finish]string{model.ToolUse: "tool_calls", model.MaxTokens: "length", model.Refusal: "content_filter"}
	s.tail = []string{chunk(nil, object{"index": 0, "delta": object{}, "finish_reason": cmp.Or(reasons[answer.Finish], "stop")})}
	if u := answer.Usage; u != nil && body.Get("stream_options.include_usage").Bool() {
		usage := object{"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Input + u.Output}
		s.fullUsage.Input, s.fullUsage.Output = u.Input, u.Output
		if !api.ollama {
			s.fullUsage = *u
			usage["prompt_tokens_details"] = object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite}
			usage["completion_tokens_details"] = object{"reasoning_tokens": u.Reasoning}
		}
		s.tail = append(s.tail, chunk(usage))
	}
	s.tail = append(s.tail, "data: [DONE]\n\n")
	s.failure = event(api.errorBody(http.StatusServiceUnavailable, "", "Overloaded"))
	return s
}
