package scope

import (
	"cmp"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/semconv"
)

// frames records which of the two pairs that frame an execution have been seen in it.
type frames struct{ sessionStart, sessionEnd, runStarted, runEnded bool }

func (f *frames) flag(name string) *bool {
	switch name {
	case semconv.SessionStart:
		return &f.sessionStart
	case semconv.SessionEnd:
		return &f.sessionEnd
	case semconv.RunStarted:
		return &f.runStarted
	case semconv.RunEnded:
		return &f.runEnded
	}
	return nil
}

// startsExecution reports whether a step begins another pass of the run.
func (b *builder) startsExecution(s *Step) bool {
	if s.Def == nil || s.Origin.Trusted() || s.Def.Scope != semconv.ScopeRun && !b.execution.Closed {
		return false
	}
	if seen := b.frames.flag(s.Name); seen != nil {
		// A start in an execution that is open, and has had one, follows a crash.
		return *seen || b.execution.Closed && s.Def.Role == semconv.Opens
	}
	if !b.execution.Closed || b.byWire[s.Span] != nil || b.awaitsFrame() {
		return false
	}
	return s.Name == semconv.SkillIndexInjected || s.Name == semconv.LoopError || s.Name == semconv.WorkflowStart
}

// awaitsFrame reports whether one of the execution's two frames is still open.
func (b *builder) awaitsFrame() bool {
	return b.frames.sessionStart && !b.frames.sessionEnd || b.frames.runStarted && !b.frames.runEnded
}

func (b *builder) beginExecution(s *Step) {
	if previous := b.execution; previous != nil {
		if !previous.Closed {
			previous.Closed, previous.Status, previous.End = true, semconv.StatusIncomplete, b.lastTimeBefore(s)
			b.closeRest()
		}
		b.settleExecution()
		b.resumeReviews()
		b.run.ResumePosition, b.run.StopPosition = s.Position, 0
	}
	b.execution = b.newSpan(semconv.ScopeRun, "", s)
	b.execution.Subject, b.execution.Agent = b.run.AgentID, b.run.AgentID
	if !b.run.Listed {
		b.execution.Scope, b.execution.Subject = semconv.ScopeOther, s.Name
	}
	b.run.Executions = append(b.run.Executions, b.execution)
	b.turn, b.model, b.frames, b.run.StopRequestedAt = nil, nil, frames{}, 0
	clear(b.tools)
	clear(b.byScopeID)
}

func (b *builder) lastTimeBefore(s *Step) int64 {
	at, _ := slices.BinarySearchFunc(b.run.Steps, s, func(a, b *Step) int { return CompareInRun(&a.Record, &b.Record) })
	return b.run.Steps[max(at-1, 0)].Time
}

func (b *builder) applyFrame(s *Step) {
	if seen := b.frames.flag(s.Name); seen != nil {
		*seen = true
	}
	switch s.Def.Role {
	case semconv.Opens:
		b.execution.opened = true
		b.execution.Figures.Model = cmp.Or(b.execution.Figures.Model, s.Model)
		if s.Name == semconv.RunStarted {
			b.run.Topology = s.Subject
			b.execution.Subject = cmp.Or(b.execution.Subject, s.Subject)
		}
	case semconv.Closes:
		b.endExecution(s)
	default:
	}
}

func (b *builder) endExecution(s *Step) {
	e := b.execution
	if !e.Closed || s.Status != "" {
		e.Status = s.outcome()
	}
	e.Closed, e.End, e.StopReason = true, s.Time, cmp.Or(s.StopReason, e.StopReason)
	e.ErrorType, e.Message, e.unseen = cmp.Or(s.ErrorType, e.ErrorType), cmp.Or(s.Message, e.Message), max(e.unseen, s.Retries)
	if e.StopReason == "" && e.Status == semconv.StatusFailed {
		e.StopReason = "error"
	}
	if !e.OnWire && b.forcedAnswerUnseen() {
		e.unseen++
	}
	b.closeRest()
	b.withdrawReviews()
	if !b.awaitsFrame() {
		b.settleExecution()
	}
}

// closeRest closes what an execution leaves open when it ends.
func (b *builder) closeRest() {
	e := b.execution
	for _, span := range slices.Backward(b.open) {
		if span.Closed {
			continue
		}
		status := semconv.StatusIncomplete
		switch {
		case span.Scope == semconv.ScopeTool && !span.begun:
		case e.Status.IsError() || e.Status == semconv.StatusCancelled:
			status = e.Status
		case e.Status == semconv.StatusIncomplete:
		case span.Scope == semconv.ScopeTurn, span.Scope == semconv.ScopeModel && !span.opened:
			status = semconv.StatusCompleted // neither gets an end of its own on the final answer
		}
		if status.IsError() && span.Message == "" {
			span.ErrorType, span.Message = e.ErrorType, e.Message
		}
		b.close(span, status, e.End)
	}
	b.open = b.open[:0]
}

func (b *builder) settleExecution() {
	for _, span := range slices.Backward(b.run.Spans) {
		if span.Settled = span.Closed; span == b.execution {
			break
		}
	}
}

var cutShort = []semconv.Status{semconv.StatusPartial, semconv.StatusCancelled, semconv.StatusIncomplete, semconv.StatusWaiting}

// finish fills the run's state from its latest execution.
func (b *builder) finish() {
	r, e := b.run, b.execution
	if e == nil {
		return
	}
	if !r.Listed && !e.Closed {
		e.Closed, e.Status, e.End = true, semconv.StatusCompleted, r.Steps[len(r.Steps)-1].Time
		b.closeRest()
		b.settleExecution()
	}
	// A call that a resumed run takes up again is still one call.
	var unfinished []string
	for _, span := range r.Spans {
		if !span.Closed {
			span.End = max(r.LastEventAt, span.Start)
		}
		if span.Scope != semconv.ScopeTool {
			continue
		}
		if at := slices.Index(unfinished, span.CallID); at >= 0 {
			unfinished = slices.Delete(unfinished, at, at+1)
		} else {
			r.ToolCalls++
		}
		if span.OnWire && span.CallID != "" && span.Start < e.Start && slices.Contains(cutShort, span.Status) {
			unfinished = append(unfinished, span.CallID)
		}
	}
	for _, review := range r.Reviews {
		if review.State == ReviewPending && r.WaitingOn == "" {
			r.WaitingOn = review.Summary
		}
	}
	if r.WaitingOn != "" && !e.Closed {
		e.Status = semconv.StatusWaiting
	}
	r.StartedAt, r.ExecutionStart = min(r.StartedAt, r.Executions[0].Start), e.Start
	r.Status, r.StopReason, r.ErrorType, r.ErrorMessage = e.Status, e.StopReason, e.ErrorType, e.Message
	for _, execution := range r.Executions {
		if !execution.Status.IsError() {
			execution.ErrorType = "" // a pause or a cancellation has a code, but is no error
		}
	}
}

// MayEndRun reports whether a record can be the one that ends its run.
func MayEndRun(r *audit.Record) bool {
	return r.Kind == audit.KindSpan || r.Name == semconv.SessionEnd || r.Name == semconv.RunEnded || r.Name == semconv.WorkflowEnd
}

// Over reports whether the run has ended, and not just to wait for a person.
func (s *Summary) Over() bool {
	return !s.Open() && s.WaitingOn == "" && s.Status != semconv.StatusIncomplete
}
