package query

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// lagging is a store whose tables move only when a call asks them to.
type lagging struct {
	*index.Writer
	*testing.T
	log   *audit.Log
	store *Store
	clock int64
}

func (l *lagging) Grown(after int64) <-chan struct{} { return l.log.Grown(after) }

func newLagging(t *testing.T) *lagging {
	ws := &workspace.Workspace{Dir: t.TempDir(), Config: workspace.DefaultConfig()}
	prices, err := ws.Prices()
	require.NoError(t, err)
	l := &lagging{T: t, clock: time.Now().UnixNano()}
	l.log, err = audit.Open(t.Context(), memory.New())
	require.NoError(t, err)
	l.Writer, err = index.Open(t.Context(), "", l.log, prices)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, l.Close(t.Context()))
		require.NoError(t, l.log.Close())
	})
	l.store = &Store{Workspace: ws, Log: l.log, Index: &l.Index, Prices: prices, Live: l}
	return l
}

func (l *lagging) add(envelope event.Envelope, name, payload string) {
	l.clock += 1e6
	envelope.AgentID = cmp.Or(envelope.AgentID, "agent")
	_, err := l.log.Append(l.Context(), []audit.Record{{
		ID: uuid.New(), Name: name, Time: l.clock, Seq: event.NoSeq, Payload: payload,
		Envelope: &audit.Envelope{Envelope: envelope, Kind: audit.KindEvent, Origin: audit.OriginTelemetry},
	}})
	require.NoError(l, err)
}

func (l *lagging) catchUp() { require.NoError(l, l.Sync(l.Context(), l.log.Head())) }

func TestARunIsFoundAsOfAllThatWasAcknowledged(t *testing.T) {
	run := event.Envelope{RunID: "run-1", TraceID: "trace", SessionID: "chat"}
	for name, c := range map[string]struct {
		late     event.Envelope
		runs     int
		waits    bool
		conflict string
	}{
		"another run's event":  {late: event.Envelope{RunID: "other", TraceID: "elsewhere"}, runs: 1},
		"its own event":        {late: event.Envelope{RunID: "run-1"}, runs: 2, waits: true},
		"a child's bare event": {late: event.Envelope{RunID: "child"}, runs: 2, waits: true},
		"a new run in it":      {late: event.Envelope{RunID: "new", TraceID: "trace"}, runs: 3, waits: true},
		"a run in its session": {late: event.Envelope{RunID: "next", SessionID: "chat"}, runs: 2, waits: true},
		"a run of a like name": {late: event.Envelope{RunID: "run-2"}, conflict: "names several runs"},
		"a trace of that name": {late: event.Envelope{RunID: "other", TraceID: "run-"}, runs: 1, waits: true},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLagging(t)
			if l.add(run, semconv.SessionStart, "{}"); c.runs > 1 {
				l.add(event.Envelope{RunID: "child", TraceID: "trace", ParentRunID: run.RunID}, semconv.SessionStart, "{}")
			}
			l.catchUp()
			l.add(c.late, semconv.SessionEnd, "{}")
			at, err := l.store.locate(t.Context(), turns, "run-")
			if c.conflict != "" {
				require.ErrorContains(t, err, c.conflict)
				return
			}
			require.NoError(t, err)
			require.Equal(t, c.waits, l.Lag() == 0, "whether it waited for the tables")
			require.Len(t, at.trace, c.runs)
			l.catchUp()
			want, err := l.store.locate(t.Context(), turns, "run-")
			require.NoError(t, err)
			require.Equal(t, want, at)
		})
	}
}

func TestAnAccountIsHeadedByTheRunsRow(t *testing.T) {
	l := newLagging(t)
	paused, next := event.Envelope{RunID: "paused", SessionID: "chat"}, event.Envelope{RunID: "next", SessionID: "chat"}
	l.add(paused, semconv.SessionStart, "{}")
	l.add(paused, semconv.ToolApprovalRequired, `{"tool_name":"refund","tool_call_id":"1"}`)
	l.add(paused, semconv.SessionEnd, `{"status":"partial","stop_reason":"approval_required"}`)
	l.catchUp()
	l.add(next, semconv.SessionStart, "{}")
	for _, id := range []string{"paused", "next"} {
		why, err := l.store.Why(t.Context(), ExplainRequest{Run: id})
		require.NoError(t, err)
		row, err := l.store.FindRun(t.Context(), id)
		require.NoError(t, err)
		require.NotEmpty(t, row.ResumedBy+row.Resumes)
		require.Equal(t, l.store.RunOf(&row), why.Run)
	}
}

func TestStatusListsOpenRunsFirstHoweverOld(t *testing.T) {
	l := newLagging(t)
	for i := range 10 {
		run := event.Envelope{RunID: fmt.Sprint(i)}
		if l.add(run, semconv.SessionStart, "{}"); i != 0 && i != 8 {
			l.add(run, semconv.SessionEnd, "{}")
		}
	}
	all := []string{"8", "0", "9", "7", "6", "5", "4", "3", "2", "1"}
	for limit, listed := range map[int]int{0: 10, 1: 1, 4: 4, 10: 10, 1<<63 - 1: 10} {
		status, err := l.store.Status(t.Context(), StatusRequest{Limit: limit, Agent: "agent"})
		require.NoError(t, err)
		var ids []string
		for _, run := range status.Runs {
			ids = append(ids, run.RunID)
		}
		require.Equal(t, all[:listed], ids)
		require.Equal(t, listed < len(all), status.More)
	}
}

func TestStatusListsOnlyTheReviewsOfChosenTraces(t *testing.T) {
	l := newLagging(t)
	l.add(event.Envelope{RunID: "lead", TraceID: "trace", AgentID: "planner"}, semconv.SessionStart, "{}")
	l.add(event.Envelope{RunID: "child", TraceID: "trace", ParentRunID: "lead"}, semconv.HITLRequested, `{"review_queue_id":"q"}`)
	l.add(event.Envelope{RunID: "other", AgentID: "billing"}, semconv.SessionStart, "{}")
	for agent, reviews := range map[string]int{"": 1, "agent": 1, "planner": 1, "billing": 0} {
		status, err := l.store.Status(t.Context(), StatusRequest{Agent: agent})
		require.NoError(t, err)
		require.Len(t, status.Reviews, reviews, agent)
	}
}

func TestALargeRunIsReadWholeAndOnce(t *testing.T) {
	const events = 4*audit.Page + 1001
	l := newLagging(t)
	l.add(event.Envelope{RunID: "before"}, semconv.SessionStart, "{}")
	records := make([]audit.Record, events)
	envelope := &audit.Envelope{RunID: "large", Kind: audit.KindEvent, Origin: audit.OriginTelemetry}
	for i := range records {
		records[i] = audit.Record{ID: uuid.New(), Name: "step", Time: int64(i + 1), Seq: int64(i), Payload: "{}", Envelope: envelope}
	}
	_, err := l.log.Append(t.Context(), records)
	require.NoError(t, err)
	why, err := l.store.Why(t.Context(), ExplainRequest{Run: "large"})
	require.NoError(t, err)
	require.EqualValues(t, events, why.Run.Events)
}
