package sqlstore

import (
	"context"
	"fmt"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
)

var (
	recordColumns   = []string{"position", "envelope", "name", "time_ns", "seq", "id", "tag", "payload"}
	envelopeColumns = []string{"first_position", "last_position", "run_key", "received_ns", "salt", "resource", "envelope"}
	subtreeColumns  = []string{"level", "idx", "hash"}
)

// Append implements [audit.Provider].
func (s *Store) Append(ctx context.Context, c audit.Commit) error {
	return s.db.Transaction(ctx, func(tx Tx) error {
		bounds, err := ReadBounds(ctx, tx, "")
		if err != nil {
			return err
		}
		return s.AppendIn(ctx, tx, bounds, c)
	})
}

// AppendIn adds a commit to a store with these bounds. An empty store may start at any position.
func (s *Store) AppendIn(ctx context.Context, tx Tx, bounds audit.Bounds, c audit.Commit) error {
	if len(c.Records) == 0 {
		return nil
	}
	r := audit.Range{After: c.Records[0].Position - 1, Through: c.Records[len(c.Records)-1].Position}
	moved, err := tx.Exec(ctx, `UPDATE head SET pruned = CASE WHEN position = 0 THEN $1 ELSE pruned END, position = $2
		WHERE position = $1 OR position = 0`, r.After, r.Through)
	if err != nil {
		return err
	} else if moved != 1 {
		return fmt.Errorf("another process is writing this log: it no longer ends at position %d", r.After)
	}
	if err := s.db.MakeRoom(ctx, tx, bounds, r); err != nil {
		return err
	}
	err = tx.Insert(ctx, "records", recordColumns, len(c.Records), func(i int, row []any) []any {
		r := &c.Records[i]
		var seq any
		if r.Seq != event.NoSeq {
			seq = r.Seq
		}
		return append(row, r.Position, r.First, escaper.Replace(r.Name), r.Time, seq, r.ID[:], int64(r.Tag), r.Payload)
	})
	if err != nil {
		return err
	}
	err = tx.Insert(ctx, "envelopes", envelopeColumns, len(c.Envelopes), func(i int, row []any) []any {
		e := c.Envelopes[i]
		return append(row, e.First, e.Last, int64(e.Key), e.Received, e.Salt[:], e.Resource, e.Text)
	})
	if err != nil || len(c.Subtrees) == 0 {
		return err
	}
	return tx.Insert(ctx, "subtrees", subtreeColumns, len(c.Subtrees), func(i int, row []any) []any {
		t := &c.Subtrees[i]
		return append(row, int64(t.Level), t.Index, t.Hash[:])
	})
}

// Prune implements [audit.Provider]. Moving the bound is the one atomic step: readers pass over
// what lies before it, and only such rows can be deleted.
func (s *Store) Prune(ctx context.Context, through int64, keep []audit.Subtree) error {
	err := s.db.Transaction(ctx, func(tx Tx) error {
		if _, err := tx.Exec(ctx, "UPDATE head SET pruned = $1 WHERE pruned < $1", through); err != nil {
			return err
		}
		for _, t := range keep {
			if _, err := tx.Exec(ctx, "INSERT INTO subtrees VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", t.Level, t.Index, t.Hash[:]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.db.Discard(ctx, through)
	if err := s.deleteThrough(ctx, "records", "position", through); err != nil {
		return err
	}
	return s.deleteThrough(ctx, "envelopes", "first_position", through)
}

// deleteThrough works a page at a time, so that appends go on between.
func (s *Store) deleteThrough(ctx context.Context, table, key string, through int64) error {
	for next := int64(0); ; next += audit.Page {
		found := false
		err := s.db.Query(ctx, []any{&next}, func() { found = true },
			fmt.Sprintf("SELECT %[2]s FROM %[1]s WHERE %[2]s >= $1 AND %[2]s <= $2 ORDER BY %[2]s LIMIT 1", table, key), next, through)
		if err != nil || !found {
			return err
		}
		err = s.db.Transaction(ctx, func(tx Tx) error {
			_, err := tx.Exec(ctx, fmt.Sprintf("DELETE FROM %[1]s WHERE %[2]s >= $1 AND %[2]s <= $2", table, key), next, min(next+audit.Page-1, through))
			return err
		})
		if err != nil {
			return err
		}
	}
}

// SetState implements [audit.Provider].
func (s *Store) SetState(ctx context.Context, key string, value []byte) error {
	return s.db.Transaction(ctx, func(tx Tx) error { return SetState(ctx, tx, key, value) })
}

// SetState sets or removes a key, in one statement.
func SetState(ctx context.Context, conn Conn, key string, value []byte) (err error) {
	if value == nil {
		_, err = conn.Exec(ctx, "DELETE FROM state WHERE key = $1", escaper.Replace(key))
	} else {
		_, err = conn.Exec(ctx, "INSERT INTO state VALUES ($1, $2) ON CONFLICT (key) DO UPDATE SET value = excluded.value", escaper.Replace(key), value)
	}
	return err
}

// SetStateOnce sets a key unless it has a value.
func (s *Store) SetStateOnce(ctx context.Context, key string, value []byte) error {
	return s.db.Transaction(ctx, func(tx Tx) error {
		_, err := tx.Exec(ctx, "INSERT INTO state VALUES ($1, $2) ON CONFLICT DO NOTHING", escaper.Replace(key), value)
		return err
	})
}
