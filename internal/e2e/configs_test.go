package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// tempoDouble takes OTLP as Tempo does, within gRPC's usual 4 MiB, and notes what Tempo limits.
type tempoDouble struct {
	ptraceotlp.UnimplementedGRPCServer
	url string

	mu         sync.Mutex
	traceBytes map[pcommon.TraceID]int
	// longest is the longest key or text among the attributes.
	longest int
	tenant  string
}

func startTempoDouble(t *testing.T) *tempoDouble {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	d, server := &tempoDouble{url: "http://" + listener.Addr().String(), traceBytes: map[pcommon.TraceID]int{}}, grpc.NewServer()
	ptraceotlp.RegisterGRPCServer(server, d)
	go func() { _ = server.Serve(listener) }() // it returns when it is stopped
	t.Cleanup(server.Stop)
	return d
}

func (d *tempoDouble) Export(ctx context.Context, req ptraceotlp.ExportRequest) (ptraceotlp.ExportResponse, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tenant = strings.Join(metadata.ValueFromIncomingContext(ctx, "x-scope-orgid"), ",")
	measure := func(attributes pcommon.Map) {
		for key, value := range attributes.All() {
			d.longest = max(d.longest, len(key), len(value.Str()))
		}
	}
	for _, resource := range req.Traces().ResourceSpans().All() {
		measure(resource.Resource().Attributes())
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				d.traceBytes[span.TraceID()] += new(ptrace.ProtoMarshaler).SpanSize(span)
				measure(span.Attributes())
				for _, event := range span.Events().All() {
					measure(event.Attributes())
				}
			}
		}
	}
	return ptraceotlp.NewExportResponse(), nil
}

func (d *tempoDouble) traces() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.traceBytes)
}

// serveConfig runs a file of collector-config, by `swarmkit serve` or by the collector that is given.
func serveConfig(t *testing.T, collector, name string, env ...string) *server {
	w := newWorkspace(t, "")
	s := &server{w: w, otlpGRPC: freeAddress(t), otlpHTTP: freeAddress(t), http: freeAddress(t)}
	cmd := w.command("serve", "--config", inRepository(t, "collector-config/"+name))
	if collector != "" {
		cmd = w.program(collector, cmd.Args[2:]...)
	}
	cmd.Env = append(append(cmd.Env, env...), "SWARMKIT_OTLP_GRPC="+s.otlpGRPC, "SWARMKIT_OTLP_HTTP="+s.otlpHTTP, "SWARMKIT_HTTP="+s.http)
	s.process = start(t, cmd)
	eventually(t, name, func() bool {
		require.True(t, s.running(), s.stderr.String())
		status, _ := request(http.MethodGet, "http://"+s.http+"/healthz", "")
		return status == http.StatusOK
	})
	return s
}

// A new file fails here until a test loads it. The builder's and the existing collector's are
// loaded by `make test-dist`, and the fleet's by the test of compose's postgres profile.
func TestEveryCollectorConfigHasATest(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob(inRepository(t, "collector-config/*"))
	require.NoError(t, err)
	for _, file := range files {
		require.Contains(t, []string{"builder.yaml", "existing-collector.yaml", "fleet.yaml", "jaeger.yaml", "tempo.yaml"}, filepath.Base(file))
	}
}

