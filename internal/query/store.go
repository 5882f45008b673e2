// Package query answers questions about the log. It never writes.
package query

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Routes holds the calls that a [Store] serves.
var Routes api.Routes[*Store]

// Store is a log with its derived tables, in the owner or opened read-only by a command.
type Store struct {
	Workspace *workspace.Workspace
	Log       audit.Reader
	Index     *index.Index
	Prices    *price.Table
	// Live is nil in a store that is open read-only, and so cannot change.
	Live Live
}

// Live is what only the owner of a log can do.
type Live interface {
	// Sync returns once the derived tables cover the log through a position.
	Sync(ctx context.Context, through int64) error
	// Lag returns how many records the derived tables do not cover yet.
	Lag() int64
	// PlacesAround returns the [index.Places] of the runs in a run's trace, or nil if it takes a query.
	PlacesAround(runID string) []index.Run
	// Grown is closed once the log has a record after a position.
	Grown(after int64) <-chan struct{}
}

// Current brings the derived tables up to all that has been acknowledged, and returns the log's
// bounds. A query of the tables starts with it.
func (s *Store) Current(ctx context.Context) (audit.Bounds, error) {
	if bounds, ok := ctx.Value(asOfKey{}).(audit.Bounds); ok {
		return bounds, nil
	}
	bounds, err := s.Log.Bounds(ctx)
	if err == nil && s.Live != nil {
		err = s.Live.Sync(ctx, bounds.Head)
	}
	return bounds, err
}

type asOfKey struct{}

// asOfNow is [Store.Current] for a call of several queries. With the context that it returns they
// do not wait again for what has arrived since, which during ingest is most of a call's time.
func (s *Store) asOfNow(ctx context.Context) (context.Context, error) {
	bounds, err := s.Current(ctx)
	return context.WithValue(ctx, asOfKey{}, bounds), err
}

// StaleBefore returns the time before which a run must have last been heard to be stale now.
func (s *Store) StaleBefore() int64 { return time.Now().Add(-s.Workspace.StaleAfter).UnixNano() }

// ReadRuns calls yield with the runs' records in a range, in order of arrival.
func (s *Store) ReadRuns(ctx context.Context, runs []index.Run, within audit.Range, yield func(*audit.Record)) error {
	return s.readPages(ctx, runs, within, func(records []audit.Record) {
		for i := range records {
			yield(&records[i])
		}
	})
}

// readPages is [Store.ReadRuns] a page at a time. It reads the next while yield has one.
func (s *Store) readPages(ctx context.Context, runs []index.Run, within audit.Range, yield func([]audit.Record)) (err error) {
	keys, ids := make([]audit.RunKey, len(runs)), make(map[string]bool, len(runs))
	for i := range runs {
		keys[i], ids[runs[i].ID] = runs[i].Key, true
	}
	span := spanOf(runs)
	span = audit.Range{After: max(span.After, within.After), Through: min(span.Through, within.Through)}
	if span.After >= span.Through {
		return nil
	}
	var known *audit.Envelope
	stranger := func(r audit.Record) bool { // another run can have the same key
		if r.Envelope != known && ids[r.RunID] {
			known = r.Envelope
		}
		return r.Envelope != known
	}
	read := func(ctx context.Context, yield func([]audit.Record)) error {
		return s.Log.ReadRuns(ctx, keys, span, func(records []audit.Record) error {
			if slices.ContainsFunc(records, stranger) {
				records = slices.DeleteFunc(slices.Clone(records), stranger)
			}
			yield(records)
			return ctx.Err()
		})
	}
	if span.Through-span.After <= audit.Page {
		return read(ctx, yield) // on a busy machine, a second goroutine would cost more than it saves
	}
	ctx, stop := context.WithCancel(ctx)
	pages := make(chan []audit.Record)
	defer func() {
		for stop(); len(<-pages) > 0; { // should yield panic
		}
	}()
	go func() {
		defer close(pages)
		err = read(ctx, func(records []audit.Record) {
			if len(records) > 0 {
				pages <- records
			}
		})
	}()
	for records := range pages {
		yield(records)
	}
	return err
}

// spanOf returns the range that holds the runs' records. Without runs it is empty.
func spanOf(runs []index.Run) (span audit.Range) {
	for i := range runs {
		if span.Through = max(span.Through, runs[i].LastPosition); i == 0 || runs[i].FirstPosition <= span.After {
			span.After = runs[i].FirstPosition - 1
		}
	}
	return span
}

// tree maps a run with the rest of its trace. Only the steps that keep chooses have their payloads.
func (s *Store) tree(ctx context.Context, at located, keep func(*scope.Step) bool) (*scope.Run, error) {
	// A large trace is read in parts, side by side.
	const partEvents, mostParts = 4 * audit.Page, 4
	var events int64
	for i := range at.trace {
		events += at.trace[i].Events
	}
	parts := make([][]*scope.Step, min(1+max(events, 0)/partEvents, int64(runtime.GOMAXPROCS(0)), mostParts))
	span := spanOf(at.trace)
	read := func(n int) error {
		length := (span.Through-span.After)/int64(len(parts)) + 1
		part := audit.Range{After: span.After + int64(n)*length, Through: span.After + int64(n+1)*length}
		return s.readPages(ctx, at.trace, part, func(records []audit.Record) {
			steps := scope.StepsOf(records, true)
			for i := range steps {
				if parts[n] = append(parts[n], &steps[i]); !keep(&steps[i]) {
					steps[i].Payload = "{}"
				}
			}
		})
	}
	var others errgroup.Group
	for n := 1; n < len(parts); n++ {
		others.Go(func() error { return read(n) })
	}
	if err := cmp.Or(read(0), others.Wait()); err != nil {
		return nil, err
	}
	for _, trace := range scope.BuildSteps(slices.Concat(parts...), s.Prices) {
		if run := trace.Run(at.run.ID); run != nil {
			return run, nil
		}
	}
	return nil, errLeft(at.run.ID)
}
