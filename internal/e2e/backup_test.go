package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func unpackedText(t *testing.T, path string) string {
	packed, err := os.ReadFile(path)
	require.NoError(t, err)
	decoder, err := zstd.NewReader(nil)
	require.NoError(t, err)
	defer decoder.Close()
	text, err := decoder.DecodeAll(packed, nil)
	require.NoError(t, err)
	return string(text)
}

func TestABackupTakenWhileServingRestoresTheSameLog(t *testing.T) {
	t.Parallel()
	w, _ := twoRuns(t)
	s := w.serve()
	s.post(newScript("live").whole(2))
	w.run("export", "first")
	backup := filepath.Join(w.dir, "log.backup")
	w.run("backup", backup)
	require.Contains(t, w.fails("backup", backup), "replaces nothing")
	require.Contains(t, w.fails("restore", backup), "in use")
	kept, events, status := w.write("kept", w.run("checkpoint")), w.run("events"), w.run("status", "--all")
	s.post(newScript("after").whole(1))
	s.stop()
	require.Contains(t, w.fails("restore", backup), "not empty")
	require.NotContains(t, unpackedText(t, backup), w.stateText("checkpoint.key"))
	w.intact(backup, "--checkpoint", kept)

	restored := newWorkspace(t, "")
	restored.run("restore", backup)
	require.Equal(t, `[816,816]`, restored.intact("--checkpoint", kept).Get("[head,signed_through]").Raw)
	require.Equal(t, events, restored.run("events"))
	require.Equal(t, status, restored.run("status", "--all"))
	restored.ingestText(newScript("first").whole(100) + newScript("new").whole(1))
	require.Equal(t, `[822,822]`, restored.intact("--checkpoint", kept).Get("[head,signed_through]").Raw, "copies are still known")

	// The workspace has signed more than the backup holds, which a restore must not hide.
	require.NoError(t, os.Remove(w.statePath("audit.duckdb")))
	require.Contains(t, w.fails("restore", backup), "use a new workspace")
}

func TestARestoreKeepsCursors(t *testing.T) {
	t.Parallel()
	before, after := newJaeger(t).start(), newJaeger(t).start()
	forwardingTo := func(j *jaeger) *workspace { return newWorkspace(t, "forward: [{name: traces, endpoint: "+j.url()+"}]") }
	w, restored := forwardingTo(before), forwardingTo(after)
	s := w.serve()
	s.post(newScript("sent").whole(1))
	sent := w.runs()["sent"].Get("otel_trace_id").Str
	before.await(sent, 6)
	s.stop()
	restored.run("restore", w.write("log.backup", w.run("backup", "-")))
	restored.serve().post(newScript("new").whole(1))
	after.await(restored.runs()["new"].Get("otel_trace_id").Str, 6)
	require.Empty(t, after.spans(sent))
}

func TestABadBackupRestoresNothing(t *testing.T) {
	t.Parallel()
	w, _ := twoRuns(t)
	text := unpackedText(t, w.write("log.backup", w.run("backup", "-")))
	target := newWorkspace(t, "")
	for want, bad := range map[string]string{
		"cut short":        text[:len(text)/2],
		"not those signed": strings.Replace(text, "gpt-4o-mini", "gpt-4o-maxi", 1),
		"it is an export":  w.run("export", "--format", "bundle"),
		"neither":          w.run("events"),
	} {
		require.Contains(t, target.fails("restore", target.write("bad", bad)), want)
	}
	target.run("restore", target.write("good", text))
	target.intact()
}

func TestAStoreFromANewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.ingestText(newScript("run").whole(1))
	w.editDatabase("audit.duckdb", "PRAGMA disable_checkpoint_on_shutdown; INSERT INTO schema_version VALUES (99)")
	before := w.stateText("audit.duckdb") + w.stateText("audit.duckdb.wal")
	for _, args := range [][]string{{"status"}, {"verify"}, {"ingest", w.write("more.jsonl", newScript("more").whole(1))}} {
		require.Contains(t, w.fails(args...), "upgrade swarmkit")
	}
	require.True(t, before == w.stateText("audit.duckdb")+w.stateText("audit.duckdb.wal"))
}
