package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/scope"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

// The kinds of finding.
const (
	FindingCause        = "cause"
	FindingWaiting      = "waiting"
	FindingLimit        = "limit"
	FindingLoop         = "loop"
	FindingRetries      = "retries"
	FindingTime         = "time"
	FindingCriticalPath = "critical_path"
	FindingPeople       = "people"
	FindingCostliest    = "costliest"
	FindingCompaction   = "compaction"
	FindingGap          = "gap"
)

// maxAlike bounds the findings of one kind.
const maxAlike = 5

func (t *Tree) finding(name string, n *node, s *scope.Step) *Step {
	step := stepAt(KindFinding, n, s)
	step.Finding = name
	return step
}

// restate starts a finding about a step of the chain.
func restate(name string, s *Step) *Step {
	return &Step{Kind: KindFinding, Finding: name, Position: s.Position, RunID: s.RunID, AgentID: s.AgentID, Timestamp: s.Timestamp, record: s.record}
}

// strongest keeps the findings with the highest counts, and says how many it left out.
func strongest(steps []*Step) []*Step {
	slices.SortStableFunc(steps, func(a, b *Step) int { return cmp.Compare(b.Count, a.Count) })
	return first(steps, maxAlike)
}

func first(steps []*Step, most int) []*Step {
	if len(steps) > most {
		steps[most-1].Summary += fmt.Sprintf(" (and %d more findings of this kind)", len(steps)-most)
		return steps[:most]
	}
	return steps
}

// causeFindings say why a run that has ended did not complete.
func (t *Tree) causeFindings(causes, chain []*Step) (steps []*Step) {
	for _, cause := range causes {
		step := *cause
		step.Kind, step.Finding, step.Recovered = KindFinding, FindingCause, nil
		steps = append(steps, &step)
	}
	switch {
	case t.Run.Open():
	case t.Run.StopReason == semconv.StopApprovalRequired:
		for _, s := range slices.Backward(chain) {
			if s.Kind == KindApproval && (s.Decision == scope.ReviewPending || len(steps) == 0 && !s.Claim && s.Decision != DecisionStop) {
				step := restate(FindingCause, s)
				step.ReviewID, step.Summary = s.ReviewID, "paused for "+s.Summary+after("; resumed by run ", t.ResumedBy)
				steps = append(steps, step)
			}
		}
		if end := cmp.Or(t.ending(), t.top); len(steps) == 0 {
			step := t.finding(FindingCause, end, end.last())
			step.Summary = "paused for a person's approval" + after(": ", t.Run.ErrorMessage)
			steps = append(steps, step)
		}
	case t.Status == semconv.StatusIncomplete && len(t.nodes) > 0:
		last := slices.MaxFunc(t.nodes, func(a, b *node) int {
			return cmp.Or(compareBool(a.isCall(), b.isCall()), cmp.Compare(a.End, b.End))
		})
		step := t.finding(FindingCause, last, last.last())
		step.Summary = fmt.Sprintf("its root span has not arrived: the run is still going, was killed, or failed without ending its spans. "+
			"The last thing seen is %s, %s %s ago", t.name(last), last.Status, term.Age(t.since(last.End)))
		steps = append(steps, step)
	}
	return first(steps, maxCauses)
}

func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// waitingFindings say what an open run is waiting on.
func (t *Tree) waitingFindings(chain []*Step) (steps []*Step) {
	if !t.Run.Open() {
		return nil
	}
	for _, s := range chain {
		if s.Kind == KindApproval && s.Decision == scope.ReviewPending {
			step := restate(FindingWaiting, s)
			step.ReviewID, step.DurationMS, step.Summary = s.ReviewID, s.DurationMS, "on a person: "+s.Summary
			steps = append(steps, step)
		}
	}
	// A tool call that is only detected waits for the one before it.
	busy := func(n *node) bool {
		return !n.Closed && (n.Scope != semconv.ScopeTool || n.last().Name != semconv.ToolCallDetected)
	}
	for _, n := range t.nodes {
		if !busy(n) || n.Status == semconv.StatusWaiting || slices.ContainsFunc(n.children, busy) || !n.isCall() && n.Run.WaitingOn != "" {
			continue
		}
		last := n.last()
		step := t.finding(FindingWaiting, n, n.first())
		step.Scope, step.Subject, step.DurationMS = n.Scope, n.Subject, millis(int64(t.since(n.Start)))
		step.Summary = fmt.Sprintf("on %s%s, begun %s ago", t.name(n), after(" ", bracket(n.inBrief())), term.Duration(t.since(n.Start)))
		if !n.isCall() {
			last = n.Run.Steps[len(n.Run.Steps)-1]
			step.Summary = "no call is open in " + t.name(n)
		}
		step.Positions = slices.Compact([]int64{step.Position, last.Position})
		step.Summary += fmt.Sprintf("; its last event is %s, %s ago", clip(last.Name, maxName), term.Duration(t.since(last.Time)))
		if t.ownStatus(n) == semconv.StatusStale {
			step.Summary += ". It has hung, was killed, or cannot reach the server"
		}
		steps = append(steps, step)
	}
	return first(steps, maxAlike)
}

