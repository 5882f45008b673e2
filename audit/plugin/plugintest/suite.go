// Package plugintest is the contract that every [plugin.Store] must pass.
package plugintest

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/audit/plugin"
)

// Opener opens one store. The suite closes what it returned before it calls it again.
type Opener func() (plugin.Store, error)

// Run checks a store, as [audittest.Run] does a provider. newStore is called for each case and
// must lead to an empty store.
func Run(t *testing.T, newStore func(t *testing.T) Opener) {
	audittest.Run(t, func(t *testing.T) audittest.Opener { return withNewCache(t, newStore(t)) })
	for name, check := range map[string]func(*testing.T, Opener){
		"a lost cache is rebuilt from the store":  lostCache,
		"half a commit is finished by a retry":    halfCommit,
		"a log may start after a restored prefix": startsLate,
	} {
		t.Run(name, func(t *testing.T) { check(t, newStore(t)) })
	}
}

func withNewCache(t *testing.T, open Opener) audittest.Opener {
	path := filepath.Join(t.TempDir(), plugin.CacheFile)
	return func() (audit.Provider, error) {
		store, err := open()
		if err != nil {
			return nil, err
		}
		return plugin.Adapt(t.Context(), store, path, false)
	}
}

// requireRebuilt closes a log, and checks that the store alone gives the same one.
func requireRebuilt(t *testing.T, log *audit.Log, open Opener) {
	everything := audit.Range{Through: log.Head()}
	want, err := log.Provider.Read(t.Context(), everything)
	require.NoError(t, err)
	require.NoError(t, log.Close())
	rebuilt := audittest.OpenLog(t, withNewCache(t, open))
	got, err := rebuilt.Read(t.Context(), everything)
	require.NoError(t, err)
	require.Equal(t, want, got)
	require.Equal(t, log.ID(), rebuilt.ID())
	require.Equal(t, log.Tree(), rebuilt.Tree())
}

func lostCache(t *testing.T, open Opener) {
	var store plugin.Store
	log := audittest.OpenLog(t, withNewCache(t, func() (_ plugin.Store, err error) {
		store, err = open()
		return store, err
	}))
	audittest.Add(t, log, audittest.Events("a", 0, audit.Page))
	audittest.Add(t, log, append(audittest.Events("b", 0, 5), audittest.Events("c", 0, 5)...))
	for r, want := range map[audit.Range]int64{
		{Through: math.MaxInt64}: audit.Page + 10, {After: 3, Through: audit.Page + 1}: audit.Page - 2, {After: audit.Page + 10, Through: math.MaxInt64}: 0,
	} {
		got, err := store.Count(t.Context(), r)
		require.NoError(t, err)
		require.Equal(t, want, got, "Count of %v", r)
	}
	requireRebuilt(t, log, open)
}

// cutShort stores half of the first commit, and fails.
type cutShort struct {
	plugin.Store
	done bool
}

func (c *cutShort) Record(ctx context.Context, entries []plugin.Entry) error {
	if c.done {
		return c.Store.Record(ctx, entries)
	}
	c.done = true
	return errors.Join(c.Store.Record(ctx, entries[:len(entries)/2]), errors.New("no reply"))
}

func (c *cutShort) Close() error {
	if closer, ok := c.Store.(interface{ Close() error }); ok {
		return closer.Close()
	}
	return nil
}

func halfCommit(t *testing.T, open Opener) {
	log := audittest.OpenLog(t, withNewCache(t, func() (plugin.Store, error) {
		store, err := open()
		return &cutShort{Store: store}, err
	}))
	_, err := log.Append(t.Context(), audittest.Events("a", 0, 600))
	require.Error(t, err)
	require.Equal(t, 300, audittest.Add(t, log, audittest.Events("a", 0, 600)))
	requireRebuilt(t, log, open)
}

func startsLate(t *testing.T, open Opener) {
	adapted := withNewCache(t, open)
	audittest.RestorePruned(t, adapted)
	requireRebuilt(t, audittest.OpenLog(t, adapted), open)
}
