package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	_ "github.com/swarmkit/swarmkit/audit/sqlite"
	"github.com/swarmkit/swarmkit/internal/pgtest"
	"github.com/swarmkit/swarmkit/internal/trigger"
	workspaces "github.com/swarmkit/swarmkit/runtime/workspace"
)

// triggerWorkspace's runs stay under way until there is a file named go.
func triggerWorkspace(t *testing.T, config string) *workspace {
	return withHeldRuns(swarmWorkspace(t, config, heldTopology, heldScript))
}

func withHeldRuns(w *workspace) *workspace {
	// Runs outlive their server, so they must have ended before the folder is removed.
	w.t.Cleanup(w.endRuns)
	return w
}

// endRuns lets the triggered runs go on, and waits until they have ended.
func (w *workspace) endRuns() {
	w.write("go", "")
	slots, _ := filepath.Glob(filepath.Join(w.dir, ".swarmkit", "triggers", "*.lock"))
	for _, path := range slots {
		slot := flock.New(path)
		require.NoError(w.t, errors.Join(slot.Lock(), slot.Close()))
	}
}

// firings waits for that many runs to have started, and returns each one's run_started.
func (w *workspace) firings(n int) (started []gjson.Result) {
	eventually(w.t, fmt.Sprint(n, " runs"), func() bool {
		started = w.serverEvents("run_started")
		return len(started) >= n
	})
	return started
}

func (w *workspace) serverEvents(name string) (payloads []gjson.Result) {
	for _, line := range w.json("events") {
		if line.Get("name").Str == name {
			payloads = append(payloads, line.Get("payload"))
		}
	}
	return payloads
}

func TestACronTriggerFiresAndSkipsWhileItsRunIsUnderWay(t *testing.T) {
	t.Parallel()
	w := triggerWorkspace(t, `
triggers:
  - {id: tick, topology: swarm.yaml, cron: "@every 1s", input: the time has come}
  - {id: elsewhere, topology: swarm.yaml, cron: "@every 1s", host: another-machine}`)
	s := w.serve()
	eventually(t, "a skipped firing", func() bool { return len(w.serverEvents("trigger_missed")) > 0 })
	require.Contains(t, w.serverEvents("trigger_missed")[0].Get("reason").Str, "max_runs")
	s.kill()
	s.restart()
	require.Contains(t, w.fails("trigger", "fire", "tick"), "max_runs")
	require.Len(t, w.firings(1), 1)
	require.JSONEq(t, `["cron:tick","the time has come"]`, w.firings(1)[0].Get("[trigger_source,inputs]").Raw)
	require.Equal(t, []string{"swarm"}, column(w.json("status", "--status", "running"), "topology_id"))
	w.write("go", "")
	require.Equal(t, "cron:tick", w.firings(2)[1].Get("trigger_source").Str)
	s.stop()
}

func TestFiringsMissedWhileNoServerRanAreRecordedOrCaughtUpOnce(t *testing.T) {
	t.Parallel()
	w := triggerWorkspace(t, `
storage: {audit: {provider: sqlite}}
triggers:
  - {id: lapse, topology: swarm.yaml, cron: "0 3 1 1 *", timezone: Asia/Tokyo}
  - {id: catch, topology: swarm.yaml, cron: "0 3 1 1 *", timezone: Asia/Tokyo, catch_up: true}
  - {id: new, topology: swarm.yaml, cron: "0 3 1 1 *", timezone: Asia/Tokyo, catch_up: true}`)
	ws, err := workspaces.Load(w.dir)
	require.NoError(t, err)
	require.NoError(t, ws.MakeState())
	store, err := audit.OpenProvider(t.Context(), ws, false)
	require.NoError(t, err)
	for _, id := range []string{"lapse", "catch"} {
		require.NoError(t, store.SetState(t.Context(), trigger.SeenPrefix+id, []byte("2020-06-01T00:00:00Z")))
	}
	require.NoError(t, store.Close())
	s := w.serve()
	w.firings(1)
	eventually(t, "the missed firing", func() bool { return len(w.serverEvents("trigger_missed")) > 0 })
	s.stop()
	s.restart()
	require.Equal(t, []string{"cron:catch"}, column(w.firings(1), "trigger_source"))
	missed := w.serverEvents("trigger_missed")
	require.Equal(t, []string{"cron:lapse"}, column(missed, "trigger_source"))
	require.Contains(t, missed[0].Get("reason").Str, "2020-12-31T18:00:00Z")
}

