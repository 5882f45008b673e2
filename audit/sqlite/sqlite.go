// Package sqlite keeps the audit log in one SQLite file. Importing it registers the provider "sqlite".
package sqlite

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"

	_ "github.com/mattn/go-sqlite3" // the driver "sqlite3"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
)

// FileName is the log's name in the workspace's state folder.
const FileName = "audit.sqlite"

//go:embed schema.sql
var schema string

// Config is storage.audit.config for this provider.
type Config struct {
	Path string `yaml:"path"`
}

func init() {
	audit.Register("sqlite", func(ctx context.Context, settings audit.Settings) (audit.Provider, error) {
		config := Config{Path: settings.Workspace.State(FileName)}
		if err := settings.DecodeConfig(&config); err != nil {
			return nil, err
		}
		config.Path = settings.Workspace.Path(config.Path)
		return Open(ctx, config, settings.ReadOnly)
	})
}

// Open opens the file, creating it unless readOnly is set.
func Open(ctx context.Context, config Config, readOnly bool) (audit.Provider, error) {
	path, err := filepath.Abs(config.Path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if readOnly {
			return nil, fmt.Errorf("%w at %s", audit.ErrNoStore, path)
		}
		if err := create(path); err != nil {
			return nil, err
		}
	}
	pool := func(options string) *sql.DB {
		location := url.URL{Scheme: "file", Path: path, RawQuery: "_busy_timeout=10000&" + options}
		db, _ := sql.Open("sqlite3", location.String()) // it only looks the driver up
		return db
	}
	db := &dialect{readers: pool("_query_only=1&mode=rw")}
	db.readers.SetMaxOpenConns(4)
	db.readers.SetMaxIdleConns(4)
	if db.conn, db.writer = (conn{db.readers}), db.readers; !readOnly {
		// In WAL mode, only FULL syncs before a commit returns.
		db.writer = pool("mode=rw&_journal_mode=WAL&_synchronous=FULL&_txlock=immediate&_cache_size=-32768&_secure_delete=FAST")
		db.writer.SetMaxOpenConns(1)
	}
	if err := prepare(ctx, db, readOnly); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return sqlstore.New(db), nil
}

// create makes the file for its owner only. SQLite gives its side files the same mode.
func create(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func prepare(ctx context.Context, db *dialect, readOnly bool) error {
	check := func(conn sqlstore.Conn) error {
		exists := false
		if err := conn.Query(ctx, []any{&exists}, nil, "SELECT count(*) FROM sqlite_schema WHERE name = 'head'"); err != nil {
			return err
		}
		switch {
		case exists:
			return sqlstore.CheckVersion(ctx, conn)
		case readOnly:
			return audit.ErrNoStore
		}
		_, err := conn.Exec(ctx, schema)
		return err
	}
	if readOnly {
		return check(db)
	}
	return db.Transaction(ctx, func(tx sqlstore.Tx) error { return check(tx) })
}
