// Package workload makes seeded agent runs that look like recorded ones: the same events and
// payload keys, with fresh ids, numbers and text.
package workload

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// Span is a scope with its events.
type Span struct {
	Trace      [16]byte
	ID, Parent [8]byte
	Name       string
	Events     []event.Event
}

// Shape says what the runs are like. The zero value is the usual mix.
type Shape struct {
	// Turns, if set, is the number of turns in every run; -1 makes runs of just a start and an end.
	Turns int
	// PromptWords, if set, is the length of each prompt.
	PromptWords int
}

// Generator makes traces.
type Generator struct {
	Shape
	random *rand.Rand
	*writer
	// clock is in milliseconds, as the contract's times are.
	clock int64
	spans []*Span
}

// New returns a generator whose first run starts at a time.
func New(seed uint64, start time.Time) *Generator {
	random := rand.New(rand.NewPCG(seed, 0))
	return &Generator{random: random, writer: newWriter(random), clock: start.UnixMilli()}
}

var (
	agents = []string{"support", "billing", "researcher", "release", "planner", "reviewer", "shipping", "analyst"}
	models = []string{"gpt-4o-mini", "gpt-5", "claude-sonnet-4-6"}
	tools  = []string{"lookup_order", "search_docs", "read_file", "query_database", "send_message", "create_ticket"}
)

