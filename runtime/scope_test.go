package swarmkit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/recorder"
	"github.com/swarmkit/swarmkit/semconv"
)

// deep runs body in a tool of a sub-agent, in a turn.
func deep(ctx context.Context, body func(context.Context) error) error {
	return swarmkit.Turn(ctx, swarmkit.TurnSpec{}, func(ctx context.Context) error {
		return errOf(swarmkit.Delegate(ctx, swarmkit.RunSpec{Agent: "child"}, func(ctx context.Context) (int, error) {
			return swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "inner"}, func(ctx context.Context) (int, error) { return 0, body(ctx) })
		}))
	})
}

func statuses(events []recorder.Event) (found []string) {
	for _, e := range events {
		found = append(found, e.Get("status").Str)
	}
	return found
}

func TestEveryScopeClosesHoweverItsFunctionEnds(t *testing.T) {
	for name, test := range map[string]struct {
		end    func(*swarmkit.SDK) error
		status string
	}{
		"error":    {func(*swarmkit.SDK) error { return errors.New("no") }, "failed"},
		"deadline": {func(*swarmkit.SDK) error { return fmt.Errorf("x: %w", context.DeadlineExceeded) }, "timeout"},
		"panic":    {func(*swarmkit.SDK) error { panic("boom") }, "failed"},
		"goexit":   {func(*swarmkit.SDK) error { runtime.Goexit(); return nil }, "cancelled"},
		"close":    {(*swarmkit.SDK).Close, "cancelled"},
	} {
		t.Run(name, func(t *testing.T) {
			sdk, events := recorder.New(t, "")
			var panicked any
			var done sync.WaitGroup
			done.Go(func() {
				defer func() { panicked = recover() }()
				_ = sdk.Run(t.Context(), lead, func(ctx context.Context) error {
					return deep(ctx, func(context.Context) error { return test.end(sdk) })
				})
			})
			done.Wait()
			require.Equal(t, name == "panic", panicked == "boom")
			requireClosed(t, events)
			require.Equal(t, []string{test.status, test.status}, statuses(events.Events(semconv.SessionEnd)))
		})
	}
}

func TestACancelledContextRecordsButStartsNoStep(t *testing.T) {
	sdk, events := recorder.New(t, "")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := sdk.Run(ctx, lead, func(ctx context.Context) error {
		cancel(errors.New("the user left"))
		require.NoError(t, swarmkit.RecordEvent(ctx, "last.words", nil))
		return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "t"}, mustNotRun(t)))
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, []string{"session.start", "last.words", "loop.cancelled", "session.end"}, events.Names())
	require.Contains(t, events.One(t, semconv.LoopCancelled).Get("reason").Str, "the user left")
}

func TestAStopReachesDescendantsEvenThroughADetachedContext(t *testing.T) {
	sdk, events := recorder.New(t, "")
	err := sdk.Run(t.Context(), swarmkit.RunSpec{Agent: "lead", ID: "r1"}, func(ctx context.Context) error {
		return deep(context.WithoutCancel(ctx), func(ctx context.Context) error {
			require.True(t, sdk.Stop("r1", "enough"))
			return errOf(swarmkit.Skill(ctx, swarmkit.SkillCall{ID: "s"}, mustNotRun(t)))
		})
	})
	require.ErrorIs(t, err, swarmkit.ErrStopped)
	require.Equal(t, []string{"cancelled", "cancelled"}, statuses(events.Events(semconv.SessionEnd)))
	require.False(t, sdk.Stop("r1", ""))
}

func TestAnAbandonedStreamEndsAsCancelled(t *testing.T) {
	var call *swarmkit.ModelCall
	events := record(t, "", func(ctx context.Context) error {
		return swarmkit.Turn(ctx, swarmkit.TurnSpec{}, func(ctx context.Context) (err error) {
			if _, call, err = swarmkit.StartModelCall(ctx, swarmkit.ModelRequest{Model: "m", Stream: true}); err != nil {
				return err
			}
			return call.Reasoning("hm")
		})
	})
	require.NoError(t, errors.Join(call.Text("too late"), call.End(swarmkit.ModelReply{}, nil)))
	require.Equal(t, []string{"llm.stream.delta", "llm.call.failed", "loop.iteration.end", "session.end"}, events.Names()[4:])
	require.Equal(t, "cancelled", events.One(t, semconv.LLMCallFailed).Get("status").Str)
	require.Equal(t, events.One(t, semconv.LoopIterationStart).ScopeID, events.One(t, semconv.LLMCallFailed).ScopeID)
}

