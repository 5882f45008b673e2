package cli

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/internal/token"
)

func newToken(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke the tokens of network callers",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newTokenCreate(app), newTokenList(app), &cobra.Command{
		Use: "revoke NAME", Short: "End a token at once, also on its open connections", Args: needs("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			info, err := call(cmd.Context(), app, connect.Writing, token.Revoke, token.RevokeRequest{Name: args[0]})
			if err != nil {
				return err
			} else if !app.Pretty {
				return app.JSON(info)
			}
			app.Printf("%s is revoked\n", term.Line(info.Name))
			return nil
		},
	})
	return cmd
}

func newTokenCreate(app *App) *cobra.Command {
	var req token.CreateRequest
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, once",
		Long: `Make a token. Only its hash is stored. Its name is what the audit log records for
the reviews it answers and the runs it stops, so give each person their own.

  write    send events, and wait for the answers and stops of one's runs
  read     run queries, and read /metrics
  control  answer reviews, stop runs and fire triggers; includes read

A token with all three may also create and revoke tokens.`,
		Example: `  swarmkit token create shop-agents --may write
  export SWARMKIT_TOKEN=$(swarmkit token create ann --may control --pretty)`,
		Args: needs("NAME"),
		RunE: func(cmd *cobra.Command, args []string) error {
			secret := token.NewSecret()
			req.Name, req.Hash = args[0], token.Hash(secret)
			info, err := call(cmd.Context(), app, connect.Creating, token.Create, req)
			if err != nil {
				return err
			} else if !app.Pretty {
				return app.JSON(struct {
					token.Info
					Token string `json:"token"`
				}{info, secret})
			}
			app.Printf("%s\n", secret)
			app.Remark("%s may %s. The token is not shown again; callers put it in $%s.", info.Name, strings.Join(info.May, ", "), api.TokenVar)
			return nil
		},
	}
	cmd.Flags().StringSliceVar(&req.May, "may", []string{"write"}, "its `PERMISSIONS`: write, read, control")
	return cmd
}

func newTokenList(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List tokens, revoked ones too", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			tokens, err := call(cmd.Context(), app, connect.Writing, token.List, struct{}{})
			switch {
			case err != nil:
				return err
			case len(tokens) == 0:
				app.Remark("There are no tokens.")
				return nil
			case !app.Pretty:
				return printJSON(app, tokens)
			}
			when := func(at time.Time, by string) string {
				if at.IsZero() {
					return ""
				}
				return at.Local().Format("2006-01-02 15:04") + " by " + term.Line(by)
			}
			rows := make([][]string, len(tokens))
			for i, t := range tokens {
				if rows[i] = []string{term.Line(t.Name), term.Line(strings.Join(t.May, ",")), when(t.CreatedAt, t.CreatedBy), when(t.RevokedAt, t.RevokedBy)}; t.Configured {
					rows[i][2] = "in workspace.yaml"
				}
			}
			app.Table([]string{"NAME", "MAY", "CREATED", "REVOKED"}, rows)
			return nil
		},
	}
}
