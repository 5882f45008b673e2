package scope

import (
	"cmp"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/internal/foreign"
	"github.com/swarmkit/swarmkit/semconv"
)

// foreignSpans is the spans that other libraries sent for a trace. Their records are in the run
// that bears the trace's id.
type foreignSpans struct {
	*foreign.Trace
	// steps is in the order of the digests that were resolved.
	steps []*Step
}

func resolveForeign(steps []*Step) *foreignSpans {
	var spans []*Step
	var digests []foreign.Digest
	for _, s := range steps {
		if s.digest != nil {
			spans, digests = append(spans, s), append(digests, *s.digest)
		}
	}
	if spans == nil {
		return nil
	}
	return &foreignSpans{foreign.Resolve(digests), spans}
}

// placeForeign gives each span of another library to a run: to one of ours if it happened inside
// that, else to the run that bears the trace's id. It first undoes what it did the last time.
func placeForeign(runs []*Run) {
	at := slices.IndexFunc(runs, func(r *Run) bool { return r.foreign != nil })
	if at < 0 {
		return
	}
	for _, r := range runs {
		r.Spans = slices.DeleteFunc(r.Spans, (*Span).isForeign)
		r.Executions = slices.DeleteFunc(r.Executions, (*Span).isForeign)
		for _, span := range r.Spans {
			if span.stated != nil {
				span.Figures, span.stated = *span.stated, nil
			}
		}
	}
	holder, ours := runs[at], indexHosts(runs)
	nodes := holder.foreign.Nodes
	spans, around := make([]Span, len(nodes)), make([]surroundings, len(nodes))
	isRun := false
	for _, n := range nodes {
		span, in := &spans[n.Index], &around[n.Index]
		*span = foreignSpan(n, holder.foreign.steps[n.Index:n.Index+1:n.Index+1])
		if n.Up != nil {
			span.Parent, *in = &spans[n.Up.Index], around[n.Up.Index]
		}
		if host := ours.hostOf(n, in); host != nil {
			span.Parent, *in = host, surroundings{host: host, nearest: host}
		}
		if in.host == nil {
			span.Run, isRun = holder, isRun || n.Kind == foreign.Agent || n.Call
		} else {
			span.Run, span.Agent = in.host.Run, cmp.Or(span.Agent, in.host.Agent)
			span.deferTo(in.nearest)
		}
		if n.Kind == foreign.Agent || n.Kind == foreign.Tool && span.Scope != semconv.ScopeOther {
			in.nearest, in.agent = nil, in.agent || n.Kind == foreign.Agent
		}
		if span.Run.Spans = append(span.Run.Spans, span); span.Scope == semconv.ScopeTool {
			span.Run.ToolCalls++
		}
		if span.Parent == nil {
			holder.Executions = append(holder.Executions, span)
		}
	}
	if !holder.Listed {
		holder.summariseForeign(isRun)
	}
}

func (s *Span) isForeign() bool { return s.Foreign != nil }

func foreignSpan(n *foreign.Node, steps []*Step) Span {
	span := Span{
		Scope: semconv.ScopeOther, Subject: n.Name, Agent: n.Agent, Conversation: n.Conversation, Status: n.Status,
		ID: n.ID, WireParent: n.Parent, Start: n.Start, End: n.End, Steps: steps, Message: n.Error,
		Closed: true, Settled: true, OnWire: true, Foreign: n,
	}
	if n.Status.IsError() {
		span.ErrorType = n.ErrorType
	}
	switch {
	case n.Kind == foreign.Agent && n.Up == nil:
		span.Scope, span.Subject = semconv.ScopeRun, n.Agent
	case n.Kind == foreign.Agent:
		span.Scope, span.Subject = semconv.ScopeSubagent, n.Agent
	case n.ToolCall:
		span.Scope, span.Subject, span.CallID = semconv.ScopeTool, n.Tool, n.CallID
	case n.Call:
		span.Scope, span.Subject = semconv.ScopeModel, cmp.Or(n.Model, n.ResponseModel)
		span.Provider, span.ResponseModel = n.Provider, n.ResponseModel
		// Most libraries make no span of a request that was refused, so for all of them it is no call.
		span.opened = n.Status != semconv.StatusFailed || n.Usage != nil
		span.begun = span.opened
	}
	if n.Call {
		span.Figures = Figures{
			Model: cmp.Or(n.Model, n.ResponseModel), ResponseModel: n.ResponseModel, Provider: n.Provider, Usage: n.Usage, Reported: n.CostUSD,
		}
	}
	return span
}

