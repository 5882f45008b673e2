// Package openai calls the Chat Completions API of OpenAI, Ollama and other compatible servers.
package openai

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"regexp"

	sdk "github.com/openai/openai-go/v4"
	"github.com/openai/openai-go/v4/option"
	"github.com/openai/openai-go/v4/packages/ssestream"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/internal/wire"
)

// Defaults for what an endpoint leaves empty.
const (
	BaseURL      = "https://api.openai.com/v1"
	DefaultModel = "gpt-5.4"
)

var (
	// These refuse max_tokens, which is the only limit that Ollama documents.
	reasoningModels = regexp.MustCompile(`^(gpt-[5-9]|o\d)`)
	// These refuse tools on this API unless reasoning is turned off.
	toolsOrReasoning = regexp.MustCompile(`^gpt-(5\.[6-9]|[6-9])`)
)

type provider struct {
	name     string
	endpoint model.Endpoint
}

// New returns the provider for an endpoint. Its base URL usually ends in /v1.
func New(endpoint model.Endpoint) model.Provider {
	endpoint.BaseURL, endpoint.Model = cmp.Or(endpoint.BaseURL, BaseURL), cmp.Or(endpoint.Model, DefaultModel)
	return &provider{"openai", endpoint}
}

func (p *provider) Name() string  { return p.name }
func (p *provider) Model() string { return p.endpoint.Model }

// options go to a bare service, which unlike the client takes no credentials from the environment.
func (p *provider) options(call *wire.Call) []option.RequestOption {
	return []option.RequestOption{option.WithBaseURL(p.endpoint.BaseURL), option.WithHTTPClient(keyed{call, p.endpoint.APIKey}), option.WithMaxRetries(0)}
}

// keyed adds the key to requests. The SDK would send it only over HTTPS, which a gateway on the
// user's own network may not have.
type keyed struct {
	*wire.Call
	key string
}

func (k keyed) Do(request *http.Request) (*http.Response, error) {
	if k.key != "" {
		request.Header.Set("Authorization", "Bearer "+k.key)
	}
	return k.Call.Do(request)
}

func (p *provider) Generate(ctx context.Context, request model.Request, onDelta func(model.Delta)) (model.Response, error) {
	ctx, call := wire.Begin(ctx, p.name, p.endpoint)
	defer call.End()
	service := sdk.NewChatCompletionService(p.options(call)...)
	stream := service.NewStreaming(ctx, p.params(request))
	defer func() { _ = stream.Close() }()

	turn := reader{OnDelta: onDelta, Model: p.Model(), open: map[int64]*wire.ToolCall{}}
	for stream.Next() {
		turn.read(stream.Current())
	}
	err := stream.Err()
	if inStream, ok := errors.AsType[*ssestream.StreamError](err); ok {
		err = wire.StreamError(string(inStream.Event.Data))
	} else if err == nil && turn.Finish == "" {
		err = wire.CutShort()
	}
	if err != nil {
		return model.Response{}, call.Fail(err, turn.Usage)
	}
	return turn.Response(), nil
}

// Models lists the models that a server has. Errors call the server by name.
func Models(ctx context.Context, name string, endpoint model.Endpoint) ([]string, error) {
	ctx, call := wire.Begin(ctx, name, endpoint)
	defer call.End()
	service := sdk.NewModelService((&provider{name, endpoint}).options(call)...)
	page, err := service.List(ctx)
	if err != nil {
		return nil, call.Fail(err, nil)
	}
	var names []string
	for _, served := range page.Data {
		names = append(names, served.ID)
	}
	return names, nil
}

func (p *provider) params(request model.Request) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{Model: p.Model()}
	params.StreamOptions.IncludeUsage = sdk.Bool(true)
	switch {
	case request.MaxTokens == 0:
	case p.endpoint.BaseURL == BaseURL || reasoningModels.MatchString(p.Model()):
		params.MaxCompletionTokens = sdk.Int(request.MaxTokens)
	default:
		params.MaxTokens = sdk.Int(request.MaxTokens)
	}
	if len(request.Tools) > 0 && toolsOrReasoning.MatchString(p.Model()) {
		params.ReasoningEffort = sdk.ReasoningEffortNone
	}
	for _, tool := range request.Tools {
		function := sdk.FunctionDefinitionParam{Name: tool.Name}
		if tool.Description != "" {
			function.Description = sdk.String(tool.Description)
		}
		// The SDK's own field is a map, which would lose the order of the properties.
		function.SetExtraFields(map[string]any{"parameters": wire.Schema(tool)})
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	if request.System != "" {
		params.Messages = append(params.Messages, sdk.SystemMessage(request.System))
	}
	for _, message := range request.Messages {
		params.Messages = append(params.Messages, messages(message)...)
	}
	return params
}

func messages(message model.Message) []sdk.ChatCompletionMessageParamUnion {
	var out []sdk.ChatCompletionMessageParamUnion
	for _, result := range message.ToolResults {
		if result.IsError { // This API has no field for it.
			result.Content = "Error: " + result.Content
		}
		out = append(out, sdk.ToolMessage(result.Content, result.CallID))
	}
	if message.Text == "" && len(message.ToolCalls) == 0 {
		return out
	}
	if message.Role != model.Assistant {
		return append(out, sdk.UserMessage(message.Text))
	}
	turn := sdk.AssistantMessage(message.Text)
	for _, call := range message.ToolCalls {
		function := &sdk.ChatCompletionMessageFunctionToolCallParam{ID: call.ID}
		function.Function.Name, function.Function.Arguments = call.Name, string(wire.Arguments(call.Arguments))
		turn.OfAssistant.ToolCalls = append(turn.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{OfFunction: function})
	}
	return append(out, turn)
}
