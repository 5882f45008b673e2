// Package postgres keeps the audit log in PostgreSQL 14 or later, where several nodes can write
// it at once. Importing it registers the provider "postgres".
package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
)

//go:embed schema.sql
var schema string

func init() {
	audit.Register("postgres", func(ctx context.Context, settings audit.Settings) (audit.Provider, error) {
		config := DefaultConfig()
		if err := settings.DecodeConfig(&config); err != nil {
			return nil, err
		}
		if config.URLRef == "" {
			return nil, errors.New("storage.audit.config.url_ref is missing: name the entry of credentials that holds the database's URL")
		}
		url, err := settings.Workspace.Secret(config.URLRef)
		if err != nil {
			return nil, fmt.Errorf("storage.audit.config.url_ref: %w", err)
		}
		return Open(ctx, url, config, settings.ReadOnly)
	})
}

// Store is an [audit.Shared] provider.
type Store struct {
	*sqlstore.Store
	db *dialect
	// turns has the one connection that appends, so that readers cannot starve it.
	turns  *pgxpool.Pool
	leases leases
}

var _ audit.Shared = (*Store)(nil)

// Open connects to the database at url, and creates the schema unless readOnly is set.
func Open(ctx context.Context, url string, config Config, readOnly bool) (*Store, error) {
	if err := config.validate(); err != nil {
		return nil, fmt.Errorf("storage.audit.config.%w", err)
	}
	pooling, err := config.pooling(url, readOnly)
	if err != nil {
		return nil, fmt.Errorf("storage.audit.config.url_ref: %w", err)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling)
	if err != nil {
		return nil, err
	}
	s := &Store{db: &dialect{conn: conn{pool}, pool: pool, config: config}}
	s.Store, s.leases.db = sqlstore.New(s.db), s.db
	pooling = pooling.Copy()
	pooling.MaxConns = 1
	if s.turns, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), pooling); err != nil {
		return nil, errors.Join(err, s.db.Close())
	}
	if err := s.prepare(ctx, readOnly); err != nil {
		at := pooling.ConnConfig
		return nil, errors.Join(fmt.Errorf("PostgreSQL at %s:%d, database %s, schema %s: %w", at.Host, at.Port, at.Database, config.Schema, err), s.Close())
	}
	return s, nil
}

// prepare needs no right to create or write anything if the schema is there.
func (s *Store) prepare(ctx context.Context, readOnly bool) error {
	name := s.db.config.Schema
	var version, encoding string
	var hasSchema, hasTables bool
	inspect := func(conn sqlstore.Conn) error {
		return conn.Query(ctx, []any{&version, &encoding, &hasSchema, &hasTables}, nil, `SELECT
			current_setting('server_version_num'), current_setting('server_encoding'),
			EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'head')`, name)
	}
	err := inspect(s.db)
	switch number, _ := strconv.Atoi(version); {
	case err != nil:
		return err
	case number < 140000:
		return fmt.Errorf("the server is version %d: swarmkit needs 14 or later", number/10000)
	case encoding != "UTF8" && encoding != "SQL_ASCII":
		return fmt.Errorf("the database's encoding is %s, which cannot hold all text: create it with ENCODING 'UTF8'", encoding)
	case hasTables:
		return sqlstore.CheckVersion(ctx, s.db)
	case readOnly:
		return audit.ErrNoStore
	}
	// Nodes that start together take turns, and the first creates the schema.
	return s.db.Transaction(ctx, func(tx sqlstore.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock($1)", s.db.lockKey("schema")); err != nil {
			return err
		}
		if err := inspect(tx); err != nil || hasTables {
			return err
		}
		statements := schema
		if !hasSchema {
			statements = "CREATE SCHEMA " + pgx.Identifier{name}.Sanitize() + ";" + schema
		}
		_, err := tx.Exec(ctx, statements)
		return err
	})
}

// AppendInTurn implements [audit.Shared].
func (s *Store) AppendInTurn(ctx context.Context, next func(audit.Bounds) (audit.Commit, error)) error {
	for retried := false; ; retried = true {
		hadTurn := false
		err := transaction(ctx, s.turns, func(tx sqlstore.Tx) error {
			bounds, err := sqlstore.ReadBounds(ctx, tx, "FOR UPDATE")
			if err != nil {
				return err
			}
			hadTurn = true
			c, err := next(bounds)
			if err != nil {
				return err
			}
			return s.AppendIn(ctx, tx, bounds, c)
		})
		if err == nil || hadTurn || retried || ctx.Err() != nil {
			return err
		}
		s.evictFrozen(ctx)
	}
}

// evictFrozen ends the session of a node that has its turn and has stopped talking, which rolls its
// commit back. The server's own timeouts do not reach a session that stalls in the middle of COPY.
func (s *Store) evictFrozen(ctx context.Context) {
	// If this fails, so does the next attempt, and its error is the one to report.
	_, _ = s.db.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE backend_xid = (SELECT xmax FROM head) AND application_name = current_setting('application_name')
		AND wait_event IN ('ClientRead', 'ClientWrite') AND state_change < now() - $1::interval`, s.db.config.NodeTimeout/2)
}

// Watch implements [audit.Shared]. A notification may be lost with a connection, so it also polls.
func (s *Store) Watch(ctx context.Context, changed func()) {
	for ctx.Err() == nil {
		s.listen(ctx, changed)
		changed()
		select {
		case <-ctx.Done():
		case <-time.After(s.db.config.heartbeat()):
		}
	}
}

// listen returns when its connection fails.
func (s *Store) listen(ctx context.Context, changed func()) {
	session, err := s.db.session(ctx)
	if err != nil {
		return
	}
	defer hangUp(session)
	for {
		// Repeating LISTEN is harmless, and shows each side that the other is alive.
		if _, err := (conn{session}).Exec(ctx, "LISTEN "+pgx.Identifier{s.db.config.Schema}.Sanitize()); err != nil {
			return
		}
		beat, cancel := context.WithTimeout(ctx, s.db.config.heartbeat())
		for err := error(nil); err == nil; _, err = session.WaitForNotification(beat) {
			changed()
		}
		cancel()
	}
}

// Close implements [audit.Provider].
func (s *Store) Close() error {
	s.leases.close()
	s.turns.Close()
	return s.db.Close()
}
