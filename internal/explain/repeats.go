package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// A loop is the same call at least loopCount times, each within loopReach calls of the one before.
const (
	loopCount = 3
	loopReach = 4
)

// caller is one agent in one run.
type caller struct {
	run   *scope.Run
	agent string
}

// loopFindings tell of tools and skills that were called over and over with the same arguments.
func (t *Tree) loopFindings() (steps []*Step) {
	type series struct {
		arguments string
		calls     []*node
	}
	var all []*series
	recent := map[caller][]*series{}
	for _, n := range t.nodes {
		if n.Scope != semconv.ScopeTool && n.Scope != semconv.ScopeSkill {
			continue
		}
		who, next := caller{n.Run, n.Agent}, &series{arguments: n.arguments()}
		for _, s := range recent[who] {
			if s.arguments != "" && s.arguments == next.arguments && s.calls[0].task() == n.task() {
				next = s
			}
		}
		if next.calls = append(next.calls, n); len(next.calls) == loopCount {
			all = append(all, next)
		}
		recent[who] = append(recent[who][max(0, len(recent[who])-loopReach+1):], next)
	}
	for _, s := range all {
		n := s.calls[0]
		step := t.finding(FindingLoop, n, n.first())
		step.Scope, step.Subject, step.Count = n.Scope, n.Subject, len(s.calls)
		result := n.result()
		for _, call := range s.calls {
			if step.cite(call.first().Position); result != "" && call.result() != result {
				result = ""
			}
		}
		step.Summary = fmt.Sprintf("%s was called %d times with the same arguments%s", t.name(n), step.Count, after(" ", bracket(n.inBrief())))
		if result != "" {
			step.Summary += ", and gave the same result each time"
		}
		steps = append(steps, step)
	}
	return strongest(steps)
}

// retryFindings tell of calls that were made again after they failed.
func (t *Tree) retryFindings() (steps []*Step) {
	type attempt struct {
		run *scope.Run
		task
		arguments string
	}
	type retried struct {
		*Step
		failed, latest *node
		lost           int64
	}
	var all []*retried
	byAttempt := map[attempt]*retried{}
	for _, n := range t.nodes {
		if n.Scope == semconv.ScopeRun {
			steps = append(steps, t.reportedRetries(n)...)
		}
		failed := n.Status.IsError() && n.wentWrong()
		if !n.isCall() || !failed && len(byAttempt) == 0 {
			continue
		}
		key := attempt{n.Run, n.task(), n.arguments()}
		r := byAttempt[key]
		if r != nil && r.failed != nil && r.failed.End <= n.Start {
			if r.Step == nil {
				r.Step, all = t.finding(FindingRetries, r.failed, r.failed.failure()), append(all, r)
			}
			r.cite(r.failed.failure().Position)
			r.Count, r.lost, r.latest, r.failed = r.Count+1, r.lost+max(r.failed.End-r.failed.Start, 0), n, nil
		}
		if failed {
			if r == nil {
				r = &retried{}
				byAttempt[key] = r
			}
			r.failed = n
		}
	}
	for _, r := range all {
		r.Scope, r.Subject, r.DurationMS = r.latest.Scope, r.latest.Subject, millis(r.lost)
		r.Summary = fmt.Sprintf("%s was tried again after %s, which took %s; the last try %s",
			t.name(r.latest), term.Plural(r.Count, "failure"), lasting(r.lost), ended(t.ownStatus(r.latest)))
		steps = append(steps, r.Step)
	}
	return strongest(steps)
}

func ended(status semconv.Status) string {
	switch status {
	case semconv.StatusCompleted:
		return "worked"
	case semconv.StatusFailed:
		return "failed"
	case semconv.StatusTimeout:
		return "timed out"
	default:
		return "is " + string(status)
	}
}

// reportedRetries tells of retries that have no events, but a warning each at the end of the run,
// such as retry:llm.complete:attempt=1:RateLimitError.
func (t *Tree) reportedRetries(n *node) []*Step {
	end := n.event(semconv.SessionEnd)
	if end == nil {
		return nil
	}
	step := t.finding(FindingRetries, n, end)
	var reasons []string
	for _, warning := range gjson.Get(end.Payload, "warnings").Array() {
		if strings.HasPrefix(warning.Str, "retry:") {
			step.Count++
			if reason := warning.Str[strings.LastIndexByte(warning.Str, ':')+1:]; len(reasons) < maxAlike && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	if step.Count == 0 {
		return nil
	}
	step.Summary = fmt.Sprintf("%s repeated %s after %s", n.label(), term.Plural(step.Count, "request"), cmp.Or(clip(strings.Join(reasons, ", "), maxQuote), "errors"))
	return []*Step{step}
}
