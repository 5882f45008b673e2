package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/semconv"
)

func newStop(app *App) *cobra.Command {
	var req control.StopRequest
	var wait bool
	cmd := &cobra.Command{
		Use:   "stop RUN",
		Short: "Ask a run and the runs below it to stop",
		Long: `Record a request to stop. The run and its descendants see it before their next
step, also while they wait for a review, and end as cancelled. A later resume of
the run is not affected.`,
		Example: `  swarmkit stop 9057d0e4 --reason "looping on the same search"
  swarmkit stop 9057d0e4 --wait`,
		Args: needs("RUN"), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			req.Run = args[0]
			return runStop(cmd.Context(), app, req, wait)
		},
	}
	cmd.Flags().StringVar(&req.Reason, "reason", "", "record this `TEXT` and pass it to the run")
	cmd.Flags().BoolVar(&wait, "wait", false, "return when the run has ended; fail if it goes stale instead")
	return cmd
}

func runStop(ctx context.Context, app *App, req control.StopRequest, wait bool) error {
	result, err := call(ctx, app, connect.Writing, control.Stop, req)
	if err != nil {
		return err
	}
	run := shortID(result.RunID)
	switch {
	case result.Result == control.StopUnreachable:
		app.Remark("Nothing is listening: %s is another library's trace, which swarmkit cannot stop.", run)
	case result.Result == control.StopEnded:
		app.Remark("Run %s has already ended (%s).", run, result.Status)
	case result.Result == control.StopAlready:
		app.Remark("Run %s has already been asked to stop.", run)
	case !result.Heard && result.Status == semconv.StatusPartial:
		app.Remark("Run %s had paused for a review, and nothing is listening. The request is recorded.", run)
	case !result.Heard:
		app.Remark("Nothing is listening for a stop of run %s. The request is recorded, and the run gets it if it connects.", run)
	}
	asked := result.Result == control.StopRequested || result.Result == control.StopAlready
	var outcome error
	if wait && asked {
		var ended bool
		if result.Status, ended, err = awaitEnd(ctx, app, result.RunID); err != nil {
			return err
		} else if !ended {
			app.Remark("Run %s has gone silent without ending.", run)
			outcome = exitStatus(1)
		}
	} else if result.Result == control.StopUnreachable {
		outcome = exitStatus(1)
	}
	switch {
	case !app.Pretty:
		if err := app.JSON(result); err != nil {
			return err
		}
	case wait && asked && outcome == nil:
		app.Printf("run %s ended: %s\n", run, app.Paint(term.StatusStyle(result.Status), string(result.Status)))
	case result.Heard:
		app.Printf("run %s is stopping\n", run)
	}
	return outcome
}

// awaitEnd returns the run's status once nothing in its family is at work, and whether all ended.
func awaitEnd(ctx context.Context, app *App, runID string) (_ semconv.Status, ended bool, err error) {
	client, err := app.Client(connect.Writing)
	if err != nil {
		return "", false, err
	}
	began := time.Now()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		status, err := query.Status.Call(ctx, client, query.StatusRequest{Run: runID, All: true})
		if err != nil {
			return "", false, err
		}
		has := func(s semconv.Status) bool {
			return slices.ContainsFunc(status.Runs, func(r query.Run) bool { return r.Status == s })
		}
		// A run that waits for a person never goes stale, but a live one leaves the wait at once.
		const leaveWait = 10 * time.Second
		if has(semconv.StatusWaiting) && time.Since(began) > leaveWait || !has(semconv.StatusWaiting) && !has(semconv.StatusRunning) {
			return status.Runs[0].Status, !has(semconv.StatusStale) && !has(semconv.StatusWaiting), nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return "", false, ctx.Err()
		}
	}
}
