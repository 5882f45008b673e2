package audittest

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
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
