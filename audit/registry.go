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

// pluginProvider is the provider name under which provider_id chooses.
const pluginProvider = "plugin"

var builtIn, plugins registry

type registry struct {
	mu     sync.Mutex
	byName map[string]Factory
}

func (r *registry) add(name string, factory Factory) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName[name] != nil {
		panic("audit: provider registered twice: " + name)
	}
	if r.byName == nil {
		r.byName = map[string]Factory{}
	}
	r.byName[name] = factory
}

func (r *registry) find(name string) (factory Factory, known []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName[name], slices.Sorted(maps.Keys(r.byName))
}

// Register makes a provider available under a name, as database/sql's drivers do.
func Register(name string, factory Factory) { builtIn.add(name, factory) }

// RegisterPlugin makes a provider available as `provider: plugin` with this provider_id.
func RegisterPlugin(id string, factory Factory) { plugins.add(id, factory) }

// OpenProvider opens the provider that a workspace names.
func OpenProvider(ctx context.Context, ws *workspace.Workspace, readOnly bool) (Provider, error) {
	factory, err := choose(ws.Storage.Audit)
	if err != nil {
		return nil, err
	}
	settings := SettingsOf(ws)
	settings.ReadOnly = readOnly
	return factory(ctx, settings)
}

// SettingsOf returns what a workspace's provider is opened with for writing.
func SettingsOf(ws *workspace.Workspace) Settings {
	config := maps.Clone(ws.Storage.Audit.Config)
	delete(config, "retention_days")
	return Settings{Workspace: ws, Config: config}
}

func choose(choice workspace.Provider) (Factory, error) {
	name := cmp.Or(choice.Provider, DefaultProvider)
	if name == pluginProvider {
		factory, known := plugins.find(choice.ProviderID)
		switch {
		case factory != nil:
			return factory, nil
		case len(known) == 0:
			return nil, fmt.Errorf("storage.audit.provider_id is %q, but this build of swarmkit has no plugins: see docs/plugins.md", choice.ProviderID)
		}
		return nil, fmt.Errorf("storage.audit.provider_id is %q: use one of %s", choice.ProviderID, strings.Join(known, ", "))
	}
	factory, known := builtIn.find(name)
	switch {
	case factory == nil:
		return nil, fmt.Errorf("storage.audit.provider is %q: use one of %s", name, strings.Join(append(known, pluginProvider), ", "))
	case choice.ProviderID != "":
		return nil, fmt.Errorf("storage.audit.provider_id chooses a plugin, but the provider is %s: remove it, or write `provider: plugin`", name)
	}
	return factory, nil
}

// DecodeConfig fills a provider's own configuration struct.
func (s Settings) DecodeConfig(into any) error {
	if err := s.Config.Decode(into); err != nil {
		return fmt.Errorf("storage.audit.config: %w", err)
	}
	return nil
}
