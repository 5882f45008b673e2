// Package admit bounds the memory that requests hold. A request that does not fit waits a moment,
// and is then refused, before it is decoded and in a way that tells its sender to try again.
package admit

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/swarmkit/swarmkit/runtime/event"
)

// Sizes are of bodies after decompression. Small and large requests have a budget each, so that
// a few large ones cannot keep all others out.
const (
	smallRequest = 4 << 20
	smallBudget  = 8 * smallRequest
	largeBudget  = event.MaxRequestBytes
	// leastCharge stands for what any request costs.
	leastCharge = 16 << 10

	// patience is how long a request waits for room: well under the 10 s that senders allow.
	patience = 2 * time.Second
	// stall is how long a sender that has been given room may take over its body.
	stall = time.Minute
)

// ErrOverloaded is the refusal.
var ErrOverloaded = errors.New("the server is overloaded: send the request again in a moment")

// Gate admits the requests of one store, whichever way they come.
type Gate struct {
	small, large *semaphore.Weighted
	// unsized is for bodies that are being read to learn their size.
	unsized *semaphore.Weighted
	calls   calls
}

// NewGate returns a gate with all its room free.
func NewGate() *Gate {
	return &Gate{
		small: semaphore.NewWeighted(smallBudget), large: semaphore.NewWeighted(largeBudget), unsized: semaphore.NewWeighted(smallBudget),
		calls: calls{slots: semaphore.NewWeighted(receiveSlots)},
	}
}

// room waits, until ctx ends, for room for a body of that size. It returns how to give it back.
func (g *Gate) room(ctx context.Context, size int64) (release func(), err error) {
	if size > smallRequest {
		limitHeap()
		return take(ctx, g.large, min(size, largeBudget))
	}
	return take(ctx, g.small, max(size, leastCharge))
}

func take(ctx context.Context, budget *semaphore.Weighted, n int64) (release func(), err error) {
	if !budget.TryAcquire(n) && budget.Acquire(ctx, n) != nil {
		return nil, ErrOverloaded
	}
	return func() { budget.Release(n) }, nil
}
