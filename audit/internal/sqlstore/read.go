package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// Bounds implements [audit.Reader].
func (s *Store) Bounds(ctx context.Context) (audit.Bounds, error) { return ReadBounds(ctx, s.db, "") }

// ReadBounds reads the head row, with a locking clause if one is given.
func ReadBounds(ctx context.Context, conn Conn, locking string) (b audit.Bounds, err error) {
	err = conn.Query(ctx, []any{&b.Pruned, &b.Head}, nil, "SELECT pruned, position FROM head "+locking)
	return b, err
}

// Read implements [audit.Reader].
func (s *Store) Read(ctx context.Context, r audit.Range) ([]audit.Record, error) {
	if r.After >= r.Through {
		return nil, nil
	}
	records, firsts, err := s.records(ctx, r, "")
	if err != nil || len(records) == 0 {
		return nil, err
	}
	envelopes, err := s.envelopes(ctx, "first_position >= $1 AND first_position <= $2 AND last_position > $3 ORDER BY first_position",
		slices.Min(firsts), slices.Max(firsts), r.After)
	if err != nil {
		return nil, err
	}
	if join(records, firsts, envelopes) {
		return records, nil
	}
	// An envelope is missing. That is damage, unless a prune came between the two queries.
	bounds, err := s.Bounds(ctx)
	return slices.DeleteFunc(records, func(r audit.Record) bool { return r.Position <= bounds.Pruned }), err
}

// ReadRuns implements [audit.Reader].
func (s *Store) ReadRuns(ctx context.Context, keys []audit.RunKey, r audit.Range, yield func([]audit.Record) error) error {
	list := make([]int64, len(keys))
	for i, key := range keys {
		list[i] = int64(key)
	}
	ofRuns, value := s.db.In("run_key", "$1", list)
	return audit.ReadWindows(r, yield, func(firstAfter int64) ([]*audit.Envelope, error) {
		// "+ 0" keeps the planner from walking the whole primary key for its order.
		return s.envelopes(ctx, fmt.Sprintf("%s AND first_position > $2 AND first_position <= $3 AND last_position > $4 ORDER BY first_position + 0 LIMIT %d", ofRuns, audit.Page),
			value, firstAfter, r.Through, r.After)
	}, func(w audit.Window) ([]audit.Record, error) {
		filter, args := "", []any(nil)
		if !w.Dense {
			condition, value := s.db.In("position", "$3", covered(w))
			filter, args = "AND "+condition, []any{value}
		}
		return nil, s.yieldWindow(ctx, w, yield, filter, args)
	})
}

