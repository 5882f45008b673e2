package node

import (
	"context"

	"github.com/swarmkit/swarmkit/internal/agt"
	"github.com/swarmkit/swarmkit/internal/follow"
)

func (n *Node) startMirror(context.Context) error {
	if n.Workspace.Storage.Audit.Provider != agt.Provider {
		return nil
	}
	mirror, err := agt.Follower(n.Workspace, n.Log.ID())
	if err != nil {
		return err
	}
	return follow.Start(n.Followers, mirror)
}
