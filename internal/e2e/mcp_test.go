package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

func TestMCPAnswersTheOfficialClient(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: w.command("mcp")}, nil)
	require.NoError(t, err)
	try := func(tool string, arguments fields) (text string, failed bool) {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
		require.NoError(t, err)
		text = result.Content[0].(*mcp.TextContent).Text
		require.Less(t, len(text), 49<<10)
		return text, result.IsError
	}
	call := func(tool string, arguments fields) []gjson.Result {
		text, failed := try(tool, arguments)
		require.False(t, failed, text)
		return jsonLines(t, text)
	}
	refused := func(tool string, arguments fields) string {
		text, failed := try(tool, arguments)
		require.True(t, failed, text)
		return text
	}

	listed, err := session.ListTools(t.Context(), nil)
	require.NoError(t, err)
	var names []string
	for _, tool := range listed.Tools {
		require.True(t, tool.Annotations.ReadOnlyHint)
		names = append(names, tool.Name)
	}
	require.ElementsMatch(t, []string{"status", "why", "trace", "diff", "cost", "events", "sql"}, names)
	require.Contains(t, refused("status", nil), w.dir, "no store is an error")

	bad := newScript("bad")
	w.run("ingest", w.write("events.jsonl", newScript("good").whole(300)+bad.begin()+bad.turn(1)+
		bad.event("session.end", "session:bad", fields{"status": "failed", "error_message": "out of stock " + strings.Repeat("long ", 40_000)})))

	// This call has to rebuild the derived tables, as the owner, and must not stay that.
	require.NoError(t, os.Remove(filepath.Join(w.dir, ".swarmkit", "index.duckdb")))
	require.ElementsMatch(t, []string{"good", "bad"}, column(call("status", nil), "run_id"))
	lock := flock.New(filepath.Join(w.dir, ".swarmkit", "owner.lock"))
	free, err := lock.TryLock()
	require.True(t, free, "%v", err)
	require.NoError(t, lock.Close())

	require.Contains(t, call("why", fields{"run": "bad"})[0].Get("cause").Str, "out of stock")
	require.Less(t, len(call("trace", fields{"run": "good"})), 100)
	require.EqualValues(t, -299*110, call("diff", fields{"a": "good", "b": "bad"})[0].Get("delta_tokens").Int())
	require.EqualValues(t, 30100, call("cost", nil)[0].Get("tokens_in").Int())
	require.Equal(t, []string{"n", "301"}, column(call("sql", fields{"query": "SELECT count(*) n FROM model_calls"}), "0"))
	require.EqualValues(t, 7, call("events", fields{"after_position": 6, "limit": 1})[0].Get("position").Int())
	page := call("events", fields{"run": "good", "limit": 500})
	last := len(page) - 1
	require.Equal(t, "cut", page[last].Get("kind").Str)
	require.Contains(t, page[last].Get("note").Str, "skip "+page[last-1].Get("position").Raw)
	require.EqualValues(t, last+1, call("events", fields{"run": "good", "skip": last})[0].Get("position").Int())

	require.Contains(t, refused("sql", fields{"query": "DELETE FROM events"}), "single SELECT")
	require.Contains(t, refused("why", fields{"run": "nothing"}), "no run matches")
	require.Contains(t, refused("why", nil), "run")
	require.Contains(t, refused("status", fields{"limit": -1}), "limit")

	w.serve().post(newScript("live").whole(1))
	require.Len(t, call("status", nil), 3)
	require.NoError(t, session.Close())
}
