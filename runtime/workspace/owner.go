package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
)

// maxSocketPath is the shortest limit on a Unix socket's path among the supported systems.
const maxSocketPath = 103

// Socket returns the path on which the workspace's owner, the one process that writes its log,
// serves its API. When the state folder's path is too long for a socket, the owner listens
// elsewhere and leaves a symbolic link.
func (w *Workspace) Socket() string { return w.State("owner.sock") }

// ListenAsOwner opens the owner's socket. The caller must hold the owner's lock.
func (w *Workspace) ListenAsOwner() (listener net.Listener, cleanUp func(), err error) {
	path := w.Socket()
	_ = os.Remove(path) // a killed owner leaves one behind
	cleanUp = func() { _ = os.Remove(w.Socket()) }
	if len(path) > maxSocketPath {
		sum := sha256.Sum256([]byte(path))
		dir, err := os.MkdirTemp("/tmp", fmt.Sprintf("swarmkit-%x-", sum[:4]))
		if err != nil {
			return nil, nil, err
		}
		path = filepath.Join(dir, "owner.sock")
		cleanUp = func() { _, _ = os.Remove(w.Socket()), os.RemoveAll(dir) }
		if err := os.Symlink(path, w.Socket()); err != nil {
			cleanUp()
			return nil, nil, err
		}
	}
	if listener, err = net.Listen("unix", path); err == nil {
		err = os.Chmod(path, 0o600)
	}
	if err != nil {
		cleanUp()
		return nil, nil, err
	}
	return listener, cleanUp, nil
}

// DialOwner connects to the workspace's owner.
func (w *Workspace) DialOwner(ctx context.Context) (net.Conn, error) {
	path := w.Socket()
	if target, err := os.Readlink(path); err == nil {
		path = target
	}
	return new(net.Dialer).DialContext(ctx, "unix", path)
}
