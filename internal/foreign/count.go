package foreign

import (
	"cmp"
	"slices"
	"sort"

	"github.com/swarmkit/swarmkit/semconv"
)

// countCalls marks one span for each model call. Frameworks repeat a call's usage on the spans above
// it, and two instrumentations may each make a span of the same call.
func (t *Trace) countCalls() {
	// inner holds the calls below a span with no tool or agent between: a sub-agent's are other calls.
	inner := make([][]*Node, len(t.Nodes))
	for _, n := range slices.Backward(t.Nodes) {
		var calls []*Node
		for _, child := range n.Children {
			if more := inner[child.Index]; child.Kind != Tool && child.Kind != Agent {
				if len(more) > len(calls) {
					calls, more = more, calls // copying only the shorter list keeps a deep trace from taking quadratic time
				}
				calls = append(calls, more...)
			}
		}
		if n.Kind == Model || n.Kind == Embedding {
			if n.Call = !n.describes(calls); n.Call {
				calls = append(calls, n)
			}
		}
		inner[n.Index] = calls
	}
	t.mergeTwins()
	t.countAgents()
}

// describes reports whether n only wraps the calls inside it, and if so tells them what it knows.
func (n *Node) describes(calls []*Node) bool {
	var last *Node
	var answered, metered int
	wraps := false
	for _, call := range calls {
		if call.Kind != n.Kind {
			continue // a retrieval made for a chat call
		}
		wraps = true
		if call.Status == semconv.StatusCompleted {
			answered++
			if last == nil || byStart(last, call) < 0 {
				last = call
			}
		}
		if call.Usage != nil {
			metered++
		}
	}
	switch {
	case answered == 1 || answered > 1 && metered == 0:
		last.learn(&n.Digest)
	case answered == 0 && metered == 0 && n.Usage != nil:
		return false // the attempts that were traced failed, and one that was not went through
	}
	return wraps
}

// learn completes a call from another span of it.
func (n *Node) learn(other *Digest) {
	n.Agent, n.Provider = cmp.Or(n.Agent, other.Agent), cmp.Or(n.Provider, other.Provider)
	n.Model, n.ResponseModel = cmp.Or(n.Model, other.Model), cmp.Or(n.ResponseModel, other.ResponseModel)
	n.CostUSD = cmp.Or(n.CostUSD, other.CostUSD)
	n.Usage = MergeUsage(n.Usage, other.Usage)
}

// MergeUsage completes a call's usage from a second account of it, which may know parts that the first
// leaves out. Where the two agree on nothing, the first stands.
func MergeUsage(u, v *semconv.Usage) *semconv.Usage {
	if u == nil || v == nil || u.Input != v.Input && u.Output != v.Output {
		return cmp.Or(u, v)
	}
	return &semconv.Usage{
		Input: max(u.Input, v.Input), Output: max(u.Output, v.Output), Reasoning: max(u.Reasoning, v.Reasoning),
		CacheRead: max(u.CacheRead, v.CacheRead), CacheWrite: max(u.CacheWrite, v.CacheWrite),
	}
}

// twinWindow is how many of the calls that began before a span are searched for its twin.
const twinWindow = 64

// mergeTwins finds calls traced twice side by side, as happens when a framework's instrumentation
// works through callbacks and so never becomes the parent of the client's span.
func (t *Trace) mergeTwins() {
	calls := t.calls()
	seenBy := map[*Node][]string{}
	for i, n := range calls {
		for _, first := range calls[max(0, i-twinWindow):i] {
			if first.Call && first.Library != n.Library && twins(first, n) && !slices.Contains(seenBy[first], n.Library) {
				first.learn(&n.Digest)
				n.Call, seenBy[first] = false, append(seenBy[first], n.Library)
				break
			}
		}
	}
}

// twins reports whether two libraries' spans, of which a began first, are of one call.
func twins(a, b *Node) bool {
	switch {
	case a.Kind != b.Kind || b.Start >= a.End:
		return false
	case a.ResponseID != "" && a.ResponseID == b.ResponseID:
		return true
	case a.ResponseID != "" && b.ResponseID != "":
		return false
	}
	return a.Usage != nil && b.Usage != nil && a.Usage.Input == b.Usage.Input && a.Usage.Output == b.Usage.Output
}

// calls returns the calls in order of start.
func (t *Trace) calls() []*Node {
	calls := slices.DeleteFunc(slices.Clone(t.Nodes), func(n *Node) bool { return !n.Call })
	slices.SortFunc(calls, byStart)
	return calls
}

// countAgents lets an agent's own figure stand as a call where no call of its own was traced.
func (t *Trace) countAgents() {
	// A call cut off from its ancestors may belong to any agent that was running when it began.
	var strays []int64
	cutOff := make([]bool, len(t.Nodes))
	for _, n := range t.Nodes {
		cutOff[n.Index] = n.Kind != Agent && (n.Up == nil && !n.isRoot() || n.Up != nil && cutOff[n.Up.Index])
		if n.Call && cutOff[n.Index] {
			strays = append(strays, n.Start)
		}
	}
	slices.Sort(strays)
	hasCall := make([]bool, len(t.Nodes))
	for _, n := range slices.Backward(t.Nodes) {
		if n.Kind == Agent && !hasCall[n.Index] && (n.Usage != nil || n.CostUSD != nil) {
			next := sort.Search(len(strays), func(i int) bool { return strays[i] >= n.Start })
			n.Call = next == len(strays) || strays[next] > n.End
		}
		if n.Up != nil && (hasCall[n.Index] || n.Kind == Model || n.Call && n.Kind == Agent) {
			hasCall[n.Up.Index] = true
		}
	}
}

// countTools marks one span for each use of a tool.
func (t *Trace) countTools() {
	// within is the nearest tool span above a span, with no agent between.
	within := make([]*Node, len(t.Nodes))
	for _, n := range t.Nodes {
		if up := n.Up; up != nil && up.Kind == Tool {
			within[n.Index] = up
		} else if up != nil && up.Kind != Agent {
			within[n.Index] = within[up.Index]
		}
		tool := within[n.Index]
		switch {
		case n.Kind == Tool:
			n.ToolCall = n.Status != semconv.StatusWaiting && (tool == nil || tool.Tool != n.Tool)
		case n.Kind == Agent && tool != nil && n.Agent != tool.callerAgent():
			for same := tool; same != nil && same.Tool == tool.Tool && !same.Delegation; same = within[same.Index] {
				same.ToolCall, same.Delegation = false, true
			}
		}
	}
}

func (n *Node) callerAgent() string {
	if n.Up == nil {
		return n.Agent
	}
	return cmp.Or(n.Up.Agent, n.Agent)
}
