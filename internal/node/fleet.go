package node

import (
	"context"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/workspace"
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

// shareDigestKey makes the nodes of a fleet mask and summarise alike, with the key of the first to
// start. With keys of their own, an event that is retried on another node could get another id
// there, and be stored twice. A log that is moved out of a fleet keeps the key.
func (n *Node) shareDigestKey(ctx context.Context) error {
	const stateKey = "log/digest-key"
	if n.Workspace.Audit.KeyRef != "" {
		return nil
	}
	key, err := audit.StateValue(ctx, n.Log, stateKey)
	if err == nil && key == nil && n.Log.IsShared() {
		if key, err = n.Workspace.Key(workspace.DigestKeyFile); err == nil {
			key, err = n.Log.StateOnce(ctx, stateKey, key)
		}
	}
	if err == nil && key != nil {
		n.Redactor, err = n.Workspace.RedactorWithKey(key)
	}
	return err
}
