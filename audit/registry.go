package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// DefaultProvider is used when workspace.yaml names none.
const DefaultProvider = "duckdb"

var (
	// ErrNoStore means that a read-only open found nothing to read.
	ErrNoStore = errors.New("no audit log")
	// ErrBusy means that another process has the store open in a way that excludes this one.
	ErrBusy = errors.New("the audit log is in use")
)

// Settings is what a provider is opened with.
type Settings struct {
	Workspace *workspace.Workspace
	// Config is storage.audit.config, less the keys that apply to every provider.
	Config workspace.Block
	// ReadOnly asks the provider to create and change nothing.
	ReadOnly bool
}

// Factory opens a provider. It reports an unknown key of the configuration as an error.
type Factory func(ctx context.Context, settings Settings) (Provider, error)

var factories = struct {
	sync.Mutex
	byName map[string]Factory
}{byName: map[string]Factory{}}

// Register makes a provider available under a name, as database/sql's drivers do.
func Register(name string, factory Factory) {
	factories.Lock()
	defer factories.Unlock()
	if factories.byName[name] != nil {
		panic("audit: provider registered twice: " + name)
	}
	factories.byName[name] = factory
}

// OpenProvider opens the provider that a workspace names.
func OpenProvider(ctx context.Context, ws *workspace.Workspace, readOnly bool) (Provider, error) {
	name := cmp.Or(ws.Storage.Audit.Provider, DefaultProvider)
	factories.Lock()
	factory, known := factories.byName[name], slices.Sorted(maps.Keys(factories.byName))
	factories.Unlock()
	if factory == nil {
		return nil, fmt.Errorf("storage.audit.provider is %q: use one of %s", name, strings.Join(known, ", "))
	}
	config := maps.Clone(ws.Storage.Audit.Config)
	delete(config, "retention_days")
	return factory(ctx, Settings{Workspace: ws, Config: config, ReadOnly: readOnly})
}

// DecodeConfig fills a provider's own configuration struct.
func (s Settings) DecodeConfig(into any) error {
	if err := s.Config.Decode(into); err != nil {
		return fmt.Errorf("storage.audit.config: %w", err)
	}
	return nil
}
