package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/pgtest"
)

var pluginBuild = sync.OnceValues(func() (string, error) { return goBuild("swarmkit-plugin", "../../examples/plugin") })

// onPostgres returns a new workspace for a cluster's log. config adds keys to the provider's.
func onPostgres(t *testing.T, url, config string) *workspace {
	w := newWorkspace(t, "credentials: {db: {env: SWARMKIT_DATABASE_URL}}\nstorage: {audit: {provider: postgres, config: {url_ref: db, "+config+"}}}\n")
	w.env = []string{"SWARMKIT_DATABASE_URL=" + url}
	return w
}

// onProvider returns a workspace with an empty store.
func onProvider(t *testing.T, provider string) *workspace {
	switch provider {
	case "postgres":
		return onPostgres(t, pgtest.Start(t).URL(), "")
	case "plugin":
		w := newWorkspace(t, "storage: {audit: {provider: plugin, provider_id: folder, config: {path: evidence}}}")
		var err error
		w.binary, err = pluginBuild()
		require.NoError(t, err)
		return w
	}
	return newWorkspace(t, "storage: {audit: {provider: "+provider+"}}")
}

func eachProvider(t *testing.T, check func(*testing.T, *workspace), providers ...string) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			w := onProvider(t, provider)
			if provider == "mock" {
				w.serve() // it keeps nothing without one
			}
			check(t, w)
		})
	}
}

// The tests of each corpus run it on DuckDB.
func TestProtocoreCorpusOnOtherProviders(t *testing.T) {
	t.Parallel()
	recordings := protocore(t)
	eachProvider(t, func(t *testing.T, w *workspace) {
		w.ingest(recordings)
		requireTrueAnswers(t, w, recordings)
	}, "sqlite", "mock", "postgres")
}

func TestGenAICorpusOnOtherProviders(t *testing.T) {
	t.Parallel()
	recordings := genai(t)
	eachProvider(t, func(t *testing.T, w *workspace) {
		w.ingest(recordings)
		requireGenAIAnswers(t, w, recordings)
	}, "sqlite", "mock", "postgres")
}

// answers returns what the commands say about the runs alpha and beta.
func (w *workspace) answers() (all []string) {
	for _, command := range []string{"status --all", "events", "logs alpha", "why beta", "trace alpha", "cost", "diff alpha beta"} {
		all = append(all, w.run(strings.Fields(command)...))
	}
	return append(all, w.run("sql", "SELECT run_id, count(*) AS n, max(position) AS last FROM events GROUP BY 1 ORDER BY 1"))
}

func TestALogMovesWholeThroughEveryProvider(t *testing.T) {
	t.Parallel()
	from := newWorkspace(t, "")
	beta := newScript("beta")
	events := from.write("events.jsonl", newScript("alpha").whole(80)+beta.begin()+beta.turn(1)+beta.end("failed"))
	from.run("ingest", events)
	signed := from.write("first.checkpoint", from.run("checkpoint"))
	for i, provider := range []string{"sqlite", "postgres", "plugin", "duckdb"} {
		backup, want := filepath.Join(from.dir, "backup"), from.answers()
		from.run("backup", backup)
		installed := provider != "postgres"
		if !installed {
			t.Run(provider, func(t *testing.T) { installed = pgtest.Require(t) != "" })
		}
		if installed {
			to := onProvider(t, provider)
			require.Contains(t, to.fails("status"), "no audit log")
			to.run("restore", backup)
			require.Equal(t, want, to.answers())
			require.Zero(t, to.json("ingest", events)[0].Get("stored").Int(), "the events are known as copies")
			to.run("ingest", to.write("more.jsonl", newScript(fmt.Sprint("more", i)).whole(1)))
			to.run("verify", "--checkpoint", signed)
			require.Contains(t, to.fails("restore", backup), "empty")
			from = to
		}
		require.NoError(t, os.Remove(backup))
	}
}

