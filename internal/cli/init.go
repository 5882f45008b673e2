package cli

import (
	"cmp"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/starter"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func newInit(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a starter workspace",
		Long: `Write workspace.yaml, a small topology, and JSON Schemas for editors. Files that
exist are kept, except the schemas, which are brought up to date.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir := cmp.Or(strings.Join(args, ""), app.workspaceDir, os.Getenv(workspace.EnvVar), ".")
			files, err := starter.Write(dir)
			if !app.Pretty {
				return cmp.Or(err, printJSON(app, files))
			}
			for _, file := range files {
				app.Printf("%s %s\n", map[bool]string{false: "wrote", true: "kept "}[file.Kept], term.Line(file.Path))
			}
			if err == nil {
				app.Remark(`Try it in that folder: swarmkit run hello-swarm.yaml --input "What day is it?"`)
			}
			return err
		},
	}
}

func newSchema(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "schema workspace|topology", Short: "Print the JSON Schema of workspace.yaml or of a topology",
		Args: cobra.ExactArgs(1), ValidArgs: starter.Kinds,
		RunE: func(_ *cobra.Command, args []string) error {
			schema, err := starter.Schema(args[0])
			app.Printf("%s", schema)
			return err
		},
	}
}
