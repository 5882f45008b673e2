// Package plugin turns a store that can only record, query and count into an audit provider.
//
// The store holds the log. What else a provider needs (finding a run, the tree's hashes, cursors)
// is in a local cache, whose records are rebuilt from the store when it is missing or behind.
// A store that can do it all implements [audit.Provider] and calls [audit.RegisterPlugin].
package plugin

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/swarmkit/swarmkit/audit"
)

// CacheFile is the cache's name in the workspace's state folder.
const CacheFile = "plugin-cache.duckdb"

// Store is the three calls that a plugin supplies. They may be called concurrently, but only one
// Record runs at a time. If it is an [io.Closer], it is closed.
type Store interface {
	// Record adds entries whose positions follow the last one stored. It returns nil only once
	// they are durable and Query finds them. After an error, the first so many may be stored;
	// none may appear later, and none is ever replaced.
	Record(ctx context.Context, entries []Entry) error
	// Query yields the entries in a range, in order of position, exactly as they were recorded.
	Query(ctx context.Context, r audit.Range) iter.Seq2[Entry, error]
	// Count returns how many entries Query would yield.
	Count(ctx context.Context, r audit.Range) (int64, error)
}

// Factory opens a store. [audit.Settings.DecodeConfig] reads its keys of workspace.yaml.
type Factory func(ctx context.Context, settings audit.Settings) (Store, error)

// Register makes a store available as `provider: plugin` with this provider_id.
func Register(id string, factory Factory) {
	audit.RegisterPlugin(id, func(ctx context.Context, settings audit.Settings) (audit.Provider, error) {
		if days := settings.Workspace.Storage.Audit.Config["retention_days"]; days != nil && fmt.Sprint(days) != "0" {
			return nil, fmt.Errorf("storage.audit.config.retention_days: the plugin %s has no way to remove events", id)
		}
		store, err := factory(ctx, settings)
		if err != nil {
			return nil, fmt.Errorf("the plugin %s: %w", id, err)
		}
		provider, err := Adapt(ctx, store, settings.Workspace.State(CacheFile), settings.ReadOnly)
		if errors.Is(err, audit.ErrNoStore) {
			err = fmt.Errorf("%w in the plugin %s", audit.ErrNoStore, id)
		}
		return provider, err
	})
}
