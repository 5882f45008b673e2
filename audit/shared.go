package audit

import (
	"context"
	"time"
)

// Shared is a provider that several nodes have open for writing at once.
type Shared interface {
	Provider
	// AppendInTurn waits until no other node is appending, and keeps them waiting while it calls
	// next and stores the commit that next returns. next may read the store. An empty commit is
	// not stored. Otherwise it is like Append.
	AppendInTurn(ctx context.Context, next func(Bounds) (Commit, error)) error
	// Watch calls changed whenever the bounds may have moved, until ctx ends. It outlasts outages.
	Watch(ctx context.Context, changed func())
	// SetStateOnce sets a key unless it has a value.
	SetStateOnce(ctx context.Context, key string, value []byte) error
	// Lease takes a name that at most one node holds. It returns nil if the name is taken.
	Lease(ctx context.Context, name string) (Lease, error)
}

// Lease is one node's sole right to a job. A node that dies or freezes loses it.
type Lease interface {
	// SetState is [Provider.SetState], but fails from the moment another node could take over.
	SetState(ctx context.Context, key string, value []byte) error
	// Held ends once this node learns that it has lost the lease.
	Held() context.Context
	Release()
}

// LeaseRetry is how often a node that stands by should ask for a lease.
const LeaseRetry = 500 * time.Millisecond

// IsShared reports whether other nodes may write this log.
func (l *Log) IsShared() bool { return l.shared != nil }

// WithLease runs work unless another node holds the name, and reports whether it did. Its context
// ends if the lease is lost. A log that is not shared always runs it.
func (l *Log) WithLease(ctx context.Context, name string, work func(context.Context, Lease)) (ran bool, err error) {
	var lease Lease = soleWriter{l}
	if l.shared != nil {
		if lease, err = l.shared.Lease(ctx, name); lease == nil || err != nil {
			return false, err
		}
	}
	defer lease.Release()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lease.Held(), cancel)()
	work(ctx, lease)
	return true, nil
}

type soleWriter struct{ *Log }

func (soleWriter) Held() context.Context { return context.Background() }
func (soleWriter) Release()              {}

// StateOnce sets a key unless it has a value, and returns the value that it then has. Nodes that
// race all get the same.
func (l *Log) StateOnce(ctx context.Context, key string, value []byte) ([]byte, error) {
	l.settingOnce.Lock()
	defer l.settingOnce.Unlock()
	if stored, err := StateValue(ctx, l.Provider, key); err != nil || stored != nil {
		return stored, err
	}
	if l.shared == nil {
		return value, l.SetState(ctx, key, value)
	}
	if err := l.shared.SetStateOnce(ctx, key, value); err != nil {
		return nil, err
	}
	return StateValue(ctx, l.Provider, key)
}

// watch keeps an idle node up with the others. It returns how to stop.
func (l *Log) watch() (stop func()) {
	if l.shared == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	changed := make(chan struct{}, 1)
	l.watching.Go(func() {
		defer close(changed)
		l.shared.Watch(ctx, func() {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	})
	l.watching.Go(func() {
		for range changed {
			_ = l.refresh(ctx) // the next sender or query meets the same error, and reports it
		}
	})
	return cancel
}

// refresh returns once the log has all that any node had acknowledged when it was called.
func (l *Log) refresh(ctx context.Context) error {
	bounds, err := l.Provider.Bounds(ctx)
	if known := l.Known(); err != nil || bounds.Head <= known.Head && bounds.Pruned <= known.Pruned {
		return err
	}
	done := make(chan error, 1)
	select {
	case l.refreshes <- done:
	case <-l.closing:
		return ErrClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// commitInTurn is commit on a shared provider.
func (l *Log) commitInTurn(ctx context.Context, group []*request, envelopes []*Envelope, total int) error {
	// What can be slow is done before the other nodes are made to wait.
	if err := l.catchUp(ctx); err != nil {
		return err
	}
	if err := l.seen.load(ctx, l.Provider, l.frontier.Size, envelopes); err != nil {
		return err
	}
	var c Commit
	var frontier Frontier
	turn, sequenced, result := make(chan Bounds), make(chan error), make(chan error)
	go func() {
		result <- l.shared.AppendInTurn(ctx, func(bounds Bounds) (Commit, error) {
			turn <- bounds
			err := <-sequenced
			return c, err
		})
	}()
	// While it waits, the node keeps up with those ahead of it. So it has one commit to take in
	// during its turn, however many nodes there are.
	for refreshes := l.refreshes; ; {
		select {
		case done := <-refreshes:
			done <- l.catchUp(ctx)
		case bounds := <-turn:
			refreshes = nil
			err := l.catchUpTo(ctx, bounds)
			if err == nil { // this reads only if catching up had to empty the cache
				err = l.seen.load(ctx, l.Provider, l.frontier.Size, envelopes)
			}
			if err == nil {
				c, frontier = l.sequence(group, total)
			}
			sequenced <- err
		case err := <-result:
			return l.settle(c, frontier, envelopes, err)
		}
	}
}
