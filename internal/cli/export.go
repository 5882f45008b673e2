package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/archive"
	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/term"
)

func newExport(app *App) *cobra.Command {
	var req node.ExportRequest
	var path string
	cmd := &cobra.Command{
		Use:   "export [RUN]",
		Short: "Write a run or a time range as JSON lines, Parquet or a bundle with proofs",
		Long: `Write the records of a run and its descendants, or of the whole log, in order of
arrival. JSON lines are what ingest reads, and Parquet has the columns of the view
events. A bundle holds proofs, which verify checks with no database. Each export
is itself recorded in the log.`,
		Example: `  swarmkit export 9057d0e4 -o run.bundle
  swarmkit export --since 2026-04-01 --until 2026-05-01 -o april.parquet
  swarmkit export --since 7d > week.jsonl`,
		Args: cobra.MaximumNArgs(1), ValidArgsFunction: completeRuns(app),
		RunE: func(cmd *cobra.Command, args []string) error {
			if req.Run = strings.Join(args, ""); len(args) > 0 && req.Run == "" {
				return errors.New("the RUN is empty")
			}
			if named := strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")); named == node.FormatParquet || named == node.FormatBundle {
				req.Format = cmp.Or(req.Format, named)
			}
			req.Format = cmp.Or(req.Format, node.FormatJSONL)
			return runExport(cmd.Context(), app, req, path)
		},
	}
	cmd.Flags().StringVar(&req.Format, "format", "", "the `FORMAT`: jsonl, parquet or bundle (default: by the file's ending, else jsonl)")
	cmd.Flags().StringVarP(&path, "output", "o", "-", "write to this `FILE`")
	addTimeFlags(cmd, app, &req.Since, &req.Until)
	return cmd
}

func runExport(ctx context.Context, app *App, req node.ExportRequest, path string) error {
	if req.Format == node.FormatParquet && path == "-" && app.OutIsTerminal {
		return errors.New("a Parquet file is not text: name one with -o")
	}
	client, err := app.Client(connect.Writing)
	if err != nil {
		return err
	}
	var records int64
	err = client.Retry(ctx, func() (bool, error) {
		return false, writeOutput(app, path, func(out io.Writer) (err error) {
			records, err = writeExport(ctx, out, client, req)
			return err
		})
	})
	switch {
	case err != nil:
		return err
	case path != "-":
		app.Remark("Wrote %s to %s.", term.Plural(records, "record"), path)
	case records == 0:
		app.Remark("No records.")
	}
	return nil
}

func writeExport(ctx context.Context, out io.Writer, client *api.Client, req node.ExportRequest) (records int64, err error) {
	if req.Format != node.FormatParquet {
		err = copyStream(ctx, out, client, node.Export, req, func(line []byte) []byte {
			if req.Format == node.FormatJSONL || archive.IsRecord(line) {
				records++
			}
			return term.SafeJSON(line)
		})
		return records, err
	}
	in, pipe := io.Pipe()
	var streamErr error
	var streaming sync.WaitGroup
	streaming.Go(func() {
		streamErr = copyStream(ctx, pipe, client, node.Export, req, nil)
		_ = pipe.CloseWithError(streamErr) // it never fails
	})
	reader, err := archive.NewReader(in)
	if err == nil {
		err = duckdb.WriteParquet(ctx, out, reader.Each)
		records = reader.Records
	}
	_ = in.Close()
	if streaming.Wait(); !errors.Is(streamErr, io.ErrClosedPipe) {
		err = cmp.Or(streamErr, err)
	}
	return records, err
}
