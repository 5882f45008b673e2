package semconv

// Scope is a kind of span.
type Scope string

// The kinds of scope.
const (
	ScopeRun        Scope = "run"
	ScopeTurn       Scope = "turn"
	ScopeModel      Scope = "model"
	ScopeTool       Scope = "tool"
	ScopeSkill      Scope = "skill"
	ScopeSubagent   Scope = "subagent"
	ScopeSelection  Scope = "selection"
	ScopeParallel   Scope = "parallel"
	ScopeCompaction Scope = "compaction"
	ScopeWorkflow   Scope = "workflow"
	ScopePlan       Scope = "plan"
	// ScopeOther is a producer's own scope, or another library's span that is none of the above.
	ScopeOther Scope = "other"
)

// Status is the state of a run or of any other scope.
type Status string

// The states of a scope that has not ended.
const (
	StatusRunning Status = "running"
	// StatusWaiting means that a person has to answer. It is never an error.
	StatusWaiting Status = "waiting"
	StatusStale   Status = "stale"
)

// The ways a scope ends.
const (
	StatusCompleted Status = "completed"
	StatusPartial   Status = "partial"
	StatusFailed    Status = "failed"
	StatusTimeout   Status = "timeout"
	StatusCancelled Status = "cancelled"
	// StatusDenied is an action that policy or a person refused.
	StatusDenied Status = "denied"
	// StatusIncomplete is a scope whose end was never recorded.
	StatusIncomplete Status = "incomplete"
)

// IsError reports whether a span with this status is shown as an error.
func (s Status) IsError() bool { return s == StatusFailed || s == StatusTimeout }

// Values of run_kind.
const (
	RunKindLeader   = "leader"
	RunKindSubagent = "subagent"
)

// Values of execution_mode.
const (
	ModeLeader           = "leader"
	ModeBypass           = "bypass"
	ModeAutoSelect       = "auto-select"
	ModeParallel         = "parallel"
	ModeToolOrchestrated = "tool_orchestrated"
)

// Values of phase.
const (
	PhaseMainTurn      = "main_turn"
	PhaseSubagent      = "subagent"
	PhasePlanning      = "planning"
	PhaseWorkflow      = "workflow"
	PhaseToolUse       = "tool_use"
	PhaseAutoCompact   = "auto_compact"
	PhaseManualCompact = "manual_compact"
	PhaseSynthesis     = "synthesis"
	PhaseFinalization  = "finalization"
)

// Values of skill_category.
const (
	CategoryCapability   = "capability"
	CategoryDecision     = "decision"
	CategoryCoordination = "coordination"
	CategoryPersistence  = "persistence"
)

// Values of verdict.
const (
	VerdictPass        = "pass"
	VerdictFail        = "fail"
	VerdictNeedsReview = "needs-review"
)

// What policy decides.
const (
	DecisionAllow   = "allow"
	DecisionDeny    = "deny"
	DecisionConfirm = "confirm"
)

// What a person decides.
const (
	DecisionApproved = "approved"
	DecisionRejected = "rejected"
	DecisionEdited   = "edited"
)

// StopApprovalRequired is the stop_reason of a run that ended to wait for a person.
const StopApprovalRequired = "approval_required"
