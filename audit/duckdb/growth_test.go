package duckdb

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/internal/duck"
)

func openAt(t *testing.T, config Config) (*Store, *audit.Log) {
	store, err := Open(t.Context(), config, false)
	require.NoError(t, err)
	return store, audittest.OpenLog(t, func() (audit.Provider, error) { return store, nil })
}

func TestLargePayloadsStayWithinTheMemoryLimit(t *testing.T) {
	store, log := openAt(t, Config{Path: filepath.Join(t.TempDir(), FileName), MemoryLimit: "96MB"})
	payload := `{"text":"` + strings.Repeat("語é", 1<<20) + `"}`
	for n := range 4 { // 120 MiB in all
		records := audittest.Events("run", 6*n, 6*n+6)
		for i := range records {
			records[i].Payload = payload
		}
		audittest.Add(t, log, records)
	}
	require.NoError(t, store.db.Exec(t.Context(), "CHECKPOINT"))
	read := 0
	count := func(page []audit.Record) error {
		require.LessOrEqual(t, (len(page)-1)*len(payload), audit.PageBytes)
		for i := range page {
			require.True(t, page[i].Payload == payload)
		}
		read += len(page)
		return nil
	}
	require.NoError(t, audit.Scan(t.Context(), store, audit.Range{Through: log.Head()}, count))
	require.NoError(t, store.ReadRuns(t.Context(), []audit.RunKey{audit.KeyOf("run")}, audit.Range{Through: log.Head()}, count))
	require.EqualValues(t, 2*log.Head(), read)
}

func TestPrunedSpaceIsReused(t *testing.T) {
	path := filepath.Join(t.TempDir(), FileName)
	_, log := openAt(t, Config{Path: path})
	const rounds, each = 16, 2000
	var sizes []int64
	for round := range int64(rounds) {
		records := audittest.Events(fmt.Sprint("run-", round), 0, each)
		for i := range records {
			noise := make([]byte, 500)
			_, _ = rand.Read(noise)
			records[i].Payload = fmt.Sprintf(`{"text":"%x"}`, noise)
		}
		before := log.Head()
		audittest.Add(t, log, records)
		require.NoError(t, log.PruneThrough(t.Context(), before))
		info, err := os.Stat(path)
		require.NoError(t, err)
		sizes = append(sizes, info.Size())
	}
	t.Log(sizes)
	require.Less(t, sizes[rounds-1], int64(rounds*each*500/2), "half of what was written, compressed")
}

func TestAMigrationFollowsASnapshot(t *testing.T) {
	config := Config{Path: filepath.Join(t.TempDir(), FileName)}
	_, log := openAt(t, config)
	audittest.Add(t, log, audittest.Events("run", 0, 3))
	tree, released := log.Tree(), migrations
	require.NoError(t, log.Close())
	defer func() { migrations = released }()

	migrations = append(released[:len(released):len(released)], "CREATE TABLE a (n BIGINT);", "INSERT INTO a VALUES (7);")
	store, log := openAt(t, config)
	require.Equal(t, tree, log.Tree())
	var n int64
	require.NoError(t, store.db.Query(t.Context(), func(r *duck.Row) { n = r.Int() }, "FROM a"))
	require.EqualValues(t, 7, n)
	require.NoError(t, log.Close())

	migrations = released
	_, err := Open(t.Context(), config, false)
	require.ErrorContains(t, err, "upgrade swarmkit")
	_, snapshot := openAt(t, Config{Path: fmt.Sprintf("%s.v%d", config.Path, len(released))})
	require.Equal(t, tree, snapshot.Tree())
}
