package redact

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact/rawjson"
	"github.com/swarmkit/swarmkit/semconv"
)

// Errors about a payload as a whole.
var (
	ErrNotObject = errors.New("payload is not a JSON object")
	ErrTooLarge  = fmt.Errorf("the event is larger than the limit of %d MiB", event.MaxBytes>>20)
)

// blockKey is the payload member that carries a skill's modes to whoever redacts the event next.
const blockKey = "audit"

// Event redacts e in place and sets its level. Skill is the audit block of the skill that e is
// about, or nil. The payload comes out as a compact, strictly valid JSON object.
// After an error e is unchanged, and must not be stored or sent.
func (r *Redactor) Event(e *event.Event, skill *Policy) error {
	if err := r.Payload(e, skill); err != nil {
		return err
	}
	e.Name = r.Name(e.Name)
	r.Envelope(&e.Envelope)
	return nil
}

// Name masks an event's name.
func (r *Redactor) Name(name string) string {
	if semconv.Lookup(name) != nil {
		return name
	}
	return r.ID(name)
}

// Envelope masks an envelope in place.
func (r *Redactor) Envelope(e *event.Envelope) {
	for _, value := range e.Values() {
		*value = r.ID(*value)
	}
}

// Payload is [Redactor.Event] without the name and the envelope, for callers that mask an envelope
// once for many events.
func (r *Redactor) Payload(e *event.Event, skill *Policy) error {
	level, payload := r.Cap(e.Level), e.Payload
	if len(payload) > event.MaxBytes {
		return ErrTooLarge
	}
	if start := rawjson.Space(payload, 0); start == len(payload) || payload == "null" {
		payload = "{}"
	} else if payload[start] != '{' {
		return ErrNotObject
	}
	delta := e.Name == semconv.LLMStreamDelta || e.Name == semconv.CompactionLLMDelta
	if delta && level == event.Detailed {
		payload = r.maskDelta(e, payload)
	}
	payload, top, err := r.clean(payload, delta && level != event.Detailed)
	if err != nil {
		return fmt.Errorf("payload: %w", err)
	}
	if len(top.found) > 0 {
		payload, top.longest = r.scrubSecrets(payload, top.found), math.MaxInt
	}

	category := rawjson.Unquote(top.category)
	policy, hasBlock := parseBlock(top.block)
	if skill != nil {
		if policy = policy.and(*skill); top.block == "" && skill.keepsMore(category) {
			payload, hasBlock = withBlock(payload, skill), true
		}
	}
	if len(r.tools)+len(r.skills) > 0 {
		policy = policy.and(r.configured(rawjson.Unquote(top.tool), rawjson.Unquote(top.skill)))
	}
	policy = policy.resolve(category, level)
	if len(policy.Redact) > 0 {
		payload = r.strip(payload, policy.Redact, semconv.Lookup(e.Name))
	}
	if top.longest > summaryBytes || policy.LogInputs == None || policy.LogOutputs == None || len(policy.Redact) > 0 {
		definition := semconv.Lookup(e.Name)
		payload = rewrite(payload, func(key, value string) string {
			switch {
			case key == blockKey && hasBlock && len(value) < summaryBytes:
				return value
			case strings.HasPrefix(key, "exception."): // OTel's own record of an error is a fact
				return value
			case key == "result" && e.Name == semconv.ToolCallEnd && value[0] == '{':
				return r.reduceResult(value, policy)
			}
			return r.reduce(value, policy.modeOf(definition.ClassOf(key)))
		})
	}
	e.Payload, e.Level = payload, level
	return nil
}

// keepsMore reports whether the block keeps more than the category does by default.
func (p *Policy) keepsMore(category string) bool {
	defaults := Policy{}.resolve(category, event.Standard)
	return p.LogInputs.rank() > defaults.LogInputs.rank() || p.LogOutputs.rank() > defaults.LogOutputs.rank()
}

