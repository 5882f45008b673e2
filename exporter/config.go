package exporter

import (
	"fmt"
	"maps"

	"go.opentelemetry.io/collector/confmap"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Config configures the exporter.
type Config struct {
	// Workspace is the folder that holds the log and workspace.yaml. If it is empty, it is found
	// as the commands find it.
	Workspace string `mapstructure:"workspace"`
	// Settings are keys of workspace.yaml, such as storage, audit and forward. They go over the file's.
	Settings map[string]any `mapstructure:",remain"`
}

// Unmarshal reads Settings as plain values. Otherwise a number that came from ${env:NAME} would
// stay wrapped in a type of the collector's.
func (c *Config) Unmarshal(conf *confmap.Conf) error {
	if err := conf.Unmarshal(c); err != nil {
		return err
	}
	c.Settings = conf.ToStringMap()
	delete(c.Settings, "workspace")
	return nil
}

// Validate names the key that is wrong.
func (c *Config) Validate() error {
	_, err := c.load()
	return err
}

func (c *Config) load() (*workspace.Workspace, error) {
	ws, err := workspace.Load(c.Workspace)
	if err != nil {
		return nil, err
	}
	inFile := ws.Credentials
	if err := workspace.Block(c.Settings).Decode(&ws.Config); err != nil {
		return nil, fmt.Errorf("not a setting of workspace.yaml: %w", err)
	}
	// The file's keys still refer to the file's credentials.
	credentials := map[string]workspace.Credential{}
	maps.Copy(credentials, inFile)
	maps.Copy(credentials, ws.Credentials)
	ws.Credentials = credentials
	return ws, ws.Validate()
}
