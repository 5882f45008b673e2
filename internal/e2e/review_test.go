package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os/user"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var buildAsker = sync.OnceValues(func() (string, error) { return goBuild("asker", "../sample/asker") })

// asker starts the agent of internal/sample/asker.
func (w *workspace) asker(args ...string) *process {
	path, err := buildAsker()
	require.NoError(w.t, err)
	return start(w.t, w.program(path, args...))
}

// said returns the asker's lines of one kind so far.
func (p *process) said(what string) (lines []gjson.Result) {
	for line := range strings.Lines(p.stdout.String()) {
		if gjson.Get(line, "what").Str == what {
			lines = append(lines, gjson.Parse(line))
		}
	}
	return lines
}

// says waits for the asker's first line of one kind.
func (p *process) says(what string) gjson.Result {
	p.t.Helper()
	eventually(p.t, "the agent to say "+what, func() bool {
		running := p.running()
		require.True(p.t, running || p.said(what) != nil, "%s%s", &p.stdout, &p.stderr)
		return p.said(what) != nil
	})
	return p.said(what)[0]
}

// pendingReview waits until exactly one review is pending.
func (w *workspace) pendingReview() (review gjson.Result) {
	w.t.Helper()
	eventually(w.t, "one pending review", func() bool {
		lines := w.json("review", "list")
		if len(lines) == 1 {
			review = lines[0]
		}
		return len(lines) == 1
	})
	return review
}

func (w *workspace) eventsNamed(run, name string) (events []gjson.Result) {
	for _, e := range w.json("logs", run) {
		if e.Get("name").Str == name {
			events = append(events, e)
		}
	}
	return events
}

// ask returns a request for review, as a producer without the SDK sends it, and its event id.
func (s *script) ask(id string, more fields) (line, eventID string) {
	more["review_queue_id"] = id
	line = s.event("hitl_requested", "session:"+s.run, more)
	sum := sha256.Sum256([]byte(line))
	eventID = fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
	return `{"event_id":"` + eventID + `",` + line[1:], eventID
}

// call makes a call of the API without a token.
func (s *server) call(name, body string) gjson.Result {
	s.t.Helper()
	status, answer := request(http.MethodPost, "http://"+s.http+"/v1/"+name, body)
	require.Equal(s.t, http.StatusOK, status, answer)
	return gjson.Parse(answer)
}

func (s *server) standing(run, eventID string) gjson.Result {
	return s.call("review/wait", fmt.Sprintf(`{"run_id":%q,"request_event_id":%q}`, run, eventID))
}

func thisUser(t *testing.T) string {
	me, err := user.Current()
	require.NoError(t, err)
	return me.Username
}

func TestAReviewOutlivesTheServerAndOnlyAPersonReleasesIt(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	agent := w.asker("review")
	id := agent.says("waiting").Get("id").Str // with no server at all
	s := w.serve()
	review := w.pendingReview()
	require.Equal(t, id, review.Get("review_queue_id").Str)
	require.Equal(t, "waiting", w.runs()["r1"].Get("status").Str)

	claim := newScript("r1")
	claim.ts = time.Now().UnixMilli()
	s.post(claim.event("hitl_resolved", "session:r1", fields{
		"review_queue_id": id, "request_event_id": review.Get("request_event_id").Str, "decision": "approved", "by_user": "boss",
	}) + claim.event("stop_requested", "session:r1", fields{"by_user": "boss"}))
	require.Equal(t, "pending", s.standing("r1", review.Get("request_event_id").Str).Get("state").Str)
	require.Contains(t, w.run("why", "r1", "--pretty"), "claim")

	s.kill()
	require.Equal(t, id, w.pendingReview().Get("review_queue_id").Str)
	s.restart()
	shown := w.json("review", "show", id)[0]
	require.Equal(t, "[REDACTED:email]", shown.Get("request.subject.to").Str)
	require.Empty(t, agent.said("answer"))

	w.run("review", "approve", id[:8], "--comment", "checked")
	require.Zero(t, agent.wait(), agent.stderr.String())
	answer := agent.says("answer")
	require.True(t, answer.Get("open").Bool())
	require.Equal(t, []string{thisUser(t), "checked", "ann@example.com"}, []string{answer.Get("by").Str, answer.Get("comment").Str, answer.Get("subject.to").Str})

	require.True(t, w.json("review", "approve", id)[0].Get("already").Bool())
	require.Contains(t, w.fails("review", "reject", id), "already approved by "+thisUser(t))
	answers := w.eventsNamed("r1", "hitl_resolved")
	require.Equal(t, []string{"telemetry", "control"}, column(answers, "origin"))
	require.Equal(t, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(shown.Get("request").Raw))), answers[1].Get("payload.shown_hash").Str)
	require.Equal(t, "completed", w.runs()["r1"].Get("status").Str)
}

