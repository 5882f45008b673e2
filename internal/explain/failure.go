package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// failureStep starts the step for a span's failure.
func failureStep(n *node, s *scope.Step) *Step {
	step := stepAt(KindFailure, n, s)
	step.Scope, step.Subject, step.Status, step.ErrorCode, step.ErrorMessage = n.Scope, n.Subject, n.Status, n.ErrorType, n.message()
	if took, known := n.took(); known {
		step.DurationMS = millis(int64(took))
	}
	return step
}

// failed tells of a span in which trouble began.
func (t *Tree) failed(n *node) *Step {
	step := failureStep(n, cmp.Or(n.failure(), n.last()))
	if n.Status == semconv.StatusCompleted { // another library's root, in a run that failed
		step.Status, step.ErrorCode, step.ErrorMessage = t.Status, t.Run.ErrorType, t.Run.ErrorMessage
	}
	if step.StopReason = n.StopReason; n.StopReason == semconv.StopApprovalRequired {
		step.Summary = t.name(n) + " paused for a person" + after(": ", cmp.Or(n.Run.WaitingOn, n.Message))
		return step
	}
	how := "failed"
	switch step.Status {
	case semconv.StatusTimeout:
		how = "timed out after " + lasting(n.End-n.Start)
	case semconv.StatusPartial:
		how = "ended with a partial result" + after(" ", bracket(strings.TrimPrefix(n.StopReason, "end_turn")))
	case semconv.StatusDenied, semconv.StatusCancelled:
		how = "was " + string(step.Status)
	default:
	}
	said := step.ErrorMessage
	if code := step.ErrorCode; code != "" && code != "error" && code != string(step.Status) && !strings.Contains(said, code) {
		said = code + after(": ", said)
	}
	step.Summary = t.name(n) + " " + how + during(n) + cmp.Or(after(": ", said), "; no reason is recorded")
	return step
}

// during says which call a span's end cut short.
func during(n *node) string {
	for at := n; len(at.children) > 0; {
		at = slices.MaxFunc(at.children, func(a, b *node) int { return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start)) })
		if at.Status != n.Status || at.Status == semconv.StatusCompleted || at.Status == semconv.StatusFailed && at.wentWrong() {
			break
		} else if at.isCall() {
			return " during a call of " + at.label()
		} else if at.Scope == semconv.ScopeParallel {
			return " during a " + at.label()
		}
	}
	return ""
}

// ownCause explains an end that came from outside the span's work: a limit, or a cancellation.
func (t *Tree) ownCause(n *node) *Step {
	if !n.isAgent() {
		return nil
	}
	step := failureStep(n, n.failure())
	if opening := t.groupLimit(n); opening != nil {
		step.Status, step.Positions = semconv.StatusTimeout, []int64{opening.Position, step.Position}
		step.Summary = fmt.Sprintf("%s timed out%s: its parallel group allows %s", n.label(), during(n), lasting(t.limitOf(opening)))
		return step
	}
	budget := n.event(semconv.LoopBudgetExceeded)
	switch {
	case n.Status == semconv.StatusCancelled:
		step.Summary = n.label() + " was cancelled" + during(n)
		if s := stopOf(n.Span); s != nil {
			step.By, step.Positions = field(s, "by_user"), []int64{s.Position, step.Position}
			step.Summary = n.label() + " was stopped" + after(" by ", step.By) + during(n) + after(": ", field(s, "reason"))
		} else {
			step.Summary += cmp.Or(after(": ", cancelReason(n)), "; no reason is recorded")
		}
	case n.StopReason == "max_iterations":
		step.Summary = n.label() + " reached its limit of turns without an answer" + after(": ", step.ErrorMessage)
	case budget != nil && (strings.Contains(n.StopReason+n.ErrorType+n.Message, "budget") || n.Message == ""):
		step.Positions, step.Summary = []int64{budget.Position, step.Position}, n.label()+" "+spent(budget)
	default:
		return nil
	}
	return step
}

func cancelReason(n *node) string {
	if s := n.event(semconv.LoopCancelled); s != nil {
		return cmp.Or(field(s, "reason"), n.Message)
	}
	return n.Message
}

// stopOf returns a person's request to stop that reached an execution: its own, or an ancestor's.
func stopOf(execution *scope.Span) *scope.Step {
	for above := execution; above != nil; above = above.Parent {
		if r := above.Run; above.Scope != semconv.ScopeRun || len(r.Executions) == 1 && r.StopRequestedAt == 0 {
			continue
		}
		for _, s := range above.Steps {
			// The server's clock dates the request, so its arrival counts too.
			early := s.Time <= execution.End || s.Position < execution.Run.LastPosition
			if s.Name == semconv.StopRequested && s.Origin.Trusted() && early && (s.ExecutionTS == 0 || s.ExecutionTS >= above.Start/1e6) {
				return s
			}
		}
	}
	return nil
}

