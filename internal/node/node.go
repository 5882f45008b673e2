// Package node is the owner of a workspace: the one process that writes its log, keeps the derived
// tables, runs the followers and serves the API.
package node

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/admit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/doctor"
	"github.com/swarmkit/swarmkit/internal/follow"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/internal/metrics"
	"github.com/swarmkit/swarmkit/internal/query"
	"github.com/swarmkit/swarmkit/internal/token"
	"github.com/swarmkit/swarmkit/internal/trigger"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Routes holds the calls that only an owner serves.
var Routes api.Routes[*Node]

// Options says what kind of owner to be.
type Options struct {
	// Server is false for a command that owns the workspace only while it runs.
	Server bool
	// StoreOverridden is set when the store is not workspace.yaml's choice.
	StoreOverridden bool
	Logger          *zap.Logger
}

// Node is an open workspace.
type Node struct {
	Options
	Workspace *workspace.Workspace
	Log       *audit.Log
	Index     *index.Writer
	Query     *query.Store
	Redactor  *redact.Redactor
	Followers *follow.Group
	// Gate bounds the memory of the requests that bring records.
	Gate   *admit.Gate
	Desk   *control.Desk
	Tokens *token.Keyring
	// Counts is what this process has taken in.
	Counts *metrics.Pipeline
	// Ports is set by the collector's extension, once they are open.
	Ports atomic.Pointer[[]doctor.Port]
	// API serves the calls of [Routes] and [query.Routes], and whatever features add.
	API *http.ServeMux

	intake   *intake.Intake
	decoding *admit.Turns
	triggers *trigger.Set
	signer   *checkpoint.Signer
	// life ends when the node starts to close, and with it background work and open streams.
	life    context.Context
	endLife context.CancelFunc
	working sync.WaitGroup
	closers []func(context.Context) error
	close   sync.Once
}

// Open takes over a workspace. It returns [ErrOwned] if another process has it.
func Open(ctx context.Context, ws *workspace.Workspace, options Options) (*Node, error) {
	n := &Node{Options: options, Workspace: ws, API: http.NewServeMux(), Gate: admit.NewGate(), decoding: newDecodingTurns()}
	if n.Logger == nil {
		n.Logger = zap.NewNop()
	}
	n.life, n.endLife = context.WithCancel(context.WithoutCancel(ctx))
	for _, start := range slices.Concat([]feature{(*Node).takeLocks, (*Node).openStore}, features(), []feature{(*Node).listen, (*Node).startDraining}) {
		if err := start(n, ctx); err != nil {
			return nil, errors.Join(err, n.Close(ctx))
		}
	}
	return n, nil
}

func (n *Node) openStore(ctx context.Context) (err error) {
	ws := n.Workspace
	if n.Redactor, err = ws.Redactor(); err != nil {
		return err
	}
	prices, err := ws.Prices()
	if err != nil {
		return err
	}
	if !n.Server {
		if err := n.refuseSecondLog(ctx); err != nil {
			return err
		}
	}
	provider, err := whenFree(ctx, func() (audit.Provider, error) { return audit.OpenProvider(ctx, ws, false) })
	if err != nil {
		return err
	}
	if n.Log, err = audit.Open(ctx, provider); err != nil {
		return err
	}
	n.OnClose(func(context.Context) error { return n.Log.Close() })
	if n.Server {
		if err := n.noteStore(); err != nil {
			return err
		}
	}
	if err := n.shareDigestKey(ctx); err != nil {
		return err
	}
	n.Index, err = whenFree(ctx, func() (*index.Writer, error) { return index.Open(ctx, ws.State(index.FileName), n.Log, prices) })
	if err != nil {
		return err
	}
	n.OnClose(n.Index.Close)
	n.Go(func(ctx context.Context) {
		n.Index.Run(ctx, func(err error) { n.Logger.Warn("Queries will fail until this passes", zap.Error(err)) })
	})
	n.intake, n.Followers = intake.New(n.Redactor), follow.NewGroup(n.Log, n.Logger, n.Redactor.Text)
	n.Query = &query.Store{Workspace: ws, Log: n.Log, Index: &n.Index.Index, Prices: prices, Live: live{n.Index, n.Log}}
	query.Routes.Mount(n.API, n.Query)
	Routes.Mount(n.API, n)
	return nil
}

type live struct {
	*index.Writer
	log *audit.Log
}

func (l live) Grown(after int64) <-chan struct{} { return l.log.Grown(after) }

// whenFree opens a file that readers, who have seen the owner's lock, are about to let go.
func whenFree[T any](ctx context.Context, open func() (T, error)) (T, error) {
	last, err := backoff.Retry(ctx, func() (T, error) {
		opened, err := open()
		if !errors.Is(err, audit.ErrBusy) {
			err = backoff.Permanent(err)
		}
		return opened, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(LockPoll)), backoff.WithMaxElapsedTime(10*time.Second))
	return last, backoff.LastError(err)
}

// Go runs background work, which must return once its context ends.
func (n *Node) Go(work func(ctx context.Context)) { n.working.Go(func() { work(n.life) }) }

// OnClose adds a step to Close. Steps run in reverse order, after requests, background work and
// followers have ended.
func (n *Node) OnClose(step func(context.Context) error) { n.closers = append(n.closers, step) }

// Close lets followers catch up for a moment, and releases the workspace.
func (n *Node) Close(ctx context.Context) (err error) {
	const drain = 5 * time.Second
	n.close.Do(func() {
		n.endLife()
		n.working.Wait()
		if n.Followers != nil {
			ctx, cancel := context.WithTimeout(ctx, drain)
			defer cancel()
			n.Followers.Stop(ctx)
		}
		for _, step := range slices.Backward(n.closers) {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
			err = errors.Join(err, step(ctx))
			cancel()
		}
	})
	return err
}