func TestOfManyReviewersExactlyOneCountsAndOnlyForWhatWasShown(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s, run := w.serve(), newScript("r1")
	begin := run.begin()
	first, firstID := run.ask("q", fields{"summary": "pay 5"})
	second, secondID := run.ask("q", fields{"summary": "pay 5000"})
	s.post(begin + first + second)
	require.Contains(t, w.fails("review", "approve", firstID), "has asked again")
	require.Contains(t, w.fails("review", "approve", "q"), secondID)
	require.Equal(t, "superseded", s.standing("r1", firstID).Get("state").Str)
	require.Equal(t, "pending", s.standing("r1", secondID).Get("state").Str)

	verbs := []string{"approve", "reject", "approve", "reject"}
	var reviewers []*process
	for _, verb := range verbs {
		reviewers = append(reviewers, w.start("review", verb, secondID))
	}
	for _, p := range reviewers {
		p.wait()
	}
	answers := w.eventsNamed("r1", "hitl_resolved")
	require.Len(t, answers, 1)
	decision := answers[0].Get("payload.decision").Str
	for i, p := range reviewers {
		require.Equal(t, strings.HasPrefix(decision, verbs[i]), p.wait() == 0, p.stderr.String())
	}
	require.Equal(t, decision, s.standing("r1", secondID).Get("state").Str)
	require.Equal(t, "unknown", s.standing("another", secondID).Get("state").Str)
}

func TestAnEditReachesTheAgentWithoutAMaskedValue(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.serve()
	agent := w.asker("review")
	id := agent.says("waiting").Get("id").Str
	for patch, refusal := range map[string]string{
		`[{"op":"add","path":"/cc","value":"[REDACTED:email]"}]`:      "in the place of the real value",
		`[{"op":"replace","path":"/to","value":"bob@example.com"}]`:   "must mask",
		`[{"op":"add","path":"/password","value":"correct horse 9"}]`: "must mask",
		`[{"op":"remove","path":"/nothing"}]`:                         "does not fit",
		`[]`:                                                          "changes nothing",
		`{"amount":5}`:                                                "a patch is a JSON array",
		`[{"op"`:                                                      "not JSON",
	} {
		require.Contains(t, w.fails("review", "edit", id, "--patch", patch), refusal, patch)
	}
	w.env = []string{"VISUAL=", "EDITOR=sh " + w.write("edit.sh", `sed 's/500/50/' "$1" > "$1.new" && mv "$1.new" "$1"`)}
	require.JSONEq(t, `[{"op":"replace","path":"/amount","value":50}]`, w.json("review", "edit", id)[0].Get("patch").Raw)
	require.Equal(t, `{"to":"ann@example.com","amount":50,"order":9007199254740993}`, agent.says("answer").Get("subject").Raw)

	agent = w.asker("-run", "r2", "-subject", `"Dear Ann, no."`, "review")
	w.run("review", "edit", agent.says("waiting").Get("id").Str, "--subject", `"Dear Ann, yes."`)
	require.Equal(t, "Dear Ann, yes.", agent.says("answer").Get("subject").Str)
}

func TestADeadlineEndsAsARejection(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	answer := w.asker("-deadline", "100ms", "review").says("answer")
	require.Equal(t, []string{"false", "rejected", "true"}, []string{answer.Get("open").Raw, answer.Get("decision").Str, answer.Get("expired").Raw})

	run, due := newScript("r2"), time.Now().Add(2*time.Second)
	late, _ := run.ask("late", fields{"summary": "pay", "deadline": due.Format(time.RFC3339Nano)})
	odd, _ := run.ask("odd", fields{"summary": "pay", "deadline": "soon"})
	s.post(late + odd)
	s.kill()
	time.Sleep(time.Until(due))
	require.Empty(t, w.json("review", "list"))
	require.Contains(t, w.fails("review", "approve", "late"), "its deadline passed")
	require.Contains(t, w.fails("review", "approve", "odd"), "its deadline is not a time")
	answers := w.eventsNamed("r2", "hitl_resolved")
	require.Equal(t, []string{"rejected", "rejected"}, column(answers, "payload.decision"))
	require.Equal(t, []string{"system", "system"}, column(answers, "origin"))
}