// eventFindings tell of spent budgets and of what the record lacks.
func (t *Tree) eventFindings() (limits, gaps []*Step) {
	var rejected, uncounted, unpriced *Step
	var models []string
	tally := func(step **Step, n *node, s *scope.Step, count int64) {
		if *step == nil {
			*step = t.finding(FindingGap, n, s)
		}
		(*step).Count += int(count)
		(*step).cite(s.Position)
	}
	for _, n := range t.nodes {
		for _, s := range n.Steps {
			switch s.Name {
			case semconv.ToolBudgetExceeded, semconv.SkillBudgetExceeded, semconv.LoopBudgetExceeded:
				step := t.finding(FindingLimit, n, s)
				step.Summary = "agent " + clip(step.AgentID, maxName) + " " + spent(s)
				limits = append(limits, step)
			case semconv.SkillGapSurfaced:
				step := t.finding(FindingLimit, n, s)
				step.Summary = "agent " + clip(step.AgentID, maxName) + " lacks the skill" + after(" ", field(s, "skill_id")) + after(": ", field(s, "summary"))
				limits = append(limits, step)
			case semconv.EventRejected:
				tally(&rejected, n, s, 1)
			}
		}
		if n.own.WithoutUsage > 0 && n.Closed {
			tally(&uncounted, n, n.first(), n.own.WithoutUsage)
		}
		if model := clip(cmp.Or(n.Figures.Model, "an unnamed model"), maxName); n.own.Unpriced > 0 {
			tally(&unpriced, n, n.first(), n.own.Unpriced)
			if len(models) < maxAlike && !slices.Contains(models, model) {
				models = append(models, model)
			}
		}
	}
	if rejected != nil {
		rejected.Summary = term.Plural(rejected.Count, "event") + " could not be stored"
		gaps = append(gaps, rejected)
	}
	if uncounted != nil {
		uncounted.Summary = "the totals omit " + term.Plural(uncounted.Count, "model call") + " of unknown usage"
		gaps = append(gaps, uncounted)
	}
	if unpriced != nil {
		unpriced.Positions, unpriced.Summary = nil, "no price is known for "+strings.Join(models, ", ")+" ("+term.Plural(unpriced.Count, "call")+")"
		gaps = append(gaps, unpriced)
	}
	if dropped := t.Run.Dropped; dropped > 0 {
		step := t.finding(FindingGap, t.top, t.Run.Steps[0])
		step.Count, step.Summary = int(dropped), fmt.Sprintf("the sender dropped %d attributes, events or links", dropped)
		gaps = append(gaps, step)
	}
	return first(limits, maxAlike), gaps
}

// costFinding names the dearest calls, by tokens where there is no price.
func (t *Tree) costFinding() []*Step {
	var calls []*node
	for _, n := range t.nodes {
		if n.own.TokensIn+n.own.TokensOut > 0 || n.own.Priced > 0 {
			calls = append(calls, n)
		}
	}
	if len(calls) < 2 {
		return nil
	}
	slices.SortStableFunc(calls, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.own.PricedUSD, a.own.PricedUSD), cmp.Compare(b.own.TokensIn+b.own.TokensOut, a.own.TokensIn+a.own.TokensOut))
	})
	step := t.finding(FindingCostliest, calls[0], calls[0].first())
	var texts []string
	named := ""
	for _, n := range calls[:min(len(calls), 3)] {
		share := Share{Name: t.name(n), Position: n.first().Position, Tokens: n.own.TokensIn + n.own.TokensOut, CostUSD: n.own.Cost()}
		text := term.Count(share.Tokens) + " tokens"
		if share.CostUSD != nil {
			text = term.Dollars(share.CostUSD) + " for " + text
		}
		if share.Name != named {
			text, named = share.Name+": "+text, share.Name
		}
		step.Shares, texts = append(step.Shares, share), append(texts, text)
		step.cite(share.Position)
	}
	step.Summary = strings.Join(texts, "; ")
	return []*Step{step}
}

func (t *Tree) compactionFinding() []*Step {
	var step *Step
	var took, before, left int64
	unusable := 0
	for _, n := range t.nodes {
		if n.Scope != semconv.ScopeCompaction {
			continue
		} else if step == nil {
			step = t.finding(FindingCompaction, n, n.first())
		}
		step.Count++
		step.cite(n.first().Position)
		took += max(n.End-n.Start, 0)
		if s := n.event(semconv.CompressionAuto, semconv.CompressionManual); s != nil {
			before, left = before+gjson.Get(s.Payload, "tokens_before").Int(), left+gjson.Get(s.Payload, "tokens_after").Int()
		}
		if n.event(semconv.CompactionSummaryParseFailed) != nil {
			unusable++
		}
	}
	if step == nil {
		return nil
	}
	step.DurationMS, step.Summary = millis(took), fmt.Sprintf("%s took %s", term.Plural(step.Count, "compaction"), lasting(took))
	if before > 0 {
		step.Summary += fmt.Sprintf(" and turned about %s tokens of history into %s", term.Count(before), term.Count(left))
	}
	if unusable > 0 {
		step.Summary += fmt.Sprintf("; %d gave no usable summary, so the agent may have lost context", unusable)
	}
	return []*Step{step}
}
