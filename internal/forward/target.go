package forward

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configopaque"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	metricnoop "go.opentelemetry.io/otel/metric/noop"
	tracenoop "go.opentelemetry.io/otel/trace/noop"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Target is a back end, reached through a stock OTLP exporter.
type Target struct {
	name     string
	limits   limits
	logger   *zap.Logger
	open     func(context.Context) (exporter.Traces, error)
	exporter exporter.Traces
}

type noHost struct{}

func (noHost) GetExtensions() map[component.ID]component.Component { return nil }

// NewTarget checks a target's settings. The back end need not be up.
func NewTarget(ctx context.Context, ws *workspace.Workspace, config workspace.Forward, logger *zap.Logger) (_ *Target, err error) {
	factory, stock, err := stockExporter(ws, config)
	if err != nil {
		return nil, fmt.Errorf("forward to %s: %w", config.ID(), err)
	}
	t := &Target{
		name: config.ID(), logger: logger,
		limits: limits{cmp.Or(config.MaxAttributeBytes, defaultAttributeBytes), cmp.Or(config.MaxTraceBytes, defaultTraceBytes)},
	}
	t.open = func(ctx context.Context) (exporter.Traces, error) {
		// Its log is off: the follower reports an outage once, not once an attempt.
		e, err := factory.CreateTraces(ctx, exporter.Settings{ID: component.NewID(factory.Type()),
			Logger: zap.NewNop(), TracerProvider: tracenoop.NewTracerProvider(), MeterProvider: metricnoop.NewMeterProvider(), Resource: pcommon.NewResource()}, stock)
		if err != nil {
			return nil, err
		}
		return e, e.Start(ctx, noHost{})
	}
	if t.exporter, err = t.open(ctx); err != nil {
		return nil, fmt.Errorf("forward to %s: %w", config.ID(), err)
	}
	return t, nil
}

// stockExporter configures an OTLP exporter with no queue and no retries, so that it returns only
// after delivery and the cursor never passes a span that has not arrived.
func stockExporter(ws *workspace.Workspace, config workspace.Forward) (exporter.Factory, component.Config, error) {
	const timeout = 30 * time.Second
	var headers configopaque.MapList
	for name, value := range config.Headers {
		headers.Set(name, configopaque.String(value))
	}
	for name, ref := range config.HeaderRefs {
		secret, err := ws.Secret(ref)
		if err != nil {
			return nil, nil, fmt.Errorf("header_refs.%s: %w", name, err)
		}
		headers.Set(name, configopaque.String(secret))
	}
	caFile, noQueue := "", configoptional.None[exporterhelper.QueueBatchConfig]()
	if config.CAFile != "" {
		caFile = ws.Path(config.CAFile)
	}
	if config.Protocol == "http" {
		factory := otlphttpexporter.NewFactory()
		c := factory.CreateDefaultConfig().(*otlphttpexporter.Config)
		c.QueueConfig, c.RetryConfig.Enabled = noQueue, false
		c.ClientConfig.Endpoint, c.ClientConfig.Headers = strings.TrimSuffix(config.Endpoint, "/v1/traces"), headers
		c.ClientConfig.TLS.CAFile, c.ClientConfig.Timeout = caFile, timeout
		return factory, c, nil
	}
	factory := otlpexporter.NewFactory()
	c := factory.CreateDefaultConfig().(*otlpexporter.Config)
	c.QueueConfig, c.RetryConfig.Enabled, c.TimeoutConfig.Timeout = noQueue, false, timeout
	c.ClientConfig.Endpoint, c.ClientConfig.Headers = strings.TrimSuffix(config.Endpoint, "/"), headers
	c.ClientConfig.TLS.CAFile, c.ClientConfig.TLS.Insecure = caFile, strings.HasPrefix(config.Endpoint, "http://")
	return factory, c, nil
}

// send delivers a request, or gives it up if the back end says that its content is at fault.
func (t *Target) send(ctx context.Context, request ptrace.Traces) (err error) {
	if t.exporter == nil {
		if t.exporter, err = t.open(ctx); err != nil {
			t.exporter = nil
			return err
		}
	}
	err = t.exporter.ConsumeTraces(ctx, request)
	switch code := status.Code(err); {
	case code == codes.InvalidArgument, err != nil && strings.Contains(err.Error(), "TRACE_TOO_LARGE"):
		t.logger.Warn("The back end refused spans, which stay in the log only",
			zap.String("target", t.name), zap.Int("spans", request.SpanCount()), zap.Stringer("code", code))
		return nil
	case code == codes.Unavailable:
		// gRPC's own wait before it dials again grows to two minutes. A new connection has none.
		_ = t.Close(ctx)
	}
	return err
}

// Close ends the connection.
func (t *Target) Close(ctx context.Context) error {
	e := t.exporter
	if t.exporter = nil; e == nil {
		return nil
	}
	return e.Shutdown(ctx)
}
