// Package memory keeps the audit log in memory, for tests. Importing it registers the provider "mock".
package memory

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/swarmkit/swarmkit/audit"
)

func init() {
	audit.Register("mock", func(_ context.Context, settings audit.Settings) (audit.Provider, error) {
		if settings.ReadOnly {
			return nil, fmt.Errorf("%w: the mock provider keeps events only while `swarmkit serve` runs", audit.ErrNoStore)
		}
		return New(), settings.DecodeConfig(&struct{}{})
	})
}

// Store is an [audit.Provider] whose content ends with the process.
type Store struct {
	mu       sync.RWMutex
	pruned   int64
	records  []audit.Record
	subtrees map[[2]int64]audit.Subtree
	state    map[string][]byte
}

// New returns an empty store.
func New() *Store {
	return &Store{subtrees: map[[2]int64]audit.Subtree{}, state: map[string][]byte{}}
}

// Append implements [audit.Provider].
func (s *Store) Append(_ context.Context, c audit.Commit) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.records) == 0 && len(c.Records) > 0 {
		s.pruned = c.Records[0].Position - 1
	}
	s.records = append(s.records, c.Records...)
	s.keep(c.Subtrees)
	return nil
}

func (s *Store) keep(subtrees []audit.Subtree) {
	for _, t := range subtrees {
		s.subtrees[[2]int64{int64(t.Level), t.Index}] = t
	}
}

// Bounds implements [audit.Reader].
func (s *Store) Bounds(context.Context) (audit.Bounds, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return audit.Bounds{Pruned: s.pruned, Head: s.pruned + int64(len(s.records))}, nil
}

// Read implements [audit.Reader].
func (s *Store) Read(_ context.Context, r audit.Range) ([]audit.Record, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	to := min(max(r.Through-s.pruned, 0), int64(len(s.records)))
	return slices.Clone(s.records[min(max(r.After-s.pruned, 0), to):to]), nil
}

// ReadRuns implements [audit.Reader].
func (s *Store) ReadRuns(ctx context.Context, keys []audit.RunKey, r audit.Range, yield func([]audit.Record) error) error {
	bounds, _ := s.Bounds(ctx)
	keys = slices.Sorted(slices.Values(keys))
	return audit.Scan(ctx, s, audit.Range{After: r.After, Through: min(r.Through, bounds.Head)}, func(records []audit.Record) error {
		records = slices.DeleteFunc(records, func(r audit.Record) bool {
			_, wanted := slices.BinarySearch(keys, r.Key)
			return !wanted
		})
		if len(records) == 0 {
			return nil
		}
		return yield(records)
	})
}

// RunKeys implements [audit.Provider].
func (s *Store) RunKeys(_ context.Context, yield func(audit.RunKey)) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i := range s.records {
		yield(s.records[i].Key)
	}
	return nil
}

// Subtrees implements [audit.Reader].
func (s *Store) Subtrees(_ context.Context, level int, from, to int64) (subtrees []audit.Subtree, _ error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for index := from; index < min(to, (s.pruned+int64(len(s.records)))>>level); index++ {
		if t, ok := s.subtrees[[2]int64{int64(level), index}]; ok {
			subtrees = append(subtrees, t)
		}
	}
	return subtrees, nil
}

// Prune implements [audit.Provider].
func (s *Store) Prune(_ context.Context, through int64, keep []audit.Subtree) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep(keep)
	if through > s.pruned {
		s.records, s.pruned = slices.Clone(s.records[through-s.pruned:]), through
	}
	return nil
}

// State implements [audit.Reader].
func (s *Store) State(_ context.Context, prefix string) (map[string][]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	state := map[string][]byte{}
	for key, value := range s.state {
		if strings.HasPrefix(key, prefix) {
			state[key] = bytes.Clone(value)
		}
	}
	return state, nil
}

// SetState implements [audit.Provider].
func (s *Store) SetState(_ context.Context, key string, value []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if value == nil {
		delete(s.state, key)
	} else {
		s.state[key] = bytes.Clone(value)
	}
	return nil
}

// Close implements [audit.Provider]. The content stays, so a test can open the store again.
func (*Store) Close() error { return nil }