// yieldWindow yields a window's records itself, since large ones may fill several pages.
func (s *Store) yieldWindow(ctx context.Context, w audit.Window, yield func([]audit.Record) error, filter string, args []any) error {
	pages, err := s.pages(ctx, w.Range, filter, args...)
	if err != nil {
		return err
	}
	for _, page := range pages {
		records, firsts, err := s.records(ctx, page, filter, args...)
		join(records, firsts, w.Envelopes)
		if records = slices.DeleteFunc(records, func(r audit.Record) bool { return r.Text == "" }); err == nil && len(records) > 0 {
			err = yield(records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// covered lists the positions of a window that lie within one of its envelopes: at most a page.
func covered(w audit.Window) (positions []int64) {
	next := w.After + 1
	for _, e := range w.Envelopes {
		for next = max(next, e.First); next <= min(e.Last, w.Through); next++ {
			positions = append(positions, next)
		}
	}
	return positions
}

// records returns rows in order, and the first position of each one's envelope.
func (s *Store) records(ctx context.Context, r audit.Range, filter string, args ...any) (records []audit.Record, firsts []int64, err error) {
	var row audit.Record
	var first, tag int64
	var seq sql.NullInt64
	var id []byte
	err = s.db.Query(ctx, []any{&row.Position, &first, &row.Name, &row.Time, &seq, &id, &tag, &row.Payload}, func() {
		record := row
		record.Name, record.Tag, record.Seq = unescape(row.Name), uint8(tag), event.NoSeq
		if seq.Valid {
			record.Seq = seq.Int64
		}
		copy(record.ID[:], id)
		records, firsts = append(records, record), append(firsts, first)
	}, `SELECT position, envelope, name, time_ns, seq, id, tag, payload FROM records
		WHERE position > $1 AND position <= $2 AND position + 0 > (SELECT pruned FROM head) `+filter+` ORDER BY position`,
		append([]any{r.After, r.Through}, args...)...)
	return records, firsts, err
}

func (s *Store) envelopes(ctx context.Context, clauses string, args ...any) (envelopes []*audit.Envelope, err error) {
	var row audit.Envelope
	var key int64
	var salt []byte
	err = s.db.Query(ctx, []any{&row.First, &row.Last, &key, &row.Received, &salt, &row.Resource, &row.Text}, func() {
		e := new(row)
		if n := len(envelopes); n > 0 && envelopes[n-1].Resource == e.Resource {
			e.Resource = envelopes[n-1].Resource // one copy in memory
		}
		e.Key = audit.RunKey(key)
		copy(e.Salt[:], salt)
		e.ParseText()
		envelopes = append(envelopes, e)
	}, "SELECT first_position, last_position, run_key, received_ns, salt, resource, envelope FROM envelopes WHERE "+clauses, args...)
	return envelopes, err
}

// join gives each record its envelope, or an empty one. It reports whether all were found.
func join(records []audit.Record, firsts []int64, envelopes []*audit.Envelope) (whole bool) {
	missing, whole := &audit.Envelope{}, true
	for i, first := range firsts {
		if at, ok := slices.BinarySearchFunc(envelopes, first, func(e *audit.Envelope, first int64) int { return cmp.Compare(e.First, first) }); ok {
			records[i].Envelope = envelopes[at]
		} else {
			records[i].Envelope, whole = missing, false
		}
	}
	return whole
}

// RunKeys implements [audit.Provider].
func (s *Store) RunKeys(ctx context.Context, yield func(audit.RunKey)) error {
	// It walks the index on run_key, a page at a time, and reads no table rows.
	const page = 8 * audit.Page
	var key int64
	for from, rows := int64(-1<<63), page; rows == page; from = key {
		rows = 0
		err := s.db.Query(ctx, []any{&key}, func() {
			rows++
			yield(audit.RunKey(key))
		}, fmt.Sprintf("SELECT DISTINCT run_key FROM envelopes WHERE run_key >= $1 ORDER BY run_key LIMIT %d", page), from)
		if err != nil {
			return err
		}
	}
	return nil
}

// Subtrees implements [audit.Reader].
func (s *Store) Subtrees(ctx context.Context, level int, from, to int64) (subtrees []audit.Subtree, err error) {
	var index int64
	var hash []byte
	err = s.db.Query(ctx, []any{&index, &hash}, func() {
		t := audit.Subtree{Level: level, Index: index}
		copy(t.Hash[:], hash)
		subtrees = append(subtrees, t)
	}, "SELECT idx, hash FROM subtrees WHERE level = $1 AND idx >= $2 AND idx < $3 ORDER BY idx", level, from, to)
	return subtrees, err
}

// State implements [audit.Reader].
func (s *Store) State(ctx context.Context, prefix string) (map[string][]byte, error) {
	state := map[string][]byte{}
	var key string
	var value []byte
	err := s.db.Query(ctx, []any{&key, &value}, func() { state[unescape(key)] = append([]byte{}, value...) },
		"SELECT key, value FROM state WHERE key >= $1 AND key < $1 || $2", escaper.Replace(prefix), "\U0010FFFF")
	return state, err
}

// Inspect implements [audit.Inspector]: a row past the head is one that no append stored.
func (s *Store) Inspect(ctx context.Context) (faults []string, err error) {
	var position int64
	err = s.db.Query(ctx, []any{&position}, func() {
		faults = append(faults, fmt.Sprintf("the table records has a row at position %d, past the end of the log", position))
	}, "SELECT position FROM records WHERE position > (SELECT position FROM head) ORDER BY position LIMIT 1")
	return faults, err
}
