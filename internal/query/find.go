package query

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// turns adds the columns that mapping the run's own trace does not give.
var turns = index.Runs.Only(append(strings.Split(index.Places.Columns, ", "), "waiting_on", "paused_on", "resumes", "resumed_by", "session_id")...)

// FindRun returns the run that an id, a unique prefix of one, or a trace id names.
func (s *Store) FindRun(ctx context.Context, name string) (index.Run, error) {
	return s.find(ctx, index.Runs, name)
}

func errLeft(runID string) error {
	return api.Errorf(http.StatusNotFound, "the records of run %s have left the log", runID)
}

// find is FindRun for some of the columns, which include those of [index.Places].
func (s *Store) find(ctx context.Context, columns *duck.Table[index.Run], name string) (index.Run, error) {
	if name == "" {
		return index.Run{}, api.Invalid("no run is named")
	}
	if _, err := s.Current(ctx); err != nil {
		return index.Run{}, err
	}
	exact, err := columns.Select(ctx, s.Index.DB, fmt.Sprintf("WHERE run_key = %d", audit.KeyOf(name)))
	if exact = slices.DeleteFunc(exact, func(row index.Run) bool { return row.ID != name }); err != nil {
		return index.Run{}, err
	} else if len(exact) > 0 && exact[0].Listed {
		return exact[0], nil
	}
	// Other libraries' spans inside our runs are kept, unlisted, under the trace's id.
	searches := []string{fmt.Sprintf("trace_key = %d AND root AND listed", index.TraceKey(event.OTelTraceID(name)))}
	if len(exact) > 0 {
		searches = append(searches, fmt.Sprintf("run_key = %d", exact[0].Key))
	}
	const shown = 5
	for _, search := range append(searches, "starts_with(run_id, $1) AND listed", "trace_id = $1 AND root AND listed", "starts_with(run_id, $1)") {
		var args []any
		if strings.Contains(search, "$1") {
			args = append(args, name)
		}
		rows, err := index.Places.Select(ctx, s.Index.DB, fmt.Sprintf("WHERE %s LIMIT %d", search, shown+1), args...)
		if err != nil {
			return index.Run{}, err
		}
		if len(rows) == 1 && columns != index.Places {
			return s.widen(ctx, columns, rows[0])
		} else if len(rows) == 1 {
			return rows[0], nil
		}
		var ids []string
		for _, row := range rows {
			ids = append(ids, row.ID)
		}
		if len(ids) > shown {
			ids[shown] = "and more"
		}
		if len(ids) > 1 {
			return index.Run{}, api.Invalid("%q names several runs: %s", name, strings.Join(ids, ", "))
		}
	}
	return index.Run{}, api.Errorf(http.StatusNotFound, "no run matches %q; `swarmkit status` lists them", name)
}

// widen returns more columns of a run's row.
func (s *Store) widen(ctx context.Context, columns *duck.Table[index.Run], run index.Run) (index.Run, error) {
	rows, err := columns.Select(ctx, s.Index.DB, fmt.Sprintf("WHERE run_key = %d", run.Key))
	if err != nil || len(rows) == 0 {
		return run, cmp.Or(err, errLeft(run.ID))
	}
	return rows[0], nil
}

// traceRuns returns the places of all runs in a run's trace.
func (s *Store) traceRuns(ctx context.Context, run index.Run) ([]index.Run, error) {
	if run.Alone {
		return []index.Run{run}, nil
	}
	return index.Places.Select(ctx, s.Index.DB, fmt.Sprintf("WHERE trace_key = %d", run.TraceKey))
}

// Family returns the rows of a run and its descendants, parents first.
func (s *Store) Family(ctx context.Context, run index.Run) ([]index.Run, error) {
	rows, err := index.Runs.Select(ctx, s.Index.DB, fmt.Sprintf("WHERE trace_key = %d", run.TraceKey))
	return familyIn(rows, run), err
}

// familyKeys returns the keys of the run that name names and of its descendants.
func (s *Store) familyKeys(ctx context.Context, name string) (keys []audit.RunKey, err error) {
	at, err := s.locate(ctx, index.Places, name)
	for _, row := range familyIn(at.trace, at.run) {
		keys = append(keys, row.Key)
	}
	return keys, err
}

func familyIn(rows []index.Run, run index.Run) []index.Run {
	family, children := []index.Run{run}, map[string][]index.Run{}
	for _, row := range rows {
		if row.ID == run.ID {
			family[0] = row
		} else if !row.Root {
			children[row.ParentRunID] = append(children[row.ParentRunID], row)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i].ID]...)
	}
	return family
}