func TestAResumedRunGetsTheAnswerOnlyForTheSameContent(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.serve()
	killWaiting := func(args ...string) string {
		agent := w.asker(append(args, "review")...)
		agent.says("waiting")
		agent.kill()
		require.Empty(t, agent.said("answer"))
		return w.pendingReview().Get("request_event_id").Str
	}
	first := killWaiting()
	killWaiting()
	require.False(t, w.json("review", "approve", first)[0].Get("heard").Bool())
	resumed := w.asker("-rounds", "2", "review")
	require.True(t, resumed.says("answer").Get("open").Bool())
	// The same question once more in one execution is a new one.
	resumed.says("waiting")
	w.run("review", "reject", w.pendingReview().Get("request_event_id").Str)
	require.Zero(t, resumed.wait())
	require.Equal(t, []string{"approved", "rejected"}, column(resumed.said("answer"), "decision"))

	// These two look alike once they are masked.
	w.run("review", "approve", killWaiting("-run", "r2", "-subject", `{"to":"ann@example.com"}`))
	w.run("review", "reject", killWaiting("-run", "r2", "-subject", `{"to":"eve@example.com"}`))

	// After a stop the review leaves the queue, but an answer still reaches a resume.
	stopped := w.asker("-run", "r3", "review")
	id := stopped.says("waiting").Get("id").Str
	require.Equal(t, "cancelled", w.json("stop", "r3", "--wait")[0].Get("status").Str)
	require.NotZero(t, stopped.wait())
	require.Empty(t, w.json("review", "list"))
	w.run("review", "approve", id)
	require.True(t, w.asker("-run", "r3", "review").says("answer").Get("open").Bool())
}

func TestAConfirmRuleGoesToReview(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "governance: {rules: [{id: ask, effect: confirm, actions: [deploy]}]}")
	w.serve()
	require.NotZero(t, w.asker("-no-wait", "confirm").wait())
	run := w.runs()["r1"]
	require.Equal(t, []string{"partial", "approval_required"}, []string{run.Get("status").Str, run.Get("stop_reason").Str})
	id := w.pendingReview().Get("review_queue_id").Str
	require.JSONEq(t, `{"target":"eu","owner":"[REDACTED:pointer]"}`, w.json("review", "show", id)[0].Get("request.subject").Raw)
	require.Contains(t, w.fails("review", "edit", id, "--subject", "{}"), "only an approval or a rejection")
	w.run("review", "approve", id)
	resumed := w.asker("-no-wait", "confirm")
	resumed.says("deployed")
	require.Zero(t, resumed.wait())

	refused := w.asker("-run", "r2", "confirm")
	w.run("review", "reject", refused.says("waiting").Get("id").Str, "-m", "not on a Friday")
	require.NotZero(t, refused.wait())
	require.Contains(t, refused.stderr.String(), "not on a Friday")
	require.Empty(t, refused.said("deployed"))
	require.Empty(t, w.json("review", "list"))
}

func TestWhatNoProducerListensForCannotBeAnswered(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	old, paused := newScript("old"), newScript("paused")
	imported, _ := old.ask("q", fields{"summary": "pay"})
	w.run("ingest", w.write("old.jsonl", imported))
	w.serve().post(paused.begin() + paused.event("tool.approval.required", "tool:1", fields{"tool_call_id": "1", "tool_name": "shell_exec", "command_preview": "tar czf a b"}) +
		paused.event("session.end", "session:paused", fields{"status": "partial", "stop_reason": "approval_required"}))
	reviews := w.json("review", "list")
	require.Equal(t, []string{"false", "false"}, column(reviews, "listening"))
	require.Contains(t, w.run("review", "list", "--pretty"), "not listening")
	require.Contains(t, w.fails("review", "approve", "q"), "imported history")
	require.Contains(t, w.fails("review", "approve", reviews[1].Get("review_queue_id").Str), "the producer is not listening")
	require.Contains(t, w.fails("review", "approve", "zzz"), "no review matches")
}
