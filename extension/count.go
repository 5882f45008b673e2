package extension

import "github.com/swarmkit/swarmkit/internal/node"

// CountRejected is how the swarmkit receiver adds the events that it could not read to the metrics.
func (g *guard) CountRejected(events int) {
	if n := node.Running(g.dir); n != nil {
		n.Counts.Rejected.Add(int64(events))
	}
}
