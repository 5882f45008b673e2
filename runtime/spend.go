package swarmkit

import (
	"context"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// Spending sums model calls. Usage and CostUSD leave out the calls that they know nothing of, so
// they are lower bounds unless WithoutUsage and Unpriced are 0.
type Spending struct {
	Calls, WithoutUsage, Unpriced int
	Usage                         semconv.Usage
	CostUSD                       float64
}

// tally is the spending in a scope, with the model that was last called there.
type tally struct {
	Spending
	provider, model string
}

// cost returns the total, or nil if part of it is unknown.
func (t tally) cost() *float64 {
	if t.Unpriced > 0 {
		return nil
	}
	return &t.CostUSD
}

// Spent returns what the run in ctx and its descendants have spent in this execution.
func Spent(ctx context.Context) Spending {
	if s := scopeOf(ctx); s != nil {
		return s.run.scope.tally().Spending
	}
	return Spending{}
}

func (s *scope) tally() tally {
	s.run.sdk.mu.Lock()
	defer s.run.sdk.mu.Unlock()
	return s.spent
}

// spend adds a model call to s and to every scope above it, and returns its cost if that is known.
func (s *scope) spend(provider, model string, reply ModelReply) *float64 {
	sdk, cost := s.run.sdk, reply.CostUSD
	if cost != nil && (!isFinite(*cost) || *cost < 0) {
		cost = nil
	}
	if cost == nil && reply.Usage != nil {
		if usd, _, ok := sdk.prices.CostOfCall(provider, model, reply.Model, time.Now(), *reply.Usage); ok {
			cost = &usd
		}
	}
	sdk.mu.Lock()
	defer sdk.mu.Unlock()
	for ; s != nil; s = s.parent {
		t := &s.spent
		t.provider, t.model = provider, model
		if t.Calls++; reply.Usage == nil {
			t.WithoutUsage++
		} else {
			t.Usage = t.Usage.Add(*reply.Usage)
		}
		if cost == nil {
			t.Unpriced++
		} else {
			t.CostUSD += *cost
		}
	}
	return cost
}
