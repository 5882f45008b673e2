package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/archive"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/term"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func newBackup(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the whole log to a file, also while serving",
		Long: `Copy the log to a new file (- is the standard output): every record, the latest
checkpoint, the followers' cursors and the secrets behind salts and digests, but
not the signing key. A backup restores into any provider.`,
		Example: "  swarmkit backup audit-$(date +%F).backup",
		Args:    needs("a FILE"),
		RunE:    func(cmd *cobra.Command, args []string) error { return runBackup(cmd.Context(), app, args[0]) },
	}
}

func runBackup(ctx context.Context, app *App, path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return fmt.Errorf("%s exists, and a backup replaces nothing", path)
	} else if path == "-" && app.OutIsTerminal {
		return errors.New("a backup is not text: name a file, or redirect the output")
	}
	compressed := func(write func(io.Writer) error) error {
		return writeOutput(app, path, func(file io.Writer) error {
			out, err := zstd.NewWriter(file, zstd.WithEncoderLevel(zstd.SpeedFastest))
			if err != nil {
				return err
			}
			if err := write(out); err != nil {
				out.Reset(io.Discard)
				return err
			}
			return out.Close()
		})
	}
	err := untouched(ctx, app, func(client *api.Client) error {
		return compressed(func(out io.Writer) error {
			return copyStream(ctx, out, client, node.Backup, struct{}{}, nil)
		})
	}, func(ctx context.Context, ws *workspace.Workspace, log audit.Reader) error {
		return compressed(func(out io.Writer) error {
			if err := archive.WriteBackup(ctx, out, ws, log); err != nil {
				return errors.Join(err, ctx.Err())
			}
			return nil
		})
	})
	if err == nil && path != "-" {
		app.Remark("Wrote %s.", path)
	}
	return err
}

// untouched does a job on the remote server, or else as [connect.Untouched] does.
func untouched(ctx context.Context, app *App, viaOwner func(*api.Client) error, direct func(context.Context, *workspace.Workspace, audit.Reader) error) error {
	if server := app.Server(); server != "" {
		client, err := connect.Remote(server)
		if err != nil {
			return err
		}
		return viaOwner(client)
	}
	ws, err := app.Workspace()
	if err != nil {
		return err
	}
	return connect.Untouched(ctx, ws, viaOwner, func(ctx context.Context, log audit.Reader) error { return direct(ctx, ws, log) })
}

func newRestore(app *App) *cobra.Command {
	return &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: `Check a backup against its checkpoint, and then fill the workspace's store from it.
The store must be empty, with no server running. Positions, origins, checkpoints
and cursors stay as they were.`,
		Example: "  swarmkit restore audit-2026-04-21.backup --workspace /srv/swarmkit",
		Args:    needs("a FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if app.Server() != "" {
				return errors.New("restore cannot go through a server: run it where the store is, without --server")
			} else if args[0] == "-" {
				return errors.New("restore reads a backup twice, so it needs a file")
			}
			ws, err := app.Workspace()
			if err != nil {
				return err
			}
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			bounds, err := node.Restore(cmd.Context(), ws, file)
			if err == nil {
				app.Remark("Restored %s, through position %d.", term.Plural(bounds.Head-bounds.Pruned, "record"), bounds.Head)
			}
			return err
		},
	}
}

func newCheckpoint(app *App) *cobra.Command {
	var key bool
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed checkpoint of the log, to keep elsewhere",
		Long: `Print the log's size and root hash with a signature. Whoever keeps this text can
later check, with verify --checkpoint, that nothing before it has changed.`,
		Example: `  swarmkit checkpoint > today.checkpoint
  swarmkit checkpoint --key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			signed, err := call(cmd.Context(), app, connect.Writing, node.Checkpoint, struct{}{})
			if err == nil && key {
				app.Printf("%s\n", term.Line(signed.Key))
			} else if err == nil {
				app.Printf("%s", term.Block(signed.Checkpoint))
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&key, "key", false, "print the public key instead")
	return cmd
}
