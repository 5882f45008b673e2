package duck

import (
	"cmp"
	"context"
)

// Path returns the database's file, or "" if it is in memory. This process must not open the file
// by other means: closing it would drop DuckDB's lock.
func (db *DB) Path() string {
	db.mu.Lock()
	defer db.mu.Unlock()
	return db.path
}

// ReadOnly reports whether other processes can open the file too.
func (db *DB) ReadOnly() bool { return db.options.ReadOnly }

// PutOffCheckpoints lets the write-ahead log grow until resume is called, so that another process
// can copy the file while commits go on. A checkpoint that is under way or asked for still happens.
// Calls must not overlap.
func (db *DB) PutOffCheckpoints(ctx context.Context) (resume func() error, err error) {
	set := func(threshold string) error {
		return db.Exec(context.WithoutCancel(ctx), "SET GLOBAL checkpoint_threshold = '"+threshold+"'")
	}
	// The bound is for a copy that takes minutes under full load, which then has to start over.
	return func() error { return set(cmp.Or(db.options.Settings["checkpoint_threshold"], "16MB")) }, set("1GB")
}
