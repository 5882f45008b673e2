package cost_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/cost"
	"github.com/swarmkit/swarmkit/internal/duck"
	"github.com/swarmkit/swarmkit/internal/index"
)

const day = int64(24 * time.Hour)

func store(t testing.TB, calls []index.Call) *duck.DB {
	db, err := duck.Open(filepath.Join(t.TempDir(), index.FileName), duck.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	require.NoError(t, db.Exec(t.Context(), index.Calls.Definition()+index.Runs.Definition()))
	for _, run := range []string{"a", "child"} {
		require.NoError(t, db.Exec(t.Context(), "INSERT INTO run_rows (run_id, run_key) VALUES (?, ?)", run, int64(audit.KeyOf(run))))
	}
	require.NoError(t, db.Transaction(t.Context(), func(c *duck.Conn) error { return index.Calls.Append(c, calls) }))
	return db
}

// call takes zero for unknown tokens or an unknown cost.
func call(root, run, model string, at, tokens int64, usd float64) index.Call {
	return index.Call{
		Key: audit.KeyOf(run), AgentID: "agent of " + run, StartedAt: at, RootRunID: root,
		Started: true, Model: model, WithoutUsage: tokens == 0,
		TokensIn: sql.Null[int64]{V: tokens, Valid: tokens > 0}, Cost: sql.Null[float64]{V: usd, Valid: usd > 0},
	}
}

func TestSummarise(t *testing.T) {
	db := store(t, []index.Call{
		call("a", "a", "big", day, 10, 0.1), call("a", "child", "big", 2*day, 20, 0.2),
		call("b", "b", "local", 3*day-1, 40, 0), call("b", "b", "big", 0, 0, 0),
	})
	for want, s := range map[string]cost.Selection{
		"big 3 30 0.3, local 1 40 <nil>, ":                       {By: "model"},
		"a 2 30 0.3, b 2 40 <nil>, ":                             {By: "run"},
		"child 1 20 0.2, a 1 10 0.1, ":                           {By: "run", Runs: []audit.RunKey{audit.KeyOf("a"), audit.KeyOf("child")}},
		"1970-01-02 1 10 0.1, 1970-01-03 2 60 0.2,  1 0 <nil>, ": {By: "day"},
		"agent of child 1 20 0.2, ":                              {By: "agent", Since: time.Unix(0, 2*day), Until: time.Unix(0, 3*day-1)},
		" 4 70 0.3, ":                                            {By: "skill", Until: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)},
		"":                                                       {By: "service", Since: time.Unix(0, 9*day)},
	} {
		report, err := cost.Summarise(t.Context(), db, s)
		require.NoError(t, err)
		require.Zero(t, report.Unlisted)
		var got string
		for _, g := range report.Groups {
			var usd any
			if g.USD != nil {
				usd = *g.USD
			}
			got += fmt.Sprintf("%s %d %d %v, ", g.Key, g.Calls, g.TokensIn, usd)
		}
		require.Equal(t, want, got)
	}

	report, err := cost.Summarise(t.Context(), db, cost.Selection{By: "agent", Limit: 1})
	require.NoError(t, err)
	require.Len(t, report.Groups, 1)
	require.EqualValues(t, 2, report.Unlisted)
	require.Equal(t, cost.Sum{Calls: 4, TokensIn: 70, WithoutUsage: 1, Unpriced: 1, USD: new(0.3)}, report.Total)
	require.Equal(t, []cost.Gap{{Model: "big", WithoutUsage: 1}, {Model: "local", Unpriced: 1}}, report.Gaps)

	whole, err := cost.Summarise(t.Context(), db, cost.Selection{By: "agent"})
	require.NoError(t, err)
	require.Equal(t, report.Total, whole.Total)

	_, err = cost.Summarise(t.Context(), db, cost.Selection{By: "colour"})
	require.ErrorContains(t, err, `"colour"`)
}

// BenchmarkSummarise sums a million calls, about what ten million events hold.
func BenchmarkSummarise(b *testing.B) {
	calls := make([]index.Call, 1_000_000)
	for i := range calls {
		run := fmt.Sprintf("%036d", i/10)
		calls[i] = call(run, run, fmt.Sprint("model-", i%7), int64(i)*int64(time.Second), int64(i%5000), float64(i%7)/1000)
		calls[i].AgentID = fmt.Sprint("agent-", i%20)
	}
	db := store(b, calls)
	require.NoError(b, db.Exec(b.Context(), "CHECKPOINT"))
	for _, by := range []string{"model", "day", "run"} {
		b.Run(by, func(b *testing.B) {
			for b.Loop() {
				_, err := cost.Summarise(b.Context(), db, cost.Selection{By: by, Limit: 30})
				require.NoError(b, err)
			}
		})
	}
}