func TestADeltaIsStoredAlikeWithAndWithoutASubscriber(t *testing.T) {
	var texts []string
	events := record(t, "", func(ctx context.Context) error {
		return errOf(swarmkit.CallModel(ctx, swarmkit.ModelRequest{}, func(ctx context.Context, call *swarmkit.ModelCall) (swarmkit.ModelReply, error) {
			require.NoError(t, call.Text("né"))
			watching, err := swarmkit.Bus(ctx).Subscribe("llm.stream.delta", func(e event.Event) {
				texts = append(texts, recorder.Event{Event: e}.Get("text").Str)
			})
			require.NoError(t, err)
			return swarmkit.ModelReply{}, errors.Join(call.Text("né"), watching.Wait(ctx))
		}))
	})
	deltas := events.Events(semconv.LLMStreamDelta)
	require.Equal(t, `{"delta_index":0,"chars":2,"kind":"text","provider_event_type":null}`, deltas[0].Payload)
	require.Equal(t, strings.Replace(deltas[0].Payload, "0", "1", 1), deltas[1].Payload)
	require.Equal(t, []string{"né"}, texts)
}

func TestRunsAtOnceKeepTheirEventsApart(t *testing.T) {
	sdk, events := recorder.New(t, "")
	var runs sync.WaitGroup
	for i := range 8 {
		runs.Go(func() {
			id := fmt.Sprint("r", i)
			if err := sdk.Run(t.Context(), swarmkit.RunSpec{Agent: id, ID: id}, func(ctx context.Context) error {
				return errors.Join(swarmkit.RecordEvent(ctx, "mine", swarmkit.Fields{"owner": id}), deep(ctx, tick))
			}); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	for _, e := range events.Events("mine") {
		require.Equal(t, e.RunID, e.Get("owner").Str)
	}
	last, times := map[string]event.Event{}, map[int64]bool{}
	for _, e := range events.Events() {
		require.Greater(t, e.Seq, last[e.RunID].Seq)
		require.Greater(t, e.Time, last[e.RunID].Time)
		require.False(t, times[e.Time])
		if e.AgentID == "child" {
			require.Equal(t, last[e.RunID].Seq+1, e.Seq, "a child counts on its own bus")
		}
		last[e.RunID], times[e.Time] = e.Event, true
	}
	requireClosed(t, events)
}

func TestARunStartedInAToolIsAChildAndKeepsItsEvents(t *testing.T) {
	sdk, events := recorder.New(t, "")
	require.NoError(t, sdk.Run(t.Context(), lead, func(ctx context.Context) error {
		return errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "spawn"}, func(ctx context.Context) (int, error) {
			return 0, sdk.Run(ctx, swarmkit.RunSpec{Agent: "child"}, func(ctx context.Context) error {
				return swarmkit.RecordEvent(ctx, semconv.SafetyInjectionSignal, nil)
			})
		}))
	}))
	signal := events.One(t, semconv.SafetyInjectionSignal)
	require.Equal(t, []string{"child", "lead", "{}"}, []string{signal.AgentID, signal.ParentAgentID, signal.Payload})
}

func TestAResumedRunKeepsItsIdentityAndSaysHowItEnded(t *testing.T) {
	sdk, events := recorder.New(t, "")
	var first swarmkit.RunInfo
	require.NoError(t, sdk.Run(t.Context(), lead, func(ctx context.Context) error {
		first, _ = swarmkit.Current(ctx)
		require.Error(t, swarmkit.SetOutcome(ctx, swarmkit.Outcome{Status: "done"}))
		return swarmkit.SetOutcome(ctx, swarmkit.Outcome{Status: semconv.StatusPartial, StopReason: semconv.StopApprovalRequired})
	}))
	resumed := swarmkit.RunSpec{Agent: "lead", ID: first.ID, TraceID: first.TraceID, SessionID: first.SessionID, TurnsDone: 4}
	require.NoError(t, sdk.Run(t.Context(), resumed, func(ctx context.Context) error {
		return swarmkit.Turn(ctx, swarmkit.TurnSpec{}, func(ctx context.Context) error {
			require.Error(t, swarmkit.Annotate(ctx, swarmkit.Fields{"iteration": 9}))
			return swarmkit.Annotate(ctx, swarmkit.Fields{"token_estimate_after": 77})
		})
	}))
	starts := events.Events(semconv.SessionStart)
	require.Equal(t, starts[0].Envelope, starts[1].Envelope)
	require.Equal(t, []string{"partial", "completed"}, statuses(events.Events(semconv.SessionEnd)))
	require.JSONEq(t, "[5,77]", events.One(t, semconv.LoopIterationEnd).Get("[iteration,token_estimate_after]").Raw)
}

