package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// TestObservedProgram is no test by itself. Started by `swarmkit run`, it is a program with the stock
// OpenTelemetry SDK that knows nothing of swarmkit or TRACEPARENT.
func TestObservedProgram(t *testing.T) {
	var exporter sdktrace.SpanExporter
	var err error
	switch ctx := context.Background(); os.Getenv("OBSERVED_PROTOCOL") {
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx, otlptracegrpc.WithCompressor("gzip"))
	case "http":
		exporter, err = otlptracehttp.New(ctx, otlptracehttp.WithCompression(otlptracehttp.GzipCompression))
	default:
		return
	}
	require.NoError(t, err)
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter))
	for range 2 {
		ctx, agent := provider.Tracer("app").Start(t.Context(), "invoke_agent clerk", trace.WithAttributes(attribute.String("gen_ai.operation.name", "invoke_agent")))
		_, call := provider.Tracer("app").Start(ctx, "chat gpt-4o-mini", trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.request.model", "gpt-4o-mini"),
			attribute.Int("gen_ai.usage.input_tokens", 100), attribute.Int("gen_ai.usage.output_tokens", 10)))
		call.End()
		agent.End()
	}
	require.NoError(t, provider.Shutdown(t.Context()))
}

func TestAnObservedProgramsSpansCountUnderItsRun(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"grpc", "http"} {
		w := newWorkspace(t, "")
		w.env = []string{"OBSERVED_PROTOCOL=" + protocol, "SWARMKIT_BIN=" + binary, "OTEL_TRACES_SAMPLER=always_off"}
		self, err := os.Executable()
		require.NoError(t, err)
		require.Equal(t, "PASS\n", w.run("run", "--name", "clerk", "--", self, "-test.run=^TestObservedProgram$"))
		runs := w.json("status", "--all")
		require.Len(t, runs, 1, protocol)
		require.JSONEq(t, `["clerk","completed",200,20]`, runs[0].Get("[topology_id,status,total_tokens_in,total_tokens_out]").Raw)
		require.Contains(t, w.run("trace", runs[0].Get("run_id").Str, "--pretty"), "gpt-4o-mini")
	}
}

func TestAnObservedCommandKeepsItsStreamsAndStatusButNotItsArguments(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.write("job.sh", `cat; echo "$TRACEPARENT"; exit 42`)
	r := w.try("piped in\n", "run", "--", "sh", "job.sh", "-pZebediah")
	require.Equal(t, 42, r.status, r.stderr)
	run := w.json("status")[0]
	require.True(t, strings.HasPrefix(r.stdout, "piped in\n00-"+run.Get("otel_trace_id").Str), r.stdout)
	require.JSONEq(t, `["sh job.sh","failed"]`, run.Get("[topology_id,status]").Raw)
	require.Equal(t, []string{"42"}, column(w.payloadsOf(run.Get("run_id").Str, "run_ended"), "exit_code"))
	w.requireNowhere("Zebediah")
	require.Equal(t, 127, w.try("", "run", "--", "./absent").status)
}

func TestTheEndpointOfAnObservedCommandTakesOnlyItsToken(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	p := w.start("run", "--", "sh", "-c", `echo "$OTEL_EXPORTER_OTLP_ENDPOINT $SWARMKIT_TOKEN"; until [ -e go ]; do sleep 0.02; done`)
	eventually(t, "the endpoint", func() bool { return strings.HasSuffix(p.stdout.String(), "\n") })
	url, token, _ := strings.Cut(strings.TrimSpace(p.stdout.String()), " ")
	now := time.Now().UnixNano()
	span := fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"%032x","spanId":"%016x","name":"chat","startTimeUnixNano":"%d","endTimeUnixNano":"%d","attributes":[
		{"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},{"key":"gen_ai.usage.input_tokens","value":{"intValue":"7"}}]}]}]}]}`, 1, 1, now, now+1)
	post := func(path, body, token string) int {
		status, _ := request(http.MethodPost, url+path, body, "Content-Type", "application/json", "Authorization", "Bearer "+token)
		return status
	}
	require.Equal(t, http.StatusUnauthorized, post("/v1/traces", span, ""))
	require.Equal(t, http.StatusUnauthorized, post("/v1/events", newScript("intruder").whole(1), "guess"))
	require.Equal(t, http.StatusNotFound, post("/v1/status", "{}", token))
	require.Equal(t, http.StatusBadRequest, post("/v1/traces", "{", token))
	require.Equal(t, http.StatusOK, post("/v1/traces", span, token))
	require.Equal(t, http.StatusOK, post("/v1/events", newScript("plain").whole(1), token))
	w.write("go", "")
	require.Zero(t, p.wait())
	runs := w.runs()
	require.Len(t, runs, 2)
	require.EqualValues(t, 7, runs[p.runID()].Get("total_tokens_in").Int())
	require.EqualValues(t, 100, runs["plain"].Get("total_tokens_in").Int())
}

func TestStopEndsAnObservedCommandGracefullyOrAfterItsGrace(t *testing.T) {
	t.Parallel()
	for trap, want := range map[string]int{"echo tidied; exit 5": 5, "": 137} {
		w := newWorkspace(t, "")
		grace := map[int]string{5: "1m", 137: "100ms"}[want]
		p := w.start("run", "--grace", grace, "--", "sh", "-c", fmt.Sprintf(`trap %q TERM; echo up; while :; do sleep 0.02; done`, trap))
		eventually(t, "the command", func() bool { return p.stdout.String() != "" })
		eventually(t, "the stop", func() bool { return w.try("", "stop", p.runID()).status == 0 })
		require.Equal(t, want, p.wait(), p.stderr.String())
		require.Equal(t, want == 5, strings.Contains(p.stdout.String(), "tidied"))
		require.Equal(t, "cancelled", w.runs()[p.runID()].Get("status").Str)
	}
}
