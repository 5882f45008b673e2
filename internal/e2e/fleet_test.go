package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/pgtest"
)

// balancer is senders behind a load balancer.
type balancer struct {
	t       *testing.T
	nodes   []*server
	refused atomic.Int64
}

// send offers events to each node in turn until one acknowledges them.
func (b *balancer) send(first int, events string) {
	for node := first; b.t.Context().Err() == nil; node++ {
		url := "http://" + b.nodes[node%len(b.nodes)].http + "/v1/events"
		if status, _ := request(http.MethodPost, url, events, "Content-Type", "application/x-ndjson"); status == http.StatusOK {
			return
		}
		b.refused.Add(1)
		time.Sleep(20 * time.Millisecond)
	}
}

func TestAFleetLosesNothingWhenANodeIsKilledAndPostgresCrashes(t *testing.T) {
	t.Parallel()
	const senders, turns, eventsOfRun = 6, 5, 2 + 4*5
	db, j := pgtest.Start(t), newJaeger(t).start()
	config, err := filepath.Abs("../../collector-config/fleet.yaml")
	require.NoError(t, err)
	var nodes []*server
	for range 3 {
		w := newWorkspace(t, "")
		w.env = []string{"SWARMKIT_DATABASE_URL=" + db.URL()}
		nodes = append(nodes, w.serve("--config", config, "--forward", j.url()))
	}
	fleet := &balancer{t: t, nodes: nodes}

	// Each run is spread over all nodes, and each of its turns is also sent to two at once.
	var runs atomic.Int64
	var enough atomic.Bool
	var sending sync.WaitGroup
	t.Cleanup(sending.Wait)
	for sender := range senders {
		sending.Go(func() {
			for n := 0; !enough.Load() && t.Context().Err() == nil; n++ {
				run := newScript(fmt.Sprintf("run-%d-%d", sender, n))
				fleet.send(n, run.begin())
				for turn := 1; turn <= turns; turn++ {
					events := run.turn(turn)
					sending.Go(func() { fleet.send(n+turn+1, events) })
					fleet.send(n+turn, events)
				}
				fleet.send(n+2, run.end("completed"))
				runs.Add(1)
			}
		})
	}
	goOn := func() {
		target := runs.Load() + 3*senders
		eventually(t, "more runs", func() bool { return runs.Load() >= target })
	}
	goOn()
	nodes[0].kill() // it started first, so it is the one that forwards
	goOn()
	db.Crash()
	before := fleet.refused.Load()
	eventually(t, "senders to be refused", func() bool { return fleet.refused.Load() > before+5*senders })
	db.Restart()
	goOn()
	enough.Store(true)
	sending.Wait()

	nodes[0].restart()
	laptop := onPostgres(t, db.URL(), "")
	want := laptop.run("events")
	seen := map[string]bool{}
	for i, event := range jsonLines(t, want) {
		require.EqualValues(t, i+1, event.Get("position").Int())
		seen[event.Get("run_id").Str+"/"+event.Get("seq").Raw] = true
	}
	require.Len(t, seen, int(runs.Load())*eventsOfRun, "every acknowledged event")
	require.Equal(t, len(seen), strings.Count(want, "\n"), "each exactly once")
	for _, run := range laptop.runs() {
		require.EqualValues(t, 100*turns, run.Get("tokens_in").Int())
		require.Len(t, j.await(run.Get("otel_trace_id").Str, eventsOfRun), 1+2*turns)
	}
	laptop.run("verify")
	for _, s := range nodes {
		require.Equal(t, want, s.w.run("events"))
		require.Equal(t, laptop.runs(), s.w.runs())
		s.w.run("verify")
		s.stop()
		require.NotContains(t, s.stderr.String(), pgtest.Password)
	}
	t.Logf("%d runs, %d requests sent again", runs.Load(), fleet.refused.Load())
}

func TestAFrozenNodesForwardingMovesToAnother(t *testing.T) {
	t.Parallel()
	db, j := pgtest.Start(t), newJaeger(t).start()
	frozen := onPostgres(t, db.URL(), "node_timeout: 2s").serve("--forward", j.url())
	forwarded := func(s *server, run string, events int64) { j.await(s.w.runs()[run].Get("otel_trace_id").Str, events) }
	open := newScript("open")
	frozen.post(open.begin() + open.turn(1) + newScript("before").whole(1))
	forwarded(frozen, "before", 6)
	other := onPostgres(t, db.URL(), "node_timeout: 2s").serve("--forward", j.url())

	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGSTOP))
	(&balancer{t: t, nodes: []*server{other}}).send(0, open.turn(2)+open.end("completed"))
	forwarded(other, "open", 10)
	require.NoError(t, frozen.cmd.Process.Signal(syscall.SIGCONT))
	other.stop()
	(&balancer{t: t, nodes: []*server{frozen}}).send(0, newScript("after").whole(1))
	forwarded(frozen, "after", 6)
	forwarded(frozen, "open", 10) // the node that thawed has sent no part of it again
}

