package cli

import (
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/mcpserver"
)

func newMCP(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve the read-only queries to an MCP client, on stdio",
		Long: `Serve the Model Context Protocol on stdin and stdout, with the tools status, why,
trace, diff, cost, events and sql. None changes anything, every result is bounded,
and the store is not held between calls.`,
		Example: `  {"mcpServers": {"swarmkit": {"command": "swarmkit", "args": ["mcp", "--workspace", "/srv/agents"]}}}`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if app.Server() == "" {
				if _, err := app.Workspace(); err != nil {
					return err
				}
			}
			if app.InIsTerminal {
				app.Remark("Waiting for an MCP client on stdin; see `swarmkit mcp --help`.")
			}
			return mcpserver.Serve(cmd.Context(), version(), app.briefly)
		},
	}
}
