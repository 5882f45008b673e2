package node

import (
	"context"

	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/forward"
)

func (n *Node) startForwarding(ctx context.Context) error {
	source := forward.Source{Log: n.Log, Index: n.Index, Prices: n.Query.Prices, StaleAfter: n.Workspace.StaleAfter}
	for _, config := range n.Workspace.Forward {
		target, err := forward.NewTarget(ctx, n.Workspace, config, n.Logger)
		if err != nil {
			return err
		}
		n.OnClose(target.Close)
		if err := follow.Start(n.Followers, forward.Follower(source, target)); err != nil {
			return err
		}
	}
	return nil
}
