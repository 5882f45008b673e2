package index

import (
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/price"
	"github.com/swarmkit/swarmkit/semconv"
)

func TestARunThatMovesToAnotherTraceLeavesItsParentsTotal(t *testing.T) {
	ctx := t.Context()
	prices, err := price.New("", nil)
	require.NoError(t, err)
	for _, forgets := range []bool{false, true} {
		log, err := audit.Open(ctx, memory.New())
		require.NoError(t, err)
		w, err := Open(ctx, "", log, prices)
		require.NoError(t, err)
		add := func(time int64, name string, envelope event.Envelope) {
			_, err := log.Append(ctx, []audit.Record{{
				ID: uuid.New(), Name: name, Time: time, Seq: event.NoSeq, Payload: `{"usage":{"input_tokens":5,"output_tokens":1}}`,
				Envelope: &audit.Envelope{Envelope: envelope, Kind: audit.KindEvent, Origin: audit.OriginTelemetry},
			}})
			require.NoError(t, err)
			require.NoError(t, w.Sync(ctx, log.Head()))
		}
		add(1, semconv.SessionStart, event.Envelope{RunID: "parent", TraceID: "first"})
		add(3, semconv.LLMCallEnd, event.Envelope{RunID: "child", TraceID: "first", ParentRunID: "parent"})
		if forgets {
			w.reset()
		}
		add(2, semconv.SessionStart, event.Envelope{RunID: "child", TraceID: "second"})

		rows, err := Runs.Select(ctx, w.DB, "WHERE run_id = 'parent'")
		require.NoError(t, err)
		require.Zero(t, rows[0].Total.TokensIn, "forgets: %v", forgets)
		require.Len(t, w.PlacesAround("parent"), 1)
		require.NoError(t, w.Close(ctx))
		require.NoError(t, log.Close())
	}
}
