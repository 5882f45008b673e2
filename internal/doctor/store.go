package doctor

import (
	"cmp"
	"context"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/disk"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
)

// Store examines the log and its derived tables.
var Store = api.Define(&query.Routes, "doctor/store", api.Read, examineStore)

func examineStore(s *query.Store, ctx context.Context, _ struct{}) (r Report, _ error) {
	bounds, err := s.Current(ctx)
	if err != nil {
		return nil, err
	}
	var runs int64
	if err := s.Index.DB.Query(ctx, func(row *duck.Row) { runs = row.Int() }, "SELECT count(*) FROM run_rows WHERE listed"); err != nil {
		return nil, err
	}
	last, err := s.Log.Read(ctx, audit.Range{After: max(bounds.Head-1, 0), Through: bounds.Head})
	if err != nil {
		return nil, err
	}
	provider, records := cmp.Or(s.Workspace.Storage.Audit.Provider, "duckdb"), term.Plural(bounds.Head-bounds.Pruned, "record")
	switch {
	case len(last) == 0:
		r.Add(CheckStore, Note, "Point a sender at this server, or try `swarmkit ingest FILE`.", "the %s log is empty", provider)
	case runs == 0:
		r.Add(CheckStore, Note, "`swarmkit events` shows what came. A trace is a run only if it has an agent or a model call.",
			"the %s log has %s, but none shows an agent at work", provider, records)
	default:
		r.Add(CheckStore, OK, "", "the %s log has %s of %s; the last came at %s", provider, records, term.Plural(runs, "run"),
			time.Unix(0, last[0].Received).UTC().Format(time.RFC3339))
	}
	if provider == "mock" {
		r.Add(CheckStore, Note, "Choose another storage.audit.provider to keep it.", "the log is in memory, and is lost when the server stops")
	}
	// DuckDB needs room for a checkpoint.
	const needed = 256 << 20
	if space, err := disk.SpaceAt(s.Workspace.State()); err == nil && space.Free < needed {
		r.Add(CheckStore, Problem, "Free some space, or set retention_days.", "the workspace's disk has only %d MiB free", space.Free>>20)
	}
	return r, nil
}
