package duckdb

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// snapshot copies the file as it is at a version, to go back to if a migration does harm. The
// database is closed meanwhile, since closing the copy's source would drop DuckDB's lock.
func (s *Store) snapshot(ctx context.Context, version int64, options duck.Options) error {
	if err := s.db.Exec(ctx, "CHECKPOINT"); err != nil {
		return err
	}
	if err := s.db.Close(); err != nil {
		return err
	}
	if err := copyFile(s.path, fmt.Sprintf("%s.v%d", s.path, version)); err != nil {
		return err
	}
	db, err := duck.Open(s.path, options)
	if err == nil {
		s.db = db
	}
	return err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer target.Cleanup() //nolint:errcheck // it only removes the draft
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	return target.CloseAtomicallyReplace()
}
