// Package policy decides whether an agent may take an action, from the governance block of
// workspace.yaml.
package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/semconv"
)

// Config is the governance block.
type Config struct {
	// Default is the effect when no rule matches: allow, unless it is set.
	Default string `yaml:"default"`
	Rules   []Rule `yaml:"rules"`
}

// Rule applies its effect to the actions that meet all its conditions.
type Rule struct {
	// ID names the rule in events. The default is its place, such as "rules[0]".
	ID string `yaml:"id"`
	// Effect is allow, deny or confirm.
	Effect string `yaml:"effect"`
	Reason string `yaml:"reason"`
	// Actions and Agents are names, in which * stands for any text.
	Actions    []string `yaml:"actions"`
	Agents     []string `yaml:"agents"`
	Categories []string `yaml:"categories"`
	// Arguments maps a JSON pointer to a regular expression that is sought in the value there.
	Arguments map[string]string `yaml:"arguments"`
}

// Action is something an agent is about to do.
type Action struct {
	// Name is the tool's name, the skill's id, or a name of the program's own.
	Name  string
	Agent string
	// Category is a skill category; empty counts as capability.
	Category  string
	Arguments json.RawMessage
}

// Decision is what policy says about an action. The zero Decision allows nothing.
type Decision struct {
	// Effect is allow, deny or confirm.
	Effect string
	// Rule is empty when the default applied.
	Rule   string
	Reason string
}

// Allowed reports whether the action may go ahead with nobody asked.
func (d Decision) Allowed() bool { return d.Effect == semconv.DecisionAllow }

// effects is in order of precedence, the strictest last.
var effects = []string{semconv.DecisionAllow, semconv.DecisionConfirm, semconv.DecisionDeny}

// Categories lists the skill categories.
var Categories = []string{semconv.CategoryCapability, semconv.CategoryDecision, semconv.CategoryCoordination, semconv.CategoryPersistence}

// Policy is a compiled [Config]. It is safe for concurrent use.
type Policy struct {
	fallback Decision
	// rules has the strictest first.
	rules []rule
}

type rule struct {
	Decision
	actions, agents *regexp.Regexp
	categories      []string
	arguments       []condition
}

// New compiles a configuration. An error names the key at fault.
func New(c Config) (*Policy, error) {
	p := &Policy{fallback: Decision{Effect: cmp.Or(c.Default, semconv.DecisionAllow)}}
	if !slices.Contains(effects, p.fallback.Effect) {
		return nil, fmt.Errorf("governance.default is %q: use allow, deny or confirm", c.Default)
	}
	if !p.fallback.Allowed() {
		p.fallback.Reason = "no rule matches, and governance.default is " + c.Default
	}
	for i, r := range c.Rules {
		place := fmt.Sprintf("rules[%d]", i)
		compiled, err := r.compile(cmp.Or(r.ID, place))
		if err != nil {
			return nil, fmt.Errorf("governance.%s.%w", place, err)
		}
		p.rules = append(p.rules, compiled)
	}
	slices.SortStableFunc(p.rules, func(a, b rule) int {
		return slices.Index(effects, b.Effect) - slices.Index(effects, a.Effect)
	})
	return p, nil
}

func (r Rule) compile(id string) (rule, error) {
	if !slices.Contains(effects, r.Effect) {
		return rule{}, fmt.Errorf("effect is %q: use allow, deny or confirm", r.Effect)
	}
	for _, category := range r.Categories {
		if !slices.Contains(Categories, category) {
			return rule{}, fmt.Errorf("categories has %q: use %s", category, strings.Join(Categories, ", "))
		}
	}
	arguments, err := compileConditions(r.Arguments)
	return rule{
		Effect: r.Effect, Rule: id, Reason: cmp.Or(r.Reason, "rule "+id+" says "+r.Effect),
		actions: globs(r.Actions), agents: globs(r.Agents), categories: r.Categories, arguments: arguments,
	}, err
}

// globs returns nil for an empty list, which matches everything.
func globs(patterns []string) *regexp.Regexp {
	if len(patterns) == 0 {
		return nil
	}
	alternatives := make([]string, len(patterns))
	for i, pattern := range patterns {
		alternatives[i] = strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD")), `\*`, ".*")
	}
	return regexp.MustCompile("(?s)^(?:" + strings.Join(alternatives, "|") + ")$")
}

// Evaluate returns the decision of the strictest rule that matches, whatever the rules' order.
func (p *Policy) Evaluate(a Action) Decision {
	args := arguments{text: a.Arguments}
	for i := range p.rules {
		r := &p.rules[i]
		if (r.actions == nil || r.actions.MatchString(a.Name)) &&
			(r.agents == nil || r.agents.MatchString(a.Agent)) &&
			(len(r.categories) == 0 || slices.Contains(r.categories, cmp.Or(a.Category, semconv.CategoryCapability))) &&
			args.meet(r.arguments, r.Allowed()) {
			return r.Decision
		}
	}
	return p.fallback
}
