package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// sqlEvents is a completed run of three turns, and an open one with a call of each kind and a review.
func sqlEvents() string {
	done, open := newScript("done"), newScript("open")
	return done.whole(3) + open.begin() + open.tool("=cmd|' /C calc'!A0", nil, 50, "-2+3\x1b[2J") +
		open.event("note", "session:open", fields{"error_message": strings.Repeat("long ", 4000)}) +
		open.event("llm.call.start", "turn:open:1", fields{"model": "gpt-4o-mini"})
}

func requireViews(t *testing.T, w *workspace) {
	t.Helper()
	require.JSONEq(t, `{"n":21,"first":"2026-09-21T14:13:20.010000Z","recent":21,"longest":20000}`, w.run("sql",
		`SELECT count(*) n, min(timestamp) AS first, count(*) FILTER (received_at > now() - INTERVAL 1 HOUR) recent,
			max(length(payload ->> 'error_message')) longest FROM events WHERE run_id IN ('done', 'open'); -- all of them`))
	runs := w.json("sql", "SELECT run_id, status, tokens_in, cost_usd FROM runs ORDER BY run_id")
	require.JSONEq(t, `{"run_id":"open","status":"stale","tokens_in":null,"cost_usd":null}`, runs[1].Raw)
	require.EqualValues(t, 300, runs[0].Get("tokens_in").Int())
	require.JSONEq(t, `{"calls":4,"counted":3,"stale":1,"tools":1,"reviews":0}`, w.run("sql", `WITH c AS (FROM model_calls)
		SELECT count(*) calls, count(tokens_in) counted, count(*) FILTER (status = 'stale') stale,
			(SELECT count(*) FROM tool_calls) tools, (SELECT count(*) FROM reviews) reviews FROM c`))
}

func requireSQLIsConfined(t *testing.T, w *workspace) {
	t.Helper()
	log, note := filepath.Join(w.dir, ".swarmkit", "audit.duckdb"), w.write("note.csv", "a\nprivate\n")
	before := w.run("events")
	for query, refusal := range map[string]string{
		"DELETE FROM events":                                        "single SELECT",
		"SELECT 1; SELECT 2":                                        "single SELECT",
		"COMMIT; DELETE FROM swarmkit_log.records":                  "single SELECT",
		"WITH x AS (DELETE FROM runs RETURNING *) SELECT 1":         "single SELECT",
		"COPY (FROM runs) TO 'out.csv'":                             "single SELECT",
		"SET enable_external_access = true":                         "single SELECT",
		"FROM read_blob('" + log + "')":                             "read_blob is not allowed",
		"SELECT (WITH x AS (FROM checkpoint()) FROM x)":             "checkpoint is not allowed",
		"FROM query('FROM swarmkit_log.state')":                     "query is not allowed",
		"FROM '" + note + "'":                                       "no view",
		`FROM (WITH "note.csv" AS (SELECT 1) SELECT 1), "note.csv"`: "no view",
		"FROM state":                        "no view",
		"SUMMARIZE swarmkit_log.main.state": "no view",
		"SELECT (SELECT min(salt) FROM swarmkit_log.envelopes)": "no view",
		"SELECT salt FROM events":                               `"salt" not found`,
	} {
		require.Contains(t, w.fails("sql", query), refusal, query)
	}
	require.Equal(t, before, w.run("events"))
	require.NoFileExists(t, filepath.Join(w.dir, "out.csv"))
}

func TestSQLWithAndWithoutAServer(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "stale_after: 1ms")
	require.Contains(t, w.fails("sql", "SELECT 1"), w.dir, "no store is an error")
	w.run("ingest", w.write("events.jsonl", sqlEvents()))
	requireViews(t, w)
	requireSQLIsConfined(t, w)
	w.serve()
	requireViews(t, w)
	requireSQLIsConfined(t, w)
}

func TestSQLOverALogThatIsNoDuckDBFile(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "stale_after: 1ms\nstorage: {audit: {provider: mock}}")
	w.serve().post(sqlEvents())
	requireViews(t, w)
}

