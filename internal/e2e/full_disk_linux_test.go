package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFullDiskRefusesSendersKeepsReadsAndPasses(t *testing.T) {
	t.Parallel()
	w := &workspace{t: t, dir: t.TempDir()}
	if err := syscall.Mount("tmpfs", w.dir, "tmpfs", 0, "size=24m"); err != nil {
		t.Skipf("mounting a small tmpfs is not allowed: %v", err)
	}
	t.Cleanup(func() { require.NoError(t, syscall.Unmount(w.dir, syscall.MNT_DETACH)) })
	w.write("workspace.yaml", "")
	fill := func() { require.ErrorIs(t, os.WriteFile(w.dir+"/filler", make([]byte, 24<<20), 0o600), syscall.ENOSPC) }

	s := w.serve()
	acknowledged := 0
	next := func() string { return newScript(fmt.Sprint("run-", acknowledged)).whole(50) }
	send := func() (status int) {
		if status = s.offer(next()); status == http.StatusOK {
			acknowledged++
		}
		return status
	}
	readable := func() {
		require.Len(t, w.runs(), acknowledged)
		require.Len(t, w.json("logs", fmt.Sprint("run-", acknowledged-1)), 202)
		require.Equal(t, 202*acknowledged, strings.Count(w.run("events"), "\n"))
		counts := w.json("sql", "SELECT (SELECT count(*) FROM runs) AS runs, (SELECT count(*) FROM events) AS events")[0]
		require.Equal(t, fmt.Sprintf("[%d,%d]", acknowledged, 202*acknowledged), counts.Get("[runs,events]").Raw)
		w.intact()
	}
	for range 5 {
		require.Equal(t, http.StatusOK, send())
	}
	fill() // before the derived tables have been flushed, as a rule
	eventually(t, "a refusal", func() bool { return send() != http.StatusOK })
	require.Equal(t, http.StatusServiceUnavailable, send())
	status, _ := request(http.MethodPost, "http://"+s.otlpHTTP+"/v1/logs", string(otlpLogs("otlp", 256<<10)), "Content-Type", "application/x-protobuf")
	require.Equal(t, http.StatusServiceUnavailable, status)
	readable()
	elsewhere := newWorkspace(t, "")
	elsewhere.intact(elsewhere.write("log.backup", w.run("backup", "-")))

	// Reads go on with no server too, and when the derived tables cannot even be made.
	s.kill()
	readable()
	for _, name := range []string{"index.duckdb", "index.duckdb.wal"} {
		_ = os.Remove(w.statePath(name))
	}
	fill()
	s.restart()
	readable()
	require.Equal(t, http.StatusServiceUnavailable, send())

	require.NoError(t, os.Remove(w.dir+"/filler"))
	eventually(t, "ingest to resume", func() bool { return send() == http.StatusOK })
	readable()
	s.stop()
	readable()
	require.EqualValues(t, 202*acknowledged, w.intact().Get("signed_through").Int())
}