func TestAScheduleFiresOnOneNodeOfAFleetAndMovesOn(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t)
	node := func(name string) *server {
		w := withHeldRuns(onPostgres(t, db.URL(), ""))
		w.write("workspace.yaml", w.fileText("workspace.yaml")+`
model: {script: script.yaml}
triggers: [{id: tick, topology: swarm.yaml, cron: "@every 1s", input: `+name+`}]`)
		w.write("swarm.yaml", heldTopology)
		w.write("script.yaml", heldScript)
		return w.serve()
	}
	a := node("a")
	a.w.firings(1)
	b := node("b")
	skipped := len(b.w.serverEvents("trigger_missed"))
	eventually(t, "more firings", func() bool { return len(b.w.serverEvents("trigger_missed")) > skipped+2 })
	require.Equal(t, []string{"a"}, column(b.w.firings(1), "inputs"))
	a.kill()
	require.Equal(t, []string{"a", "b"}, column(b.w.firings(2), "inputs"))
}

func TestAWebhookTriggerFiresOnlyWhenSigned(t *testing.T) {
	t.Parallel()
	const secret = "a secret for the test"
	w := triggerWorkspace(t, `
credentials: {hook: {file: hook.secret}}
triggers: [{id: push, topology: swarm.yaml, webhook: {secret_ref: hook}, max_runs: 2}]`)
	w.write("hook.secret", secret)
	s := w.serve()
	url := "http://" + s.http + "/hooks/push"
	github := func(body, signed string) (int, string) {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(signed))
		return request(http.MethodPost, url, body, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)), "Host", "hooks.example.com")
	}
	standard := func(body string, at time.Time) int {
		signer, _ := webhooks.NewWebhookRaw([]byte(secret))
		signature, _ := signer.Sign(body, at, []byte(body))
		status, _ := request(http.MethodPost, url, body, "Webhook-Id", body, "Webhook-Timestamp", strconv.FormatInt(at.Unix(), 10), "Webhook-Signature", signature)
		return status
	}
	status, _ := request(http.MethodPost, url, "unsigned")
	require.Equal(t, http.StatusUnauthorized, status)
	status, _ = github("changed", "first")
	require.Equal(t, http.StatusUnauthorized, status)
	require.Equal(t, http.StatusUnauthorized, standard("old", time.Now().Add(-time.Hour)))

	status, answer := github("first", "first")
	require.Equal(t, http.StatusAccepted, status, answer)
	_, again := github("first", "first")
	require.Equal(t, answer, again)
	s.kill()
	s.restart()
	_, replayed := github("first", "first")
	require.Equal(t, answer, replayed)
	require.Equal(t, http.StatusAccepted, standard("second", time.Now()))
	require.Equal(t, http.StatusTooManyRequests, standard("third", time.Now()))
	require.ElementsMatch(t, []string{"first", "second"}, column(w.firings(2), "inputs"))
	require.Contains(t, w.runs(), gjson.Get(answer, "run_id").Str)
}

