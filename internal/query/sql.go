package query

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/usersql"
)

var userSQL = api.DefineStream(&Routes, "sql", api.Read, (*Store).streamSQL)

func (s *Store) streamSQL(ctx context.Context, req usersql.Request, lines *api.Lines) error {
	bounds, err := s.Current(ctx)
	if err != nil {
		return err
	}
	source := usersql.Source{Log: s.Log, Bounds: bounds, Index: s.Index.DB, StaleBefore: s.StaleBefore(), Scratch: s.Workspace.State()}
	if s.Live == nil {
		source.Scratch = os.TempDir() // a reader may have no right to write in the workspace
	}
	return usersql.Run(ctx, source, req, lines)
}

// SQLResult is the answer to a query.
type SQLResult struct {
	Columns []usersql.Column `json:"columns"`
	// Rows are JSON arrays.
	Rows []json.RawMessage `json:"rows"`
	// Cut says why rows are missing, if any are.
	Cut string `json:"cut,omitempty"`
}

// SQL runs a query. It takes the whole answer at once, so that a slow reader holds nothing up.
func SQL(ctx context.Context, client *api.Client, req usersql.Request) (result SQLResult, err error) {
	err = client.Retry(ctx, func() (bool, error) {
		result = SQLResult{Rows: []json.RawMessage{}}
		return false, userSQL.Read(ctx, client, req, func(line []byte, _ bool) error {
			if bytes.HasPrefix(line, []byte("[")) {
				result.Rows = append(result.Rows, bytes.Clone(line))
				return nil
			}
			note := usersql.Note{Columns: result.Columns}
			err := json.Unmarshal(line, &note)
			result.Columns, result.Cut = note.Columns, cmp.Or(note.Cut, result.Cut)
			return err
		})
	})
	return result, err
}
