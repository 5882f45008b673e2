// Package index keeps the tables that are derived from the log: runs, model calls, tool calls
// and reviews.
//
// They live in a DuckDB file of their own, whichever provider keeps the log. The file can be
// deleted at any time when no server runs, and is rebuilt from the log.
package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
)

// FileName is the index's name in the workspace's state folder.
const FileName = "index.duckdb"

// formatVersion changes when the same log would give other rows.
const formatVersion = 1

// ErrBehind means that a read-only index is missing or does not match the log.
var ErrBehind = errors.New("the derived tables are behind the log")

// progress says what the rows were derived from. Each flush appends one.
type progress struct {
	// Basis names the log, the prices and the format.
	Basis   string `db:"basis"`
	Pruned  int64  `db:"pruned"`
	Through int64  `db:"through"`
	// Mark is the time at which the record at Through was received. It tells the log from an
	// older copy that has since grown differently.
	Mark int64 `db:"mark"`
}

var progressTable = duck.NewTable[progress]("progress")

func definition() string {
	return Runs.Definition() + Calls.Definition() + Tools.Definition() + Reviews.Definition() + Signals.Definition() + progressTable.Definition()
}

func basisOf(ctx context.Context, log audit.Reader, prices *price.Table) (string, error) {
	id, err := audit.StateValue(ctx, log, audit.StateID)
	return fmt.Sprintf("%s %s %d %x", id, prices.Fingerprint(), formatVersion, audit.KeyOf(definition())), err
}

// Index reads the derived tables.
type Index struct {
	// DB is for queries over [Runs], [Calls], [Tools], [Reviews] and [Signals].
	DB *duck.DB
}

func openFile(path string, readOnly bool) (*duck.DB, error) {
	db, err := duck.Open(path, duck.ForStore(readOnly, 8<<10, "12MB", map[string]string{
		"memory_limit":         "256MB",
		"checkpoint_threshold": "8MB",
	}))
	if errors.Is(err, duck.ErrLocked) {
		return nil, fmt.Errorf("%w: %w", audit.ErrBusy, err)
	}
	return db, err
}

// OpenReadOnly opens the index at path. It takes no log, so that both can be opened at once;
// call [Index.Matches] before any query.
func OpenReadOnly(path string) (*Index, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, ErrBehind
	}
	db, err := openFile(path, true)
	if err != nil && !errors.Is(err, audit.ErrBusy) {
		return nil, fmt.Errorf("%w: %w", ErrBehind, err)
	}
	return &Index{db}, err
}

// Matches returns [ErrBehind] unless the rows are those of the whole log at these prices.
func (x *Index) Matches(ctx context.Context, log audit.Reader, bounds audit.Bounds, prices *price.Table) error {
	at, ok, err := x.progress(ctx, log, prices)
	if err == nil && (!ok || at.Through != bounds.Head || at.Pruned != bounds.Pruned) {
		return ErrBehind
	}
	return err
}

// progress returns how far the rows go, and false if they are not of this log and these prices.
func (x *Index) progress(ctx context.Context, log audit.Reader, prices *price.Table) (at progress, ok bool, err error) {
	basis, err := basisOf(ctx, log, prices)
	if err != nil {
		return at, false, err
	}
	// An error here means a file that is new, damaged or of another format.
	rows, _ := progressTable.Select(ctx, x.DB, "ORDER BY rowid DESC LIMIT 1")
	if len(rows) == 0 || rows[0].Basis != basis {
		return progress{Basis: basis}, false, ctx.Err()
	}
	if at = rows[0]; at.Through == 0 {
		return at, true, nil
	}
	last, err := log.Read(ctx, audit.Range{After: at.Through - 1, Through: at.Through})
	if err != nil || len(last) != 1 || last[0].Received != at.Mark {
		return progress{Basis: basis}, false, err
	}
	return at, true, nil
}

// Locate implements [scope.Directory].
func (x *Index) Locate(ctx context.Context, runs []audit.RunKey, traces [][16]byte) (locations []scope.Location, err error) {
	keys := make([]int64, len(traces))
	for i, id := range traces {
		keys[i] = TraceKey(id)
	}
	// Two scans, since DuckDB pushes down a list but not an OR of two.
	for column, list := range map[string]string{"run_key": duck.List(runs), "trace_key": duck.List(keys)} {
		if list == duck.List[int64](nil) {
			continue
		}
		err = errors.Join(err, x.DB.Query(ctx, func(r *duck.Row) {
			locations = append(locations, scope.Location{RunID: r.Text(), First: r.Int(), Last: r.Int(), Trace: parseTrace(r.View())})
		}, "SELECT run_id, first_position, last_position, otel_trace_id FROM run_rows WHERE "+column+" IN "+list))
	}
	return locations, err
}

// Close closes the file.
func (x *Index) Close() error { return x.DB.Close() }
