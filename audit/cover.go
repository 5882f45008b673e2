package audit

import (
	"context"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Range returns the positions under the subtree.
func (t Subtree) Range() Range { return Range{t.Index << t.Level, (t.Index + 1) << t.Level} }

// Hashes finds the hashes of a store's subtrees. It remembers the leaves that it computed last,
// so it is for one goroutine.
type Hashes struct {
	Reader Reader
	Bounds Bounds

	// leaves are those of the positions after leavesAfter.
	leaves      []tlog.Hash
	leavesAfter int64
}

// Cover returns the fewest subtrees that make up a range, in order. They stand in for its records
// in a proof. The range must not begin or end inside the pruned prefix, but may include all of it.
func (h *Hashes) Cover(ctx context.Context, r Range) (cover []Subtree, err error) {
	for r.After < r.Through {
		level := min(bits.TrailingZeros64(uint64(r.After)), bits.Len64(uint64(r.Through-r.After))-1)
		t := Subtree{Level: level, Index: r.After >> level}
		if t.Hash, err = h.hash(ctx, t); err != nil {
			return nil, err
		}
		cover, r.After = append(cover, t), t.Range().Through
	}
	return cover, nil
}

func (h *Hashes) hash(ctx context.Context, t Subtree) (tlog.Hash, error) {
	under := t.Range()
	switch {
	case t.Level >= StoredLevel || under.Through <= h.Bounds.Pruned:
		stored, err := h.Reader.Subtrees(ctx, t.Level, t.Index, t.Index+1)
		if err != nil {
			return tlog.Hash{}, err
		} else if len(stored) != 1 {
			return tlog.Hash{}, fmt.Errorf("%w: no single hash of positions %d to %d", ErrDamaged, under.After+1, under.Through)
		}
		return stored[0].Hash, nil
	case t.Level == 0:
		return h.leaf(ctx, under.Through)
	}
	left, err := h.hash(ctx, Subtree{Level: t.Level - 1, Index: 2 * t.Index})
	if err != nil {
		return left, err
	}
	right, err := h.hash(ctx, Subtree{Level: t.Level - 1, Index: 2*t.Index + 1})
	return tlog.NodeHash(left, right), err
}

func (h *Hashes) leaf(ctx context.Context, position int64) (tlog.Hash, error) {
	if position <= h.leavesAfter || position > h.leavesAfter+int64(len(h.leaves)) {
		block := Subtree{Level: StoredLevel, Index: (position - 1) >> StoredLevel}.Range()
		h.leaves, h.leavesAfter = h.leaves[:0], max(block.After, h.Bounds.Pruned)
		var hasher Hasher
		err := Scan(ctx, h.Reader, Range{h.leavesAfter, min(block.Through, h.Bounds.Head)}, func(records []Record) error {
			for i := range records {
				if records[i].Position == h.leavesAfter+int64(len(h.leaves))+1 {
					h.leaves = append(h.leaves, hasher.LeafHash(&records[i]))
				}
			}
			return nil
		})
		if err != nil {
			return tlog.Hash{}, err
		}
	}
	if at := position - h.leavesAfter - 1; at < int64(len(h.leaves)) {
		return h.leaves[at], nil
	}
	return tlog.Hash{}, fmt.Errorf("%w: position %d is missing", ErrDamaged, h.leavesAfter+int64(len(h.leaves))+1)
}

// Inspector is a provider that can hold more than [Reader] shows, such as a view that SQL reads.
type Inspector interface {
	// Inspect describes whatever of that is not as the provider wrote it. It changes nothing.
	Inspect(ctx context.Context) (faults []string, err error)
}
