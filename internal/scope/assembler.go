package scope

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/price"
)

// Location says where in the log a run lies.
type Location struct {
	RunID       string
	First, Last int64
	Trace       [16]byte
}

// Directory knows the runs that an [Assembler] was given before, or that came before it started.
type Directory interface {
	// Locate returns those of the runs that it knows, and the runs that it knows in the traces.
	Locate(ctx context.Context, runs []audit.RunKey, traces [][16]byte) ([]Location, error)
}

// Entry is a trace that an [Assembler] holds, with its user's own notes on it.
type Entry[S any] struct {
	Trace
	// State is zero when the trace is new, or was evicted and has been read again.
	State S

	whole   bool
	changed bool
	weight  int
	touched time.Time
}

// Assembler keeps the traces of a growing log up to date in bounded memory. It reads a trace
// again from the log when it needs one that it has evicted.
type Assembler[S any] struct {
	Log          audit.Reader
	Directory    Directory
	Prices       *price.Table
	KeepPayloads bool

	runs   map[string]*member[S]
	traces map[[16]byte]*Entry[S]
	dirty  []*member[S]
	// through is the last position that was added.
	through int64
}

type member[S any] struct {
	Run
	entry *Entry[S]
	// whole is set once the run's earlier records are in, and dirty until it is built again.
	whole, dirty bool
	weight       int
}

// Add takes the next records of the log.
func (a *Assembler[S]) Add(records []audit.Record) {
	if len(records) > 0 {
		a.add(records)
		a.through = records[len(records)-1].Position
	}
}

// Changed returns how many runs have had records since the last Assemble.
func (a *Assembler[S]) Changed() int { return len(a.dirty) }

// StartAfter says that the log up to a position came before the first Add.
func (a *Assembler[S]) StartAfter(position int64) { a.through = position }

func (a *Assembler[S]) add(records []audit.Record) {
	for len(records) > 0 {
		// Each run's steps are made apart, or one long run would keep those of all others in memory.
		n := 1
		for n < len(records) && (records[n].Envelope == records[n-1].Envelope || records[n].RunID == records[0].RunID) {
			n++
		}
		m, steps := a.member(records[0].RunID), StepsOf(records[:n], a.KeepPayloads)
		m.Steps = slices.Grow(m.Steps, n)
		for i := range steps {
			const stepBytes = 256
			m.Steps, m.weight = append(m.Steps, &steps[i]), m.weight+1+len(steps[i].Payload)/stepBytes
		}
		if records = records[n:]; !m.dirty {
			m.dirty, a.dirty = true, append(a.dirty, m)
		}
	}
}

func (a *Assembler[S]) member(runID string) *member[S] {
	m := a.runs[runID]
	if m == nil {
		if a.runs == nil {
			a.runs, a.traces = map[string]*member[S]{}, map[[16]byte]*Entry[S]{}
		}
		m = &member[S]{ID: runID}
		a.runs[runID] = m
	}
	return m
}

// Assemble returns, complete and linked, the traces that have had records since the last call,
// and those asked for. After an error the assembler must be discarded.
func (a *Assembler[S]) Assemble(ctx context.Context, also ...[16]byte) ([]*Entry[S], error) {
	var changed []*Entry[S]
	touch := func(id [16]byte) *Entry[S] {
		e := a.traces[id]
		if e == nil {
			if a.traces == nil {
				a.runs, a.traces = map[string]*member[S]{}, map[[16]byte]*Entry[S]{}
			}
			e = &Entry[S]{ID: id}
			a.traces[id] = e
		}
		if !e.changed {
			e.changed, changed = true, append(changed, e)
		}
		return e
	}
	for _, id := range also {
		touch(id)
	}
	// Reading a run may show which trace it is in, and reading a trace brings in more runs.
	for {
		if err := a.load(ctx, changed); err != nil {
			return nil, err
		}
		if len(a.dirty) == 0 {
			break
		}
		for _, m := range a.dirty {
			// The trace that a run was in changes, also if a late record now moves it to another.
			if m.Trace != [16]byte{} {
				touch(m.Trace)
			}
			m.build()
			if m.dirty = false; m.entry != nil && m.entry.ID != m.Trace {
				m.entry.Runs, m.entry = slices.DeleteFunc(m.entry.Runs, func(r *Run) bool { return r == &m.Run }), nil
			}
			if m.entry == nil {
				m.entry = touch(m.Trace)
				m.entry.Runs = append(m.entry.Runs, &m.Run)
			}
		}
		a.dirty = a.dirty[:0]
	}
	now := time.Now()
	for _, e := range changed {
		e.changed, e.touched, e.weight = false, now, 0
		e.link(a.Prices)
		for _, r := range e.Runs {
			e.weight += a.runs[r.ID].weight
		}
	}
	return changed, nil
}

