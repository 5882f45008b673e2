package node

import (
	"context"
	"errors"
	"io"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/archive"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Backup streams an archive of the whole store. It needs control, since the state holds secrets.
var Backup = api.DefineStream(&Routes, "backup", api.Control, (*Node).backup)

func (n *Node) backup(ctx context.Context, _ struct{}, lines *api.Lines) error {
	_, _ = n.signer.Sign(ctx) // on a full disk the last checkpoint will do
	return inWholeLines(lines, func(out io.Writer) error { return archive.WriteBackup(ctx, out, n.Workspace, n.Log.Provider) })
}

// inWholeLines runs a writer whose writes may end inside a line. If it fails there, the stream's
// error still gets a line of its own.
func inWholeLines(lines *api.Lines, write func(io.Writer) error) error {
	out := &lineWatcher{Writer: lines}
	err := write(out)
	if out.inLine {
		_, _ = lines.Write([]byte("\n")) // the error is what counts
	}
	return err
}

type lineWatcher struct {
	io.Writer
	inLine bool
}

func (w *lineWatcher) Write(b []byte) (int, error) {
	if len(b) > 0 {
		w.inLine = b[len(b)-1] != '\n'
	}
	return w.Writer.Write(b)
}

// Restore fills the workspace's empty store from a backup.
func Restore(ctx context.Context, ws *workspace.Workspace, backup io.ReadSeeker) (_ audit.Bounds, err error) {
	if err := ws.MakeState(); err != nil {
		return audit.Bounds{}, err
	}
	lock, err := takeLock(ctx, ws.State(ownerLock), 30*LockPoll)
	if errors.Is(err, ErrOwned) {
		return audit.Bounds{}, errors.New("the workspace is in use: restore needs an empty store with no server running")
	} else if err != nil {
		return audit.Bounds{}, err
	}
	defer lock.Close()
	store, err := whenFree(ctx, func() (audit.Provider, error) { return audit.OpenProvider(ctx, ws, false) })
	if err != nil {
		return audit.Bounds{}, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	return archive.Restore(ctx, backup, ws, store)
}
