package archive

import (
	"fmt"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
)

// tree rebuilds the Merkle tree from an archive's lines, and holds it to checkpoints.
type tree struct {
	audit.Frontier
	hasher audit.Hasher
	// due are the checkpoints that the tree has not reached.
	due []checkpoint.Checkpoint
	// completed collects the subtrees that a store must keep.
	completed []audit.Subtree
}

func (t *tree) addRecord(r *audit.Record) error {
	leaf := t.hasher.LeafHash(r)
	r.Tag = leaf[0]
	return t.add(audit.Subtree{Index: r.Position - 1, Hash: leaf})
}

func (t *tree) add(node audit.Subtree) error {
	const highest = 60
	if node.Level < 0 || node.Level > highest || t.Size > 1<<highest || node.Index != t.Size>>node.Level || node.Range().After != t.Size {
		return fmt.Errorf("position %d is missing, or one before it is repeated", t.Size+1)
	}
	t.completed = t.Graft(node, t.completed)
	return t.compare()
}

func (t *tree) compare() error {
	for i := len(t.due) - 1; i >= 0; i-- {
		if c := &t.due[i]; c.N == t.Size {
			if t.Tree() != c.Tree {
				return fmt.Errorf("the records up to position %d are not those signed in %s", c.N, c.Source)
			}
			t.due = append(t.due[:i], t.due[i+1:]...)
		}
	}
	return nil
}

func (t *tree) finish() error {
	for _, c := range t.due {
		if c.N > 0 {
			return fmt.Errorf("%s signs %d records, which these %d cannot show", c.Source, c.N, t.Size)
		}
	}
	return nil
}
