package swarmkit_test

import (
	"context"
	"encoding/hex"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/internal/sample"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// deliver runs body against a collector, and closes the SDK.
func deliver(t *testing.T, c *collector, config string, body func(context.Context) error, options ...swarmkit.Option) {
	t.Helper()
	dir := newWorkspace(t, config)
	sdk := open(t, dir, append(options, swarmkit.WithEndpoint(c.url))...)
	require.NoError(t, sdk.Run(t.Context(), lead, body))
	require.NoError(t, sdk.Close())
	require.Empty(t, spools(t, dir))
}

func deliverSample(t *testing.T, deltas int, options ...swarmkit.Option) {
	t.Helper()
	sdk := open(t, newWorkspace(t, sample.Config), append(options, swarmkit.WithConfirmer(sample.Approve))...)
	require.NoError(t, sample.Run(t.Context(), sdk, "r1", deltas))
	require.NoError(t, sdk.Close())
}

func TestBothLanesCarryTheSameEvents(t *testing.T) {
	c := newCollector(t)
	deliverSample(t, semconv.DeltasOnSpan, swarmkit.WithEndpoint(c.url))
	require.Equal(t, c.fromLogs(), c.fromSpans())
	for _, e := range c.fromLogs() {
		require.Equal(t, "standard", e.Level)
	}
	for _, span := range c.spans {
		require.Equal(t, hex.EncodeToString(span.GetParentSpanId()), textOf(span.GetAttributes(), semconv.AttrParentSpanID))
		require.True(t, slices.ContainsFunc(span.GetEvents()[:2], func(e *tracepb.Span_Event) bool {
			return semconv.Lookup(e.GetName()).Role == semconv.Opens
		}), span.GetName())
	}
	require.Equal(t, c.span(t, "subagent coder").GetSpanId(), c.span(t, "invoke_agent coder").GetParentSpanId())
	require.Equal(t, tracepb.Status_STATUS_CODE_ERROR, c.span(t, "execute_tool read").GetStatus().GetCode())
	require.Equal(t, tracepb.Status_STATUS_CODE_UNSET, c.span(t, "execute_tool delete_branch").GetStatus().GetCode())
	require.Equal(t, "pass", textOf(c.span(t, "skill judge").GetAttributes(), semconv.AttrVerdict))
}

func TestDeltasAreLeftOffSpansOnlyWhenTheLogLaneHasThem(t *testing.T) {
	const deltas = 5000
	for name, test := range map[string]struct {
		variable        string
		refuseLogs      error
		logged, onSpans int
	}{
		"both lanes":         {"OTEL_EXPORTER_OTLP_ENDPOINT", nil, deltas, semconv.DeltasOnSpan},
		"logs alone":         {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", nil, deltas, 0},
		"traces alone":       {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", nil, 0, deltas},
		"logs unimplemented": {"OTEL_EXPORTER_OTLP_ENDPOINT", status.Error(codes.Unimplemented, "no logs"), 0, deltas},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCollector(t)
			c.refuse(test.refuseLogs, nil)
			t.Setenv(test.variable, c.url)
			deliverSample(t, deltas)
			require.Len(t, named(c.fromLogs(), semconv.LLMStreamDelta), test.logged)
			require.Len(t, named(c.fromSpans(), semconv.LLMStreamDelta), test.onSpans)
			var omitted int64
			for _, span := range c.spans {
				omitted += valueOf(span.GetAttributes(), semconv.AttrDeltasOmitted).GetIntValue()
			}
			if test.onSpans > 0 {
				require.EqualValues(t, deltas-test.onSpans, omitted)
			}
			if test.refuseLogs != nil {
				require.Equal(t, 1, c.logRequests)
			}
		})
	}
}

func TestAScopeLargerThanARequestArrivesWhole(t *testing.T) {
	c := newCollector(t)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", c.url)
	t.Setenv("OTEL_SPAN_EVENT_COUNT_LIMIT", "1")
	t.Setenv("OTEL_TRACES_SAMPLER", "always_off")
	deliverSample(t, 25_000)
	require.Len(t, named(c.fromSpans(), semconv.LLMStreamDelta), 25_000)
	require.NotEmpty(t, c.span(t, "chat gpt-4o (continued)").GetParentSpanId())
}

func TestAnEventLargerThanTheReceiverTakesIsCutVisibly(t *testing.T) {
	c := newCollector(t)
	deliver(t, c, "", func(ctx context.Context) error {
		call := swarmkit.ToolCall{Name: "dump", Audit: &redact.Policy{LogOutputs: redact.Full}}
		return errors.Join(errOf(swarmkit.Tool(ctx, call, returns(strings.Repeat("é ", 5<<20/3)))), swarmkit.RecordEvent(ctx, "small", nil))
	})
	for _, events := range [][]received{c.fromLogs(), c.fromSpans()} {
		require.Len(t, named(events, "small"), 1)
		require.Contains(t, named(events, semconv.ToolResultReady)[0].Payload, "…[cut from 5242878 bytes]")
		require.Contains(t, named(events, semconv.ToolCallEnd)[0].Payload, `"status":"completed"`)
	}
}

func TestTheStandardVariablesApply(t *testing.T) {
	c := newCollector(t)
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")
	t.Setenv("OTEL_SERVICE_NAME", "from-env")
	t.Setenv("OTEL_RESOURCE_ATTRIBUTES", "team=sre,owner=ops@example.com")
	t.Setenv("OTEL_TRACES_EXPORTER", "none")
	t.Setenv("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", "4")
	deliver(t, c, "environment: staging", func(context.Context) error { return nil }, swarmkit.WithService("from-code"))
	require.Equal(t, []string{"Bearer abc"}, c.headers.Get("authorization"))
	require.Equal(t, "from-env", textOf(c.resource, semconv.AttrServiceName))
	require.Equal(t, "staging", textOf(c.resource, semconv.AttrEnvironment))
	require.Equal(t, "sre", textOf(c.resource, "team"))
	require.NotContains(t, c.dump(), "ops@example.com")
	require.Len(t, c.fromLogs()[0].ID, 36)
	require.Empty(t, c.spans)
}

func TestBadSettingsStopOpen(t *testing.T) {
	for want, env := range map[string][]string{
		"the SDK speaks grpc":      {"OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1", "OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"},
		"must be http://host:port": {"OTEL_EXPORTER_OTLP_ENDPOINT", "127.0.0.1:1", "OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"},
	} {
		t.Setenv(env[0], env[1])
		t.Setenv(env[2], env[3])
		_, err := swarmkit.Open(swarmkit.WithWorkspaceDir(t.TempDir()))
		require.ErrorContains(t, err, want)
	}
	_, err := swarmkit.Open(swarmkit.WithWorkspaceDir(newWorkspace(t, "governance: {rules: [{effect: block}]}")))
	require.ErrorContains(t, err, `governance.rules[0].effect is "block"`)
}

func TestARunJoinsAnIncomingTraceAndHTTPCallsNestUnderTheTool(t *testing.T) {
	const traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-00"
	site := httptest.NewServer(http.NotFoundHandler())
	defer site.Close()
	c := newCollector(t)
	sdk := open(t, newWorkspace(t, ""), swarmkit.WithEndpoint(c.url))
	incoming := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": traceparent})
	require.NoError(t, sdk.Run(incoming, lead, func(ctx context.Context) error {
		return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "fetch"}, func(ctx context.Context) (int, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, site.URL, nil)
			response, err := otelhttp.NewTransport(site.Client().Transport).RoundTrip(request)
			if err != nil {
				return 0, err
			}
			return response.StatusCode, response.Body.Close()
		}))
	}))
	t.Setenv("TRACEPARENT", traceparent)
	require.NoError(t, sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "spawned"}, func(context.Context) error { return nil }))
	require.NoError(t, sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "resumed", TraceID: "0af76519-16cd-43dd-8448-eb211c80319c"}, func(context.Context) error { return nil }))
	require.NoError(t, sdk.Flush(t.Context()))

	for _, name := range []string{"invoke_agent lead", "invoke_agent spawned"} {
		run := c.span(t, name)
		require.Equal(t, traceparent, "00-"+hex.EncodeToString(run.GetTraceId())+"-"+hex.EncodeToString(run.GetParentSpanId())+"-00")
	}
	require.Equal(t, c.span(t, "execute_tool fetch").GetSpanId(), c.span(t, "GET").GetParentSpanId())
	require.Equal(t, "0af7651916cd43dd8448eb211c80319c", hex.EncodeToString(c.span(t, "invoke_agent resumed").GetTraceId()))
	require.Empty(t, c.span(t, "invoke_agent resumed").GetParentSpanId())
}

