// Package explain says what a run did and why, from its span tree alone: no model is asked, and
// every claim cites positions in the log. Its cost grows with the number of events, times a
// logarithm for sorting.
package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// Tree is a run with its descendants, as it stands at one moment.
type Tree struct {
	Run *scope.Run
	// Status is the run's, stale included.
	Status semconv.Status
	// ResumedBy names the run that took over after this one paused, and ResumedAt is when it began.
	ResumedBy string
	ResumedAt int64

	family []*scope.Run
	// top stands above the spans that have no parent in the family.
	top *node
	// nodes has parents before their children, and siblings in order of start.
	nodes            []*node
	now, staleBefore int64
	// severalAgents is set when a sentence has to say whom it is about.
	severalAgents bool
	limits        map[*scope.Step]int64
}

type node struct {
	*scope.Span
	up       *node
	children []*node
	depth    int
	// own sums the model use that counts at this span, and total adds the descendants'.
	own, total scope.Tally
	// critical is the span's own time on the critical path.
	critical int64
	onPath   bool
	// paused is set for an agent that ended to wait for a person, and for what ended with it.
	paused bool
}

// New returns the tree below a run. A run that was last heard before staleBefore is stale.
func New(run *scope.Run, now time.Time, staleBefore int64) *Tree {
	t := &Tree{Run: run, Status: run.StatusAt(staleBefore), family: run.Family(), now: now.UnixNano(), staleBefore: staleBefore}
	t.top = &node{Span: &scope.Span{Run: run, Start: run.StartedAt, End: run.LastEventAt, Closed: true}, depth: -1}
	t.limits = map[*scope.Step]int64{}
	count := 0
	for _, r := range t.family {
		count += len(r.Spans)
	}
	nodes, bySpan := make([]node, 0, count), make(map[*scope.Span]*node, count)
	for _, r := range t.family {
		for _, span := range r.Spans {
			if tool := bySpan[span.Parent]; tool != nil && tool.absorb(span) {
				bySpan[span] = tool
				continue
			}
			nodes = append(nodes, node{Span: span})
			bySpan[span] = &nodes[len(nodes)-1]
			t.severalAgents = t.severalAgents || span.Agent != "" && span.Agent != run.AgentID
		}
		for i := range r.Calls {
			bySpan[r.Calls[i].Span].own.Add(r.Calls[i].Tally())
		}
		t.top.End = max(t.top.End, r.LastEventAt)
	}
	for i := range nodes {
		n := &nodes[i]
		n.up = cmp.Or(bySpan[n.Parent], t.top)
		n.up.children = append(n.up.children, n)
	}
	t.nodes = make([]*node, 0, count)
	t.arrange(t.top)
	return t
}

// absorb makes one span of a model's call of a skill, which is recorded as a tool call with the
// skill inside. It reports whether skill is that.
func (n *node) absorb(skill *scope.Span) bool {
	if n.Scope != semconv.ScopeTool || skill.Scope != semconv.ScopeSkill || n.Subject != skill.Subject || n.Run != skill.Run {
		return false
	}
	both := *n.Span
	both.Scope, both.Verdict, both.Message = semconv.ScopeSkill, skill.Verdict, cmp.Or(n.Message, skill.Message)
	both.Figures, both.Steps = skill.Figures, slices.Concat(n.Steps, skill.Steps)
	slices.SortStableFunc(both.Steps, func(a, b *scope.Step) int { return scope.CompareInRun(&a.Record, &b.Record) })
	n.Span = &both
	return true
}

func (t *Tree) arrange(n *node) {
	slices.SortStableFunc(n.children, func(a, b *node) int { return cmp.Compare(a.Start, b.Start) })
	n.total, n.paused = n.own, n.StopReason == semconv.StopApprovalRequired
	for _, child := range n.children {
		child.depth, t.nodes = n.depth+1, append(t.nodes, child)
		t.arrange(child)
		n.total.Add(child.total)
		n.paused = n.paused || child.paused && n.Status == semconv.StatusPartial
	}
}

// Family returns the run and its descendants, parents first.
func (t *Tree) Family() []*scope.Run { return t.family }

// took returns a span's length, unless its times make no sense.
func (n *node) took() (d time.Duration, known bool) {
	if n.Start <= 0 || n.End < n.Start {
		return 0, false
	}
	return time.Duration(n.End - n.Start), true
}

// isAgent reports whether the span is one agent's whole work.
func (n *node) isAgent() bool {
	return n.Scope == semconv.ScopeRun || n.Scope == semconv.ScopeSubagent && n.Foreign != nil
}

// isCall reports whether the span is one call of a model, a tool or a skill.
func (n *node) isCall() bool {
	return n.Scope == semconv.ScopeModel || n.Scope == semconv.ScopeTool || n.Scope == semconv.ScopeSkill
}

// maxName bounds a producer's name within a sentence.
const maxName = 80

// label names a span as people would, such as "tool read_file".
func (n *node) label() string {
	kind := string(n.Scope)
	switch {
	case n.isAgent():
		kind = "agent"
	case n.Scope == semconv.ScopeOther && n.Subject != "":
		return clip(n.Subject, maxName)
	case n.Scope == semconv.ScopeSubagent:
		kind = "delegation to"
	case n.Scope == semconv.ScopeParallel:
		kind = "parallel group"
	case n.Scope == semconv.ScopePlan:
		kind = "planning"
	}
	if n.Subject == "" {
		return kind
	}
	return kind + " " + clip(n.Subject, maxName)
}

// purpose returns the skill that a model call was made for, if any.
func (n *node) purpose() string {
	if n.Scope == semconv.ScopeModel && n.up.Scope == semconv.ScopeSkill {
		return n.up.Subject
	}
	return ""
}

// title is the label of a span that is shown without its parent.
func (n *node) title() string { return n.label() + after(" for skill ", clip(n.purpose(), maxName)) }

// name is the title, with the agent if that is not plain.
func (t *Tree) name(n *node) string {
	if t.severalAgents && !n.isAgent() {
		return n.title() + after(" in ", clip(n.Agent, maxName))
	}
	return n.title()
}

// event returns the span's first event with one of the names, or nil.
func (n *node) event(names ...string) *scope.Step {
	for _, s := range n.Steps {
		if slices.Contains(names, s.Name) {
			return s
		}
	}
	return nil
}

// first returns the span's first event. A span that the mapper inferred from a child's has none of its own.
func (n *node) first() *scope.Step {
	switch {
	case len(n.Steps) > 0:
		return n.Steps[0]
	case len(n.children) > 0:
		return n.children[0].first()
	}
	return n.Run.Steps[0]
}

// last returns the span's latest event that its producer sent.
func (n *node) last() *scope.Step {
	for _, s := range slices.Backward(n.Steps) {
		if !s.Origin.Trusted() {
			return s
		}
	}
	return n.Run.Steps[len(n.Run.Steps)-1]
}

// ownStatus is the span's status, with stale for one that is open in a silent run.
func (t *Tree) ownStatus(n *node) semconv.Status {
	if n.Status == semconv.StatusRunning && n.Run.StatusAt(t.staleBefore) == semconv.StatusStale {
		return semconv.StatusStale
	}
	return n.Status
}

func lasting(nanoseconds int64) string { return term.Duration(time.Duration(max(nanoseconds, 0))) }

func millis(nanoseconds int64) *float64 { return new(float64(nanoseconds/1e3) / 1e3) }

// StatusOf returns the status of a run of the family, stale included.
func (t *Tree) StatusOf(r *scope.Run) semconv.Status { return r.StatusAt(t.staleBefore) }
