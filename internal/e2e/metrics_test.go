package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pmetric/pmetricotlp"
)

// samples is one scrape: values by series, as the text format writes them.
type samples map[string]float64

func (s *server) scrape() samples {
	s.t.Helper()
	status, text := request(http.MethodGet, "http://"+s.http+"/metrics", "")
	require.Equal(s.t, http.StatusOK, status, text)
	values := samples{}
	for line := range strings.Lines(text) {
		if at := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64)
			require.NoError(s.t, err)
			values[line[:at]] = value
		}
	}
	return values
}

// sum adds the series of a metric that have all the labels, written as key="value".
func (s samples) sum(name string, labels ...string) (total float64) {
	for series, value := range s {
		if strings.HasPrefix(series, name+"{") && !slices.ContainsFunc(labels, func(l string) bool { return !strings.Contains(series, l) }) {
			total += value
		}
	}
	return total
}

// neverFell checks the counters that come from the log against an earlier scrape.
func (s samples) neverFell(t *testing.T, earlier samples) {
	t.Helper()
	for series, value := range earlier {
		name, _, _ := strings.Cut(series, "{")
		ofProcess := slices.ContainsFunc([]string{"process_", "swarmkit_records_", "swarmkit_commit_", "swarmkit_requests_"}, func(p string) bool { return strings.HasPrefix(name, p) })
		if !ofProcess && slices.Contains([]string{"total", "sum", "count", "bucket"}, name[strings.LastIndexByte(name, '_')+1:]) {
			require.Contains(t, s, series)
			require.GreaterOrEqual(t, s[series], value, series)
		}
	}
}

// costTotals returns what `swarmkit cost` says, by the query that must give the same.
func (w *workspace) costTotals() map[[2]string]float64 {
	groups := w.json("cost", "--limit", "0")
	sum := func(field string) (n float64) {
		for _, line := range groups {
			n += line.Get(field).Float()
		}
		return n
	}
	const input, output = `gen_ai_token_type="input"`, `gen_ai_token_type="output"`
	return map[[2]string]float64{
		{"swarmkit_model_calls_total"}: sum("llm_calls"), {"swarmkit_stored_model_calls"}: sum("llm_calls"),
		{"swarmkit_cost_usd_total"}: sum("cost_usd"), {"swarmkit_stored_cost_usd"}: sum("cost_usd"),
		{"gen_ai_client_token_usage_sum", input}: sum("tokens_in"), {"swarmkit_stored_tokens", input}: sum("tokens_in"),
		{"gen_ai_client_token_usage_sum", output}: sum("tokens_out"), {"swarmkit_stored_tokens", output}: sum("tokens_out"),
		{"swarmkit_token_parts_total", `part="cache_read"`}: sum("tokens_cached"),
		{"swarmkit_token_parts_total", `part="reasoning"`}:  sum("tokens_reasoning"),
	}
}

func (s *server) requireTotalsOfCost() samples {
	s.t.Helper()
	got := s.scrape()
	for series, want := range s.w.costTotals() {
		require.InDelta(s.t, want, got.sum(series[0], series[1]), 1e-8, series)
	}
	return got
}

// governedRun has one of each thing that the governance metrics count.
func governedRun(s *script) string {
	skill := func(id string, more fields) string {
		more["skill_id"], more["skill_category"] = id, "decision"
		return s.event("skill_invoked", "skill:"+id, more)
	}
	tool := fields{"tool_name": "search", "tool_call_id": "c1"}
	return s.begin() + s.turn(1) +
		skill("judge", fields{"verdict": "fail"}) +
		skill("deploy", fields{"policy_decision": "deny"}) +
		s.event("policy_evaluated", "session:"+s.run, fields{"tool_name": "wire_money", "policy_decision": "deny"}) +
		s.event("safety.injection_signal", "session:"+s.run, nil) +
		s.event("tool.call.start", "tool:c1", tool) + s.event("tool.call.failed", "tool:c1", tool) + s.event("tool.call.end", "tool:c1", tool) +
		s.event("llm.call.start", "session:"+s.run, fields{"model": "gpt-4o-mini"}) +
		s.event("llm.stream.delta", "session:"+s.run, nil) + s.event("llm.stream.delta", "session:"+s.run, nil) +
		s.event("llm.call.failed", "session:"+s.run, fields{"error_code": "overloaded"}) +
		s.end("failed")
}

