package metrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// node is a log with its tables and metrics.
type node struct {
	testing.TB
	ws   *workspace.Workspace
	log  *audit.Log
	runs int
	*Metrics
	stop func()
}

type live struct {
	*index.Writer
	log *audit.Log
}

func (l live) Grown(after int64) <-chan struct{} { return l.log.Grown(after) }

func newNode(t testing.TB) *node {
	n := &node{TB: t, ws: &workspace.Workspace{Dir: t.TempDir(), Config: workspace.DefaultConfig()}, stop: func() {}}
	require.NoError(t, n.ws.MakeState())
	var err error
	n.log, err = audit.Open(t.Context(), memory.New())
	require.NoError(t, err)
	t.Cleanup(func() {
		n.stop()
		require.NoError(t, n.log.Close())
	})
	n.restart(1)
	return n
}

// restart starts anew, with a price in dollars for each call.
func (n *node) restart(dollars float64) {
	n.stop()
	prices, err := price.New("", []price.Override{{Model: "m", Input: &dollars, Output: &dollars}})
	require.NoError(n, err)
	tables, err := index.Open(n.Context(), n.ws.State(index.FileName), n.log, prices)
	require.NoError(n, err)
	store := &query.Store{Workspace: n.ws, Log: n.log, Index: &tables.Index, Prices: prices, Live: live{tables, n.log}}
	n.Metrics, err = New(n.Context(), Source{Store: store, Log: n.log, Followers: func() []follow.Status { return nil }, Logger: zap.NewNop()})
	require.NoError(n, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.stop = func() {
		cancel()
		running.Wait()
		require.NoError(n, n.Close(context.Background()))
		require.NoError(n, tables.Close(context.Background()))
	}
}

// add commits runs with that many calls of a million tokens.
func (n *node) add(runs, calls int) {
	var records []audit.Record
	for range runs {
		n.runs++
		envelope := &audit.Envelope{Kind: audit.KindEvent, RunID: fmt.Sprint("run-", n.runs), AgentID: fmt.Sprint("agent-", n.runs%20)}
		add := func(name, payload string) {
			records = append(records, audit.Record{ID: uuid.New(), Name: name, Time: 1e18 + int64(len(records))*1e6, Payload: payload, Envelope: envelope})
		}
		add("session.start", "{}")
		for range calls {
			add("llm.call.start", `{"model":"m"}`)
			add("llm.call.end", `{"usage":{"input_tokens":1000000,"output_tokens":0}}`)
		}
		add("session.end", "{}")
	}
	_, err := n.log.Append(n.Context(), records)
	require.NoError(n, err)
}

var costSeries = regexp.MustCompile(`(?m)^swarmkit_(cost_usd_total|stored_cost_usd)\{.*\} (.*)$`)

// cost returns the counter and the gauge.
func (n *node) cost() (dollars [2]float64) {
	answer := httptest.NewRecorder()
	n.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for i, match := range costSeries.FindAllStringSubmatch(answer.Body.String(), -1) {
		dollars[i], _ = strconv.ParseFloat(match[2], 64)
	}
	return dollars
}

func TestCountersGoOnPastRetentionAndNewPrices(t *testing.T) {
	n := newNode(t)
	n.add(5, 1)
	old := n.log.Head()
	n.add(1, 1)
	require.Equal(t, [2]float64{6, 6}, n.cost())

	// Between two scrapes, five runs go and two come.
	require.NoError(t, n.log.PruneThrough(t.Context(), old))
	n.add(2, 1)
	require.Equal(t, [2]float64{8, 3}, n.cost())
	n.restart(1)
	require.Equal(t, [2]float64{8, 3}, n.cost())

	// A higher price is no spending, and a lower one hides none.
	n.restart(10)
	require.Equal(t, [2]float64{8, 30}, n.cost())
	n.restart(0.5)
	n.add(1, 1)
	require.Equal(t, [2]float64{8.5, 2}, n.cost())
}

func BenchmarkRefresh(b *testing.B) {
	for _, calls := range []int{1000, 100_000, 1_000_000} {
		b.Run(fmt.Sprint(calls, " calls"), func(b *testing.B) {
			n := newNode(b)
			for range calls / 1000 {
				n.add(100, 10)
			}
			require.NoError(b, n.derived.refresh(b.Context()))
			for b.Loop() {
				n.add(1, 10)
				require.NoError(b, n.derived.refresh(b.Context()))
			}
		})
	}
}
