// Package agt is the provider "agt": the local log, and a mirror of it in the audit collector of
// Microsoft's Agent Governance Toolkit, which cannot be queried by run.
package agt

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Provider is the value of storage.audit.provider.
const Provider = "agt"

// Config is storage.audit.config for this provider.
type Config struct {
	duckdb.Config `yaml:",inline"`
	// Endpoint is the collector's base URL.
	Endpoint string `yaml:"endpoint"`
	// TokenRef names the credential that holds a bearer token.
	TokenRef string `yaml:"token_ref"`
}

func init() {
	audit.Register(Provider, func(ctx context.Context, settings audit.Settings) (audit.Provider, error) {
		config, err := configOf(settings.Workspace)
		if err != nil {
			return nil, err
		}
		return duckdb.Open(ctx, config.Config, settings.ReadOnly)
	})
}

func configOf(ws *workspace.Workspace) (Config, error) {
	var config Config
	if err := audit.SettingsOf(ws).DecodeConfig(&config); err != nil {
		return config, err
	}
	config.Path = ws.Path(cmp.Or(config.Path, ws.State(duckdb.FileName)))
	switch u, err := url.Parse(config.Endpoint); {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return config, errors.New("storage.audit.config.endpoint must be the audit collector's URL, such as http://agt.internal:8445")
	case u.User != nil || u.RawQuery != "":
		return config, errors.New("storage.audit.config.endpoint must not hold a password or a query; use token_ref")
	}
	return config, nil
}
