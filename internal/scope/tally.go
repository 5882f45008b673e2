package scope

import (
	"time"

	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

// Call is one model call, or a scope's own figures for calls that have no events.
type Call struct {
	Span *Span
	Figures
	// Started is set for a call that the producer announced with llm.call.start.
	Started bool
	// Cost is nil when the call is unpriced or its usage unknown.
	Cost       *float64
	CostSource string
}

// Tally sums calls. The token counts and the cost leave out what WithoutUsage and Unpriced count.
type Tally struct {
	LLMCalls     int64   `db:"llm_calls"`
	ToolCalls    int64   `db:"tool_calls"`
	WithoutUsage int64   `db:"calls_without_usage"`
	Priced       int64   `db:"priced_calls"`
	Unpriced     int64   `db:"unpriced_calls"`
	TokensIn     int64   `db:"tokens_in"`
	TokensOut    int64   `db:"tokens_out"`
	CacheRead    int64   `db:"tokens_cached"`
	CacheWrite   int64   `db:"tokens_cache_write"`
	Reasoning    int64   `db:"tokens_reasoning"`
	PricedUSD    float64 `db:"priced_usd"`
}

// Cost returns the sum of the known costs, or nil if there were calls and none has one.
func (t Tally) Cost() *float64 {
	if t.Priced == 0 && !t.Exact() {
		return nil
	}
	return &t.PricedUSD
}

// Exact reports whether the cost omits nothing.
func (t Tally) Exact() bool { return t.Unpriced == 0 && t.WithoutUsage == 0 }

// Add adds another tally.
func (t *Tally) Add(u Tally) {
	*t = Tally{
		t.LLMCalls + u.LLMCalls, t.ToolCalls + u.ToolCalls, t.WithoutUsage + u.WithoutUsage, t.Priced + u.Priced, t.Unpriced + u.Unpriced,
		t.TokensIn + u.TokensIn, t.TokensOut + u.TokensOut, t.CacheRead + u.CacheRead, t.CacheWrite + u.CacheWrite,
		t.Reasoning + u.Reasoning, t.PricedUSD + u.PricedUSD,
	}
}

// Tally returns the call as a tally of one.
func (c *Call) Tally() (t Tally) {
	if c.Started {
		t.LLMCalls = 1
	}
	if u := c.Usage; u != nil {
		t.TokensIn, t.TokensOut, t.CacheRead, t.CacheWrite, t.Reasoning = u.Input, u.Output, u.CacheRead, u.CacheWrite, u.Reasoning
	}
	if c.Usage == nil || c.Partial {
		t.WithoutUsage = 1
	}
	if c.Cost != nil {
		t.Priced, t.PricedUSD = 1, *c.Cost
	} else if c.Usage != nil {
		t.Unpriced = 1
	}
	return t
}

// hasFigures reports whether the span stands for model use of its own.
func (s *Span) hasFigures() bool {
	if s.Scope == semconv.ScopeModel {
		return s.begun
	}
	return s.Figures.Usage != nil || s.Figures.Reported != nil
}

// markModelUse tells each span whether model use lies below it.
func markModelUse(runs []*Run) {
	for _, r := range runs {
		for _, span := range r.Spans {
			span.modelBelow = false
		}
	}
	for _, r := range runs {
		for _, span := range r.Spans {
			for above := span.Parent; span.hasFigures() && above != nil && !above.modelBelow; above = above.Parent {
				above.modelBelow = true
			}
		}
	}
}

// countCalls lists and sums the run's model use, each token once.
func (r *Run) countCalls(prices *price.Table) {
	r.Calls = r.Calls[:0]
	for _, span := range r.Spans {
		span.Usage, span.CostUSD = nil, nil
		if span.hasFigures() && (span.Scope == semconv.ScopeModel || !span.modelBelow && !span.covers) {
			call := Call{Span: span, Figures: span.Figures, Started: span.Scope == semconv.ScopeModel && span.opened}
			call.price(prices)
			span.Usage, span.CostUSD = call.Usage, call.Cost
			r.Calls = append(r.Calls, call)
		}
		if span.Scope == semconv.ScopeRun || !span.modelBelow {
			for range span.unseen {
				r.Calls = append(r.Calls, Call{Span: span})
			}
		}
	}
	for i := range r.Calls {
		r.Add(r.Calls[i].Tally())
	}
}

func (c *Call) price(prices *price.Table) {
	if c.Reported != nil {
		c.Cost, c.CostSource = c.Reported, price.SourceReported
		return
	}
	if c.Usage == nil {
		return
	}
	if usd, source, ok := prices.CostOfCall(c.Provider, c.Model, c.ResponseModel, time.Unix(0, c.Span.Start), *c.Usage); ok {
		c.Cost, c.CostSource = &usd, source
	}
}
