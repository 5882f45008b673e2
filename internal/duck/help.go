package duck

// #include <stdint.h>
// void duckdb_execute_tasks(void *database, uint64_t max_tasks);
import "C"

import (
	"context"
	"sync/atomic"
	"time"
)

// slowCommit is longer than a commit takes unless it runs a checkpoint.
const slowCommit = 20 * time.Millisecond

// commit lends DuckDB one more thread for as long as the commit is slow. Nothing can be appended
// during a checkpoint, so a processor is idle. One more of DuckDB's own threads would also take part
// in every small statement, where it costs more than it saves.
func (db *DB) commit(c *Conn) error {
	if db.options.HelpCheckpoints {
		var over atomic.Bool
		defer over.Store(true)
		defer time.AfterFunc(slowCommit, func() { db.runTasksUntil(&over) }).Stop()
	}
	return c.Exec("COMMIT")
}

func (db *DB) runTasksUntil(over *atomic.Bool) {
	// The connection only keeps the database open. A task's error goes to its own statement.
	_ = db.With(context.Background(), func(*Conn) error {
		for !over.Load() {
			C.duckdb_execute_tasks(db.handle.Ptr, 1) // it waits up to 5 ms for one
		}
		return nil
	})
}
