package e2e

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// doctor returns the findings as "level check: summary", and checks that problems set the status.
func (w *workspace) doctor(args ...string) string {
	r := w.try("", append([]string{"doctor"}, args...)...)
	var report strings.Builder
	findings := jsonLines(w.t, r.stdout)
	for _, f := range findings {
		report.WriteString(f.Get("level").Str + " " + f.Get("check").Str + ": " + f.Get("summary").Str + "\n")
		require.True(w.t, f.Get("level").Str != "problem" || f.Get("advice").Str != "", f.Raw)
	}
	require.Equal(w.t, slices.Contains(column(findings, "level"), "problem"), r.status == 1, r.stderr)
	return report.String()
}

func TestDoctorFollowsAWorkspaceFromNothingToHealthy(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	report := w.doctor()
	require.Contains(t, report, "problem owner: no server is running")
	require.Contains(t, report, "note store: no audit log")
	require.Contains(t, w.doctor("--health"), "problem owner")
	require.NoDirExists(t, filepath.Join(w.dir, ".swarmkit"))

	s := w.serve()
	report = w.doctor()
	for _, want := range []string{"ok ports: OTLP/gRPC on " + s.otlpGRPC, "ok ports: OTLP/HTTP on " + s.otlpHTTP, s.http,
		"note intake: no event has arrived", "note store: the duckdb log is empty", "note forwarding: no traces are sent"} {
		require.Contains(t, report, want)
	}
	s.stop()

	down := freeAddress(t)
	s.args = []string{"--forward", "http://" + down, "--forward", "http://" + s.otlpGRPC, "--forward", startTempoDouble(t).url}
	s.restart()
	require.Contains(t, w.doctor(), "problem forwarding: "+s.otlpGRPC+" is this server's own port")
	s.stop()

	s.args = slices.Delete(s.args, 2, 4)
	s.restart()
	s.post(newScript("a").whole(1))
	request(http.MethodPost, "http://"+s.http+"/v1/events", "not json\n", "Content-Type", "application/x-ndjson")
	report = w.doctor()
	for _, want := range []string{"problem forwarding: forward/" + down + " cannot be reached", "ok forwarding: forward/", "of 1 run", "note intake: 1 event rejected"} {
		require.Contains(t, report, want)
	}
	require.NotContains(t, w.doctor("--health"), "problem", "a back end that is down is no reason to restart")

	remote := newWorkspace(t, "")
	require.Contains(t, remote.doctor("--server", "http://"+s.http), "needs a token")
	remote.env = []string{"SWARMKIT_TOKEN=" + w.json("token", "create", "reader", "--may", "read")[0].Get("token").Str}
	require.Contains(t, remote.doctor("--server", "http://"+s.http), "of 1 run")
	s.stop()
	require.Contains(t, w.doctor(), "of 1 run")
}

func TestDoctorNamesWhatIsWrongInTheConfiguration(t *testing.T) {
	t.Parallel()
	require.Regexp(t, "problem workspace: .*stale_aftr", newWorkspace(t, "stale_aftr: 1m").doctor())
	require.Contains(t, newWorkspace(t, "model: {provider: anthropic}").doctor(), "ANTHROPIC_API_KEY")
	require.Contains(t, newWorkspace(t, "credentials: {hook: {env: NO_SUCH_VARIABLE}}").doctor(), "problem providers: credentials.hook")
	require.Contains(t, newWorkspace(t, "notifications: [{source: slack, config: {webhok_ref: hook}}]").doctor(), "problem providers: notifications[0]")

	w := newWorkspace(t, "credentials: {db: {env: DB}}\nstorage: {audit: {provider: postgres, config: {url_ref: db}}}")
	w.env = []string{"DB=postgres://someone:hunter2secret@" + freeAddress(t) + "/log"}
	report := w.doctor()
	require.Contains(t, report, "problem store: ")
	require.NotContains(t, report, "hunter2secret")
}
