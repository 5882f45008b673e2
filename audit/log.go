package audit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// State keys that the log itself sets.
const (
	// StateID names the log. It is public.
	StateID = "log/id"
	// StateSecret is what salts are made from.
	StateSecret = "log/secret"
)

// ErrClosed is returned by a Log after Close.
var ErrClosed = errors.New("the audit log is closed")

// Log is a provider opened for writing. It is safe for concurrent use. As a [Reader] it shows
// only what it has committed, and serves the latest records from memory.
type Log struct {
	Provider
	id     string
	secret []byte
	// OnCommit, if it is set before the first Append, hears of each commit.
	OnCommit func(CommitStats)

	requests chan *request
	closing  chan struct{}
	closed   chan struct{}
	close    func() error

	// shared and refreshes are nil unless other nodes may write too.
	shared      Shared
	refreshes   chan chan error
	watching    sync.WaitGroup
	settingOnce sync.Mutex

	// These belong to the committing goroutine.
	seen     *seen
	received int64
	// unsure is set after a failed append, which may have been stored.
	unsure bool

	mu       sync.RWMutex
	frontier Frontier
	pruned   int64
	recent   recent
	grown    chan struct{}
}

// CommitStats describes one attempt to commit.
type CommitStats struct {
	Stored, Duplicates int
	Took               time.Duration
	Err                error
}

// Open starts writing to a provider, which the log then owns.
func Open(ctx context.Context, provider Provider) (*Log, error) {
	l := &Log{
		Provider: provider, requests: make(chan *request),
		closing: make(chan struct{}), closed: make(chan struct{}), grown: make(chan struct{}),
	}
	if shared, ok := provider.(Shared); ok {
		l.shared, l.refreshes = shared, make(chan chan error)
	}
	if err := l.load(ctx); err != nil {
		return nil, errors.Join(err, provider.Close())
	}
	stopWatching := l.watch()
	l.close = sync.OnceValue(func() error {
		stopWatching()
		close(l.closing)
		l.watching.Wait()
		<-l.closed
		return provider.Close()
	})
	go l.commitLoop()
	return l, nil
}

func (l *Log) load(ctx context.Context) error {
	id, err := l.StateOnce(ctx, StateID, []byte(rand.Text()))
	if err != nil {
		return err
	}
	l.id = string(id)
	if l.secret, err = l.StateOnce(ctx, StateSecret, []byte(rand.Text())); err != nil {
		return err
	}
	bounds, err := l.Provider.Bounds(ctx)
	if err != nil {
		return err
	}
	return l.startFrom(ctx, bounds)
}

// Close finishes the commit under way and closes the provider.
func (l *Log) Close() error { return l.close() }

// ID returns the log's random name, which a backup keeps.
func (l *Log) ID() string { return l.id }

// Derive returns bytes that depend on purpose and subject, and that no sender can predict.
func (l *Log) Derive(purpose, subject string) Digest {
	return sha256.Sum256(append(append(append(append(make([]byte, 0, 128), l.secret...), purpose...), 0), subject...))
}

// Head returns the position of the last committed record.
func (l *Log) Head() int64 {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.frontier.Size
}

// Tree returns the size and root hash of the committed log.
func (l *Log) Tree() tlog.Tree {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.frontier.Tree()
}

// Bounds implements [Reader]. They cover all that any node has acknowledged. With an error come
// the bounds that this node knows.
func (l *Log) Bounds(ctx context.Context) (_ Bounds, err error) {
	if l.shared != nil {
		err = l.refresh(ctx)
	}
	return l.Known(), err
}

// Known returns the bounds as this node last saw them, without asking the store.
func (l *Log) Known() Bounds {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return Bounds{l.pruned, l.frontier.Size}
}

// Read implements [Reader].
func (l *Log) Read(ctx context.Context, r Range) ([]Record, error) {
	l.mu.RLock()
	r = Range{max(r.After, l.pruned), min(r.Through, l.frontier.Size)}
	records, ok := l.recent.read(r)
	l.mu.RUnlock()
	if ok {
		return records, nil
	}
	return l.Provider.Read(ctx, r)
}

// Grown returns a channel that is closed once the log has a record after the position.
func (l *Log) Grown(after int64) <-chan struct{} {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if l.frontier.Size > after {
		return alreadyGrown
	}
	return l.grown
}

var alreadyGrown = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// publish makes committed records visible to readers.
func (l *Log) publish(records []Record, frontier Frontier) {
	l.received = records[len(records)-1].Received
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frontier = frontier
	l.recent.add(records)
	close(l.grown)
	l.grown = make(chan struct{})
}
