package scope

import (
	"cmp"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

// Trace is the runs that share a trace id.
type Trace struct {
	ID [16]byte
	// Runs are in order of their start.
	Runs []*Run
}

// Build maps records, which must hold all of each trace that they touch.
func Build(records []audit.Record, prices *price.Table) []*Trace {
	steps := StepsOf(records, true)
	pointers := make([]*Step, len(steps))
	for i := range steps {
		pointers[i] = &steps[i]
	}
	return BuildSteps(pointers, prices)
}

// BuildSteps is [Build] for steps that have been read already.
func BuildSteps(steps []*Step, prices *price.Table) []*Trace {
	var runs []*Run
	byID := map[string]*Run{}
	for _, s := range steps {
		r := byID[s.RunID]
		if r == nil {
			r = &Run{ID: s.RunID}
			byID[s.RunID], runs = r, append(runs, r)
		}
		r.Steps = append(r.Steps, s)
	}
	var traces []*Trace
	byTrace := map[[16]byte]*Trace{}
	for _, r := range runs {
		r.build()
		t := byTrace[r.Trace]
		if t == nil {
			t = &Trace{ID: r.Trace}
			byTrace[r.Trace], traces = t, append(traces, t)
		}
		t.Runs = append(t.Runs, r)
	}
	for _, t := range traces {
		t.link(prices)
	}
	return traces
}

// Run returns the trace's run with that id, or nil.
func (t *Trace) Run(id string) *Run {
	if at := slices.IndexFunc(t.Runs, func(r *Run) bool { return r.ID == id }); at >= 0 {
		return t.Runs[at]
	}
	return nil
}

// Family returns the run and its descendants, parents first.
func (r *Run) Family() []*Run {
	family := []*Run{r}
	for i := 0; i < len(family); i++ {
		family = append(family, family[i].Children...)
	}
	return family
}

// link derives what depends on several runs: parents, model use and totals.
func (t *Trace) link(prices *price.Table) {
	slices.SortFunc(t.Runs, func(a, b *Run) int { return cmp.Or(cmp.Compare(a.StartedAt, b.StartedAt), cmp.Compare(a.ID, b.ID)) })
	for _, r := range t.Runs {
		r.Summary, r.Parent, r.Children = r.own, nil, nil
		r.Alone = len(t.Runs) == 1
		for _, e := range r.Executions {
			e.Parent = nil
		}
	}
	placeForeign(t.Runs)
	if len(t.Runs) > 1 {
		findParents(t.Runs)
	}
	markModelUse(t.Runs)
	for _, r := range t.Runs {
		r.countCalls(prices)
	}
	for _, root := range t.Runs {
		if root.Parent == nil {
			for _, r := range slices.Backward(root.Family()) {
				r.RootRunID = root.ID
				r.sumChildren()
			}
		}
	}
}

// sumChildren needs the children to have summed theirs.
func (r *Run) sumChildren() {
	r.Total = r.Tally
	for _, child := range r.Children {
		r.Total.Add(child.Total)
		r.LastHeard = max(r.LastHeard, child.LastHeard)
		if r.Status == semconv.StatusRunning && child.Status == semconv.StatusWaiting {
			r.Status, r.WaitingOn = semconv.StatusWaiting, child.WaitingOn
		}
	}
}
