package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/bench/workload"
)

// server is a store that is running.
type server struct {
	*process
	door door
	// holds returns an error unless all of the load is stored.
	holds func(*workload.Load) error
	// lookUp reads one trace through the store's API.
	lookUp func(workload.Trace) ([]byte, error)
	// findsLate is set for a store that counts a trace's spans well before it can find the trace.
	findsLate bool
	// verifyRate, if the store has one, times a check of its files once it has stopped.
	verifyRate func() float64
}

// contender is a store to measure.
type contender struct {
	name string
	form workload.Form
	peer bool
	// start is nil for the floor, which is no process.
	start func(dir string) *server
}

func expect(what string, got, want int) error {
	if got != want {
		return fmt.Errorf("%d %s are stored, of %d", got, what, want)
	}
	return nil
}

func reachable(url string) func() error {
	return func() error {
		_, err := get(url)
		return err
	}
}

// startJaeger runs Jaeger on a back end of its configuration, with no processor in its pipeline.
func startJaeger(binary, dir, backend string) (_ *server, otlpGRPC string) {
	query, otlpHTTP, otlpGRPC := freeAddress(), freeAddress(), freeAddress()
	config := dir + ".yaml"
	check(os.WriteFile(config, fmt.Appendf(nil, `
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines: {traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}}
  telemetry: {metrics: {level: none}, logs: {level: warn}}
extensions:
  jaeger_storage: {backends: {store: %s}}
  jaeger_query: {storage: {traces: store}, http: {endpoint: %q}, grpc: {endpoint: %q}}
receivers: {otlp: {protocols: {grpc: {endpoint: %q}, http: {endpoint: %q}}}}
exporters: {jaeger_storage_exporter: {trace_storage: store}}
`, backend, query, freeAddress(), otlpGRPC, otlpHTTP), 0o600))
	s := &server{
		process: startProcess(dir, binary, "--config", config),
		door:    httpDoor("http://"+otlpHTTP+"/v1/traces", workload.SpanEvents),
		lookUp:  func(t workload.Trace) ([]byte, error) { return get("http://" + query + "/api/traces/" + t.ID) },
		holds: func(load *workload.Load) error {
			events := 0
			for traces := range slices.Chunk(load.Traces, 100) {
				ids := url.Values{}
				for _, t := range traces {
					ids.Add("traceID", t.ID)
				}
				answer, err := get("http://" + query + "/api/traces?" + ids.Encode())
				if err != nil {
					return err
				}
				events += bytes.Count(answer, []byte(`"swarmkit.event.id"`))
			}
			return expect("events", events, load.Events)
		},
	}
	await("Jaeger", reachable("http://"+query+"/api/services"))
	await("Jaeger's receiver", func() error { return s.door(nil) })
	return s, otlpGRPC
}

func jaegerWithBadger(binary string) contender {
	return contender{"Jaeger, Badger", workload.SpanEvents, true, func(dir string) *server {
		s, _ := startJaeger(binary, dir, fmt.Sprintf("{badger: {ephemeral: false, directories: {keys: %q, values: %q}}}",
			filepath.Join(dir, "keys"), filepath.Join(dir, "values")))
		return s
	}}
}

// victoria is VictoriaLogs for logs, and VictoriaTraces for span events. Both keep rows that
// LogsQL can count: one for a log record, or one for a span.
func victoria(name, binary string, form workload.Form) contender {
	return contender{name, form, true, func(dir string) *server {
		address := freeAddress()
		base := "http://" + address
		logsQL := func(query string) ([]byte, error) {
			return get(base + "/select/logsql/query?" + url.Values{"query": {query}}.Encode())
		}
		s := &server{
			process: startProcess(dir, binary, "-httpListenAddr="+address, "-storageDataPath="+dir, "-loggerLevel=WARN"),
			door:    httpDoor(base+"/insert/opentelemetry/v1/logs", form),
			lookUp:  func(t workload.Trace) ([]byte, error) { return logsQL(`trace_id:="` + t.ID + `"`) },
		}
		rows, query := func(load *workload.Load) int { return load.Events }, "* | count() n"
		if form == workload.SpanEvents {
			s.door, s.findsLate = httpDoor(base+"/insert/opentelemetry/v1/traces", form), true
			s.lookUp = func(t workload.Trace) ([]byte, error) { return get(base + "/select/jaeger/api/traces/" + t.ID) }
			rows, query = func(load *workload.Load) int { return load.Spans }, "span_id:* | count() n"
		}
		s.holds = func(load *workload.Load) error {
			if _, err := fetch(client, http.MethodPost, base+"/internal/force_flush", "", nil); err != nil {
				return err
			}
			answer, err := logsQL(query)
			if err != nil {
				return err
			}
			return expect("rows", int(gjson.GetBytes(answer, "n").Int()), rows(load))
		}
		await(name, reachable(base+"/health"))
		return s
	}}
}
