package modeltest

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model"
)

// Anthropic starts a server of the Messages API.
func Anthropic(t testing.TB, answers model.Provider) *Server {
	s := start(t, messagesAPI{}, "/v1/messages", answers)
	s.env = []string{"ANTHROPIC_API_KEY=" + Key, "ANTHROPIC_BASE_URL=" + s.URL}
	return s
}

type messagesAPI struct{}

func (messagesAPI) authorized(header http.Header) bool { return key(header) == Key }

func (messagesAPI) errorBody(status int, code, message string) object {
	kinds := map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 403: "permission_error", 404: "not_found_error",
		413: "request_too_large", 429: "rate_limit_error", 529: "overloaded_error",
	}
	failure := object{"type": cmp.Or(kinds[status], "api_error"), "message": message}
	if code != "" {
		failure["details"] = object{"error_code": code}
	}
	return object{"type": "error", "error": failure}
}

func (messagesAPI) parse(header http.Header, body gjson.Result) (model.Request, error) {
	request := model.Request{System: text(body.Get("system")), MaxTokens: body.Get("max_tokens").Int()}
	var errs []error
	must := func(holds bool, rule string) {
		if !holds {
			errs = append(errs, errors.New(rule))
		}
	}
	must(header.Get("Anthropic-Version") != "", "the anthropic-version header is required")
	must(request.MaxTokens > 0, "max_tokens is required")
	for _, tool := range body.Get("tools").Array() {
		request.Tools = append(request.Tools, model.Tool{Name: tool.Get("name").Str, Description: tool.Get("description").Str, Schema: []byte(tool.Get("input_schema").Raw)})
	}
	for _, turn := range body.Get("messages").Array() {
		message, blocks := model.Message{Role: model.Role(turn.Get("role").Str), Text: text(turn.Get("content"))}, turn.Get("content").Array()
		must(message.Role == model.User || message.Role == model.Assistant, "a role must be user or assistant")
		must(len(blocks) > 0, "a message must have content")
		for i, block := range blocks {
			switch block.Get("type").Str {
			case "text":
				must(strings.TrimSpace(block.Get("text").Str) != "", "a text block must not be blank")
			case "thinking":
				must(block.Get("signature").Str == sign(block.Get("thinking").Str), "a thinking block was changed")
			case "tool_use":
				must(block.Get("input").IsObject(), "tool_use.input must be an object")
				message.ToolCalls = append(message.ToolCalls, model.ToolCall{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw})
			case "tool_result":
				must(i == len(message.ToolResults), "tool_result blocks must come first")
				message.ToolResults = append(message.ToolResults, model.ToolResult{CallID: block.Get("tool_use_id").Str, Content: text(block.Get("content")), IsError: block.Get("is_error").Bool()})
			}
		}
		request.Messages = append(request.Messages, message)
	}
	return request, errors.Join(errs...)
}

// text reads content that is a string or a list of blocks, as both APIs allow.
func text(content gjson.Result) string {
	all := content.Str
	for _, part := range content.Get(`#(type=="text")#.text`).Array() {
		all += part.Str
	}
	return all
}

func sign(thinking string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(thinking))) }

func (api messagesAPI) render(body gjson.Result, answer model.Response) (s stream) {
	event := func(kind string, data object) string {
		data["type"] = kind
		return "event: " + kind + "\ndata: " + encode(data) + "\n\n"
	}
	message := object{"id": "msg_modeltest", "type": "message", "role": "assistant", "model": body.Get("model").Str, "content": []object{}, "stop_reason": nil}
	closing := object{"delta": object{"stop_reason": answer.Finish, "stop_sequence": nil}}
	if u := answer.Usage; u != nil {
		s.headUsage, s.fullUsage = *u, *u
		s.headUsage.Output, s.headUsage.Reasoning = min(u.Output, 1), 0
		message["usage"] = object{
			"input_tokens": u.Input - u.CacheRead - u.CacheWrite, "output_tokens": s.headUsage.Output,
			"cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite,
		}
		closing["usage"] = object{"output_tokens": u.Output, "output_tokens_details": object{"thinking_tokens": u.Reasoning}}
	}
	s.head = []string{event("message_start", object{"message": message}), event("ping", object{})}

	index := 0
	block := func(start object, deltaKind, field, content string, extra ...object) {
		var deltas []object
		for _, piece := range pieces(content) {
			deltas = append(deltas, object{"type": deltaKind, field: piece})
		}
		s.head = append(s.head, event("content_block_start", object{"index": index, "content_block": start}))
		for _, delta := range append(deltas, extra...) {
			s.head = append(s.head, event("content_block_delta", object{"index": index, "delta": delta}))
		}
		s.head = append(s.head, event("content_block_stop", object{"index": index}))
		index++
	}
	if answer.Reasoning != "" {
		block(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", answer.Reasoning,
			object{"type": "signature_delta", "signature": sign(answer.Reasoning)})
	}
	if answer.Text != "" {
		block(object{"type": "text", "text": ""}, "text_delta", "text", answer.Text)
	}
	for _, call := range answer.ToolCalls {
		if call.Arguments == "{}" { // The API streams nothing for a call with no arguments.
			call.Arguments = ""
		}
		block(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Arguments)
	}
	s.tail = []string{event("message_delta", closing), event("message_stop", object{})}
	s.failure = event("error", api.errorBody(529, "", "Overloaded"))
	return s
}
