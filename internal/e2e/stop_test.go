package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (w *workspace) awaitRun(id, status string) {
	w.t.Helper()
	eventually(w.t, id+" to be "+status, func() bool { return w.runs()[id].Get("status").Str == status })
}

func TestStopEndsARunAndItsChildrenButNotAResume(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	agent := w.asker("delegate")
	w.awaitRun("r1-child", "running")
	// The request is durable: it is made while no server runs.
	s.kill()
	w.run("stop", "r1", "--reason", "it loops")
	s.restart()
	require.Contains(t, agent.says("interrupted").Get("error").Str, "asked by "+thisUser(t)+": it loops")
	w.awaitRun("r1", "cancelled")
	w.awaitRun("r1-child", "cancelled")
	require.Contains(t, w.try("", "stop", "r1").stderr, "already ended")
	require.Len(t, w.eventsNamed("r1", "stop_requested"), 1)

	resumed := w.asker("delegate")
	w.awaitRun("r1-child", "running")
	require.Empty(t, s.call("stop/wait", `{"runs":[{"run_id":"r1"},{"run_id":"r1-child"}],"timeout_ms":100}`).Get("stops").Array())
	require.Empty(t, resumed.said("interrupted"))
	require.Equal(t, "cancelled", w.json("stop", "r1-child", "--wait")[0].Get("status").Str)
}

func TestStopReachesDescendantsInOtherProcessesWhateverTheirClock(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s, parent, other := w.serve(), newScript("parent"), newScript("other")
	child := &script{run: "child", agent: "helper", trace: parent.trace, parentAgent: parent.agent, ts: parent.ts + 100}
	stops := func(run string, since, timeout int64) []string {
		return column(s.call("stop/wait", fmt.Sprintf(`{"runs":[{"run_id":%q,"since":%d}],"timeout_ms":%d}`, run, since, timeout)).Get("stops").Array(), "run_id")
	}
	began := parent.ts
	s.post(parent.begin() + other.begin())
	first := w.try("", "stop", "parent")
	require.Zero(t, first.status)
	require.Contains(t, first.stderr, "Nothing is listening")
	require.Equal(t, "already_requested", w.json("stop", "parent")[0].Get("result").Str)
	require.True(t, w.runs()["parent"].Get("stopping").Bool())

	s.post(child.event("session.start", "session:child", fields{"parent_run_id": "parent"}))
	require.Equal(t, []string{"child"}, stops("child", 0, time.Minute.Milliseconds()))
	require.Equal(t, []string{"parent"}, stops("parent", began, 0))
	require.Empty(t, stops("other", 0, 0))
	require.Empty(t, stops("nobody", 0, 0))

	// The parent crashed and starts again. By its clock that is still before the stop.
	parent.ts += 1000
	resumed := parent.ts
	require.Empty(t, stops("parent", resumed, 0), "before the new start has arrived")
	s.post(parent.begin())
	require.Empty(t, stops("parent", resumed, 0))
	require.Equal(t, "requested", w.json("stop", "parent")[0].Get("result").Str)
	require.Equal(t, []string{"parent"}, stops("parent", resumed, 0))
}

func TestStopEndsTheWaitOfARunThatHasPaused(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	w.asker("-no-wait", "review").wait()
	request := w.pendingReview().Get("request_event_id").Str
	require.Equal(t, "requested", w.json("stop", "r1")[0].Get("result").Str)
	require.Equal(t, "stopped", s.standing("r1", request).Get("state").Str)
	require.Empty(t, w.json("review", "list"))
}

func TestThePythonClientGetsReviewAndStopOverTLS(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	cert, key := w.loopbackCertificate()
	s := w.serve("--tls-cert", cert, "--tls-key", key, "--require-token")
	service := elsewhere(t, "https://"+s.http, w.newToken("agents", "write"), "SWARMKIT_CA_CERT="+cert).python("ask_person.py", "py1")
	id := w.pendingReview().Get("review_queue_id").Str
	s.kill()
	s.restart()
	require.Empty(t, service.said("answer"))
	w.run("review", "edit", id, "--subject", `{"to":"[REDACTED:email]","amount":50}`)
	require.JSONEq(t, `{"to":"ann@example.com","amount":50}`, service.says("answer").Get("subject").Raw)
	require.Equal(t, "cancelled", w.json("stop", "py1", "--wait", "--reason", "enough")[0].Get("status").Str)
	require.Equal(t, "stop asked by "+thisUser(t)+": enough", service.says("interrupted").Get("reason").Str)
	require.Zero(t, service.wait(), service.stderr.String())
}

func TestOnePollCoversThousandsOfRuns(t *testing.T) {
	t.Parallel()
	const children = 3000
	w := newWorkspace(t, "")
	s, parent := w.serve(), newScript("parent")
	events, polled := []string{parent.begin()}, []string(nil)
	for n := range children {
		child := &script{run: fmt.Sprintf("child-%04d", n), agent: "helper", trace: parent.trace, parentAgent: parent.agent, ts: parent.ts}
		events = append(events, child.event("session.start", "session:"+child.run, fields{"parent_run_id": "parent"}))
		polled = append(polled, fmt.Sprintf(`{"run_id":%q}`, child.run))
	}
	s.post(strings.Join(events, ""))
	poll := `{"runs":[` + strings.Join(polled, ",") + "]}"
	w.run("stop", "child-0007")
	require.Equal(t, `["child-0007"]`, s.call("stop/wait", poll).Get("stops.#.run_id").Raw)
	w.run("stop", "parent")
	require.Len(t, s.call("stop/wait", poll).Get("stops").Array(), children)
}
