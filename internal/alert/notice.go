package alert

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/notify"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// Lengths in bytes, which every receiver takes.
const longestName, longestTitle, longestText = 200, 300, 2000

func cut(text string, length int) string {
	if len(text) <= length {
		return text
	}
	return strings.ToValidUTF8(text[:length], "") + "…"
}

func line(text string, length int) string { return cut(term.Line(cut(text, length)), length) }

var plainWord = regexp.MustCompile(`^\w[\w.:/-]*$`)

// command returns a command about a run that is safe to paste into a shell, whatever its id is.
func command(verb string, run *index.Run) string {
	if len(run.ID) > longestName || !plainWord.MatchString(run.ID) {
		return "swarmkit " + verb + " " + run.OTelTraceID
	}
	return "swarmkit " + verb + " " + run.ID
}

// notice is a notification before it is made safe and tied to its run.
type notice struct {
	event    string
	severity notify.Severity
	// key tells it from the run's other notices of the same event.
	key               string
	time              int64
	title, text, verb string
	reviewID          string
}

func (w *watcher) post(state *State, run *index.Run, n notice) {
	state.Outbox = append(state.Outbox, notify.Notification{
		ID: event.HashID([]byte(n.event + "\x00" + n.key + "\x00" + run.ID)).String(), Event: n.event, Severity: n.severity, Time: time.Unix(0, n.time).UTC(),
		Title: line(n.title, longestTitle), Text: cut(term.Block(cut(strings.TrimSpace(n.text), longestText)), longestText), Command: command(n.verb, run),
		TraceURL: w.store.Workspace.TraceLink(run.OTelTraceID, time.Unix(0, run.StartedAt), time.Unix(0, run.LastEventAt)),
		RunID:    line(run.ID, longestName), AgentID: line(run.AgentID, longestName), ReviewID: line(n.reviewID, longestName),
		Service: line(run.Service, longestName), Environment: line(run.Environment, longestName),
	})
}

func (w *watcher) selectRuns(ctx context.Context, where string) ([]index.Run, error) {
	if _, err := w.store.Current(ctx); err != nil {
		return nil, err
	}
	return index.Runs.Select(ctx, w.store.Index.DB, "WHERE "+where)
}

func nameOf(run *index.Run) string { return cmp.Or(run.Topology, run.AgentID, run.Service, "an agent") }

// noteEvent posts the notification of an event that needs no other to explain it.
func (w *watcher) noteEvent(ctx context.Context, r *audit.Record, state *State) error {
	if err := w.store.Live.Sync(ctx, r.Position); err != nil {
		return err
	}
	runs, err := index.Runs.Select(ctx, w.store.Index.DB, "WHERE run_key IN "+duck.List([]audit.RunKey{r.Key})+" AND run_id = ?", r.RunID)
	if err != nil || len(runs) == 0 {
		return err
	}
	get := func(path string) string { return gjson.Get(r.Payload, path).String() }
	agent, tool := cmp.Or(r.AgentID, nameOf(&runs[0])), cmp.Or(get("tool_name"), "a tool")
	n := notice{event: r.Name, severity: notify.Warning, key: r.ID.String(), time: r.Time, verb: "why"}
	switch r.Name {
	case semconv.HITLRequested:
		repeats, err := index.Reviews.Select(ctx, w.store.Index.DB, fmt.Sprintf("WHERE run_key = %d AND contains(request_event_ids, ' ' || ?)", r.Key), n.key)
		if err != nil || len(repeats) > 0 { // a resumed run asks what people have been told of
			return err
		}
		n.title, n.text, n.verb = "Review needed: "+cmp.Or(get("summary"), agent), get("reasoning"), "review"
		if n.reviewID = cmp.Or(get("review_queue_id"), n.key); get("deadline") != "" {
			n.text = "Answer by " + get("deadline") + ".\n" + n.text
		}
	case semconv.ToolApprovalRequired:
		n.title, n.text, n.verb = agent+" waits for approval of "+tool, get("command_preview"), "review"
	case semconv.SkillGapSurfaced:
		n.title, n.text, n.severity = "Skill gap: "+agent+" lacks "+cmp.Or(get("skill_id"), "a skill"), get("summary"), notify.Info
	case semconv.SafetyDestructiveAction:
		n.title, n.text = "Destructive action: "+agent+" proposed "+tool, get("{decision,confirmed}")
	case semconv.SafetyInjectionSignal:
		n.title = "Possible prompt injection: in what " + agent + " got from " + tool
	}
	w.post(state, &runs[0], n)
	return nil
}

// noteStale posts a notification for each run that has gone stale since the last look, unless its
// parent has too.
func (w *watcher) noteStale(ctx context.Context, state *State) error {
	before, silence := w.store.StaleBefore(), w.store.Workspace.StaleAfter
	if state.StaleThrough == 0 { // from this channel's start on
		state.StaleThrough = before - int64(min(silence, time.Minute))
	}
	runs, err := w.selectRuns(ctx, fmt.Sprintf(`listed AND status = 'running' AND last_heard_ns >= %[1]d AND last_heard_ns < %[2]d
		AND (root OR parent_run_id NOT IN (SELECT run_id FROM run_rows WHERE status = 'running' AND last_heard_ns < %[2]d))`, state.StaleThrough, before))
	if err != nil {
		return err
	}
	for i := range runs {
		run := &runs[i]
		first, err := w.store.Log.Read(ctx, audit.Range{After: run.FirstPosition - 1, Through: run.FirstPosition})
		if err != nil {
			return err
		}
		if len(first) == 1 && first[0].Origin != audit.OriginImport {
			w.post(state, run, notice{
				event: workspace.RunStale, severity: notify.Warning, key: fmt.Sprint(run.LastHeard), time: run.LastHeard + int64(silence), verb: "why",
				title: "Run stale: nothing from " + nameOf(run) + " for " + term.Duration(silence),
			})
		}
	}
	state.StaleThrough = before
	return nil
}
