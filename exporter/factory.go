package exporter

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/exporter"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
)

// NewFactory returns the exporter's factory.
func NewFactory() exporter.Factory {
	stores := &stores{byConfig: map[*Config]*store{}}
	return exporter.NewFactory(
		component.MustNewType("swarmkit"),
		func() component.Config { return &Config{} },
		exporter.WithLogs(func(ctx context.Context, set exporter.Settings, config component.Config) (exporter.Logs, error) {
			h := stores.handle(config, set)
			return exporterhelper.NewLogs(ctx, set, config, h.consumeLogs, h.options()...)
		}, component.StabilityLevelBeta),
		exporter.WithTraces(func(ctx context.Context, set exporter.Settings, config component.Config) (exporter.Traces, error) {
			h := stores.handle(config, set)
			return exporterhelper.NewTraces(ctx, set, config, h.consumeTraces, h.options()...)
		}, component.StabilityLevelBeta),
	)
}

// options leave out the helper's queue, which would acknowledge before the write, its retries,
// which are the sender's job, and its timeout, since a commit cannot be taken back.
func (h *handle) options() []exporterhelper.Option {
	return []exporterhelper.Option{
		exporterhelper.WithStart(h.start),
		exporterhelper.WithShutdown(h.shutdown),
		exporterhelper.WithTimeout(exporterhelper.TimeoutConfig{}),
	}
}
