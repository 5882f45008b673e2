package foreign

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

type attrs = map[string]any

// sketch is a span in brief. Its id is its place in the list, from 1.
type sketch struct {
	name             string
	parent           byte
	start, end       int
	attrs            attrs
	library, failure string
	ok               bool
}

func op(name string, pairs ...any) attrs {
	a := attrs{}
	if name != "" {
		a["gen_ai.operation.name"] = name
	}
	for i := 0; i < len(pairs); i += 2 {
		a[pairs[i].(string)] = pairs[i+1]
	}
	return a
}

const (
	in    = "gen_ai.usage.input_tokens"
	out   = "gen_ai.usage.output_tokens"
	model = "gen_ai.request.model"
	agent = "gen_ai.agent.name"
	tool  = "gen_ai.tool.name"
	kind  = "openinference.span.kind"
)

func digests(t *testing.T, sketches ...sketch) (all []Digest) {
	for i, s := range sketches {
		traces, span := oneSpan(t, s.attrs)
		traces.ResourceSpans().At(0).ScopeSpans().At(0).Scope().SetName(s.library)
		span.SetName(s.name)
		span.SetSpanID(pcommon.SpanID{byte(i + 1)})
		span.SetParentSpanID(pcommon.SpanID{s.parent})
		span.SetStartTimestamp(pcommon.Timestamp(s.start))
		span.SetEndTimestamp(pcommon.Timestamp(s.end))
		if span.Status().SetMessage(s.failure); s.failure != "" {
			span.Status().SetCode(ptrace.StatusCodeError)
		} else if s.ok {
			span.Status().SetCode(ptrace.StatusCodeOk)
		}
		all = append(all, Read(&storeSpans(t, at(t, event.Minimal), traces)[0]))
	}
	return all
}

// account says in one line what a trace amounts to.
func account(t *Trace) string {
	if !t.Run {
		return "no run"
	}
	parts := []string{string(t.Status)}
	if t.Ending != nil {
		parts[0] += " at " + t.Ending.Name
	}
	for _, n := range t.Nodes {
		switch {
		case n.Call && n.Usage != nil:
			parts = append(parts, fmt.Sprintf("%s:%s %d/%d/%d", n.Agent, n.Model, n.Usage.Input, n.Usage.CacheRead, n.Usage.Output))
		case n.Call:
			parts = append(parts, fmt.Sprintf("%s:%s ?", n.Agent, n.Model))
		case n.ToolCall:
			parts = append(parts, n.Agent+" uses "+n.Tool)
		}
		if n.Call && n.CostUSD != nil {
			parts[len(parts)-1] += fmt.Sprintf(" $%v", *n.CostUSD)
		}
	}
	return strings.Join(parts, ", ")
}

