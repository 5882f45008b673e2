package node

import (
	"context"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/verify"
)

// Verify checks the store while it is in use.
var Verify = api.Define(&Routes, "verify", api.Read, (*Node).verify)

func (n *Node) verify(ctx context.Context, req verify.Request) (*verify.Report, error) {
	// If either fails, what there is gets checked, and the report says how far that goes.
	_, _ = n.Query.Current(ctx)
	_, _ = n.signer.Sign(ctx)
	return verify.Store{Workspace: n.Workspace, Log: n.Log.Provider, Derived: func(ctx context.Context) (*index.Check, error) {
		return n.Index.NewCheck(ctx, n.Log.Provider, n.Query.Prices)
	}}.Verify(ctx, req)
}
