package intake

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/bench/workload"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

// readBothWays reports whether a request is plain, and if so requires the full decoder's records.
func readBothWays(t *testing.T, signal Signal, request []byte) bool {
	intake := func() *Intake {
		redactor, err := redact.New(redact.Config{Level: event.Detailed, Key: []byte("key")})
		require.NoError(t, err)
		return New(redactor)
	}
	lent := bytes.Clone(request)
	got, plain := intake().Plain(signal, lent, audit.OriginTelemetry)
	if !plain {
		return false
	}
	clear(lent) // a server uses the buffer again
	var want []audit.Record
	if signal == LogsSignal {
		logs, err := new(plog.ProtoUnmarshaler).UnmarshalLogs(request)
		if err != nil {
			return true // the damage is in a part that is not stored
		}
		want = intake().Logs(logs, audit.OriginTelemetry)
	} else {
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(request)
		if err != nil {
			return true
		}
		want = intake().Traces(traces, audit.OriginTelemetry)
	}
	require.Equal(t, want, got)
	return true
}

func TestUsualRequestsArePlainAndDamagedOnesAreNeverMisread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for signal, form := range map[Signal]workload.Form{LogsSignal: workload.Logs, TracesSignal: workload.SpanEvents} {
		for _, request := range workload.New(3, time.Unix(1_800_000_000, 0)).Load(form, 300, 4).Requests {
			require.True(t, readBothWays(t, signal, request))
			require.False(t, readBothWays(t, signal, request[:len(request)-1]))
			for range 10 {
				damaged := bytes.Clone(request)
				damaged[random.IntN(len(damaged))] ^= 1 << random.IntN(8)
				readBothWays(t, signal, damaged)
			}
		}
	}
}

// looseAttributes adds attributes of the wire form and others, with values of any type.
func looseAttributes(random *rand.Rand, into pcommon.Map) {
	keys := []string{
		string(semconv.AttrRunID), string(semconv.AttrAgentID), string(semconv.AttrEventID), string(semconv.AttrEventSeq), string(semconv.AttrEventPayload),
		string(semconv.AttrAuditLevel), string(semconv.AttrParentSpanID), string(semconv.AttrContinues), "event.name", "swarmkit.other", "password", "",
	}
	values := []any{"", "7", "minimal", "0300000000000000", `{"agent_id":"a","to":"ann@example.com"}`, "\xff", int64(-4), 2.0, 2.5, true, nil, []any{"x"}}
	for range random.IntN(4) {
		_ = into.PutEmpty(keys[random.IntN(len(keys))]).FromRaw(values[random.IntN(len(values))]) // all are of types that it takes
	}
}

func TestLooseRequestsReadAlikeBothWays(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	plain := 0
	const rounds = 400
	for range rounds {
		logs, records := logsOf(sample(1, "{}"), sample(2, "{"))
		looseAttributes(random, logs.ResourceLogs().At(0).Resource().Attributes())
		record := records.At(random.IntN(2))
		looseAttributes(random, record.Attributes())
		record.SetEventName([]string{"", "own", semconv.LLMStreamDelta}[random.IntN(3)])
		record.SetTimestamp(pcommon.Timestamp(random.IntN(2)) << 63)
		record.SetObservedTimestamp(9)
		require.NoError(t, record.Body().FromRaw([]any{nil, "own", "text", int64(1), map[string]any{"a": 1}}[random.IntN(5)]))
		request, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
		require.NoError(t, err)
		if readBothWays(t, LogsSignal, request) {
			plain++
		}

		traces := ptrace.NewTraces()
		span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
		span.SetSpanID(pcommon.SpanID{1})
		span.SetParentSpanID(pcommon.SpanID{2})
		span.Attributes().PutStr(string(semconv.AttrRunID), "r")
		span.Attributes().PutStr(string(semconv.AttrScopeID), "s")
		looseAttributes(random, span.Attributes())
		for range 2 {
			looseAttributes(random, span.Events().AppendEmpty().Attributes())
		}
		request, err = new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		require.NoError(t, err)
		if readBothWays(t, TracesSignal, request) {
			plain++
		}
	}
	require.Greater(t, plain, rounds)
	require.Less(t, plain, 2*rounds)
}

func BenchmarkPlain(b *testing.B) {
	for signal, form := range map[Signal]workload.Form{LogsSignal: workload.Logs, TracesSignal: workload.SpanEvents} {
		load := workload.New(1, time.Now()).Load(form, 100_000, 1000)
		b.Run(string(form), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				in := newIntake(b, event.Detailed)
				for _, request := range load.Requests {
					in.Plain(signal, request, audit.OriginTelemetry)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*load.Events), "ns/event")
		})
	}
}

func TestRecordsThatBeginAlikeKeepTheirOwnAttributes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	keys := []string{
		string(semconv.AttrRunID), string(semconv.AttrAgentID), string(semconv.AttrScopeID), string(semconv.AttrAuditLevel),
		string(semconv.AttrParentSpanID), string(semconv.AttrEventPayload), "other",
	}
	values := []string{"", "minimal", "0300000000000000", `{"agent_id":"a"}`}
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	var attributes [][2]string
	for range 2000 {
		// Each record has the start of the one before, and goes on in its own way.
		attributes = attributes[:random.IntN(len(attributes)+1)]
		for range random.IntN(4) {
			attributes = append(attributes, [2]string{keys[random.IntN(len(keys))], values[random.IntN(len(values))]})
		}
		into := records.AppendEmpty().Attributes()
		for _, attribute := range attributes {
			into.PutStr(attribute[0], attribute[1])
		}
		into.PutStr(keys[0], "run")
	}
	request, err := new(plog.ProtoMarshaler).MarshalLogs(logs)
	require.NoError(t, err)
	require.True(t, readBothWays(t, LogsSignal, request))
}
