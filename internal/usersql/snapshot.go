package usersql

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// reserve stays free: ingest must not run out of room because of a query.
const reserve = 128 << 20

// makeScratch makes a folder for one query, and removes any that a crash has left.
func makeScratch(parent string) (string, error) {
	const prefix = "swarmkit-sql-"
	if freeBytes(parent) < reserve {
		parent = os.TempDir()
	}
	old, _ := filepath.Glob(filepath.Join(parent, prefix+"*")) // it fails only for a parent whose name is a bad pattern
	for _, dir := range old {
		if info, err := os.Lstat(dir); err == nil && time.Since(info.ModTime()) > 2*MaxTimeout {
			_ = os.RemoveAll(dir) // it may be another user's
		}
	}
	return os.MkdirTemp(parent, prefix)
}

func freeBytes(dir string) int64 {
	var stat syscall.Statfs_t
	if syscall.Statfs(dir, &stat) != nil {
		return 0
	}
	return int64(stat.Bavail * uint64(stat.Bsize))
}

// attachCopy attaches a copy of a database that another process is writing.
//
// A database with its write-ahead logs, copied while no checkpoint completes, is what a crash
// would leave, and DuckDB recovers that. A checkpoint rewrites the header, which gives it away.
func attachCopy(c *duck.Conn, name, path string, j *job) (err error) {
	copied := filepath.Join(j.Scratch, name+".duckdb")
	const tries = 8
	for try := range tries {
		time.Sleep(time.Duration(try) * 50 * time.Millisecond)
		var still bool
		if still, err = copyDatabase(path, copied); err != nil {
			return fmt.Errorf("copy %s for the query: %w", filepath.Base(path), err)
		} else if !still {
			err = errors.New("checkpoints kept changing it")
			continue
		}
		if err = c.Exec(fmt.Sprintf("ATTACH %s AS %s", duck.Quote(copied), name)); err != nil {
			continue
		}
		// The end of a checkpoint renames one log to the other, and a copy may miss both.
		reached := "SELECT max(through) FROM swarmkit_index.progress"
		if path == j.Log.Path {
			reached = "SELECT max(position) FROM swarmkit_log.records"
		}
		var through int64
		if err = c.Query(func(r *duck.Row) { through = r.Int() }, reached); err != nil || max(through, j.Bounds.Pruned) >= j.Bounds.Head {
			return err
		}
		err = errors.Join(errors.New("the copy lacks the latest records"), c.Exec("DETACH "+name))
	}
	return fmt.Errorf("copy %s for the query: %w", filepath.Base(path), err)
}

// copyDatabase reports whether no checkpoint completed while it copied.
func copyDatabase(from, to string) (still bool, err error) {
	before, err := header(from)
	if err != nil {
		return false, err
	}
	// The logs go first, since they may refer to blocks that a large commit wrote to the file.
	for _, suffix := range []string{".wal.checkpoint", ".wal", ""} {
		_ = os.Remove(to + suffix) // left by an earlier try, if at all
		if err := copyFile(from+suffix, to+suffix); err != nil && (suffix == "" || !errors.Is(err, fs.ErrNotExist)) {
			return false, err
		}
	}
	after, err := header(from)
	return bytes.Equal(before, after), err
}

func header(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const headerBytes = 3 * 4096
	return io.ReadAll(io.LimitReader(f, headerBytes))
}

// copyFile shares blocks where the file system can, as Btrfs and XFS do.
func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	if free := freeBytes(filepath.Dir(to)); free < 2*info.Size()+reserve {
		return fmt.Errorf("it takes %d MiB, and only %d MiB are free; with the server stopped no copy is needed", info.Size()>>20, free>>20)
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
