package policy_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/policy"
)

func TestTheStrictestMatchingRuleDecides(t *testing.T) {
	p, err := policy.New(policy.Config{Default: "deny", Rules: []policy.Rule{
		{ID: "shell", Effect: "allow", Actions: []string{"shell", "fs.*"}},
		{ID: "tmp", Effect: "allow", Actions: []string{"write"}, Arguments: map[string]string{"/path": "^out/"}},
		{ID: "interns", Effect: "confirm", Agents: []string{"intern-*"}},
		{ID: "stores", Effect: "confirm", Categories: []string{"persistence"}},
		{ID: "rm", Effect: "deny", Actions: []string{"shell"}, Arguments: map[string]string{"/command": `\brm\b`}},
		{ID: "force", Effect: "deny", Arguments: map[string]string{"/flags/0": "^-f$", "/n": "^10$"}, Actions: []string{"fs.*"}},
	}})
	require.NoError(t, err)
	for _, test := range []struct{ name, agent, category, arguments, rule string }{
		{"shell", "a", "", `{"command":"ls"}`, "shell"},
		{"shell", "a", "", ``, "shell"},
		{"fs.read/all", "a", "", `{}`, "shell"},
		{"fsx", "a", "", `{}`, ""},
		{"shell", "intern-1", "", `{}`, "interns"},
		{"shell", "intern-1", "", `{"command":"rm x"}`, "rm"},
		{"shell", "a", "persistence", `{}`, "stores"},
		{"shell", "a", "", `{"Command":"\u0072m x"}`, "rm"},
		{"shell", "a", "", `{"command":["rm","x"]}`, "rm"},
		{"shell", "a", "", `{"command":"rm","command":"ls"}`, "rm"},
		{"shell", "a", "", `{"command":`, "rm"},
		{"fs.copy", "a", "", `{"flags":["-f"],"n":10}`, "force"},
		{"fs.copy", "a", "", `{"flags":["-f"],"n":1}`, "shell"},
		{"write", "a", "", `{"path":"out/x"}`, "tmp"},
		{"write", "a", "", `{"path":"out/x","PATH":"src/x"}`, ""},
		{"write", "a", "", `{"path":"out/x"`, ""},
	} {
		decision := p.Evaluate(policy.Action{Name: test.name, Agent: test.agent, Category: test.category, Arguments: []byte(test.arguments)})
		require.Equal(t, test.rule, decision.Rule, "%+v", test)
		require.Equal(t, test.rule == "shell" || test.rule == "tmp", decision.Allowed(), "%+v", test)
	}
	require.False(t, policy.Decision{}.Allowed())
}

func TestAMistakeNamesItsKey(t *testing.T) {
	for want, rule := range map[string]policy.Rule{
		`rules[0].effect is ""`:            {},
		`rules[0].categories has "io"`:     {Effect: "deny", Categories: []string{"io"}},
		`rules[0].arguments has "command"`: {Effect: "deny", Arguments: map[string]string{"command": "x"}},
		`rules[0].arguments[/a]: error`:    {Effect: "deny", Arguments: map[string]string{"/a": "("}},
	} {
		_, err := policy.New(policy.Config{Rules: []policy.Rule{rule}})
		require.ErrorContains(t, err, "governance."+want)
	}
	_, err := policy.New(policy.Config{Default: "ask"})
	require.ErrorContains(t, err, "governance.default")
}

func Example() {
	p, _ := policy.New(policy.Config{Rules: []policy.Rule{{Effect: "confirm", Actions: []string{"deploy_*"}}}})
	fmt.Println(p.Evaluate(policy.Action{Name: "deploy_web"}).Effect, p.Evaluate(policy.Action{Name: "read"}).Effect)
	// Output: confirm allow
}
