package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Bounds implements [audit.Reader].
func (s *Store) Bounds(ctx context.Context) (b audit.Bounds, err error) {
	err = s.db.Query(ctx, func(r *duck.Row) { b.Pruned, b.Head = max(r.Int()-1, 0), r.Int() },
		"SELECT min(position), max(position) FROM records")
	return b, err
}

// Read implements [audit.Reader].
func (s *Store) Read(ctx context.Context, r audit.Range) ([]audit.Record, error) {
	records, err := s.readShort(ctx, r)
	if err != nil {
		return nil, err
	}
	return records, s.joinParts(ctx, records)
}

// readShort reads a range's records and envelopes side by side, since each query unpacks 2,048
// rows however few it wants.
func (s *Store) readShort(ctx context.Context, r audit.Range) ([]audit.Record, error) {
	var envelopes []*audit.Envelope
	var beside errgroup.Group
	beside.Go(func() (err error) {
		envelopes, err = s.envelopes(ctx, r, "")
		return err
	})
	rows, err := s.records(ctx, r, "", int(min(max(r.Through-r.After, 0), 4*audit.Page)))
	if err = cmp.Or(beside.Wait(), err); err != nil {
		return nil, err
	}
	return rows.join(envelopes), nil
}

// ReadRuns implements [audit.Reader].
func (s *Store) ReadRuns(ctx context.Context, keys []audit.RunKey, r audit.Range, yield func([]audit.Record) error) error {
	const (
		// filterLimit is the most envelopes worth naming in a filter.
		filterLimit = 1000
		// Up to shortRange positions, reading other runs' records costs less than waiting for the envelopes.
		shortRange = 512
	)
	whole := func(records []audit.Record) error { return s.yieldWhole(ctx, records, yield) }
	if r.Through-r.After <= shortRange {
		records, err := s.readShort(ctx, r)
		if records = slices.DeleteFunc(records, func(r audit.Record) bool { return r.Text == "" || !slices.Contains(keys, r.Key) }); len(records) == 0 {
			return err
		}
		return whole(records)
	}
	list := duck.List(keys)
	return audit.ReadWindows(r, whole, func(firstAfter int64) ([]*audit.Envelope, error) {
		return s.envelopes(ctx, r, fmt.Sprintf("AND first_position > %d AND run_key IN %s LIMIT %d", firstAfter, list, audit.Page))
	}, func(w audit.Window) ([]audit.Record, error) {
		filter, expected := "", 0
		if w.Dense {
			expected = int(w.Through - w.After)
		} else if len(w.Envelopes) <= filterLimit {
			firsts := make([]int64, len(w.Envelopes))
			for i, e := range w.Envelopes {
				firsts[i] = e.First
			}
			filter = "AND envelope IN " + duck.List(firsts)
		}
		rows, err := s.records(ctx, w.Range, filter, expected)
		return rows.join(w.Envelopes), err
	})
}

// inRange runs a query whose two parameters are a range, with any further clauses.
func (s *Store) inRange(ctx context.Context, r audit.Range, clauses string, each func(*duck.Row), query string) error {
	if clauses == "" {
		return s.db.QueryOften(ctx, each, query, r.After, r.Through)
	}
	return s.db.Query(ctx, each, query+" "+clauses, r.After, r.Through)
}

// envelopes returns the envelopes that may have a record in the range, in order.
func (s *Store) envelopes(ctx context.Context, r audit.Range, clauses string) ([]*audit.Envelope, error) {
	var envelopes []*audit.Envelope
	var resource string
	err := s.inRange(ctx, r, clauses, func(row *duck.Row) {
		e := &audit.Envelope{First: row.Int(), Last: row.Int(), Key: audit.RunKey(row.Int()), Received: row.Int()}
		copy(e.Salt[:], row.View())
		if view := row.View(); view != resource {
			resource = strings.Clone(view)
		}
		e.Resource, e.Text = resource, row.Text()
		e.ParseText()
		envelopes = append(envelopes, e)
	}, `SELECT first_position, last_position, run_key, received_ns, salt, resource, envelope FROM envelopes
		WHERE last_position > $1 AND first_position <= $2`)
	slices.SortStableFunc(envelopes, func(a, b *audit.Envelope) int { return cmp.Compare(a.First, b.First) })
	return envelopes, err
}

