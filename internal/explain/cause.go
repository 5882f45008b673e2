package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// failure returns the event that reports the span's failure, or nil if the span was only cut
// short by the end of its run.
func (n *node) failure() *scope.Step {
	if n.Foreign != nil {
		return n.first()
	}
	if s := n.event(semconv.LoopError, semconv.LoopCancelled, semconv.ToolCallFailed); s != nil {
		return s
	}
	for _, s := range n.Steps {
		if s.Def != nil && s.Def.Role == semconv.Closes && s.Def.Scope == n.Scope || n.Scope == semconv.ScopeOther && strings.HasSuffix(s.Name, ".end") {
			return s
		}
	}
	if n.Scope == semconv.ScopeRun {
		return n.last()
	}
	return n.event(semconv.ToolResultAppended, semconv.ToolApprovalResolved, semconv.ToolPreflightEnd)
}

// wentWrong reports whether the span itself says that it did not succeed.
func (n *node) wentWrong() bool {
	switch n.Status {
	case semconv.StatusFailed, semconv.StatusTimeout, semconv.StatusCancelled, semconv.StatusPartial:
		s := n.failure()
		// An open tool call's earlier events are no report of a failure.
		return s != nil && s.Name != semconv.ToolPreflightEnd && s.Name != semconv.ToolApprovalResolved
	case semconv.StatusDenied:
		return true
	default:
		return false
	}
}

// message returns what the span says went wrong.
func (n *node) message() string {
	if n.Message != "" || n.Foreign != nil {
		return n.Message
	}
	for _, s := range n.Steps {
		if s.Message != "" {
			return s.Message
		}
	}
	if n.Scope == semconv.ScopeTool && n.Status == semconv.StatusFailed {
		return n.result()
	}
	return ""
}

// related reports whether a parent's error is a copy of a child's, or wraps it.
func related(parent, child string) bool {
	// A wrapper may cut what it wraps.
	const enough = 60
	return parent != "" && child != "" &&
		(strings.Contains(parent, child[:min(len(child), enough)]) || strings.Contains(child, parent[:min(len(parent), enough)]))
}

// work lists the spans below n that could have made it fail, in order of their end. It looks
// through those that only hold others, but not into an agent that dealt with its own troubles.
func (n *node) work() (found []*node) {
	var visit func(*node)
	visit = func(above *node) {
		for _, child := range above.children {
			wrong := child.wentWrong()
			if wrong || child.isCall() || child.isAgent() {
				found = append(found, child)
			}
			dealt := child.isAgent() && (child.Foreign == nil || child.Foreign.Confirmed) || child.isCall() && child.Foreign != nil
			if !wrong && !dealt {
				visit(child)
			}
		}
	}
	visit(n)
	slices.SortStableFunc(found, func(a, b *node) int { return cmp.Compare(a.End, b.End) })
	return found
}

// task identifies what a span tries to do, so that a later success can make up for a failure.
type task struct {
	scope                   semconv.Scope
	agent, subject, purpose string
}

func (n *node) task() task { return task{n.Scope, n.Agent, n.Subject, n.purpose()} }

// unmended returns the spans of a list that went wrong and were not done again with success.
func unmended(work []*node) (left []*node) {
	redone := map[task]int64{}
	for _, w := range slices.Backward(work) {
		if w.Status == semconv.StatusCompleted {
			redone[w.task()] = max(redone[w.task()], w.Start)
		} else if start, ok := redone[w.task()]; w.wentWrong() && (!ok || start < w.End) {
			left = append(left, w)
		}
	}
	slices.Reverse(left)
	return left
}

// culprits returns the spans below n whose trouble n passed on, in order of their end.
func (t *Tree) culprits(n *node) []*node {
	if len(n.children) == 0 {
		return nil
	}
	work := n.work()
	left := unmended(work)
	if n.Scope == semconv.ScopeParallel { // namesakes in a group have tasks of their own
		left = slices.DeleteFunc(work, func(w *node) bool { return !w.wentWrong() })
	}
	if n.Scope == semconv.ScopeParallel || n.Status == semconv.StatusPartial {
		// Here every part that is missing counts, but not a call that an agent got over,
		// nor a sibling that was called off because of another.
		left = slices.DeleteFunc(left, func(w *node) bool { return w.isCall() && len(w.children) == 0 })
		if at := slices.IndexFunc(left, func(w *node) bool { return w.Status.IsError() }); at >= 0 && n.Status.IsError() {
			left = slices.DeleteFunc(left, func(w *node) bool { return w.Status == semconv.StatusCancelled && t.groupLimit(w) == nil })
		}
		return left
	}
	message := n.message()
	for _, w := range slices.Backward(work) {
		if w.wentWrong() && related(message, w.message()) {
			return []*node{w}
		}
	}
	if len(left) == 0 {
		return nil
	}
	// With no word in common, only a failure that nothing followed can be the cause. A tool's
	// error normally goes back to the model, so it is not blamed for an error that differs.
	w := left[len(left)-1]
	followed := slices.ContainsFunc(work, func(later *node) bool { return later != w && later.Start >= w.End && later.End > w.End })
	if followed || w.Scope == semconv.ScopeTool && w.Foreign == nil && len(w.children) == 0 && message != "" {
		return nil
	}
	return []*node{w}
}

