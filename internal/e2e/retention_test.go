package e2e

import (
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/internal/contract"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/redact"
)

// receiveLongAgo stores events under the clock of a synctest bubble, which starts in the year 2000.
func (w *workspace) receiveLongAgo(events string) {
	redactor, err := redact.New(redact.Config{})
	require.NoError(w.t, err)
	var records []audit.Record
	for batch := range contract.Parse(events, contract.Options{LogsOnly: true}) {
		records = append(records, intake.New(redactor).Logs(batch.Logs, audit.OriginTelemetry)...)
	}
	synctest.Test(w.t, func(t *testing.T) {
		store, err := duckdb.Open(t.Context(), duckdb.Config{Path: w.statePath(duckdb.FileName)}, false)
		require.NoError(t, err)
		log, err := audit.Open(t.Context(), store)
		require.NoError(t, err)
		defer log.Close()
		_, err = log.Append(t.Context(), records)
		require.NoError(t, err)
	})
}

// agedWorkspace keeps all for now. Its first 409 records are old.
func agedWorkspace(t *testing.T) *workspace {
	w := newWorkspace(t, "storage: {audit: {config: {retention_days: 0}}}")
	straddling, asking := newScript("straddling"), newScript("asking")
	begun := asking.begin()
	request, _ := asking.ask("q1", fields{})
	w.receiveLongAgo(newScript("old").whole(100) + straddling.begin() + straddling.turn(1) + begun + request)
	w.ingestText(straddling.turn(2) + straddling.end("completed") + newScript("new").whole(100))
	return w
}

func TestRetentionRemovesAPrefixAndLeavesTheRestVerifiable(t *testing.T) {
	t.Parallel()
	w := agedWorkspace(t)
	require.Len(t, w.runs(), 4)
	require.Len(t, w.json("review", "list"), 1)
	kept := w.write("kept", w.run("checkpoint"))

	w.write("workspace.yaml", "")
	s := w.serve()
	eventually(t, "the cut", func() bool { return w.intact().Get("pruned_through").Int() == 409 })
	check := func(w *workspace) {
		runs := w.runs()
		require.NotContains(t, runs, "old")
		require.Equal(t, `["completed",true,100]`, runs["straddling"].Get("[status,truncated,tokens_in]").Raw)
		require.Equal(t, `["completed",10000]`, runs["new"].Get("[status,truncated,tokens_in]").Raw)
		require.Empty(t, w.run("review", "list"))
		verdict := w.intact("--checkpoint", kept)
		require.Equal(t, verdict.Get("head").Int(), verdict.Get("derived_through").Int())
	}
	check(w)
	require.Contains(t, w.run("status", "--pretty"), "completed (truncated)")
	notes := w.json("events", "--filter", "origin=system")
	require.Equal(t, []string{"log_settings_changed", "hitl_resolved", "run_truncated", "run_truncated", "log_pruned"}, column(notes, "name"))
	require.Equal(t, `[0,365]`, notes[0].Get("payload.[before,after]").Raw)
	require.Equal(t, `["asking","rejected"]`, notes[1].Get("[run_id,payload.decision]").Raw)
	require.Equal(t, `[409,365]`, notes[4].Get("payload.[through_position,retention_days]").Raw)
	payloads, err := strangersVerify(w.run("export", "straddling", "--format", "bundle"), strings.TrimSpace(w.run("checkpoint", "--key")))
	require.NoError(t, err)
	require.Len(t, payloads, 6)
	s.stop()

	// A restored log has its derived tables built anew.
	restored := newWorkspace(t, "")
	restored.run("restore", w.write("log.backup", w.run("backup", "-")))
	check(restored)
	restored.editDatabase(duckdb.FileName, "DELETE FROM records WHERE position <= 512; DELETE FROM envelopes WHERE last_position <= 512")
	require.Contains(t, restored.damage(), "positions 410 to 512: missing")
}

func TestRetentionDoesNotRemoveDamage(t *testing.T) {
	t.Parallel()
	w := agedWorkspace(t)
	w.editDatabase(duckdb.FileName, "UPDATE records SET payload = '{}' WHERE position = 3")
	require.NoError(t, os.Remove(w.dir+"/workspace.yaml"))
	s := w.serve()
	eventually(t, "the refusal", func() bool { return strings.Contains(s.stderr.String(), "Retention is not running") })
	require.Regexp(t, "position 3,|positions 1 to 256", w.damage())

	for _, days := range []string{"-1", "1.5", "soon"} {
		w.write("workspace.yaml", "storage: {audit: {config: {retention_days: "+days+"}}}")
		require.Contains(t, w.fails("status"), "retention_days is "+days)
	}
}
