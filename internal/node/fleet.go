package node

import (
	"context"
	"time"

	"github.com/swarmkit/swarmkit/audit"
)

// GoAlone is [Node.Go] for work that must run on one node of a fleet at a time. Its context also
// ends when this node loses the job, and it is called again if this node gets it back.
func (n *Node) GoAlone(name string, work func(ctx context.Context)) {
	n.Go(func(life context.Context) {
		for finished := false; !finished; {
			// Without the store nobody gets the job, and senders and followers report the outage.
			_, _ = n.Log.WithLease(life, "job/"+name, func(ctx context.Context, _ audit.Lease) {
				work(ctx)
				finished = ctx.Err() == nil
			})
			select {
			case <-life.Done():
				return
			case <-time.After(audit.LeaseRetry):
			}
		}
	})
}
