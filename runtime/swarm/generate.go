package swarm

import (
	"cmp"
	"context"
	"errors"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/model"
)

// generate returns the model's answer for a step, from the checkpoint if it has one. Each attempt
// is recorded as a call of its own, with shown as its input.
func (r *run) generate(ctx context.Context, key string, request model.Request, shown string) (answer model.Response, err error) {
	if r.checkpoint.get(key, &answer) {
		return answer, nil
	}
	provider := r.agent.provider
	request.Agent, request.MaxTokens = r.agent.ID, int64(valueOr(r.agent.Limits.MaxTokens, 0))
	described := swarmkit.ModelRequest{
		Provider: provider.Name(), Model: provider.Model(), Stream: true, MaxTokens: int(request.MaxTokens),
		Input: shown, System: request.System, Messages: len(request.Messages),
	}
	for _, tool := range request.Tools {
		described.Tools = append(described.Tools, tool.Name)
	}
	return model.Retry{}.Do(ctx, func(attempt int) (answer model.Response, err error) {
		described.Attempt = attempt
		// The run's children are at rest while it calls its model, so the difference is this call's.
		before := swarmkit.Spent(ctx)
		if err := r.charge(spending{Unknown: 1}); err != nil { // so it stays, if the process dies in the call
			return answer, err
		}
		_, err = swarmkit.CallModel(ctx, described, func(ctx context.Context, call *swarmkit.ModelCall) (reply swarmkit.ModelReply, err error) {
			answer, err = provider.Generate(ctx, request, func(d model.Delta) {
				_ = call.Delta(swarmkit.Delta{Kind: string(d.Kind), Text: d.Text}) // it fails the call at its end
			})
			if failure, ok := errors.AsType[*model.Error](err); ok {
				return swarmkit.ModelReply{Usage: failure.Usage}, err
			}
			reply = swarmkit.ModelReply{Model: answer.Model, Text: answer.Text, FinishReason: string(answer.Finish), Usage: answer.Usage}
			for _, call := range answer.ToolCalls {
				reply.ToolCalls = append(reply.ToolCalls, call.Name)
			}
			return reply, r.checkpoint.put(key, answer)
		})
		after := swarmkit.Spent(ctx)
		cost := spending{after.CostUSD - before.CostUSD, after.Unpriced - before.Unpriced - 1, err == nil && answer.Usage == nil}
		return answer, cmp.Or(r.charge(cost), err)
	})
}

// spending is what a run and its descendants have cost in all executions.
type spending struct {
	USD float64
	// Unknown counts the calls that USD leaves out.
	Unknown int
	// Unmeasured is set once an answer has come without its usage.
	Unmeasured bool
}

func (s spending) total() *float64 {
	if s.Unknown > 0 {
		return nil
	}
	return &s.USD
}

// charge adds to the root, and to the runs between that have a cost limit.
func (r *run) charge(more spending) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := r; at != nil; at = at.parent {
		if at.agent.Limits.MaxCostUSD != nil || at.parent == nil {
			at.spent = spending{at.spent.USD + more.USD, at.spent.Unknown + more.Unknown, at.spent.Unmeasured || more.Unmeasured}
			if err := r.checkpoint.put(at.id+"/spent", at.spent); err != nil {
				return err
			}
		}
	}
	return nil
}

// overBudget returns the first cost limit, of the run or one above it, that allows no more.
func (r *run) overBudget() (limit *float64, spent spending) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for at := r; at != nil; at = at.parent {
		if limit := at.agent.Limits.MaxCostUSD; limit != nil && (at.spent.USD >= *limit || at.spent.Unmeasured) {
			return limit, at.spent
		}
	}
	return nil, spending{}
}

// checkCost ends the run if it may spend no more. An answer that is paid for already is let through.
func (r *run) checkCost(ctx context.Context) error {
	limit, spent := r.overBudget()
	var answer model.Response
	if limit == nil || r.checkpoint.get(r.turnKey(), &answer) && len(answer.ToolCalls) == 0 {
		return nil
	}
	if spent.USD < *limit {
		return errors.New("max_cost_usd cannot be kept, because the model's server reports no token usage")
	}
	return r.exceed(ctx, stopCost, *limit, spent.USD)
}
