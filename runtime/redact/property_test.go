package redact

import (
	"encoding/json"
	"encoding/json/jsontext"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

var configs = []Config{
	{}, {Level: event.Minimal}, {Level: event.Detailed},
	{Patterns: []Pattern{{"order", `ORD-\d+`}}, Tools: map[string]Policy{"crm": {Redact: []string{"/name", "/a/*/b"}}}},
}

// generator builds payloads with secrets at every depth and offset.
type generator struct {
	*rand.Rand
	secrets []string
}

func (g *generator) text() string {
	filler := strings.Repeat([]string{"plain ", "яблоко ", "a\"b\\ ", "ORD-7 "}[g.IntN(4)], g.IntN(50))
	before, secret, after := split(planted[g.IntN(len(planted))])
	g.secrets = append(g.secrets, secret)
	return filler + "\n" + before + secret + after + "\n" + filler
}

func (g *generator) value(depth int) any {
	switch kind := g.IntN(7); {
	case depth == 0 || kind == 0:
		return g.text()
	case kind == 1:
		return toJSON(g.value(depth - 1))
	case kind == 2:
		return []any{g.IntN(100), g.value(depth - 1), g.value(depth - 1)}
	case kind == 3:
		return []any{map[string]any{"role": "user", "content": g.value(depth - 1)}, map[string]any{"role": "tool", "parts": []any{g.value(depth - 1)}}}
	}
	object := map[string]any{}
	for range g.IntN(4) {
		object[[]string{"a", "b", "name", "content", "metadata", "credentials"}[g.IntN(6)]] = g.value(depth - 1)
	}
	return object
}

func TestRandomPayloads(t *testing.T) {
	for seed := range uint64(600) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 1))}
		payload := toJSON(map[string]any{"tool_name": "crm", "arguments": g.value(3), "result": g.value(3), "error_message": g.value(1)})
		got := apply(t, newRedactor(t, configs[seed%4]), semconv.ToolCallEnd, payload, nil)
		require.True(t, jsontext.Value(got).IsValid(), got)
		for _, secret := range g.secrets {
			require.NotContains(t, got, secret, "seed %d", seed)
		}
	}
}

func TestEveryLengthAroundTheCut(t *testing.T) {
	r := newRedactor(t, Config{})
	for n := range 2 * summaryBytes {
		pad := strings.Repeat(".", n)
		for _, value := range []any{
			[]any{pad}, []any{pad, 1}, []any{1, pad, pad}, map[string]any{pad: pad}, toJSON([]any{pad}), make([]int, n), pad + toJSON(`{"password": "x y"}`),
			[]any{map[string]any{"role": pad}}, []any{map[string]any{"role": "user"}, pad}, map[string]any{"credentials": map[string]any{"a": pad}},
		} {
			got := apply(t, r, semconv.ToolCallStart, toJSON(map[string]any{"arguments": value}), nil)
			require.True(t, jsontext.Value(got).IsValid(), got)
		}
	}
}

func FuzzEvent(f *testing.F) {
	var redactors []*Redactor
	for _, config := range configs {
		redactors = append(redactors, newRedactor(f, config))
	}
	for i, example := range planted {
		before, secret, after := split(example)
		f.Add(before+secret+after, uint8(i))
		f.Add(`{"name":[NaN,`+toJSON(before+secret+after)+`]}`, uint8(i))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		r := redactors[choice%4]
		masked := r.Text(text)
		require.Equal(t, masked, r.Text(masked))
		padded := toJSON(strings.Repeat(" ", int(choice)) + text)
		for _, payload := range []string{text, `{"arguments":` + text + `,"result":` + padded + `}`, `{"inputs":{"a":[` + padded + `]},"outputs":[` + padded + "," + text + `]}`, `{"inputs":[{"role":1},{"parts":[` + padded + `]}]}`} {
			e := event.Event{Name: semconv.ToolCallEnd, Payload: payload}
			if err := r.Event(&e, nil); err != nil {
				require.False(t, json.Valid([]byte(payload)) && payload[0] == '{' && strings.Count(payload, "[")+strings.Count(payload, "{") < event.MaxDepth, err)
				continue
			}
			require.True(t, jsontext.Value(e.Payload).IsValid(jsontext.AllowDuplicateNames(true)), e.Payload)
			require.Equal(t, e.Payload, apply(t, r, e.Name, e.Payload, nil))
		}
	})
}

const typical = `{"iteration":2,"node_id":null,"workflow_id":null,"correlation_id":"call_7f3a91c2d04b","source_component":"tool_dispatch",` +
	`"tool_call_id":"call_7f3a91c2d04b","tool_name":"search","arguments":{"query":"Why is the checkout slow?","limit":5},"argument_keys":["limit","query"],"latency_ms":90.8972}`

func TestACleanPayloadIsNotCopied(t *testing.T) {
	r := newRedactor(t, Config{})
	e := event.Event{Name: semconv.ToolCallStart, Payload: typical}
	// The race detector makes pools drop a quarter of their items; the average still rounds to 0.
	require.Zero(t, testing.AllocsPerRun(200, func() { _ = r.Event(&e, nil) }))
}

func BenchmarkPayload(b *testing.B) {
	r := newRedactor(b, Config{})
	for name, e := range map[string]event.Event{
		"typical": {Name: semconv.ToolCallStart, Payload: typical},
		"delta":   {Name: semconv.LLMStreamDelta, Payload: `{"iteration":1,"source_component":"orchestrator.stream","delta_index":7,"kind":"text","chars":4,"text":" the"}`},
		"secret":  {Name: semconv.ToolCallStart, Payload: strings.Replace(typical, "checkout", "ann@example.com", 1)},
		"summary": {Name: semconv.ToolCallStart, Payload: strings.Replace(typical, "checkout", strings.Repeat(`checkout\n`, 200), 1)},
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(e.Payload)))
			b.ReportAllocs()
			for b.Loop() {
				fresh := e
				_ = r.Payload(&fresh, nil)
			}
		})
	}
}

// BenchmarkLargeText repeats what makes each rule look ahead, to show that time stays linear.
func BenchmarkLargeText(b *testing.B) {
	r := newRedactor(b, Config{})
	for _, unit := range []string{
		"Plain words, in a sentence. ", "sk-", "token ", "token=(", "password=a(", "a@", "@a.", "a://", "a://b:", "a://b:c/", "+1 ", "4111 ", `\`, "%25", "eyJ-", " -p ", "BEGIN ", "a@b.co ", "key:'", "-key",
	} {
		text := strings.Repeat(unit, (event.MaxBytes-100)/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				r.Text(text)
			}
		})
	}
}
