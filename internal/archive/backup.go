package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// WriteBackup writes all of a log, which may be growing meanwhile.
func WriteBackup(ctx context.Context, out io.Writer, ws *workspace.Workspace, log audit.Reader) error {
	// State and checkpoint come before the bounds, so that no cursor or signature is past the end.
	local, err := checkpoint.Load(ctx, ws, log)
	if err != nil {
		return err
	}
	header := Header{Format: Backup}
	if c := local.Latest; c != nil {
		local.Fault, header.Checkpoint, header.Key = checkpoint.Fits(*c, local.Origin, local.Keys), c.Note, c.SignedBy(local.Keys)
	}
	if local.Fault != nil {
		return damaged(local.Fault)
	}
	if header.State, err = log.State(ctx, ""); err != nil {
		return err
	}
	if header.DigestKey, err = os.ReadFile(ws.State(workspace.DigestKeyFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	bounds, err := log.Bounds(ctx)
	if err != nil {
		return err
	}
	w, err := NewWriter(out, header, log, bounds)
	if err != nil {
		return err
	}
	if err := w.Skip(ctx, bounds.Pruned); err != nil {
		return err
	}
	err = audit.Scan(ctx, log, audit.Range{After: bounds.Pruned, Through: bounds.Head}, func(records []audit.Record) (err error) {
		for i := 0; err == nil && i < len(records); i++ {
			err = w.Add(records[i])
		}
		return err
	})
	if now, _ := log.Bounds(ctx); errors.Is(err, audit.ErrDamaged) && now.Pruned > bounds.Pruned {
		return errors.New("retention removed records during the backup: start it again")
	} else if err != nil {
		return err
	}
	return w.Close()
}

// Restore fills an empty store from the backup in a file, and returns the positions that it holds.
// It reads the file through first, so that a bad backup changes nothing. The caller must own the
// workspace.
func Restore(ctx context.Context, file io.ReadSeeker, ws *workspace.Workspace, store audit.Provider) (audit.Bounds, error) {
	bounds, err := store.Bounds(ctx)
	if err != nil {
		return bounds, err
	} else if bounds.Head > 0 {
		return bounds, fmt.Errorf("the store is not empty (it ends at position %d): restore into a new workspace", bounds.Head)
	}
	latest, err := checkBackup(ctx, file, ws)
	if err != nil {
		return bounds, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return bounds, err
	}
	r, err := NewReader(file)
	if err != nil {
		return bounds, err
	}
	// The checkpoint goes first: a restore that is cut short then fails to verify.
	if latest != nil {
		err = latest.WriteFile(ws.State(checkpoint.FileName))
	}
	if len(r.DigestKey) > 0 {
		err = errors.Join(err, renameio.WriteFile(ws.State(workspace.DigestKeyFile), r.DigestKey, 0o600, renameio.WithTempDir(ws.State())))
	}
	for _, key := range slices.Sorted(maps.Keys(r.State)) {
		if err == nil {
			err = store.SetState(ctx, key, append([]byte{}, r.State[key]...))
		}
	}
	if err == nil {
		err = r.Each(func(c audit.Commit) error { return store.Append(ctx, c) })
	}
	if err != nil {
		return bounds, fmt.Errorf("the restore is incomplete, so empty the store before another: %w", err)
	}
	return store.Bounds(ctx)
}

// checkBackup proves a backup, also against a checkpoint that the workspace has already, and
// returns the later of the two checkpoints.
func checkBackup(ctx context.Context, file io.Reader, ws *workspace.Workspace) (*checkpoint.Checkpoint, error) {
	r, err := NewReader(file)
	if err == nil && (r.Format != Backup || len(r.State[audit.StateID]) == 0) {
		err = errors.New("it is an export, which holds only part of a log")
	}
	if err != nil {
		return nil, fmt.Errorf("the file cannot be restored: %w", err)
	}
	latest, advice := r.Signed, ""
	switch own, err := checkpoint.ReadFile(ws.State(checkpoint.FileName)); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, err
	case own.N > 0:
		r.Expect(own)
		advice = "; to go back to an older backup, use a new workspace and keep this one as evidence"
		if latest == nil || own.N > latest.N {
			latest = &own
		}
	}
	if err := r.Each(func(audit.Commit) error { return ctx.Err() }); err != nil {
		return nil, fmt.Errorf("the backup cannot be restored: %w%s", err, advice)
	}
	return latest, nil
}
