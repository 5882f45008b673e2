package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/swarmkit/swarmkit/internal/wire"
	"github.com/swarmkit/swarmkit/runtime/event"
)

// memoryBound is the figure in docs/integrity.md.
const memoryBound = 2 << 30

var padding = strings.Repeat("some words of an answer ", 20)

// otlpLogs returns a request of a little under that many bytes, with events of about 700 each.
func otlpLogs(run string, size int) []byte {
	logs := plog.NewLogs()
	records := logs.ResourceLogs().AppendEmpty().ScopeLogs().AppendEmpty().LogRecords()
	marshaler := new(plog.ProtoMarshaler)
	for seq, total := int64(0), 2048; total < size; seq++ {
		record := records.AppendEmpty()
		wire.PutEvent(record, &event.Event{
			Name: "note", Time: 1_790_000_000_000_000_000 + seq, Seq: seq, Payload: `{"summary":"` + padding + `"}`,
			RunID: fmt.Sprint(run, "-", seq/100), AgentID: "agent", ScopeID: fmt.Sprint("scope-", seq/8),
		})
		total += marshaler.LogRecordSize(record) + 3
	}
	body, _ := marshaler.MarshalLogs(logs)
	return body
}

func contractLines(run string, size int) []byte {
	var b bytes.Buffer
	for n := 0; b.Len() < size-(128<<10); n++ {
		s := newScript(fmt.Sprint(run, "-", n))
		for range 100 {
			b.WriteString(s.event("note", "", fields{"summary": padding}))
		}
	}
	return b.Bytes()
}

func gzipOf(body []byte) []byte {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = w.Write(body)
	_ = w.Close()
	return b.Bytes()
}

// asIs lets many gRPC calls share one encoded request.
type asIs struct{}

func (asIs) Name() string { return "proto" }
func (asIs) Marshal(v any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(v.([]byte))}, nil
}
func (asIs) Unmarshal(mem.BufferSlice, any) error { return nil }

// doors returns, by name, a sender for each way in. Each returns the answer's status.
func (s *server) doors(size int) map[string]func(context.Context) string {
	overHTTP := func(url string, body []byte, headers ...string) func(context.Context) string {
		return func(ctx context.Context) string {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
			for pair := range slices.Chunk(headers, 2) {
				req.Header.Set(pair[0], pair[1])
			}
			response, err := http.DefaultClient.Do(req)
			if err != nil {
				return "no answer"
			}
			defer response.Body.Close()
			return strconv.Itoa(response.StatusCode) + " " + response.Header.Get("Retry-After")
		}
	}
	overGRPC := func(target string, body []byte) func(context.Context) string {
		return func(ctx context.Context) string {
			conn, err := grpc.NewClient(target, grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err == nil {
				defer conn.Close()
				err = conn.Invoke(ctx, "/opentelemetry.proto.collector.logs.v1.LogsService/Export", body, nil, grpc.ForceCodecV2(asIs{}))
			}
			return status.Code(err).String()
		}
	}
	const protobuf, lines = "application/x-protobuf", "application/x-ndjson"
	return map[string]func(context.Context) string{
		"grpc":        overGRPC(s.otlpGRPC, otlpLogs("grpc", size)),
		"socket":      overGRPC("unix://"+s.w.statePath("owner.sock"), otlpLogs("socket", size)),
		"http":        overHTTP("http://"+s.otlpHTTP+"/v1/logs", otlpLogs("http", size), "Content-Type", protobuf),
		"http gzip":   overHTTP("http://"+s.otlpHTTP+"/v1/logs", gzipOf(otlpLogs("gzip", size)), "Content-Type", protobuf, "Content-Encoding", "gzip"),
		"events":      overHTTP("http://"+s.http+"/v1/events", contractLines("events", size), "Content-Type", lines),
		"events file": overHTTP("http://"+s.http+"/v1/events", gzipOf(contractLines("file", size)), "Content-Type", lines),
	}
}

func (p *process) peakMemory() int64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	require.NoError(p.t, err)
	kB, err := strconv.ParseInt(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(text)[1]), 10, 64)
	require.NoError(p.t, err)
	return kB << 10
}

func TestOverloadIsARetryableRefusalWithinAMemoryBound(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector multiplies memory: `make soak` runs this")
	}
	w := newWorkspace(t, "")
	s := w.serve()
	doors := s.doors(event.MaxRequestBytes)
	names := []string{"grpc", "socket", "http", "http gzip", "events", "events file"}
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	var mu sync.Mutex
	answers := map[string]int{}
	var sending sync.WaitGroup
	for i := range 64 {
		name := names[i%len(names)]
		sending.Go(func() {
			for ctx.Err() == nil {
				answer := doors[name](ctx)
				mu.Lock()
				answers[name+": "+answer]++
				mu.Unlock()
				time.Sleep(500 * time.Millisecond)
			}
		})
	}
	s.post(newScript("small").whole(1)) // large requests do not keep it out
	sending.Wait()
	for answer := range answers {
		require.Regexp(t, `: (200 |OK|503 1|Unavailable|DeadlineExceeded|no answer)$`, answer)
	}
	require.Positive(t, answers["http: 503 1"]+answers["http gzip: 503 1"]+answers["events: 503 1"]+answers["socket: Unavailable"])
	for _, name := range names {
		eventually(t, name+" to be accepted", func() bool { return slices.Contains([]string{"200 ", "OK"}, doors[name](t.Context())) })
	}
	peak := s.peakMemory()
	t.Logf("peak memory %d MiB; answers %v", peak>>20, answers)
	require.Less(t, peak, int64(memoryBound))
	w.intact()
}

func TestNormalLoadIsNeverRefused(t *testing.T) {
	t.Parallel()
	s := newWorkspace(t, "").serve()
	for name, send := range s.doors(700 << 10) {
		answers := make(chan string, 8)
		for range cap(answers) {
			go func() { answers <- send(t.Context()) }()
		}
		for range cap(answers) {
			require.Contains(t, []string{"200 ", "OK"}, <-answers, name)
		}
	}
}
