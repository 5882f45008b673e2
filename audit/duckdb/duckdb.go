// Package duckdb keeps the audit log in one DuckDB file. Importing it registers the provider "duckdb".
package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
)

// FileName is the log's name in the workspace's state folder.
const FileName = "audit.duckdb"

// Config is storage.audit.config for this provider.
type Config struct {
	Path string `yaml:"path"`
	// MemoryLimit bounds DuckDB's buffers, in its own notation.
	MemoryLimit string `yaml:"memory_limit"`
}

func init() {
	audit.Register("duckdb", func(ctx context.Context, settings audit.Settings) (audit.Provider, error) {
		config := Config{Path: settings.Workspace.State(FileName)}
		if err := settings.DecodeConfig(&config); err != nil {
			return nil, err
		}
		config.Path = settings.Workspace.Path(config.Path)
		return Open(ctx, config, settings.ReadOnly)
	})
}

// Store is an [audit.Provider].
type Store struct {
	db   *duck.DB
	path string
}

// Open opens the file, creating it unless readOnly is set.
func Open(ctx context.Context, config Config, readOnly bool) (*Store, error) {
	_, err := os.Stat(config.Path)
	missing := errors.Is(err, fs.ErrNotExist)
	if missing && readOnly {
		return nil, fmt.Errorf("%w at %s", audit.ErrNoStore, config.Path)
	} else if missing {
		if err := os.MkdirAll(filepath.Dir(config.Path), 0o700); err != nil {
			return nil, err
		}
	}
	options := duck.ForStore(readOnly, 16<<10, "32MB", map[string]string{
		"memory_limit": cmp.Or(config.MemoryLimit, "256MB"),
		// This much is held uncompressed in memory, and the commit that passes it waits for the checkpoint.
		"checkpoint_threshold": "32MB",
		"fsync_mode":           "FULL",
	})
	options.HelpCheckpoints = true
	db, err := duck.Open(config.Path, options)
	if errors.Is(err, duck.ErrLocked) {
		return nil, fmt.Errorf("%w: %w", audit.ErrBusy, err)
	} else if err != nil {
		return nil, fmt.Errorf("open %s: %w", config.Path, err)
	}
	s := &Store{db: db, path: config.Path}
	if missing {
		err = os.Chmod(config.Path, 0o600)
	}
	if err = cmp.Or(err, s.migrate(ctx, options)); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	return s, nil
}

// Path returns the database file's path. A process that has the store open must not open the
// file by other means: closing it would drop DuckDB's lock.
func (s *Store) Path() string { return s.path }

// Close implements [audit.Provider].
func (s *Store) Close() error { return s.db.Close() }
