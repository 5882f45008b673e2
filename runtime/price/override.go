package price

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Override is a user's own price for a model, in dollars per million tokens.
type Override struct {
	Model string `yaml:"model"`
	// Provider is empty for a price that holds with every provider.
	Provider string `yaml:"provider"`
	// From is the first day of the price in UTC, such as 2026-03-01. Empty means always.
	From string `yaml:"from"`
	// Above makes this the price of whole calls with more input tokens than this.
	Above  int64    `yaml:"above"`
	Input  *float64 `yaml:"input"`
	Output *float64 `yaml:"output"`
	// CacheRead and CacheWrite default to Input.
	CacheRead  *float64 `yaml:"cache_read"`
	CacheWrite *float64 `yaml:"cache_write"`
}

// maxRate keeps every cost, and every sum of costs, finite.
const maxRate = 1e9

// Validate reports every mistake in a list of overrides.
func Validate(overrides []Override) error {
	_, err := overrideBook(overrides)
	return err
}

func overrideBook(overrides []Override) (*book, error) {
	b := newBook(SourceOverride)
	var errs []error
	for i, o := range overrides {
		provider, _ := providerID(o.Provider)
		k := key{cmp.Or(provider, anyProvider), modelID(o.Model)}
		r, err := o.rate()
		if err == nil && slices.ContainsFunc(b.rates[k], func(x rate) bool { return x.from.Equal(r.from) && x.above == r.above }) {
			err = fmt.Errorf("%s already has a price with this provider, from and above", o.Model)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("pricing.models[%d]: %w", i, err))
			continue
		}
		b.add(k, r)
	}
	return b, errors.Join(errs...)
}

func (o Override) rate() (rate, error) {
	switch {
	case strings.TrimSpace(o.Model) == "" || strings.Contains(o.Model, "*"):
		return rate{}, errors.New("model must be a model's whole name, such as gpt-5")
	case o.Input == nil || o.Output == nil:
		return rate{}, errors.New("input and output are required, in dollars per million tokens")
	case o.Above < 0:
		return rate{}, errors.New("above must be a number of input tokens")
	}
	r := rate{
		above: o.Above, input: *o.Input, output: *o.Output,
		cacheRead: *cmp.Or(o.CacheRead, o.Input), cacheWrite: *cmp.Or(o.CacheWrite, o.Input),
	}
	if o.From != "" {
		var err error
		if r.from, err = time.Parse(time.DateOnly, o.From); err != nil {
			return r, fmt.Errorf("from is %q: use a date such as 2026-03-01", o.From)
		}
	}
	return r, r.check()
}

func (r *rate) check() error {
	for _, usd := range []float64{r.input, r.output, r.cacheRead, r.cacheWrite, r.perCall} {
		if math.IsNaN(usd) || usd < 0 || usd > maxRate {
			return fmt.Errorf("%v is not a price in dollars per million tokens", usd)
		}
	}
	return nil
}
