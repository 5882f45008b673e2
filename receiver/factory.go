// Package receiver is an OpenTelemetry Collector receiver that takes events in the contract's JSON
// form on POST /v1/events, and passes each on as an OTLP log record. It redacts nothing: the
// swarmkit exporter does.
package receiver

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/receiver"
	"go.opentelemetry.io/collector/receiver/receiverhelper"

	"github.com/swarmkit/swarmkit/runtime/event"
)

const defaultEndpoint = "127.0.0.1:4319"

// NewFactory returns the factory of the receiver type "swarmkit".
func NewFactory() receiver.Factory {
	return receiver.NewFactory(component.MustNewType("swarmkit"), defaultConfig, receiver.WithLogs(createLogs, component.StabilityLevelBeta))
}

func defaultConfig() component.Config {
	server := confighttp.NewDefaultServerConfig()
	server.NetAddr.Endpoint = defaultEndpoint
	server.MaxRequestBodySize = event.MaxRequestBytes
	// The answer waits for the commit, and a middleware may stream for as long as someone listens.
	server.WriteTimeout = 0
	return &Config{HTTP: server}
}

func createLogs(_ context.Context, settings receiver.Settings, config component.Config, next consumer.Logs) (receiver.Logs, error) {
	report, err := receiverhelper.NewObsReport(receiverhelper.ObsReportSettings{ReceiverID: settings.ID, Transport: "http", ReceiverCreateSettings: settings})
	if err != nil {
		return nil, err
	}
	return &eventReceiver{config: config.(*Config), settings: settings, next: next, report: report}, nil
}
