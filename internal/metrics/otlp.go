package metrics

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"strings"
	"time"

	"go.opentelemetry.io/collector/config/configtls"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/zap"
	"google.golang.org/grpc/credentials"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// pusher sends the metrics by OTLP. They are cumulative, so the next round makes up for a failed one.
type pusher struct {
	source   Source
	derived  *derived
	reader   *sdk.ManualReader
	exporter sdk.Exporter
	failing  bool
}

func newPusher(ctx context.Context, source Source, d *derived) (*pusher, error) {
	ws := source.Store.Workspace
	exporter, err := newExporter(ctx, ws, *ws.Metrics.OTLP)
	return &pusher{source: source, derived: d, reader: sdk.NewManualReader(sdk.WithProducer(d)), exporter: exporter}, err
}

func newExporter(ctx context.Context, ws *workspace.Workspace, target workspace.Forward) (_ sdk.Exporter, err error) {
	headers := map[string]string{}
	maps.Copy(headers, target.Headers)
	for name, ref := range target.HeaderRefs {
		if headers[name], err = ws.Secret(ref); err != nil {
			return nil, fmt.Errorf("header_refs.%s: %w", name, err)
		}
	}
	var trust *tls.Config
	if target.CAFile != "" {
		if trust, err = (configtls.ClientConfig{CAFile: ws.Path(target.CAFile)}).LoadTLSConfig(ctx); err != nil {
			return nil, err
		}
	}
	if target.Protocol == "http" {
		const path = "/v1/metrics"
		options := []otlpmetrichttp.Option{
			otlpmetrichttp.WithEndpointURL(strings.TrimSuffix(strings.TrimSuffix(target.Endpoint, "/"), path) + path),
			otlpmetrichttp.WithHeaders(headers), otlpmetrichttp.WithRetry(otlpmetrichttp.RetryConfig{}),
		}
		if trust != nil {
			options = append(options, otlpmetrichttp.WithTLSClientConfig(trust))
		}
		return otlpmetrichttp.New(ctx, options...)
	}
	options := []otlpmetricgrpc.Option{
		otlpmetricgrpc.WithEndpointURL(target.Endpoint), otlpmetricgrpc.WithHeaders(headers), otlpmetricgrpc.WithRetry(otlpmetricgrpc.RetryConfig{}),
	}
	if trust != nil {
		options = append(options, otlpmetricgrpc.WithTLSCredentials(credentials.NewTLS(trust)))
	}
	return otlpmetricgrpc.New(ctx, options...)
}

func (p *pusher) run(ctx context.Context) {
	interval := cmp.Or(p.source.Store.Workspace.Metrics.Interval, 30*time.Second)
	ticks := time.Tick(interval)
	for {
		p.derived.await(ctx, interval/2)
		p.send(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (p *pusher) send(ctx context.Context) {
	var metrics metricdata.ResourceMetrics
	err := p.reader.Collect(ctx, &metrics)
	if err == nil {
		err = p.exporter.Export(ctx, &metrics)
	}
	if err != nil && !p.failing && ctx.Err() == nil {
		p.source.Logger.Warn("Metrics cannot be sent to metrics.otlp", zap.String("error", p.source.Mask(err.Error())))
	}
	p.failing = err != nil
}
