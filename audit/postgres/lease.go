package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
)

var errLeaseLost = errors.New("this node has lost its lease")

// leases are advisory locks, all held by one session. A holder saves through that same session,
// so no save can follow the loss of the lock.
type leases struct {
	db      *dialect
	beating sync.WaitGroup

	mu      sync.Mutex
	current *holder
	closed  bool
}

// holder is one session's life.
type holder struct {
	session *pgx.Conn
	alive   context.Context
	end     context.CancelFunc
	// names are the locks it has. PostgreSQL would grant a session the same one twice.
	names map[string]bool
}

// Lease implements [audit.Shared].
func (s *Store) Lease(ctx context.Context, name string) (audit.Lease, error) {
	l := &s.leases
	l.mu.Lock()
	defer l.mu.Unlock()
	h, err := l.holder(ctx)
	if err != nil || h.names[name] {
		return nil, err
	}
	granted := false
	err = l.use(h, func(ctx context.Context, c conn) error {
		return c.Query(ctx, []any{&granted}, nil, "SELECT pg_try_advisory_lock($1)", l.db.lockKey("lease/"+name))
	})
	if err != nil || !granted {
		return nil, err
	}
	h.names[name] = true
	return &lease{l, h, name}, nil
}

func (l *leases) holder(ctx context.Context) (*holder, error) {
	if l.closed {
		return nil, audit.ErrClosed
	} else if l.current != nil && l.current.alive.Err() == nil {
		return l.current, nil
	}
	session, err := l.db.session(ctx)
	if err != nil {
		return nil, err
	}
	h := &holder{session: session, names: map[string]bool{}}
	h.alive, h.end = context.WithCancel(context.Background())
	l.current = h
	l.beating.Go(func() {
		for h.alive.Err() == nil {
			select {
			case <-h.alive.Done():
			case <-time.After(l.db.config.heartbeat()):
				_ = l.exec(h, "SELECT") // a failure ends the holder
			}
		}
	})
	return h, nil
}

// use runs statements on a holder's session, with mu held. After any failure the session is
// ended, since what it holds is then in doubt. No caller's context reaches it: one that was
// cancelled would cost the other leases too.
func (l *leases) use(h *holder, work func(context.Context, conn) error) error {
	if h.alive.Err() != nil {
		return errLeaseLost
	}
	ctx, cancel := context.WithTimeout(h.alive, l.db.config.NodeTimeout/2)
	defer cancel()
	err := work(ctx, conn{h.session})
	if err != nil {
		h.end()
		hangUp(h.session)
	}
	return err
}

func (l *leases) exec(h *holder, sql string, args ...any) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.use(h, func(ctx context.Context, c conn) error {
		_, err := c.Exec(ctx, sql, args...)
		return err
	})
}

func (l *leases) close() {
	l.mu.Lock()
	if l.closed = true; l.current != nil {
		l.current.end()
		hangUp(l.current.session)
	}
	l.mu.Unlock()
	l.beating.Wait()
}

type lease struct {
	*leases
	holder *holder
	name   string
}

func (l *lease) Held() context.Context { return l.holder.alive }

func (l *lease) SetState(_ context.Context, key string, value []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.use(l.holder, func(ctx context.Context, c conn) error { return sqlstore.SetState(ctx, c, key, value) })
}

func (l *lease) Release() {
	_ = l.exec(l.holder, "SELECT pg_advisory_unlock($1)", l.db.lockKey("lease/"+l.name)) // a failure ends the session, and so the lock
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holder.names, l.name)
}
