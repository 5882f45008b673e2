package index

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// bentStream returns events that keep to no contract: any name in any scope, with times that tie,
// in runs that share traces, sessions and agents.
func bentStream(random *rand.Rand) (events []event.Event) {
	names := slices.Repeat([]string{
		semconv.SessionStart, semconv.SessionEnd, semconv.LLMCallStart, semconv.LLMCallEnd, semconv.ToolCallStart, semconv.ToolCallEnd,
		semconv.ToolApprovalRequired, semconv.SkillInvoked,
	}, 8)
	for _, definition := range semconv.Catalogue() {
		names = append(names, definition.Name)
	}
	agents := []string{"lead", "writer", "critic"}
	for run := range 12 {
		envelope := event.Envelope{
			RunID: fmt.Sprint("run-", run), AgentID: pick(random, agents...), ParentAgentID: pick(random, "", "", "lead", "writer"),
			TraceID: fmt.Sprint("trace-", random.IntN(5)), SessionID: pick(random, "", "s1", "s2"),
		}
		at := int64(1+random.IntN(50)) * 1e6
		for seq := range int64(1 + random.IntN(40)) {
			at += int64(random.IntN(3)) * 1e6
			envelope.ScopeID = pick(random, "", "session:1", "turn:1", "turn:2", "tool:1", "tool:2", "subagent:1")
			if random.IntN(40) == 0 { // the run is in whichever trace its earliest event so far names
				envelope.TraceID = fmt.Sprint("trace-", random.IntN(5))
			}
			events = append(events, event.Event{
				ID: uuid.UUID{14: byte(run), 15: byte(seq)}, Name: pick(random, names...), Time: at, Seq: seq, Envelope: envelope,
				Payload: fmt.Sprintf(`{"model":%q,"status":%q,"stop_reason":%q,"tool_name":"shell","tool_call_id":%q,"skill_id":"s","child_agent_id":%q,"verdict":"pass"%s}`,
					pick(random, "gpt-4o-mini", "unknown"), pick(random, "completed", "partial", "failed"), pick(random, "end_turn", semconv.StopApprovalRequired),
					pick(random, "1", "2"), pick(random, agents...), pick(random, "", fmt.Sprintf(`,"usage":{"input_tokens":%d,"output_tokens":7}`, random.IntN(999)))),
			})
		}
	}
	return events
}

// derive stores events in commits of random sizes, with flushes, restarts and copies between them.
// It returns the rows, less what tells of arrival.
func derive(t *testing.T, events []event.Event, random *rand.Rand) (rows []string) {
	ctx, path := t.Context(), ""
	if random != nil {
		path = filepath.Join(t.TempDir(), FileName)
	}
	prices, err := price.New("", nil)
	require.NoError(t, err)
	log, err := audit.Open(ctx, memory.New())
	require.NoError(t, err)
	defer log.Close()
	w, err := Open(ctx, path, log, prices)
	require.NoError(t, err)
	defer func() { require.NoError(t, w.Close(ctx)) }()
	for done := 0; done < len(events); {
		from := done
		if done = len(events); random != nil {
			from, done = max(from-random.IntN(3), 0), min(from+1+random.IntN(60), done)
		}
		var records []audit.Record
		for _, e := range events[from:done] {
			records = append(records, audit.Record{
				ID: e.ID, Name: e.Name, Time: e.Time, Seq: e.Seq, Payload: e.Payload,
				Envelope: &audit.Envelope{Envelope: e.Envelope, Kind: audit.KindEvent, Origin: audit.OriginTelemetry},
			})
		}
		_, err := log.Append(ctx, records)
		require.NoError(t, err)
		if random != nil && random.IntN(4) > 0 {
			require.NoError(t, w.Sync(ctx, log.Head()))
			requirePlacesAsStored(t, w, records[len(records)-1])
			if random.IntN(3) == 0 {
				w.reset() // as after a restart, when all is read again
			}
		}
	}
	require.NoError(t, w.Sync(ctx, log.Head()))

	check, err := w.NewCheck(ctx, log, prices)
	require.NoError(t, err)
	require.NoError(t, audit.Scan(ctx, log, audit.Range{Through: log.Head()}, func(records []audit.Record) error { return check.Add(ctx, records) }))
	differences, err := check.Differences(ctx)
	require.NoError(t, err)
	require.Empty(t, differences)

	for _, table := range checkedTables {
		require.NoError(t, w.DB.Query(ctx, func(r *duck.Row) { rows = append(rows, table+r.Text()) },
			"SELECT t::VARCHAR FROM (SELECT COLUMNS(lambda c: c NOT LIKE '%position' AND c NOT IN ('last_heard_ns', 'known_ns')) FROM "+table+") t"))
	}
	slices.SortFunc(rows, cmp.Compare)
	return rows
}

// requirePlacesAsStored compares the places in memory, which include those of the latest record's run.
func requirePlacesAsStored(t *testing.T, w *Writer, latest audit.Record) {
	stored, err := Places.Select(t.Context(), w.DB, "ORDER BY first_position")
	require.NoError(t, err)
	for _, run := range stored {
		if got := w.PlacesAround(run.ID); got != nil || run.LastPosition == latest.Position {
			require.Equal(t, slices.DeleteFunc(slices.Clone(stored), func(r Run) bool { return r.TraceKey != run.TraceKey }), got)
		}
	}
}

func TestAnyOrderOfArrivalAndAnySplitGiveTheSameRows(t *testing.T) {
	const seeds = uint64(10)
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			events := bentStream(random)
			want := derive(t, events, nil)
			require.Greater(t, len(want), 24)
			random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
			require.Equal(t, want, derive(t, events, random))
		})
	}
}
