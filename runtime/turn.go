package swarmkit

import (
	"context"
	"strconv"

	"github.com/swarmkit/swarmkit/semconv"
)

// TurnSpec describes the history before a turn. Both fields may be left out.
type TurnSpec struct {
	Messages, TokenEstimate int
}

// turnTotals is what a turn's closing event says about it.
type turnTotals struct {
	tools    []string
	failures int
	// tokens is the size of the history after the turn's last model call.
	tokens int
}

// Turn runs one iteration of an agent's loop. Turns are numbered from 1 within a run. The closing
// event counts the tools and skills called in it; its token_estimate_after is the last model
// call's input plus output, unless [Annotate] gives a better one.
func Turn(ctx context.Context, spec TurnSpec, body func(context.Context) error) error {
	parent, err := nextStep(ctx)
	if err != nil {
		return err
	}
	r := parent.run
	var iteration, used int
	parent.update(func() {
		r.turns++
		iteration, used = r.turns, r.toolCalls
	})
	number := strconv.Itoa(iteration)
	s := parent.child(ctx, semconv.Span{Scope: semconv.ScopeTurn, Subject: number}, "turn:"+r.ID+":"+number, "")
	s.common = fields().int("iteration", int64(iteration)).over(s.common)
	s.emit(semconv.LoopIterationStart, fields().count("message_count", spec.Messages).
		int("tool_calls_used", int64(used)).count("token_estimate_before", spec.TokenEstimate))
	return performOnly(s, body, func(e ending) {
		var t turnTotals
		s.update(func() { t = s.turn })
		s.emitLast(semconv.LoopIterationEnd, fields().text("status", string(e.status)).
			int("tool_calls_in_iteration", int64(len(t.tools))).list("tool_call_names", t.tools).
			int("tool_failures", int64(t.failures)).count("token_estimate_after", t.tokens))
	})
}

// countCall adds a tool or skill that ran to its turn and its run. One that runs within another is
// part of that one.
func (s *scope) countCall(name string, failed bool) {
	if s.parent.place.Scope == semconv.ScopeTool || s.parent.place.Scope == semconv.ScopeSkill {
		return
	}
	failures := 0
	if failed {
		failures = 1
	}
	s.update(func() {
		s.run.toolCalls++
		s.run.toolFailures += failures
		if turn := s.enclosing(semconv.ScopeTurn); turn != nil {
			turn.turn.tools = append(turn.turn.tools, name)
			turn.turn.failures += failures
		}
	})
}
