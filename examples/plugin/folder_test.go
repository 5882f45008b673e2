package main

import (
	"testing"

	"github.com/swarmkit/swarmkit/audit/plugin"
	"github.com/swarmkit/swarmkit/audit/plugin/plugintest"
)

func TestContract(t *testing.T) {
	plugintest.Run(t, func(t *testing.T) plugintest.Opener {
		dir := t.TempDir()
		return func() (plugin.Store, error) { return openFolder(dir) }
	})
}
