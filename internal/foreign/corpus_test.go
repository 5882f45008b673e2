package foreign

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

type tally struct {
	Calls                            int64 `json:"llm_calls"`
	Input, Output, Cached, Reasoning int64
}

func (t tally) with(n *Node) tally {
	if t.Calls++; n.Usage == nil {
		return t
	}
	u := n.Usage
	return tally{t.Calls, t.Input + u.Input, t.Output + u.Output, t.Cached + u.CacheRead, t.Reasoning + u.Reasoning}
}

type toolUse struct{ Name, Agent, Outcome string }

type delegation struct{ From, To string }

type recording struct {
	Dialect string
	Spans   int `json:"span_count"`
	Logs    int `json:"log_record_count"`
	Truth   struct {
		Calls       int64 `json:"llm_calls"`
		Tokens      tally
		ByModel     map[string]tally `json:"by_model"`
		ByAgent     map[string]tally `json:"by_agent"`
		Tools       []toolUse        `json:"tool_calls"`
		Delegations []delegation
		Status      string `json:"final_status"`
		Error       string `json:"final_error"`
	}
	Telemetry struct {
		Tokens     tally
		Tools      int   `json:"tool_spans"`
		Attributes int64 `json:"dropped_attributes"`
		Events     int64 `json:"dropped_events"`
	} `json:"in_telemetry"`
	Gaps, Planted []string
}

func (r *recording) lacks(gap string) bool { return slices.Contains(r.Gaps, gap) }

// possible takes from a true tally what the recording does not carry.
func (r *recording) possible(t tally) tally {
	if r.lacks("input_tokens_differ") {
		t.Input, t.Output = r.Telemetry.Tokens.Input, r.Telemetry.Tokens.Output
	}
	if r.lacks("cached_tokens_absent") {
		t.Cached = 0
	}
	if r.lacks("reasoning_tokens_absent") {
		t.Reasoning = 0
	}
	return t
}

func corpus(t testing.TB) (dir string, files map[string]*recording) {
	if dir = os.Getenv("SWARMKIT_CORPUS"); dir == "" {
		t.Skip("SWARMKIT_CORPUS is not set")
	}
	dir = filepath.Join(dir, "genai")
	raw, err := os.ReadFile(filepath.Join(dir, "expected.json"))
	require.NoError(t, err)
	var expected struct{ Files map[string]*recording }
	require.NoError(t, json.Unmarshal(raw, &expected))
	require.NotEmpty(t, expected.Files)
	return dir, expected.Files
}

func readOTLP(t testing.TB, path string) (ptrace.Traces, plog.Logs) {
	raw, err := os.ReadFile(path)
	require.NoError(t, err)
	traces, logs := ptrace.NewTraces(), plog.NewLogs()
	for line := range bytes.Lines(raw) {
		someTraces, err := (&ptrace.JSONUnmarshaler{}).UnmarshalTraces(line)
		require.NoError(t, err)
		someTraces.ResourceSpans().MoveAndAppendTo(traces.ResourceSpans())
		someLogs, err := (&plog.JSONUnmarshaler{}).UnmarshalLogs(line)
		require.NoError(t, err)
		someLogs.ResourceLogs().MoveAndAppendTo(logs.ResourceLogs())
	}
	return traces, logs
}

func TestCorpus(t *testing.T) {
	dir, files := corpus(t)
	for name, want := range files {
		traces, logs := readOTLP(t, filepath.Join(dir, name))
		for _, level := range []event.Level{event.Minimal, event.Standard, event.Detailed} {
			t.Run(name+"/"+string(level), func(t *testing.T) {
				spans, logged := storeSpans(t, at(t, level), traces), storeLogs(t, at(t, level), logs)
				require.Len(t, spans, want.Spans)
				require.Len(t, logged, want.Logs)
				for _, r := range slices.Concat(spans, logged) {
					for _, planted := range want.Planted {
						require.NotContains(t, r.Name+r.Payload+r.Resource, planted)
					}
					if level == event.Minimal {
						require.NotContains(t, r.Payload, "arrived broken", "the prompt")
						require.NotContains(t, r.Payload, "You act as", "the instructions")
						require.NotContains(t, r.Payload, "on its way", "the answer")
					}
				}
				rand.New(rand.NewPCG(1, uint64(len(level)))).Shuffle(len(spans), func(i, j int) { spans[i], spans[j] = spans[j], spans[i] })
				want.check(t, spans)
			})
		}
	}
}

func (r *recording) check(t *testing.T, spans []audit.Record) {
	byTrace := map[string][]Digest{}
	for _, span := range spans {
		byTrace[span.RunID] = append(byTrace[span.RunID], Read(&span))
	}
	var total tally
	var tools []toolUse
	var delegations []delegation
	var dropped int64
	var last *Trace
	byModel, byAgent := map[string]tally{}, map[string]tally{}
	for _, digests := range byTrace {
		trace := Resolve(digests)
		require.True(t, trace.Run)
		if last == nil || last.Status == semconv.StatusPartial {
			last = trace
		}
		for _, n := range trace.Nodes {
			switch dropped += n.Dropped; {
			case n.Call && n.Status == semconv.StatusCompleted:
				total, byModel[n.Model], byAgent[n.Agent] = total.with(n), byModel[n.Model].with(n), byAgent[n.Agent].with(n)
			case n.ToolCall:
				tools = append(tools, toolUse{n.Tool, n.Agent, map[bool]string{true: "error", false: "ok"}[n.Status.IsError()]})
			case n.Delegation:
				delegations = append(delegations, delegation{n.Up.Agent, n.Children[0].Agent})
			}
		}
	}
	r.Truth.Tokens.Calls = r.Truth.Calls
	require.Equal(t, r.possible(r.Truth.Tokens), total)
	require.Equal(t, r.Telemetry.Attributes+r.Telemetry.Events, dropped)
	for model, want := range r.Truth.ByModel {
		require.Equal(t, r.possible(want), byModel[model], model)
	}
	nameless := r.Dialect == "otel-openai" || r.lacks("root_missing") && (r.Dialect == "strands" || r.Dialect == "vercel-ai7")
	if !nameless {
		for agent, want := range r.Truth.ByAgent {
			require.Equal(t, r.possible(want), byAgent[agent], agent)
		}
		require.ElementsMatch(t, r.Truth.Delegations, delegations)
	}
	if r.lacks("tool_spans_missing") {
		require.Len(t, tools, r.Telemetry.Tools)
	} else {
		require.ElementsMatch(t, r.Truth.Tools, tools)
	}
	switch {
	case r.lacks("root_missing"):
		require.Equal(t, semconv.StatusIncomplete, last.Status)
	case r.Truth.Status == "error":
		require.Equal(t, semconv.StatusFailed, last.Status)
		require.Equal(t, Model, last.Ending.Kind)
		require.Regexp(t, `^(400 )?`+r.Truth.Error+`$`, last.Ending.Error)
	default:
		require.Equal(t, semconv.StatusCompleted, last.Status)
	}
}

func BenchmarkCorpus(b *testing.B) {
	dir, files := corpus(b)
	all := ptrace.NewTraces()
	for name := range files {
		traces, _ := readOTLP(b, filepath.Join(dir, name))
		traces.ResourceSpans().MoveAndAppendTo(all.ResourceSpans())
	}
	redactor := at(b, event.Standard)
	records := storeSpans(b, redactor, all)
	for name, run := range map[string]func(){
		"store": func() { storeSpans(b, redactor, all) },
		"read": func() {
			for i := range records {
				Read(&records[i])
			}
		},
		"restore": func() { restore(records) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/span")
		})
	}
}
