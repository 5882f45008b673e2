package audittest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
)

// RunShared checks what an [audit.Shared] provider promises beyond [Run]. Here a store is open
// several times at once.
func RunShared(t *testing.T, newStore func(t *testing.T) Opener) {
	for name, check := range map[string]func(*testing.T, Opener){
		"nodes that start together write one log":   oneLog,
		"an idle node learns of commits and prunes": idleNode,
		"a node goes on past what it never saw":     prunedUnseen,
		"a lease is held by one node at a time":     oneHolder,
	} {
		t.Run(name, func(t *testing.T) { check(t, newStore(t)) })
	}
}

func oneLog(t *testing.T, open Opener) {
	const nodes, runs, batches, size = 4, 3, 12, 30
	logs, errs, stored := make([]*audit.Log, nodes), make([]error, nodes), make([]int, nodes)
	var working sync.WaitGroup
	for node := range nodes {
		working.Go(func() {
			provider, err := open()
			if err == nil {
				logs[node], err = audit.Open(t.Context(), provider)
			}
			// Every node is sent everything, each in another order.
			for i := 0; i < runs*batches && err == nil; i++ {
				at, n := (i+node*5)%(runs*batches), 0
				n, err = logs[node].Append(t.Context(), Events(fmt.Sprint("run", at%runs), at/runs*size, (at/runs+1)*size))
				stored[node] += n
			}
			errs[node] = err
		})
	}
	working.Wait()
	require.NoError(t, errors.Join(errs...))
	total := 0
	for node, log := range logs {
		total += stored[node]
		bounds, err := log.Bounds(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, runs*batches*size, bounds.Head)
		require.Equal(t, logs[0].ID(), log.ID())
		require.Equal(t, logs[0].Derive("a", "b"), log.Derive("a", "b"))
		require.Equal(t, referenceTree(t, (&store{Log: log, t: t}).all()), log.Tree())
		require.NoError(t, log.Close())
	}
	require.Equal(t, runs*batches*size, total)
	require.Equal(t, logs[0].Tree(), OpenLog(t, open).Tree(), "the stored hashes give the same tree")
}

func idleNode(t *testing.T, open Opener) {
	busy, idle := OpenLog(t, open), OpenLog(t, open)
	grown := idle.Grown(0)
	Add(t, busy, Events("a", 0, 3))
	<-grown
	Add(t, busy, Events("b", 0, 2))
	require.NoError(t, busy.PruneThrough(t.Context(), 3))
	bounds, err := idle.Bounds(t.Context())
	require.NoError(t, err)
	require.Equal(t, audit.Bounds{Pruned: 3, Head: 5}, bounds)
}

// deaf hears of no change.
type deaf struct{ audit.Shared }

func (deaf) Watch(ctx context.Context, _ func()) { <-ctx.Done() }

func prunedUnseen(t *testing.T, open Opener) {
	busy, away := OpenLog(t, open), OpenLog(t, func() (audit.Provider, error) {
		provider, err := open()
		shared, _ := provider.(audit.Shared)
		return deaf{shared}, err
	})
	Add(t, away, Events("b", 0, 2))
	Add(t, busy, Events("a", 0, 300))
	Add(t, busy, Events("b", 2, 10))
	require.NoError(t, busy.PruneThrough(t.Context(), 302))
	require.Equal(t, 5, Add(t, away, Events("b", 2, 15)))
	_, err := busy.Bounds(t.Context())
	require.NoError(t, err)
	require.Equal(t, busy.Tree(), away.Tree())
}

func oneHolder(t *testing.T, open Opener) {
	first, second := OpenLog(t, open), OpenLog(t, open)
	gets := func(log *audit.Log, name string, work func(context.Context, audit.Lease)) bool {
		ran, err := log.WithLease(t.Context(), name, work)
		require.NoError(t, err)
		return ran
	}
	nothing := func(context.Context, audit.Lease) {}
	require.True(t, gets(first, "job", func(ctx context.Context, lease audit.Lease) {
		require.False(t, gets(first, "job", nothing))
		require.False(t, gets(second, "job", nothing))
		require.True(t, gets(second, "another job", nothing))
		require.NoError(t, lease.SetState(ctx, "cursor", []byte("7")))
	}))
	require.True(t, gets(second, "job", nothing))
	cursor, err := second.StateOnce(t.Context(), "cursor", []byte("0"))
	require.NoError(t, err)
	require.Equal(t, "7", string(cursor))
}
