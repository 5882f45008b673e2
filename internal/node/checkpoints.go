package node

import (
	"cmp"
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
)

// Checkpoint signs all that is committed.
var Checkpoint = api.Define(&Routes, "checkpoint", api.Read, (*Node).checkpoint)

// Signed is a checkpoint, with the public key that checks it.
type Signed struct {
	Checkpoint string `json:"checkpoint"`
	Key        string `json:"key"`
}

func (n *Node) checkpoint(ctx context.Context, _ struct{}) (Signed, error) {
	if _, err := n.Log.Bounds(ctx); err != nil { // it takes in other writers' commits
		return Signed{}, err
	}
	signed, err := n.signer.Sign(ctx)
	return Signed{signed.Note, n.signer.PublicKey()}, err
}

func (n *Node) startSigning(ctx context.Context) (err error) {
	if n.signer, err = checkpoint.NewSigner(ctx, n.Workspace, n.Log); err != nil {
		return err
	}
	places, err := checkpoint.Places(n.Workspace)
	if err != nil {
		return err
	}
	send := func(ctx context.Context) error {
		signed, err := n.signer.Sign(ctx)
		if err != nil {
			return err
		}
		for _, place := range places {
			err = errors.Join(err, place.Send(ctx, signed))
		}
		return err
	}
	reportSigning, reportSending := n.reporter("Checkpoints are not being signed"), n.reporter("Checkpoints are not being copied")
	_, err = n.signer.Sign(ctx)
	reportSigning(err) // records are still taken: an unsigned one is worth more than a lost one
	n.Go(func(ctx context.Context) { n.signer.Run(ctx, reportSigning) })
	if len(places) > 0 {
		n.Go(func(ctx context.Context) {
			repeat(ctx, 0, cmp.Or(n.Workspace.Checkpoints.Every, checkpoint.DefaultEvery), send, reportSending)
		})
	}
	n.OnClose(func(ctx context.Context) error {
		if err := send(ctx); !errors.Is(err, checkpoint.ErrContradicted) {
			reportSending(err)
		}
		return nil
	})
	return nil
}

// reporter returns a function that logs when some work begins to fail, and when it recovers.
func (n *Node) reporter(trouble string) func(error) {
	failing := false
	return func(err error) {
		if err != nil && !failing {
			n.Logger.Warn(trouble, zap.String("error", n.Redactor.Text(err.Error())))
		} else if err == nil && failing {
			n.Logger.Warn("Working again", zap.String("after", trouble))
		}
		failing = err != nil
	}
}

// repeat does work after a first wait and then at an interval, until ctx ends. After a failure it
// waits a minute at most.
func repeat(ctx context.Context, wait, every time.Duration, work func(context.Context) error, report func(error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		err := work(ctx)
		if ctx.Err() != nil {
			return
		}
		if wait = every; err != nil {
			wait = min(every, time.Minute)
		}
		report(err)
	}
}
