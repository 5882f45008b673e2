package plugin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/duckdb"
)

type cache = duckdb.Store

// adapter writes to the store first, so the cache is never ahead of it.
type adapter struct {
	*cache
	store Store

	mu sync.Mutex
	// behind is set while the store may have entries that the cache lacks.
	behind bool
}

// Adapt returns a provider over a store, which it then owns, with its cache in the file at path.
// With readOnly it records nothing, but it may still fill the cache.
func Adapt(ctx context.Context, store Store, path string, readOnly bool) (audit.Provider, error) {
	a := &adapter{store: store}
	if err := a.open(ctx, duckdb.Config{Path: path}, readOnly); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *adapter) open(ctx context.Context, config duckdb.Config, readOnly bool) error {
	var bounds audit.Bounds
	opened, opening := duckdb.Open(ctx, config, readOnly)
	if opening == nil {
		a.cache = opened
		bounds, opening = opened.Bounds(ctx)
	}
	if opening != nil && !errors.Is(opening, audit.ErrNoStore) {
		return opening
	}
	missing, err := a.store.Count(ctx, audit.Range{After: bounds.Head, Through: math.MaxInt64})
	switch {
	case err != nil:
		return err
	case missing == 0:
		return opening
	case !readOnly:
		return a.fill(ctx)
	case a.cache != nil:
		_ = a.cache.Close() // nothing was written
		a.cache = nil
	}
	return a.open(ctx, config, false)
}

func (a *adapter) Close() (err error) {
	if a.cache != nil {
		err = a.cache.Close()
	}
	if closer, ok := a.store.(io.Closer); ok {
		err = errors.Join(err, closer.Close())
	}
	return err
}

func (a *adapter) logID(ctx context.Context) (string, error) {
	id, err := audit.StateValue(ctx, a.cache, audit.StateID)
	return string(id), err
}

// Append may store only the start of a commit. That is as good as a shorter commit whose reply was
// lost: the log takes it in, and stores the rest when the sender tries again.
func (a *adapter) Append(ctx context.Context, c audit.Commit) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	log, err := a.logID(ctx)
	if err != nil || len(c.Records) == 0 {
		return err
	}
	entries := make([]Entry, len(c.Records))
	for i := range entries {
		entries[i] = entryOf(&c.Records[i], log)
	}
	before := slices.DeleteFunc(slices.Clone(c.Subtrees), func(t audit.Subtree) bool { return t.Range().Through >= entries[0].Position })
	if len(before) > 0 {
		text, _ := json.Marshal(before) // numbers and hashes
		entries[0].Before = string(text)
	}
	if err = a.store.Record(ctx, entries); err == nil {
		err = a.cache.Append(ctx, c)
	}
	a.behind = err != nil
	return err
}

func (a *adapter) Bounds(ctx context.Context) (audit.Bounds, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.behind {
		if err := a.fill(ctx); err != nil {
			return audit.Bounds{}, err
		}
		a.behind = false
	}
	return a.cache.Bounds(ctx)
}

// Read compares the cache with the store, so that a verifier or a backup answers for both.
func (a *adapter) Read(ctx context.Context, r audit.Range) ([]audit.Record, error) {
	records, err := a.cache.Read(ctx, r)
	if err != nil || len(records) == 0 {
		return nil, err
	}
	same := 0
	for entry, err := range a.store.Query(ctx, audit.Range{After: records[0].Position - 1, Through: records[len(records)-1].Position}) {
		if err != nil {
			return nil, err
		}
		if entry.Before = ""; same == len(records) || entry != entryOf(&records[same], entry.Log) {
			return nil, differs(records[min(same, len(records)-1)].Position)
		}
		same++
	}
	if same < len(records) {
		return nil, differs(records[same].Position)
	}
	return records, nil
}

func differs(position int64) error {
	return fmt.Errorf("%w: position %d is not the same in the plugin's store as in %s", audit.ErrDamaged, position, CacheFile)
}

func (*adapter) Prune(context.Context, int64, []audit.Subtree) error {
	return fmt.Errorf("%w: a plugin with only record, query and count cannot remove events", errors.ErrUnsupported)
}
