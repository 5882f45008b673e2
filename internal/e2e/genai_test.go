package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/confmap/provider/yamlprovider"
	"go.opentelemetry.io/collector/exporter/otlpexporter"
	"go.opentelemetry.io/collector/otelcol"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/service/telemetry/otelconftelemetry"
)

// genai returns the recordings of other frameworks.
func genai(t *testing.T) (recordings []recording) {
	answers, err := os.ReadFile(corpus(t, "genai", "expected.json"))
	require.NoError(t, err)
	gjson.GetBytes(answers, "files").ForEach(func(name, expected gjson.Result) bool {
		path := corpus(t, "genai", name.Str)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		recordings = append(recordings, recording{path, string(text), expected})
		return true
	})
	require.NotEmpty(t, recordings)
	return recordings
}

func (r recording) lacks(gap string) bool { return r.expected.Get(`gaps.#(=="` + gap + `")`).Exists() }

func (r recording) requireNothingPlanted(t *testing.T, text string) {
	t.Helper()
	for _, planted := range r.expected.Get("planted").Array() {
		require.False(t, strings.Contains(text, planted.Str), "%s holds %s", r.path, planted.Str)
	}
}

// postOTLP sends lines of OTLP JSON, one request each.
func postOTLP(t *testing.T, address string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		signal := "traces"
		if gjson.Get(line, "resourceLogs").Exists() {
			signal = "logs"
		}
		status, answer := request(http.MethodPost, "http://"+address+"/v1/"+signal, line, "Content-Type", "application/json")
		require.Equal(t, http.StatusOK, status, answer)
	}
}

// counts is calls, and tokens in, out, cached and reasoning.
type counts [5]int64

func (c counts) plus(line gjson.Result) counts {
	for i, field := range []string{"llm_calls", "tokens_in", "tokens_out", "tokens_cached", "tokens_reasoning"} {
		c[i] += line.Get(field).Int()
	}
	return c
}

// possible returns true counts, less what the recording does not carry.
func (r recording) possible(calls, tokens gjson.Result) counts {
	if r.lacks("input_tokens_differ") {
		tokens = r.expected.Get("in_telemetry.tokens")
	}
	c := counts{calls.Int(), tokens.Get("input").Int(), tokens.Get("output").Int(), tokens.Get("cached").Int(), tokens.Get("reasoning").Int()}
	if r.lacks("cached_tokens_absent") {
		c[3] = 0
	}
	if r.lacks("reasoning_tokens_absent") {
		c[4] = 0
	}
	return c
}

func (r recording) namesAgents() bool {
	dialect := r.expected.Get("dialect").Str
	return dialect != "otel-openai" && (!r.lacks("root_missing") || dialect == "vercel-ai6" || dialect == "openllmetry")
}

// requireGenAIAnswers compares a workspace that has had all the recordings with their answers.
func requireGenAIAnswers(t *testing.T, w *workspace, recordings []recording) {
	runs, log, traces := w.runs(), w.run("events"), 0
	byModel, byAgent := map[string]counts{}, map[string]counts{}
	for _, r := range recordings {
		where, truth := filepath.Base(r.path), r.expected.Get("truth")
		r.requireNothingPlanted(t, log)
		var total counts
		var tools, records, dropped int64
		var last gjson.Result
		for _, id := range r.expected.Get("trace_ids").Array() {
			run := runs[id.Str]
			require.True(t, run.Exists(), where)
			traces, total = traces+1, total.plus(run)
			tools, records, dropped = tools+run.Get("tool_calls").Int(), records+run.Get("events").Int(), dropped+run.Get("dropped_items").Int()
			if run.Get("started_at").Str > last.Get("started_at").Str {
				last = run
			}
			require.Positive(t, run.Get("cost_usd").Float(), where)
			require.Equal(t, r.lacks("llm_call_without_usage"), run.Get("calls_without_usage").Int() > 0, where)
			require.Empty(t, run.Get("waiting_on").Str, where)
		}
		require.Equal(t, r.possible(truth.Get("llm_calls"), truth.Get("tokens")), total, where)
		require.Equal(t, r.expected.Get("span_count").Int()+r.expected.Get("log_record_count").Int(), records, where)
		require.Equal(t, r.expected.Get("in_telemetry.dropped_attributes").Int()+r.expected.Get("in_telemetry.dropped_events").Int(), dropped, where)
		if r.lacks("tool_spans_missing") {
			require.Equal(t, r.expected.Get("in_telemetry.tool_spans").Int(), tools, where)
		} else {
			require.Equal(t, truth.Get("tool_calls.#").Int(), tools, where)
		}
		status := map[string]string{"ok": "completed", "error": "failed"}[truth.Get("final_status").Str]
		if r.lacks("root_missing") {
			status = "incomplete"
		} else {
			require.Contains(t, last.Get("error_message").Str, truth.Get("final_error").Str, where)
		}
		require.Equal(t, status, last.Get("status").Str, where)

		add := func(into map[string]counts, key string, part gjson.Result) {
			sum := into[key]
			for i, n := range r.possible(part.Get("llm_calls"), part) {
				sum[i] += n
			}
			into[key] = sum
		}
		for model, part := range truth.Get("by_model").Map() {
			add(byModel, model, part)
		}
		for agent, part := range truth.Get("by_agent").Map() {
			if !r.namesAgents() {
				agent = ""
			}
			add(byAgent, agent, part)
		}
	}
	require.Len(t, runs, traces)
	require.Equal(t, byModel, w.costCounts("model", "model"))
	require.Equal(t, byAgent, w.costCounts("agent", "agent_id"))
}

