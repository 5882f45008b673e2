// Package sqlstore is the audit provider for row-store SQL databases. A [Dialect] supplies the
// connections, the schema and a bulk insert.
//
// The tables are head (one row: the bounds), records, envelopes, subtrees and state. A statement
// names its parameters $1, $2 ... in order of first use.
package sqlstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/swarmkit/swarmkit/audit"
)

// Version is the version of the schema that this package reads and writes.
const Version = 1

// Conn runs statements.
type Conn interface {
	// Query scans each row into the values that into points at, and calls each, if it is not nil.
	Query(ctx context.Context, into []any, each func(), sql string, args ...any) error
	Exec(ctx context.Context, sql string, args ...any) (rows int64, err error)
}

// Tx is a connection in a transaction.
type Tx interface {
	Conn
	// Insert adds n rows. row appends the values of one.
	Insert(ctx context.Context, table string, columns []string, n int, row func(i int, values []any) []any) error
}

// Dialect is what differs between databases.
type Dialect interface {
	// Conn reads outside any transaction.
	Conn
	// Transaction returns nil only once the work is durable.
	Transaction(ctx context.Context, work func(Tx) error) error
	// In returns the condition that a column is in a parameter's list, and that parameter's value.
	In(column, parameter string, list []int64) (condition string, value any)
	// MakeRoom is called before a range is appended to a store with these bounds.
	MakeRoom(ctx context.Context, tx Tx, bounds audit.Bounds, r audit.Range) error
	// Discard may drop pruned rows faster than deleting them would.
	Discard(ctx context.Context, through int64)
	Close() error
}

// Store is an [audit.Provider].
type Store struct{ db Dialect }

// New returns the store in a database that has the schema.
func New(db Dialect) *Store { return &Store{db} }

// Close implements [audit.Provider].
func (s *Store) Close() error { return s.db.Close() }

// CheckVersion refuses a schema that this build does not know.
func CheckVersion(ctx context.Context, db Conn) error {
	var version int64
	err := db.Query(ctx, []any{&version}, nil, "SELECT schema_version FROM head")
	switch {
	case err != nil || version == Version:
		return err
	case version == 0:
		return fmt.Errorf("%w: the table head has no row", audit.ErrDamaged)
	}
	return fmt.Errorf("the schema has version %d, and this swarmkit knows %d: upgrade swarmkit", version, Version)
}

// A text column cannot hold NUL. Payloads and envelopes are JSON, which escapes it; names and
// state keys are escaped here.
var (
	escaper   = strings.NewReplacer(`\`, `\\`, "\x00", `\0`)
	unescaper = strings.NewReplacer(`\\`, `\`, `\0`, "\x00")
)

func unescape(text string) string {
	if !strings.Contains(text, `\`) {
		return text
	}
	return unescaper.Replace(text)
}
