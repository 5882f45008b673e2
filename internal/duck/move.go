package duck

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2/mapping"
)

// IsDiskFull reports whether DuckDB failed for want of space.
func IsDiskFull(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "No space left") || strings.Contains(err.Error(), "quota exceeded"))
}

// MoveToMemory goes on with a copy of the file in memory, and leaves the file as it is.
func (db *DB) MoveToMemory() error {
	return db.move("", func(file string) string {
		return "RESET memory_limit; ATTACH " + Quote(file) + " AS file (READ_ONLY); COPY FROM DATABASE file TO memory; DETACH file"
	})
}

// Quote returns text as an SQL string.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// SaveTo copies a database that is in memory to a new file, which another process can open.
func (db *DB) SaveTo(ctx context.Context, path string) error {
	name := "saved_" + rand.Text()
	err := db.Exec(ctx, fmt.Sprintf("ATTACH %s AS %s; COPY FROM DATABASE memory TO %[2]s", Quote(path), name))
	return errors.Join(err, db.Exec(context.WithoutCancel(ctx), "DETACH DATABASE IF EXISTS "+name))
}

// MoveToFile goes on with a file as it is, and drops what was in memory.
func (db *DB) MoveToFile(path string) error { return db.move(path, func(string) string { return "" }) }

// move waits for the calls under way. After an error the next call opens the former path again.
func (db *DB) move(path string, setUp func(former string) string) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	for db.inUse > 0 {
		db.released.Wait()
	}
	if db.closed {
		return ErrClosed
	}
	db.closeHandle()
	former := db.path
	db.path = path
	err := db.openHandle()
	if sql := setUp(former); err == nil && sql != "" {
		conn := &Conn{}
		if err = errors.New("DuckDB refused a connection"); mapping.Connect(db.handle, &conn.handle) != mapping.StateError {
			err = conn.Exec(sql)
			conn.close()
		}
	}
	if err != nil {
		db.path, db.fatal = former, err
	}
	return err
}
