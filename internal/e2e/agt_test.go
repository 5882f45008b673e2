package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// auditCollector stands in for the Agent Governance Toolkit's, behind a gateway that wants a token
// and limits a request's size.
type auditCollector struct {
	mu      sync.Mutex
	up      bool
	entries map[int64]gjson.Result
}

func (c *auditCollector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	switch {
	case !c.up:
		fmt.Fprint(w, "<html>Down for maintenance</html>")
	case r.Method+" "+r.URL.Path != "POST /api/v1/audit/batch" || r.Header.Get("Authorization") != "Bearer open-sesame":
		w.WriteHeader(http.StatusForbidden)
	case len(body) > 32<<10:
		w.WriteHeader(http.StatusRequestEntityTooLarge)
	default:
		entries := gjson.GetBytes(body, "entries").Array()
		for _, entry := range entries {
			c.entries[entry.Get("data.position").Int()] = entry
		}
		fmt.Fprintf(w, `{"logged":%d}`, len(entries))
	}
}

func (c *auditCollector) with(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

func TestAGTMirrorCatchesUpAfterAnOutageAndACrash(t *testing.T) {
	t.Parallel()
	collector := &auditCollector{entries: map[int64]gjson.Result{}}
	gateway := httptest.NewServer(collector)
	t.Cleanup(gateway.Close)
	w := newWorkspace(t, fmt.Sprintf("credentials: {agt: {env: AGT}}\nstorage: {audit: {provider: agt, config: {endpoint: %q, token_ref: agt}}}", gateway.URL))
	w.env = []string{"AGT=open-sesame"}
	s, run := w.serve(), newScript("mirrored")
	run.agent = "lead agent"
	s.post(run.begin() + run.turn(1) +
		run.event("tool.preflight.end", "tool:1", fields{"decision": "deny", "reason": "ask ada@example.com"}) +
		run.event("loop.cancelled", "", fields{"reason": strings.Repeat("long ", 10_000)}) + run.end("failed"))
	eventually(t, "the outage to be reported", func() bool { return strings.Contains(s.stderr.String(), "did not confirm") })
	events := w.json("logs", "mirrored")
	s.kill()
	s.restart()
	collector.with(func() { collector.up = true })
	eventually(t, "the mirror", func() (whole bool) {
		collector.with(func() { whole = len(collector.entries) == len(events) })
		return whole
	})
	s.stop()

	var outcomes []string
	for _, event := range events {
		entry := collector.entries[event.Get("position").Int()]
		for theirs, ours := range map[string]string{
			"action": "name", "event_type": "name", "data.event_id": "event_id", "data.timestamp": "timestamp", "data.run_id": "run_id",
		} {
			require.Equal(t, event.Get(ours).Str, entry.Get(theirs).Str, theirs)
		}
		require.Equal(t, "did:swarmkit:lead%20agent", entry.Get("agent_did").Str)
		require.Equal(t, event.Get("name").Str == "loop.cancelled", entry.Get("data.payload_refused").Bool())
		require.NotContains(t, entry.Raw, "ada@")
		outcomes = append(outcomes, entry.Get("outcome").Str)
	}
	require.Equal(t, "success success success success success denied success failure", strings.Join(outcomes, " "))
	require.Equal(t, w.runs()["mirrored"].Get("otel_trace_id").Str, collector.entries[1].Get("trace_id").Str)
}
