package duckdb

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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
	envelopes, err := s.envelopes(ctx, r, "")
	if err != nil {
		return nil, err
	}
	records, err := s.records(ctx, r, envelopes, "", int(min(max(r.Through-r.After, 0), audit.Page)))
	if err != nil {
		return nil, err
	}
	return records, s.joinParts(ctx, records)
}

// ReadRuns implements [audit.Reader].
func (s *Store) ReadRuns(ctx context.Context, keys []audit.RunKey, r audit.Range, yield func([]audit.Record) error) error {
	// filterLimit is the most envelopes worth naming in a filter.
	const filterLimit = 1000
	list := duck.List(keys)
	whole := func(records []audit.Record) error { return s.yieldWhole(ctx, records, yield) }
	return audit.ReadWindows(r, whole, func(firstAfter int64) ([]*audit.Envelope, error) {
		return s.envelopes(ctx, r, fmt.Sprintf("AND first_position > %d AND run_key IN %s LIMIT %d", firstAfter, list, audit.Page))
	}, func(w audit.Window) ([]audit.Record, error) {
		filter := ""
		if !w.Dense && len(w.Envelopes) <= filterLimit {
			firsts := make([]int64, len(w.Envelopes))
			for i, e := range w.Envelopes {
				firsts[i] = e.First
			}
			filter = "AND envelope IN " + duck.List(firsts)
		}
		return s.records(ctx, w.Range, w.Envelopes, filter, 0)
	})
}

// envelopes returns the envelopes that may have a record in the range, in order.
func (s *Store) envelopes(ctx context.Context, r audit.Range, clauses string) ([]*audit.Envelope, error) {
	var envelopes []*audit.Envelope
	var resource string
	err := s.db.Query(ctx, func(row *duck.Row) {
		e := &audit.Envelope{First: row.Int(), Last: row.Int(), Key: audit.RunKey(row.Int()), Received: row.Int()}
		copy(e.Salt[:], row.View())
		if view := row.View(); view != resource {
			resource = strings.Clone(view)
		}
		e.Resource, e.Text = resource, row.Text()
		e.ParseText()
		envelopes = append(envelopes, e)
	}, fmt.Sprintf(`SELECT first_position, last_position, run_key, received_ns, salt, resource, envelope FROM envelopes
		WHERE last_position > %d AND first_position <= %d %s`, r.After, r.Through, clauses))
	slices.SortStableFunc(envelopes, func(a, b *audit.Envelope) int { return cmp.Compare(a.First, b.First) })
	return envelopes, err
}

// records reads rows and joins them to their envelopes. A row whose envelope is not among them
// gets an empty one. A large payload is left empty.
func (s *Store) records(ctx context.Context, r audit.Range, envelopes []*audit.Envelope, filter string, expected int) ([]audit.Record, error) {
	records := make([]audit.Record, 0, expected)
	missing := &audit.Envelope{}
	envelope := missing
	err := s.db.Query(ctx, func(row *duck.Row) {
		record := audit.Record{Position: row.Int(), Seq: event.NoSeq}
		if first := row.Int(); first != envelope.First {
			envelope = missing
			if at, ok := slices.BinarySearchFunc(envelopes, first, func(e *audit.Envelope, first int64) int { return cmp.Compare(e.First, first) }); ok {
				envelope = envelopes[at]
			}
		}
		record.Envelope, record.Name, record.Time = envelope, intern(row.View()), row.Int()
		if null, seq := row.IsNull(), row.Int(); !null {
			record.Seq = seq
		}
		record.ID, record.Tag, record.Payload = row.UUID(), uint8(row.Int()), row.Text()
		records = append(records, record)
	}, fmt.Sprintf(`SELECT position, envelope, name, time_ns, seq, id, tag, payload FROM records
		WHERE position > %d AND position <= %d %s`, r.After, r.Through, filter))
	// Rows come in the order they were appended, so this only has work to do in a damaged file.
	byPosition := func(a, b audit.Record) int { return cmp.Compare(a.Position, b.Position) }
	if !slices.IsSortedFunc(records, byPosition) {
		slices.SortStableFunc(records, byPosition)
	}
	return records, err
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
