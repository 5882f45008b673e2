// Package serve runs swarmkit's own OpenTelemetry collector.
package serve

import (
	"context"
	"runtime"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/envprovider"
	"go.opentelemetry.io/collector/confmap/provider/fileprovider"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/exporter/otlphttpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/swarmkit/swarmkit/exporter"
	"github.com/swarmkit/swarmkit/extension"
	"github.com/swarmkit/swarmkit/extension/direct"
	"github.com/swarmkit/swarmkit/receiver"
)

// Factories returns the components that a configuration may name.
func Factories() (f otelcol.Factories, err error) {
	f.Telemetry = otelconftelemetry.NewFactory()
	if f.Receivers, err = otelcol.MakeFactoryMap(otlpreceiver.NewFactory(), receiver.NewFactory()); err != nil {
		return f, err
	}
	if f.Extensions, err = otelcol.MakeFactoryMap(extension.NewFactory(), direct.NewFactory()); err != nil {
		return f, err
	}
	f.Exporters, err = otelcol.MakeFactoryMap(exporter.NewFactory(), otlpexporter.NewFactory(), otlphttpexporter.NewFactory())
	return f, err
}

// Run serves until ctx ends, and then drains. It calls ready once every port is open.
func Run(ctx context.Context, settings Settings, ready func()) error {
	makeRoomForCommits()
	defer runtime.KeepAlive(paceCollection())
	uris, err := settings.sources()
	if err != nil {
		return err
	}
	collector, err := otelcol.NewCollector(otelcol.CollectorSettings{
		BuildInfo: component.BuildInfo{Command: "swarmkit", Description: "swarmkit", Version: settings.Version},
		Factories: Factories,
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			URIs: uris, DefaultScheme: "env",
			ProviderFactories: []confmap.ProviderFactory{
				yamlprovider.NewFactory(), fileprovider.NewFactory(), envprovider.NewFactory(),
				confmap.NewProviderFactory(func(confmap.ProviderSettings) confmap.Provider { return &flagProvider{settings} }),
			},
		}},
		DisableGracefulShutdown: true, // signals end ctx
		SkipSettingGRPCLogger:   true,
		LoggingOptions:          []zap.Option{zap.WrapCore(func(core zapcore.Core) zapcore.Core { return withoutRepeats{core} })},
	})
	if err != nil {
		return err
	}
	stopped := make(chan error, 1)
	go func() { stopped <- collector.Run(ctx) }()
	for collector.GetState() != otelcol.StateRunning {
		select {
		case err := <-stopped:
			return err
		case <-time.After(2 * time.Millisecond):
		}
	}
	ready()
	return <-stopped
}
