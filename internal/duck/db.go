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
	"time"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

var (
	// ErrLocked means that another process has the file open.
	ErrLocked = errors.New("another process has the database open")
	// ErrClosed is returned after Close.
	ErrClosed = errors.New("the database is closed")
)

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
	trimmed  time.Time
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
	path := db.path
	if db.attaches() {
		path, settings["temp_directory"] = "", db.path+".tmp"
	} else if db.options.ReadOnly {
		settings["access_mode"] = "read_only"
	}
	for name, value := range settings {
		if mapping.SetConfig(config, name, value) == mapping.StateError {
			return fmt.Errorf("DuckDB does not accept %s=%s", name, value)
		}
	}
	var message string
	failed := mapping.OpenExt(path, &db.handle, config, &message) == mapping.StateError
	if !failed && !db.options.ReadOnly {
		if err := db.setUpWriting(); err != nil {
			failed, message = true, err.Error()
		}
	}
	if failed {
		mapping.Close(&db.handle)
		if strings.Contains(message, "Could not set lock") {
			return fmt.Errorf("%w: %s", ErrLocked, message)
		}
		return errors.New(message)
	}
	db.open, db.fatal = true, nil
	return nil
}

// attaches reports whether the file is attached to a database in memory, which is the only way
// to choose its row group size.
func (db *DB) attaches() bool {
	return db.options.RowGroupRows > 0 && db.path != "" && !db.options.ReadOnly
}

func (db *DB) setUpWriting() error {
	conn := &Conn{}
	if mapping.Connect(db.handle, &conn.handle) == mapping.StateError {
		return errRefused
	}
	defer conn.close()
	if err := registerStagedFunctions(conn.handle); err != nil || !db.attaches() {
		return err
	}
	return conn.Exec(fmt.Sprintf("ATTACH '%s' AS store (TYPE duckdb, ROW_GROUP_SIZE %d)", strings.ReplaceAll(db.path, "'", "''"), db.options.RowGroupRows))
}

var errRefused = errors.New("DuckDB refused a connection")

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
	conn := &Conn{repeated: map[string]mapping.PreparedStatement{}}
	if n := len(db.idle); n > 0 {
		conn, db.idle = db.idle[n-1], db.idle[:n-1]
	} else if mapping.Connect(db.handle, &conn.handle) == mapping.StateError {
		return nil, errRefused
	} else if db.attaches() {
		if err := conn.Exec("USE store"); err != nil {
			conn.close()
			db.fatal = err
			return nil, err
		}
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
		db.trimCache(conn)
		db.idle = append(db.idle, conn)
	}
	db.inUse--
	db.released.Broadcast()
}

// trimCache lowers the memory limit for an instant, in which no other call may run.
func (db *DB) trimCache(conn *Conn) {
	// It also makes DuckDB give its free pages to the system, and each is then a page fault to get back.
	const every = 2 * time.Second
	if db.options.Cache == "" || db.options.ReadOnly || db.path == "" || db.inUse > 1 || time.Since(db.trimmed) < every {
		return
	}
	db.trimmed = time.Now()
	_ = conn.Exec("SET GLOBAL memory_limit = '" + db.options.Cache + "'") // it fails if that much is in use
	if err := conn.Exec("SET GLOBAL memory_limit = '" + strings.ReplaceAll(db.options.Settings["memory_limit"], "'", "''") + "'"); err != nil {
		db.fatal = err // opening it again restores the limit
	}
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
		return db.commit(c)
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

// QueryOften is Query for one of a few constant texts, which stay parsed.
func (db *DB) QueryOften(ctx context.Context, each func(*Row), sql string, args ...any) error {
	return db.With(ctx, func(c *Conn) error { return c.queryAgain(each, sql, args...) })
}
