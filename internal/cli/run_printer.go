package cli

import (
	"cmp"
	"fmt"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/term"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

// runPrinter streams a run's redacted events: all of them as JSON, or for people the story they tell.
type runPrinter struct {
	app   *App
	runID string

	mu sync.Mutex
	// summaries holds the reviews by id. A resumed run asks again for those that have their answer already.
	summaries map[string]string
}

// print ignores write errors: a run goes on when its reader has left.
func (p *runPrinter) print(e event.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.app.Pretty {
		_, _ = p.app.Out.Write(term.SafeJSON(append(e.AppendMembers([]byte{'{'}), "}\n"...)))
		_ = p.app.Out.Flush()
	} else {
		p.say(p.tell(&e))
	}
}

func (p *runPrinter) say(text string, style term.Style) {
	if p.app.Pretty && text != "" {
		p.app.Printf("%s %s\n", p.app.Paint(term.Dim, p.app.Now().Format("[15:04:05]")), p.app.Paint(style, term.Fit(text, 4*p.app.Width)))
		_ = p.app.Out.Flush()
	}
}

func (p *runPrinter) waiting(reviewID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.say(p.summaries[reviewID]+" → review queue", term.Yellow)
	p.say("hitl requested: see `swarmkit review "+shortID(p.runID)+"`", term.Yellow)
}

func (p *runPrinter) answered(agent string, answer swarmkit.Answer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.say(agent+": "+answer.Decision+" by "+answer.By, term.Plain)
}

func (p *runPrinter) tell(e *event.Event) (string, term.Style) {
	get := func(path string) string { return gjson.Get(e.Payload, path).String() }
	agent := e.AgentID + ": "
	switch e.Name {
	case semconv.SubagentStart, semconv.ParallelSlotAcquired:
		return e.AgentID + " → " + get("child_agent_id") + ": assigning", term.Plain
	case semconv.SynthesisStart:
		return agent + "gathering the answers", term.Plain
	case semconv.ToolExecutionStart:
		if get("dispatch_path") != "registry" {
			return agent + "running skill '" + get("tool_name") + "'", term.Plain
		}
	case semconv.ToolCallEnd:
		if status := semconv.Status(get("status")); status.IsError() || status == semconv.StatusDenied {
			return agent + get("tool_name") + ": " + get("error_message"), term.Red
		}
	case semconv.SkillInvoked:
		if verdict := get("verdict"); verdict != "" {
			return fmt.Sprintf("%sverdict=%s confidence=%s", agent, verdict, cmp.Or(get("confidence"), "unknown")), term.Plain
		}
	case semconv.LLMCallFailed:
		if get("status") == string(semconv.StatusFailed) {
			return agent + "model call " + get("attempt") + " failed: " + get("error_message"), term.Red
		}
	case semconv.HITLRequested:
		p.summaries[get("review_queue_id")] = get("summary")
	case semconv.SkillGapSurfaced:
		return "skill gap: " + get("summary"), term.Yellow
	case semconv.SessionEnd:
		status := semconv.Status(get("status"))
		if status == semconv.StatusPartial {
			return agent + "partial (" + get("stop_reason") + ")", term.Yellow
		}
		return agent + string(status), term.StatusStyle(status)
	}
	return "", term.Plain
}
