package verify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
)

// walk rebuilds the tree from the records, and compares it with what is stored and signed.
type walk struct {
	log    audit.Reader
	report *Report
	// due are the checkpoints that the walk has not reached, smallest first.
	due []signed
	// onRecords, if set, gets the records for as long as nothing is wrong with them.
	onRecords func(context.Context, []audit.Record) error

	frontier audit.Frontier
	// completed are subtrees that have still to be compared with those stored.
	completed []audit.Subtree
	open      map[int64]extent
	// pruned is how far the log says that it has been pruned.
	pruned int64
	// contradicted are the checkpoints that the tree did not bear out.
	contradicted []signed
}

var errLost = errors.New("no further record was found")

func (w *walk) run(ctx context.Context, bounds audit.Bounds) error {
	// A stray row far past the end must not be walked to.
	const longestGap, compareEvery = 1024 * audit.Page, 8 << 10
	if err := w.start(ctx, bounds.Pruned); err != nil {
		return err
	}
	found := bounds.Pruned
	err := eachPage(ctx, w.log, audit.Range{After: bounds.Pruned, Through: bounds.Head}, func(p *page) error {
		if w.take(p); len(p.records) > 0 {
			found = p.Through
		} else if p.Through-found > longestGap {
			return errLost
		}
		if len(w.completed) >= compareEvery {
			if err := w.compareSubtrees(ctx); err != nil {
				return err
			}
		}
		if w.onRecords != nil && w.report.Summary.Problems == 0 {
			return w.onRecords(ctx, p.records)
		}
		return nil
	})
	if errors.Is(err, errLost) {
		w.report.add(at(audit.Range{After: bounds.Head - 1, Through: bounds.Head}, "", "the last record lies far past the others, and the positions after %d were not checked", w.frontier.Size))
		w.completed = nil
	} else if err != nil {
		return err
	}
	if err := w.compareSubtrees(ctx); err != nil {
		return err
	}
	w.finish()
	return nil
}

// start takes the hashes that stand for the pruned prefix.
func (w *walk) start(ctx context.Context, pruned int64) (err error) {
	w.open = map[int64]extent{}
	if w.frontier, err = audit.LoadFrontier(ctx, w.log, pruned, pruned); errors.Is(err, audit.ErrDamaged) {
		w.report.add(at(audit.Range{Through: pruned}, "", "missing, and so are the hashes that retention leaves"))
		for w.frontier, err = (audit.Frontier{}), nil; w.frontier.Size < pruned; {
			level := bits.Len64(uint64(pruned-w.frontier.Size)) - 1
			w.frontier.Graft(audit.Subtree{Level: level, Index: w.frontier.Size >> level}, nil)
		}
	}
	w.compareCheckpoints()
	return err
}

func (w *walk) take(p *page) {
	for _, problem := range p.problems {
		w.report.add(problem)
	}
	w.report.Summary.Records += int64(len(p.records))
	w.pruned = max(w.pruned, p.pruned)
	for _, e := range p.extents {
		if earlier, ok := w.open[e.First]; ok {
			e.first = earlier.first
		}
		if w.open[e.First] = e; e.isAsStated() {
			delete(w.open, e.First)
		}
	}
	for _, leaf := range p.leaves {
		w.completed = w.frontier.Add(leaf, w.completed)
		w.compareCheckpoints()
	}
}

func (w *walk) compareCheckpoints() {
	for ; len(w.due) > 0 && w.due[0].N == w.frontier.Size; w.due = w.due[1:] {
		c, summary := w.due[0], &w.report.Summary
		if c.Tree != w.frontier.Tree() {
			w.contradicted = append(w.contradicted, c)
			continue
		}
		if summary.Signed = c.N; c.elsewhere {
			summary.SignedElsewhere, summary.LocalOnly = c.N, false
		}
		if !slices.Contains(summary.Keys, c.key) {
			summary.Keys = append(summary.Keys, c.key)
		}
	}
}

// compareSubtrees goes from the smallest up, so that damage is named as narrowly as it can be.
func (w *walk) compareSubtrees(ctx context.Context) error {
	levels := map[int][]audit.Subtree{}
	for _, t := range w.completed {
		levels[t.Level] = append(levels[t.Level], t)
	}
	w.completed = w.completed[:0]
	for _, level := range slices.Sorted(maps.Keys(levels)) {
		computed := levels[level]
		stored, err := w.log.Subtrees(ctx, level, computed[0].Index, computed[len(computed)-1].Index+1)
		if err != nil {
			return err
		}
		for _, t := range computed {
			n := 0
			for n < len(stored) && stored[n].Index == t.Index {
				n++
			}
			switch {
			case n == 1 && stored[0] == t || w.report.explains(t.Range()):
			case n == 1:
				w.report.add(at(t.Range(), "", "a record here has been changed, or the stored hash of them all"))
			default:
				w.report.add(at(t.Range(), "", "the hash of these records is stored %d times, not once", n))
			}
			stored = stored[n:]
		}
	}
	return nil
}

func (w *walk) finish() {
	for _, e := range slices.SortedFunc(maps.Values(w.open), func(a, b extent) int { return cmp.Compare(a.first, b.first) }) {
		if !w.report.explains(audit.Range{After: min(e.first, e.First) - 1, Through: max(e.last, e.Last)}) {
			w.report.add(at(audit.Range{After: e.first - 1, Through: e.last}, e.RunID, "their envelope says that its records go from position %d to %d", e.First, e.Last))
		}
	}
	if len(w.contradicted) > 0 {
		c := w.contradicted[0]
		// Where the damage is known, this only confirms it.
		problem := anywhere("the log is not the one that was signed in " + c.Source)
		if since := (audit.Range{After: min(w.report.Summary.Signed, c.N-1), Through: c.N}); !w.report.explains(since) {
			problem.From, problem.Through = since.After+1, since.Through
		}
		w.report.add(problem)
	}
	if n := len(w.due); n > 0 {
		c := w.due[n-1]
		w.report.add(at(audit.Range{After: w.frontier.Size, Through: c.N}, "", "missing: the log has been cut short or rolled back since they were signed in %s", c.Source))
	}
}
