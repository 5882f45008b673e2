package swarm

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// What a topology gets where it says nothing.
const (
	defaultIterations = 20
	defaultToolCalls  = 100
	defaultParallel   = 4
	defaultConfidence = 0.7
	defaultTimeout    = 10 * time.Minute
)

// Topology is the content of a topology file.
type Topology struct {
	// Name is the file's name, unless it is set.
	Name       string               `yaml:"name"`
	Root       Agent                `yaml:"root" jsonschema:"required"`
	Skills     map[string]Skill     `yaml:"skills"`
	MCPServers map[string]MCPServer `yaml:"mcp_servers"`
	// Dir is the file's folder. Commands run there, and its paths start there.
	Dir string `yaml:"-"`
}

// Agent is one node of the tree. It is a leader if it has children, and else a worker.
type Agent struct {
	ID string `yaml:"id" jsonschema:"required"`
	// Description tells the agent's parent what it is for.
	Description string `yaml:"description"`
	// Model changes the parent's model, or for the root the workspace's.
	Model  workspace.Model `yaml:"model"`
	Prompt string          `yaml:"prompt" jsonschema:"required"`
	// SeesInput gives a child the run's input along with its task.
	SeesInput bool     `yaml:"sees_input"`
	Skills    []string `yaml:"skills"`
	Limits    Limits   `yaml:"limits"`
	Children  []Agent  `yaml:"children"`
	// Synthesis is the prompt with which the model merges the answers of parallel children.
	Synthesis string `yaml:"synthesis"`
}

// Limits bound one run of an agent, over all its executions. Nil is the default.
type Limits struct {
	MaxIterations *int `yaml:"max_iterations" jsonschema:"minimum=1"`
	MaxToolCalls  *int `yaml:"max_tool_calls" jsonschema:"minimum=1"`
	// MaxCostUSD includes what the agent's descendants spend.
	MaxCostUSD  *float64 `yaml:"max_cost_usd" jsonschema:"exclusiveMinimum=0"`
	MaxParallel *int     `yaml:"max_parallel" jsonschema:"minimum=1"`
	// MaxTokens bounds each answer of the model.
	MaxTokens *int `yaml:"max_tokens" jsonschema:"minimum=1"`
}

// Skill is something an agent's model may call. It has one of Prompt, Command and MCP.
type Skill struct {
	Description string         `yaml:"description"`
	Category    string         `yaml:"category" jsonschema:"enum=capability,enum=decision,enum=coordination,enum=persistence"`
	Audit       *redact.Policy `yaml:"audit"`
	// Parameters holds each argument's JSON Schema. All are required, but for the Optional ones.
	Parameters map[string]map[string]any `yaml:"parameters"`
	Optional   []string                  `yaml:"optional"`

	Prompt string `yaml:"prompt"`
	// Command is a program and its arguments, in which {{name}} stands for a parameter.
	Command []string `yaml:"command"`
	// EnvRefs gives a command credentials, by the name of the variable.
	EnvRefs map[string]string `yaml:"env_refs"`
	MCP     *MCPTool          `yaml:"mcp"`

	Timeout time.Duration `yaml:"timeout"`
	// Idempotent says that a command or MCP call does no harm if it is cut off and made again.
	Idempotent bool `yaml:"idempotent"`
	// MinConfidence is the least with which a verdict stands without a person.
	MinConfidence *float64 `yaml:"min_confidence" jsonschema:"minimum=0,maximum=1"`
}

// MCPTool names a tool on an entry of mcp_servers. Tool is the skill's name, unless it is set.
type MCPTool struct {
	Server string `yaml:"server" jsonschema:"required"`
	Tool   string `yaml:"tool"`
}

// MCPServer is a program that speaks MCP on its standard streams, or a streamable HTTP endpoint.
type MCPServer struct {
	Command []string          `yaml:"command"`
	EnvRefs map[string]string `yaml:"env_refs"`
	URL     string            `yaml:"url"`
	// TokenRef names the credential that is sent to URL as a bearer token.
	TokenRef string `yaml:"token_ref"`
}

// Load reads a topology file. The error lists every mistake, each with its line and key.
func Load(path string) (*Topology, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	t := &Topology{}
	if err := workspace.ReadYAML(path, t); err != nil {
		return nil, err
	}
	t.Dir, t.Name = dir, cmp.Or(t.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	if err := t.validate(); err != nil {
		return nil, workspace.Locate(path, err)
	}
	return t, nil
}

// path resolves a path that the topology names.
func (t *Topology) path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(t.Dir, path)
}

func (s *Skill) timeout() time.Duration { return cmp.Or(s.Timeout, defaultTimeout) }

func valueOr[T any](set *T, otherwise T) T {
	if set == nil {
		return otherwise
	}
	return *set
}
