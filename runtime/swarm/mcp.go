package swarm

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// mcpStart is how long a server may take to start and list its tools.
const mcpStart = time.Minute

type mcpServer struct {
	session *mcp.ClientSession
	tools   map[string]*mcp.Tool
}

// bindMCP makes t call its MCP tool, and returns the schema that the server gives for it.
func (e *Engine) bindMCP(ctx context.Context, t *tool) (schema any, err error) {
	server, err := e.mcpServer(ctx, t.MCP.Server)
	if err != nil {
		return nil, fmt.Errorf("mcp_servers.%s: %w", t.MCP.Server, err)
	}
	name := cmp.Or(t.MCP.Tool, t.name)
	remote := server.tools[name]
	if remote == nil {
		return nil, fmt.Errorf("the MCP server %s has no tool %q", t.MCP.Server, name)
	}
	t.Description = cmp.Or(t.Description, remote.Description)
	t.perform = func(ctx context.Context, s *step) (string, error) { return server.call(ctx, s, name) }
	return remote.InputSchema, nil
}

func (e *Engine) mcpServer(ctx context.Context, name string) (*mcpServer, error) {
	if server := e.servers[name]; server != nil {
		return server, nil
	}
	transport, err := e.transport(e.checkpoint.Topology.MCPServers[name])
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, mcpStart)
	defer cancel()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "swarmkit", Version: "1"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return nil, err
	}
	server := &mcpServer{session, map[string]*mcp.Tool{}}
	e.servers[name] = server
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		server.tools[tool.Name] = tool
	}
	return server, nil
}

func (e *Engine) transport(config MCPServer) (_ mcp.Transport, err error) {
	if config.URL != "" {
		client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
		if config.TokenRef != "" {
			token, err := e.lend(config.TokenRef)
			if err != nil {
				return nil, fmt.Errorf("token_ref: %w", err)
			}
			client.Transport = bearer(token)
		}
		return &mcp.StreamableClientTransport{Endpoint: config.URL, HTTPClient: client, DisableStandaloneSSE: true}, nil
	}
	program, err := e.program(config.Command[0])
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, config.Command[1:]...)
	cmd.Dir, cmd.SysProcAttr = e.checkpoint.Topology.Dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Env, err = e.environment(config.EnvRefs)
	return &mcp.CommandTransport{Command: cmd}, err
}

type bearer string

func (token bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(request)
}

func (m *mcpServer) call(ctx context.Context, s *step, name string) (string, error) {
	if !s.tool.Idempotent {
		key, starts := s.key+"/starts", 0
		if s.checkpoint.get(key, &starts) {
			if err := s.mayRepeat(ctx, strconv.Itoa(starts)); err != nil {
				return "", err
			}
		}
		if err := cmp.Or(s.checkpoint.put(key, starts+1), s.checkpoint.sync()); err != nil {
			return "", err
		}
		ctx = context.WithoutCancel(ctx) // a stop lets it finish
	}
	ctx, cancel := context.WithTimeout(ctx, s.tool.timeout())
	defer cancel()
	result, err := m.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(s.arguments)})
	if err != nil {
		return "", cmp.Or[error](context.Cause(ctx), &detailedError{"the MCP call failed", err.Error()})
	}
	var parts []string
	for _, content := range result.Content {
		part := "[content that is not text]"
		if text, ok := content.(*mcp.TextContent); ok {
			part = text.Text
		} else if embedded, ok := content.(*mcp.EmbeddedResource); ok && embedded.Resource != nil {
			part = cmp.Or(embedded.Resource.Text, part)
		}
		parts = append(parts, part)
	}
	text := strings.Join(parts, "\n")
	if text == "" && result.StructuredContent != nil {
		structured, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		text = string(structured)
	}
	if result.IsError {
		return "", &detailedError{"the MCP tool reported an error", text}
	}
	return text, nil
}
