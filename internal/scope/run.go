package scope

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/semconv"
)

// Run is all that one run id recorded.
type Run struct {
	Summary
	Trace [16]byte
	// Steps are in time order.
	Steps []*Step
	// Spans are in order of opening. Executions are those that frame one start-to-end pass.
	Spans, Executions []*Span
	Reviews           []*Review

	// These are set when the run's trace is linked.
	Parent   *Run
	Children []*Run
	Calls    []Call

	// own is the summary before linking adds to it.
	own     Summary
	foreign *foreignSpans
}

// Summary is a run's row in the derived tables. Times are in nanoseconds.
type Summary struct {
	ID          string       `db:"run_id"`
	Key         audit.RunKey `db:"run_key"`
	ParentRunID string       `db:"parent_run_id"`
	// RootRunID is the topmost ancestor that is in the log, or the run itself.
	RootRunID   string `db:"root_run_id"`
	TraceID     string `db:"trace_id"`
	OTelTraceID string `db:"otel_trace_id"`
	SessionID   string `db:"session_id"`
	AgentID     string `db:"agent_id"`
	// ParentAgentID is empty for a run that nobody delegated to.
	ParentAgentID string `db:"parent_agent_id"`
	Service       string `db:"service"`
	Environment   string `db:"environment"`
	Topology      string `db:"topology_id"`
	// Listed is false for records that show no agent at work.
	Listed bool `db:"listed"`
	// Alone is set when the trace has no other run.
	Alone bool `db:"alone"`

	// Status is never stale, which depends on when one asks: see [Summary.StatusAt].
	Status       semconv.Status `db:"status"`
	StopReason   string         `db:"stop_reason"`
	ErrorType    string         `db:"error_code"`
	ErrorMessage string         `db:"error_message"`
	WaitingOn    string         `db:"waiting_on"`
	// StopRequestedAt is when a person last asked the current execution to stop.
	StopRequestedAt int64 `db:"stop_requested_ns"`
	StopPosition    int64 `db:"stop_position"`
	// ExecutionStart is when the current execution began, and ResumePosition where, unless it is the first.
	ExecutionStart int64 `db:"execution_start_ns"`
	ResumePosition int64 `db:"resume_position"`

	StartedAt   int64 `db:"started_ns"`
	LastEventAt int64 `db:"last_event_ns"`
	// LastHeard is when the server last received anything of the run or its descendants.
	LastHeard     int64 `db:"last_heard_ns"`
	FirstPosition int64 `db:"first_position"`
	LastPosition  int64 `db:"last_position"`
	Events        int64 `db:"events"`
	// Untimed is set when the producer's times say nothing of how long the run took.
	Untimed bool `db:"untimed"`
	// Dropped counts the attributes, events and links that another library says it left out.
	Dropped int64 `db:"dropped_items"`
	// TruncatedAt is the position of the record which says that retention took some of the run, or zero.
	TruncatedAt int64 `db:"truncated_position"`

	Tally
	// Total includes the descendants.
	Total Tally `db:"total_"`
}

// Open reports whether the run's latest execution has not ended.
func (s *Summary) Open() bool {
	return s.Status == semconv.StatusRunning || s.Status == semconv.StatusWaiting
}

// StatusAt returns the status, given the time before which a silent run is stale.
func (s *Summary) StatusAt(staleBefore int64) semconv.Status {
	if s.Status == semconv.StatusRunning && s.LastHeard < staleBefore {
		return semconv.StatusStale
	}
	return s.Status
}

// build derives everything that the run's own steps decide.
func (r *Run) build() {
	inOrder := func(a, b *Step) int { return CompareInRun(&a.Record, &b.Record) }
	if !slices.IsSortedFunc(r.Steps, inOrder) {
		slices.SortFunc(r.Steps, inOrder)
	}
	r.Summary = Summary{ID: r.ID, Key: r.Steps[0].Key}
	r.Spans, r.Executions, r.Reviews = nil, nil, nil
	r.identify()
	b := builder{run: r}
	for _, step := range r.Steps {
		if step.Kind == audit.KindEvent && !step.marksTruncation() {
			b.add(step)
		}
	}
	b.finish()
	r.foreign = resolveForeign(r.Steps)
	r.own = r.Summary
}

// identify fills what the envelopes say. The earliest that states a value decides, and the
// event that starts the run goes before all.
func (r *Run) identify() {
	first := r.Steps[0]
	r.FirstPosition, r.StartedAt, r.Events = first.Position, first.Time, int64(len(r.Steps))
	r.Trace, _ = first.Trace()
	traced, resource := false, ""
	take := func(e *audit.Envelope) {
		r.AgentID, r.TraceID, r.SessionID = cmp.Or(r.AgentID, e.AgentID), cmp.Or(r.TraceID, e.TraceID), cmp.Or(r.SessionID, e.SessionID)
		r.ParentRunID = cmp.Or(r.ParentRunID, e.ParentRunID)
		if e.AgentID == r.AgentID { // flat records of several agents can share a run
			r.ParentAgentID = cmp.Or(r.ParentAgentID, e.ParentAgentID)
		}
		if !traced && (e.TraceID != "" || e.OTelTrace != [16]byte{}) {
			r.Trace, traced = e.Trace()
		}
		if r.Service == "" && e.Resource != resource {
			resource = e.Resource
			r.Service, r.Environment = e.Sender()
		}
	}
	if at := slices.IndexFunc(r.Steps, func(s *Step) bool { return s.is(semconv.ScopeRun, semconv.Opens) }); at >= 0 {
		take(r.Steps[at].Envelope)
	}
	var previous *audit.Envelope
	for _, s := range r.Steps {
		r.FirstPosition, r.LastPosition = min(r.FirstPosition, s.Position), max(r.LastPosition, s.Position)
		if s.marksTruncation() {
			r.TruncatedAt = max(r.TruncatedAt, s.Position)
		} else if s.Envelope != previous {
			previous = s.Envelope
			take(s.Envelope)
			if s.Name != semconv.StopRequested || !s.Origin.Trusted() { // a stop does not revive a stale run
				r.LastHeard = max(r.LastHeard, s.Received)
			}
		}
		if !s.Origin.Trusted() {
			r.LastEventAt = s.Time
			r.Listed = r.Listed || s.Kind == audit.KindEvent && s.Name != semconv.EventRejected && (s.Def != nil || s.AgentID != "")
		}
	}
	r.LastEventAt, r.OTelTraceID = max(r.LastEventAt, r.StartedAt), hex.EncodeToString(r.Trace[:])
}

// marksTruncation reports whether the step is retention's note on the run, which is no sign of life.
func (s *Step) marksTruncation() bool {
	return s.Name == semconv.RunTruncated && s.Origin == audit.OriginSystem
}
