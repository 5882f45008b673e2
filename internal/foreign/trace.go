package foreign

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/swarmkit/swarmkit/semconv"
)

// Node is a span in its trace. Its digest is completed from its relatives: the agent comes from
// its ancestors, and a call's usage from every span that describes the call.
type Node struct {
	Digest
	// Index is the span's place among the digests that were resolved.
	Index int
	// Up is nil for a root, and for a span whose parent has not arrived.
	Up       *Node
	Children []*Node
	// Call marks the one span that stands for a model call. No other span's usage counts.
	Call bool
	// ToolCall marks a use of a tool: not a delegation to an agent, a pause or a second span of one use.
	ToolCall bool
	// Delegation marks a tool span that hands the work to another agent.
	Delegation bool
	// Cause marks a failure that was not merely passed up from a child.
	Cause bool
}

// Trace is what the spans of one trace amount to.
type Trace struct {
	// Nodes has parents before their children, and siblings in order of start.
	Nodes []*Node
	// Tops are the nodes without a parent among the spans.
	Tops []*Node
	// Run reports whether there is an agent or a model span.
	Run                 bool
	Agent, Conversation string
	// Status is incomplete while there is no root, and partial when the run ended to ask a person.
	Status semconv.Status
	// Ending is the span that explains a status other than completed: the pause, or the deepest failure.
	Ending *Node
}

// Resolve puts spans together. The order of the digests does not change the result.
func Resolve(digests []Digest) *Trace {
	t := link(digests)
	for _, n := range t.Nodes {
		if n.isGraph() {
			n.Kind, n.Agent = Agent, cmp.Or(n.Agent, agentIn(&n.Digest))
		}
		if n.Up != nil {
			n.Agent = cmp.Or(n.Agent, n.Up.Agent)
		}
		n.Agent = cmp.Or(n.Agent, n.outerAgent)
		t.Run = t.Run || n.Kind == Agent || n.Kind == Model || n.Kind == Embedding
		t.Agent, t.Conversation = cmp.Or(t.Agent, n.Agent), cmp.Or(t.Conversation, n.Conversation)
		n.Cause = n.Status == semconv.StatusFailed && n.failedChild() == nil
	}
	t.countCalls()
	t.countTools()
	t.conclude()
	return t
}

func byStart(a, b *Node) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(b.End, a.End), bytes.Compare(a.ID[:], b.ID[:]))
}

func link(digests []Digest) *Trace {
	nodes, sorted := make([]Node, len(digests)), make([]*Node, len(digests))
	byID := make(map[[8]byte]*Node, len(digests))
	for i, d := range digests {
		nodes[i] = Node{Digest: d, Index: i}
		sorted[i], byID[d.ID] = &nodes[i], &nodes[i]
	}
	delete(byID, [8]byte{})
	slices.SortFunc(sorted, byStart)
	t := &Trace{Nodes: make([]*Node, 0, len(digests))}
	for _, n := range sorted {
		if n.Up = byID[n.Parent]; n.Up != nil {
			n.Up.Children = append(n.Up.Children, n)
		}
	}
	placed := make([]bool, len(digests))
	var place func(*Node)
	place = func(n *Node) {
		placed[n.Index], t.Nodes = true, append(t.Nodes, n)
		for _, child := range n.Children {
			place(child)
		}
	}
	// True roots come first, then orphans. What is left then hangs from a loop of parent ids, which is cut.
	for _, top := range []func(*Node) bool{(*Node).isRoot, func(n *Node) bool { return n.Up == nil }, func(*Node) bool { return true }} {
		for _, n := range sorted {
			if placed[n.Index] || !top(n) {
				continue
			}
			if n.Up != nil {
				n.Up.Children = slices.DeleteFunc(n.Up.Children, func(child *Node) bool { return child == n })
				n.Up = nil
			}
			t.Tops = append(t.Tops, n)
			place(n)
		}
	}
	return t
}

// isGraph reports a LangGraph graph: a chain whose children belong to tasks other than its own.
func (n *Node) isGraph() bool {
	return (n.Kind == Step || n.Kind == Workflow) &&
		slices.ContainsFunc(n.Children, func(child *Node) bool { return child.graphTask != "" && child.graphTask != n.graphTask })
}

func (n *Node) isRoot() bool { return n.Parent == [8]byte{} }

// Duration returns the span's length in nanoseconds, unless its times make no sense.
func (d *Digest) Duration() (nanos int64, known bool) {
	if d.Start <= 0 || d.End < d.Start {
		return 0, false
	}
	return d.End - d.Start, true
}

// failedChild returns the child whose failure this span passed on: the last to end, with no work begun after it.
func (n *Node) failedChild() (last *Node) {
	for _, child := range n.Children {
		if child.Status == semconv.StatusFailed && (last == nil || child.End >= last.End) {
			last = child
		} else if last != nil && child.Kind >= Agent && child.Start >= last.End {
			last = nil
		}
	}
	return last
}

// conclude works out how the run ended.
func (t *Trace) conclude() {
	if t.Ending = t.pause(); t.Ending != nil {
		t.Status = semconv.StatusPartial
	}
	var root *Node
	for _, top := range t.Tops {
		if top.isRoot() && (root == nil || top.End >= root.End) {
			root = top
		}
	}
	if root == nil {
		t.Status, t.Ending = semconv.StatusIncomplete, nil
		return
	}
	decisive := root.decisive()
	if t.Ending != nil && root.Status != semconv.StatusFailed {
		return
	}
	t.Status, t.Ending = semconv.StatusCompleted, nil
	if decisive.Status == semconv.StatusFailed || decisive.Status == semconv.StatusCancelled {
		t.Status = decisive.Status
		for next := decisive; next != nil; next = next.failedChild() {
			t.Ending = next
		}
	}
}

// decisive returns the span whose status is the run's. Applications often leave their own root unset
// when the agent or the model call that was the last thing in it failed.
func (n *Node) decisive() *Node {
	confirmed := false
	for n.Status == semconv.StatusCompleted && n.Kind != Model && (!n.Confirmed || n.Kind == Plain) {
		confirmed = confirmed || n.Confirmed
		next := n.lastWork()
		if next == nil || next.Kind == Tool || next.Kind == Embedding || confirmed && next.Kind == Model {
			break
		}
		n = next
	}
	return n
}

// lastWork returns the nearest workflow, agent, tool or model span below n that ended last.
func (n *Node) lastWork() (last *Node) {
	for _, child := range n.Children {
		if child.Kind <= Step {
			child = child.lastWork()
		}
		if child != nil && (last == nil || child.End >= last.End) {
			last = child
		}
	}
	return last
}

// pause returns the deepest span of the latest pause, unless the trace itself goes on to redo that span.
func (t *Trace) pause() (paused *Node) {
	for _, n := range t.Nodes {
		if n.Status == semconv.StatusWaiting && (paused == nil || n.Up == paused || n.Start > paused.Start) {
			paused = n
		}
	}
	if paused != nil && slices.ContainsFunc(t.Nodes, func(n *Node) bool {
		return n.Name == paused.Name && n.Start > paused.End && n.Status != semconv.StatusWaiting
	}) {
		return nil
	}
	return paused
}