func (w *workspace) costCounts(by, field string) map[string]counts {
	groups := map[string]counts{}
	for _, line := range w.json("cost", "--by", by) {
		groups[line.Get(field).Str] = counts{}.plus(line)
	}
	return groups
}

func TestGenAICorpusByIngest(t *testing.T) {
	t.Parallel()
	recordings, w := genai(t), newWorkspace(t, "")
	w.ingest(recordings)
	requireGenAIAnswers(t, w, recordings)

	before := w.run("status", "--all", "--limit", "0")
	for _, again := range w.ingest(recordings) {
		require.Zero(t, again.Get("stored").Int())
	}
	require.NoError(t, os.Remove(filepath.Join(w.dir, ".swarmkit", "index.duckdb")))
	require.Equal(t, before, w.run("status", "--all", "--limit", "0"))
}

func TestGenAICorpusBackwardsWithACrashAtDetailed(t *testing.T) {
	t.Parallel()
	recordings, w := genai(t), newWorkspace(t, "audit: {level: detailed}")
	s := w.serve()
	for half := range 2 {
		for _, r := range recordings {
			lines := slices.Collect(strings.Lines(r.text))
			slices.Reverse(lines)
			postOTLP(t, s.otlpHTTP, lines[half*len(lines)/2:(half+1)*len(lines)/2]...)
		}
		w.run("status")
		s.kill()
		s.restart()
	}
	requireGenAIAnswers(t, w, recordings)
}

// stockCollector runs a collector of stock parts that batches on its way to a server. It returns its
// OTLP/HTTP address, and a function that sends what it holds and ends it.
func stockCollector(t *testing.T, to *server) (address string, drain func()) {
	address = freeAddress(t)
	collector, err := otelcol.NewCollector(otelcol.CollectorSettings{
		BuildInfo: component.NewDefaultBuildInfo(), DisableGracefulShutdown: true, SkipSettingGRPCLogger: true,
		Factories: func() (f otelcol.Factories, err error) {
			f.Telemetry = otelconftelemetry.NewFactory()
			f.Receivers, _ = otelcol.MakeFactoryMap(otlpreceiver.NewFactory()) // one factory cannot clash
			f.Processors, _ = otelcol.MakeFactoryMap(batchprocessor.NewFactory())
			f.Exporters, err = otelcol.MakeFactoryMap(otlpexporter.NewFactory())
			return f, err
		},
		ConfigProviderSettings: otelcol.ConfigProviderSettings{ResolverSettings: confmap.ResolverSettings{
			ProviderFactories: []confmap.ProviderFactory{yamlprovider.NewFactory()},
			URIs: []string{fmt.Sprintf(`yaml:
receivers: {otlp: {protocols: {http: {endpoint: %q}}}}
processors: {batch: {send_batch_size: 7, send_batch_max_size: 7}}
exporters: {otlp_grpc/swarmkit: {endpoint: %q, tls: {insecure: true}}}
service:
  telemetry: {metrics: {level: none}, logs: {level: error}}
  pipelines:
    traces: {receivers: [otlp], processors: [batch], exporters: [otlp_grpc/swarmkit]}
    logs: {receivers: [otlp], processors: [batch], exporters: [otlp_grpc/swarmkit]}
`, address, to.otlpGRPC)},
		}},
	})
	require.NoError(t, err)
	ended := make(chan error, 1)
	go func() { ended <- collector.Run(t.Context()) }()
	eventually(t, "the collector", func() bool {
		if len(ended) > 0 {
			require.NoError(t, <-ended)
		}
		return collector.GetState() == otelcol.StateRunning
	})
	return address, func() {
		collector.Shutdown()
		require.NoError(t, <-ended)
	}
}

func TestGenAICorpusThroughAStockCollectorAtMinimal(t *testing.T) {
	t.Parallel()
	recordings, w := genai(t), newWorkspace(t, "audit: {level: minimal}")
	address, drain := stockCollector(t, w.serve())
	for _, r := range recordings {
		postOTLP(t, address, slices.Collect(strings.Lines(r.text))...)
	}
	drain()
	requireGenAIAnswers(t, w, recordings)

	copied := newWorkspace(t, "")
	printed := copied.write("printed.jsonl", w.run("events"))
	require.Zero(t, w.json("ingest", printed)[0].Get("stored").Int(), "the log knows its own output")
	copied.run("ingest", printed)
	requireGenAIAnswers(t, copied, recordings)
}

func TestGenAICorpusIntoJaeger(t *testing.T) {
	t.Parallel()
	recordings, j, w := genai(t), newJaeger(t).start(), newWorkspace(t, "audit: {level: detailed}")
	s := w.serve("--forward", j.url())
	w.ingest(recordings)
	s.stop()
	s.restart()
	w.ingest(recordings)
	for _, r := range recordings {
		var sent, got []string
		for _, line := range jsonLines(t, r.text) {
			for _, span := range line.Get("resourceSpans.#.scopeSpans.#.spans|@flatten:{\"deep\":true}").Array() {
				sent = append(sent, span.Get("spanId").Str+" "+span.Get("name").Str+" under "+span.Get("parentSpanId").Str)
			}
		}
		require.Len(t, sent, int(r.expected.Get("span_count").Int()))
		eventually(t, r.path+" in Jaeger", func() bool {
			got = nil
			for _, id := range r.expected.Get("trace_ids").Array() {
				for _, span := range j.spans(id.Str) {
					r.requireNothingPlanted(t, span.Raw)
					got = append(got, span.Get("spanID").Str+" "+span.Get("operationName").Str+" under "+parentOf(span))
				}
			}
			return len(got) >= len(sent)
		})
		require.ElementsMatch(t, sent, got, r.path)
	}
}
