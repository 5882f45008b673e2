package cli

import (
	"cmp"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// commands lists every command under its heading in the help.
var commands = []struct {
	heading string
	list    []func(*App) *cobra.Command
}{
	{"Record", []func(*App) *cobra.Command{
		newServe,
		newIngest,
		newRedact,
	}},
	{"Look", []func(*App) *cobra.Command{
		newStatus,
		newLogs,
		newEvents,
		newWhy,
		newTrace,
		newDiff,
		newSQL,
		newAsk,
		newMCP,
		newCost,
	}},
	{"Decide", []func(*App) *cobra.Command{
		newReview,
		newStop,
	}},
	{"Run", []func(*App) *cobra.Command{
		newInit,
		newRun,
		newTrigger,
		newSchema,
	}},
	{"Prove", []func(*App) *cobra.Command{
		newVerify,
		newCheckpoint,
		newExport,
		newBackup,
		newRestore,
	}},
	{"Operate", []func(*App) *cobra.Command{
		newDoctor,
		newToken,
		newNotify,
	}},
}

func newRoot(app *App) *cobra.Command {
	var asJSON, pretty bool
	root := &cobra.Command{
		Use:   "swarmkit",
		Short: "Record what swarms of LLM agents do, and see why",
		Long: `swarmkit keeps an append-only audit log of what LLM agents do, forwards it to
Jaeger or Tempo as traces, and answers questions about it.

Output is for people on a terminal, and JSON lines in a pipe. A unique prefix of
its id names a run.`,
		Example: `  swarmkit serve --forward http://localhost:14317
  swarmkit ingest events.jsonl
  swarmkit status
  swarmkit why 9057d0e4`,
		Version: version(), SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { app.Pretty = pretty || app.Pretty && !asJSON },
	}
	flags := root.PersistentFlags()
	flags.StringVar(&app.workspaceDir, "workspace", "", "the workspace `DIR` (default: $"+workspace.EnvVar+", or the nearest one upward)")
	flags.StringVar(&app.server, "server", "", "ask the server at `URL` instead (default: $"+connect.ServerVar+")")
	flags.Func("ca-cert", "trust the authority in this PEM `FILE` for --server (default: $"+api.CACertVar+")", func(path string) error {
		return os.Setenv(api.CACertVar, path)
	})
	flags.BoolVar(&asJSON, "json", false, "print JSON lines, also on a terminal")
	flags.BoolVar(&pretty, "pretty", false, "print for people, also in a pipe")
	root.MarkFlagsMutuallyExclusive("json", "pretty")
	_ = root.MarkPersistentFlagDirname("workspace") // the flag exists
	for _, group := range commands {
		root.AddGroup(&cobra.Group{ID: group.heading, Title: group.heading + ":"})
		for _, newCommand := range group.list {
			command := newCommand(app)
			command.GroupID = group.heading
			root.AddCommand(command)
		}
	}
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { app.Printf("swarmkit %s\n", version()) },
	})
	return root
}

// release is set by the linker in a release build.
var release string

func version() string {
	info, _ := debug.ReadBuildInfo()
	if release == "" && info != nil && info.Main.Version != "(devel)" {
		return cmp.Or(info.Main.Version, "dev")
	}
	return cmp.Or(release, "dev")
}
