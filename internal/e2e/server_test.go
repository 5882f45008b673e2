package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

var portsTaken atomic.Int32

// freeAddress returns a loopback address that nothing listens on. It lies below the ports that the
// system gives to clients, so it stays free while a server is down.
func freeAddress(t *testing.T) string {
	for range 1000 {
		address := fmt.Sprintf("127.0.0.1:%d", 15000+(os.Getpid()*997+int(portsTaken.Add(1)))%15000)
		if listener, err := net.Listen("tcp", address); err == nil {
			require.NoError(t, listener.Close())
			return address
		}
	}
	t.Fatal("no free port")
	return ""
}

// server is a running `swarmkit serve`.
type server struct {
	*process
	w                        *workspace
	otlpGRPC, otlpHTTP, http string
	args                     []string
}

// serve starts a server on ports of its own, and waits until it is ready.
func (w *workspace) serve(args ...string) *server {
	s := &server{w: w, otlpGRPC: freeAddress(w.t), otlpHTTP: freeAddress(w.t), http: freeAddress(w.t), args: args}
	s.restart()
	return s
}

// restart starts the server again on the same ports, once it has been stopped or killed.
func (s *server) restart() {
	s.process = s.w.start(append([]string{"serve", "--otlp-grpc", s.otlpGRPC, "--otlp-http", s.otlpHTTP, "--http", s.http}, s.args...)...)
	eventually(s.t, "the server", func() bool {
		require.True(s.t, s.running(), s.stderr.String())
		return strings.Contains(s.stderr.String(), "swarmkit is serving")
	})
}

// request makes an HTTP request. headers are names and values in turn. The status is 0 if the
// server could not be reached.
func request(method, url, body string, headers ...string) (status int, answer string) {
	req, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// post sends contract JSON, all of which must be accepted.
func (s *server) post(events string) {
	s.t.Helper()
	status, answer := request(http.MethodPost, "http://"+s.http+"/v1/events", events, "Content-Type", "application/x-ndjson")
	require.Equal(s.t, http.StatusOK, status, answer)
	require.Empty(s.t, gjson.Get(answer, "rejected").Array(), answer)
}

// script writes one run's events in the contract's form.
type script struct {
	run, agent, trace, parentAgent string
	seq, ts                        int64
}

func newScript(run string) *script {
	return &script{run: run, agent: "agent-of-" + run, trace: "trace-of-" + run, ts: 1_790_000_000_000}
}

type fields = map[string]any

// event returns the run's next event as a line.
func (s *script) event(name, scope string, more fields) string {
	payload := fields{
		"agent_id": s.agent, "request_id": s.run, "trace_id": s.trace, "session_id": "session-of-" + s.trace,
		"run_kind": "leader", "execution_mode": "bypass", "phase": "main_turn", "scope_id": scope,
	}
	if s.parentAgent != "" {
		payload["parent_agent_id"], payload["run_kind"] = s.parentAgent, "subagent"
	}
	maps.Copy(payload, more)
	s.seq, s.ts = s.seq+1, s.ts+10
	line, _ := json.Marshal(fields{"name": name, "ts": s.ts, "seq": s.seq, "run_id": s.run, "payload": payload})
	return string(line) + "\n"
}

func (s *script) begin() string { return s.event("session.start", "session:"+s.run, nil) }

func (s *script) end(status string) string {
	return s.event("session.end", "session:"+s.run, fields{"status": status, "stop_reason": "end_turn"})
}

// turn returns a whole turn with one model call of 100 tokens in and 10 out.
func (s *script) turn(n int) string {
	scope := fmt.Sprintf("turn:%s:%d", s.run, n)
	return s.event("loop.iteration.start", scope, fields{"iteration": n}) +
		s.event("llm.call.start", scope, fields{"model": "gpt-4o-mini"}) +
		s.event("llm.call.end", scope, fields{"usage": fields{"input_tokens": 100, "output_tokens": 10}}) +
		s.event("loop.iteration.end", scope, nil)
}

// whole returns a completed run of that many turns.
func (s *script) whole(turns int) string {
	var b strings.Builder
	b.WriteString(s.begin())
	for n := 1; n <= turns; n++ {
		b.WriteString(s.turn(n))
	}
	return b.String() + s.end("completed")
}
