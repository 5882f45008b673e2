package node

import (
	"context"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/token"
	"github.com/swarmkit/swarmkit/runtime/event"
)

func (n *Node) openKeyring(ctx context.Context) (err error) {
	n.Tokens, err = token.Open(ctx, n.Workspace, n.Server, n.Log, func(ctx context.Context, name, hash string, payload any) error {
		id := n.Log.Derive(name, hash)
		_, err := n.Record(ctx, Note{Origin: audit.OriginControl, Name: name, ID: event.HashID(id[:]), Payload: payload})
		return err
	})
	if err == nil {
		token.Routes.Mount(n.API, n.Tokens)
		n.Go(n.Tokens.Refresh)
	}
	return err
}
