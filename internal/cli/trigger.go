package cli

import (
	"cmp"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/internal/trigger"
)

func newTrigger(app *App) *cobra.Command {
	var input string
	fire := &cobra.Command{
		Use: "fire ID", Short: "Have the server start a trigger's run now", Args: cobra.ExactArgs(1),
		Example: "  swarmkit trigger fire nightly\n  swarmkit trigger fire review --input @pr-diff.json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if app.Server() == "" {
				if ws, err := app.Workspace(); err != nil || !node.HasServer(ws) {
					return cmp.Or(err, node.ErrNoServer)
				}
			}
			text, err := readInput(app, input)
			if err != nil {
				return err
			}
			fired, err := call(cmd.Context(), app, connect.Writing, node.FireTrigger, trigger.Firing{ID: args[0], Input: text, Key: uuid.NewString()})
			if err != nil {
				return err
			} else if !app.Pretty {
				return app.JSON(fired)
			}
			app.Printf("%s%s\n", trigger.Started, term.Line(fired.RunID))
			return nil
		},
	}
	fire.Flags().StringVar(&input, "input", "", "the run's input: `TEXT`, @FILE, or @- for stdin (default: the trigger's)")
	list := &cobra.Command{
		Use: "list", Short: "List the triggers in workspace.yaml", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return listTriggers(app) },
	}
	cmd := &cobra.Command{Use: "trigger", Short: "List or fire the workspace's triggers", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(fire, list)
	return cmd
}

func listTriggers(app *App) error {
	ws, err := app.Workspace()
	if err != nil {
		return err
	}
	type listed struct {
		ID       string `json:"trigger_id"`
		Topology string `json:"topology"`
		FiresOn  string `json:"fires_on"`
		Next     string `json:"next,omitempty"`
	}
	var items []listed
	var rows [][]string
	for _, t := range ws.Triggers {
		item := listed{t.ID, t.Topology, cmp.Or(t.Watch, "request"), ""}
		if schedule, err := t.Schedule(); err == nil {
			item.FiresOn, item.Next = t.Cron+" "+cmp.Or(t.Timezone, "UTC"), trigger.Next(schedule, app.Now()).Format(time.RFC3339)
		} else if t.Webhook != nil {
			item.FiresOn = "POST " + trigger.HookPrefix + t.ID
		}
		items, rows = append(items, item), append(rows, []string{item.ID, term.Line(item.Topology), term.Line(item.FiresOn), item.Next})
	}
	if len(items) == 0 {
		app.Remark("No triggers.")
	} else if app.Pretty {
		app.Table([]string{"ID", "TOPOLOGY", "FIRES ON", "NEXT"}, rows)
		return nil
	}
	return printJSON(app, items)
}
