// Package price says what a model call cost, by provider, model and date.
//
// A name is matched whole. Only what cannot change the price is set aside first: case, a routing
// prefix, a snapshot date. So a model that the table does not know is unpriced, however much its
// name resembles one that it knows.
package price

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/swarmkit/swarmkit/semconv"
)

// Where a cost came from, in order of precedence.
const (
	// SourceReported is a cost that the producer stated. A [Table] never returns it.
	SourceReported = "reported"
	SourceOverride = "override"
	SourceFile     = "file"
	SourceBuiltin  = "builtin"
)

// matching is part of the fingerprint. Raise it when the same figures would price a call differently.
const matching = "2"

// maxRemembered bounds the memory that a sender of ever new model names can take.
const maxRemembered = 4096

// Table prices model calls. It is safe for concurrent use.
type Table struct {
	overrides, file *book
	fingerprint     string

	mu         sync.RWMutex
	remembered map[key][]listing
}

// listing is one source's rates for a model.
type listing struct {
	source string
	rates  []rate
}

// New returns the built-in prices, under those of a genai-prices file (unless the path is empty),
// under the overrides.
func New(file string, overrides []Override) (*Table, error) {
	t := &Table{remembered: map[key][]listing{}}
	var err error
	if t.overrides, err = overrideBook(overrides); err != nil {
		return nil, err
	}
	var raw []byte
	if file != "" {
		if raw, err = os.ReadFile(file); err != nil {
			return nil, fmt.Errorf("pricing.file: %w", err)
		}
		if t.file, err = fileBook(raw); err != nil {
			return nil, fmt.Errorf("pricing.file: %s is not a genai-prices file: %w", file, err)
		}
	}
	sum := sha256.New()
	sum.Write([]byte(matching + builtinList))
	if err := json.NewEncoder(sum).Encode(append([]Override{}, overrides...)); err != nil {
		return nil, err
	}
	sum.Write(raw)
	t.fingerprint = hex.EncodeToString(sum.Sum(nil)[:16])
	return t, nil
}

// Fingerprint changes whenever any price does.
func (t *Table) Fingerprint() string { return t.fingerprint }

// Cost returns what a call made at the given time cost in US dollars, and the source of the price.
// It reports false for a model with no known price. The provider may be empty.
func (t *Table) Cost(provider, model string, at time.Time, u semconv.Usage) (usd float64, source string, ok bool) {
	u = Normalize(u)
	for _, l := range t.listings(key{provider, model}) {
		for i := len(l.rates) - 1; i >= 0; i-- {
			if r := &l.rates[i]; r.applies(at, u.Input) {
				return r.cost(u), l.source, true
			}
		}
	}
	return 0, "", false
}

// CostOfCall is [Table.Cost] for a call that names both the model asked for and the one that answered,
// either of which may be empty. The one that answered is what was bought. The one asked for decides
// only if the user has priced it, as with a deployment's name, or if the answer is a variant of it.
func (t *Table) CostOfCall(provider, asked, answered string, at time.Time, u semconv.Usage) (usd float64, source string, ok bool) {
	usd, source, ok = t.Cost(provider, cmp.Or(answered, asked), at, u)
	if answered == "" || source == SourceOverride {
		return usd, source, ok
	}
	if other, from, priced := t.Cost(provider, asked, at, u); from == SourceOverride || priced && !ok && strings.Contains(answered, asked) {
		return other, from, true
	}
	return usd, source, ok
}

// Normalize returns a usage in which cached tokens are part of the input and reasoning is part of the
// output. A part that exceeds its whole can only have been counted apart, so it is added.
func Normalize(u semconv.Usage) semconv.Usage {
	u = semconv.Usage{
		Input: max(u.Input, 0), Output: max(u.Output, 0),
		CacheRead: max(u.CacheRead, 0), CacheWrite: max(u.CacheWrite, 0), Reasoning: max(u.Reasoning, 0),
	}
	if cached := u.CacheRead + u.CacheWrite; cached > u.Input {
		u.Input += cached
	}
	if u.Reasoning > u.Output {
		u.Output += u.Reasoning
	}
	return u
}

func (t *Table) listings(call key) []listing {
	t.mu.RLock()
	found, ok := t.remembered[call]
	t.mu.RUnlock()
	if ok || len(call.provider)+len(call.model) > maxName {
		return found
	}
	readings := read(call)
	for _, b := range []*book{t.overrides, t.file, builtin()} {
		found = append(found, b.find(readings)...)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.remembered) >= maxRemembered {
		clear(t.remembered)
	}
	t.remembered[call.clone()] = found
	return found
}
