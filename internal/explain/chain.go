package explain

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/semconv"
)

// DecisionStop is the decision of a person who stopped a run.
const DecisionStop = "stop"

// decisions returns the verdicts, policy decisions, approvals and safety signals.
func (t *Tree) decisions() (steps []*Step) {
	// told holds the answers that are told with their requests.
	requests, told := map[*scope.Step]*scope.Review{}, map[*scope.Step]bool{}
	for _, r := range t.family {
		for _, review := range r.Reviews {
			requests[firstRequest(review)], told[review.Answer] = review, true
		}
	}
	for _, n := range t.nodes {
		if n.Foreign != nil {
			if n.pausedHere() {
				steps = append(steps, t.foreignPause(n))
			}
			continue
		}
		for _, s := range n.Steps {
			var step *Step
			switch s.Name {
			case semconv.SkillInvoked:
				if s.Decision != "" && n.event(semconv.PolicyEvaluated, semconv.ToolPreflightEnd) == nil {
					steps = append(steps, t.policy(n, s))
				}
				if s.Verdict != "" {
					step = t.verdict(n, s)
				}
			case semconv.PolicyEvaluated, semconv.ToolPreflightEnd:
				twice := s.Name == semconv.PolicyEvaluated && n.Scope == semconv.ScopeSkill && s.Subject == n.Subject && n.event(semconv.ToolPreflightEnd) != nil
				if s.Decision != "" && !twice {
					step = t.policy(n, s)
				}
			case semconv.HITLRequested, semconv.ToolApprovalRequired:
				// A request through swarmkit stands in for the bare approval event of the same call.
				if review := requests[s]; review != nil && (s.Name == semconv.HITLRequested || review.State != scope.ReviewSuperseded) {
					step = t.approval(n, review)
				}
			case semconv.ToolApprovalResolved:
				if !told[s] && n.event(semconv.HITLRequested) == nil {
					step = t.unaskedApproval(n, s)
				}
			case semconv.HITLResolved:
				if !told[s] {
					step = strayAnswer(n, s)
				}
			case semconv.StopRequested:
				step = stop(n, s)
			case semconv.SafetyDestructiveAction, semconv.SafetyInjectionSignal:
				step = t.safety(n, s)
			}
			if step != nil {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// within names the agent of an event, if that is not plain.
func (t *Tree) within(step *Step) string {
	if !t.severalAgents {
		return ""
	}
	return after(" in ", clip(step.AgentID, maxName))
}

func (t *Tree) verdict(n *node, s *scope.Step) *Step {
	step := stepAt(KindVerdict, n, s)
	step.SkillID, step.Verdict, step.Reasoning = s.Subject, s.Verdict, field(s, "reasoning")
	sure := ""
	if confidence := gjson.Get(s.Payload, "confidence"); confidence.Type == gjson.Number && confidence.Num >= 0 && confidence.Num <= 100 {
		step.Confidence, sure = &confidence.Num, ", confidence "+strconv.FormatFloat(confidence.Num, 'g', 3, 64)
	}
	step.Summary = fmt.Sprintf("%s%s said %s%s%s", clip(cmp.Or(s.Subject, "a skill"), maxName), t.within(step), clip(s.Verdict, maxName), sure, after(": ", step.Reasoning))
	return step
}

func (t *Tree) policy(n *node, s *scope.Step) *Step {
	step := stepAt(KindPolicy, n, s)
	step.Action, step.PolicyDecision = cmp.Or(field(s, "action"), s.Subject, n.Subject), s.Decision
	step.PolicyReason, step.RuleID = field(s, "policy_reason", "reason"), field(s, "rule_id")
	what := clip(step.Action, maxName) + t.within(step)
	if s.Decision != semconv.DecisionAllow && s.Name != semconv.PolicyEvaluated {
		what += after(" ", bracket(n.inBrief()))
	}
	switch s.Decision {
	case semconv.DecisionAllow:
		what = "allowed " + what
	case semconv.DecisionDeny:
		what = "denied " + what
	case semconv.DecisionConfirm:
		what = "asked for confirmation of " + what
	default:
		what = "said " + clip(s.Decision, maxName) + " to " + what
	}
	judge := cmp.Or(after("rule ", step.RuleID), clip(field(s, "source"), maxName), "policy")
	if step.Summary = judge + " " + what; step.PolicyReason != judge+" says "+s.Decision {
		step.Summary += after(": ", step.PolicyReason)
	}
	return step
}

func bracket(text string) string {
	if text == "" {
		return ""
	}
	return "(" + text + ")"
}

// firstRequest returns the event with which a review's wait began. A resumed run asks again.
func firstRequest(review *scope.Review) *scope.Step {
	if len(review.Earlier) > 0 {
		return review.Earlier[0]
	}
	return review.Request
}

// waitOf returns when a review's wait ended, or has lasted until.
func (t *Tree) waitOf(review *scope.Review) (until int64) {
	switch span := review.Span; {
	case review.Answer != nil:
		return review.Answer.Time
	case review.State == scope.ReviewPending && t.ResumedBy != "":
		return t.ResumedAt
	case review.State == scope.ReviewPending:
		return t.now
	case review.State == scope.ReviewUnrecorded:
		for _, s := range span.Steps {
			if s.Name == semconv.ToolExecutionStart || s.Name == semconv.ToolCallEnd {
				return s.Time
			}
		}
		for _, e := range span.Run.Executions {
			if e.Start >= span.End && e.Start >= review.Request.Time && e.End > span.End {
				return e.Start
			}
		}
		return span.End
	case review.State == scope.ReviewWithdrawn:
		return span.End
	}
	return review.Request.Time
}

func (t *Tree) approval(n *node, review *scope.Review) *Step {
	step := stepAt(KindApproval, n, firstRequest(review))
	step.ReviewID, step.Decision = review.ID, review.State
	waited := max(t.waitOf(review)-firstRequest(review).Time, 0)
	step.DurationMS = millis(waited)
	var ending string
	switch answer := review.Answer; {
	case answer != nil:
		step.Positions, step.DecidedAt = []int64{step.Position, answer.Position}, timestamp(answer.Time)
		step.By, step.Comment = field(answer, "by_user"), field(answer, "comment", "policy_reason")
		source := ""
		if !answer.Origin.Trusted() {
			source = " (the agent's own report)"
		}
		ending = fmt.Sprintf("%s%s at %s, after %s%s%s",
			clip(review.State, maxName), after(" by ", step.By), clock(answer.Time), lasting(waited), source, after(": ", step.Comment))
	case review.State == scope.ReviewPending && t.ResumedBy == "":
		ending = "no answer for " + lasting(waited)
	case review.State == scope.ReviewWithdrawn:
		ending = "the run ended without an answer"
	case review.State == scope.ReviewSuperseded:
		ending = "asked again before an answer"
	default:
		step.Decision, ending = scope.ReviewUnrecorded, "decision not recorded; work went on after "+lasting(waited)
	}
	if step.Summary = clip(review.Summary, maxQuote); !strings.HasPrefix(step.Summary, step.AgentID+":") {
		step.Summary += t.within(step)
	}
	step.Summary += " — " + ending
	return step
}

func clock(nanoseconds int64) string { return time.Unix(0, nanoseconds).UTC().Format("15:04:05 UTC") }

// unaskedApproval is a tool approval that nobody was asked for, such as one by a rule.
func (t *Tree) unaskedApproval(n *node, s *scope.Step) *Step {
	step := stepAt(KindApproval, n, s)
	step.Action, step.Decision, step.RuleID, step.DecidedAt = n.Subject, s.Decision, field(s, "rule_id"), step.Timestamp
	step.Summary = t.name(n) + after(" ", bracket(n.inBrief())) + " — " + clip(s.Decision, maxName) +
		cmp.Or(after(" by rule ", step.RuleID), after(" by ", field(s, "source")))
	return step
}

// strayAnswer is an answer that decided nothing.
func strayAnswer(n *node, s *scope.Step) *Step {
	step := stepAt(KindApproval, n, s)
	step.ReviewID, step.Claim = field(s, "review_queue_id"), !s.Origin.Trusted()
	said := clip(s.Decision, maxName) + after(" by ", field(s, "by_user"))
	if step.Summary = fmt.Sprintf("an answer (%s) that decided no open review", said); step.Claim {
		step.Summary = fmt.Sprintf("unverified claim, sent as %s: %q. It releases nothing", s.Origin, said)
	}
	return step
}

func stop(n *node, s *scope.Step) *Step {
	step := stepAt(KindApproval, n, s)
	said := cmp.Or(clip(field(s, "by_user"), maxName), "somebody") + " asked the run to stop" + after(": ", field(s, "reason"))
	if step.Claim = !s.Origin.Trusted(); step.Claim {
		step.Summary = fmt.Sprintf("unverified claim, sent as %s: %q. It stops nothing", s.Origin, said)
		return step
	}
	step.Decision, step.By, step.Comment, step.DecidedAt, step.Summary = DecisionStop, field(s, "by_user"), field(s, "reason"), step.Timestamp, said
	return step
}

func (t *Tree) safety(n *node, s *scope.Step) *Step {
	step := stepAt(KindSafety, n, s)
	step.Signal, step.Action = s.Name, cmp.Or(field(s, "tool_name"), n.Subject)
	what := clip(step.Action, maxName) + t.within(step)
	if s.Name == semconv.SafetyInjectionSignal {
		step.Summary = "possible prompt injection from " + what + after(": ", clip(field(s, "result_summary.content_preview", "result_summary"), 160))
		return step
	}
	step.Summary = "destructive action " + what + after(" ", bracket(clip(field(s, "arguments"), 100))) + ", not confirmed"
	if gjson.Get(s.Payload, "confirmed").Bool() {
		step.Summary = step.Summary[:len(step.Summary)-len("not confirmed")] + "confirmed"
	}
	return step
}

// pausedHere reports whether another library's span paused for a person itself, rather than
// passing on a child's pause.
func (n *node) pausedHere() bool {
	for _, child := range n.children {
		if child.Status == semconv.StatusWaiting {
			return false
		}
	}
	return n.Foreign != nil && n.Status == semconv.StatusWaiting
}

func (t *Tree) foreignPause(n *node) *Step {
	step := stepAt(KindApproval, n, n.first())
	step.Action, step.Decision = cmp.Or(n.Foreign.Tool, n.Foreign.Name), scope.ReviewUnrecorded
	ending := "decision not recorded"
	if t.Status == semconv.StatusPartial && t.ResumedBy == "" {
		step.Decision, ending = scope.ReviewPending, "no answer for "+lasting(t.now-n.End)
	}
	step.Summary = "approval of " + clip(step.Action, maxName) + t.within(step) + after(" ", bracket(n.inBrief())) + " — " + ending
	return step
}