func TestBadUseIsRefusedAndOddValuesAreNot(t *testing.T) {
	require.ErrorIs(t, errOf(swarmkit.Tool(t.Context(), swarmkit.ToolCall{Name: "t"}, mustNotRun(t))), swarmkit.ErrNoRun)
	var nested any
	for range event.MaxDepth {
		nested = []any{nested}
	}
	huge := strings.Repeat("x", event.MaxBytes+1)
	events := record(t, "", func(ctx context.Context) error {
		require.ErrorContains(t, swarmkit.RecordEvent(ctx, semconv.ToolCallEnd, nil), "frames a tool scope")
		require.ErrorContains(t, swarmkit.RecordEvent(ctx, "e", swarmkit.Fields{"agent_id": "x"}), `"agent_id"`)
		require.ErrorContains(t, swarmkit.RecordEvent(ctx, "e", "text"), "is a string")
		require.ErrorContains(t, swarmkit.RecordEvent(ctx, "e", swarmkit.Fields{"v": nested}), "nested")
		require.ErrorContains(t, swarmkit.RecordEvent(ctx, "e", swarmkit.Fields{"v": huge}), "the limit is 8 MiB")
		for _, result := range []any{make(chan int), nested, huge} {
			require.NoError(t, errOf(swarmkit.Tool(ctx, swarmkit.ToolCall{Name: "odd"}, returns(result))))
		}
		return swarmkit.RecordEvent(ctx, "e", swarmkit.Fields{"nan": math.NaN(), "bad": "\xff<", "ok": 1.5})
	})
	require.JSONEq(t, `{"nan":null,"bad":"\ufffd<","ok":1.5}`, events.One(t, "e").Payload)
	for _, e := range events.Events(semconv.ToolResultReady) {
		require.Contains(t, e.Get("result_preview").Str, "[not recorded")
	}
	requireClosed(t, events)
}

func TestParallelLimitsTimesOutAndFailsFast(t *testing.T) {
	waits := func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}
	children := func(runs ...func(context.Context) (int, error)) (all []swarmkit.Child[int]) {
		for i, run := range runs {
			all = append(all, swarmkit.Child[int]{Spec: swarmkit.RunSpec{Agent: fmt.Sprint("c", i)}, Run: run})
		}
		return all
	}
	broken := errors.New("broken")
	events := record(t, "", func(ctx context.Context) error {
		out, err := swarmkit.Parallel(ctx, swarmkit.Group[int]{Timeout: time.Millisecond, Children: children(waits)})
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, semconv.StatusTimeout, out.Results[0].Status)

		out, err = swarmkit.Parallel(ctx, swarmkit.Group[int]{FailFast: true, MaxConcurrency: 2, Children: children(waits, fails[int](broken), returns(1))})
		require.EqualError(t, err, "c1: broken")
		require.Equal(t, semconv.StatusCancelled, out.Results[0].Status)
		require.Empty(t, out.Results[2].RunID, "it never started")

		require.Panics(t, func() {
			_, _ = swarmkit.Parallel(ctx, swarmkit.Group[int]{Children: children(waits, func(context.Context) (int, error) { panic("boom") })})
		})
		return nil
	})
	require.Equal(t, []string{"timeout", "failed", "failed"}, statuses(events.Events(semconv.ParallelRunEnd)))
	require.Len(t, events.Events(semconv.ParallelSlotReleased), len(events.Events(semconv.ParallelSlotAcquired)))
	requireClosed(t, events)
}
