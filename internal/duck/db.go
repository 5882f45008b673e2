// Package duck moves typed rows in and out of DuckDB a vector at a time.
//
// It uses the driver's low-level API: database/sql boxes every value, and shares one instance
// per path, which cannot be reopened after a fatal error such as a full disk.
package duck

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

var (
	// ErrLocked means that another process has the file open.
	ErrLocked = errors.New("another process has the database open")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the database is closed")
)

// Options says how to open a database.
type Options struct {
	ReadOnly bool
	// Settings are DuckDB settings, over this package's defaults.
	Settings map[string]string
}

var defaults = map[string]string{
	// People's own DuckDB 1.5 tools can then open the file.
	"storage_compatibility_version": "v1.5.0",
	"autoinstall_known_extensions":  "false",
	"autoload_known_extensions":     "false",
}

// DB is an open database. It is safe for concurrent use, and reopens itself after a fatal error.
type DB struct {
	path    string
	options Options

	mu       sync.Mutex
	released *sync.Cond
	handle   mapping.Database
	open     bool
	idle     []*Conn
	inUse    int
	fatal    error
	closed   bool
}

// Open opens or creates the database at path. An empty path is a database in memory.
func Open(path string, options Options) (*DB, error) {
	db := &DB{path: path, options: options}
	db.released = sync.NewCond(&db.mu)
	return db, db.openHandle()
}

func (db *DB) openHandle() error {
	var config mapping.Config
	mapping.CreateConfig(&config)
	defer mapping.DestroyConfig(&config)
	settings := maps.Clone(defaults)
	maps.Copy(settings, db.options.Settings)
	if db.options.ReadOnly {
		settings["access_mode"] = "read_only"
	}
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) == mapping.StateError {
			return fmt.Errorf("DuckDB does not accept %s=%s", name, value)
		}
	}
	var message string
	if mapping.OpenExt(db.path, &db.handle, config, &message) == mapping.StateError {
		mapping.Close(&db.handle)
		if strings.Contains(message, "Could not set lock") {
			return fmt.Errorf("%w: %s", ErrLocked, message)
		}
		return errors.New(message)
	}
	db.open, db.fatal = true, nil
	return nil
}

func (db *DB) closeHandle() {
	for _, conn := range db.idle {
		conn.close()
	}
	if db.idle = nil; db.open {
		mapping.Close(&db.handle)
	}
	db.open = false
}

// Close waits for calls under way and closes the database.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.closed = true
	for db.inUse > 0 {
		db.released.Wait()
	}
	db.closeHandle()
	return nil
}

func (db *DB) acquire() (*Conn, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	switch {
	case db.closed:
		return nil, ErrClosed
	case db.fatal != nil && db.inUse > 0:
		return nil, db.fatal
	case db.fatal != nil:
		db.closeHandle()
		if err := db.openHandle(); err != nil {
			return nil, err
		}
	}
	conn := &Conn{}
	if n := len(db.idle); n > 0 {
		conn, db.idle = db.idle[n-1], db.idle[:n-1]
	} else if mapping.Connect(db.handle, &conn.handle) == mapping.StateError {
		return nil, errors.New("DuckDB refused a connection")
	}
	db.inUse++
	return conn, nil
}

func (db *DB) release(conn *Conn, err error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if err != nil && isFatal(err) {
		db.fatal = err
	}
	if err != nil {
		conn.close() // its appenders and transaction are in no known state
	} else {
		db.idle = append(db.idle, conn)
	}
	db.inUse--
	db.released.Broadcast()
}

func isFatal(err error) bool {
	text := err.Error()
	return strings.Contains(text, "FATAL") || strings.Contains(text, "database has been invalidated")
}

// With lends work a connection. Cancelling ctx interrupts the statement under way.
func (db *DB) With(ctx context.Context, work func(*Conn) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	conn, err := db.acquire()
	if err != nil {
		return err
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		mapping.Interrupt(conn.handle)
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted
			if err != nil {
				err = fmt.Errorf("%w (%w)", ctx.Err(), err)
			}
		}
		db.release(conn, err)
	}()
	return work(conn)
}

// Transaction runs work in one transaction. After an error nothing of it is stored, unless the
// error came from COMMIT itself, which can fail after the data is durable.
func (db *DB) Transaction(ctx context.Context, work func(*Conn) error) error {
	// With closes a connection that saw an error, which rolls its transaction back.
	return db.With(ctx, func(c *Conn) error {
		if err := c.Exec("BEGIN"); err != nil {
			return err
		}
		if err := work(c); err != nil {
			return err
		}
		return c.Exec("COMMIT")
	})
}

// Exec runs statements that return no rows.
func (db *DB) Exec(ctx context.Context, sql string, args ...any) error {
	return db.With(ctx, func(c *Conn) error { return c.Exec(sql, args...) })
}

// Query calls each for every row of a query's result.
func (db *DB) Query(ctx context.Context, each func(*Row), sql string, args ...any) error {
	return db.With(ctx, func(c *Conn) error { return c.Query(each, sql, args...) })
}
