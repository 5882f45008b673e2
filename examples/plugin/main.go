// Command plugin is swarmkit with one more audit provider, which keeps the log as a folder of
// JSON lines files that are never changed, as one would in an object store:
//
//	storage:
//	  audit:
//	    provider: plugin
//	    provider_id: folder
//	    config: {path: /mnt/evidence}
package main

import (
	"context"
	"errors"
	"os"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/plugin"
	"github.com/swarmkit/swarmkit/cli"
)

func main() {
	plugin.Register("folder", func(_ context.Context, settings audit.Settings) (plugin.Store, error) {
		var config struct {
			Path string `yaml:"path"`
		}
		if err := settings.DecodeConfig(&config); err != nil {
			return nil, err
		} else if config.Path == "" {
			return nil, errors.New("storage.audit.config.path is missing")
		}
		return openFolder(settings.Workspace.Path(config.Path))
	})
	os.Exit(cli.Main())
}
