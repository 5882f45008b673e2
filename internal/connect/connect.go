// Package connect gives a command a client for its workspace, whoever has the store.
//
// If there is an owner, calls go to its socket. If not, the command serves them itself: from
// the files opened read-only, or, when it must write, as the owner for as long as it runs.
package connect

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/internal/index"
	"github.com/swarmkit/swarmkit/internal/node"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// ownerStart is how long an owner may take from its lock to its socket.
const ownerStart = 2 * time.Minute

// Need says what a command needs of the store.
type Need uint8

// The needs of a command.
const (
	// Reading is satisfied by the files opened read-only.
	Reading Need = iota
	// Writing needs an owner, and a store that exists.
	Writing
	// Creating needs an owner, who creates the store if there is none.
	Creating
)

// Local connects to the store of a workspace on this machine.
type Local struct {
	ws      *workspace.Workspace
	options node.Options

	mu      sync.Mutex
	reader  *reader
	owner   *node.Node
	clients []*http.Client
	// done ends the watchers, which watching counts.
	done     chan struct{}
	watching sync.WaitGroup
}

// NewLocal returns a connector that has opened nothing yet.
func NewLocal(ws *workspace.Workspace, options node.Options) *Local {
	return &Local{ws: ws, options: options, done: make(chan struct{})}
}

// Client returns a client whose calls are served as the need allows.
func (l *Local) Client(need Need) *api.Client {
	client := &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := l.dial(ctx, need)
			if err != nil {
				return nil, &api.Unreachable{Err: err}
			}
			return conn, nil
		},
		DisableCompression: true, WriteBufferSize: 64 << 10, ReadBufferSize: 64 << 10,
	}}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = append(l.clients, client)
	return &api.Client{HTTP: client, URL: "http://owner", Patience: 10 * time.Second}
}

func (l *Local) dial(ctx context.Context, need Need) (net.Conn, error) {
	for giveUp := time.Now().Add(ownerStart); time.Now().Before(giveUp); {
		if conn, err := l.ws.DialOwner(ctx); err == nil {
			return conn, nil
		}
		if !node.HasOwner(l.ws) {
			conn, err := l.serve(ctx, need)
			if conn != nil || err != nil && !errors.Is(err, node.ErrOwned) {
				return conn, err
			} else if err == nil {
				continue
			}
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(node.LockPoll):
		}
	}
	return nil, fmt.Errorf("a process owns %s but does not answer on %s", l.ws.Dir, l.ws.Socket())
}

// serve makes this process serve the store. It returns a connection to a reader, or none if
// the process has become the owner.
func (l *Local) serve(ctx context.Context, need Need) (_ net.Conn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isClosed() {
		return nil, net.ErrClosed
	}
	if swarmkit.HasSpools(l.ws) {
		need = Creating // only an owner can take in what agents left while there was none
	}
	if l.reader != nil && (l.reader.isClosed() || need != Reading) {
		l.reader.close()
		l.reader = nil
	}
	if l.reader == nil && need != Creating {
		l.reader, err = openReader(ctx, l.ws)
		switch {
		case errors.Is(err, audit.ErrBusy) && node.HasOwner(l.ws):
			return nil, node.ErrOwned
		case errors.Is(err, audit.ErrNoStore):
			return nil, node.Advise(l.ws, err)
		case err != nil && !errors.Is(err, index.ErrBehind):
			return nil, err
		case err == nil && need == Reading:
			l.watching.Go(l.reader.watch)
		case err == nil:
			l.reader.close()
			l.reader = nil
		}
	}
	if l.reader != nil {
		if conn := l.reader.dial(); conn != nil {
			return conn, nil
		}
		return nil, node.ErrOwned
	}
	return nil, l.own(ctx)
}

func (l *Local) own(ctx context.Context) error {
	owner, err := node.Open(context.WithoutCancel(ctx), l.ws, l.options)
	if err != nil {
		return err
	}
	l.owner = owner
	l.watching.Go(func() {
		for !node.HasServer(l.ws) {
			select {
			case <-l.done:
				return
			case <-time.After(2 * node.LockPoll):
			}
		}
		// The server's followers take over from the same cursors, so none is waited for.
		now, cancel := context.WithCancel(context.Background())
		cancel()
		_ = owner.Close(now) // what it acknowledged is durable already
	})
	return nil
}

func (l *Local) isClosed() bool {
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

// Own returns once the workspace has an owner: this process if no other.
func (l *Local) Own(ctx context.Context) error {
	conn, err := l.dial(ctx, Creating)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

// KeepOwned makes sure, until ctx ends, that the workspace has an owner: this process if no other.
func (l *Local) KeepOwned(ctx context.Context) error {
	for {
		if err := l.Own(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * node.LockPoll):
		}
	}
}

// AwaitOwner returns once the workspace has an owner, or after a while in which one may have
// come and gone unseen.
func (l *Local) AwaitOwner(ctx context.Context) {
	for until := time.Now().Add(2 * time.Second); time.Now().Before(until) && ctx.Err() == nil && !node.HasOwner(l.ws); {
		time.Sleep(node.LockPoll)
	}
}

// Close releases the store, if this process has it.
func (l *Local) Close(ctx context.Context) error {
	l.mu.Lock()
	close(l.done)
	for _, client := range l.clients {
		client.CloseIdleConnections()
	}
	if l.reader != nil {
		l.reader.close()
	}
	l.mu.Unlock()
	l.watching.Wait()
	if l.owner != nil {
		return l.owner.Close(ctx)
	}
	return nil
}
