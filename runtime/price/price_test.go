package price_test

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

var (
	today = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)
	small = semconv.Usage{Input: 1000, Output: 100}
)

// load returns the table of a workspace with these files.
func load(t testing.TB, config string, prices ...string) (*price.Table, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, workspace.ConfigFile), []byte(config), 0o600))
	for _, text := range prices {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "prices.json"), []byte(text), 0o600))
	}
	w, err := workspace.Load(dir)
	if err != nil {
		return nil, err
	}
	return w.Prices()
}

func table(t testing.TB, config string, prices ...string) *price.Table {
	table, err := load(t, config, prices...)
	require.NoError(t, err)
	return table
}

// requireCost takes the expected cost in millionths of a dollar.
func requireCost(t *testing.T, table *price.Table, provider, model string, at time.Time, u semconv.Usage, micros float64, source string) {
	t.Helper()
	usd, from, ok := table.Cost(provider, model, at, u)
	require.True(t, ok, "%s %s", provider, model)
	require.InDelta(t, micros, usd*1e6, 1e-6, "%s %s", provider, model)
	require.Equal(t, source, from, "%s %s", provider, model)
}

func TestSpellingsOfOneModel(t *testing.T) {
	builtin := table(t, "")
	for micros, calls := range map[float64][][2]string{
		2250: {{"", "gpt-5"}, {"openai.chat", "gpt-5-2025-08-07"}, {"azure.ai.openai", "GPT-5"}, {"", "openai:gpt-5"},
			{"litellm", "openrouter/openai/gpt-5"}, {"my-service", "gpt-5"}, {"gcp.gemini", "models/gemini-2.5-pro"}},
		4500: {{"anthropic", "claude-sonnet-4-5-20250929"}, {"gcp.vertex_ai", "claude-sonnet-4-5@20250929"},
			{"openrouter", "anthropic/claude-sonnet-4.5"}, {"aws.bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0"}},
		4950: {{"", "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}, {"", "bedrock/eu.anthropic.claude-sonnet-4-5-20250929-v1:0"},
			{"aws.bedrock", "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-4-5-20250929-v1:0"}},
		6500: {{"openai", "gpt-4o-2024-05-13"}},
		420:  {{"openai", "ft:gpt-4o-mini-2024-07-18:acme::a1"}},
		210:  {{"groq", "openai/gpt-oss-120b"}, {"", "groq/openai/gpt-oss-120b"}},
	} {
		for _, call := range calls {
			requireCost(t, builtin, call[0], call[1], today, small, micros, price.SourceBuiltin)
		}
	}
}

func TestUnpriced(t *testing.T) {
	builtin := table(t, "")
	for _, call := range [][2]string{
		{"", ""}, {"openai", "gpt-5-turbo"}, {"openai", "gpt-50"}, {"openai", "gpt-5.9"}, {"openai", "my-gpt-5"},
		{"openai", "gpt-4o-mini-tts"}, {"anthropic", "claude-opus-5-5"}, {"google", "gemini-2.5-pro-preview-tts"},
		{"", "acme/gpt-5"}, {"openrouter", "openai/gpt-5:free"}, {"ollama", "gpt-4o"}, {"openai", "ollama/gpt-4o"},
		{"", "llama-3.3-70b-versatile"}, {"openai", "openai/gpt-oss-120b"}, {"", "deepseek-v4-pro"},
		{"openrouter", "deepseek/deepseek-v4-pro"}, {"", "Qwen/Qwen3-32B"},
	} {
		_, _, ok := builtin.Cost(call[0], call[1], today, small)
		require.False(t, ok, "%v", call)
	}
}

func TestCacheTiersAndDates(t *testing.T) {
	builtin := table(t, "")
	check := func(model string, at time.Time, u semconv.Usage, micros float64) {
		t.Helper()
		requireCost(t, builtin, "", model, at, u, micros, price.SourceBuiltin)
	}
	check("gpt-5", today, semconv.Usage{Input: 100, CacheRead: 80}, 20*1.25+80*0.125)
	check("gpt-5", today, semconv.Usage{Input: 5, CacheRead: 1000}, 5*1.25+1000*0.125)
	check("gpt-5", today, semconv.Usage{Output: 100, Reasoning: 60}, 1000)
	check("gpt-5", today, semconv.Usage{Input: -5, Output: -1}, 0)
	check("gpt-5-pro", today, semconv.Usage{Input: 100, CacheRead: 80}, 1500)
	check("claude-haiku-4-5", today, semconv.Usage{Input: 100, CacheRead: 50, CacheWrite: 40}, 10+5+50)
	check("gemini-2.5-pro", today, semconv.Usage{Input: 200_000, Output: 10}, 250_000+100)
	check("gemini-2.5-pro", today, semconv.Usage{Input: 200_001, Output: 10}, 200_001*2.5+150)
	cut := time.Date(2026, 3, 13, 0, 0, 0, 0, time.UTC)
	check("claude-opus-4-6", cut.Add(-time.Second), semconv.Usage{Input: 300_000}, 3_000_000)
	check("claude-opus-4-6", cut, semconv.Usage{Input: 300_000}, 1_500_000)
}

func TestOverrides(t *testing.T) {
	own := table(t, `
pricing:
  models:
    - {model: gpt-5, from: 2026-06-01, input: 1, output: 2}
    - {model: gpt-5, provider: azure, input: 3, output: 4}
    - {model: Qwen/Qwen3-32B, above: 2000, input: 0.2, output: 0}
    - {model: Qwen/Qwen3-32B, input: 0.1, output: 0}
`)
	requireCost(t, own, "openai", "gpt-5-2025-08-07", today, small, 1200, price.SourceOverride)
	requireCost(t, own, "openai", "gpt-5", today.AddDate(-1, 0, 0), small, 2250, price.SourceBuiltin)
	requireCost(t, own, "azure.ai.openai", "gpt-5", today, small, 3400, price.SourceOverride)
	requireCost(t, own, "vllm", "qwen/qwen3-32b", today, small, 100, price.SourceOverride)
	requireCost(t, own, "", "qwen/qwen3-32b", today, semconv.Usage{Input: 3000}, 600, price.SourceOverride)
}

func TestAskedAndAnsweredModels(t *testing.T) {
	own := table(t, "pricing: {models: [{model: my-deployment, input: 1, output: 0}]}")
	for models, micros := range map[[2]string]float64{
		{"gpt-5", ""}: 2250, {"gpt-5", "gpt-4o"}: 3500, {"auto", "gpt-4o"}: 3500, {"my-deployment", "gpt-4o"}: 1000,
		{"gemini-2.5-pro", "gemini-2.5-pro-preview-05-06"}: 2250, {"gpt-5", "a-fallback"}: 0,
	} {
		usd, _, ok := own.CostOfCall("", models[0], models[1], today, small)
		require.Equal(t, micros > 0, ok, "%v", models)
		require.InDelta(t, micros, usd*1e6, 1e-6, "%v", models)
	}
}

const ownFile = `[{"id":"acme","models":[
 {"id":"a-1","match":{"or":[{"starts_with":"a-1"},{"equals":"first"}]},"prices":{"input_mtok":{"base":1,"tiers":[{"start":2000,"price":2}]},"requests_kcount":1}},
 {"id":"b","match":{"equals":"b"},"prices":[{"prices":{"input_mtok":1}},
  {"constraint":{"start_time":"00:30:00Z","end_time":"16:30:00Z"},"prices":{"input_mtok":4}}]}]},
 {"id":"openai","models":[{"id":"gpt-5","prices":[{"prices":{"input_mtok":7}},{"constraint":{"start_date":"2027-01-01"},"prices":{"input_mtok":8}}]}]}]`

func TestFile(t *testing.T) {
	file := table(t, "pricing: {file: prices.json}", "\uFEFF"+ownFile)
	requireCost(t, file, "acme", "first", today, small, 2000, price.SourceFile)
	requireCost(t, file, "acme", "a-1-20260101", today, semconv.Usage{Input: 3000}, 7000, price.SourceFile)
	requireCost(t, file, "acme", "b", today, small, 4000, price.SourceFile)
	requireCost(t, file, "acme", "b", today.Add(6*time.Hour), small, 1000, price.SourceFile)
	requireCost(t, file, "", "gpt-5", today, small, 7000, price.SourceFile)
	requireCost(t, file, "", "gpt-5", today.AddDate(1, 0, 0), small, 8000, price.SourceFile)
	requireCost(t, file, "", "gpt-4o", today, small, 3500, price.SourceBuiltin)
	for _, call := range [][2]string{{"acme", "a-1-5"}, {"", "a-1"}} {
		_, _, ok := file.Cost(call[0], call[1], today, small)
		require.False(t, ok, "%v", call)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for config, want := range map[string]string{
		"pricing: {models: [{model: m, input: 1}]}":                                             "pricing.models[0]: input and output are required",
		"pricing: {models: [{model: m, input: -1, output: 1}]}":                                 "-1 is not a price",
		"pricing: {models: [{model: m, input: .nan, output: 1}]}":                               "NaN is not a price",
		"pricing: {models: [{model: 'm*', input: 1, output: 1}]}":                               "whole name",
		"pricing: {models: [{model: m, input: 1, output: 1, from: May}]}":                       `from is "May"`,
		"pricing: {models: [{model: m, input: 1, reply: 1}]}":                                   "reply",
		"pricing: {models: [{model: m, input: 1, output: 1}, {model: M, input: 2, output: 2}]}": "already has a price",
		"pricing: {file: missing.json}":                                                         "missing.json",
		"pricing: {file: prices.json}":                                                          "not a genai-prices file",
	} {
		_, err := load(t, config, `{"gpt-5":{}}`)
		require.ErrorContains(t, err, want)
	}
}

func TestFingerprint(t *testing.T) {
	seen := map[string]bool{}
	for _, each := range []*price.Table{
		table(t, ""),
		table(t, "pricing: {models: [{model: m, input: 1, output: 1}]}"),
		table(t, "pricing: {models: [{model: m, input: 1, output: 1, cache_read: 0}]}"),
		table(t, "pricing: {file: prices.json}", ownFile),
		table(t, "pricing: {file: prices.json}", `[{"id":"a","models":[{"id":"b","prices":{}}]}]`),
	} {
		require.False(t, seen[each.Fingerprint()])
		seen[each.Fingerprint()] = true
	}
	require.True(t, seen[table(t, "pricing: {models: []}").Fingerprint()])
}

func TestConcurrentUse(t *testing.T) {
	builtin := table(t, "")
	var wg sync.WaitGroup
	for worker := range 3 {
		wg.Go(func() {
			for i := range 1500 {
				builtin.Cost(strconv.Itoa(worker), strconv.Itoa(i), today, small)
			}
		})
	}
	wg.Wait()
	requireCost(t, builtin, "", "gpt-5", today, small, 2250, price.SourceBuiltin)
}

func BenchmarkCost(b *testing.B) {
	builtin := table(b, "")
	b.ReportAllocs()
	for b.Loop() {
		builtin.Cost("openai", "gpt-5-2025-08-07", today, small)
	}
}

func BenchmarkNew(b *testing.B) {
	for b.Loop() {
		_, _ = price.New("", nil)
	}
}
