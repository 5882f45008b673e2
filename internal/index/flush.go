package index

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/scope"
)

// change is what one flush does to one table.
type change[T comparable] struct {
	add []T
	// replace lists runs whose rows go, and trim those whose rows go from an ordinal on.
	replace []audit.RunKey
	trim    []string
}

// diff notes how to get from a run's stored rows to its new ones. Only rows after the common
// prefix are written, so a long run costs what it adds.
func (c *change[T]) diff(key audit.RunKey, stored, rows []T, unknown bool) {
	same := 0
	for same < len(stored) && same < len(rows) && stored[same] == rows[same] {
		same++
	}
	switch {
	case unknown || same == 0 && len(stored) > 0:
		c.replace = append(c.replace, key)
	case same < len(stored):
		c.trim = append(c.trim, fmt.Sprintf("(%d::BIGINT,%d)", key, same))
	}
	c.add = append(c.add, rows[same:]...)
}

// reset empties the change, and keeps its memory if the next flush is likely to need it.
func (c *change[T]) reset() {
	rows := c.add
	if *c = (change[T]{}); cap(rows) <= flushRecords/2 {
		clear(rows)
		c.add = rows[:0]
	}
}

func (c *change[T]) apply(conn *duck.Conn, table *duck.Table[T]) error {
	if len(c.replace) > 0 {
		if err := conn.Exec("DELETE FROM " + table.Name + " WHERE run_key IN " + duck.List(c.replace)); err != nil {
			return err
		}
	}
	if len(c.trim) > 0 {
		err := conn.Exec("DELETE FROM " + table.Name + " USING (VALUES " + strings.Join(c.trim, ",") +
			") AS kept(key, n) WHERE run_key = kept.key AND ordinal >= kept.n")
		if err != nil {
			return err
		}
	}
	return table.Append(conn, c.add)
}

type changes struct {
	runs    change[Run]
	calls   change[Call]
	tools   change[Tool]
	reviews change[Review]
	signals change[Signal]
}

func (c *changes) apply(conn *duck.Conn) error {
	return errors.Join(c.runs.apply(conn, Runs), c.calls.apply(conn, Calls), c.tools.apply(conn, Tools), c.reviews.apply(conn, Reviews),
		c.signals.apply(conn, Signals))
}

func (c *changes) reset() {
	c.runs.reset()
	c.calls.reset()
	c.tools.reset()
	c.reviews.reset()
	c.signals.reset()
}

// note adds the rows of a trace that has changed.
func (w *Writer) note(c *changes, entry *scope.Entry[map[string]*Rows]) {
	written := entry.State
	entry.State = make(map[string]*Rows, len(entry.Runs))
	for _, r := range entry.Runs {
		rows, stored := RowsOf(r), written[r.ID]
		var storedRun []Run
		// Rows that are not remembered may still be in the tables.
		unknown := stored == nil && w.known.MayHold(int64(r.Key))
		if stored == nil {
			stored = &Rows{}
		} else {
			storedRun = []Run{stored.Run}
		}
		c.runs.diff(r.Key, storedRun, []Run{rows.Run}, unknown)
		c.calls.diff(r.Key, stored.Calls, rows.Calls, unknown)
		c.tools.diff(r.Key, stored.Tools, rows.Tools, unknown)
		c.reviews.diff(r.Key, stored.Reviews, rows.Reviews, unknown)
		c.signals.diff(r.Key, stored.Signals, rows.Signals, unknown)
		entry.State[r.ID] = rows
		w.known.Add(int64(r.Key))
		w.known.Add(rows.Run.TraceKey)
	}
}

func (w *Writer) flush(ctx context.Context) error {
	if w.added == w.flushed.Load() {
		return nil
	}
	started := time.Now()
	at := w.stored
	at.Through, at.Mark = w.added, w.mark
	if err := w.write(ctx, at); err != nil {
		return err
	}
	w.lastFlush = time.Now()
	w.flushTook = w.lastFlush.Sub(started)
	return nil
}

// write stores the rows of the traces that have changed or are named, and how far
// that takes the tables.
func (w *Writer) write(ctx context.Context, at progress, traces ...[16]byte) error {
	entries, err := w.assembler.Assemble(ctx, traces...)
	if err != nil {
		return err
	}
	c := &w.changes
	defer c.reset()
	w.remapped = 0
	for _, entry := range entries {
		for _, r := range entry.Runs {
			w.remapped += r.Events
		}
		w.note(c, entry)
	}
	w.flushes++
	err = w.DB.Transaction(ctx, func(conn *duck.Conn) error {
		if w.flushes%1024 == 1 {
			if err := conn.Exec("DELETE FROM progress"); err != nil {
				return err
			}
		}
		return errors.Join(c.apply(conn), w.linkResumed(conn, c.runs.add), progressTable.Append(conn, []progress{at}))
	})
	if err != nil {
		return err
	}
	for _, entry := range entries {
		w.remember(entry.State)
	}
	w.stored = at
	w.flushed.Store(w.added)
	w.pruned.Store(at.Pruned)
	w.assembler.Evict()
	return nil
}

// prune follows retention: it drops the rows of runs that have left the log, and derives those
// of the traces that straddle the cut again.
func (w *Writer) prune(ctx context.Context) error {
	bounds := w.log.Known()
	if bounds.Pruned <= w.stored.Pruned {
		return nil
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	straddling, err := Runs.Select(ctx, w.DB, `WHERE last_position > $1
		AND trace_key IN (SELECT trace_key FROM run_rows WHERE first_position <= $1)`, bounds.Pruned)
	if err != nil {
		return err
	}
	err = w.DB.Transaction(ctx, func(conn *duck.Conn) (err error) {
		for _, table := range []string{Calls.Name, Tools.Name, Reviews.Name, Signals.Name, Runs.Name} {
			err = errors.Join(err, conn.Exec("DELETE FROM "+table+" WHERE run_key IN (SELECT run_key FROM run_rows WHERE last_position <= ?)", bounds.Pruned))
		}
		return errors.Join(err, relinkAll(conn))
	})
	if err != nil {
		return err
	}
	traces := make([][16]byte, len(straddling))
	for i := range straddling {
		traces[i] = straddling[i].Trace()
	}
	w.reset() // its traces hold pruned steps
	at := w.stored
	at.Pruned = bounds.Pruned
	return w.write(ctx, at, traces...)
}
