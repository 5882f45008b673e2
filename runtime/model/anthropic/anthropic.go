// Package anthropic calls Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"context"
	"errors"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/internal/wire"
)

// Defaults for what an endpoint or a request leaves empty.
const (
	BaseURL          = "https://api.anthropic.com"
	DefaultModel     = "claude-sonnet-4-6"
	DefaultMaxTokens = 16384
)

type provider struct{ endpoint model.Endpoint }

// New returns the provider for an endpoint.
func New(endpoint model.Endpoint) model.Provider {
	endpoint.BaseURL, endpoint.Model = cmp.Or(endpoint.BaseURL, BaseURL), cmp.Or(endpoint.Model, DefaultModel)
	return &provider{endpoint}
}

func (*provider) Name() string    { return "anthropic" }
func (p *provider) Model() string { return p.endpoint.Model }

func (p *provider) Generate(ctx context.Context, request model.Request, onDelta func(model.Delta)) (model.Response, error) {
	ctx, call := wire.Begin(ctx, p.Name(), p.endpoint)
	defer call.End()
	// The SDK's own span would be a second record of this call, with its tokens counted again.
	options := []option.RequestOption{option.WithBaseURL(p.endpoint.BaseURL), option.WithHTTPClient(call), option.WithMaxRetries(0), option.WithoutOpenTelemetry()}
	if p.endpoint.APIKey != "" {
		options = append(options, option.WithAPIKey(p.endpoint.APIKey))
	}
	// Unlike the client, the bare service takes no credentials from the environment or from files.
	service := sdk.NewMessageService(options...)
	stream := service.NewStreaming(ctx, p.params(request))
	defer func() { _ = stream.Close() }()

	turn := reader{OnDelta: onDelta, Model: p.Model()}
	for stream.Next() {
		turn.read(stream.Current())
	}
	if turn.stopped {
		return turn.response(), nil
	}
	err := stream.Err()
	if inStream, ok := errors.AsType[*sdk.Error](err); ok {
		err = wire.StreamError(inStream.RawJSON())
	} else if err == nil {
		err = wire.CutShort()
	}
	return model.Response{}, call.Fail(err, turn.Usage)
}

func (p *provider) params(request model.Request) sdk.MessageNewParams {
	params := sdk.MessageNewParams{Model: p.Model(), MaxTokens: cmp.Or(request.MaxTokens, DefaultMaxTokens)}
	if request.System != "" {
		params.System = []sdk.TextBlockParam{{Text: request.System}}
	}
	for _, tool := range request.Tools {
		offered := sdk.ToolParam{Name: tool.Name, InputSchema: param.Override[sdk.ToolInputSchemaParam](wire.Schema(tool))}
		if tool.Description != "" {
			offered.Description = sdk.String(tool.Description)
		}
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &offered})
	}
	for _, message := range request.Messages {
		switch content := blocks(message); {
		case len(message.Signed) > 0:
			params.Messages = append(params.Messages, param.Override[sdk.MessageParam](message.Signed))
		case len(content) == 0: // The API refuses an empty turn.
		case message.Role == model.Assistant:
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(content...))
		default:
			params.Messages = append(params.Messages, sdk.NewUserMessage(content...))
		}
	}
	return params
}

// blocks puts results first and leaves out blank text, as the API requires.
func blocks(message model.Message) []sdk.ContentBlockParamUnion {
	var content []sdk.ContentBlockParamUnion
	for _, result := range message.ToolResults {
		block := sdk.NewToolResultBlock(result.CallID, result.Content, result.IsError)
		if blank(result.Content) {
			block = sdk.NewToolResultBlock(result.CallID, "(no output)", result.IsError)
		}
		content = append(content, block)
	}
	if !blank(message.Text) {
		content = append(content, sdk.NewTextBlock(message.Text))
	}
	for _, call := range message.ToolCalls {
		content = append(content, sdk.NewToolUseBlock(call.ID, wire.Arguments(call.Arguments), call.Name))
	}
	return content
}
