package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// jaeger is a real Jaeger with its traces in memory.
type jaeger struct {
	*process
	t                        *testing.T
	path                     string
	otlpGRPC, otlpHTTP, http string
}

// newJaeger chooses a Jaeger's ports without starting it, or skips the test.
func newJaeger(t *testing.T) *jaeger {
	path, err := filepath.Abs(cmp.Or(os.Getenv("SWARMKIT_JAEGER"), "../../bin/jaeger"))
	require.NoError(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Skip("no Jaeger: run `make tools`, or set SWARMKIT_JAEGER")
	}
	return &jaeger{t: t, path: path, otlpGRPC: freeAddress(t), otlpHTTP: freeAddress(t), http: freeAddress(t)}
}

// url is the value for --forward.
func (j *jaeger) url() string { return "http://" + j.otlpGRPC }

func (j *jaeger) start() *jaeger {
	w := newWorkspace(j.t, "")
	config := w.write("jaeger.yaml", fmt.Sprintf(`
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}, logs: {level: warn}}
extensions:
  jaeger_storage: {backends: {store: {memory: {max_traces: 100000}}}}
  jaeger_query: {storage: {traces: store}, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers: {otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}}
exporters: {jaeger_storage_exporter: {trace_storage: store}}
`, j.http, freeAddress(j.t), j.otlpGRPC, j.otlpHTTP))
	w.env = []string{"OTEL_TRACES_SAMPLER=always_off"} // or it would export traces of its own
	j.process = start(j.t, w.program(j.path, "--config", config))
	eventually(j.t, "Jaeger", func() bool {
		require.True(j.t, j.running(), j.stderr.String())
		query, _ := request(http.MethodGet, "http://"+j.http+"/api/services", "")
		otlp, _ := request(http.MethodGet, "http://"+j.otlpHTTP+"/v1/traces", "")
		return query == http.StatusOK && otlp != 0
	})
	return j
}

// spans returns a trace's spans as Jaeger's UI gets them.
func (j *jaeger) spans(traceID string) []gjson.Result {
	_, answer := request(http.MethodGet, "http://"+j.http+"/api/traces/"+traceID, "")
	return gjson.Get(answer, "data.0.spans").Array()
}

// tag returns a span's attribute, or a span event's.
func tag(item gjson.Result, key string) gjson.Result {
	for _, entry := range append(item.Get("tags").Array(), item.Get("fields").Array()...) {
		if entry.Get("key").Str == key {
			return entry.Get("value")
		}
	}
	return gjson.Result{}
}

func parentOf(span gjson.Result) string { return span.Get("references.0.spanID").Str }

// eventCount counts the events on spans, and the deltas that are counted there instead.
func eventCount(spans []gjson.Result) (n int64) {
	for _, span := range spans {
		n += span.Get("logs.#").Int() + tag(span, "swarmkit.deltas.omitted").Int()
	}
	return n
}

// await waits until a trace has that many events, checks that it is a proper tree, and returns it.
func (j *jaeger) await(traceID string, events int64) (spans []gjson.Result) {
	j.t.Helper()
	eventually(j.t, fmt.Sprint(events, " events in trace ", traceID), func() bool {
		spans = j.spans(traceID)
		return eventCount(spans) >= events
	})
	require.Equal(j.t, events, eventCount(spans))
	ids, eventIDs := map[string]bool{}, map[string]bool{}
	for _, span := range spans {
		require.False(j.t, ids[span.Get("spanID").Str], "a span is there twice")
		require.Empty(j.t, span.Get("warnings").Array())
		ids[span.Get("spanID").Str] = true
		for _, event := range span.Get("logs").Array() {
			id := tag(span, "swarmkit.run.id").Str + tag(event, "swarmkit.event.id").Str
			require.False(j.t, eventIDs[id], "an event is there twice")
			eventIDs[id] = true
		}
	}
	for _, span := range spans {
		require.True(j.t, parentOf(span) == "" || ids[parentOf(span)], "%s is an orphan", span.Get("operationName"))
	}
	return spans
}