// deferTo uncounts a foreign span if the span of ours around it is the same call, and tells that one
// what it did not know.
func (s *Span) deferTo(ours *Span) {
	switch {
	case ours == nil:
		return
	case s.Foreign.Call && s.Foreign.Kind != foreign.Embedding && ours.Scope == semconv.ScopeModel && ours.begun:
		if ours.stated == nil {
			ours.stated = new(ours.Figures)
		}
		f, theirs := &ours.Figures, &s.Figures
		f.Usage, f.Reported = foreign.MergeUsage(f.Usage, theirs.Usage), cmp.Or(f.Reported, theirs.Reported)
		f.Model, f.ResponseModel, f.Provider = cmp.Or(f.Model, theirs.Model), cmp.Or(f.ResponseModel, theirs.ResponseModel), cmp.Or(f.Provider, theirs.Provider)
	case s.Scope == semconv.ScopeTool && (ours.Scope == semconv.ScopeTool || ours.Scope == semconv.ScopeSkill) && ours.Subject == s.Subject:
	default:
		return
	}
	s.Scope, s.Subject, s.Figures = semconv.ScopeOther, s.Foreign.Name, Figures{}
}

// surroundings is what lies above a foreign span.
type surroundings struct {
	// host is the nearest span of ours. nearest is the same, unless a foreign agent or tool is between.
	host, nearest *Span
	// agent is set below a foreign agent.
	agent bool
}

// hosts finds the span of ours that a foreign span happened in.
type hosts struct {
	byWire map[SpanID]*Span
	// models and executions are in order of their start.
	models, executions []*Span
	taken              map[*Span]bool
}

func indexHosts(runs []*Run) *hosts {
	h := &hosts{byWire: map[SpanID]*Span{}, taken: map[*Span]bool{}}
	for _, r := range runs {
		if !r.Listed {
			continue
		}
		h.executions = append(h.executions, r.Executions...)
		for _, span := range r.Spans {
			if span.OnWire {
				h.byWire[span.ID] = span
			}
			if span.Scope == semconv.ScopeModel && span.begun {
				h.models = append(h.models, span)
			}
		}
	}
	for _, spans := range [][]*Span{h.models, h.executions} {
		slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(a.Start, b.Start) })
	}
	return h
}

// hostOf returns the span of ours that a node lies directly in, or nil. Where no id says so, as with a
// producer of plain events, or while a span between is missing, times and token counts decide.
func (h *hosts) hostOf(n *foreign.Node, in *surroundings) *Span {
	if host := h.byWire[n.Parent]; host != nil && n.Up == nil {
		return host
	}
	if !n.Call || in.nearest != nil && in.nearest.Scope == semconv.ScopeModel {
		return nil
	}
	// The middle of a span, since the clock of plain events is only good to a millisecond.
	middle, loose := n.Start+max(n.End-n.Start, 0)/2, in.host == nil && !in.agent
	twin := latestAround(h.models, middle, func(ours *Span) bool {
		u, v := ours.Figures.Usage, n.Usage
		if u == nil || v == nil {
			return loose && !h.taken[ours] && n.Kind == foreign.Model && ours.Figures.Model == n.Model
		}
		return u.Input == v.Input && u.Output == v.Output && !h.taken[ours]
	})
	if twin != nil {
		h.taken[twin] = n.Status != semconv.StatusFailed
		return twin
	}
	if loose {
		return latestAround(h.executions, middle, func(*Span) bool { return true })
	}
	return nil
}

// latestAround returns the suitable span that began last among those under way at a time.
func latestAround(spans []*Span, time int64, suits func(*Span) bool) *Span {
	after, _ := slices.BinarySearchFunc(spans, time, func(s *Span, time int64) int { return cmp.Or(cmp.Compare(s.Start, time), -1) })
	for _, span := range slices.Backward(spans[max(0, after-lookBack):after]) {
		if span.contains(time) && suits(span) {
			return span
		}
	}
	return nil
}

// summariseForeign describes a run that consists of other libraries' spans.
func (r *Run) summariseForeign(listed bool) {
	t := r.foreign
	r.Listed, r.Status, r.TraceID, r.AgentID, r.SessionID = listed, t.Status, r.OTelTraceID, t.Agent, t.Conversation
	for _, n := range t.Nodes {
		r.Dropped += n.Dropped
		if _, sane := n.Duration(); sane {
			r.LastEventAt = max(r.LastEventAt, n.End)
		} else if n.Up == nil {
			r.Untimed = true
		}
		// A span with no time says nothing about when the run began.
		if n.Start > 0 && (r.StartedAt == 0 || n.Start < r.StartedAt) {
			r.StartedAt = n.Start
		}
	}
	switch end := t.Ending; t.Status {
	case semconv.StatusPartial:
		r.StopReason, r.WaitingOn = semconv.StopApprovalRequired, "approval of "+cmp.Or(end.Tool, end.Name)
		if asked := strings.Join(strings.Fields(end.Error), " "); asked != "" && asked != end.ErrorType {
			r.WaitingOn += ": " + asked
		}
	case semconv.StatusFailed:
		r.StopReason, r.ErrorType, r.ErrorMessage = "error", end.ErrorType, end.Error
	case semconv.StatusCancelled:
		r.StopReason = string(t.Status)
	default:
	}
}

// asParent returns the span that stands as the parent of a run which began in s. A foreign span
// that belongs to no run, such as a web request's, is none.
func (s *Span) asParent() *Span {
	if s == nil || s.isForeign() && !s.Run.Listed {
		return nil
	}
	return s
}