func TestSQLOutput(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.run("ingest", w.write("events.jsonl", sqlEvents()))
	const query = `SELECT tool_name, error_message, -duration_ms AS "=ms", NULL AS nothing, 'a,"b"' AS quoted, ' @x' AS spaced FROM tool_calls`
	rows, err := csv.NewReader(strings.NewReader(w.run("sql", "--csv", query))).ReadAll()
	require.NoError(t, err)
	require.Equal(t, [][]string{
		{"tool_name", "error_message", "'=ms", "nothing", "quoted", "spaced"},
		{"'=cmd|' /C calc'!A0", `'-2+3\u001b[2J`, "-50.0", "", `a,"b"`, "' @x"},
	}, rows)
	require.Contains(t, w.screen("sql", query), "NULL")
	require.Contains(t, w.screen("sql", "FROM events"), "Row 21")
	require.JSONEq(t, `{"a":"nan","a_1":[1,2],"big":170141183460469231731687303715884105727,"j":{"k":1}}`,
		w.run("sql", "SELECT 'nan'::DOUBLE a, [1, 2] a, 170141183460469231731687303715884105727 big, '{\"k\":\n1}'::JSON j"))
	require.JSONEq(t, `{"n":1}`, w.try("\ufeff-- saved on Windows\r\nSELECT 1 n;\r\n", "sql", "-").stdout)

	cut := w.try("", "sql", "--limit", "3", "SELECT a.range n FROM range(100000) a, range(100000) b")
	require.Len(t, jsonLines(t, cut.stdout), 3)
	require.Contains(t, cut.stderr, "more rows than the limit of 3")
	whole := w.try("", "sql", "--limit", "3", "SELECT range n FROM range(3) ORDER BY n DESC")
	require.Equal(t, []string{"2", "1", "0"}, column(jsonLines(t, whole.stdout), "n"))
	require.Empty(t, whole.stderr)
}

const endlessSQL = "SELECT sum(hash(a.range + b.range, e.position)) FROM range(1000000) a, range(1000000) b, events e"

func TestSQLLeavesIngestAlone(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.run("ingest", w.write("events.jsonl", sqlEvents()))

	// A query that is under way does not keep a server from starting, and goes on through it.
	scratch := t.TempDir()
	w.env = []string{"TMPDIR=" + scratch}
	working := func(dir string) bool {
		found, err := filepath.Glob(filepath.Join(dir, "swarmkit-sql-*"))
		return err == nil && len(found) > 0
	}
	endless := w.start("sql", "--timeout", "10m", endlessSQL)
	eventually(t, "the query to begin", func() bool { return working(scratch) })
	s := w.serve()
	state := filepath.Join(w.dir, ".swarmkit")
	eventually(t, "the server to take the query over", func() bool { return working(state) })
	s.post(newScript("meanwhile").whole(2))
	require.True(t, endless.running())
	endless.kill()
	eventually(t, "the copies to be removed", func() bool { return !working(state) && !working(scratch) })

	require.Contains(t, w.fails("sql", "--timeout", "300ms", endlessSQL), "deadline of 300ms")

	// Each copy has all that was acknowledged before it, while commits go on.
	var sending sync.WaitGroup
	const runs = 12
	acknowledged := make(chan int, runs)
	sending.Go(func() {
		defer close(acknowledged)
		for n := 1; n <= runs; n++ {
			s.post(newScript(fmt.Sprint("busy-", n)).whole(200))
			acknowledged <- n
		}
	})
	for n := range acknowledged {
		if n%3 == 0 {
			got := w.json("sql", `SELECT count(*) n, (SELECT count(*) FROM runs WHERE run_id LIKE 'busy-%') runs FROM events WHERE run_id LIKE 'busy-%'`)[0]
			require.GreaterOrEqual(t, got.Get("n").Int(), int64(n*802))
			require.GreaterOrEqual(t, got.Get("runs").Int(), int64(n))
		}
	}
	sending.Wait()
	s.stop()
	require.Len(t, w.runs(), 3+runs)
	entries, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestSQLThatWantsAllMemoryFailsAlone(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	s.post(newScript("before").whole(1))
	require.Contains(t, w.fails("sql", "--limit", "0", "--timeout", "2m", "SELECT repeat('x', 1000000) || range FROM range(100000)"), "too much memory")
	s.post(newScript("after").whole(1))
	require.Len(t, w.runs(), 2)
}