func TestNoSecretReachesTheSpoolOrTheWire(t *testing.T) {
	const secret, address = "sk-proj-Zx81kQpW7mN3vB5tY9aL2cD4eF6gH0jK", "kim@example.com"
	dir := newWorkspace(t, "")
	sdk := open(t, dir, quietly)
	err := sdk.Run(t.Context(), swarmkit.RunSpec{Agent: address, SessionID: address}, func(ctx context.Context) error {
		_, _ = swarmkit.CallModel(ctx, swarmkit.ModelRequest{Model: secret, Input: secret}, func(_ context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
			return swarmkit.ModelReply{Text: secret, Model: secret}, call.Delta(swarmkit.Delta{Text: secret, ProviderEvent: secret})
		})
		return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{ID: secret, Name: "mail " + address + "\xff", Arguments: swarmkit.Fields{"key": secret}}, func(ctx context.Context) (string, error) {
			_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("mine").Start(ctx, "GET "+secret)
			span.RecordError(errors.New(secret))
			span.End()
			return secret, errors.Join(swarmkit.RecordEvent(ctx, address, nil), errors.New("bad key \xff"+secret))
		}))
	})
	require.ErrorContains(t, err, secret)
	require.NoError(t, sdk.Close())

	segments, err := filepath.Glob(filepath.Join(spools(t, dir)[0], "*.seg"))
	require.NoError(t, err)
	spooled, err := os.ReadFile(segments[0])
	require.NoError(t, err)
	c := newOwner(t, dir)
	require.NoError(t, swarmkit.DrainSpools(t.Context(), load(t, dir)))
	require.Contains(t, c.dump(), "bad key")
	for _, text := range []string{string(spooled), c.dump()} {
		require.NotContains(t, text, secret[8:])
		require.NotContains(t, text, address)
	}
}

