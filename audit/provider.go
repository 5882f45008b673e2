package audit

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"
)

// Bounds says which positions a store holds: those after Pruned, up to and including Head.
type Bounds struct{ Pruned, Head int64 }

// Range is the positions after After, up to and including Through.
type Range struct{ After, Through int64 }

// Subtree is the hash of the 2^Level records that follow position Index·2^Level.
type Subtree struct {
	Level int
	Index int64
	Hash  tlog.Hash
}

// Commit is what one append stores.
type Commit struct {
	// Records have consecutive positions.
	Records []Record
	// Envelopes are those of Records, each once, in order of First.
	Envelopes []*Envelope
	// Subtrees are those that the records complete.
	Subtrees []Subtree
}

// Reader reads a store. Its methods are safe for concurrent use, also beside an append, of which
// they see all or nothing. Callers must not change the records they get.
type Reader interface {
	Bounds(ctx context.Context) (Bounds, error)
	// Read returns the records in a range, in order, exactly as they are stored. Callers keep
	// ranges short; [Scan] does so for them.
	Read(ctx context.Context, r Range) ([]Record, error)
	// ReadRuns calls yield, in order and a bounded page at a time, with the records in a range
	// whose envelope has one of the keys. It holds no lock or transaction during the call.
	ReadRuns(ctx context.Context, keys []RunKey, r Range, yield func([]Record) error) error
	// Subtrees returns the stored hashes of one level with from ≤ Index < to, in order.
	Subtrees(ctx context.Context, level int, from, to int64) ([]Subtree, error)
	// State returns the values of the keys that start with prefix.
	State(ctx context.Context, prefix string) (map[string][]byte, error)
}

// Provider keeps a log. It has no way to change a record, and only Prune removes any.
type Provider interface {
	Reader
	// Append stores all of a commit or none of it, and returns nil only once it is durable.
	// After an error it may be stored all the same. One call runs at a time.
	Append(ctx context.Context, c Commit) error
	// RunKeys calls yield at least once with the key of every stored run.
	RunKeys(ctx context.Context, yield func(RunKey)) error
	// Prune removes the records up to and including a position, which ends a commit. In the same
	// step it stores those of the subtrees that it does not have, since the tree still needs them.
	Prune(ctx context.Context, through int64, keep []Subtree) error
	// SetState durably sets a key. A nil value removes it.
	SetState(ctx context.Context, key string, value []byte) error
	Close() error
}

// Page is how many positions one read covers.
const Page = 8192

// Scan calls yield with the records in a range, in order, a page at a time.
func Scan(ctx context.Context, reader Reader, r Range, yield func([]Record) error) error {
	for r.After < r.Through {
		page := FirstPage(ctx, reader, Range{r.After, min(r.After+Page, r.Through)})
		r.After = page.Through
		records, err := reader.Read(ctx, page)
		if err == nil && len(records) > 0 {
			err = yield(records)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// StateValue returns the value of one state key, or nil.
func StateValue(ctx context.Context, reader Reader, key string) ([]byte, error) {
	state, err := reader.State(ctx, key)
	return state[key], err
}
