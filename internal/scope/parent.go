package scope

import (
	"cmp"
	"math"
	"slices"

	"github.com/swarmkit/swarmkit/semconv"
)

// lookBack is how many of the scopes that began before a child are tried as its parent.
const lookBack = 256

// parents finds the span that each execution of a child run lies in. Most producers name only the
// parent's agent, so the scope that this agent had open at the time decides.
type parents struct {
	byWire     map[SpanID]*Span
	byRun      map[string]*Run
	delegation map[string][]*Span
	// scopes and executions hold each agent's spans in order of their start.
	scopes, executions map[string][]*Span
	taken              map[*Span]bool
	slots              map[slot][]int64
}

// slot names the places in a parallel group that were given to one agent.
type slot struct {
	group *Span
	agent string
}

func findParents(runs []*Run) {
	p := indexParents(runs)
	for _, r := range runs {
		for _, e := range r.Executions {
			span := p.find(e)
			if span == nil || r.Parent != nil && span.Run != r.Parent {
				continue
			}
			if e.Parent, p.taken[span] = span, true; r.Parent == nil {
				r.Parent, r.ParentRunID = span.Run, span.Run.ID
				r.Parent.Children = append(r.Parent.Children, r)
			}
		}
	}
}

func indexParents(runs []*Run) *parents {
	p := &parents{
		byWire: map[SpanID]*Span{}, byRun: map[string]*Run{}, delegation: map[string][]*Span{},
		scopes: map[string][]*Span{}, executions: map[string][]*Span{}, taken: map[*Span]bool{}, slots: map[slot][]int64{},
	}
	named, wired := map[string]bool{}, map[SpanID]bool{}
	for _, r := range runs {
		p.byRun[r.ID], named[r.ParentAgentID] = r, true
		for _, e := range r.Executions {
			wired[e.WireParent] = true
		}
	}
	for _, r := range runs {
		for _, span := range r.Spans {
			if span.OnWire && wired[span.ID] {
				p.byWire[span.ID] = span
			}
			if named[r.AgentID] || span.Scope == semconv.ScopeSubagent {
				p.index(span)
			}
		}
	}
	for _, byAgent := range []map[string][]*Span{p.scopes, p.executions} {
		for _, spans := range byAgent {
			slices.SortStableFunc(spans, func(a, b *Span) int { return cmp.Compare(a.Start, b.Start) })
		}
	}
	return p
}

func (p *parents) index(span *Span) {
	agent := span.Run.AgentID
	switch span.Scope {
	case semconv.ScopeRun:
		p.executions[agent] = append(p.executions[agent], span)
		return
	case semconv.ScopeSubagent:
		if child := span.Steps[0].ChildRun; child != "" {
			p.delegation[child] = append(p.delegation[child], span)
			return
		}
	case semconv.ScopeParallel:
		for _, s := range span.Steps {
			if s.Name == semconv.ParallelSlotAcquired {
				key := slot{span, s.ChildAgent}
				p.slots[key] = append(p.slots[key], s.Time)
			}
		}
	case semconv.ScopeTool:
		if !span.begun || span.Status == semconv.StatusDenied {
			return
		}
	case semconv.ScopeWorkflow, semconv.ScopeSkill, semconv.ScopeOther:
	default:
		return
	}
	p.scopes[agent] = append(p.scopes[agent], span)
}

func (p *parents) find(child *Span) *Span {
	r := child.Run
	if span := p.byWire[child.WireParent].asParent(); span != nil && canParent(span, child) {
		return span
	}
	if span := p.best(p.delegation[r.ID], child); span != nil {
		return span
	}
	agent := r.ParentAgentID
	stated := p.byRun[r.own.ParentRunID]
	if stated != nil {
		agent = stated.AgentID
	} else if agent == "" || r.own.ParentRunID != "" {
		return nil
	}
	if span := p.best(p.scopes[agent], child); span != nil && span.contains(child.Start) {
		return span
	}
	if stated != nil {
		return p.best(stated.Executions, child)
	}
	return p.best(p.executions[agent], child)
}

// best returns the span that fits the child most closely.
func (p *parents) best(spans []*Span, child *Span) (best *Span) {
	after, _ := slices.BinarySearchFunc(spans, child.Start, func(s *Span, start int64) int { return cmp.Or(cmp.Compare(s.Start, start), -1) })
	var least [5]int64
	// One span that starts after the child is tried too, for hosts whose clocks differ.
	for _, span := range spans[max(0, after-lookBack):min(after+1, len(spans))] {
		if misfit := p.misfit(span, child); (best == nil || slices.Compare(misfit[:], least[:]) <= 0) && canParent(span, child) {
			best, least = span, misfit
		}
	}
	return best
}

// misfit ranks a candidate: the first element that differs decides, and lower is better.
func (p *parents) misfit(span, child *Span) [5]int64 {
	against := func(bad bool) int64 {
		if bad {
			return 1
		}
		return 0
	}
	start, expected := span.Start, false
	if span.Scope == semconv.ScopeParallel {
		acquired := p.slots[slot{span, child.Run.AgentID}]
		if at, _ := slices.BinarySearch(acquired, child.Start+1); at > 0 {
			start, expected = acquired[at-1], true
		}
	}
	slack := int64(math.MaxInt64)
	if span.Closed || !child.Closed {
		slack = max(child.Start-start, start-child.Start) + max(span.End-child.End, child.End-span.End)
	}
	single := span.Scope == semconv.ScopeTool || span.Scope == semconv.ScopeSubagent
	return [5]int64{
		against(!span.contains(child.Start)),
		against(child.Closed && !span.contains(child.End)) + against(span.Run.SessionID != child.Run.SessionID),
		against(!expected && span.Subject != child.Run.AgentID),
		against(single && p.taken[span]),
		slack,
	}
}

// canParent reports whether the span may hold the child: it is of the stated parent run, if there
// is one, and that run does not descend from the child.
func canParent(span, child *Span) bool {
	r := child.Run
	if stated := r.own.ParentRunID; span.Run == r || stated != "" && stated != span.Run.ID {
		return false
	}
	for above := span.Run; len(r.Children) > 0 && above != nil; above = above.Parent {
		if above == r {
			return false
		}
	}
	return true
}
