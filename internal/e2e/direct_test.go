package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"

	"github.com/swarmkit/swarmkit/bench/workload"
)

// plainPipelines is a collector's configuration without the extension swarmkit_direct.
const plainPipelines = `
extensions: {swarmkit: {workspace: "${serve:workspace}"}}
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${serve:otlp_grpc}", middlewares: [{id: swarmkit}]}
      http: {endpoint: "${serve:otlp_http}", middlewares: [{id: swarmkit}]}
  swarmkit: {http: {endpoint: "${serve:http}", middlewares: [{id: swarmkit}]}}
exporters:
  swarmkit: {workspace: "${serve:workspace}", storage: {audit: {provider: sqlite}}}
service:
  extensions: [swarmkit]
  pipelines:
    logs: {receivers: [otlp, swarmkit], exporters: [swarmkit]}
    traces: {receivers: [otlp], exporters: [swarmkit]}
`

func TestEventsStoredDirectlyAreThoseOfThePipelines(t *testing.T) {
	t.Parallel()
	generator := workload.New(1, time.Unix(1_800_000_000, 0))
	logs, traces := generator.Load(workload.Logs, 400, 50), generator.Load(workload.SpanEvents, 400, 50)
	send := func(s *server) string {
		conn, err := grpc.NewClient(s.otlpGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.UseCompressor(gzip.Name)))
		require.NoError(t, err)
		defer conn.Close()
		post := func(path string, body []byte) int {
			status, _ := request(http.MethodPost, "http://"+s.otlpHTTP+path, string(body), "Content-Type", "application/x-protobuf")
			return status
		}
		require.Equal(t, http.StatusBadRequest, post("/v1/logs", logs.Requests[0][:len(logs.Requests[0])-1]))
		for i, body := range logs.Requests {
			req := plogotlp.NewExportRequest()
			require.NoError(t, req.UnmarshalProto(body))
			if i%3 == 0 {
				req.Logs().ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords().AppendEmpty().SetTimestamp(1 << 60)
			}
			if body, err = req.MarshalProto(); i%2 == 0 {
				_, err = plogotlp.NewGRPCClient(conn).Export(t.Context(), req)
			} else {
				require.Equal(t, http.StatusOK, post("/v1/logs", body))
			}
			require.NoError(t, err)
		}
		for i, body := range traces.Requests {
			req := ptraceotlp.NewExportRequest()
			require.NoError(t, req.UnmarshalProto(body))
			if i%2 == 0 {
				_, err = ptraceotlp.NewGRPCClient(conn).Export(t.Context(), req)
				require.NoError(t, err)
			} else {
				require.Equal(t, http.StatusOK, post("/v1/traces", body))
			}
		}
		require.Len(t, s.w.json("events"), logs.Events+traces.Events+1, "and one foreign log record, however often it came")
		return regexp.MustCompile(`.*"record_kind":"log".*`).ReplaceAllString(s.w.run("events"), "") // its id depends on the workspace's key
	}
	const config = "audit: {level: detailed}"
	direct, piped := newWorkspace(t, config), newWorkspace(t, config)
	require.Equal(t, send(piped.serve("--config", piped.write("collector.yaml", plainPipelines))), send(direct.serve()))
}

func TestDirectStoringIsRefusedBesideAnotherExporter(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	config := strings.NewReplacer(
		"extensions: {", `extensions: {swarmkit_direct: {workspace: "${serve:workspace}"}, `, "extensions: [swarmkit", "extensions: [swarmkit, swarmkit_direct",
		"exporters:\n", "exporters:\n  otlp_http: {endpoint: 'http://"+freeAddress(t)+"'}\n", "[otlp], exporters: [swarmkit", "[otlp], exporters: [swarmkit, otlp_http",
	).Replace(plainPipelines)
	said := w.fails("serve", "--config", w.write("collector.yaml", config), "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t), "--http", freeAddress(t))
	require.Contains(t, said, "the pipeline traces does more than export to swarmkit")
}

func TestACommandStartsNoSecondLogBesideOneThatAConfigurationChose(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve("--config", w.write("collector.yaml", plainPipelines))
	s.post(newScript("first").begin())
	s.stop()
	require.Contains(t, w.fails("token", "create", "agents", "--may", "write"), "name the store in workspace.yaml too")
	require.Contains(t, w.fails("status"), "name the store in workspace.yaml too")
	_, err := os.Stat(w.statePath("audit.duckdb"))
	require.ErrorIs(t, err, os.ErrNotExist)

	w.write("workspace.yaml", "storage: {audit: {provider: sqlite}}")
	w.run("token", "create", "agents", "--may", "write")
	require.Contains(t, w.runs(), "first")
}
