package index

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/bloom"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
)

const (
	// A flush follows after flushEvery or flushRecords, whichever comes first, or when a query asks.
	flushEvery   = 500 * time.Millisecond
	flushRecords = 16 << 10
	// runRecords is how many records a run weighs as much as, in memory.
	runRecords = 8
	// maxLag is how far ingest may run ahead, so that a query never has much to wait for.
	maxLag = 16 << 10
)

// Writer keeps an index up with a log.
type Writer struct {
	Index
	log    *audit.Log
	prices *price.Table
	path   string
	// placed has, by run id, the places of each run's trace as they are in the tables.
	placed *lru.Cache[string, []place]

	// turn is held, as a lock that can be given up on, while the fields below are used.
	turn      chan struct{}
	assembler *scope.Assembler[map[string]*Rows]
	changes   changes
	stored    progress
	// added is the last position that the assembler has, and mark its record's received time.
	added, mark int64
	// known holds the run and trace keys that may have rows, and paused the conversations that may have a pause.
	known, paused bloom.Filter
	lastFlush     time.Time
	flushTook     time.Duration
	flushes       int
	// leftDisk is when a full disk sent the tables to memory, or zero.
	leftDisk time.Time
	// remapped counts the events of the traces that the last flush touched.
	remapped int64

	taken, flushed, pruned atomic.Int64
}

// Open opens or creates the index at path, or in memory if path is empty. Rows that do not belong
// to the log are discarded.
func Open(ctx context.Context, path string, log *audit.Log, prices *price.Table) (*Writer, error) {
	w := &Writer{log: log, prices: prices, path: path, turn: make(chan struct{}, 1)}
	w.placed, _ = lru.New[string, []place](placedRuns) // it fails only for a size below one
	db, err := openFile(path, false)
	if errors.Is(err, audit.ErrBusy) {
		return nil, err
	}
	if w.DB = db; err == nil {
		var ok bool
		if w.stored, ok, _ = w.progress(ctx, log, prices); ok {
			if err = w.loadKeys(ctx); err == nil {
				w.reset()
				return w, nil
			}
		}
		_ = db.Close()
	}
	if err = w.create(ctx, path); duck.IsDiskFull(err) {
		err = w.create(ctx, "") // until the next start
	}
	if err != nil {
		return nil, fmt.Errorf("create the derived tables: %w", err)
	}
	w.reset()
	return w, nil
}

func (w *Writer) create(ctx context.Context, path string) (err error) {
	for _, suffix := range []string{".wal", ".wal.checkpoint", ""} {
		if path != "" {
			_ = os.Remove(path + suffix) // opening it fails if this did
		}
	}
	bounds := w.log.Known()
	w.stored = progress{Pruned: bounds.Pruned}
	if w.stored.Basis, err = basisOf(ctx, w.log, w.prices); err != nil {
		return err
	}
	if w.DB, err = openFile(path, false); err != nil {
		return err
	}
	err = w.DB.Transaction(ctx, func(c *duck.Conn) error {
		return errors.Join(c.Exec(definition()), progressTable.Append(c, []progress{w.stored}))
	})
	if err != nil {
		return errors.Join(err, w.DB.Close())
	}
	return nil
}

func (w *Writer) loadKeys(ctx context.Context) error {
	return w.DB.Query(ctx, func(r *duck.Row) {
		w.known.Add(r.Int())
		w.known.Add(r.Int())
		if paused := r.Int(); paused != 0 {
			w.paused.Add(paused)
		}
	}, "SELECT run_key, trace_key, CASE WHEN paused_on IS NOT NULL THEN conversation_key END FROM run_rows")
}

// reset drops what is in memory, to go on from the last flush.
func (w *Writer) reset() {
	w.placed.Purge()
	w.assembler = &scope.Assembler[map[string]*Rows]{Log: w.log, Directory: filtered{w}, Prices: w.prices}
	w.added, w.mark = max(w.stored.Through, w.stored.Pruned), w.stored.Mark
	w.assembler.StartAfter(w.added)
	w.taken.Store(w.added)
	w.flushed.Store(w.added)
	w.pruned.Store(w.stored.Pruned)
}

// filtered asks the tables only about keys that they may have, so that new runs cost no query.
type filtered struct{ *Writer }

