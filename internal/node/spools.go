package node

import (
	"context"
	"time"

	"go.uber.org/zap"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
)

// drainInterval is how long the events of a killed agent can wait in its spool.
const drainInterval = time.Second

// startDraining has the owner take what ended agents left in their spools. It goes through the
// owner's own socket, so it must start after that listens.
func (n *Node) startDraining(context.Context) error {
	n.Go(func(life context.Context) {
		var lastTrouble string
		for tick := time.Tick(drainInterval); ; {
			if err := swarmkit.DrainSpools(life, n.Workspace); err != nil && life.Err() == nil && err.Error() != lastTrouble {
				lastTrouble = err.Error()
				n.Logger.Warn("Trouble with an agent's spool", zap.Error(err))
			}
			select {
			case <-tick:
			case <-life.Done():
				return
			}
		}
	})
	return nil
}
