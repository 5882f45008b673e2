// Code generated from registry.yaml. DO NOT EDIT.

package semconv

import "go.opentelemetry.io/otel/attribute"

// Attribute keys.
const (
	// The event's UUID.
	AttrEventID attribute.Key = "swarmkit.event.id"
	// `seq`: the event's number on its bus.
	AttrEventSeq attribute.Key = "swarmkit.event.seq"
	// `payload` without the envelope, as JSON text.
	AttrEventPayload attribute.Key = "swarmkit.event.payload"
	// The redaction level the sender has applied.
	AttrAuditLevel attribute.Key = "swarmkit.audit.level"
	// `run_id`.
	AttrRunID attribute.Key = "swarmkit.run.id"
	// `agent_id`.
	AttrAgentID attribute.Key = "swarmkit.agent.id"
	// `request_id`.
	AttrRequestID attribute.Key = "swarmkit.request.id"
	// `trace_id`, as the producer wrote it.
	AttrTraceID attribute.Key = "swarmkit.trace.id"
	// `session_id`.
	AttrSessionID attribute.Key = "swarmkit.session.id"
	// `parent_agent_id`.
	AttrParentAgentID attribute.Key = "swarmkit.parent_agent.id"
	// `run_kind`.
	AttrRunKind attribute.Key = "swarmkit.run.kind"
	// `execution_mode`.
	AttrExecutionMode attribute.Key = "swarmkit.execution_mode"
	// `phase`.
	AttrPhase attribute.Key = "swarmkit.phase"
	// `scope_id`.
	AttrScopeID attribute.Key = "swarmkit.scope.id"
	// The run that started this one, when known.
	AttrParentRunID attribute.Key = "swarmkit.parent_run.id"
	// The parent of the event's span, as 16 hex digits, when known.
	AttrParentSpanID attribute.Key = "swarmkit.parent_span.id"
	// Which kind of scope the span is.
	AttrScopeKind attribute.Key = "swarmkit.scope.kind"
	// How the scope ended.
	AttrStatus attribute.Key = "swarmkit.status"
	// Why a run ended.
	AttrStopReason attribute.Key = "swarmkit.stop_reason"
	// A decision skill's verdict.
	AttrVerdict attribute.Key = "swarmkit.verdict"
	// What policy or a person decided about the action.
	AttrDecision attribute.Key = "swarmkit.decision"
	// What a model call cost. Absent when unpriced.
	AttrCostUSD attribute.Key = "swarmkit.cost.usd"
	// Stream deltas that are in the log but not on the span.
	AttrDeltasOmitted attribute.Key = "swarmkit.deltas.omitted"
	// The span whose late events this one carries.
	AttrContinues attribute.Key = "swarmkit.continues"
	// The trace that a span was in before `swarmkit run` moved it into its run's.
	AttrOriginalTraceID attribute.Key = "swarmkit.original_trace.id"
	// What was cut to fit a back end. The log has it whole.
	AttrCut attribute.Key = "swarmkit.cut"
	// `invoke_agent`, `chat`, `execute_tool` or `invoke_workflow`.
	AttrOperationName attribute.Key = "gen_ai.operation.name"
	// The agent.
	AttrAgentName attribute.Key = "gen_ai.agent.name"
	// The session.
	AttrConversationID attribute.Key = "gen_ai.conversation.id"
	// The model's provider, when known.
	AttrProviderName attribute.Key = "gen_ai.provider.name"
	// The model that was asked for.
	AttrRequestModel attribute.Key = "gen_ai.request.model"
	// The model that answered.
	AttrResponseModel attribute.Key = "gen_ai.response.model"
	// Input tokens, cached ones included.
	AttrInputTokens attribute.Key = "gen_ai.usage.input_tokens"
	// Output tokens, reasoning included.
	AttrOutputTokens attribute.Key = "gen_ai.usage.output_tokens"
	// The part of the input read from a cache.
	AttrCacheReadTokens attribute.Key = "gen_ai.usage.cache_read.input_tokens"
	// The part of the input written to a cache.
	AttrCacheWriteTokens attribute.Key = "gen_ai.usage.cache_creation.input_tokens"
	// The part of the output spent on reasoning.
	AttrReasoningTokens attribute.Key = "gen_ai.usage.reasoning.output_tokens"
	// The tool or skill.
	AttrToolName attribute.Key = "gen_ai.tool.name"
	// The model's id for the call.
	AttrToolCallID attribute.Key = "gen_ai.tool.call.id"
	// The workflow.
	AttrWorkflowName attribute.Key = "gen_ai.workflow.name"
	// The error's code, on a scope that failed.
	AttrErrorType attribute.Key = "error.type"
	// The sender.
	AttrServiceName attribute.Key = "service.name"
	// Where the sender runs.
	AttrEnvironment attribute.Key = "deployment.environment.name"
)

