package duckdb

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
)

// WriteParquet writes the records that each yields, from any provider, as a Parquet file with the
// columns of the view `events`, in order of position. It works in a temporary folder.
func WriteParquet(ctx context.Context, out io.Writer, each func(yield func(audit.Commit) error) error) error {
	dir, err := os.MkdirTemp("", "swarmkit-export")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	db, err := duck.Open(filepath.Join(dir, "records.duckdb"), duck.Options{Settings: map[string]string{"checkpoint_threshold": "1TB", "memory_limit": "1GB"}})
	if err != nil {
		return err
	}
	defer db.Close()
	if err := db.Exec(ctx, "PRAGMA disable_checkpoint_on_shutdown;"+Schema()); err != nil {
		return err
	}
	err = db.Transaction(ctx, func(c *duck.Conn) error {
		return each(func(commit audit.Commit) error { return AppendTo(c, commit) })
	})
	if err != nil {
		return err
	}
	path := filepath.Join(dir, "events.parquet")
	if err := db.Exec(ctx, "COPY (FROM events ORDER BY position) TO "+duck.Quote(path)+" (FORMAT parquet, COMPRESSION zstd)"); err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(out, file)
	return err
}
