package duckdb

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/internal/duck"
)

func TestContract(t *testing.T) {
	audittest.Run(t, func(t *testing.T) audittest.Opener {
		path := filepath.Join(t.TempDir(), FileName)
		return func() (audit.Provider, error) { return Open(t.Context(), Config{Path: path}, false) }
	})
}

func TestEventsViewJoinsTheEnvelopeAndReadsAuditFields(t *testing.T) {
	store, err := Open(t.Context(), Config{Path: filepath.Join(t.TempDir(), FileName)}, false)
	require.NoError(t, err)
	log, err := audit.Open(t.Context(), store)
	require.NoError(t, err)
	defer log.Close()
	records := audittest.Events("run-1", 7, 9)
	records[0].Payload = `{"verdict":"pass","cost_usd":0.5,"parent_context":["root"]}`
	records[1].Payload = `{"cost_usd":"NaN","parent_context":5}`
	_, err = log.Append(t.Context(), records)
	require.NoError(t, err)

	var got string
	require.NoError(t, store.db.Query(t.Context(), func(r *duck.Row) { got = r.Text() },
		`SELECT concat_ws(' ', min(run_id), min(verdict), sum(cost_usd), min(parent_context)::VARCHAR, min(timestamp), arg_min(event_id, position)) FROM events`))
	require.Equal(t, "run-1 pass 0.5 [root] 1970-01-01 00:00:00.007 "+records[0].ID.String(), got)
}

func TestReadOnlyOpenCreatesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", FileName)
	_, err := Open(t.Context(), Config{Path: path}, true)
	require.ErrorIs(t, err, audit.ErrNoStore)
	require.ErrorContains(t, err, path)
	require.NoDirExists(t, filepath.Dir(path))
}
