package duck

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHelpedCheckpointsKeepEveryRowInOrder(t *testing.T) {
	const commits, rows = 4, 7000
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "helped.duckdb")
	db, err := Open(path, Options{HelpCheckpoints: true, RowGroupRows: 2048, Settings: map[string]string{
		// Every commit runs a checkpoint, which is slow enough for help to come before its tasks do.
		"threads": "1", "checkpoint_threshold": "1KB", "debug_checkpoint_sleep_ms": fmt.Sprint(2 * slowCommit.Milliseconds()),
	}})
	require.NoError(t, err)
	require.NoError(t, db.Exec(ctx, "CREATE TABLE t (n BIGINT, text VARCHAR USING COMPRESSION zstd)"))
	for commit := range commits {
		require.NoError(t, db.Transaction(ctx, func(c *Conn) error {
			return c.Append("t", rows, func(i int, row *NewRow) {
				row.Int(int64(commit*rows + i))
				row.Text(fmt.Sprint("the text of row ", commit*rows+i))
			})
		}))
		_, err := os.Stat(path + ".wal")
		require.ErrorIs(t, err, os.ErrNotExist, "a checkpoint has run")
	}
	require.NoError(t, db.Close())

	db, err = Open(path, Options{ReadOnly: true})
	require.NoError(t, err)
	defer db.Close()
	for _, after := range []int{-1, 9000} {
		next := int64(after + 1)
		require.NoError(t, db.QueryOften(ctx, func(r *Row) {
			require.Equal(t, next, r.Int())
			require.Equal(t, fmt.Sprint("the text of row ", next), r.Text())
			next++
		}, "FROM t WHERE n > $1", after))
		require.EqualValues(t, commits*rows, next)
	}
}
