package scope_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/foreign"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// mixedTrace builds one trace of our events and other libraries' spans.
type mixedTrace struct {
	t       *testing.T
	records []audit.Record
}

func (m *mixedTrace) ours(name string, time int64, span, parent byte, payload string) {
	m.records = append(m.records, audit.Record{Name: name, Time: time, Seq: time, Payload: payload, Envelope: &audit.Envelope{
		RunID: "ours", AgentID: "lead", Kind: audit.KindEvent, Origin: audit.OriginTelemetry,
		OTelTrace: [16]byte{1}, Span: [8]byte{span}, ParentSpan: [8]byte{parent},
	}})
}

// run records our run from 10 to 90 as span 1, with a model call from 20 to 30 as span 2.
func (m *mixedTrace) run(parent byte, wired bool, usage string) {
	run, call := byte(1), byte(2)
	if !wired {
		run, call = 0, 0
	}
	m.ours(semconv.RunStarted, 10, run, parent, `{}`)
	m.ours(semconv.LLMCallStart, 20, call, run, `{"model":"gpt-5"}`)
	m.ours(semconv.LLMCallEnd, 30, call, run, `{"usage":`+usage+`}`)
	m.ours(semconv.RunEnded, 90, run, parent, `{"status":"completed"}`)
}

func (m *mixedTrace) theirs(id, parent byte, start, end uint64, attributes map[string]any) {
	redactor, err := redact.New(redact.Config{})
	require.NoError(m.t, err)
	span := ptrace.NewSpan()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{id})
	span.SetParentSpanID(pcommon.SpanID{parent})
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))
	require.NoError(m.t, span.Attributes().FromRaw(attributes))
	r, err := foreign.NewSource(redactor, audit.OriginTelemetry, pcommon.NewResource(), "", pcommon.NewInstrumentationScope(), "").Span(span)
	require.NoError(m.t, err)
	m.records = append(m.records, r)
}

func foreignChat(input, cached int) map[string]any {
	return map[string]any{
		"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5",
		"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": 1, "gen_ai.usage.cache_read.input_tokens": cached,
	}
}

func TestForeignSpansAmongOurs(t *testing.T) {
	const hundred = `{"input_tokens":100,"output_tokens":1}`
	helper := map[string]any{"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "helper"}
	for name, c := range map[string]struct {
		want  string
		build func(*mixedTrace)
	}{
		"an instrumented client inside our call": {"lead: 1 calls, 0 tools, 100 in, 80 cached, 100 in all", func(m *mixedTrace) {
			m.run(0, true, hundred)
			m.theirs(5, 2, 21, 29, foreignChat(100, 80))
			m.theirs(6, 5, 22, 28, nil)
		}},
		"which alone knows the usage": {"lead: 1 calls, 0 tools, 100 in, 0 cached, 100 in all", func(m *mixedTrace) {
			m.run(0, true, "null")
			m.theirs(5, 2, 21, 29, foreignChat(100, 0))
		}},
		"whose parent has not come": {"lead: 1 calls, 0 tools, 100 in, 0 cached, 100 in all", func(m *mixedTrace) {
			m.run(0, true, hundred)
			m.theirs(5, 9, 21, 29, foreignChat(100, 0))
		}},
		"beside plain events, under the application's root": {"lead: 2 calls, 0 tools, 107 in, 0 cached, 107 in all", func(m *mixedTrace) {
			m.run(0, false, hundred)
			m.theirs(4, 0, 1, 99, nil)
			m.theirs(5, 4, 21, 29, foreignChat(100, 0))
			m.theirs(6, 4, 40, 50, foreignChat(7, 0))
		}},
		"another framework's agent inside our run": {"lead: 2 calls, 1 tools, 107 in, 0 cached, 107 in all", func(m *mixedTrace) {
			m.run(0, true, hundred)
			m.theirs(5, 1, 40, 80, helper)
			m.theirs(6, 5, 41, 50, foreignChat(7, 0))
			m.theirs(7, 5, 51, 60, map[string]any{"gen_ai.tool.name": "find"})
		}},
		"our run inside a web request": {"lead: 1 calls, 0 tools, 100 in, 0 cached, 100 in all", func(m *mixedTrace) {
			m.run(5, true, hundred)
			m.theirs(5, 0, 1, 99, nil)
		}},
		"our run inside another framework's": {"helper: 1 calls, 0 tools, 7 in, 0 cached, 107 in all", func(m *mixedTrace) {
			m.run(5, true, hundred)
			m.theirs(5, 0, 1, 99, helper)
			m.theirs(6, 5, 2, 5, foreignChat(7, 0))
			m.theirs(7, 2, 21, 29, foreignChat(100, 0))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m, random := &mixedTrace{t: t}, rand.New(rand.NewPCG(1, 2))
			c.build(m)
			prices, err := price.New("", nil)
			require.NoError(t, err)
			for range 10 {
				random.Shuffle(len(m.records), func(i, j int) { m.records[i], m.records[j] = m.records[j], m.records[i] })
				// One record at a time, so that every result on the way has to be undone.
				assembler := &scope.Assembler[struct{}]{Directory: noEarlierRuns{}, Prices: prices}
				var entries []*scope.Entry[struct{}]
				for i := range m.records {
					m.records[i].Position = int64(i + 1)
					assembler.Add(m.records[i : i+1])
					entries, err = assembler.Assemble(t.Context())
					require.NoError(t, err)
				}
				var roots []string
				for _, r := range entries[0].Runs {
					if r.Listed && r.Parent == nil {
						require.Equal(t, semconv.StatusCompleted, r.Status)
						require.True(t, r.Total.Exact())
						roots = append(roots, fmt.Sprintf("%s: %d calls, %d tools, %d in, %d cached, %d in all",
							r.AgentID, r.LLMCalls, r.ToolCalls, r.TokensIn, r.CacheRead, r.Total.TokensIn))
					}
				}
				require.Equal(t, c.want, strings.Join(roots, "; "))
			}
		})
	}
}

type noEarlierRuns struct{}

func (noEarlierRuns) Locate(context.Context, []audit.RunKey, [][16]byte) ([]scope.Location, error) {
	return nil, nil
}