// limitOf returns the time limit that an event states. It is read once, since a group's opening
// event lists all its children.
func (t *Tree) limitOf(s *scope.Step) int64 {
	const longest = 1e9
	if _, known := t.limits[s]; !known {
		t.limits[s] = int64(min(gjson.Get(s.Payload, "timeout_seconds").Num, longest) * float64(time.Second))
	}
	return t.limits[s]
}

// groupLimit returns the opening event of the parallel group whose time limit ended an agent, or
// nil. Some producers report that as a cancellation with no reason.
func (t *Tree) groupLimit(n *node) *scope.Step {
	group := n.Parent
	if !n.isAgent() || group == nil || group.Scope != semconv.ScopeParallel || group.Steps[0].Name != semconv.ParallelRunStart {
		return nil
	}
	unexplained := n.Status == semconv.StatusCancelled && cancelReason(n) == "" && stopOf(n.Span) == nil
	limit := t.limitOf(group.Steps[0])
	if limit <= 0 || n.Status != semconv.StatusTimeout && !unexplained {
		return nil
	}
	// The limit counts from the child's slot, which it gets a moment before its first event.
	began := n.Start
	after, _ := slices.BinarySearchFunc(group.Steps, n.Start, func(s *scope.Step, start int64) int { return cmp.Or(cmp.Compare(s.Time, start), -1) })
	const nearby = 256
	for _, s := range slices.Backward(group.Steps[max(0, after-nearby):after]) {
		if s.Name == semconv.ParallelSlotAcquired && s.ChildAgent == n.Agent {
			began = s.Time
			break
		}
	}
	// Or it counts from the group's start, and then the end must lie close to it.
	const rounding = int64(5 * time.Millisecond)
	if late := n.End - group.Start - limit; n.End-began >= limit-rounding || late >= -rounding && late <= limit/20+rounding {
		return group.Steps[0]
	}
	return nil
}

// lostIn returns the troubles that a group or a delegation reports of children whose own spans
// do not show them.
func (q *inquiry) lostIn(n *node) (steps []*Step) {
	if n.Scope != semconv.ScopeParallel && n.Scope != semconv.ScopeSubagent {
		return nil
	} else if steps, done := q.lost[n]; done {
		return steps
	}
	shown := map[string]int{}
	for _, child := range n.children {
		if child.isAgent() && child.wentWrong() {
			shown[child.Agent]++
		}
	}
	for _, s := range n.Steps {
		var status semconv.Status
		var how string
		switch s.Name {
		case semconv.ParallelChildFailed:
			status, how = semconv.StatusFailed, "failed"+after(": ", field(s, "error_message"))
		case semconv.ParallelChildTimeout:
			status, how = semconv.StatusTimeout, "timed out"
			if limit := q.limitOf(s); limit > 0 {
				how += ": its parallel group allows " + lasting(limit)
			}
		case semconv.ParallelChildCancelled:
			status, how = semconv.StatusCancelled, "was cancelled"+after(": ", field(s, "reason"))
		case semconv.SubagentResultFallback:
			status, how = semconv.StatusPartial, "gave a result that does not fit its schema, so a fallback was used"+after(": ", field(s, "reason"))
		default:
			continue
		}
		child := field(s, "child_agent_id")
		if shown[child]--; shown[child] >= 0 {
			continue
		}
		step := stepAt(KindFailure, n, s)
		step.Scope, step.Subject, step.Status, step.ErrorMessage = semconv.ScopeSubagent, child, status, field(s, "error_message", "reason")
		step.Summary = "agent " + clip(cmp.Or(child, n.Subject), maxName) + " " + how
		steps = append(steps, q.note(step))
	}
	q.lost[n] = steps
	return steps
}

// spent says which budget an event reports as spent.
func spent(s *scope.Step) string {
	switch s.Name {
	case semconv.ToolBudgetExceeded:
		return "spent its budget of tool calls" + after(" ", bracket(field(s, "max_tool_calls")))
	case semconv.SkillBudgetExceeded:
		return "spent its budget of skill loads" + after(" ", bracket(field(s, "max_loads"))) + after(", and could not load ", field(s, "skill_name"))
	}
	return "spent its" + after(" ", field(s, "budget")) + " budget" + after(": limit ", field(s, "limit")) + after(", used ", field(s, "used"))
}
