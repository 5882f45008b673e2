package alert

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/notify"
	"github.com/swarmkit/swarmkit/semconv"
)

// mayFail reports whether a record can be the one that shows its run to have failed.
func mayFail(r *audit.Record) bool {
	return r.Name == semconv.LoopError || scope.MayEndRun(r) && (r.Kind != audit.KindEvent || gjson.Get(r.Payload, "status").Str != string(semconv.StatusCompleted))
}

// noteFailures posts one notification for each failure among the runs of the records, however many
// events and runs repeat it.
func (w *watcher) noteFailures(ctx context.Context, endings []*audit.Record, state *State) error {
	byRun := map[string][]*audit.Record{}
	var keys []audit.RunKey
	for _, r := range endings {
		if byRun[r.RunID] = append(byRun[r.RunID], r); len(byRun[r.RunID]) == 1 {
			keys = append(keys, r.Key)
		}
	}
	rows, err := w.selectRuns(ctx, `trace_key IN (SELECT trace_key FROM run_rows WHERE run_key IN `+duck.List(keys)+`
		AND listed AND (status IN ('failed', 'timeout') OR resume_position > 0)) ORDER BY last_position`)
	if err != nil {
		return err
	}
	family := family{byID: map[string]*index.Run{}, children: map[string][]*index.Run{}}
	for i := range rows {
		if family.byID[rows[i].ID] = &rows[i]; !rows[i].Root {
			family.children[rows[i].ParentRunID] = append(family.children[rows[i].ParentRunID], &rows[i])
		}
	}
	for i := range rows {
		run := &rows[i]
		for _, r := range byRun[run.ID] {
			if earlier := earlierFailure(run, r); earlier != nil && tell(state, endKey(earlier)) {
				w.postFailure(state, earlier)
			}
		}
		if byRun[run.ID] != nil && run.Status.IsError() {
			if cause, keys := family.chain(run); tell(state, keys...) {
				w.postFailure(state, cause)
			}
		}
	}
	return nil
}

// earlierFailure returns the run as a record ended it, if that was a failure and the run has been
// resumed since: its row no longer shows that.
func earlierFailure(run *index.Run, r *audit.Record) *index.Run {
	if r.Position >= run.ResumePosition || r.Name != semconv.SessionEnd && r.Name != semconv.RunEnded {
		return nil
	}
	ended := scope.Build([]audit.Record{*r}, nil)[0].Runs[0]
	if !ended.Status.IsError() {
		return nil
	}
	earlier := *run
	earlier.Status, earlier.ErrorType, earlier.ErrorMessage, earlier.LastEventAt = ended.Status, ended.ErrorType, ended.ErrorMessage, r.Time
	earlier.ExecutionStart = -run.ResumePosition
	return &earlier
}

// tell marks keys as told, and reports whether none was.
func tell(state *State, keys ...audit.RunKey) (fresh bool) {
	fresh = true
	for _, key := range keys {
		if slices.Contains(state.Told, key) {
			fresh = false
		} else {
			state.Told = append(state.Told, key)
		}
	}
	state.Told = state.Told[max(len(state.Told)-remembered, 0):]
	return fresh
}

func endKey(run *index.Run) audit.RunKey {
	return audit.KeyOf(fmt.Sprint(run.ExecutionStart, " ", run.ID))
}

func (w *watcher) postFailure(state *State, run *index.Run) {
	what := cmp.Or(run.ErrorMessage, run.ErrorType, run.StopReason)
	n := notice{event: semconv.RunEnded, severity: notify.Error, key: fmt.Sprint(run.ExecutionStart), time: run.LastEventAt, verb: "why"}
	if n.title = "Run failed: " + nameOf(run); run.Status == semconv.StatusTimeout {
		n.title = "Run timed out: " + nameOf(run)
	}
	first, _, more := strings.Cut(what, "\n")
	if first != "" && first != "error" {
		n.title += ": " + first
	}
	if more || len(n.title) > longestTitle {
		n.text = what
	}
	w.post(state, run, n)
}

// family holds the runs of some traces.
type family struct {
	byID     map[string]*index.Run
	children map[string][]*index.Run
}

// passedUp reports whether a parent's failure is only its child's again: it says nothing else, or
// came right after.
func passedUp(child, parent *index.Run) bool {
	return child.Status.IsError() && parent.Status.IsError() && child.LastEventAt >= parent.ExecutionStart &&
		(parent.ErrorMessage == "" || child.ErrorMessage != "" && strings.Contains(parent.ErrorMessage, child.ErrorMessage) ||
			time.Duration(parent.LastEventAt-child.LastEventAt).Abs() < 2*time.Second)
}

// chain returns the run in which a failure began, and the keys of all that repeats it: the runs that
// it passed through, and the same error elsewhere under the same root.
func (f family) chain(run *index.Run) (cause *index.Run, keys []audit.RunKey) {
	for above := run; !above.Root && f.byID[above.ParentRunID] != nil && passedUp(above, f.byID[above.ParentRunID]); {
		above = f.byID[above.ParentRunID]
		keys = append(keys, endKey(above))
	}
	for cause = run; ; {
		keys = append(keys, endKey(cause))
		below := f.children[cause.ID]
		at := slices.IndexFunc(below, func(child *index.Run) bool { return passedUp(child, cause) })
		if at < 0 {
			break
		}
		cause = below[at]
	}
	if root := f.byID[cause.RootRunID]; root != nil {
		keys = append(keys, audit.KeyOf(fmt.Sprint(endKey(root), cause.ErrorType, "\x00", cause.ErrorMessage)))
	}
	return cause, keys
}
