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
		Provider: provider, seen: newSeen(), requests: make(chan *request),
		closing: make(chan struct{}), closed: make(chan struct{}), grown: make(chan struct{}),
	}
	if err := l.load(ctx); err != nil {
		return nil, errors.Join(err, provider.Close())
	}
	l.close = sync.OnceValue(func() error {
		close(l.closing)
		<-l.closed
		return provider.Close()
	})
	go l.commitLoop()
	return l, nil
}

func (l *Log) load(ctx context.Context) error {
	id, err := l.stateOnce(ctx, StateID)
	if err != nil {
		return err
	}
	l.id = string(id)
	if l.secret, err = l.stateOnce(ctx, StateSecret); err != nil {
		return err
	}
	bounds, err := l.Provider.Bounds(ctx)
	if err != nil {
		return err
	}
	l.pruned = bounds.Pruned
	if l.frontier, err = LoadFrontier(ctx, l.Provider, bounds.Pruned, bounds.Head); err != nil {
		return err
	}
	last, err := l.Provider.Read(ctx, Range{bounds.Head - 1, bounds.Head})
	if err != nil {
		return err
	}
	if len(last) > 0 {
		l.received = last[0].Received
	}
	return l.RunKeys(ctx, func(key RunKey) { l.seen.stored.Add(int64(key)) })
}

// stateOnce returns a state value that is random and set on first use.
func (l *Log) stateOnce(ctx context.Context, key string) ([]byte, error) {
	value, err := StateValue(ctx, l.Provider, key)
	if err == nil && value == nil {
		value = []byte(rand.Text())
		err = l.SetState(ctx, key, value)
	}
	return value, err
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

// Bounds implements [Reader].
func (l *Log) Bounds(context.Context) (Bounds, error) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return Bounds{l.pruned, l.frontier.Size}, nil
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
