package audittest

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/memory"
)

// OpenLog opens a store for writing until the test ends.
func OpenLog(t testing.TB, open Opener) *audit.Log {
	provider, err := open()
	require.NoError(t, err)
	log, err := audit.Open(t.Context(), provider)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log
}

// Add appends records, and returns how many were new.
func Add(t testing.TB, log *audit.Log, records []audit.Record) int {
	stored, err := log.Append(t.Context(), records)
	require.NoError(t, err)
	return stored
}

// RestorePruned fills an empty store as `swarmkit restore` does, with the last 20 records of a
// log of 320, and returns that log's tree.
func RestorePruned(t testing.TB, open Opener) tlog.Tree {
	source := OpenLog(t, func() (audit.Provider, error) { return memory.New(), nil })
	kept := Events("b", 0, 20)
	Add(t, source, Events("a", 0, 300))
	Add(t, source, kept)
	before, err := audit.LoadFrontier(t.Context(), source, 0, 300)
	require.NoError(t, err)
	provider, err := open()
	require.NoError(t, err)
	require.NoError(t, provider.SetState(t.Context(), audit.StateID, []byte(source.ID())))
	require.NoError(t, provider.Append(t.Context(), audit.Commit{Records: kept, Envelopes: []*audit.Envelope{kept[0].Envelope}, Subtrees: before.Edge}))
	require.NoError(t, provider.Close())
	return source.Tree()
}
