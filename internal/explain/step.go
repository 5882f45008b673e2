package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// The kinds of step.
const (
	KindVerdict  = "verdict"
	KindPolicy   = "policy"
	KindApproval = "approval"
	KindSafety   = "safety"
	KindFailure  = "failure"
	KindFinding  = "finding"
	KindOutcome  = "outcome"
)

// Step is one line of `swarmkit why`. The summary says it all in a sentence; the other fields are
// for scripts, and are left out where they do not apply.
type Step struct {
	Kind      string `json:"kind"`
	Finding   string `json:"finding,omitempty"`
	Position  int64  `json:"position"`
	RunID     string `json:"run_id"`
	AgentID   string `json:"agent_id"`
	Timestamp string `json:"timestamp"`
	Summary   string `json:"summary"`
	// Positions is the evidence, where that is more than one event.
	Positions []int64 `json:"positions,omitempty"`
	// Count is how many like things the step stands for.
	Count int `json:"count,omitempty"`

	SkillID    string   `json:"skill_id,omitempty"`
	Verdict    string   `json:"verdict,omitempty"`
	Reasoning  string   `json:"reasoning,omitempty"`
	Confidence *float64 `json:"confidence,omitempty"`

	Action         string `json:"action,omitempty"`
	PolicyDecision string `json:"policy_decision,omitempty"`
	PolicyReason   string `json:"policy_reason,omitempty"`
	RuleID         string `json:"rule_id,omitempty"`

	ReviewID  string `json:"review_queue_id,omitempty"`
	Decision  string `json:"decision,omitempty"`
	By        string `json:"by_user,omitempty"`
	DecidedAt string `json:"decided_at,omitempty"`
	Comment   string `json:"comment,omitempty"`
	// Claim marks an answer or a stop that came as telemetry or import, and so counts for nothing.
	Claim bool `json:"claim,omitempty"`

	Signal string `json:"signal,omitempty"`

	Scope        semconv.Scope  `json:"scope,omitempty"`
	Subject      string         `json:"subject,omitempty"`
	Status       semconv.Status `json:"status,omitempty"`
	StopReason   string         `json:"stop_reason,omitempty"`
	ErrorCode    string         `json:"error_code,omitempty"`
	ErrorMessage string         `json:"error_message,omitempty"`
	// Recovered says of a failure whether work went on after it.
	Recovered *bool `json:"recovered,omitempty"`
	// Cause is the outcome's first cause.
	Cause string `json:"cause,omitempty"`

	DurationMS *float64 `json:"duration_ms,omitempty"`
	Shares     []Share  `json:"shares,omitempty"`
	*Spending

	record *audit.Record
}

// Share is one part of the time or the cost that a finding divides up.
type Share struct {
	Name       string   `json:"name"`
	Position   int64    `json:"position,omitempty"`
	Count      int      `json:"count,omitempty"`
	DurationMS *float64 `json:"duration_ms,omitempty"`
	Tokens     int64    `json:"tokens,omitempty"`
	CostUSD    *float64 `json:"cost_usd,omitempty"`
}

// Spending sums model calls. Tokens and cost omit the calls that WithoutUsage and Unpriced count,
// and are null if that is all of them.
type Spending struct {
	LLMCalls     int64    `json:"llm_calls"`
	WithoutUsage int64    `json:"calls_without_usage"`
	Unpriced     int64    `json:"unpriced_calls"`
	TokensIn     *int64   `json:"tokens_in"`
	TokensOut    *int64   `json:"tokens_out"`
	CostUSD      *float64 `json:"cost_usd"`
}

// SpendingOf returns a tally as commands print it.
func SpendingOf(t scope.Tally) *Spending {
	s := &Spending{LLMCalls: t.LLMCalls, WithoutUsage: t.WithoutUsage, Unpriced: t.Unpriced, CostUSD: t.Cost()}
	if t.WithoutUsage == 0 || t.TokensIn+t.TokensOut > 0 {
		s.TokensIn, s.TokensOut = &t.TokensIn, &t.TokensOut
	}
	return s
}

// Tokens writes the sum of input and output for people.
func (s *Spending) Tokens() string {
	if s.TokensIn == nil {
		return "?"
	}
	return term.AtLeast(term.Count(*s.TokensIn+*s.TokensOut), s.WithoutUsage > 0)
}

// Cost writes the cost for people.
func (s *Spending) Cost() string {
	return term.AtLeast(term.Dollars(s.CostUSD), s.WithoutUsage+s.Unpriced > 0)
}

// Evidence returns the positions that the step rests on.
func (s *Step) Evidence() []int64 {
	if len(s.Positions) == 0 {
		return []int64{s.Position}
	}
	return s.Positions
}

// Time returns when the step's event happened.
func (s *Step) Time() time.Time {
	at, _ := time.Parse(time.RFC3339Nano, s.Timestamp) // this package wrote it
	return at
}

func timestamp(nanoseconds int64) string {
	return time.Unix(0, nanoseconds).UTC().Format(audit.TimeFormat)
}

// stepAt starts a step about an event of a span.
func stepAt(kind string, n *node, s *scope.Step) *Step {
	record := &s.Record
	if n.Foreign != nil && n.End > record.Time { // what became of the span is known at its end
		record = new(s.Record)
		record.Time = n.End
	}
	return &Step{Kind: kind, Position: s.Position, RunID: n.Run.ID, AgentID: cmp.Or(s.AgentID, n.Agent), Timestamp: timestamp(record.Time), record: record}
}

// maxCited bounds the positions of one step.
const maxCited = 12

func (s *Step) cite(position int64) {
	if len(s.Positions) < maxCited {
		s.Positions = append(s.Positions, position)
	}
}

// maxQuote bounds a producer's text within a sentence. The step's own fields have it whole.
const maxQuote = 400

// clip puts text on one line, and cuts it to about that many bytes.
func clip(text string, size int) string {
	if len(text) > size {
		for size > 0 && !utf8.RuneStart(text[size]) {
			size--
		}
		text = text[:size] + "…"
	}
	return strings.Join(strings.Fields(text), " ")
}

// after returns a producer's text behind a separator, or nothing if there is no text.
func after(separator, text string) string {
	if text = clip(text, maxQuote); text == "" {
		return ""
	}
	return separator + text
}

// field returns the first of an event's payload fields that has a value.
func field(s *scope.Step, paths ...string) string {
	for _, path := range paths {
		if text := gjson.Get(s.Payload, path).String(); text != "" {
			return text
		}
	}
	return ""
}

func times(count int) string {
	if count < 2 {
		return ""
	}
	return fmt.Sprintf(" ×%d", count)
}
