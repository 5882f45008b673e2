package swarmkit_test

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/sample"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/recorder"
	"github.com/swarmkit/swarmkit/semconv"
)

// guaranteed has the fields that the contract promises, none of which may be null in the sample.
func guaranteed() map[string]string {
	fields := map[string]string{
		semconv.SessionEnd:         "status stop_reason duration_ms warnings",
		semconv.LoopIterationStart: "iteration message_count tool_calls_used token_estimate_before",
		semconv.LoopIterationEnd:   "tool_calls_in_iteration tool_call_names tool_failures token_estimate_after",
		semconv.LLMRequestPrepared: "system_chars tool_count tool_names",
		semconv.LLMStreamDelta:     "kind text chars delta_index provider_event_type",
		semconv.LLMStreamCompleted: "delta_count text_chars reasoning_chars",
		semconv.LLMCallEnd:         "usage latency_ms finish_reason",
		semconv.ToolCallDetected:   "arguments_preview arguments_json arguments argument_keys",
		semconv.RunStarted:         "topology_id trigger_source inputs",
		semconv.RunEnded:           "status total_cost_usd duration_ms",
	}
	for _, name := range []string{
		semconv.ToolCallStart, semconv.ToolDispatchSelected, semconv.ToolExecutionStart, semconv.ToolExecutionEnd,
		semconv.ToolResultReady, semconv.ToolCallEnd, semconv.ToolCallFailed,
	} {
		fields[name] = "tool_call_id tool_name arguments arguments_json argument_keys"
	}
	return fields
}

func TestEveryEventOfTheCatalogueIsEmittedWithItsFields(t *testing.T) {
	sdk, events := recorder.New(t, sample.Config+"audit: {level: detailed}", swarmkit.WithConfirmer(sample.Approve))
	require.NoError(t, sample.Run(t.Context(), sdk, "r1", 3))
	require.NoError(t, sdk.Run(t.Context(), lead, func(ctx context.Context) error {
		return swarmkit.RecordEvent(ctx, semconv.HITLRequested, swarmkit.Fields{"review_queue_id": "q1", "summary": "look"})
	}))

	serverOnly := []string{
		semconv.HITLResolved, semconv.StopRequested, semconv.EventRejected, semconv.TriggerMissed, semconv.TokenCreated,
		semconv.TokenRevoked, semconv.LogExported, semconv.LogSettingsChanged, semconv.LogPruned, semconv.RunTruncated,
	}
	for _, definition := range semconv.Catalogue() {
		if !slices.Contains(serverOnly, definition.Name) {
			require.NotEmpty(t, events.Events(definition.Name), definition.Name)
		}
	}
	promised := guaranteed()
	for _, e := range events.Events() {
		whole, err := json.Marshal(e.Event)
		require.NoError(t, err)
		require.True(t, jsontext.Value(whole).IsValid(), "a key is repeated in %s", whole)
		for _, value := range []string{e.RunID, e.AgentID, e.RequestID, e.TraceID, e.SessionID, e.RunKind, e.ExecutionMode, e.Phase, e.ScopeID} {
			require.NotEmpty(t, value, "%s", whole)
		}
		require.Equal(t, e.RunKind == semconv.RunKindSubagent, e.ParentAgentID == "lead" && e.ParentRunID == "r1", "%s", whole)
		keys := promised[e.Name]
		if strings.Contains(keys, "arguments_json") && e.Get("tool_name").Str == "shell" {
			keys += " shell_command shell_cwd"
		}
		for key := range strings.FieldsSeq(keys) {
			require.NotNil(t, e.Get(key).Value(), "%s in %s", key, whole)
		}
	}

	start := events.Events(semconv.SessionStart)[0]
	require.JSONEq(t, `["gpt-4o","chat",true,5,9]`, start.Get("[model,api_mode,stream,max_iterations,max_tool_calls]").Raw)
	require.JSONEq(t, `[2,8,"go on",1,["shell"]]`,
		events.Events(semconv.LLMRequestPrepared)[1].Get("[message_count,system_chars,input_preview,tool_count,tool_names]").Raw)
	require.JSONEq(t, `[3,["shell","read","judge"],1,110]`,
		events.One(t, semconv.LoopIterationEnd).Get("[tool_calls_in_iteration,tool_call_names,tool_failures,token_estimate_after]").Raw)
	require.JSONEq(t, `["command","cwd"]`, events.Events(semconv.ToolCallStart)[0].Get("argument_keys").Raw)
	require.Equal(t, "tool:call_1", events.One(t, semconv.SafetyDestructiveAction).ScopeID)
	require.Equal(t, "ls", events.One(t, semconv.SafetyDestructiveAction).Get("arguments.command").Str)
	require.Equal(t, "coder", events.One(t, semconv.SubagentResultFallback).Get("child_agent_id").Str)
	require.Equal(t, "r1", events.One(t, semconv.SubagentResultFallback).RunID)
	require.Equal(t, semconv.PhaseSynthesis, events.One(t, semconv.SynthesisMergeEnd).Phase)
	require.Equal(t, "fan-out", events.One(t, semconv.ParallelRunEnd).Get("workflow_id").Str)
	require.Equal(t, "partial", events.One(t, semconv.ParallelRunEnd).Get("status").Str)
	require.Len(t, events.Events(semconv.LLMCallStart), sample.ModelCalls)
	requireClosed(t, events)
}

// requireClosed checks that each scope that opened has closed.
func requireClosed(t *testing.T, events *recorder.Recorder) {
	t.Helper()
	open := map[string]int{}
	for _, e := range events.Events() {
		if definition := semconv.Lookup(e.Name); definition != nil {
			switch key := e.RunID + " " + e.ScopeID + " " + string(definition.Scope); definition.Role {
			case semconv.Opens:
				open[key]++
			case semconv.Closes:
				open[key]--
			}
		}
	}
	for key, n := range open {
		require.Zero(t, n, key)
	}
}
