package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Config is storage.audit.config for this provider.
type Config struct {
	// URLRef names the credential that holds the database's URL.
	URLRef string `yaml:"url_ref"`
	Schema string `yaml:"schema"`
	// PoolSize bounds the connections for reads and state. A node has three more: to append, to
	// listen, and to hold its leases.
	PoolSize int32 `yaml:"pool_size"`
	// NodeTimeout is how long a node may be silent before it loses its turn and its leases.
	NodeTimeout time.Duration `yaml:"node_timeout"`
}

// DefaultConfig returns the values of the keys that are left out.
func DefaultConfig() Config {
	return Config{Schema: "swarmkit_audit", PoolSize: 10, NodeTimeout: 10 * time.Second}
}

var (
	schemaName = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	// In any other shape, a part of the password could be taken for a host or a database, and
	// be shown in an error.
	urlShape = regexp.MustCompile(`^postgres(ql)?://([^@/?]*@)?[^@]*$`)
)

func (c Config) validate() error {
	switch {
	case !schemaName.MatchString(c.Schema) || len(c.Schema) > 63:
		return fmt.Errorf("schema is %q: use up to 63 bytes of letters, digits, _ and -", c.Schema)
	case c.PoolSize < 1:
		return fmt.Errorf("pool_size is %d: use at least 1", c.PoolSize)
	case c.NodeTimeout < time.Second:
		return fmt.Errorf("node_timeout is %s: use at least 1s", c.NodeTimeout)
	}
	return nil
}

func (c Config) heartbeat() time.Duration { return min(c.NodeTimeout/5, time.Second) }

// pooling parses the URL. Its errors never repeat it.
func (c Config) pooling(url string, readOnly bool) (*pgxpool.Config, error) {
	if !urlShape.MatchString(url) {
		return nil, errors.New("the credential must be postgres://user:password@host:port/database, with any @ / ? or % in the password percent-encoded")
	}
	pooling, err := pgxpool.ParseConfig(url)
	if invalid, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		invalid.ConnString = ""
		return nil, fmt.Errorf("the URL cannot be used: %s", strings.TrimPrefix(invalid.Error(), "cannot parse ``: "))
	} else if err != nil {
		return nil, err
	}
	pooling.MaxConns, pooling.PingTimeout = c.PoolSize, c.NodeTimeout
	connection := pooling.ConnConfig
	connection.ConnectTimeout = cmp.Or(connection.ConnectTimeout, c.NodeTimeout)
	connection.RuntimeParams["application_name"] = cmp.Or(connection.RuntimeParams["application_name"], "swarmkit")
	// Whatever the server's defaults: an acknowledged commit is on disk, a statement sees all that
	// was committed before it, and a plan that was cached while a table was small still uses its key.
	settings := fmt.Sprintf(`SET search_path = %s; SET client_encoding = 'UTF8';
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
		SET default_transaction_isolation = 'read committed'; SET enable_seqscan = off; SET jit = off;
		SET lock_timeout = %[2]d; SET idle_in_transaction_session_timeout = %[2]d;`,
		pgx.Identifier{c.Schema}.Sanitize(), c.NodeTimeout.Milliseconds())
	if readOnly {
		settings += "SET default_transaction_read_only = on"
	}
	pooling.AfterConnect = func(ctx context.Context, session *pgx.Conn) error {
		_, err := conn{session}.Exec(ctx, settings)
		return err
	}
	return pooling, nil
}