func TestTraces(t *testing.T) {
	for name, c := range map[string]struct {
		want  string
		spans []sketch
	}{
		"an agent repeats its calls' usage": {"completed, a:m 10/0/0, a:m 20/0/0", []sketch{
			{attrs: op("invoke_agent", agent, "a", in, 30), start: 1, end: 9},
			{parent: 1, attrs: op("chat", model, "m", in, 10), start: 2, end: 3},
			{parent: 1, attrs: op("chat", model, "m", in, 20), start: 4, end: 5},
		}},
		"and the span between them is missing": {"completed, :m 30/0/0", []sketch{
			{attrs: op("invoke_agent", agent, "a", in, 30), start: 1, end: 9},
			{parent: 9, attrs: op("chat", model, "m", in, 30), start: 2, end: 3},
		}},
		"a hosted agent has only its own figure": {"completed, b:m 30/0/0", []sketch{
			{attrs: op("invoke_agent", agent, "a", in, 30), start: 1, end: 9},
			{parent: 1, attrs: op("invoke_agent", agent, "b", model, "m", in, 30), start: 2, end: 8},
		}},
		"a parent never comes": {"incomplete, :m 10/0/0", []sketch{{parent: 7, attrs: op("chat", model, "m", in, 10)}}},
		"parent ids form a loop": {"incomplete, :m 10/0/0, :m 5/0/0", []sketch{
			{parent: 2, start: 1}, {parent: 1, start: 2, attrs: op("chat", model, "m", in, 10)}, {parent: 3, start: 3, attrs: op("chat", model, "m", in, 5)},
		}},
		"a web request": {"no run", []sketch{{name: "GET /", attrs: attrs{"session.id": "s", "http.route": "/"}}}},
		"one instrumentation inside another": {"completed, :m 10/4/2 $0.5", []sketch{
			{attrs: op("", kind, "LLM", "llm.token_count.prompt", 10, "llm.token_count.completion", 2, "llm.token_count.prompt_details.cache_read", 4), start: 1, end: 9},
			{parent: 1, name: "POST", start: 2, end: 8},
			{parent: 2, name: "litellm_request", attrs: op("acompletion", model, "m", in, 10, out, 2, "gen_ai.cost.total_cost", 0.5), start: 3, end: 7},
		}},
		"two instrumentations side by side, of two equal calls": {"completed, :m 10/0/2, :m 10/0/2", []sketch{
			{start: 1, end: 20},
			{parent: 1, library: "langchain", attrs: op("", kind, "LLM", "llm.token_count.prompt", 10, "llm.token_count.completion", 2), start: 2, end: 10},
			{parent: 1, library: "langchain", attrs: op("", kind, "LLM", "llm.token_count.prompt", 10, "llm.token_count.completion", 2), start: 3, end: 10},
			{parent: 1, library: "openai", attrs: op("chat", model, "m", in, 10, out, 2), start: 4, end: 9},
			{parent: 1, library: "openai", attrs: op("chat", model, "m", in, 10, out, 2), start: 5, end: 9},
		}},
		"a client retries inside a framework's call": {"completed, :m ?, :m 10/0/0", []sketch{
			{attrs: op("chat", model, "m", in, 10), start: 1, end: 9},
			{parent: 1, attrs: op("chat", model, "m"), failure: "429", start: 2, end: 3},
			{parent: 1, attrs: op("chat", model, "m"), start: 4, end: 8},
		}},
		"an embedding inside a chat call": {"completed, :m 10/0/0, :e 3/0/0", []sketch{
			{attrs: op("chat", model, "m", in, 10), start: 1, end: 9},
			{parent: 1, attrs: op("", "ai.operationId", "ai.embed", "ai.model.id", "e", "ai.usage.tokens", 3), start: 2, end: 5},
			{parent: 2, attrs: op("", "ai.operationId", "ai.embed.doEmbed", "ai.model.id", "e", "ai.usage.tokens", 3), start: 3, end: 4},
		}},
		"Google ADK nests tools and sub-agents in a call": {"completed, a:g 100/60/25, a uses find, b:g 7/0/1", []sketch{
			{name: "invoke_agent a", attrs: op("invoke_agent"), start: 1, end: 20},
			{parent: 1, name: "call_llm", start: 2, end: 19, attrs: op("", "gen_ai.system", "gcp.vertex.agent", model, "g", in, 100, out, 5,
				"gcp.vertex.agent.llm_response", `{"usage_metadata":{"thoughts_token_count":20,"cached_content_token_count":60,"total_token_count":125}}`)},
			{parent: 2, attrs: op("generate_content", model, "g", in, 100, out, 5), start: 3, end: 4},
			{parent: 2, attrs: op("execute_tool", tool, "find"), start: 5, end: 6},
			{parent: 2, attrs: op("invoke_agent", agent, "b"), start: 7, end: 18},
			{parent: 5, name: "call_llm", attrs: op("", model, "g", in, 7, out, 1), start: 8, end: 9},
		}},
		"Pydantic AI": {"completed, a:m 10/8/1 $0.25, a uses find", []sketch{
			{name: "agent run", attrs: op("", "agent_name", "a", "model_name", "m", in, 10), start: 1, end: 9},
			{parent: 1, attrs: op("chat", model, "m", in, 10, out, 1, "gen_ai.usage.details.cache_read_tokens", 8, "operation.cost", 0.25), start: 2, end: 3},
			{parent: 1, name: "running tool", attrs: op("", tool, "find"), start: 4, end: 5},
		}},
		"OpenInference agents, as for CrewAI and OpenAI Agents": {"completed, Analyst:m 10/0/0, Triage uses find", []sketch{
			{name: "Crew.kickoff", attrs: op("", kind, "CHAIN", "llm.token_count.prompt", 10), start: 1, end: 9},
			{parent: 1, name: "Task._execute_core", attrs: op("", kind, "AGENT", "graph.node.id", "Analyst"), start: 2, end: 5},
			{parent: 2, attrs: op("", kind, "LLM", "llm.model_name", "m", "llm.token_count.prompt", 10), start: 3, end: 4},
			{parent: 1, name: "Triage", attrs: op("", kind, "AGENT"), start: 6, end: 8},
			{parent: 4, name: "find", attrs: op("", kind, "TOOL"), start: 7, end: 8},
		}},
		"a LangGraph subgraph inherits the outer agent's name": {"completed, inner:m 10/0/0", []sketch{
			{name: "outer", attrs: op("", kind, "CHAIN", "metadata", `{"lc_agent_name":"outer"}`), start: 1, end: 9},
			{parent: 1, name: "ask", attrs: op("", kind, "TOOL", "metadata", `{"lc_agent_name":"outer","langgraph_checkpoint_ns":"t"}`), start: 2, end: 8},
			{parent: 2, name: "inner", attrs: op("", kind, "CHAIN", "metadata", `{"lc_agent_name":"outer","langgraph_checkpoint_ns":"t"}`), start: 3, end: 7},
			{parent: 3, name: "agent", attrs: op("", kind, "AGENT", "metadata", `{"lc_agent_name":"outer","langgraph_checkpoint_ns":"t|u"}`), start: 4, end: 6},
			{parent: 4, attrs: op("chat", model, "m", in, 10), start: 5, end: 6},
		}},
		"spans that only announce or group others": {"completed, a:m 10/4/0, a uses find", []sketch{
			{attrs: op("", "logfire.msg_template", "Agent run: {name!r}", "name", "a"), start: 1, end: 9},
			{parent: 1, attrs: op("", model, "m", in, 10, "response", `{"usage":{"input_tokens_details":{"cached_tokens":4}}}`), start: 2, end: 3},
			{parent: 2, attrs: op("chat", model, "m", "logfire.span_type", "pending_span"), start: 2, end: 2},
			{parent: 1, name: "execute_tool (merged)", attrs: op("execute_tool", tool, "(merged tools)"), start: 4, end: 7},
			{parent: 4, attrs: op("execute_tool", tool, "find"), start: 5, end: 6},
		}},
		"a tool traced by its agent and by its server": {"completed, a uses find", []sketch{
			{attrs: op("invoke_agent", agent, "a"), start: 1, end: 9},
			{parent: 1, attrs: op("execute_tool", tool, "find"), start: 2, end: 8},
			{parent: 2, name: "tools/call find", attrs: op("", tool, "find"), failure: "no", start: 3, end: 7},
		}},
		"a root left unset over a failed last call": {"failed at last, :m ?", []sketch{
			{start: 1, end: 9}, {parent: 1, name: "last", attrs: op("chat", model, "m"), failure: "400", start: 2, end: 3},
		}},
		"a root marked OK over a failed last call": {"completed, :m ?", []sketch{
			{start: 1, end: 9, ok: true}, {parent: 1, attrs: op("chat", model, "m"), failure: "400", start: 2, end: 3},
		}},
		"a failure that was recovered from is not the cause": {"failed at root, a uses find, a:m ?", []sketch{
			{name: "root", attrs: op("invoke_agent", agent, "a"), failure: "too many turns", start: 1, end: 9},
			{parent: 1, attrs: op("execute_tool", tool, "find"), failure: "timeout", start: 2, end: 3},
			{parent: 1, attrs: op("chat", model, "m"), start: 4, end: 5},
		}},
		"a pause": {"partial at pay", []sketch{
			{attrs: op("invoke_agent"), failure: "langgraph.errors.GraphInterrupt: ()", start: 1, end: 9},
			{parent: 1, name: "pay", attrs: op("execute_tool"), failure: "[]\n\nGraphInterrupt: []", start: 2, end: 3},
		}},
		"a pause that is resumed in the same trace": {"completed, a uses pay", []sketch{
			{attrs: op("invoke_agent", agent, "a"), start: 1, end: 9},
			{parent: 1, name: "pay", attrs: op("execute_tool"), failure: "GraphInterrupt", start: 2, end: 3},
			{parent: 1, name: "pay", attrs: op("execute_tool"), start: 5, end: 6},
		}},
		"a stack that only quotes GraphInterrupt": {"failed at root", []sketch{
			{name: "root", attrs: op("invoke_agent"), failure: "boom\n    except GraphInterrupt:", start: 1, end: 9},
		}},
		"a cancelled agent": {"cancelled at root", []sketch{{name: "root", attrs: op("invoke_agent"), failure: "CancelledError: "}}},
	} {
		t.Run(name, func(t *testing.T) {
			all, random := digests(t, c.spans...), rand.New(rand.NewPCG(1, 2))
			for range 10 {
				require.Equal(t, c.want, account(Resolve(all)))
				random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
			}
		})
	}
}

