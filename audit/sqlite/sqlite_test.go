package sqlite

import (
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func opener(t testing.TB, path string) audittest.Opener {
	return func() (audit.Provider, error) { return Open(t.Context(), Config{Path: path}, false) }
}

func TestContract(t *testing.T) {
	audittest.Run(t, func(t *testing.T) audittest.Opener {
		return opener(t, filepath.Join(t.TempDir(), "odd ?#% name", FileName))
	})
}

func TestTheDatabaseRefusesChangesAndPruningFreesRows(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	log := audittest.OpenLog(t, opener(t, path))
	audittest.Add(t, log, audittest.Events("a", 0, 9000))
	audittest.Add(t, log, audittest.Events("b", 0, 5))
	db, err := sql.Open("sqlite3", path)
	require.NoError(t, err)
	defer db.Close()
	for _, statement := range []string{
		"UPDATE records SET payload = '{}'", "DELETE FROM records", "UPDATE envelopes SET run_key = 1", "DELETE FROM envelopes",
		"UPDATE subtrees SET idx = -idx", "DELETE FROM subtrees", "UPDATE head SET position = 1", "DELETE FROM head",
	} {
		_, err := db.Exec(statement)
		require.ErrorContains(t, err, "append-only", statement)
	}
	require.NoError(t, log.PruneThrough(t.Context(), 9000))
	var rows int
	require.NoError(t, db.QueryRow("SELECT (SELECT count(*) FROM records) + (SELECT count(*) FROM envelopes)").Scan(&rows))
	require.Equal(t, 5+1, rows)
	_, err = db.Exec("INSERT INTO records VALUES (9999, 9001, 'forged', 0, 0, x'00', 0, '{}')")
	require.NoError(t, err)
	faults, err := log.Provider.(audit.Inspector).Inspect(t.Context())
	require.NoError(t, err)
	require.Contains(t, faults[0], "position 9999")
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(path + suffix)
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
	}
}

func TestASecondWriterIsRefusedAndThenStoresNothingTwice(t *testing.T) {
	open := opener(t, filepath.Join(t.TempDir(), FileName))
	first, second := audittest.OpenLog(t, open), audittest.OpenLog(t, open)
	audittest.Add(t, first, audittest.Events("a", 0, 5))
	_, err := second.Append(t.Context(), audittest.Events("a", 0, 7))
	require.ErrorContains(t, err, "another process is writing")
	require.Equal(t, 2, audittest.Add(t, second, audittest.Events("a", 0, 7)))
}

func TestLargeRecordsAreReadAFewAtATime(t *testing.T) {
	log := audittest.OpenLog(t, opener(t, filepath.Join(t.TempDir(), FileName)))
	records := audittest.Events("a", 0, 5)
	for i := range records {
		records[i].Payload = `{"text":"` + strings.Repeat("x", 6<<20) + `"}`
	}
	audittest.Add(t, log, records)
	var pages []int
	count := func(page []audit.Record) error {
		pages = append(pages, len(page))
		return nil
	}
	require.NoError(t, audit.Scan(t.Context(), log.Provider, audit.Range{Through: 5}, count))
	require.NoError(t, log.ReadRuns(t.Context(), []audit.RunKey{audit.KeyOf("a")}, audit.Range{Through: 5}, count))
	require.Equal(t, []int{3, 2, 3, 2}, pages)
}

func TestReadOnlyOpenCreatesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "state", FileName)
	_, err := Open(t.Context(), Config{Path: path}, true)
	require.ErrorIs(t, err, audit.ErrNoStore)
	require.ErrorContains(t, err, path)
	require.NoDirExists(t, filepath.Dir(path))
}
