package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
)

type dialect struct {
	conn
	readers, writer *sql.DB
}

func (d *dialect) Transaction(ctx context.Context, work func(sqlstore.Tx) error) error {
	tx, err := d.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := work(conn{tx}); err != nil {
		_ = tx.Rollback() // SQLite may have done so already
		return err
	}
	return tx.Commit()
}

func (*dialect) In(column, parameter string, list []int64) (string, any) {
	text, _ := json.Marshal(list) // plain numbers
	return column + " IN (SELECT value FROM json_each(" + parameter + "))", string(text)
}

func (*dialect) MakeRoom(context.Context, sqlstore.Tx, audit.Bounds, audit.Range) error { return nil }

func (*dialect) Discard(context.Context, int64) {}

// Close closes the writer last, so that it folds the write-ahead log into the file.
func (d *dialect) Close() error { return errors.Join(d.readers.Close(), d.writer.Close()) }

// conn is a pool or a transaction.
type conn struct {
	db interface {
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		PrepareContext(context.Context, string) (*sql.Stmt, error)
	}
}

func (c conn) Query(ctx context.Context, into []any, each func(), query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Every query is short, and watching a context costs the driver more than a row does.
	rows, err := c.db.QueryContext(context.WithoutCancel(ctx), query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		if each != nil {
			each()
		}
	}
	return rows.Err()
}

func (c conn) Exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := c.db.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c conn) Insert(ctx context.Context, table string, columns []string, n int, row func(int, []any) []any) error {
	// Many rows to a statement spread the cost of running one.
	const many = 32
	done := 0
	for _, size := range []int{many, 1} {
		if n-done < size {
			continue
		}
		tuple := ",(" + strings.Repeat(",?", len(columns))[1:] + ")"
		statement, err := c.db.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES %s", table, strings.Join(columns, ","), strings.Repeat(tuple, size)[1:]))
		if err != nil {
			return err
		}
		for values := make([]any, 0, size*len(columns)); err == nil && n-done >= size; done += size {
			values = values[:0]
			for i := range size {
				values = row(done+i, values)
			}
			_, err = statement.ExecContext(ctx, values...)
		}
		if err = errors.Join(err, statement.Close()); err != nil {
			return err
		}
	}
	return nil
}
