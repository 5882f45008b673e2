package price

import (
	"cmp"
	"slices"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// rate is a price in dollars per million tokens, with the conditions under which it holds.
type rate struct {
	from time.Time
	// opens and closes bound the time of day in UTC. They are equal for a rate that holds all day.
	opens, closes time.Duration
	above         int64

	input, output, cacheRead, cacheWrite float64
	perCall                              float64
}

func (r *rate) applies(at time.Time, input int64) bool {
	if at.Before(r.from) || r.above > 0 && input <= r.above {
		return false
	}
	if r.opens == r.closes {
		return true
	}
	clock := timeOfDay(at)
	if r.opens < r.closes {
		return r.opens <= clock && clock < r.closes
	}
	return r.opens <= clock || clock < r.closes
}

func timeOfDay(t time.Time) time.Duration { return t.Sub(t.Truncate(24 * time.Hour)) }

func (r *rate) cost(u semconv.Usage) float64 {
	fresh := u.Input - u.CacheRead - u.CacheWrite
	return r.perCall + (float64(fresh)*r.input+float64(u.CacheRead)*r.cacheRead+
		float64(u.CacheWrite)*r.cacheWrite+float64(u.Output)*r.output)/1e6
}

// anyProvider files the rates that hold whoever serves the model.
const anyProvider = "*"

// book holds the rates of one source. Of a model's rates, the last that applies is the price.
type book struct {
	source string
	rates  map[key][]rate
}

func newBook(source string) *book { return &book{source: source, rates: map[key][]rate{}} }

// add files a rate in order of date, then of tier.
func (b *book) add(k key, r rate) {
	b.rates[k] = append(b.rates[k], r)
	slices.SortStableFunc(b.rates[k], func(x, y rate) int {
		return cmp.Or(x.from.Compare(y.from), cmp.Compare(x.above, y.above))
	})
}

// find returns the book's rates for a call, the most particular first.
func (b *book) find(readings []key) (found []listing) {
	if b == nil {
		return nil
	}
	for _, k := range readings {
		// A list price says nothing about a model on the user's own hardware, whatever it is called there.
		if k.provider == anyProvider && b.source != SourceOverride && selfHosted[readings[0].provider] {
			continue
		}
		if rates := b.rates[k]; rates != nil {
			found = append(found, listing{b.source, rates})
		}
	}
	return found
}
