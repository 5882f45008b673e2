package explain

import (
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// The kinds of line in `swarmkit diff`.
const (
	KindDivergence = "divergence"
	KindStep       = "step"
	KindTotal      = "total"
)

// What two runs can differ in.
const (
	InModel     = "model"
	InArguments = "arguments"
	InResult    = "result"
	InOutcome   = "outcome"
	InDecision  = "decision"
	// InStep means that they did different things, after which they cannot be compared in order.
	InStep = "step"
)

// Diff compares two runs.
type Diff struct {
	// Divergences holds the first difference of each sort, earliest first.
	Divergences []Divergence `json:"divergences"`
	// Steps has the largest changes first.
	Steps   []Change `json:"steps"`
	Omitted int      `json:"omitted,omitempty"`
	Total   Change   `json:"total"`
}

// Divergence is a place where two runs differ.
type Divergence struct {
	Kind string `json:"kind"`
	In   string `json:"in"`
	// After is how many steps both runs had taken before.
	After int   `json:"after_steps"`
	A     Place `json:"a"`
	B     Place `json:"b"`
}

// Place is one run's side of a divergence.
type Place struct {
	RunID    string `json:"run_id"`
	Position int64  `json:"position"`
	Summary  string `json:"summary"`
}

// Change sets what one kind of step used in both runs side by side. A delta is b minus a, and null
// if either is unknown.
type Change struct {
	Kind       string   `json:"kind"`
	AgentID    string   `json:"agent_id,omitempty"`
	Name       string   `json:"name,omitempty"`
	A          Use      `json:"a"`
	B          Use      `json:"b"`
	DurationMS *float64 `json:"delta_duration_ms"`
	Tokens     *int64   `json:"delta_tokens"`
	CostUSD    *float64 `json:"delta_cost_usd"`
}

// Use is what steps took.
type Use struct {
	RunID      string         `json:"run_id,omitempty"`
	Status     semconv.Status `json:"status,omitempty"`
	Count      int            `json:"count"`
	DurationMS *float64       `json:"duration_ms"`
	*Spending
}

// Exact reports whether neither side omits a call.
func (c *Change) Exact() bool {
	return c.A.WithoutUsage+c.A.Unpriced+c.B.WithoutUsage+c.B.Unpriced == 0
}

// Compare compares run b with run a. With a limit, it keeps that many steps.
func Compare(a, b *Tree, limit int) Diff {
	c := &comparison{a: a, b: b}
	c.below(a.top, b.top)
	c.decisions(a.Run, b.Run)
	if a.Status != b.Status {
		x, y := a.outcome(), b.outcome()
		c.note(InOutcome, Place{x.RunID, x.Position, "the run: " + string(x.Status)}, Place{y.RunID, y.Position, "the run: " + string(y.Status)})
	}
	d := Diff{Divergences: c.found, Steps: changes(a, b), Total: change(KindTotal, a.use(), b.use())}
	if limit > 0 && len(d.Steps) > limit {
		d.Steps, d.Omitted = d.Steps[:limit], len(d.Steps)-limit
	}
	return d
}

// isStep reports whether a span is something that a run chose to do, rather than a frame around that.
func (n *node) isStep() bool {
	return n.Scope != semconv.ScopeTurn && n.Scope != semconv.ScopeOther && (n.Scope != semconv.ScopeRun || n.depth > 0)
}

// steps returns the steps next below a span, in an order that does not depend on which of several
// concurrent ones happened to start first.
func (n *node) steps() (found []*node) {
	var visit func(*node)
	visit = func(above *node) {
		for _, child := range above.children {
			if child.isStep() {
				found = append(found, child)
			} else {
				visit(child)
			}
		}
	}
	visit(n)
	byName := func(a, b *node) int { return cmp.Compare(a.Subject, b.Subject) }
	for from := 0; from < len(found); {
		to, end := from+1, found[from].End
		for ; to < len(found) && found[to].Scope == found[from].Scope && (found[to].Start < end || n.Scope == semconv.ScopeParallel); to++ {
			end = max(end, found[to].End)
		}
		slices.SortStableFunc(found[from:to], byName)
		from = to
	}
	return found
}

type comparison struct {
	a, b  *Tree
	same  int
	found []Divergence
}

func (c *comparison) note(in string, a, b Place) {
	if !slices.ContainsFunc(c.found, func(d Divergence) bool { return d.In == in }) {
		at := len(c.found)
		if in == InDecision && at > 0 && c.found[at-1].In == InStep { // it is noticed only after the steps that follow from it
			at--
		}
		c.found = slices.Insert(c.found, at, Divergence{KindDivergence, in, c.same, a, b})
	}
}

func (t *Tree) place(n *node, said string) Place {
	return Place{n.Run.ID, n.first().Position, t.name(n) + after(": ", said)}
}

// below compares what two spans hold, and reports whether both took the same steps.
func (c *comparison) below(a, b *node) bool {
	as, bs := a.steps(), b.steps()
	for i := range max(len(as), len(bs)) {
		if i >= len(as) || i >= len(bs) || as[i].Scope != bs[i].Scope || as[i].Subject != bs[i].Subject && as[i].Scope != semconv.ScopeModel {
			c.note(InStep, c.a.next(a, as, i), c.b.next(b, bs, i))
			return false
		}
		x, y := as[i], bs[i]
		if x.Subject != y.Subject {
			c.note(InModel, c.a.place(x, ""), c.b.place(y, ""))
		}
		given := c.texts(InArguments, x, y, x.arguments(), y.arguments())
		inStep := c.below(x, y)
		if x.Scope == semconv.ScopeRun {
			c.decisions(x.Run, y.Run)
		}
		if !inStep {
			return false
		}
		if x.Status != y.Status || x.Verdict != y.Verdict || x.Decision != y.Decision {
			c.note(InOutcome, c.a.place(x, x.ending()), c.b.place(y, y.ending()))
		} else if given {
			c.texts(InResult, x, y, x.result(), y.result())
		}
		c.same++
	}
	return true
}

// decisions notes the first review that ended differently in two runs.
func (c *comparison) decisions(a, b *scope.Run) {
	place := func(r *scope.Review) Place {
		return Place{r.Span.Run.ID, cmp.Or(r.Answer, r.Request).Position, clip(r.State, maxName) + after(": ", r.Summary)}
	}
	for i := range min(len(a.Reviews), len(b.Reviews)) {
		if x, y := a.Reviews[i], b.Reviews[i]; x.State != y.State {
			c.note(InDecision, place(x), place(y))
			return
		}
	}
}

// texts notes a difference between two stored texts, and shows them from just before it.
func (c *comparison) texts(in string, a, b *node, x, y string) (alike bool) {
	if x == y || x == "" || y == "" {
		return true
	}
	at := 0
	for at < min(len(x), len(y)) && x[at] == y[at] {
		at++
	}
	const lead, shown = 30, 120
	from, cut := max(at-lead, 0), ""
	for ; from > 0 && !utf8.RuneStart(x[from]); from-- {
	}
	if from > 0 {
		cut = "…"
	}
	c.note(in, c.a.place(a, cut+clip(x[from:], shown)), c.b.place(b, cut+clip(y[from:], shown)))
	return false
}

func (n *node) ending() string {
	text := string(n.Status) + after(", verdict ", n.Verdict) + after(", ", n.Decision)
	if n.Status.IsError() {
		text += after(": ", n.message())
	}
	return text
}

// next describes the ith step below a span, or that there is none.
func (t *Tree) next(above *node, steps []*node, i int) Place {
	if i < len(steps) {
		return t.place(steps[i], steps[i].inBrief())
	} else if above == t.top {
		end := t.outcome()
		return Place{end.RunID, end.Position, "nothing more: the run is " + string(t.Status)}
	}
	return Place{above.Run.ID, above.last().Position, "nothing more in " + t.name(above)}
}

func (t *Tree) use() Use {
	u := Use{RunID: t.Run.ID, Status: t.Status, Count: len(t.family), Spending: SpendingOf(t.Run.Total)}
	if took, known := t.top.took(); known {
		u.DurationMS = millis(int64(took))
	}
	return u
}

func change(kind string, a, b Use) Change {
	c := Change{Kind: kind, A: a, B: b}
	if a.DurationMS != nil && b.DurationMS != nil {
		c.DurationMS = new(math.Round((*b.DurationMS-*a.DurationMS)*1e3) / 1e3)
	}
	if a.TokensIn != nil && b.TokensIn != nil {
		c.Tokens = new(*b.TokensIn + *b.TokensOut - *a.TokensIn - *a.TokensOut)
	}
	if a.CostUSD != nil && b.CostUSD != nil {
		c.CostUSD = new(*b.CostUSD - *a.CostUSD)
	}
	return c
}

// changes sums both runs' steps by agent and name. Each token is in exactly one sum.
func changes(a, b *Tree) []Change {
	type side struct {
		count int
		time  int64
		scope.Tally
	}
	type key struct{ agent, name string }
	var keys []key
	sums := map[key]*[2]side{}
	for i, t := range []*Tree{a, b} {
		for _, n := range t.nodes {
			if !n.isCall() && n.own == (scope.Tally{}) {
				continue
			}
			k := key{n.Agent, n.title()}
			if k.agent == t.Run.AgentID {
				k.agent = "" // the two runs' own agents stand for each other
			}
			took, _ := n.took()
			if n.isAgent() {
				k.name, took = "calls without events", 0
			}
			if sums[k] == nil {
				sums[k], keys = &[2]side{}, append(keys, k)
			}
			sum := &sums[k][i]
			sum.count, sum.time = sum.count+1, sum.time+int64(took)
			sum.Add(n.own)
		}
	}
	use := func(s side) Use {
		return Use{Count: s.count, DurationMS: millis(s.time), Spending: SpendingOf(s.Tally)}
	}
	rows := make([]Change, len(keys))
	for i, k := range keys {
		rows[i] = change(KindStep, use(sums[k][0]), use(sums[k][1]))
		rows[i].AgentID, rows[i].Name = k.agent, k.name
	}
	// A change weighs by its share of the larger run's time or cost, whichever is more.
	wholeMS, wholeUSD := float64(max(a.top.End-a.top.Start, b.top.End-b.top.Start, 1))/1e6, max(a.Run.Total.PricedUSD, b.Run.Total.PricedUSD, 1e-9)
	weight := func(c *Change) float64 {
		w := math.Abs(*c.DurationMS) / wholeMS
		if c.CostUSD != nil {
			w = max(w, math.Abs(*c.CostUSD)/wholeUSD)
		}
		return w
	}
	slices.SortStableFunc(rows, func(x, y Change) int { return cmp.Compare(weight(&y), weight(&x)) })
	return rows
}