func withBlock(payload string, p *Policy) string {
	var members []string
	if p.LogInputs != "" {
		members = append(members, `"log_inputs":`+quote(string(p.LogInputs)))
	}
	if p.LogOutputs != "" {
		members = append(members, `"log_outputs":`+quote(string(p.LogOutputs)))
	}
	if payload = strings.TrimSuffix(payload, "}"); payload != "{" {
		payload += ","
	}
	return payload + `"` + blockKey + `":{` + strings.Join(members, ",") + "}}"
}

// parseBlock reads a payload's "audit" member, if it is an audit block and nothing else.
func parseBlock(object string) (p Policy, ok bool) {
	if at(object, 0) != '{' {
		return p, false
	}
	for key, value := range rawjson.Items(object) {
		switch mode := Mode(rawjson.Unquote(value)); {
		case key == `"log_inputs"` && mode.rank() >= 0:
			p.LogInputs = mode
		case key == `"log_outputs"` && mode.rank() >= 0:
			p.LogOutputs = mode
		case key == `"redact"` && value[0] == '[':
			for _, pointer := range rawjson.Items(value) {
				p.Redact = append(p.Redact, rawjson.Unquote(pointer))
			}
		default:
			return Policy{}, false
		}
	}
	if len(p.Redact) > 64 || p.Validate() != nil {
		return Policy{}, false
	}
	return p, true
}

// reduce applies a mode to one input or output.
func (r *Redactor) reduce(value string, mode Mode) string {
	switch {
	case mode == Full, value == "true", value == "false":
		return value
	case mode == Summary:
		return r.summary(value)
	}
	return "null"
}

// reduceResult applies a policy to the result of a tool call, which mixes facts with content.
func (r *Redactor) reduceResult(result string, policy Policy) string {
	if rawjson.Member(result, "is_error") == "" && rawjson.Member(result, "metadata") == "" {
		return r.reduce(result, policy.LogOutputs)
	}
	member := func(key, value string) string {
		switch key {
		case "tool_call_id", "tool_name", "latency_ms", "content_length", "exit_code", "shell_exit_code", "error_type", "error_category":
			return r.summary(value)
		case "shell_command", "shell_cwd":
			return r.reduce(value, policy.LogInputs)
		}
		return r.reduce(value, policy.LogOutputs)
	}
	return rewrite(result, func(key, value string) string {
		if key == "metadata" && value[0] == '{' {
			return rewrite(value, member)
		}
		return member(key, value)
	})
}

// Content applies the level, the tool's policy and the masks to one input or output of another
// library's span, which may be JSON or plain text. A JSON object or array stays one, compacted.
// Tool is empty if the span is no tool call. Content reports false if nothing may be kept.
func (r *Redactor) Content(class semconv.Class, tool, jsonOrText string) (string, bool) {
	policy := r.configured(tool, "").resolve("", r.level)
	mode := policy.modeOf(class)
	if mode == None {
		return "", false
	}
	value, isJSON := r.embedded(jsonOrText)
	if !isJSON {
		value = quote(r.Text(jsonOrText))
	}
	if len(policy.Redact) > 0 {
		value = rawjson.Member(r.strip(`{"inputs":`+value+"}", policy.Redact, nil), "inputs")
	}
	if value = r.reduce(value, mode); isJSON {
		return value, true
	}
	return rawjson.Unquote(value), true
}

// JSON masks every key and string of any JSON value, and returns it compact and strictly valid.
// It summarises nothing.
func (r *Redactor) JSON(value string) (string, error) {
	value, top, err := r.clean(value, false)
	if err != nil {
		return "", err
	}
	return r.scrubSecrets(value, top.found), nil
}

// KeepsExcerpts reports whether the start of a payload that could not be parsed may be stored.
// It may not when a policy could have covered it, for no policy can be applied to it.
func (r *Redactor) KeepsExcerpts(name string, carried event.Level) bool {
	definition := semconv.Lookup(name)
	return len(r.tools)+len(r.skills) == 0 && r.Cap(carried) != event.Minimal &&
		(definition == nil || definition.Role != semconv.Delta && definition.Scope != semconv.ScopeSkill)
}