func TestRetentionForgetsOldWebhookRequestsAndKeepsNewOnes(t *testing.T) {
	t.Parallel()
	w := triggerWorkspace(t, `
credentials: {hook: {file: hook.secret}}
triggers: [{id: push, topology: swarm.yaml, webhook: {secret_ref: hook}}]`)
	w.write("hook.secret", "secret")
	config := w.fileText("workspace.yaml")
	w.write("workspace.yaml", config+"\nstorage: {audit: {config: {retention_days: 0}}}")
	w.receiveLongAgo(newScript("old").whole(1))
	s := w.serve()
	send := func(body string) string {
		mac := hmac.New(sha256.New, []byte("secret"))
		mac.Write([]byte(body))
		status, answer := request(http.MethodPost, "http://"+s.http+"/hooks/push", body, "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
		require.Equal(t, http.StatusAccepted, status, answer)
		return gjson.Get(answer, "run_id").Str
	}
	old, recent := send("old"), send("recent")
	w.endRuns() // or one would take the store over
	s.stop()

	store, err := duckdb.Open(t.Context(), duckdb.Config{Path: w.statePath(duckdb.FileName)}, false)
	require.NoError(t, err)
	firings, err := store.State(t.Context(), trigger.FiredPrefix)
	require.NoError(t, err)
	for key, value := range firings {
		if run, stamp, _ := strings.Cut(string(value), " "); run == old {
			require.NoError(t, store.SetState(t.Context(), key, []byte(run+" 2000"+stamp[4:])))
		}
	}
	require.NoError(t, store.Close())

	w.write("workspace.yaml", config)
	s.restart()
	eventually(t, "the old request to fire again", func() bool { return send("old") != old })
	require.Equal(t, recent, send("recent"))
}

func TestAWatchTriggerFiresForFilesThatCameWhileItWasBusy(t *testing.T) {
	t.Parallel()
	w := triggerWorkspace(t, "audit: {level: detailed}\ntriggers: [{id: inbox, topology: swarm.yaml, watch: inbox/*.json}]")
	w.serve()
	w.write("inbox/.draft.json", "")
	w.write("inbox/notes.txt", "")
	first := w.write("inbox/a.json", "{}")
	w.firings(1)
	second := w.write("inbox/b.json", "{}")
	require.Len(t, w.firings(1), 1)
	w.write("go", "")
	require.Equal(t, []string{fmt.Sprintf(`{"files":[%q]}`, first), fmt.Sprintf(`{"files":[%q]}`, second)}, column(w.firings(2), "inputs"))
}

func TestADaemonServesFiresAndStops(t *testing.T) {
	t.Parallel()
	w := triggerWorkspace(t, "triggers: [{id: now, topology: swarm.yaml}, {id: broken, topology: absent.yaml}]")
	w.write("go", "")
	require.Contains(t, w.fails("trigger", "fire", "now"), "no server is running")
	address := freeAddress(t)
	serve := []string{"serve", "--daemon", "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t), "--http", address}
	w.write(".swarmkit/logs/serve.log", strings.Repeat("an old line\n", 1<<20)+"the last line\n")
	w.run(serve...)
	t.Cleanup(func() { w.run("serve", "--stop") })
	status, _ := request(http.MethodGet, "http://"+address+"/healthz", "")
	require.Equal(t, http.StatusOK, status)
	require.Contains(t, w.fails(serve...), "already running")

	id := w.json("trigger", "fire", "now", "--input", "by hand")[0].Get("run_id").Str
	eventually(t, "the run", func() bool { return w.runs()[id].Get("status").Str == "completed" })
	require.Equal(t, "by hand", w.firings(1)[0].Get("inputs").Str)
	require.True(t, strings.HasPrefix(w.firings(1)[0].Get("trigger_source").Str, "manual"))
	require.Contains(t, w.fails("trigger", "fire", "broken"), "absent.yaml")
	require.Contains(t, w.fails("trigger", "fire", "nwo"), "it has: broken, now")
	require.Equal(t, []string{"now", "broken"}, column(w.json("trigger", "list"), "trigger_id"))

	w.write("workspace.yaml", "a mistake: [")
	w.run("serve", "--stop")
	status, _ = request(http.MethodGet, "http://"+address+"/healthz", "")
	require.Zero(t, status)
	require.Contains(t, w.fileText(".swarmkit/logs/serve.log"), "swarmkit is serving")
	require.Less(t, len(w.fileText(".swarmkit/logs/serve.log")), 1<<20)
	rotated := w.fileText(".swarmkit/logs/serve.log.1")
	require.True(t, len(rotated) == 8<<20 && strings.HasSuffix(rotated, "the last line\n"))

	w.write("workspace.yaml", "triggers:\n  - id: a\n    topology: t\n    cron: 61 * * * *")
	require.Contains(t, w.fails(serve...), `workspace.yaml:4: triggers[0].cron is "61 * * * *"`)
	w.write("workspace.yaml", "")
}