func TestUsage(t *testing.T) {
	const read, total = "gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.total_tokens"
	for name, c := range map[string]struct {
		attrs attrs
		want  *semconv.Usage
	}{
		"absent":                 {op("chat"), nil},
		"zeros":                  {op("chat", in, 0, out, 0), nil},
		"not numbers":            {op("chat", in, math.NaN(), out, math.Inf(1), read, "NaN"), nil},
		"absurd":                 {op("chat", in, int64(math.MaxInt64), out, -1), nil},
		"one number, two keys":   {op("chat", in, 10, "gen_ai.usage.prompt_tokens", 10), &semconv.Usage{Input: 10}},
		"cache within":           {op("chat", in, 100, read, 80, total, 100), &semconv.Usage{Input: 100, CacheRead: 80}},
		"cache beside":           {op("chat", in, 5, read, 1000), &semconv.Usage{Input: 1005, CacheRead: 1000}},
		"cache beside, by total": {op("chat", in, 100, read, 80, out, 1, total, 181), &semconv.Usage{Input: 180, CacheRead: 80, Output: 1}},
		"cache_creation":         {op("chat", in, 9, "gen_ai.usage.cache_creation.input_tokens", 4), &semconv.Usage{Input: 9, CacheWrite: 4}},
		"cache_write":            {op("chat", in, 9, "gen_ai.usage.cache_write.input_tokens", 4), &semconv.Usage{Input: 9, CacheWrite: 4}},
		"Semantic Kernel": {
			op("chat.completions", "gen_ai.response.prompt_tokens", 9, "gen_ai.response.completion_tokens", 2), &semconv.Usage{Input: 9, Output: 2},
		},
		"Vercel AI 5 on Anthropic": {
			op("", "gen_ai.system", "anthropic.messages", in, 100, "ai.usage.cachedInputTokens", 80,
				"ai.response.providerMetadata", `{"anthropic":{"cacheCreationInputTokens":7}}`),
			&semconv.Usage{Input: 187, CacheRead: 80, CacheWrite: 7},
		},
		"Vercel AI 6 on Anthropic": {
			op("", "gen_ai.system", "anthropic.messages", in, 100, "ai.usage.cachedInputTokens", 80, "ai.usage.inputTokenDetails.cacheReadTokens", 80),
			&semconv.Usage{Input: 100, CacheRead: 80},
		},
	} {
		require.Equal(t, c.want, digests(t, sketch{attrs: c.attrs})[0].Usage, name)
	}
}

func BenchmarkResolve(b *testing.B) {
	for shape, parent := range map[string]func(int) int{"wide": func(i int) int { return min(i, 1) }, "deep": func(i int) int { return i }} {
		all := make([]Digest, 100_000)
		for i := range all {
			all[i] = Digest{Kind: []Kind{Step, Model, Tool}[i%3], Start: int64(i + 1), End: int64(i + 2), Status: semconv.StatusCompleted}
			binary.BigEndian.PutUint64(all[i].ID[:], uint64(i+1))
			binary.BigEndian.PutUint64(all[i].Parent[:], uint64(parent(i)))
		}
		b.Run(shape, func(b *testing.B) {
			for b.Loop() {
				Resolve(all)
			}
		})
	}
}