func waitingRun(s *script) string {
	return s.begin() + s.event("hitl_requested", "session:"+s.run, fields{"review_queue_id": "review-of-" + s.run, "summary": "ship it?"})
}

func TestMetricsCountEachThingOnce(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "stale_after: 1ms").serve()
	events := governedRun(newScript("a")) + waitingRun(newScript("b")) + newScript("c").begin() + newScript("d").whole(2)
	count := float64(strings.Count(events, "\n"))
	s.post(events)
	s.post(events)
	status, _ := request(http.MethodPost, "http://"+s.http+"/v1/events", "not json\n", "Content-Type", "application/x-ndjson")
	require.Equal(t, http.StatusBadRequest, status)

	var got samples
	eventually(t, "the second commit, and a stale run", func() bool {
		got = s.requireTotalsOfCost()
		return got.sum("swarmkit_records_duplicate_total") == count && got.sum("swarmkit_open_runs", `status="stale"`) == 1
	})
	for _, c := range []struct {
		want        float64
		name, label string
	}{
		{count, "swarmkit_records_accepted_total", ""},
		{1, "swarmkit_records_rejected_total", ""},
		{2, "swarmkit_commit_duration_seconds_count", ""},
		{1, "swarmkit_runs_total", `status="failed"`},
		{1, "swarmkit_runs_total", `status="completed"`},
		{0.09, "swarmkit_run_duration_seconds_sum", `agent="agent-of-d"`},
		{1, "swarmkit_open_runs", `status="waiting"`},
		{4, "swarmkit_model_calls_total", `gen_ai_request_model="gpt-4o-mini"`},
		{300, "gen_ai_client_token_usage_sum", `gen_ai_token_type="input"`},
		{1, "gen_ai_client_operation_duration_seconds_count", `error_type="failed"`},
		{0.01, "gen_ai_client_operation_time_to_first_chunk_seconds_sum", ""},
		{1, "swarmkit_uncosted_calls_total", `reason="no_usage"`},
		{1, "swarmkit_tool_calls_total", `status="failed"`},
		{1, "swarmkit_verdicts_total", `verdict="fail"`},
		{1, "swarmkit_policy_denials_total", `action="deploy"`},
		{1, "swarmkit_policy_denials_total", `action="wire_money"`},
		{1, "swarmkit_safety_signals_total", `signal="injection_signal"`},
		{1, "swarmkit_pending_reviews", `answerable="true"`},
	} {
		require.InDelta(t, c.want, got.sum(c.name, c.label), 1e-9, c.name+" "+c.label)
	}
	for _, what := range []string{"run_failed", "run_stale", "verdict_fail", "denial", "safety"} {
		require.Positive(t, got.sum("swarmkit_latest_timestamp_seconds", `what="`+what+`"`), what)
	}
	require.Positive(t, got.sum("swarmkit_oldest_review_age_seconds"))
	require.Positive(t, got.sum("swarmkit_state_size_bytes"))

	s.kill()
	s.restart()
	s.post(events)
	s.requireTotalsOfCost().neverFell(t, got)
}

func TestMetricsEqualCostInAnyOrderOfArrival(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "").serve()
	lines := slices.Collect(strings.Lines(governedRun(newScript("a")) + newScript("b").whole(6)))
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	var before samples
	for part := range slices.Chunk(lines, 8) {
		s.post(strings.Join(part, ""))
		now := s.scrape()
		now.neverFell(t, before)
		before = now
	}
	s.requireTotalsOfCost()
}

