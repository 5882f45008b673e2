package postgres

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/audit/internal/sqlstore"
	"github.com/swarmkit/swarmkit/internal/pgtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var schemas atomic.Int32

// database is one schema of a cluster.
type database struct {
	*pgtest.Cluster
	config Config
}

func newDatabase(cluster *pgtest.Cluster) *database {
	d := &database{cluster, DefaultConfig()}
	d.config.Schema, d.config.PoolSize = fmt.Sprint("Audit-", schemas.Add(1)), 1
	return d
}

func (d *database) open() (audit.Provider, error) {
	return Open(context.Background(), d.URL(), d.config, false)
}

// sql runs statements in which @ stands for the schema.
func (d *database) sql(statements string, into ...any) error {
	return d.Exec(strings.ReplaceAll(statements, "@", `"`+d.config.Schema+`"`), into...)
}

func TestOnAServer(t *testing.T) {
	// These defaults would break a provider that relied on the usual ones.
	cluster := pgtest.Start(t, "synchronous_commit=off", "default_transaction_isolation=serializable", "wal_writer_delay=10s")
	newStore := func(*testing.T) audittest.Opener { return newDatabase(cluster).open }
	t.Run("contract", func(t *testing.T) { audittest.Run(t, newStore) })
	t.Run("shared contract", func(t *testing.T) { audittest.RunShared(t, newStore) })
	for name, check := range map[string]func(*testing.T, *database){
		"the database refuses changes":                   refusesChanges,
		"partitions are made and dropped":                partitions,
		"what was acknowledged outlasts a crash":         outlastsCrash,
		"a node frozen in its turn is evicted":           frozenInTurn,
		"a frozen node loses its lease and cannot save":  frozenHolder,
		"a log that was rolled back is not written over": rolledBack,
		"a read-only open creates nothing":               readOnly,
	} {
		t.Run(name, func(t *testing.T) { check(t, newDatabase(cluster)) })
	}
}

func refusesChanges(t *testing.T, d *database) {
	audittest.Add(t, audittest.OpenLog(t, d.open), audittest.Events("a", 0, 300))
	for _, table := range []string{"records", "records_0", "envelopes", "envelopes_0", "subtrees", "head"} {
		require.ErrorContains(t, d.sql("DELETE FROM @."+table), "append-only", table)
		require.ErrorContains(t, d.sql("TRUNCATE @."+table), "append-only", table)
	}
	for _, update := range []string{"records SET payload = '{}'", "records_0 SET seq = 1", "envelopes SET run_key = 1", "subtrees SET hash = ''", "head SET position = 1"} {
		require.ErrorContains(t, d.sql("UPDATE @."+update), "append-only", update)
	}
	var found int
	require.NoError(t, d.sql(`SELECT count(*) FROM @.events WHERE envelope ->> 'run_id' = 'a' AND (payload ->> 'n')::int < 7`, &found))
	require.Equal(t, 7, found)
}

func partitions(t *testing.T, d *database) {
	provider, err := d.open()
	require.NoError(t, err)
	defer provider.Close()
	// As after a restore, the log starts far on: ten positions before a partition's end.
	const start = 3*PartitionSize - 10
	for _, r := range []audit.Range{{After: start, Through: start + 5}, {After: start + 5, Through: start + 15}, {After: start + 15, Through: start + 20}} {
		records := audittest.Events("a", 0, int(r.Through-r.After))
		for i := range records {
			records[i].Position = r.After + int64(i) + 1
		}
		e := records[0].Envelope
		e.First, e.Last, e.Text = r.After+1, r.Through, `{"run_id":"a"}`
		require.NoError(t, provider.Append(t.Context(), audit.Commit{Records: records, Envelopes: []*audit.Envelope{e}}))
	}
	held := func() (tables string, rows int) {
		require.NoError(t, d.sql(`SELECT string_agg(relname, ' ' ORDER BY relname), (SELECT count(*) FROM @.records)
			FROM pg_class WHERE relnamespace = '@'::regnamespace AND relispartition AND relkind = 'r'`, &tables, &rows))
		records, err := provider.Read(t.Context(), audit.Range{Through: 1 << 40})
		require.NoError(t, err)
		require.Len(t, records, rows)
		return tables, rows
	}
	tables, rows := held()
	require.Equal(t, "envelopes_2 envelopes_3 records_2 records_3", tables)
	require.Equal(t, 20, rows)
	require.NoError(t, provider.Prune(t.Context(), start+15, nil))
	tables, rows = held()
	require.Equal(t, "envelopes_3 records_3", tables)
	require.Equal(t, 5, rows)
}

