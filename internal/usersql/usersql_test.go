package usersql

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/internal/duck"
)

func inMemory(t *testing.T, work func(*duck.Conn)) {
	db, err := duck.Open("", duck.Options{})
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.With(t.Context(), func(c *duck.Conn) error {
		work(c)
		return nil
	}))
}

func liveLog(t *testing.T, threshold string) (*duck.DB, *job) {
	j := &job{Log: file{filepath.Join(t.TempDir(), "log.duckdb"), true}, Scratch: t.TempDir()}
	db, err := duck.Open(j.Log.Path, duck.Options{Settings: map[string]string{"checkpoint_threshold": threshold}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Exec(t.Context(), duckdb.Schema()))
	return db, j
}

func TestACopyIsWholeWhileCommitsAndCheckpointsGoOn(t *testing.T) {
	db, j := liveLog(t, "256KB")
	const each = 500
	var committed atomic.Int64
	var writing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer writing.Wait()
	defer stop()
	commits := make(chan error, 1)
	writing.Go(func() {
		for ctx.Err() == nil && committed.Load() < 400*each {
			err := db.Exec(t.Context(), fmt.Sprintf(`INSERT INTO records BY NAME SELECT range AS position, 1 AS envelope, 'n' AS name,
				0 AS time_ms, 0 AS extra_ns, uuid() AS id, 0 AS tag, md5(range::VARCHAR) AS payload FROM range(%d + 1, %[1]d + 1 + %d)`, committed.Load(), each))
			committed.Add(each)
			select {
			case commits <- err:
			default:
			}
		}
		close(commits)
	})
	for range 12 {
		require.NoError(t, <-commits)
		j.Bounds.Head = committed.Load()
		resume, err := db.PutOffCheckpoints(t.Context())
		require.NoError(t, err)
		inMemory(t, func(c *duck.Conn) {
			require.NoError(t, attachCopy(c, "swarmkit_log", j.Log.Path, j))
			var rows, last, right int64
			require.NoError(t, c.Query(func(r *duck.Row) { rows, last, right = r.Int(), r.Int(), r.Int() },
				"SELECT count(*), max(position), count(*) FILTER (payload = md5(position::VARCHAR)) FROM swarmkit_log.records"))
			require.GreaterOrEqual(t, rows, j.Bounds.Head)
			require.Equal(t, []int64{rows, rows, 0}, []int64{last, right, rows % each})
		})
		require.NoError(t, resume())
	}
	var threshold string
	require.NoError(t, db.Query(t.Context(), func(r *duck.Row) { threshold = r.Text() }, "SELECT current_setting('checkpoint_threshold')"))
	require.Equal(t, "250.0 KiB", threshold)
}

func TestAQueryIsFedEveryRecordOfAnotherProvider(t *testing.T) {
	// Enough appends for DuckDB to give one to another thread, if it has one.
	const events = 16 * audit.Page
	log, err := audit.Open(t.Context(), memory.New())
	require.NoError(t, err)
	defer log.Close()
	records, envelope := make([]audit.Record, events), &audit.Envelope{RunID: "run"}
	for i := range records {
		records[i] = audit.Record{ID: uuid.New(), Name: "n", Payload: "{}", Envelope: envelope}
	}
	_, err = log.Append(t.Context(), records)
	require.NoError(t, err)
	var answer strings.Builder
	require.NoError(t, Run(t.Context(), Source{Log: log, Bounds: log.Known(), Scratch: t.TempDir()}, Request{SQL: "SELECT count(*) FROM events"}, &answer))
	require.Contains(t, answer.String(), fmt.Sprintf("\n[%d]\n", events))
}

func TestAServersCopyHasNoStateOrSalt(t *testing.T) {
	db, j := liveLog(t, "16MB")
	inMemory(t, func(c *duck.Conn) {
		require.NoError(t, attachAll(c, j, needs{log: true}))
		require.ErrorContains(t, c.Exec("FROM swarmkit_log.state"), "does not exist")
		require.ErrorContains(t, c.Exec("SELECT salt FROM swarmkit_log.envelopes"), "not found")
	})
	require.NoError(t, db.Exec(t.Context(), "SELECT salt FROM envelopes, state"), "the log itself keeps them")
}