func TestServeRefusesAFlagThatWouldHaveNoEffect(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	for _, name := range []string{"SWARMKIT_OTLP_GRPC", "SWARMKIT_OTLP_HTTP", "SWARMKIT_HTTP"} {
		w.env = append(w.env, name+"="+freeAddress(t))
	}
	address := freeAddress(t)
	w.env = append(w.env, "JAEGER_ENDPOINT=http://"+address)
	said := w.fails("serve", "--config", inRepository(t, "collector-config/jaeger.yaml"),
		"--otlp-grpc", address, "--otlp-http", address, "--http", address, "--require-token", "--forward", "http://"+address)
	for _, flag := range []string{"otlp-grpc", "otlp-http", "http", "require-token", "forward"} {
		require.Contains(t, said, "--"+flag+" cannot apply")
	}
	other := w.write("other.yaml", "# ${serve:http}\nexporters: {swarmkit: {workspace: elsewhere}}")
	said = w.fails("serve", w.dir, "--config", other, "--http", address)
	require.Contains(t, said, "--http cannot apply")
	require.Contains(t, said, "names the workspace elsewhere")
	require.Contains(t, w.fails("serve", "--stop", "--http", address), "--http does not apply")
	require.Contains(t, w.fails("serve", "--stop", "--server", "http://"+address), "--server does not apply")
	require.Contains(t, w.fails("serve", "--stop", w.dir, "--workspace", t.TempDir()), "not both")
}

func TestServeSaysOnceWhyItCannotStart(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "").serve()
	saysOnce := func(w *workspace, cause string, args ...string) {
		said := w.fails(append([]string{"serve", "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t)}, args...)...)
		require.Equal(t, 1, strings.Count(said, cause), said)
	}
	saysOnce(newWorkspace(t, ""), "address already in use", "--http", s.http)
	saysOnce(newWorkspace(t, ""), "address already in use", "--http", s.http, "--daemon")
	saysOnce(newWorkspace(t, "storage: {audit: {provider: plugin, provider_id: absent}}"), `"absent"`, "--http", freeAddress(t))
}

func storesAndForwardsToJaeger(t *testing.T, collector string) {
	j := newJaeger(t).start()
	s := serveConfig(t, collector, "jaeger.yaml", "JAEGER_ENDPOINT="+j.url())
	s.post(newScript("a").whole(2))
	run := s.w.runs()["a"]
	require.Equal(t, "completed", run.Get("status").Str)
	j.await(run.Get("otel_trace_id").Str, run.Get("events").Int())
	s.requireTotalsOfCost()
	require.Contains(t, s.w.run("doctor"), "OTLP/gRPC on "+s.otlpGRPC)
	s.stop()
}

func TestJaegerConfigStoresAndForwards(t *testing.T) {
	t.Parallel()
	storesAndForwardsToJaeger(t, "")
}

func requireWithinTemposLimits(t *testing.T, feed func(*server)) {
	tempo := startTempoDouble(t)
	s := serveConfig(t, "", "tempo.yaml", "TEMPO_ENDPOINT="+tempo.url, "TEMPO_TENANT=42")
	feed(s)
	eventually(t, "forwarding", func() bool { return s.scrape().sum("swarmkit_follower_lag") == 0 })
	s.stop()
	require.NotContains(t, s.stderr.String(), "Failing")
	require.Positive(t, tempo.traces())
	require.Equal(t, "42", tempo.tenant)
	require.LessOrEqual(t, tempo.longest, 2048)
	for id, bytes := range tempo.traceBytes {
		require.LessOrEqual(t, bytes, 5_000_000, id.String())
	}
}

func TestTempoConfigKeepsALargeRunWithinTemposLimits(t *testing.T) {
	t.Parallel()
	requireWithinTemposLimits(t, func(s *server) {
		run := newScript("large")
		var events strings.Builder
		events.WriteString(run.begin())
		// An error is a fact, so redaction leaves it whole: 8 MB in all.
		for i := range 2000 {
			events.WriteString(run.event("skill_invoked", fmt.Sprint("skill:", i), fields{"skill_id": "s", "error_message": strings.Repeat("too long ", 450)}))
		}
		s.post(events.String() + run.end("completed"))
	})
}

func TestTempoConfigKeepsTheCorpusWithinTemposLimits(t *testing.T) {
	t.Parallel()
	files := corpusFiles(t)
	requireWithinTemposLimits(t, func(s *server) { s.w.run(append([]string{"ingest"}, files...)...) })
}
