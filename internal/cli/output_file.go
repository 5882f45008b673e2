package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/swarmkit/swarmkit/internal/api"
)

// errHalfWritten replaces an error that would have a job started again, when its first part has
// already gone where it cannot be taken back.
var errHalfWritten = errors.New("the server changed during the output, which is incomplete: run the command again")

// writeOutput has write produce a file, which appears only once it is whole and is for its owner
// alone. The path "-" is the standard output.
func writeOutput(app *App, path string, write func(io.Writer) error) error {
	var stream io.Writer = app.Out
	if info, err := os.Stat(path); path != "-" && err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		stream = file
	} else if path != "-" {
		file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
		if err != nil {
			return err
		}
		defer file.Cleanup() //nolint:errcheck // it only removes the draft
		if err := write(file); err != nil {
			return err
		}
		return file.CloseAtomicallyReplace()
	}
	counted := &countingWriter{Writer: stream}
	err := write(counted)
	if counted.n > 0 && (errors.Is(err, api.ErrInterrupted) || errors.Is(err, context.Canceled)) {
		return errHalfWritten
	}
	return err
}

type countingWriter struct {
	io.Writer
	n int
}

func (w *countingWriter) Write(b []byte) (int, error) {
	w.n += len(b)
	return w.Writer.Write(b)
}

// copyStream writes a call's lines to out, each through convert unless that is nil.
func copyStream[Req any](ctx context.Context, out io.Writer, client *api.Client, stream api.Stream[Req], req Req, convert func([]byte) []byte) error {
	buffered := bufio.NewWriterSize(out, 256<<10)
	err := stream.Read(ctx, client, req, func(line []byte, _ bool) error {
		if convert != nil {
			line = convert(line)
		}
		_, _ = buffered.Write(line) // the next write reports it too
		return buffered.WriteByte('\n')
	})
	if err != nil {
		return err
	}
	return buffered.Flush()
}
