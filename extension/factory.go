// Package extension is the collector extension `swarmkit`: a middleware for the receivers in front
// of the swarmkit exporter. It decides who may send, and serves the query and control API on
// their HTTP ports.
package extension

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Config configures the extension.
type Config struct {
	// Workspace is that of the exporter.
	Workspace string `mapstructure:"workspace"`
	// RequireToken asks a token also of senders that come by loopback. Others always need one.
	RequireToken bool `mapstructure:"require_token"`
}

// NewFactory returns the extension's factory.
func NewFactory() extension.Factory {
	return extension.NewFactory(
		component.MustNewType("swarmkit"),
		func() component.Config { return &Config{} },
		func(_ context.Context, _ extension.Settings, config component.Config) (extension.Extension, error) {
			c := config.(*Config)
			dir, err := workspace.Find(c.Workspace)
			return &guard{dir: dir, requireToken: c.RequireToken}, err
		},
		component.StabilityLevelBeta,
	)
}
