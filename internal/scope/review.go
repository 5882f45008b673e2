package scope

import (
	"cmp"
	"slices"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/semconv"
)

// The states of a review, beside the decisions approved, rejected and edited.
const (
	ReviewPending = "pending"
	// ReviewSuperseded is a request that was made again under the same id.
	ReviewSuperseded = "superseded"
	// ReviewWithdrawn is a request whose run ended without waiting for the answer.
	ReviewWithdrawn = "withdrawn"
	// ReviewUnrecorded is a tool approval after which the run went on without saying what was decided.
	ReviewUnrecorded = "unrecorded"
)

// Review is one request for a person's decision.
type Review struct {
	// ID is the review_queue_id, or the request's event id if it has none.
	ID      string
	Summary string
	State   string
	Span    *Span
	// Request is a hitl_requested or a tool.approval.required.
	Request *Step
	// Earlier are the same request as executions before a resume made it, oldest first.
	Earlier []*Step
	// Answer is the event that decided it, if any did.
	Answer *Step
	// execution is the one that last asked.
	execution *Span
}

// Listening reports whether the producer waits for an answer through swarmkit.
func (r *Review) Listening() bool { return !r.bare() && r.Request.Origin != audit.OriginImport }

// bare reports whether the review is only a producer's word that it waits for approval of a tool call.
func (r *Review) bare() bool { return r.Request.Name != semconv.HITLRequested }

// RequestIDs returns the event ids of the request and its earlier copies, oldest first.
func (r *Review) RequestIDs() (ids []string) {
	for _, request := range r.Earlier {
		ids = append(ids, request.ID.String())
	}
	return append(ids, r.Request.ID.String())
}

func (b *builder) applyGovernance(span *Span, s *Step) {
	switch s.Name {
	case semconv.HITLRequested:
		b.request(span, s)
	case semconv.HITLResolved:
		// From any other origin it is a claim, and releases nothing.
		if review := b.answered(s); s.Origin.Trusted() && review != nil && review.Answer == nil {
			b.decide(review, s.Decision, s)
		}
	case semconv.StopRequested:
		// It names its execution, since the server's clock may put it in a later one.
		if s.Origin.Trusted() && (s.ExecutionTS == 0 || s.ExecutionTS >= b.execution.Start/1e6) {
			b.run.StopRequestedAt, b.run.StopPosition = s.Time, s.Position
			for _, review := range b.pending {
				// A run that ended to wait has no further end at which to withdraw its requests.
				if b.execution.Closed && review.State == ReviewPending && review.Listening() {
					review.State = ReviewWithdrawn
				}
			}
		}
	case semconv.PolicyEvaluated:
		if span.Scope == semconv.ScopeTool || span.Scope == semconv.ScopeSkill {
			span.Decision = s.Decision
		}
	}
}

func (b *builder) request(span *Span, s *Step) {
	facts := cmp.Or(s.Review, &ReviewFacts{})
	review := &Review{ID: cmp.Or(facts.ID, s.ID.String()), Summary: cmp.Or(facts.Summary, "a review"), State: ReviewPending, Span: span, Request: s, execution: b.execution}
	if review.bare() {
		review.Summary = "approval of " + cmp.Or(span.Subject, "a tool call")
		if facts.Summary != "" {
			review.Summary += ": " + facts.Summary
		}
	}
	for _, earlier := range b.pending {
		// A request through swarmkit stands in for the bare approval event of the same call.
		if earlier.ID == review.ID || earlier.Span == span && earlier.bare() {
			earlier.State = ReviewSuperseded
		}
	}
	b.pending = slices.DeleteFunc(b.pending, func(r *Review) bool { return r.State != ReviewPending })
	if earlier := b.repeated(review); earlier != nil {
		review.Earlier, review.Answer = append(earlier.Earlier, earlier.Request), earlier.Answer
		*earlier, review = *review, earlier
	} else {
		b.run.Reviews = append(b.run.Reviews, review)
	}
	if review.Answer != nil {
		b.decide(review, review.Answer.Decision, review.Answer)
		return
	}
	b.pending = append(b.pending, review)
	if span.Scope == semconv.ScopeTool || span.Scope == semconv.ScopeSkill {
		span.Status = semconv.StatusWaiting
	}
}

// repeated returns the review that a resumed run asks for once more: the latest under the same id,
// if it has the same content and its execution was cut short. The two are one, with one answer.
func (b *builder) repeated(review *Review) *Review {
	if len(b.run.Executions) == 1 || !review.Listening() || review.Request.Review == nil || review.Request.Review.Content == "" {
		return nil
	}
	for _, earlier := range slices.Backward(b.run.Reviews) {
		if earlier.ID != review.ID {
			continue
		}
		if facts := earlier.Request.Review; earlier.Listening() && facts != nil && facts.Content == review.Request.Review.Content &&
			earlier.execution != b.execution && earlier.execution.Status != semconv.StatusCompleted {
			return earlier
		}
		break
	}
	return nil
}

// answered returns the request that an answer names. The server dates an answer after its request.
func (b *builder) answered(s *Step) *Review {
	if s.Review == nil {
		return nil
	}
	for _, review := range slices.Backward(b.run.Reviews) {
		if review.Listening() && slices.Contains(review.RequestIDs(), s.Review.RequestEventID) {
			return review
		}
	}
	return nil
}

func (b *builder) decide(review *Review, state string, answer *Step) {
	review.State, review.Answer = state, answer
	if span := review.Span; span.Scope != semconv.ScopeRun && answer != nil {
		span.Decision = state
	}
	if span := review.Span; span.Status == semconv.StatusWaiting && !span.Closed {
		span.Status = semconv.StatusRunning
	}
}

// resolveToolApproval ends the wait of a tool call, which the step shows to be over.
func (b *builder) resolveToolApproval(call *Span, s *Step) {
	for _, review := range b.pending {
		switch {
		case review.Span != call || review.State != ReviewPending || !review.bare():
		case s.Name == semconv.ToolApprovalResolved:
			b.decide(review, cmp.Or(s.Decision, ReviewUnrecorded), s)
		default:
			b.decide(review, ReviewUnrecorded, nil)
		}
	}
}

// withdrawReviews ends the requests of an execution that has ended, unless it ended to wait.
func (b *builder) withdrawReviews() {
	if b.execution.StopReason == semconv.StopApprovalRequired {
		return
	}
	for _, review := range b.pending {
		if review.State == ReviewPending {
			review.State = ReviewWithdrawn
		}
	}
}

// resumeReviews ends the wait for tool approvals when the run starts again: the producer has
// had its answer, and does not say which.
func (b *builder) resumeReviews() {
	for _, review := range b.pending {
		if review.State == ReviewPending && !review.Listening() {
			review.State = ReviewUnrecorded
		}
	}
}
