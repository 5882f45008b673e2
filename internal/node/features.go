package node

import (
	"context"

	// The built-in providers.
	_ "github.com/swarmkit/swarmkit/audit/duckdb"
	_ "github.com/swarmkit/swarmkit/audit/memory"
	_ "github.com/swarmkit/swarmkit/audit/postgres"
	_ "github.com/swarmkit/swarmkit/audit/sqlite"
)

// feature starts one part of a node, whose store is open by then.
type feature func(n *Node, ctx context.Context) error

func features() []feature {
	return []feature{
		(*Node).openDesk,
		(*Node).openKeyring,
		(*Node).startMetrics,
		(*Node).startSigning,
		(*Node).startRetention,
		(*Node).startForwarding,
		(*Node).startNotifying,
		(*Node).startTriggers,
		(*Node).startMirror,
	}
}
