package node

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
)

// drainInterval is how long the events of a killed agent can wait in its spool.
const drainInterval = time.Second

// startDraining has the owner take what ended agents left in their spools. It goes through the
// owner's own socket, so it must start after that listens.
func (n *Node) startDraining(context.Context) error {
	firstPass := make(chan struct{})
	n.Go(func(life context.Context) {
		passed := sync.OnceFunc(func() { close(firstPass) })
		var lastTrouble string
		for tick := time.Tick(drainInterval); ; {
			if err := swarmkit.DrainSpools(life, n.Workspace); err != nil && life.Err() == nil && err.Error() != lastTrouble {
				lastTrouble = err.Error()
				n.Logger.Warn("Trouble with an agent's spool", zap.Error(err))
			}
			passed()
			select {
			case <-tick:
			case <-life.Done():
				return
			}
		}
	})
	if !n.Server { // a command's answer should include them, unless they are very many
		select {
		case <-firstPass:
		case <-time.After(10 * time.Second):
		}
	}
	return nil
}