func TestAnEventAfterItsRunEndedStillArrives(t *testing.T) {
	c := newCollector(t)
	sdk := open(t, newWorkspace(t, ""), swarmkit.WithEndpoint(c.url))
	var escaped context.Context
	require.NoError(t, sdk.Run(t.Context(), lead, func(ctx context.Context) error {
		return swarmkit.Turn(ctx, swarmkit.TurnSpec{}, func(ctx context.Context) error {
			escaped = ctx
			return nil
		})
	}))
	require.NoError(t, swarmkit.RecordEvent(escaped, "late", nil))
	require.NoError(t, sdk.Close())
	require.Equal(t, c.fromLogs(), c.fromSpans())
	require.Len(t, named(c.fromSpans(), "late"), 1)
	require.ErrorIs(t, swarmkit.RecordEvent(escaped, "later", nil), swarmkit.ErrClosed)
}

func TestEventsGoOutWhileTheirScopeIsOpen(t *testing.T) {
	c := newCollector(t)
	deliver(t, c, "", func(ctx context.Context) error {
		return errOf(swarmkit.CallModel(ctx, swarmkit.ModelRequest{}, func(_ context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
			require.NoError(t, call.Text("a"))
			require.Eventually(t, func() bool { return len(named(c.fromLogs(), semconv.LLMStreamDelta)) == 1 }, time.Minute, time.Millisecond)
			return swarmkit.ModelReply{}, nil
		}))
	})
}
