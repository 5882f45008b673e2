package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Two lock files settle who has a workspace. Whoever writes the log holds the owner's lock. A
// server holds the server's lock too, from before it asks for the other; an owner that is only
// a command watches for that and yields, as a reader does to any owner.
const (
	ownerLock  = "owner.lock"
	serverLock = "server.lock"
	// LockPoll is how often a lock is tried or watched.
	LockPoll = 10 * time.Millisecond
	// handOver is how long a process may take to yield.
	handOver = 30 * time.Second
)

// ErrOwned means that another process has the workspace.
var ErrOwned = errors.New("another process owns the workspace")

func isHeld(path string) bool {
	lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return !free && err == nil || err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}

// HasOwner reports whether a process owns the workspace, or is about to.
func HasOwner(ws *workspace.Workspace) bool {
	return isHeld(ws.State(ownerLock)) || HasServer(ws)
}

// HasServer reports whether a server owns the workspace, or is about to.
func HasServer(ws *workspace.Workspace) bool { return isHeld(ws.State(serverLock)) }

// takeLock waits for a lock. Some patience is always needed, since watching a lock holds it for a moment.
func takeLock(ctx context.Context, path string, patience time.Duration) (*flock.Flock, error) {
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(waiting, LockPoll); err != nil {
		if ctx.Err() == nil && waiting.Err() != nil {
			err = ErrOwned
		}
		return nil, err
	}
	return lock, nil
}

func (n *Node) takeLocks(ctx context.Context) error {
	if err := n.Workspace.MakeState(); err != nil {
		return err
	}
	patience := 3 * LockPoll
	if n.Server {
		lock, err := takeLock(ctx, n.Workspace.State(serverLock), time.Second)
		if errors.Is(err, ErrOwned) {
			return fmt.Errorf("a server is already running for the workspace %s", n.Workspace.Dir)
		} else if err != nil {
			return err
		}
		n.OnClose(func(context.Context) error { return lock.Close() })
		patience = handOver
	}
	lock, err := takeLock(ctx, n.Workspace.State(ownerLock), patience)
	if err == nil {
		n.OnClose(func(context.Context) error { return lock.Close() })
	}
	return err
}
