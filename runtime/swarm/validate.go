package swarm

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/swarmkit/swarmkit/runtime/policy"
	"github.com/swarmkit/swarmkit/runtime/workspace"
	"github.com/swarmkit/swarmkit/semconv"
)

// nameSyntax is what model providers accept as a tool's name.
var nameSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

const nameAdvice = "use up to 64 letters, digits, underscores and hyphens"

// mistakes collects errors that each begin with the key at fault.
type mistakes []error

func (m *mistakes) unless(holds bool, key, format string, args ...any) {
	if !holds {
		*m = append(*m, fmt.Errorf("%s %s", key, fmt.Sprintf(format, args...)))
	}
}

func (t *Topology) validate() error {
	var m mistakes
	t.validateAgent(&m, "root", &t.Root, map[string]bool{})
	for _, name := range slices.Sorted(maps.Keys(t.Skills)) {
		t.validateSkill(&m, name, t.Skills[name])
	}
	for _, name := range slices.Sorted(maps.Keys(t.MCPServers)) {
		key, s := "mcp_servers."+name, t.MCPServers[name]
		m.unless((len(s.Command) == 0) != (s.URL == ""), key, "needs either command or url")
		m.unless(s.TokenRef == "" || s.URL != "", key+".token_ref", "is for a url; a command takes env_refs")
		m.unless(len(s.EnvRefs) == 0 || s.URL == "", key+".env_refs", "is for a command; a url takes token_ref")
		if s.URL != "" {
			m = append(m, workspace.CheckBaseURL(key+".url", s.URL))
		}
	}
	return errors.Join(m...)
}

func (t *Topology) validateAgent(m *mistakes, key string, a *Agent, seen map[string]bool) {
	m.unless(nameSyntax.MatchString(a.ID), key+".id", "is %q: %s", a.ID, nameAdvice)
	m.unless(a.ID == "" || !seen[a.ID], key+".id", "is %q, as is another agent's", a.ID)
	seen[a.ID] = true
	m.unless(strings.TrimSpace(a.Prompt) != "", key+".prompt", "is missing")
	m.unless(a.Synthesis == "" || len(a.Children) > 0, key+".synthesis", "needs children")
	for i, name := range a.Skills {
		_, defined := t.Skills[name]
		m.unless(defined, fmt.Sprintf("%s.skills[%d]", key, i), "is %q, which is not under skills", name)
		m.unless(slices.Index(a.Skills, name) == i, fmt.Sprintf("%s.skills[%d]", key, i), "repeats %q", name)
	}
	m.unless(valueOr(a.Limits.MaxIterations, 1) > 0, key+".limits.max_iterations", "must be positive")
	m.unless(valueOr(a.Limits.MaxToolCalls, 1) > 0, key+".limits.max_tool_calls", "must be positive")
	m.unless(valueOr(a.Limits.MaxCostUSD, 1) > 0, key+".limits.max_cost_usd", "must be positive")
	m.unless(valueOr(a.Limits.MaxParallel, 1) > 0, key+".limits.max_parallel", "must be positive")
	m.unless(valueOr(a.Limits.MaxTokens, 1) > 0, key+".limits.max_tokens", "must be positive")
	for i := range a.Children {
		t.validateAgent(m, fmt.Sprintf("%s.children[%d]", key, i), &a.Children[i], seen)
	}
}

func (t *Topology) validateSkill(m *mistakes, name string, s Skill) {
	key := "skills." + name
	m.unless(nameSyntax.MatchString(name), key, "is not a valid name: %s", nameAdvice)
	m.unless(name != delegateTool, key, "is the name of the built-in tool that reaches an agent's children")
	kinds := slices.DeleteFunc([]bool{s.Prompt != "", len(s.Command) > 0, s.MCP != nil}, func(set bool) bool { return !set })
	m.unless(len(kinds) == 1, key, "needs exactly one of prompt, command and mcp")
	m.unless(s.Category == "" || slices.Contains(policy.Categories, s.Category), key+".category", "is %q: use %s", s.Category, strings.Join(policy.Categories, ", "))
	if err := s.Audit.Validate(); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			*m = append(*m, errors.New(key+".audit."+line))
		}
	}
	m.unless(s.Timeout >= 0, key+".timeout", "must be positive, such as 30s")
	m.unless(len(s.EnvRefs) == 0 || len(s.Command) > 0, key+".env_refs", "is for a command")
	if least := s.MinConfidence; least != nil {
		m.unless(s.Category == semconv.CategoryDecision, key+".min_confidence", "needs category: decision")
		m.unless(*least >= 0 && *least <= 1, key+".min_confidence", "must be between 0 and 1")
	}
	for i, optional := range s.Optional {
		_, defined := s.Parameters[optional]
		m.unless(defined, fmt.Sprintf("%s.optional[%d]", key, i), "is %q, which is not under parameters", optional)
	}
	_, err := newParameters(s.schema())
	m.unless(err == nil, key+".parameters", "is not JSON Schema: %v", err)
	if s.MCP != nil {
		_, defined := t.MCPServers[s.MCP.Server]
		m.unless(defined, key+".mcp.server", "is %q, which is not under mcp_servers", s.MCP.Server)
		m.unless(len(s.Parameters) == 0, key+".parameters", "come from the MCP server")
	}
	s.validateCommand(m, key)
}

// interpreters take a program's text after one of scriptFlag.
var (
	interpreters = regexp.MustCompile(`^((ba|da|z|k|a|fi)?sh|python[0-9.]*|node|perl|ruby)$`)
	scriptFlag   = regexp.MustCompile(`^(-[a-zA-Z]*[ce]|--eval|--command)$`)
)

func (s *Skill) validateCommand(m *mistakes, key string) {
	interpreted, script := false, false
	for i, element := range s.Command {
		key := fmt.Sprintf("%s.command[%d]", key, i)
		isFlag := strings.HasPrefix(element, "-")
		for _, match := range placeholder.FindAllStringSubmatch(element, -1) {
			_, defined := s.Parameters[match[1]]
			m.unless(defined, key, "has %s, which is not under parameters", match[0])
			m.unless(i > 0, key, "is the program, which the model cannot choose")
			m.unless(!script, key, `puts the model's text into a script: pass it as an argument after the script, and read it there as "$1"`)
			// Leaving a plain argument out would shift the next one into its place.
			m.unless(isFlag || !slices.Contains(s.Optional, match[1]), key, "has the optional %s outside an option: write it as --name=%[1]s", match[0])
		}
		if !isFlag {
			interpreted, script = interpreters.MatchString(filepath.Base(element)) || interpreted && !script, false
		}
		script = script || interpreted && scriptFlag.MatchString(element)
	}
}
