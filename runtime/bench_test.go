package swarmkit_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/semconv"
)

// benchmark runs body in a turn. With no owner in the workspace, events stop at the spool, so
// what is timed is what the agent waits for: encoding, redaction and the write.
func benchmark(b *testing.B, body func(context.Context), options ...swarmkit.Option) {
	sdk := open(b, newWorkspace(b, ""), append(options, quietly, swarmkit.WithSpoolLimit(1<<40, 0))...)
	b.ReportAllocs()
	require.NoError(b, sdk.Run(b.Context(), lead, func(ctx context.Context) error {
		return swarmkit.Turn(ctx, swarmkit.TurnSpec{}, func(ctx context.Context) error {
			body(ctx)
			return nil
		})
	}))
}

func benchmarkDeltas(b *testing.B, options ...swarmkit.Option) {
	benchmark(b, func(ctx context.Context) {
		_, call, err := swarmkit.StartModelCall(ctx, swarmkit.ModelRequest{Model: "gpt-4o", Stream: true})
		require.NoError(b, err)
		for b.Loop() {
			_ = call.Delta(swarmkit.Delta{Text: "a few words ", ProviderEvent: "content.delta"})
		}
		require.NoError(b, call.End(swarmkit.ModelReply{}, nil))
	}, options...)
}

func BenchmarkDelta(b *testing.B)       { benchmarkDeltas(b) }
func BenchmarkDeltaNoSink(b *testing.B) { benchmarkDeltas(b, swarmkit.WithoutDelivery()) }

// BenchmarkStockAddEvent is the yardstick for BenchmarkDelta: the stock SDK with its defaults, which
// keep 128 events and export none.
func BenchmarkStockAddEvent(b *testing.B) {
	_, span := sdktrace.NewTracerProvider().Tracer("bench").Start(b.Context(), "chat")
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		span.AddEvent(semconv.LLMStreamDelta, trace.WithAttributes(
			attribute.String("kind", "text"), attribute.String("text", "a few words "), attribute.Int("chars", 12),
			attribute.Int("delta_index", i), attribute.String("provider_event_type", "content.delta"),
		))
	}
}

var benchPayload = swarmkit.Fields{"path": "src/billing/invoice.go", "note": "read the file that the ticket names", "bytes": 5120, "cached": false}

func benchmarkEvents(b *testing.B, options ...swarmkit.Option) {
	benchmark(b, func(ctx context.Context) {
		for b.Loop() {
			if err := swarmkit.RecordEvent(ctx, "file.read", benchPayload); err != nil {
				b.Fatal(err)
			}
		}
	}, options...)
}

func BenchmarkSpooledEvent(b *testing.B) { benchmarkEvents(b) }
func BenchmarkEventNoSink(b *testing.B)  { benchmarkEvents(b, swarmkit.WithoutDelivery()) }

// BenchmarkToolCall is nine events and a span.
func BenchmarkToolCall(b *testing.B) {
	benchmark(b, func(ctx context.Context) {
		for b.Loop() {
			if _, err := swarmkit.Tool(ctx, swarmkit.ToolCall{ID: "call_1", Name: "read", Arguments: benchPayload}, returns("package billing")); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkSkill is two events and a span.
func BenchmarkSkill(b *testing.B) {
	benchmark(b, func(ctx context.Context) {
		for b.Loop() {
			if _, err := swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "read", Inputs: benchPayload}, returns(benchPayload)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkLargeToolCall has 64 KiB of source code as an argument, and again as the result.
func BenchmarkLargeToolCall(b *testing.B) {
	source := strings.Repeat("\tif total := invoice.Sum(\"net\"); total > 1042 {\n", 64<<10/48)
	benchmark(b, func(ctx context.Context) {
		for b.Loop() {
			if _, err := swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "write", Arguments: swarmkit.Fields{"text": source}}, returns(source)); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkDeliveredEvent includes sending on both lanes, and the decoding by a receiver in this process.
func BenchmarkDeliveredEvent(b *testing.B) {
	sdk := open(b, newWorkspace(b, ""), swarmkit.WithEndpoint(newCollector(b).url))
	b.ReportAllocs()
	b.ResetTimer()
	require.NoError(b, sdk.Run(b.Context(), lead, func(ctx context.Context) (err error) {
		for i := 0; i < b.N && err == nil; i++ {
			err = swarmkit.RecordEvent(ctx, "file.read", benchPayload)
		}
		return err
	}))
	require.NoError(b, sdk.Flush(b.Context()))
}