func TestMetricsCountAnAgentsOwnFigureOnlyUntilItsCallsCome(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "").serve()
	send := func(id, parent, operation, model string, tokens int) samples {
		status, answer := request(http.MethodPost, "http://"+s.otlpHTTP+"/v1/traces", fmt.Sprintf(`{"resourceSpans":[{"scopeSpans":[{"spans":[{
			"traceId":"0123456789abcdef0123456789abcdef","spanId":%q,"parentSpanId":%q,"name":%q,
			"startTimeUnixNano":"1790000000000000000","endTimeUnixNano":"1790000001000000000","attributes":[
			{"key":"gen_ai.operation.name","value":{"stringValue":%[3]q}},{"key":"gen_ai.request.model","value":{"stringValue":%q}},
			{"key":"gen_ai.usage.input_tokens","value":{"intValue":"%d"}}]}]}]}]}`, id, parent, operation, model, tokens), "Content-Type", "application/json")
		require.Equal(t, http.StatusOK, status, answer)
		return s.scrape()
	}
	first := send("0000000000000001", "", "invoke_agent", "gpt-4o-mini", 30)
	second := send("0000000000000002", "0000000000000001", "chat", "gpt-4o", 10)
	second.neverFell(t, first)
	s.stop()
	s.restart()
	send("0000000000000003", "0000000000000001", "chat", "gpt-4o", 20).neverFell(t, second)
	got := s.requireTotalsOfCost()
	require.EqualValues(t, 30, got.sum("gen_ai_client_token_usage_sum"))
	require.EqualValues(t, 2, got.sum("swarmkit_model_calls_total"))
	require.EqualValues(t, 1, got.sum("swarmkit_runs_total"))
}

func TestMetricsHaveBoundedLabels(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "metrics: {max_label_values: 3}").serve()
	series := func(from, to int) int {
		var events strings.Builder
		for i := from; i < to; i++ {
			events.WriteString(strings.ReplaceAll(newScript(fmt.Sprint("run-", i)).whole(1), "gpt-4o-mini", fmt.Sprintf(`model \"%d\"\n`, i)))
		}
		s.post(events.String())
		return len(s.requireTotalsOfCost())
	}
	series(0, 5)
	require.Equal(t, series(5, 10), series(10, 200))
	require.EqualValues(t, 197, s.scrape().sum("swarmkit_runs_total", `agent="other"`))
}

func TestMetricsGoOutByOTLP(t *testing.T) {
	t.Parallel()
	var runs atomic.Int64
	backEnd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent := pmetricotlp.NewExportRequest()
		if r.URL.Path != "/v1/metrics" || r.Header.Get("Authorization") != "a secret" || sent.UnmarshalProto(body) != nil {
			return
		}
		for _, scope := range sent.Metrics().ResourceMetrics().At(0).ScopeMetrics().All() {
			for _, m := range scope.Metrics().All() {
				if m.Name() == "swarmkit.runs" {
					runs.Store(int64(m.Sum().DataPoints().Len()))
				}
			}
		}
	}))
	defer backEnd.Close()
	w := newWorkspace(t, fmt.Sprintf(`
credentials: {key: {env: METRICS_KEY}}
metrics: {interval: 1s, otlp: {endpoint: %q, protocol: http, header_refs: {Authorization: key}}}`, backEnd.URL))
	w.env = []string{"METRICS_KEY=a secret"}
	s := w.serve()
	s.post(newScript("a").whole(1))
	eventually(t, "the run", func() bool { return runs.Load() == 1 })
	s.stop()
}

// corpusFiles lists the recordings of both kinds.
func corpusFiles(t *testing.T) (files []string) {
	for _, dir := range []string{"protocore", "genai"} {
		found, err := filepath.Glob(corpus(t, dir, "*.jsonl*"))
		require.NoError(t, err)
		files = append(files, found...)
	}
	return files
}

func TestMetricsEqualCostWhenTheCorpusComesBackwards(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(corpus(t, "genai", "*.jsonl"))
	require.NoError(t, err)
	s := newWorkspace(t, "").serve()
	var parts [3]string
	for _, file := range files {
		text, err := os.ReadFile(file)
		require.NoError(t, err)
		lines := slices.Collect(strings.Lines(string(text)))
		for i, line := range lines {
			parts[2-3*i/len(lines)] += line
		}
	}
	var before samples
	for _, part := range parts {
		require.Zero(t, s.w.try(part, "ingest", "-").status)
		now := s.scrape()
		now.neverFell(t, before)
		before = now
	}
	require.EqualValues(t, 4, s.requireTotalsOfCost().sum("gen_ai_client_operation_time_to_first_chunk_seconds_count"), "the Vercel AI SDK's streams")
}
