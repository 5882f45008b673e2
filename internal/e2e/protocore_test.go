package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// recording is one file of the Protocore corpus, with its true answers.
type recording struct {
	path, text string
	expected   gjson.Result
}

func protocore(t *testing.T) (recordings []recording) {
	answers, err := os.ReadFile(corpus(t, "protocore", "expected.json"))
	require.NoError(t, err)
	gjson.ParseBytes(answers).ForEach(func(name, expected gjson.Result) bool {
		path := corpus(t, "protocore", name.Str)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		if strings.HasSuffix(path, ".gz") {
			reader, err := gzip.NewReader(bytes.NewReader(text))
			require.NoError(t, err)
			text, err = io.ReadAll(reader)
			require.NoError(t, err)
		}
		recordings = append(recordings, recording{path, string(text), expected})
		return true
	})
	require.NotEmpty(t, recordings)
	return recordings
}

func (w *workspace) ingest(recordings []recording) []gjson.Result {
	args := []string{"ingest"}
	for _, r := range recordings {
		args = append(args, r.path)
	}
	return w.json(args...)
}

func requireNoSecret(t *testing.T, recordings []recording, where, text string) {
	t.Helper()
	for _, r := range recordings {
		for _, secret := range r.expected.Get("planted_secrets.#.value").Array() {
			require.False(t, strings.Contains(text, secret.Str), "%s holds %s", where, secret.Str)
		}
	}
}

// requireTrueAnswers compares a workspace that has had all the recordings with their answers.
func requireTrueAnswers(t *testing.T, w *workspace, recordings []recording) {
	runs, wantRuns, wantEvents := w.runs(), 0, 0
	for _, r := range recordings {
		wantEvents += int(r.expected.Get("events").Int())
		var familyIn, rootsIn int64
		for _, want := range r.expected.Get("runs").Array() {
			wantRuns++
			id := want.Get("run_id").Str
			got, where := runs[id], filepath.Base(r.path)+" "+id
			require.True(t, got.Exists(), where)
			for field, path := range map[string]string{
				"agent_id": "agent_id", "parent_run_id": "parent_run_id", "trace_id": "trace_id", "status": "final_status",
				"stop_reason": "stop_reason", "llm_calls": "llm.turn_calls", "tokens_in": "llm.turn_tokens.input", "tokens_out": "llm.turn_tokens.output",
			} {
				require.Equal(t, want.Get(path).Value(), got.Get(field).Value(), "%s: %s", where, field)
			}
			tools := r.expected.Get(`tool_calls.#(run_id=="` + id + `")#`).Array()
			require.Len(t, tools, int(got.Get("tool_calls").Int()), "%s: tool calls", where)
			hidden := want.Get("llm.provider_requests").Int() - want.Get("llm.turn_calls_completed").Int()
			require.GreaterOrEqual(t, got.Get("calls_without_usage").Int(), hidden, "%s: calls without usage", where)
			if familyIn += got.Get("tokens_in").Int(); got.Get("parent_run_id").Type == gjson.Null {
				rootsIn += got.Get("total_tokens_in").Int()
			}
		}
		require.Equal(t, familyIn, rootsIn, r.path)
	}
	require.Len(t, runs, wantRuns)
	events := w.run("events", "--filter", "run_id=swarmkit")
	all := w.run("events")
	require.Equal(t, wantEvents, strings.Count(all, "\n")-strings.Count(events, "\n"))
	requireNoSecret(t, recordings, "the log", all)
}

func TestProtocoreCorpusByIngest(t *testing.T) {
	t.Parallel()
	recordings, w := protocore(t), newWorkspace(t, "")
	w.ingest(recordings)
	requireTrueAnswers(t, w, recordings)

	before := w.run("status", "--all", "--limit", "0")
	for i, again := range w.ingest(recordings) {
		require.Zero(t, again.Get("stored").Int())
		require.Equal(t, recordings[i].expected.Get("events").Int(), again.Get("duplicates").Int())
	}
	require.Equal(t, before, w.run("status", "--all", "--limit", "0"))

	require.NoError(t, os.Remove(filepath.Join(w.dir, ".swarmkit", "index.duckdb")))
	require.Equal(t, before, w.run("status", "--all", "--limit", "0"), "the derived tables are rebuilt from the log")
}

func TestProtocoreCorpusBackwardsInPiecesAtDetailed(t *testing.T) {
	t.Parallel()
	recordings, w := protocore(t), newWorkspace(t, "audit: {level: detailed}")
	s := w.serve()
	for half := range 2 {
		for _, r := range recordings {
			lines := slices.Collect(strings.Lines(r.text))
			if len(r.expected.Get("planted_secrets").Array()) == 0 { // a secret split across deltas is caught only in order
				slices.Reverse(lines)
			}
			s.post(strings.Join(lines[half*len(lines)/2:(half+1)*len(lines)/2], ""))
		}
		w.run("status")
		s.kill()
		s.restart()
	}
	requireTrueAnswers(t, w, recordings)
}

// requireTraces checks Jaeger against the runs of a workspace.
func requireTraces(t *testing.T, w *workspace, j *jaeger, recordings []recording) {
	events, calls := map[string]int64{}, map[string]int64{}
	runs := w.runs()
	for _, run := range runs {
		events[run.Get("otel_trace_id").Str] += run.Get("events").Int()
		calls[run.Get("otel_trace_id").Str] += run.Get("tool_calls").Int()
	}
	for trace, n := range events {
		spans := j.await(trace, n)
		byID := map[string]gjson.Result{}
		for _, span := range spans {
			byID[span.Get("spanID").Str] = span
			requireNoSecret(t, recordings, "Jaeger", span.Raw)
		}
		for _, span := range spans {
			run, parent := runs[tag(span, "swarmkit.run.id").Str], byID[parentOf(span)]
			switch tag(span, "gen_ai.operation.name").Str {
			case "invoke_agent":
				require.Equal(t, run.Get("parent_run_id").Str, tag(parent, "swarmkit.run.id").Str)
				status := tag(span, "swarmkit.status").Str
				require.Equal(t, status == "failed" || status == "timeout", tag(span, "error").Bool())
			case "execute_tool":
				calls[trace]--
				require.Equal(t, "turn", tag(parent, "swarmkit.scope.kind").Str)
			}
		}
		require.Zero(t, calls[trace], "one span for each tool call")
	}
}

func TestProtocoreCorpusByPostIntoJaeger(t *testing.T) {
	t.Parallel()
	recordings, j, w := protocore(t), newJaeger(t).start(), newWorkspace(t, "")
	s := w.serve("--forward", j.url())
	// In pieces, so that runs are forwarded while they are open.
	const pieces = 4
	for piece := range pieces {
		for _, r := range recordings {
			lines := slices.Collect(strings.Lines(r.text))
			s.post(strings.Join(lines[piece*len(lines)/pieces:(piece+1)*len(lines)/pieces], ""))
		}
		s.stop()
		s.restart()
	}
	for _, r := range recordings {
		s.post(r.text)
	}
	requireTrueAnswers(t, w, recordings)
	requireTraces(t, w, j, recordings)
}

func TestJaegerThatWasDownCatchesUp(t *testing.T) {
	t.Parallel()
	recordings, j, w := protocore(t), newJaeger(t), newWorkspace(t, "")
	s := w.serve("--forward", j.url())
	w.ingest(recordings)
	eventually(t, "the outage to be reported", func() bool { return strings.Contains(s.stderr.String(), "it will catch up later") })
	s.kill()
	s.restart()
	requireTraces(t, w, j.start(), recordings)
}
