package swarmkit

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/internal/gate"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/semconv"
)

// ErrPending is the error of a review that has no answer yet, when [Asking.NoWait] is set. A run whose
// function returns it ends as partial, and the review stays in the queue.
var ErrPending = errors.New("a review is waiting for a person")

// Review is a question for a person. Only Summary is required.
type Review struct {
	Summary string
	// Subject is what is to be approved, and what an edit changes. It is anything that marshals to
	// JSON. The reviewer sees it masked, but never summarised.
	Subject any
	// Verdict is the agent's own view.
	Verdict Verdict
	// NoEdit leaves the reviewer only approval and rejection.
	NoEdit bool
	Asking
}

// Asking says how a question is put.
type Asking struct {
	// Key names the question within its run. A resumed run that asks under the same key with the same
	// content gets the answer that was given meanwhile. Any other use of the key is a new round.
	Key string
	// Deadline, if set, ends the review as a rejection.
	Deadline time.Time
	// NoWait returns [ErrPending] instead of waiting.
	NoWait bool
	// Waiting, if set, is called with the review's id when there is no answer yet.
	Waiting func(reviewID string)
}

// Answer is how a review ended.
type Answer struct {
	// Decision is approved, edited or rejected.
	Decision    string
	By, Comment string
	// Expired is set when nobody answered in time.
	Expired bool
	// Subject is the review's own, unmasked, with the edit applied. It is nil after a rejection.
	Subject json.RawMessage
}

// RequestReview puts a question in the review queue and waits for the answer, across restarts of the
// server. The error is nil only if a person approved or edited; a rejection matches [ErrDenied].
func RequestReview(ctx context.Context, review Review) (Answer, error) {
	s, err := nextStep(ctx)
	if err != nil {
		return Answer{}, err
	}
	answer, err := s.review(ctx, review, nil)
	if err == nil && answer.Decision == semconv.DecisionRejected {
		reason := strings.TrimSuffix("rejected by "+answer.By+": "+answer.Comment, ": ")
		err = &DeniedError{review.Summary, Decision{Effect: semconv.DecisionConfirm, Reason: reason}}
	}
	return answer, err
}

type askingKey struct{}

// WithAsking says how to ask when a rule wants confirmation of a step that is taken with the context.
func WithAsking(ctx context.Context, asking Asking) context.Context {
	return context.WithValue(ctx, askingKey{}, asking)
}

// confirmByReview is the [Confirmer] unless another is given.
func confirmByReview(ctx context.Context, action policy.Action, rule Decision) (Confirmation, error) {
	asking, _ := ctx.Value(askingKey{}).(Asking)
	if asking.Key != "" {
		asking.Key += "\x00" + action.Name // a step may hold further steps that need confirmation
	}
	answer, err := scopeOf(ctx).review(ctx, Review{
		Summary: action.Agent + " wants to run " + action.Name, Subject: action.Arguments,
		Verdict: Verdict{Reasoning: rule.Reason}, NoEdit: true, Asking: asking,
	}, fields().text("tool_name", action.Name)) // so that the workspace's audit block for it applies
	return Confirmation{Approved: answer.Decision == semconv.DecisionApproved, By: answer.By, Comment: answer.Comment}, err
}

func (s *scope) review(ctx context.Context, review Review, about object) (Answer, error) {
	line := s.run.sdk.line
	if line == nil {
		return Answer{}, errors.New("swarmkit: a review needs a server, and delivery is off")
	}
	subject, err := marshal(review.Subject)
	switch {
	case review.Summary == "":
		return Answer{}, errors.New("swarmkit: a review needs a Summary")
	case err != nil:
		return Answer{}, fmt.Errorf("swarmkit: the subject of a review does not fit in JSON: %w", err)
	}
	id, request, err := s.ask(review, subject, about)
	if err != nil {
		return Answer{}, err
	}
	got, err := line.awaitAnswer(ctx, gate.AnswerWait{RunID: s.run.envelope.RunID, RequestEventID: request.String()}, id, review.Asking)
	if got.State == gate.Stopped {
		s.run.stop(fmt.Errorf("%w: %s", ErrStopped, gate.Stop{By: got.By, Reason: got.Comment}.Why()))
	}
	// A stop that came during the wait outranks the answer.
	if err = cmp.Or(s.run.interrupted(ctx), err); err != nil {
		return Answer{}, err
	}
	answer := Answer{Decision: got.State, By: got.By, Comment: got.Comment, Expired: got.Expired}
	switch {
	case got.State == semconv.DecisionRejected:
	case got.State == semconv.DecisionApproved:
		answer.Subject = json.RawMessage(subject)
	case got.State == semconv.DecisionEdited && !review.NoEdit:
		operations, err := gate.ParsePatch(got.Patch)
		if err == nil {
			answer.Subject, err = gate.Apply(json.RawMessage(subject), operations)
		}
		if err != nil {
			return Answer{}, fmt.Errorf("swarmkit: the edit by %s does not fit the subject: %w", got.By, err)
		}
	default:
		return Answer{}, fmt.Errorf("swarmkit: review %s was %s before anyone answered", id, got.State)
	}
	return answer, nil
}

// ask records the request, and returns the review's id and the event's.
func (s *scope) ask(review Review, subject string, about object) (id string, request uuid.UUID, err error) {
	payload := fields().text("summary", review.Summary).raw("subject", subject).text("verdict", review.Verdict.Verdict).
		float("confidence", review.Verdict.Confidence).text("reasoning", review.Verdict.Reasoning).bool("editable", !review.NoEdit && subject != null)
	// Anything larger would be cut, and a person must not approve what they could not see.
	const largest = event.MaxBytes / 4
	if len(payload) > largest {
		return "", request, fmt.Errorf("swarmkit: a review has %d bytes: the limit is %d MiB", len(payload), largest>>20)
	}
	if id = newID().String(); review.Key != "" {
		// Masking makes different contents look alike, so a keyed hash of the original tells them apart.
		key, err := s.run.sdk.workspace.Key("review.key")
		if err != nil {
			return "", request, fmt.Errorf("swarmkit: %w", err)
		}
		mac := hmac.New(sha256.New, key)
		mac.Write(payload)
		id, payload = event.HashID([]byte(s.run.ID+"\x00"+review.Key)).String(), payload.text("content_id", event.HashID(mac.Sum(nil)).String())
	}
	if !review.Deadline.IsZero() {
		payload = payload.text("deadline", review.Deadline.UTC().Format(time.RFC3339Nano))
	}
	text := payload.text("review_queue_id", id).and(about).over(s.subject).over(s.common).String()
	s.update(func() { request, err = s.publish(semconv.HITLRequested, text, s.audit) })
	return id, request, err
}