// Event names.
const (
	// An execution of a run begins.
	SessionStart = "session.start"
	// The execution ends.
	SessionEnd = "session.end"
	// A topology starts; frames the same execution as `session.start`.
	RunStarted = "run_started"
	// A topology ends; frames the same execution as `session.end`.
	RunEnded = "run_ended"
	// A turn begins.
	LoopIterationStart = "loop.iteration.start"
	// The turn ends.
	LoopIterationEnd = "loop.iteration.end"
	// The run saw a cancellation.
	LoopCancelled = "loop.cancelled"
	// An error ended the loop.
	LoopError = "loop.error"
	// A budget of the run is spent.
	LoopBudgetExceeded = "loop.budget.exceeded"
	// Planning begins.
	PlanningStart = "planning.start"
	// The planner's input is ready.
	PlanningInputPrepared = "planning.input.prepared"
	// A plan exists.
	PlanningEnd = "planning.end"
	// Planning failed.
	PlanningFailed = "planning.failed"
	// A request is ready to send.
	LLMRequestPrepared = "llm.request.prepared"
	// A model call begins.
	LLMCallStart = "llm.call.start"
	// One chunk of text or reasoning.
	LLMStreamDelta = "llm.stream.delta"
	// The stream's totals.
	LLMStreamCompleted = "llm.stream.completed"
	// The model answered. `usage` has `input_tokens` and `output_tokens`, and their parts `cached_tokens`, `cache_write_tokens` and `reasoning_tokens`.
	LLMCallEnd = "llm.call.end"
	// The call failed or was cancelled.
	LLMCallFailed = "llm.call.failed"
	// The answer was parsed.
	LLMOutputParsed = "llm.output.parsed"
	// The answer was empty.
	LLMOutputEmpty = "llm.output.empty"
	// The model asked for a tool.
	ToolCallDetected = "tool.call.detected"
	// Policy is consulted.
	ToolPreflightStart = "tool.preflight.start"
	// Policy said `allow`, `deny` or `confirm`.
	ToolPreflightEnd = "tool.preflight.end"
	// The call is accepted.
	ToolCallStart = "tool.call.start"
	// A way to run it is chosen.
	ToolDispatchSelected = "tool.dispatch.selected"
	// Arguments are checked.
	ToolValidationStart = "tool.validation.start"
	// The check's result.
	ToolValidationEnd = "tool.validation.end"
	// A person must approve the call.
	ToolApprovalRequired = "tool.approval.required"
	// The producer's account of the approval.
	ToolApprovalResolved = "tool.approval.resolved"
	// The tool starts.
	ToolExecutionStart = "tool.execution.start"
	// The tool returns.
	ToolExecutionEnd = "tool.execution.end"
	// The result is normalised.
	ToolResultReady = "tool.result.ready"
	// The result joins the history.
	ToolResultAppended = "tool.result.appended"
	// The call is over.
	ToolCallEnd = "tool.call.end"
	// The tool raised an error.
	ToolCallFailed = "tool.call.failed"
	// No more tool calls are allowed.
	ToolBudgetExceeded = "tool.budget.exceeded"
	// A sub-agent is being chosen.
	SubagentSelectionStart = "subagent.selection.start"
	// The choice.
	SubagentSelectionEnd = "subagent.selection.end"
	// A delegation begins.
	SubagentStart = "subagent.start"
	// The task is handed over.
	SubagentDispatchStart = "subagent.dispatch.start"
	// The child's answer.
	SubagentResultRaw = "subagent.result.raw"
	// The answer is parsed.
	SubagentResultParseStart = "subagent.result.parse.start"
	// The parse's result.
	SubagentResultParseEnd = "subagent.result.parse.end"
	// The answer did not parse.
	SubagentResultFallback = "subagent.result.fallback"
	// The delegation ends.
	SubagentEnd = "subagent.end"
	// A parallel group begins.
	ParallelRunStart = "parallel.run.start"
	// A child may start.
	ParallelSlotAcquired = "parallel.slot.acquired"
	// A child is done.
	ParallelSlotReleased = "parallel.slot.released"
	// A child ran out of time.
	ParallelChildTimeout = "parallel.child.timeout"
	// A child was cancelled.
	ParallelChildCancelled = "parallel.child.cancelled"
	// A child failed.
	ParallelChildFailed = "parallel.child.failed"
	// The group ends.
	ParallelRunEnd = "parallel.run.end"
	// The children's results are gathered.
	SynthesisStart = "synthesis.start"
	// One child's result.
	SynthesisInputCollected = "synthesis.input.collected"
	// Merging begins.
	SynthesisMergeStart = "synthesis.merge.start"
	// The merged result.
	SynthesisMergeEnd = "synthesis.merge.end"
	// Synthesis ends.
	SynthesisEnd = "synthesis.end"
	// The history's size is checked.
	CompactionCheck = "compaction.check"
	// Old tool results were trimmed.
	CompressionMicro = "compression.micro"
	// The history passed its threshold.
	CompactionAutoStart = "compaction.auto.start"
	// Compaction was asked for.
	CompactionManualStart = "compaction.manual.start"
	// A model is asked for a summary.
	CompactionLLMStart = "compaction.llm.start"
	// One chunk of the summary.
	CompactionLLMDelta = "compaction.llm.delta"
	// The summary is complete.
	CompactionLLMEnd = "compaction.llm.end"
	// The summary is parsed.
	CompactionSummaryParseStart = "compaction.summary.parse.start"
	// The parse's result.
	CompactionSummaryParseEnd = "compaction.summary.parse.end"
	// The summary did not parse.
	CompactionSummaryParseFailed = "compaction.summary.parse_failed"
	// The history was replaced.
	CompressionAuto = "compression.auto"
	// The history was replaced on request.
	CompressionManual = "compression.manual"
	// Compaction ends.
	CompactionEnd = "compaction.end"
	// A workflow begins.
	WorkflowStart = "workflow.start"
	// The workflow ends.
	WorkflowEnd = "workflow.end"
	// A destructive call was proposed.
	SafetyDestructiveAction = "safety.destructive_action"
	// A result looks like a prompt injection.
	SafetyInjectionSignal = "safety.injection_signal"
	// The skill list joined the prompt.
	SkillIndexInjected = "skill.index.injected"
	// A skill is loaded.
	SkillLoadStart = "skill.load.start"
	// The load's result.
	SkillLoadEnd = "skill.load.end"
	// No more skills may be loaded.
	SkillBudgetExceeded = "skill.budget.exceeded"
	// A skill begins, so that one which never returns is on record.
	SkillStarted = "skill_started"
	// One skill invocation, with the audit fields.
	SkillInvoked = "skill_invoked"
	// An agent asked for a skill that does not exist.
	SkillGapSurfaced = "skill_gap_surfaced"
	// Governance judged an action: `allow`, `deny` or `confirm`.
	PolicyEvaluated = "policy_evaluated"
	// A person is asked to review `subject`.
	HITLRequested = "hitl_requested"
	// The answer: `approved`, `rejected` or `edited`. It counts only when the server itself wrote it.
	HITLResolved = "hitl_resolved"
	// A person asked the run to stop. It counts only when the server itself wrote it.
	StopRequested = "stop_requested"
	// Someone made a token.
	TokenCreated = "token_created"
	// Someone revoked a token.
	TokenRevoked = "token_revoked"
	// A trigger fired or came due, and no run started.
	TriggerMissed = "trigger_missed"
	// Stands in for an event that could not be stored.
	EventRejected = "event_rejected"
	// Someone exported records. The server writes it before any leaves.
	LogExported = "log_exported"
	// The server started with other redaction or retention settings than before.
	LogSettingsChanged = "log_settings_changed"
	// Retention removes the records up to and including a position.
	LogPruned = "log_pruned"
	// Retention removes the earlier records of this run or of its descendants.
	RunTruncated = "run_truncated"
)