// addWhenUp sends again until the records are taken, as a sender would.
func addWhenUp(t *testing.T, log *audit.Log, run string, from, to int) (stored int) {
	require.Eventually(t, func() bool {
		var err error
		stored, err = log.Append(t.Context(), audittest.Events(run, from, to))
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	return stored
}

func outlastsCrash(t *testing.T, d *database) {
	log, idle := audittest.OpenLog(t, d.open), audittest.OpenLog(t, d.open)
	for i := range 3 {
		audittest.Add(t, log, audittest.Events("a", i, i+1))
	}
	d.Crash()
	_, err := log.Append(t.Context(), audittest.Events("a", 0, 5))
	require.Error(t, err)
	require.NotContains(t, err.Error(), pgtest.Password)
	d.Restart()
	require.Equal(t, 2, addWhenUp(t, log, "a", 0, 5))
	<-idle.Grown(4)
}

func frozenInTurn(t *testing.T, d *database) {
	frozen := audittest.OpenLog(t, d.open).Provider.(*Store)
	d.config.NodeTimeout = time.Second
	other := audittest.OpenLog(t, d.open)
	session, err := frozen.turns.Acquire(t.Context())
	require.NoError(t, err)
	defer session.Release()
	_, err = session.Exec(t.Context(), "BEGIN; SELECT FROM head FOR UPDATE")
	require.NoError(t, err)
	// It stops in the middle of COPY, where no timeout of the server's applies.
	rows, thaw := io.Pipe()
	copied := make(chan error)
	go func() {
		_, err := session.Conn().PgConn().CopyFrom(t.Context(), rows, "COPY subtrees FROM STDIN")
		copied <- err
	}()
	require.Equal(t, 3, addWhenUp(t, other, "a", 0, 3))
	require.NoError(t, thaw.Close())
	require.Error(t, <-copied)
}

func frozenHolder(t *testing.T, d *database) {
	other := audittest.OpenLog(t, d.open).Provider.(*Store)
	d.config.NodeTimeout = time.Second
	frozen := audittest.OpenLog(t, d.open).Provider.(*Store)
	lost, err := frozen.Lease(t.Context(), "job")
	require.NoError(t, err)
	frozen.leases.mu.Lock() // no more heartbeats
	var taken audit.Lease
	require.Eventually(t, func() bool {
		taken, _ = other.Lease(t.Context(), "job")
		return taken != nil
	}, time.Minute, 20*time.Millisecond)
	require.NoError(t, taken.SetState(t.Context(), "cursor", []byte("new")))
	frozen.leases.mu.Unlock()
	require.Error(t, lost.SetState(t.Context(), "cursor", []byte("old")))
	<-lost.Held().Done()
	cursor, err := audit.StateValue(t.Context(), other, "cursor")
	require.NoError(t, err)
	require.Equal(t, "new", string(cursor))
}

// rolledBack is a failover to a replica that lacked the last commit.
func rolledBack(t *testing.T, d *database) {
	ahead := audittest.OpenLog(t, d.open)
	audittest.Add(t, ahead, audittest.Events("a", 0, 2))
	audittest.Add(t, ahead, audittest.Events("a", 2, 4))
	require.NoError(t, d.sql(`SET session_replication_role = replica; DELETE FROM @.records WHERE position > 2;
		DELETE FROM @.envelopes WHERE first_position > 2; UPDATE @.head SET position = 2`))
	_, err := ahead.Append(t.Context(), audittest.Events("c", 0, 1))
	require.ErrorIs(t, err, audit.ErrDamaged)
	audittest.Add(t, audittest.OpenLog(t, d.open), audittest.Events("b", 0, 5))
	_, err = ahead.Append(t.Context(), audittest.Events("c", 0, 1))
	require.ErrorIs(t, err, audit.ErrDamaged)
}

func readOnly(t *testing.T, d *database) {
	_, err := Open(t.Context(), d.URL(), d.config, true)
	require.ErrorIs(t, err, audit.ErrNoStore)
	require.ErrorContains(t, err, d.config.Schema)
	require.ErrorContains(t, d.sql("SELECT '@'::regnamespace"), "does not exist")

	audittest.OpenLog(t, d.open)
	store, err := Open(t.Context(), d.URL(), d.config, true)
	require.NoError(t, err)
	defer store.Close()
	require.ErrorContains(t, store.SetState(t.Context(), "key", []byte("value")), "read-only")

	require.NoError(t, d.sql(fmt.Sprint("UPDATE @.head SET schema_version = ", sqlstore.Version+1)))
	_, err = d.open()
	require.ErrorContains(t, err, "upgrade swarmkit")
}

func TestNoErrorAboutAURLHoldsItsPassword(t *testing.T) {
	for url, says := range map[string]string{
		"postgres://u:sec@ret@localhost/db":                     "percent-encoded",
		"postgres://u:12/secret@localhost/db":                   "percent-encoded",
		"postgres://localhost?password=sec@ret":                 "percent-encoded",
		"host=localhost password=secret":                        "postgres://",
		"mysql://u:secret@localhost/db":                         "postgres://",
		"postgres://u:sec%zzret@localhost/db":                   "percent",
		"postgres://u:sec ret@localhost:port/db":                "URL cannot be used",
		"postgres://u:secret@localhost:port/db":                 "port",
		"postgres://localhost/db?password=secret&sslmode=maybe": "sslmode",
	} {
		_, err := DefaultConfig().pooling(url, false)
		require.ErrorContains(t, err, says, url)
		require.NotRegexp(t, `sec\b|ret\b`, err.Error())
	}
}