func (g *Generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

func (g *Generator) pick(from []string) string { return from[g.random.IntN(len(from))] }

func (g *Generator) uuid() (id uuid.UUID) {
	binary.BigEndian.PutUint64(id[:], g.random.Uint64())
	binary.BigEndian.PutUint64(id[8:], g.random.Uint64())
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

// Trace returns the spans of the next root run and its children. The first is the root run's.
func (g *Generator) Trace() []*Span {
	start := g.clock
	g.spans = nil
	g.run(event.Envelope{TraceID: g.uuid().String(), SessionID: g.uuid().String(), RunKind: semconv.RunKindLeader}, nil)
	g.clock = start + int64(g.between(1, 40)) // runs overlap
	return g.spans
}

// run is one run as it is being written.
type run struct {
	*Generator
	event.Envelope
	model string
	seq   int64
}

func (r *run) open(parent *Span, name string) *Span {
	span := &Span{Trace: event.OTelTraceID(r.TraceID), Name: name}
	binary.BigEndian.PutUint64(span.ID[:], r.random.Uint64()|1)
	if parent != nil {
		span.Parent = parent.ID
	}
	r.spans = append(r.spans, span)
	return span
}

func (r *run) emit(span *Span, name, component, format string, args ...any) {
	if r.seq++; r.random.IntN(5) < 2 {
		r.clock += int64(r.between(1, 9))
	}
	span.Events = append(span.Events, event.Event{
		ID: r.uuid(), Name: name, Time: r.clock * 1e6, Seq: r.seq, Envelope: r.Envelope,
		Payload: `{"node_id":null,"workflow_id":null,"source_component":"` + component + `",` + fmt.Sprintf(format, args...) + "}",
	})
}

// wait lets time pass, and returns it as a Python program would measure it.
func (r *run) wait(low, high int) string {
	ms := float64(r.between(low, high)) + r.random.Float64()
	r.clock += int64(ms)
	return strconv.FormatFloat(ms, 'f', -1, 64)
}

func (g *Generator) run(envelope event.Envelope, parent *Span) {
	r := &run{Generator: g, Envelope: envelope, model: g.pick(models)}
	r.RunID, r.AgentID, r.ExecutionMode, r.Phase = g.uuid().String(), g.pick(agents), semconv.ModeBypass, semconv.PhaseMainTurn
	r.RequestID, r.ScopeID = r.RunID, "session:"+r.RunID
	span, started := r.open(parent, "invoke_agent "+r.AgentID), g.clock
	r.emit(span, semconv.SessionStart, "orchestrator.run",
		`"iteration":null,"model":%q,"api_mode":"chat_completions","stream":true,"max_iterations":30,"max_tool_calls":10,"stream_reasoning_enabled":false`, r.model)
	turns := g.Turns
	if turns == 0 {
		turns = g.between(1, 4)
	}
	for n := 1; n <= turns; n++ {
		r.turn(span, n, n == turns)
	}
	status, reason := "completed", "end_turn"
	if g.random.IntN(25) == 0 {
		status, reason = "failed", "error"
	}
	r.ScopeID, r.Phase = "session:"+r.RunID, semconv.PhaseFinalization
	r.emit(span, semconv.SessionEnd, "orchestrator.run",
		`"iteration":null,"status":%q,"stop_reason":%q,"duration_ms":%d.%03d,"error_code":null,"error_message":null,"warnings":[]`,
		status, reason, g.clock-started, g.between(0, 999))
}

func (r *run) turn(parent *Span, n int, last bool) {
	scope, span := fmt.Sprintf("turn:%s:%d", r.RunID, n), r.open(parent, "turn "+strconv.Itoa(n))
	r.ScopeID, r.Phase = scope, semconv.PhaseMainTurn
	r.emit(span, semconv.LoopIterationStart, "orchestrator.loop",
		`"iteration":%d,"message_count":%d,"tool_calls_used":%d,"token_estimate_before":%d`, n, 2*n-1, n-1, r.between(40, 4000))
	r.Phase = semconv.PhaseToolUse
	r.modelCall(r.open(span, "chat "+r.model), n, last)
	tool := "[]"
	if !last {
		tool = fmt.Sprintf("[%q]", r.toolCall(span, n))
	}
	r.ScopeID, r.Phase = scope, semconv.PhaseMainTurn
	r.emit(span, semconv.LoopIterationEnd, "orchestrator.loop",
		`"iteration":%d,"tool_calls_in_iteration":%d,"tool_call_names":%s,"tool_failures":0,"token_estimate_after":%d`,
		n, strings.Count(tool, `"`)/2, tool, r.between(40, 4000))
}

func (r *run) modelCall(span *Span, n int, last bool) {
	const component, toolNames = "orchestrator.llm", `["lookup_order","search_docs","read_file"]`
	r.emit(span, semconv.LLMRequestPrepared, component,
		`"iteration":%d,"message_count":%d,"system_chars":%d,"input_preview":%q,"tool_count":3,"tool_names":%s`,
		n, 2*n-1, r.between(60, 900), r.prose(max(r.PromptWords, r.between(5, 30))), toolNames)
	r.emit(span, semconv.LLMCallStart, component,
		`"iteration":%d,"model":%q,"api_mode":"chat_completions","stream":true,"temperature":null,"max_tokens":null,"enable_thinking":null,`+
			`"emit_reasoning_in_stream":false,"thinking_profile":null,"thinking_run_policy":"auto","visible_tool_names":%s,`+
			`"visible_tool_count":3,"visible_tool_names_clipped":0,"llm_request_kwargs":{}`, n, r.model, toolNames)
	latency, deltas, calls := r.wait(60, 900), r.between(0, 4), 1
	if last {
		deltas, calls = r.between(5, 25), 0
	}
	var answer strings.Builder
	for i := 1; i <= deltas; i++ {
		text := " " + r.word()
		answer.WriteString(text)
		r.emit(span, semconv.LLMStreamDelta, "orchestrator.stream",
			`"iteration":%d,"delta_index":%d,"kind":"text","chars":%d,"text":%q,"provider_event_type":"chat.completions.delta"`, n, i, len(text), text)
	}
	input := r.between(60, 6000)
	r.emit(span, semconv.LLMOutputParsed, component, `"iteration":%d,"content_chars":%d,"tool_call_count":%d`, n, answer.Len(), calls)
	r.emit(span, semconv.LLMCallEnd, component,
		`"iteration":%d,"latency_ms":%s,"usage":{"input_tokens":%d,"output_tokens":%d,"cached_tokens":%d,"reasoning_tokens":0},`+
			`"assistant_content_chars":%d,"assistant_content_preview":%q,"assistant_tool_call_count":%d,"stream":true,"stream_delta_count":%d,`+
			`"stream_text_chars":%[6]d,"stream_reasoning_chars":0,"recovered_tool_calls_count":0,"finish_reason":"end_turn"`,
		n, latency, input, deltas+r.between(1, 30), input/32*r.between(0, 1)*16, answer.Len(), answer.String(), calls, deltas)
	r.emit(span, semconv.LLMStreamCompleted, component, `"iteration":%d,"delta_count":%d,"text_chars":%d,"reasoning_chars":0`, n, deltas, answer.Len())
}

func (r *run) toolCall(parent *Span, n int) (tool string) {
	const component = "tool_dispatch"
	tool, id := r.pick(tools), fmt.Sprintf("call_%016x", r.random.Uint64())
	span := r.open(parent, "execute_tool "+tool)
	r.ScopeID = "tool:" + id
	object := fmt.Sprintf(`{"id": "LK-%d", "query": %q}`, r.between(10000, 99999), r.prose(r.between(1, 6)))
	call := fmt.Sprintf(`"tool_call_id":%q,"tool_name":%q`, id, tool)
	dispatched := fmt.Sprintf(`"iteration":null,"correlation_id":%q,%s`, id, call)
	arguments := fmt.Sprintf(`"arguments":%s,"argument_keys":["id","query"],"arguments_json":%q`, strings.NewReplacer(`": `, `":`, `", `, `",`).Replace(object), object)
	r.emit(span, semconv.ToolCallDetected, "orchestrator.loop", `"iteration":%d,%s,"arguments_preview":%q,"tool_call_index":0,%s`, n, call, object, arguments)
	r.emit(span, semconv.ToolPreflightStart, component+".preflight", `%s,%s,"is_shell_tool":false,"is_skill_load_tool":false`, dispatched, arguments)
	r.emit(span, semconv.ToolPreflightEnd, component+".preflight", `%s,"decision":"allow","source":"policy","requires_confirmation":false`, dispatched)
	r.emit(span, semconv.ToolCallStart, component, `%s,%s,"preflight_decision":"allow","preflight_source":"policy","is_shell_tool":false,"is_skill_load_tool":false`, dispatched, arguments)
	r.emit(span, semconv.ToolDispatchSelected, component, `%s,"dispatch_path":"registry","retryable":false,"handler_name":"ToolRegistry",%s`, dispatched, arguments)
	r.emit(span, semconv.ToolExecutionStart, component, `%s,"dispatch_path":"registry",%s`, dispatched, arguments)
	if r.ParentAgentID == "" && r.Turns == 0 && r.random.IntN(8) == 0 {
		r.run(event.Envelope{TraceID: r.TraceID, SessionID: r.SessionID, ParentAgentID: r.AgentID, RunKind: semconv.RunKindSubagent}, span)
	}
	latency, result := r.wait(5, 300), r.prose(r.between(5, 30))
	r.emit(span, semconv.ToolExecutionEnd, component, `%s,"latency_ms":%s,"exit_code":null,"is_error":false,%s`, dispatched, latency, arguments)
	r.emit(span, semconv.ToolResultReady, component,
		`%s,"result_preview":%q,"artifact_summary":null,"artifact_path":null,"is_error":false,"prompt_injection_signal":false,%s`, dispatched, result, arguments)
	r.emit(span, semconv.ToolCallEnd, component,
		`%s,"latency_ms":%s,"is_error":false,"prompt_injection_signal":false,"result":{%s,"is_error":false,"prompt_injection_signal":false,`+
			`"latency_ms":%[2]s,"content_length":%[4]d,"content_preview":%q,"metadata":{}},%s`, dispatched, latency, call, len(result), result, arguments)
	r.emit(span, semconv.ToolResultAppended, "orchestrator.loop", `"iteration":%d,%s,"message_index":%d`, n, call, 2*n)
	return tool
}