func TestAPluginsStoreIsTheLog(t *testing.T) {
	t.Parallel()
	w := onProvider(t, "plugin")
	s := w.serve()
	s.post(newScript("alpha").whole(100))
	s.post(newScript("beta").whole(100))
	want := w.answers()
	s.stop()
	require.NoError(t, os.RemoveAll(filepath.Join(w.dir, ".swarmkit")))
	require.Equal(t, want, w.answers(), "all else is rebuilt from it")
	w.run("verify")

	files, err := filepath.Glob(filepath.Join(w.dir, "evidence", "*.jsonl"))
	require.NoError(t, err)
	text, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, os.Remove(files[0]))
	require.NoError(t, os.WriteFile(files[0], []byte(strings.Replace(string(text), "gpt-4o-mini", "gpt-4o-maxi", 1)), 0o600))
	changed := w.try("", "verify")
	require.NotZero(t, changed.status)
	require.Contains(t, changed.stdout+changed.stderr, "position 3 ")

	w.write("workspace.yaml", "storage: {audit: {provider: plugin, provider_id: s3}}")
	require.Contains(t, w.fails("status"), `provider_id is "s3": use one of folder`)
	w.write("workspace.yaml", "storage: {audit: {provider: plugin, provider_id: folder, config: {path: evidence, retention_days: 30}}}")
	require.Contains(t, w.fails("status"), "no way to remove events")
}

func TestStorageMistakesAreNamed(t *testing.T) {
	t.Parallel()
	nobody := freeAddress(t)
	for audit, says := range map[string]string{
		"provider: plugin, provider_id: folder":                                "has no plugins",
		"provider: sqlite, provider_id: folder":                                "provider_id chooses a plugin",
		"provider: sqlite, config: {pth: x}":                                   "pth",
		"provider: sqlite, config: {path: workspace.yaml}":                     "not a database",
		"provider: postgres":                                                   "url_ref is missing",
		"provider: postgres, config: {url: 'postgres://u:hunter2@db'}":         "url",
		"provider: postgres, config: {url_ref: 'postgres://u:hunter2@db'}":     "names no entry of credentials",
		"provider: postgres, config: {url_ref: db, pool_size: 0}":              "pool_size is 0",
		"provider: postgres, config: {url_ref: db, schema: 'a; DROP TABLE b'}": "schema is",
		"provider: postgres, config: {url_ref: db}":                            "PostgreSQL at " + nobody,
		"provider: agt": "endpoint must be",
		"provider: agt, config: {endpoint: 'http://u:hunter2@" + nobody + "'}": "use token_ref",
	} {
		w := newWorkspace(t, "credentials: {db: {env: DB}}\nstorage: {audit: {"+audit+"}}")
		w.env = []string{"DB=postgres://u:hunter2@" + nobody + "/db"}
		said := w.fails("ingest", w.write("events.jsonl", newScript("a").whole(1)))
		require.Contains(t, said, says)
		require.NotContains(t, said, "hunter2")
	}
}

func TestRetentionOnSQLProviders(t *testing.T) {
	t.Parallel()
	aged := agedWorkspace(t)
	backup := aged.write("aged.backup", aged.run("backup", "-"))
	eachProvider(t, func(t *testing.T, w *workspace) {
		w.run("restore", backup)
		readers := []*workspace{w}
		if len(w.env) > 0 {
			laptop := onPostgres(t, strings.TrimPrefix(w.env[0], "SWARMKIT_DATABASE_URL="), "retention_days: 1")
			require.Len(t, laptop.runs(), 4)
			require.Empty(t, laptop.run("events", "--filter", "origin=system"), "a command neither prunes a shared log nor changes its settings")
			readers = append(readers, laptop)
		}
		w.serve()
		eventually(t, "the cut", func() bool { return w.intact().Get("pruned_through").Int() == 409 })
		for _, reader := range readers {
			require.NotContains(t, reader.runs(), "old")
			reader.intact()
		}
		moved := onProvider(t, "sqlite")
		moved.run("restore", w.write("pruned.backup", w.run("backup", "-")))
		require.Equal(t, w.run("events"), moved.run("events"))
		moved.intact()
	}, "sqlite", "postgres")
}
