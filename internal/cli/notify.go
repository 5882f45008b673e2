package cli

import (
	"context"
	"errors"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/internal/alert"
	"github.com/swarmkit/swarmkit/notify"
)

func newNotify(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "notify", Short: "Try the workspace's notifications", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(&cobra.Command{
		Use: "test [NAME]", Short: "Send a test message by each entry of notifications, or by one", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return testNotifiers(cmd.Context(), app, args) },
	})
	return cmd
}

func testNotifiers(ctx context.Context, app *App, only []string) error {
	if app.server != "" {
		return errors.New("notify test uses a workspace's own settings, not a server's: leave out --server")
	}
	ws, err := app.Workspace()
	if err != nil {
		return err
	}
	message := notify.Notification{
		ID: uuid.NewString(), Event: "test", Severity: notify.Info, Time: app.Now().UTC(), RunID: "none",
		Title: "Test: notifications from swarmkit arrive here", Command: "swarmkit status", Environment: ws.Environment,
	}
	outcome := errors.New("workspace.yaml has no such entry under notifications")
	failed := false
	for i, name := range ws.NotificationNames() {
		if len(only) > 0 && only[0] != name {
			continue
		}
		notifier, err := notify.New(ws, ws.Notifications[i], app.Err)
		if err == nil {
			sending, cancel := context.WithTimeout(ctx, alert.SendTimeout)
			err = notifier.Notify(sending, message)
			cancel()
		}
		if outcome = nil; err != nil {
			failed = true
			app.Remark("%s: %v", name, err)
		} else {
			app.Remark("%s: sent", name)
		}
	}
	if failed {
		return exitStatus(1)
	}
	return outcome
}
