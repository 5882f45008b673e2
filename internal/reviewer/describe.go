// Package reviewer shows reviews to a person at a terminal, and takes their answers.
package reviewer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
)

// plumbing lists the members of a request that are shown elsewhere, or say nothing to a person.
var plumbing = strings.Fields(`review_queue_id summary subject verdict confidence reasoning deadline editable content_id audit
	iteration node_id workflow_id correlation_id source_component tool_call_id plan_id argument_keys arguments_json command_preview shell_command`)

// Describe returns a review as safe text. Nothing of the request is cut: it is what a person answers for.
func Describe(s *term.Streams, d *query.ReviewDetail, now time.Time) string {
	var b strings.Builder
	// Each line of a value is indented, so that none can pass for a label or for the prompt.
	field := func(label, value string) {
		if value = term.Block(value); strings.Contains(value, "\n") {
			value = strings.ReplaceAll("\n"+value, "\n", "\n    ")
		}
		if value != "" {
			fmt.Fprintf(&b, "  %s %s\n", s.Paint(term.Dim, term.Line(label)+":"), value)
		}
	}
	fmt.Fprintf(&b, "%s\n", s.Paint(term.Bold, term.Line(d.State+" review — "+d.Summary)))
	request := gjson.ParseBytes(d.Request)
	verdict := request.Get("verdict").String()
	if confidence := request.Get("confidence"); confidence.Type != gjson.Null {
		verdict = strings.TrimSpace(verdict + " (confidence " + confidence.String() + ")")
	}
	field("verdict", verdict)
	field("reasoning", request.Get("reasoning").String())
	field("subject", readable(request.Get("subject")))
	request.ForEach(func(key, value gjson.Result) bool {
		if !slices.Contains(plumbing, key.Str) {
			field(key.Str, readable(value))
		}
		return true
	})
	b.WriteString("\n")
	field("asked", fmt.Sprintf("%s ago by %s", term.Age(now.Sub(d.RequestedAt.Time)), term.Line(cmp.Or(string(d.AgentID), "an agent"))))
	if d.Deadline != nil && d.Deadline.After(now) {
		field("deadline", "in "+term.Age(d.Deadline.Sub(now))+", then it is rejected")
	}
	run := d.Run
	field("run", term.Line(strings.Join(slices.DeleteFunc([]string{
		run.RunID, run.TopologyID, string(run.Service), string(run.Environment), term.Plural(run.TotalLLMCalls, "model call"),
		strings.TrimPrefix(term.AtLeast(term.Dollars(run.TotalCostUSD), run.TotalWithoutUsage+run.TotalUnpriced > 0), "?"),
	}, func(part string) bool { return part == "" }), ", ")))
	var before []string
	for _, action := range d.Before {
		before = append(before, term.Fit(strings.TrimSuffix(action.Name+": "+action.Outcome+" — "+action.Reasoning, " — "), 200))
	}
	field("before", strings.Join(before, "\n"))
	field("answered by", d.By)
	field("comment", d.Comment)
	if d.NotListening != "" {
		fmt.Fprintf(&b, "\n  %s\n", s.Paint(term.Yellow, "Waiting, but "+d.NotListening+"."))
	}
	return b.String()
}

// readable returns a string as its text and any other value as indented JSON.
func readable(value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.String()
	}
	return string(indented(value.Raw))
}

func indented(value string) []byte {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(value), "", "  ") // what is stored is valid
	return b.Bytes()
}

// Outcome says in one line what came of an answer.
func Outcome(a *control.Answered) string {
	switch {
	case a.Already:
		return "already " + a.Decision + " by you"
	case a.Heard:
		return a.Decision + " — run resumed"
	}
	return a.Decision + " — recorded; nothing is waiting for it now, so the run gets it when it resumes"
}
