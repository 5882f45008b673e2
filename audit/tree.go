package audit

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// StoredLevel is the lowest level of the tree that is stored: one hash for 256 records. Hashes
// below it are recomputed from the records.
const StoredLevel = 8

// ErrDamaged means that the store lacks something that the log once wrote.
var ErrDamaged = errors.New("the audit log is damaged; run `swarmkit verify`")

// Frontier is the right edge of an RFC 6962 Merkle tree: all that is needed to extend it and to
// compute its root. The zero value is the empty tree.
type Frontier struct {
	Size int64
	// Edge holds the tree's complete subtrees, largest first.
	Edge []Subtree
}

// Clone returns a frontier that can be extended on its own.
func (f Frontier) Clone() Frontier { return Frontier{f.Size, slices.Clone(f.Edge)} }

// Add extends the tree by a leaf. It appends to completed the subtrees that must now be stored.
func (f *Frontier) Add(leaf tlog.Hash, completed []Subtree) []Subtree {
	return f.Graft(Subtree{Index: f.Size, Hash: leaf}, completed)
}

// Graft is Add for a whole subtree, which must start where the tree ends.
func (f *Frontier) Graft(node Subtree, completed []Subtree) []Subtree {
	f.Size += 1 << node.Level
	for node.Index&1 == 1 {
		left := f.Edge[len(f.Edge)-1]
		f.Edge = f.Edge[:len(f.Edge)-1]
		node = Subtree{node.Level + 1, node.Index >> 1, tlog.NodeHash(left.Hash, node.Hash)}
		if node.Level >= StoredLevel {
			completed = append(completed, node)
		}
	}
	f.Edge = append(f.Edge, node)
	return completed
}

// Tree returns the tree's size and root hash.
func (f Frontier) Tree() tlog.Tree {
	root, _ := tlog.TreeHash(0, nil) // the empty tree's hash needs no reader
	for i, node := range slices.Backward(f.Edge) {
		if i == len(f.Edge)-1 {
			root = node.Hash
		} else {
			root = tlog.NodeHash(node.Hash, root)
		}
	}
	return tlog.Tree{N: f.Size, Hash: root}
}

// LoadFrontier returns the frontier of the first size records, from stored hashes and at most
// 255 records. size must not lie before the pruned prefix's end.
func LoadFrontier(ctx context.Context, reader Reader, pruned, size int64) (Frontier, error) {
	var f Frontier
	start := max(size>>StoredLevel<<StoredLevel, pruned)
	for f.Size < start {
		level := bits.Len64(uint64(start-f.Size)) - 1
		index := f.Size >> level
		stored, err := reader.Subtrees(ctx, level, index, index+1)
		if err != nil {
			return f, err
		}
		if len(stored) != 1 {
			return f, fmt.Errorf("%w: no single hash of positions %d to %d", ErrDamaged, f.Size+1, f.Size+1<<level)
		}
		f.Edge, f.Size = append(f.Edge, stored[0]), f.Size+1<<level
	}
	err := Scan(ctx, reader, Range{start, size}, f.extend)
	if err == nil && f.Size != size {
		err = fmt.Errorf("%w: position %d is missing", ErrDamaged, f.Size+1)
	}
	return f, err
}

func (f *Frontier) extend(records []Record) error {
	var hasher Hasher
	for i := range records {
		if records[i].Position != f.Size+1 {
			return fmt.Errorf("%w: position %d is missing or repeated", ErrDamaged, min(f.Size+1, records[i].Position))
		}
		f.Add(hasher.LeafHash(&records[i]), nil)
	}
	return nil
}