// inquiry finds the failures of a tree, each once.
type inquiry struct {
	*Tree
	failures []*Step
	// traced holds the failures that each span's trouble comes from.
	traced map[*node][]*Step
	// lost holds what lostIn has found.
	lost map[*node][]*Step
}

// maxCauses bounds the causes of one span, so that passing them up costs little.
const maxCauses = 10

// trace returns the failures in which a span's trouble began.
func (q *inquiry) trace(n *node) []*Step {
	if causes, done := q.traced[n]; done {
		return causes
	}
	var causes []*Step
	if own := q.ownCause(n); own != nil {
		causes = []*Step{q.note(own)}
		q.coverInterrupted(n, causes)
	} else {
		for _, culprit := range q.culprits(n) {
			causes = append(causes, q.trace(culprit)...)
		}
		if causes = append(causes, q.lostParts(n)...); len(causes) == 0 {
			causes = []*Step{q.note(q.failed(n))}
		}
		slices.SortStableFunc(causes, func(a, b *Step) int { return cmp.Compare(a.record.Time, b.record.Time) })
	}
	q.traced[n] = slices.Clone(causes[:min(len(causes), maxCauses)])
	return causes
}

func (q *inquiry) note(step *Step) *Step {
	if step.StopReason != semconv.StopApprovalRequired { // a pause can be a cause, but is no failure
		q.failures = append(q.failures, step)
	}
	return step
}

// coverInterrupted gives the cause of a span's end to what ended with it.
func (q *inquiry) coverInterrupted(n *node, causes []*Step) {
	for _, child := range n.children {
		ended := child.Status == semconv.StatusCancelled || child.Status == semconv.StatusTimeout && n.Status == semconv.StatusTimeout
		if _, done := q.traced[child]; ended && !done && q.groupLimit(child) == nil && child.End >= n.End-(n.End-n.Start)/10 {
			q.traced[child] = causes
			q.coverInterrupted(child, causes)
		}
	}
}

// lostParts returns the troubles at or just below a span that have no span of their own: children
// that never started, and results that could not be read.
func (q *inquiry) lostParts(n *node) (steps []*Step) {
	switch {
	case n.Scope == semconv.ScopeParallel || n.Scope == semconv.ScopeSubagent:
		return q.lostIn(n)
	case n.Status == semconv.StatusPartial:
		var visit func(*node)
		visit = func(above *node) {
			for _, child := range above.children {
				if !child.wentWrong() && !child.isAgent() {
					steps = append(steps, q.lostIn(child)...)
					visit(child)
				}
			}
		}
		visit(n)
	}
	return steps
}

// inquire returns every failure that is not a copy of another, and those among them that made the
// run end as it did.
func (t *Tree) inquire() (failures, causes []*Step) {
	q := &inquiry{Tree: t, traced: map[*node][]*Step{}, lost: map[*node][]*Step{}}
	if ending := t.ending(); ending != nil && t.endedBadly() {
		causes = q.trace(ending)
	}
	lastBegun := int64(0)
	for _, n := range t.nodes {
		refused := n.Status == semconv.StatusDenied // told as a decision
		calledOff := n.Status == semconv.StatusCancelled && !n.isAgent()
		if n.wentWrong() && !refused && !calledOff && !n.paused {
			q.trace(n)
		}
		q.lostIn(n)
		if n.isCall() {
			lastBegun = max(lastBegun, n.Start)
		}
	}
	isCause := map[*Step]bool{}
	for _, cause := range causes {
		isCause[cause] = true
	}
	for _, step := range q.failures {
		step.Recovered = new(!isCause[step] && (t.Status == semconv.StatusCompleted || step.record.Time <= lastBegun))
	}
	return q.failures, causes
}

func (t *Tree) endedBadly() bool {
	return !t.Run.Open() && t.Status != semconv.StatusCompleted && t.Status != semconv.StatusIncomplete && t.Run.StopReason != semconv.StopApprovalRequired
}

// ending returns the span whose end is the run's.
func (t *Tree) ending() (last *node) {
	for _, n := range t.top.children {
		orphan := n.Foreign != nil && n.WireParent != scope.SpanID{}
		if n.Run == t.Run && !orphan && (last == nil || n.End >= last.End) {
			last = n
		}
	}
	return last
}
