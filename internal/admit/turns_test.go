package admit

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTurnsGoInOrderAndNobodyWaitsPastPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		turns, start := NewTurns(0, 25*time.Second), time.Now()
		began := make([]time.Duration, 5)
		var all sync.WaitGroup
		for i := range began {
			all.Go(func() {
				turns.Take(func() {
					began[i] = time.Since(start) / time.Second
					time.Sleep(10 * time.Second)
				})
			})
			synctest.Wait()
		}
		all.Wait()
		require.Equal(t, []time.Duration{0, 10, 20, 25, 25}, began)
		require.Empty(t, turns.slots)
	})
}
