package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
)

const (
	// PartitionSize is how many positions one partition covers: about 2 GB of events.
	PartitionSize = 1 << 22
	// statementLimit ends the wait for a server that has stopped answering.
	statementLimit = time.Minute
)

var partitioned = []string{"records", "envelopes"}

type dialect struct {
	conn
	pool   *pgxpool.Pool
	config Config
}

func (d *dialect) Transaction(ctx context.Context, work func(sqlstore.Tx) error) error {
	return transaction(ctx, d.pool, work)
}

func transaction(ctx context.Context, pool *pgxpool.Pool, work func(sqlstore.Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*statementLimit)
	defer cancel()
	return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error { return work(conn{tx}) })
}

func (*dialect) In(column, parameter string, list []int64) (string, any) {
	return column + " = ANY(" + parameter + "::bigint[])", list
}

// MakeRoom has the commit that first reaches a partition create it. Attaching a table, unlike
// creating it as a partition, waits for no reader, not even pg_dump.
func (*dialect) MakeRoom(ctx context.Context, tx sqlstore.Tx, bounds audit.Bounds, r audit.Range) error {
	next := r.After/PartitionSize + 1
	if bounds.Head == 0 {
		next = (r.After + 1) / PartitionSize
	}
	for ; next <= r.Through/PartitionSize; next++ {
		for _, table := range partitioned {
			_, err := tx.Exec(ctx, fmt.Sprintf(`CREATE TABLE %[1]s_%[2]d (LIKE %[1]s);
				CREATE TRIGGER no_truncate BEFORE TRUNCATE ON %[1]s_%[2]d EXECUTE FUNCTION refuse();
				ALTER TABLE %[1]s ATTACH PARTITION %[1]s_%[2]d FOR VALUES FROM (%[3]d) TO (%[4]d)`,
				table, next, next*PartitionSize, (next+1)*PartitionSize))
			if err != nil {
				return fmt.Errorf("create a partition: %w", err)
			}
		}
	}
	return nil
}

// Discard drops the partitions that are wholly pruned. Appends queue behind a drop that waits, so
// it soon gives up, and leaves the rows to be deleted and the partition to the next prune.
func (d *dialect) Discard(ctx context.Context, through int64) {
	var name string
	var names []string
	_ = d.Query(ctx, []any{&name}, func() { names = append(names, name) }, `SELECT inhrelid::regclass::text FROM pg_inherits
		WHERE inhparent = ANY($1::text[]::regclass[]) AND substring(inhrelid::regclass::text FROM '_(\d+)$')::bigint < $2`,
		partitioned, (through+1)/PartitionSize)
	for _, name := range names {
		_, _ = d.Exec(ctx, "SET LOCAL lock_timeout = '500ms'; DROP TABLE "+name)
	}
}

func (d *dialect) Close() error {
	d.pool.Close()
	return nil
}

// lockKey returns the key of an advisory lock. Such keys are common to all schemas of a database.
func (d *dialect) lockKey(name string) int64 {
	return int64(audit.KeyOf("swarmkit/" + d.config.Schema + "/" + name))
}

// session returns a connection outside the pool, which the server ends if it goes silent.
func (d *dialect) session(ctx context.Context) (*pgx.Conn, error) {
	pooling := d.pool.Config()
	session, err := pgx.ConnectConfig(ctx, pooling.ConnConfig)
	if err != nil {
		return nil, err
	}
	if err = pooling.AfterConnect(ctx, session); err == nil {
		_, err = conn{session}.Exec(ctx, fmt.Sprint("SET idle_session_timeout = ", d.config.NodeTimeout.Milliseconds()))
	}
	if err != nil {
		hangUp(session)
		return nil, err
	}
	return session, nil
}

func hangUp(session *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = session.Close(ctx) // the socket is closed either way
}

// conn is a pool, a session or a transaction.
type conn struct {
	db interface {
		Query(context.Context, string, ...any) (pgx.Rows, error)
		Exec(context.Context, string, ...any) (pgconn.CommandTag, error)
		CopyFrom(context.Context, pgx.Identifier, []string, pgx.CopyFromSource) (int64, error)
	}
}

func (c conn) Query(ctx context.Context, into []any, each func(), sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	rows, err := c.db.Query(ctx, sql, args...)
	if err != nil {
		return err
	}
	_, err = pgx.ForEachRow(rows, into, func() error {
		if each != nil {
			each()
		}
		return nil
	})
	return err
}

func (c conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	tag, err := c.db.Exec(ctx, sql, args...)
	return tag.RowsAffected(), err
}

func (c conn) Insert(ctx context.Context, table string, columns []string, n int, row func(int, []any) []any) error {
	ctx, cancel := context.WithTimeout(ctx, statementLimit)
	defer cancel()
	values := make([]any, 0, len(columns))
	_, err := c.db.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromSlice(n, func(i int) ([]any, error) { return row(i, values), nil }))
	return err
}
