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

// shareDigestKey makes the nodes of a fleet mask and summarise alike. With keys of their own, an
// event that is retried on another node could get another id there, and be stored twice.
func (n *Node) shareDigestKey() (err error) {
	if n.Log.IsShared() && n.Workspace.Audit.KeyRef == "" {
		key := n.Log.Derive("digest key", "")
		n.Redactor, err = n.Workspace.RedactorWithKey(key[:])
	}
	return err
}