var commonFacts = []string{"iteration", "correlation_id", "attempt", "source_component", "node_id", "workflow_id", "parent_event_id", "agent_role", "parent_context", "skill_id", "skill_category", "verdict", "reasoning", "confidence", "model_provider", "model_name", "tokens_in", "tokens_out", "cost_usd", "duration_ms", "policy_decision", "policy_reason", "error", "status", "error_code", "error_message", "tool_call_id", "tool_name"}

var catalogue = []Definition{
	{Name: SessionStart, Scope: ScopeRun, Role: Opens, Facts: []string{"model", "api_mode", "stream", "max_iterations", "max_tool_calls", "stream_reasoning_enabled"}},
	{Name: SessionEnd, Scope: ScopeRun, Role: Closes, Facts: []string{"status", "stop_reason", "duration_ms", "error_code", "error_message", "warnings"}},
	{Name: RunStarted, Scope: ScopeRun, Role: Opens, Facts: []string{"topology_id", "trigger_source"}, Inputs: []string{"inputs"}},
	{Name: RunEnded, Scope: ScopeRun, Role: Closes, Facts: []string{"status", "stop_reason", "total_cost_usd", "duration_ms", "exit_code"}, Outputs: []string{"outputs"}},
	{Name: LoopIterationStart, Scope: ScopeTurn, Role: Opens, Facts: []string{"iteration", "message_count", "tool_calls_used", "token_estimate_before"}},
	{Name: LoopIterationEnd, Scope: ScopeTurn, Role: Closes, Facts: []string{"tool_calls_in_iteration", "tool_call_names", "tool_failures", "token_estimate_after"}},
	{Name: LoopCancelled, Scope: ScopeRun, Facts: []string{"reason"}},
	{Name: LoopError, Scope: ScopeRun, Facts: []string{"error_code", "error_message"}},
	{Name: LoopBudgetExceeded, Scope: ScopeRun, Facts: []string{"budget", "limit", "used"}},
	{Name: PlanningStart, Scope: ScopePlan, Role: Opens, Facts: []string{"has_existing_plan"}},
	{Name: PlanningInputPrepared, Scope: ScopePlan, Facts: []string{"message_count"}, Inputs: []string{"task_preview"}},
	{Name: PlanningEnd, Scope: ScopePlan, Role: Closes, Facts: []string{"plan_id", "plan_created", "plan_step_count"}, Outputs: []string{"raw_plan_preview", "raw_plan", "steps"}},
	{Name: PlanningFailed, Scope: ScopePlan, Role: Closes, Facts: []string{"error_code", "error_message"}},
	{Name: LLMRequestPrepared, Scope: ScopeModel, Facts: []string{"message_count", "system_chars", "tool_count", "tool_names"}, Inputs: []string{"input_preview"}},
	{Name: LLMCallStart, Scope: ScopeModel, Role: Opens, Facts: []string{"model", "model_provider", "api_mode", "stream", "temperature", "max_tokens", "enable_thinking", "emit_reasoning_in_stream", "thinking_profile", "thinking_run_policy", "visible_tool_names", "visible_tool_count", "visible_tool_names_clipped"}, Inputs: []string{"llm_request_kwargs"}},
	{Name: LLMStreamDelta, Scope: ScopeModel, Role: Delta, Facts: []string{"kind", "chars", "delta_index", "provider_event_type"}, Outputs: []string{"text"}},
	{Name: LLMStreamCompleted, Scope: ScopeModel, Facts: []string{"delta_count", "text_chars", "reasoning_chars"}},
	{Name: LLMCallEnd, Scope: ScopeModel, Role: Closes, Facts: []string{"model", "response_model", "model_provider", "latency_ms", "usage", "cost_usd", "finish_reason", "assistant_content_chars", "assistant_tool_call_count", "assistant_tool_call_names", "stream", "stream_delta_count", "stream_text_chars", "stream_reasoning_chars", "recovered_tool_calls_count"}, Outputs: []string{"assistant_content_preview"}},
	{Name: LLMCallFailed, Scope: ScopeModel, Role: Closes, Facts: []string{"status", "error_code", "error_message", "attempt", "usage"}},
	{Name: LLMOutputParsed, Scope: ScopeModel, Facts: []string{"content_chars", "tool_call_count"}},
	{Name: LLMOutputEmpty, Scope: ScopeModel, Facts: []string{"finish_reason"}},
	{Name: ToolCallDetected, Scope: ScopeTool, Role: Opens, Facts: []string{"tool_call_id", "tool_name", "tool_call_index", "argument_keys"}, Inputs: []string{"arguments", "arguments_json", "arguments_preview", "shell_command", "shell_cwd"}},
	{Name: ToolPreflightStart, Scope: ScopeTool, Facts: []string{"argument_keys", "is_shell_tool", "is_skill_load_tool"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolPreflightEnd, Scope: ScopeTool, Facts: []string{"decision", "source", "reason", "rule_id", "requires_confirmation"}},
	{Name: ToolCallStart, Scope: ScopeTool, Facts: []string{"argument_keys", "preflight_decision", "preflight_source", "is_shell_tool", "is_skill_load_tool"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolDispatchSelected, Scope: ScopeTool, Facts: []string{"argument_keys", "dispatch_path", "retryable", "handler_name"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolValidationStart, Scope: ScopeTool},
	{Name: ToolValidationEnd, Scope: ScopeTool, Facts: []string{"ok", "redacted_keys"}, Inputs: []string{"validated_paths"}},
	{Name: ToolApprovalRequired, Scope: ScopeTool, Facts: []string{"plan_id", "command_preview", "argument_keys", "arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolApprovalResolved, Scope: ScopeTool, Facts: []string{"decision", "plan_id", "source", "rule_id"}},
	{Name: ToolExecutionStart, Scope: ScopeTool, Facts: []string{"argument_keys", "dispatch_path"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolExecutionEnd, Scope: ScopeTool, Facts: []string{"argument_keys", "latency_ms", "exit_code", "is_error"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolResultReady, Scope: ScopeTool, Facts: []string{"argument_keys", "is_error", "prompt_injection_signal"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}, Outputs: []string{"result_preview", "artifact_summary", "artifact_path"}},
	{Name: ToolResultAppended, Scope: ScopeTool, Facts: []string{"message_index"}},
	{Name: ToolCallEnd, Scope: ScopeTool, Role: Closes, Facts: []string{"argument_keys", "latency_ms", "is_error", "prompt_injection_signal"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}, Outputs: []string{"result"}},
	{Name: ToolCallFailed, Scope: ScopeTool, Facts: []string{"argument_keys", "error_code", "error_message"}, Inputs: []string{"arguments", "arguments_json", "shell_command", "shell_cwd"}},
	{Name: ToolBudgetExceeded, Scope: ScopeTurn, Facts: []string{"tool_calls_count", "max_tool_calls", "pending_tool_calls_dropped"}},
	{Name: SubagentSelectionStart, Scope: ScopeSelection, Role: Opens, Facts: []string{"candidate_agent_ids", "policy_name"}},
	{Name: SubagentSelectionEnd, Scope: ScopeSelection, Role: Closes, Facts: []string{"selected_agent_ids", "selection_reason"}},
	{Name: SubagentStart, Scope: ScopeSubagent, Role: Opens, Facts: []string{"child_agent_id", "child_request_id"}, Inputs: []string{"task_preview"}},
	{Name: SubagentDispatchStart, Scope: ScopeSubagent, Facts: []string{"child_agent_id"}, Inputs: []string{"task_preview", "envelope_payload"}},
	{Name: SubagentResultRaw, Scope: ScopeSubagent, Facts: []string{"child_agent_id", "raw_chars"}, Outputs: []string{"raw_preview"}},
	{Name: SubagentResultParseStart, Scope: ScopeSubagent, Facts: []string{"child_agent_id", "schema_name"}},
	{Name: SubagentResultParseEnd, Scope: ScopeSubagent, Facts: []string{"child_agent_id", "parse_success", "status", "tool_calls_made"}},
	{Name: SubagentResultFallback, Scope: ScopeSubagent, Facts: []string{"child_agent_id", "reason"}, Outputs: []string{"fallback_summary_preview"}},
	{Name: SubagentEnd, Scope: ScopeSubagent, Role: Closes, Facts: []string{"child_agent_id", "status", "duration_ms", "tool_calls_total", "tool_failures", "warnings"}},
	{Name: ParallelRunStart, Scope: ScopeParallel, Role: Opens, Facts: []string{"agent_ids", "max_concurrency", "timeout_seconds", "cancellation_mode"}},
	{Name: ParallelSlotAcquired, Scope: ScopeParallel, Facts: []string{"child_agent_id", "slot_index"}},
	{Name: ParallelSlotReleased, Scope: ScopeParallel, Facts: []string{"child_agent_id", "duration_ms"}},
	{Name: ParallelChildTimeout, Scope: ScopeParallel, Facts: []string{"child_agent_id", "timeout_seconds"}},
	{Name: ParallelChildCancelled, Scope: ScopeParallel, Facts: []string{"child_agent_id", "reason"}},
	{Name: ParallelChildFailed, Scope: ScopeParallel, Facts: []string{"child_agent_id", "error_message"}},
	{Name: ParallelRunEnd, Scope: ScopeParallel, Role: Closes, Facts: []string{"status", "duration_ms", "subagent_count"}},
	{Name: SynthesisStart, Scope: ScopeParallel, Facts: []string{"agent_ids", "result_count"}},
	{Name: SynthesisInputCollected, Scope: ScopeParallel, Facts: []string{"child_agent_id", "status", "tool_calls_made", "errors"}, Outputs: []string{"summary_preview"}},
	{Name: SynthesisMergeStart, Scope: ScopeParallel, Facts: []string{"agent_ids", "merge_policy_name"}},
	{Name: SynthesisMergeEnd, Scope: ScopeParallel, Facts: []string{"status", "artifacts_count", "files_changed_count"}, Outputs: []string{"merged_summary_preview"}},
	{Name: SynthesisEnd, Scope: ScopeParallel, Facts: []string{"status", "duration_ms"}},
	{Name: CompactionCheck, Scope: ScopeTurn, Facts: []string{"token_estimate", "threshold", "message_count"}},
	{Name: CompressionMicro, Scope: ScopeTurn, Facts: []string{"count", "message_count_before", "message_count_after"}},
	{Name: CompactionAutoStart, Scope: ScopeCompaction, Role: Opens, Facts: []string{"tokens_before", "threshold", "message_count_before"}},
	{Name: CompactionManualStart, Scope: ScopeCompaction, Role: Opens, Facts: []string{"tokens_before", "message_count_before", "requested_by_tool", "reason"}},
	{Name: CompactionLLMStart, Scope: ScopeCompaction, Facts: []string{"attempt", "model", "model_provider", "max_tokens", "temperature"}},
	{Name: CompactionLLMDelta, Scope: ScopeCompaction, Role: Delta, Facts: []string{"attempt", "kind", "chars"}, Outputs: []string{"text"}},
	{Name: CompactionLLMEnd, Scope: ScopeCompaction, Facts: []string{"attempt", "model", "response_model", "latency_ms", "usage", "delta_count", "text_chars", "reasoning_chars"}, Outputs: []string{"raw_output_preview"}},
	{Name: CompactionSummaryParseStart, Scope: ScopeCompaction, Facts: []string{"schema_name"}},
	{Name: CompactionSummaryParseEnd, Scope: ScopeCompaction, Facts: []string{"parse_success"}, Outputs: []string{"current_goal_preview"}},
	{Name: CompactionSummaryParseFailed, Scope: ScopeCompaction, Facts: []string{"fallback_applied"}, Outputs: []string{"raw_preview"}},
	{Name: CompressionAuto, Scope: ScopeCompaction, Facts: []string{"tokens_before", "tokens_after"}},
	{Name: CompressionManual, Scope: ScopeCompaction, Facts: []string{"tokens_before", "tokens_after"}},
	{Name: CompactionEnd, Scope: ScopeCompaction, Role: Closes, Facts: []string{"kind", "duration_ms"}},
	{Name: WorkflowStart, Scope: ScopeWorkflow, Role: Opens, Facts: []string{"workflow_id", "node_count", "edge_count"}},
	{Name: WorkflowEnd, Scope: ScopeWorkflow, Role: Closes, Facts: []string{"status", "duration_ms", "node_count", "edge_count"}},
	{Name: SafetyDestructiveAction, Facts: []string{"confirmed", "source", "decision", "arguments"}},
	{Name: SafetyInjectionSignal, Outputs: []string{"result_summary"}},
	{Name: SkillIndexInjected, Facts: []string{"skill_count", "max_chars"}},
	{Name: SkillLoadStart, Facts: []string{"skill_name"}},
	{Name: SkillLoadEnd, Facts: []string{"skill_name", "is_error", "from_cache", "truncated"}},
	{Name: SkillBudgetExceeded, Facts: []string{"skill_name", "load_count", "max_loads"}},
	{Name: SkillStarted, Scope: ScopeSkill, Role: Opens, Facts: []string{"skill_id", "skill_category"}},
	{Name: SkillInvoked, Scope: ScopeSkill, Role: Closes, Facts: []string{"parent_event_id", "agent_role", "parent_context", "skill_id", "skill_category", "verdict", "reasoning", "confidence", "model_provider", "model_name", "tokens_in", "tokens_out", "cost_usd", "duration_ms", "policy_decision", "policy_reason", "error"}, Inputs: []string{"inputs"}, Outputs: []string{"outputs"}},
	{Name: SkillGapSurfaced, Facts: []string{"skill_id", "summary"}},
	{Name: PolicyEvaluated, Facts: []string{"action", "policy_decision", "policy_reason", "rule_id"}, Inputs: []string{"arguments"}},
	{Name: HITLRequested, Facts: []string{"review_queue_id", "summary", "subject", "verdict", "reasoning", "confidence", "deadline", "editable", "content_id"}},
	{Name: HITLResolved, Facts: []string{"review_queue_id", "request_event_id", "decision", "by_user", "comment", "patch", "shown_hash", "expired"}},
	{Name: StopRequested, Facts: []string{"by_user", "reason", "execution_ts"}},
	{Name: TokenCreated, Facts: []string{"name", "may", "by_user"}},
	{Name: TokenRevoked, Facts: []string{"name", "may", "by_user"}},
	{Name: TriggerMissed, Facts: []string{"trigger_source", "reason"}},
	{Name: EventRejected, Facts: []string{"reason", "event_name", "bytes"}, Outputs: []string{"excerpt"}},
	{Name: LogExported, Facts: []string{"by_user", "format", "run", "since", "until", "through_position"}},
	{Name: LogSettingsChanged, Facts: []string{"setting", "before", "after"}},
	{Name: LogPruned, Facts: []string{"through_position", "received_before", "retention_days"}},
	{Name: RunTruncated, Facts: []string{"through_position"}},
}
