package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

// shopServer is an MCP server whose one tool, stock, calls the function.
func shopServer(t *testing.T, stock func(ctx context.Context, item string) (int, error)) string {
	type question struct {
		Item string `json:"item"`
	}
	type answer struct {
		Left int `json:"left"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "stock", Description: "Count an item."}, func(ctx context.Context, _ *mcp.CallToolRequest, q question) (*mcp.CallToolResult, answer, error) {
		left, err := stock(ctx, q.Item)
		return nil, answer{left}, err
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer let-me-in" {
			handler.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(listener.Close)
	return fmt.Sprintf(`
root: {id: lead, prompt: p, skills: [count]}
skills: {count: {mcp: {server: shop, tool: stock}}}
mcp_servers: {shop: {url: %q, token_ref: shop}}`, listener.URL)
}

const shopCredentials = "credentials: {shop: {file: shop.token}}"

func TestASwarmCallsAnMCPTool(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	topology := shopServer(t, func(_ context.Context, item string) (int, error) {
		if calls.Add(1); item != "nails" {
			return 0, errors.New("not sold here")
		}
		return 12, nil
	})
	w, server := servedWorkspace(t, openAIServer, shopCredentials, topology, `
replies:
  - {when: {turn: 1}, tool_calls: [{name: count, arguments: {item: nails}}, {name: count, arguments: {item: fish}}, {name: count, arguments: {item: 1}}]}
  - text: done`)
	w.write("shop.token", "let-me-in\n")
	w.run("run", "swarm.yaml")
	results := toolResults(server)
	require.JSONEq(t, `{"left":12}`, results[0])
	require.Contains(t, results[1], "not sold here")
	require.Contains(t, results[2], "invalid arguments")
	require.EqualValues(t, 2, calls.Load())
	require.Equal(t, "Count an item.", server.Requests()[0].Tools[0].Description)
}

// TestStdioMCPServer is no test by itself. Started by `swarmkit run`, it serves one tool.
func TestStdioMCPServer(t *testing.T) {
	if greeting := os.Getenv("STDIO_GREETING"); greeting != "" {
		server := mcp.NewServer(&mcp.Implementation{Name: "greeter"}, nil)
		mcp.AddTool(server, &mcp.Tool{Name: "greet"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: greeting}}}, nil, nil
		})
		require.NoError(t, server.Run(t.Context(), &mcp.StdioTransport{}))
	}
}

func TestASwarmStartsAnMCPServerOfItsOwn(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	w := swarmWorkspace(t, "", fmt.Sprintf(`
root: {id: lead, prompt: p, skills: [greet]}
skills: {greet: {mcp: {server: greeter}}}
mcp_servers: {greeter: {command: [%q, -test.run=^TestStdioMCPServer$]}}`, self),
		"replies: [{when: {turn: 1}, tool_calls: [{name: greet}]}, {when: {last: good day}, text: greeted}]")
	w.env = []string{"STDIO_GREETING=good day", "SWARMKIT_BIN=" + binary}
	require.Equal(t, "greeted", swarmResult(t, w.run("run", "swarm.yaml")).Get("output").Str)
}