// recordRows are records without their envelopes, and the First of each one's envelope.
type recordRows struct {
	records   []audit.Record
	envelopes []int64
}

// records leaves a large payload empty.
func (s *Store) records(ctx context.Context, r audit.Range, filter string, expected int) (recordRows, error) {
	rows := recordRows{make([]audit.Record, 0, expected), make([]int64, 0, expected)}
	err := s.inRange(ctx, r, filter, func(row *duck.Row) {
		record := audit.Record{Position: row.Int(), Seq: event.NoSeq}
		rows.envelopes = append(rows.envelopes, row.Int())
		record.Name, record.Time = intern(row.View()), row.Int()*1e6+row.Int()
		if null, seq := row.IsNull(), row.Int(); !null {
			record.Seq = seq
		}
		record.ID, record.Tag, record.Payload = row.UUID(), uint8(row.Int()), row.Text()
		rows.records = append(rows.records, record)
	}, `SELECT position, envelope, name, time_ms, extra_ns, seq, id, tag, payload FROM records
		WHERE position > $1 AND position <= $2`)
	return rows, err
}

// join gives an empty envelope to a record whose own is not among these, which are in order.
func (rows recordRows) join(envelopes []*audit.Envelope) []audit.Record {
	missing := &audit.Envelope{}
	envelope := missing
	for i, first := range rows.envelopes {
		if first != envelope.First {
			envelope = missing
			if at, ok := slices.BinarySearchFunc(envelopes, first, func(e *audit.Envelope, first int64) int { return cmp.Compare(e.First, first) }); ok {
				envelope = envelopes[at]
			}
		}
		rows.records[i].Envelope = envelope
	}
	// Rows come in the order they were appended, so this only has work to do in a damaged file.
	byPosition := func(a, b audit.Record) int { return cmp.Compare(a.Position, b.Position) }
	if !slices.IsSortedFunc(rows.records, byPosition) {
		slices.SortStableFunc(rows.records, byPosition)
	}
	return rows.records
}

func intern(name string) string {
	if def := semconv.Lookup(name); def != nil {
		return def.Name
	}
	return strings.Clone(name)
}

// RunKeys implements [audit.Provider].
func (s *Store) RunKeys(ctx context.Context, yield func(audit.RunKey)) error {
	// In slices, so that the memory for DISTINCT does not grow with the log.
	const slice = 1 << 22
	bounds, err := s.Bounds(ctx)
	for after := bounds.Pruned; err == nil && after < bounds.Head; after += slice {
		err = s.db.Query(ctx, func(r *duck.Row) { yield(audit.RunKey(r.Int())) },
			"SELECT DISTINCT run_key FROM envelopes WHERE first_position > ? AND first_position <= ?", after, after+slice)
	}
	return err
}

// Subtrees implements [audit.Reader].
func (s *Store) Subtrees(ctx context.Context, level int, from, to int64) (subtrees []audit.Subtree, err error) {
	err = s.db.Query(ctx, func(r *duck.Row) {
		t := audit.Subtree{Level: level, Index: r.Int()}
		copy(t.Hash[:], r.View())
		subtrees = append(subtrees, t)
	}, "SELECT idx, hash FROM subtrees WHERE level = ? AND idx >= ? AND idx < ? ORDER BY idx", level, from, to)
	return subtrees, err
}

// State implements [audit.Reader].
func (s *Store) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	state := map[string][]byte{}
	err := s.db.Query(ctx, func(r *duck.Row) {
		key := r.Text()
		state[key] = []byte(r.Text())
	}, "SELECT key, value FROM state WHERE starts_with(key, ?)", prefix)
	return state, err
}