func (f filtered) Locate(ctx context.Context, runs []audit.RunKey, traces [][16]byte) ([]scope.Location, error) {
	return f.Index.Locate(ctx,
		slices.DeleteFunc(runs, func(key audit.RunKey) bool { return !f.known.MayHold(int64(key)) }),
		slices.DeleteFunc(traces, func(id [16]byte) bool { return !f.known.MayHold(TraceKey(id)) }))
}

// Run follows the log until ctx ends. It reports errors and tries again.
func (w *Writer) Run(ctx context.Context, report func(error)) {
	for ctx.Err() == nil {
		var due <-chan time.Time
		var grown <-chan struct{}
		if err := w.advance(ctx, w.log.Head(), false); err != nil && ctx.Err() == nil {
			report(err)
			due = time.After(2 * time.Second)
		} else if grown = w.log.Grown(w.taken.Load()); w.flushed.Load() < w.taken.Load() {
			due = time.After(flushEvery)
		}
		select {
		case <-ctx.Done():
		case <-grown:
		case <-due:
		}
	}
}

// Sync returns once the rows cover the log through a position.
func (w *Writer) Sync(ctx context.Context, through int64) error {
	if w.flushed.Load() >= through && w.log.Known().Pruned <= w.pruned.Load() {
		return nil
	}
	return w.advance(ctx, through, true)
}

// Pace makes a sender do the index's work when it is far behind, or would soon have to read the
// records back from the store.
func (w *Writer) Pace(ctx context.Context) {
	allowed := min(maxLag, w.log.Remembers()/2)
	if head := w.log.Head(); head-w.taken.Load() > allowed {
		// Ingest goes on without the index if it must; Run reports the error.
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = w.advance(ctx, head-allowed/2, false)
	}
}

// Lag returns how many records the rows do not cover yet.
func (w *Writer) Lag() int64 { return max(w.log.Head()-w.flushed.Load(), 0) }

func (w *Writer) advance(caller context.Context, through int64, flush bool) error {
	select {
	case w.turn <- struct{}{}:
	case <-caller.Done():
		return caller.Err()
	}
	defer func() { <-w.turn }()
	return w.advanceAnywhere(caller, through, flush)
}

func (w *Writer) advanceHere(caller context.Context, through int64, flush bool) (err error) {
	// A caller that gives up must not undo the work of others, so it is heard only between steps.
	ctx := context.WithoutCancel(caller)
	for err == nil && w.added < through && caller.Err() == nil {
		if err = w.take(ctx, min(through, w.added+audit.Page)); err == nil && w.flushDue() {
			err = w.flush(ctx)
		}
	}
	if err == nil && (flush && w.stored.Through < through || w.flushDue()) {
		err = w.flush(ctx)
	}
	if err == nil {
		err = w.prune(ctx)
	}
	if err != nil {
		w.rewind(ctx)
		return fmt.Errorf("update the derived tables: %w", err)
	}
	return caller.Err()
}

func (w *Writer) take(ctx context.Context, through int64) error {
	through = audit.FirstPage(ctx, w.log, audit.Range{After: w.added, Through: through}).Through
	records, err := w.log.Read(ctx, audit.Range{After: w.added, Through: through})
	if err != nil {
		return err
	}
	if w.added == w.flushed.Load() {
		w.lastFlush = time.Now() // the wait starts with the first record
	}
	w.assembler.Add(records)
	if w.added = through; len(records) > 0 {
		w.mark = records[len(records)-1].Received
	}
	w.taken.Store(through)
	return nil
}

// flushDue spaces flushes by what they cost, since each maps its open traces anew.
func (w *Writer) flushDue() bool {
	pending := w.added - w.flushed.Load()
	return pending+runRecords*int64(w.assembler.Changed()) >= max(flushRecords, w.remapped/2) || pending > 0 && time.Since(w.lastFlush) >= max(flushEvery, 4*w.flushTook)
}

// Close brings the rows up to date, unless ctx ends first, and closes the file.
func (w *Writer) Close(ctx context.Context) error {
	_ = w.Sync(ctx, w.log.Head()) // the next owner goes on from where this got to
	return w.Index.Close()
}
