package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// elsewhereFile holds the id of a log that a collector's configuration chose, and that commands,
// which know only workspace.yaml, may not find.
const elsewhereFile = "log-elsewhere"

// noteStore says which log this server writes.
func (n *Node) noteStore() error {
	path := n.Workspace.State(elsewhereFile)
	if n.StoreOverridden {
		return os.WriteFile(path, []byte(n.Log.ID()), 0o600)
	} else if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// refuseSecondLog keeps a command from writing to another log than the workspace's last server did.
func (n *Node) refuseSecondLog(ctx context.Context) error {
	path := n.Workspace.State(elsewhereFile)
	served, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var id []byte
	provider, err := whenFree(ctx, func() (audit.Provider, error) { return audit.OpenProvider(ctx, n.Workspace, true) })
	if err == nil {
		id, err = audit.StateValue(ctx, provider, audit.StateID)
		err = errors.Join(err, provider.Close())
	}
	if err != nil && !errors.Is(err, audit.ErrNoStore) || string(id) == string(served) {
		return err
	}
	return errElsewhere(path)
}

func errElsewhere(path string) error {
	return fmt.Errorf("this workspace's log is in a store that only a collector's configuration names: start that server, "+
		"or name the store in workspace.yaml too. To start another log here, remove %s", path)
}

// Advise adds to [audit.ErrNoStore] what a person can do about it.
func Advise(ws *workspace.Workspace, noStore error) error {
	path := ws.State(elsewhereFile)
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("%w; %w", noStore, errElsewhere(path))
	}
	return fmt.Errorf("%w; `swarmkit serve` or `swarmkit ingest` makes one, and --workspace chooses another place", noStore)
}
