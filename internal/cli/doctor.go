package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/doctor"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/term"
)

func newDoctor(app *App) *cobra.Command {
	var health bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say why nothing is showing up",
		Long: `Check the workspace, its server and that server's ports, the store, forwarding and
the providers, and say what to do about each fault. It contacts nothing else, and
exits with 1 if it finds a problem.`,
		Example: `  swarmkit doctor
  swarmkit doctor --server https://swarmkit.example.com:4319
  swarmkit doctor --health`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report := examine(cmd.Context(), app, health)
			if err := errors.Join(cmd.Context().Err(), printFindings(app, report)); err != nil {
				return err
			}
			if slices.ContainsFunc(report, func(f doctor.Finding) bool { return f.Level == doctor.Problem }) {
				return exitStatus(1)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&health, "health", false, "check only that the server runs and its ports answer, as a container's health check")
	return cmd
}

func examine(ctx context.Context, app *App, health bool) (r doctor.Report) {
	if app.Server() != "" {
		return examineServer(ctx, app, health)
	}
	ws, err := app.Workspace()
	if err == nil {
		_, err = os.Stat(ws.Dir)
	}
	if err != nil {
		r.Add(doctor.CheckWorkspace, doctor.Problem, "Correct that, or choose another with --workspace.", "%v", err)
		return r
	}
	r.Add(doctor.CheckWorkspace, doctor.OK, "", "%s", ws.Dir)
	if node.HasServer(ws) {
		return append(r, examineServer(ctx, app, health)...)
	}
	const advice = "Start `swarmkit serve` here. If one runs already, it has another workspace: name that with --workspace."
	if node.HasOwner(ws) {
		r.Add(doctor.CheckOwner, doctor.Problem, advice, "a command has the workspace, but no server: no port is open")
	} else {
		r.Add(doctor.CheckOwner, doctor.Problem, advice, "no server is running, so nothing is received or forwarded")
	}
	if health {
		return r
	}
	r = slices.Concat(r, examineStore(ctx, app), doctor.Providers(ctx, ws))
	if redactor, err := ws.PreviewRedactor(); err == nil { // the configuration has been checked
		r = r.Masked(redactor.Text)
	}
	return r
}

// doctorPatience bounds each call, since a server that hangs is one of the faults to find.
const doctorPatience = 20 * time.Second

func examineServer(ctx context.Context, app *App, health bool) (r doctor.Report) {
	asking, cancel := context.WithTimeout(ctx, doctorPatience)
	defer cancel()
	findings, err := call(asking, app, connect.Reading, node.Examine, node.ExamineRequest{PortsOnly: health})
	if err != nil {
		r.Add(doctor.CheckOwner, doctor.Problem, "Read the server's log. With --server, check the URL and $"+api.TokenVar+".", "the server cannot be asked: %v", err)
		return r
	}
	r.Add(doctor.CheckOwner, doctor.OK, "", "the server answers")
	if r = append(r, findings...); health {
		return r
	}
	return append(r, examineStore(ctx, app)...)
}

func examineStore(ctx context.Context, app *App) doctor.Report {
	ctx, cancel := context.WithTimeout(ctx, doctorPatience)
	defer cancel()
	r, err := call(ctx, app, connect.Reading, doctor.Store, struct{}{})
	if errors.Is(err, audit.ErrNoStore) {
		r.Add(doctor.CheckStore, doctor.Note, "", "%v", err)
	} else if err != nil {
		r.Add(doctor.CheckStore, doctor.Problem, "Check storage.audit in workspace.yaml, and that you may read the state folder.", "%v", err)
	}
	return r
}

func printFindings(app *App, report doctor.Report) error {
	if !app.Pretty {
		return printJSON(app, report)
	}
	styles := map[doctor.Level]term.Style{doctor.OK: term.Green, doctor.Note: term.Yellow, doctor.Problem: term.Red}
	const indent = len("problem  forwarding  ")
	for _, f := range report {
		app.Printf("%s%*s%-12s%s\n", app.Paint(styles[f.Level], term.Line(string(f.Level))), 9-len(f.Level), "", term.Line(f.Check), term.Line(f.Summary))
		if f.Advice != "" {
			app.Printf("%*s%s\n", indent, "", app.Paint(term.Dim, term.Line(f.Advice)))
		}
	}
	return nil
}
