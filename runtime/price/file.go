package price

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The parts of a genai-prices file (data.json or data_slim.json) that price text.
type (
	fileProvider struct {
		ID     string      `json:"id"`
		Models []fileModel `json:"models"`
	}
	fileModel struct {
		ID     string      `json:"id"`
		Match  fileMatch   `json:"match"`
		Prices filePeriods `json:"prices"`
	}
	fileMatch struct {
		Equals     string      `json:"equals"`
		StartsWith string      `json:"starts_with"`
		EndsWith   string      `json:"ends_with"`
		Contains   string      `json:"contains"`
		Or         []fileMatch `json:"or"`
	}
	filePeriods []filePeriod
	filePeriod  struct {
		Constraint struct {
			StartDate string `json:"start_date"`
			StartTime string `json:"start_time"`
			EndTime   string `json:"end_time"`
		} `json:"constraint"`
		Prices struct {
			Input      *fileTiers `json:"input_mtok"`
			Output     *fileTiers `json:"output_mtok"`
			CacheRead  *fileTiers `json:"cache_read_mtok"`
			CacheWrite *fileTiers `json:"cache_write_mtok"`
			Requests   float64    `json:"requests_kcount"`
		} `json:"prices"`
	}
	fileTiers struct {
		Base  float64 `json:"base"`
		Tiers []struct {
			Start int64   `json:"start"`
			Price float64 `json:"price"`
		} `json:"tiers"`
	}
)

// UnmarshalJSON reads one set of prices or a list of periods.
func (p *filePeriods) UnmarshalJSON(raw []byte) error {
	if raw[0] == '[' {
		return json.Unmarshal(raw, (*[]filePeriod)(p))
	}
	*p = make(filePeriods, 1)
	return json.Unmarshal(raw, &(*p)[0].Prices)
}

// UnmarshalJSON reads a plain price or a tiered one.
func (t *fileTiers) UnmarshalJSON(raw []byte) error {
	type plain fileTiers
	if raw[0] == '{' {
		return json.Unmarshal(raw, (*plain)(t))
	}
	return json.Unmarshal(raw, &t.Base)
}

// above returns the price of a call with just over that many input tokens.
func (t *fileTiers) above(tokens int64) float64 {
	if t == nil {
		return 0
	}
	usd, start := t.Base, int64(-1)
	for _, tier := range t.Tiers {
		if start < tier.Start && tier.Start <= tokens {
			usd, start = tier.Price, tier.Start
		}
	}
	return usd
}

// names returns the names that a rule spells out. Each is then matched whole: as a prefix,
// claude-opus-5 would also price a claude-opus-5-5 that the file has never heard of.
func (m fileMatch) names() []string {
	names := []string{cmp.Or(m.Equals, m.StartsWith, m.EndsWith, m.Contains)}
	for _, alternative := range m.Or {
		names = append(names, alternative.names()...)
	}
	return names
}

func (p filePeriod) rates() ([]rate, error) {
	var r rate
	var err error
	if c := p.Constraint; c.StartDate != "" {
		r.from, err = time.Parse(time.DateOnly, c.StartDate)
	} else if c.StartTime != "" {
		opens, openErr := time.Parse("15:04:05Z07:00", c.StartTime)
		closes, closeErr := time.Parse("15:04:05Z07:00", c.EndTime)
		r.opens, r.closes, err = timeOfDay(opens), timeOfDay(closes), errors.Join(openErr, closeErr)
	}
	prices := p.Prices
	starts := []int64{0}
	for _, t := range []*fileTiers{prices.Input, prices.Output, prices.CacheRead, prices.CacheWrite} {
		for _, tier := range cmp.Or(t, &fileTiers{}).Tiers {
			starts = append(starts, tier.Start)
		}
	}
	slices.Sort(starts)
	var rates []rate
	for _, start := range slices.Compact(starts) {
		r.above, r.perCall = start, prices.Requests/1000
		r.input, r.output = prices.Input.above(start), prices.Output.above(start)
		r.cacheRead, r.cacheWrite = cmp.Or(prices.CacheRead, prices.Input).above(start), cmp.Or(prices.CacheWrite, prices.Input).above(start)
		rates, err = append(rates, r), cmp.Or(err, r.check())
	}
	return rates, err
}

// soleSellers gives, for the makers of closed models, how those models' names begin.
var soleSellers = map[string][]string{
	"openai":    {"gpt-3", "gpt-4", "gpt-5", "gpt-6", "chatgpt-", "o1", "o3", "o4", "text-embedding-", "ft:"},
	"anthropic": {"claude-"},
	"google":    {"gemini-"},
	"x-ai":      {"grok-"},
	"aws":       {"amazon-", "anthropic-", "global-"},
	"voyageai":  {"voyage-"},
}

func fileBook(raw []byte) (*book, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), raw)
	if err != nil {
		return nil, err
	}
	var listed []fileProvider
	if err := json.Unmarshal(text, &listed); err != nil {
		return nil, err
	}
	b := newBook(SourceFile)
	for _, p := range listed {
		provider, _ := providerID(p.ID)
		for _, m := range p.Models {
			var rates []rate
			for _, period := range m.Prices {
				more, err := period.rates()
				if err != nil {
					return nil, fmt.Errorf("%s %s: %w", p.ID, m.ID, err)
				}
				rates = append(rates, more...)
			}
			for _, name := range append(m.Match.names(), m.ID) {
				b.file(key{provider, modelID(name)}, rates)
			}
		}
	}
	if len(b.rates) == 0 {
		return nil, errors.New("it lists no model")
	}
	return b, nil
}

// file keeps the first entry for a name, as the file's own readers do.
func (b *book) file(k key, rates []rate) {
	// These are open weights, listed under their maker at some host's price. Servers that only speak
	// the maker's protocol report the maker as their provider.
	open := k.provider == "openai" && strings.HasPrefix(k.model, "gpt-oss")
	if k.model == "" || open || b.rates[k] != nil {
		return
	}
	b.rates[k] = rates
	if slices.ContainsFunc(soleSellers[k.provider], func(prefix string) bool { return strings.HasPrefix(k.model, prefix) }) {
		b.rates[key{anyProvider, k.model}] = rates
	}
}
