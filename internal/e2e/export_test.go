package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// interleaved returns a workspace in which the runs "wanted" and "other" take turns.
func interleaved(t *testing.T) *workspace {
	w, wanted, other := newWorkspace(t, ""), newScript("wanted"), newScript("other")
	events := wanted.begin() + other.begin()
	for n := range 400 {
		if events += other.turn(n); n%97 == 5 {
			events += wanted.turn(n)
		}
	}
	w.ingestText(events + wanted.event("hitl_requested", "", fields{"summary": strings.Repeat("ü \u009b\" ", 3000)}) + other.end("completed"))
	return w
}

func TestABundleVerifiesWithNoDatabaseAndByTheDocsAlone(t *testing.T) {
	t.Parallel()
	w := interleaved(t)
	bundle, key := w.run("export", "want", "--format", "bundle"), strings.TrimSpace(w.run("checkpoint", "--key"))
	require.NotContains(t, bundle, "other")
	require.NotContains(t, bundle, w.stateText("checkpoint.key"))
	payloads, err := strangersVerify(bundle, key)
	require.NoError(t, err)
	require.Len(t, payloads, 22)

	auditor := &workspace{t: t, dir: t.TempDir()}
	require.EqualValues(t, 22, auditor.intact(auditor.write("b", bundle), "--key", key).Get("records").Int())
	auditor.intact(auditor.write("b", "\ufeff"+strings.ReplaceAll(bundle, "\n", "\r\n")))
	require.Contains(t, auditor.try("", "verify", "b").stderr, "The key came from the file itself")
	require.NoDirExists(t, auditor.statePath(""))
	lines := strings.SplitAfter(bundle, "\n")
	for _, bad := range []string{
		strings.Replace(bundle, "gpt-4o-mini", "gpt-4o-maxi", 1),
		strings.Replace(bundle, "import", "control", 1),
		strings.Join(lines[:2], "") + strings.Join(lines[3:], ""),
		strings.Join(lines[:len(lines)-4], ""),
	} {
		auditor.damage(auditor.write("b", bad))
		_, err := strangersVerify(bad, key)
		require.Error(t, err)
	}
	forger := interleaved(t)
	require.Contains(t, auditor.damage(auditor.write("b", forger.run("export", "--format", "bundle")), "--key", key), "none of the keys given")
}

func TestExportsHoldWhatWasChosenAndAreRecorded(t *testing.T) {
	t.Parallel()
	w := interleaved(t)
	lines := w.run("export", "wanted")
	require.Equal(t, w.run("logs", "wanted"), lines)
	copied := newWorkspace(t, "")
	copied.ingestText(lines)
	require.Equal(t, column(jsonLines(t, lines), "payload"), column(copied.json("events"), "payload"))

	w.serve()
	between := []string{"--since", "2026-09-21T14:13:20.020Z", "--until", "2026-09-21T14:13:20.050Z"}
	require.Equal(t, w.run(append([]string{"events"}, between...)...), w.run(append([]string{"export"}, between...)...))
	require.Len(t, w.json(append([]string{"export"}, between...)...), 6)

	path := filepath.Join(w.dir, "it's.parquet")
	w.run("export", "wanted", "-o", path)
	db, err := duck.Open("", duck.Options{})
	require.NoError(t, err)
	defer db.Close()
	var ids []string
	var summary string
	require.NoError(t, db.Query(t.Context(), func(r *duck.Row) { ids, summary = append(ids, r.Text()), r.Text() },
		"SELECT event_id, payload ->> 'summary' FROM read_parquet(?) WHERE run_id = 'wanted'", path))
	require.Equal(t, column(jsonLines(t, lines), "event_id"), ids)
	require.Equal(t, jsonLines(t, lines)[21].Get("payload.summary").Str, summary)

	require.Contains(t, w.fails("export", "nobody", "-o", "none"), "no run matches")
	require.Contains(t, w.fails("export", "--format", "csv", "-o", "none"), `"csv"`)
	_, err = os.Stat(filepath.Join(w.dir, "none"))
	require.ErrorIs(t, err, os.ErrNotExist)
	exports := w.json("events", "--name", "log_exported")
	require.Equal(t, []string{"jsonl", "jsonl", "jsonl", "parquet"}, column(exports, "payload.format"))
	require.Equal(t, `["control","wanted","`+thisUser(t)+`"]`, exports[0].Get("[origin,payload.run,payload.by_user]").Raw)
	w.intact()
}

func TestChangesOfRedactionAreRecorded(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.ingestText(newScript("a").whole(1))
	w.write("workspace.yaml", "audit: {level: minimal, patterns: [{name: codename, regex: 'blue[b]ird'}], tools: {shell: {log_inputs: none}}}")
	w.ingestText(newScript("b").whole(1))
	w.ingestText(newScript("c").whole(1))
	changes := w.json("events", "--name", "log_settings_changed")
	require.Equal(t, []string{"audit.level", "audit.patterns", "audit.tools"}, column(changes, "payload.setting"))
	require.Equal(t, `[7,"system","standard","minimal"]`, changes[0].Get("[position,origin,payload.before,payload.after]").Raw)
	require.Regexp(t, `^codename#\w{8}$`, changes[1].Get("payload.after.0").Str)
	require.Equal(t, "none", changes[2].Get("payload.after.shell.log_inputs").Str)
}