// load reads the earlier records of the dirty runs, and the other runs of the entries.
func (a *Assembler[S]) load(ctx context.Context, entries []*Entry[S]) error {
	var keys []audit.RunKey
	var traces [][16]byte
	before := map[string]int64{}
	for _, m := range a.dirty {
		if !m.whole {
			m.whole, keys, before[m.ID] = true, append(keys, m.Steps[0].Key), m.Steps[0].Position
		}
	}
	for _, e := range entries {
		if !e.whole {
			e.whole, traces = true, append(traces, e.ID)
		}
	}
	if len(keys)+len(traces) == 0 {
		return nil
	}
	locations, err := a.Directory.Locate(ctx, keys, traces)
	if err != nil {
		return err
	}
	keys = keys[:0]
	span := audit.Range{After: a.through}
	for _, at := range locations {
		if m := a.runs[at.RunID]; m == nil {
			before[at.RunID] = a.through + 1
		} else if m.entry == nil {
			m.Trace = at.Trace
		}
		if at.First < before[at.RunID] {
			keys = append(keys, audit.KeyOf(at.RunID))
			span = audit.Range{After: min(span.After, at.First-1), Through: max(span.Through, min(at.Last, a.through))}
		}
	}
	if len(keys) == 0 {
		return nil
	}
	return a.Log.ReadRuns(ctx, keys, span, func(records []audit.Record) error {
		records = slices.DeleteFunc(slices.Clone(records), func(r audit.Record) bool { return r.Position >= before[r.RunID] })
		a.add(records)
		for i := range records {
			a.runs[records[i].RunID].whole = true
		}
		return nil
	})
}

// Budgets for the steps held, at about 700 bytes each with their envelopes and spans. An ended trace is kept only for the
// events that arrive just after its end.
const (
	endedBudget = 12 << 10
	openBudget  = 128 << 10
	// readCost is about how long reading one step again takes, many times over. A trace stays for
	// that long, so that reading again can never take a large share of the time.
	readCost = 50 * time.Microsecond
)

// Evict forgets the traces touched longest ago, down to the budgets. Call it when the directory
// knows all that Assemble has returned.
func (a *Assembler[S]) Evict() {
	var ended, open []*Entry[S]
	for _, e := range a.traces {
		if slices.ContainsFunc(e.Runs, (*Run).Open) {
			open = append(open, e)
		} else {
			ended = append(ended, e)
		}
	}
	a.evict(ended, endedBudget)
	a.evict(open, openBudget)
}

func (a *Assembler[S]) evict(entries []*Entry[S], budget int) {
	const traceWeight = 8
	excess := -budget
	for _, e := range entries {
		excess += e.weight + traceWeight
	}
	if excess <= 0 {
		return
	}
	slices.SortFunc(entries, func(x, y *Entry[S]) int { return cmp.Compare(x.touched.UnixNano(), y.touched.UnixNano()) })
	for _, e := range entries {
		if excess <= 0 {
			return
		}
		if e.weight > budget/16 && time.Since(e.touched) < time.Duration(e.weight)*readCost ||
			slices.ContainsFunc(e.Runs, func(r *Run) bool { return a.runs[r.ID].dirty }) {
			continue
		}
		for _, r := range e.Runs {
			delete(a.runs, r.ID)
		}
		delete(a.traces, e.ID)
		excess -= e.weight + traceWeight
	}
}
