package e2e

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/semconv"
)

func TestAnInstrumentedClientInsideOurSDK(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	endpoint := "http://" + w.serve().otlpGRPC
	exporter, err := otlptracegrpc.New(t.Context(), otlptracegrpc.WithEndpointURL(endpoint))
	require.NoError(t, err)
	provider := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	tracer := provider.Tracer("another library")
	chat := func(ctx context.Context, input, cached int) {
		_, span := tracer.Start(ctx, "chat gpt-5", trace.WithAttributes(
			semconv.AttrOperationName.String("chat"), semconv.AttrRequestModel.String("gpt-5"),
			semconv.AttrInputTokens.Int(input), semconv.AttrCacheReadTokens.Int(cached), attribute.Int("gen_ai.usage.output_tokens", 1)))
		span.End()
	}
	sdk, err := swarmkit.Open(swarmkit.WithWorkspaceDir(w.dir), swarmkit.WithEndpoint(endpoint))
	require.NoError(t, err)

	ctx, request := tracer.Start(t.Context(), "POST /chat")
	require.NoError(t, sdk.Run(ctx, swarmkit.RunSpec{Agent: "lead"}, func(ctx context.Context) error {
		_, err := swarmkit.CallModel(ctx, swarmkit.ModelRequest{Model: "gpt-5"}, func(ctx context.Context, _ *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
			chat(ctx, 100, 80)
			return swarmkit.ModelReply{Usage: &semconv.Usage{Input: 100, Output: 1}}, nil
		})
		require.NoError(t, err)
		_, err = swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "summarise"}, func(ctx context.Context) (string, error) {
			chat(ctx, 7, 0)
			return "", nil
		})
		return err
	}))
	request.End()
	require.NoError(t, sdk.Close())
	require.NoError(t, provider.Shutdown(t.Context()))

	require.Len(t, w.runs(), 1)
	traceID := request.SpanContext().TraceID().String()
	require.Equal(t, `"lead" "completed" 2 107 80 1`, w.figures(traceID, "agent_id", "status", "llm_calls", "tokens_in", "tokens_cached", "tool_calls"))
	require.Equal(t, map[string]counts{"lead": {2, 107, 2, 80, 0}}, w.costCounts("agent", "agent_id"))
	require.Len(t, w.json("events", "--filter", "run_id="+traceID), 3)
}

func TestOurSDKKeepsMoreEventsThanOTelWould(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	sdk, err := swarmkit.Open(swarmkit.WithWorkspaceDir(w.dir), swarmkit.WithEndpoint("http://"+w.serve().otlpGRPC))
	require.NoError(t, err)
	require.NoError(t, sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "lead"}, func(ctx context.Context) error {
		for n := range 129 {
			require.NoError(t, swarmkit.RecordEvent(ctx, "shop.step", swarmkit.Fields{"n": n}))
		}
		return nil
	}))
	require.NoError(t, sdk.Close())
	require.Equal(t, 129, strings.Count(w.run("events"), `"name":"shop.step"`))
}