func TestEveryNodeSeesWhatAnyHasAcknowledged(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t)
	a, b := onPostgres(t, db.URL(), "").serve(), onPostgres(t, db.URL(), "").serve()
	run := newScript("spread")
	a.post(run.begin())
	following := b.w.start("logs", "spread", "--follow")
	laptop := onPostgres(t, db.URL(), "")
	for turn := 1; turn <= 3; turn++ {
		a.post(run.turn(turn))
		for _, w := range []*workspace{b.w, laptop, laptop} {
			require.Equal(t, fmt.Sprint(turn), w.figures("spread", "llm_calls"))
		}
	}
	a.post(run.end("completed"))
	require.Zero(t, following.wait())
	require.Len(t, jsonLines(t, following.stdout.String()), 14)

	// A masked run id is told apart by a keyed digest, on which the nodes must agree.
	masked := newScript("ada@example.com").whole(1)
	a.post(masked)
	b.post(masked)
	require.Len(t, b.w.json("events"), 14+6)

	require.NoError(t, db.Exec("CREATE ROLE auditor LOGIN PASSWORD 'looks' IN ROLE pg_read_all_data"))
	auditor := onPostgres(t, strings.Replace(db.URL(), "swarmkit:"+pgtest.Password, "auditor:looks", 1), "")
	require.True(t, slices.Contains(column(auditor.json("status"), "run_id"), "spread"), "a role that may only read can query")
	auditor.run("verify")

	said := onPostgres(t, strings.Replace(db.URL(), pgtest.Password, "hunter2", 1), "").fails("status")
	require.Contains(t, said, "password authentication failed")
	require.NotContains(t, said, "hunter2")
}

func TestAReviewAskedOnOneNodeIsAnsweredOnAnother(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t)
	a, b, c := onPostgres(t, db.URL(), "").serve(), onPostgres(t, db.URL(), "").serve(), onPostgres(t, db.URL(), "").serve()
	agent := a.w.asker("review")
	id := b.w.pendingReview().Get("review_queue_id").Str
	b.w.run("review", "approve", id)
	require.Zero(t, agent.wait(), agent.stderr.String())
	require.True(t, agent.says("answer").Get("open").Bool())
	require.Contains(t, c.w.fails("review", "reject", id), "already approved")

	// Of answers that race on different nodes, one counts.
	run := newScript("raced")
	begin := run.begin()
	asked, requestID := run.ask("q", fields{"summary": "pay 5"})
	a.post(begin + asked)
	approve, reject := b.w.start("review", "approve", requestID), c.w.start("review", "reject", requestID)
	require.ElementsMatch(t, []int{0, 1}, []int{approve.wait(), reject.wait()})
	require.Len(t, a.w.eventsNamed("raced", "hitl_resolved"), 1)
}

func TestATokenHoldsOnEveryNode(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t)
	a, b := onPostgres(t, db.URL(), "").serve(), onPostgres(t, db.URL(), "").serve("--require-token")
	reader := elsewhere(t, "http://"+b.http, a.w.newToken("ann", "read"))
	reader.run("status")
	a.w.run("token", "revoke", "ann")
	eventually(t, "the other node to refuse the token", func() bool { return reader.try("", "status").status != 0 })
}

func TestVerifyReportsCommitsThatPostgresHasLost(t *testing.T) {
	t.Parallel()
	db := pgtest.Start(t)
	w := onPostgres(t, db.URL(), "")
	s := w.serve()
	s.post(newScript("kept").whole(1))
	s.post(newScript("lost").whole(1))
	w.run("checkpoint")
	checkUp := w.try("", "doctor")
	require.NotContains(t, checkUp.stdout+checkUp.stderr, pgtest.Password)

	// As after a failover to a replica that was behind.
	require.NoError(t, db.Exec(`SET session_replication_role = replica; SET search_path = swarmkit_audit;
		DELETE FROM records WHERE position > 6; DELETE FROM envelopes WHERE first_position > 6; UPDATE head SET position = 6`))
	status, _ := request(http.MethodPost, "http://"+s.http+"/v1/events", newScript("next").whole(1), "Content-Type", "application/x-ndjson")
	require.Equal(t, http.StatusServiceUnavailable, status)
	require.Contains(t, w.damage(), "12")
	s.kill()
	require.Contains(t, w.damage(), "12")
}
