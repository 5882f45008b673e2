package query

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/scope"
)

// scattered returns more than a spool holds in memory, with many ties. Each record is up to
// disorder places from its own.
func scattered(runs, disorder int) (records []audit.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 4000 {
		records = append(records, audit.Record{
			Position: int64(i + 1), Name: "step", Time: int64(i+random.IntN(disorder)) / 5, Seq: random.Int64N(4),
			Payload:  fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", random.IntN(heldBytes/1500))),
			Envelope: &audit.Envelope{Kind: audit.KindEvent, RunID: fmt.Sprint("run-", random.IntN(runs))},
		})
	}
	return records
}

func TestEventsAreSentInTimeOrderHoweverTheyArrived(t *testing.T) {
	for _, c := range []struct {
		name                        string
		runs, disorder, skip, limit int
		noRoom                      bool
	}{
		{name: "nearly in order", runs: 1, disorder: 1},
		{name: "far out of order", runs: 1, disorder: 1 << 20},
		{name: "several runs", runs: 3, disorder: 50},
		{name: "resumed", runs: 3, disorder: 50, skip: 3333},
		{name: "resumed past the end", runs: 1, disorder: 50, skip: 5000},
		{name: "the first few", runs: 3, disorder: 4000, skip: 7, limit: 57},
		{name: "no temporary folder", runs: 1, disorder: 50, noRoom: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			temporary := t.TempDir()
			if t.Setenv("TMPDIR", temporary); c.noRoom {
				t.Setenv("TMPDIR", filepath.Join(temporary, "missing"))
			}
			records := scattered(c.runs, c.disorder)
			var got bytes.Buffer
			out := &sender{lines: &got, left: c.limit}
			events := newSorter(c.skip, out)
			defer events.text.close()
			for i := range records {
				events.add(&records[i])
			}
			require.Equal(t, c.limit == 0 && !c.noRoom, events.text.written > 0, "whether a file was used")
			left, err := os.ReadDir(temporary)
			require.NoError(t, err)
			require.Empty(t, left, "a process that is killed leaves nothing")

			want, most := slices.Clone(records), math.MaxInt
			if err := events.send(); c.limit > 0 {
				require.ErrorIs(t, err, errLimit)
				most = c.limit
			} else {
				require.NoError(t, err)
			}
			require.NoError(t, out.flush())
			scope.SortAcrossRuns(want, func(r *audit.Record) *audit.Record { return r })
			want = want[min(c.skip, len(want)):]
			var text []byte
			for i := range min(most, len(want)) {
				text = append(want[i].AppendJSON(text), '\n')
			}
			require.True(t, bytes.Equal(text, got.Bytes()))
		})
	}
}
