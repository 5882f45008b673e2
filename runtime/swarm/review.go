package swarm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/semconv"
)

// verdictFormat ends the prompt of a decision skill.
const verdictFormat = `Answer with one JSON object and nothing else: ` +
	`{"verdict": "pass" or "fail" or "needs-review", "confidence": a number from 0 to 1, "reasoning": "why"}`

// readVerdict finds the verdict in a decision skill's output. One that cannot be read goes to a person.
func readVerdict(text string) (v swarmkit.Verdict) {
	start, end := strings.IndexByte(text, '{'), strings.LastIndexByte(text, '}')
	if start < 0 || end < start || json.Unmarshal([]byte(text[start:end+1]), &v) != nil || !isVerdict(v.Verdict) {
		return swarmkit.Verdict{Verdict: semconv.VerdictNeedsReview, Reasoning: "The skill gave no verdict that could be read."}
	}
	if v.Confidence != nil && (*v.Confidence < 0 || *v.Confidence > 1) {
		v.Confidence = nil
	}
	return v
}

func isVerdict(word string) bool {
	return slices.Contains([]string{semconv.VerdictPass, semconv.VerdictFail, semconv.VerdictNeedsReview}, word)
}

func (s *step) asking(question string) swarmkit.Asking {
	return swarmkit.Asking{Key: s.key + "/" + question, NoWait: s.options.NoWait, Waiting: s.options.Waiting}
}

// settled is a verdict as the agent's model gets it.
type settled struct {
	swarmkit.Verdict
	// Review is what a person decided, if one was asked.
	Review  string `json:"review,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// settle puts a verdict to a person if it is needs-review or not confident enough.
func (s *step) settle(ctx context.Context, v swarmkit.Verdict) (string, error) {
	final := settled{Verdict: v}
	if v.Verdict == semconv.VerdictNeedsReview || valueOr(v.Confidence, 0) < valueOr(s.tool.MinConfidence, defaultConfidence) {
		summary := fmt.Sprintf("%s: %s says %s", s.agent.ID, s.tool.name, v.Verdict)
		if v.Confidence != nil {
			summary += fmt.Sprintf(" with confidence %.2f", *v.Confidence)
		}
		answer, err := swarmkit.RequestReview(ctx, swarmkit.Review{Asking: s.asking("verdict"), Summary: summary, Subject: v, Verdict: v})
		if err != nil && !errors.Is(err, swarmkit.ErrDenied) {
			return "", err
		}
		if s.options.Answered != nil {
			s.options.Answered(s.agent.ID, answer)
		}
		final.Review, final.Comment = answer.Decision, answer.Comment
		if answer.Decision == semconv.DecisionEdited {
			final.Verdict = readVerdict(string(answer.Subject))
		} else if err != nil {
			final.Verdict.Verdict = semconv.VerdictFail
		} else if v.Verdict == semconv.VerdictNeedsReview {
			final.Verdict.Verdict = semconv.VerdictPass
		}
	}
	text, err := json.Marshal(final)
	return string(text), err
}

// mayRepeat returns nil if a call that was cut off may be made again. Which says which try that was.
func (s *step) mayRepeat(ctx context.Context, which string) error {
	if s.tool.Idempotent {
		return nil
	}
	answer, err := swarmkit.RequestReview(ctx, swarmkit.Review{
		Asking: s.asking("repeat/" + which), NoEdit: true,
		Summary: fmt.Sprintf("%s: %s was cut off by a crash, and may have taken effect. Run it again?", s.agent.ID, s.tool.name),
	})
	if errors.Is(err, swarmkit.ErrDenied) {
		return &detailedError{"it was cut off, and a person chose not to run it again", cmp.Or(answer.Comment, "It may have taken effect.")}
	}
	return err
}
