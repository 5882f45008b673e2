package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/audit/audittest"
	"github.com/swarmkit/swarmkit/audit/duckdb"
	"github.com/swarmkit/swarmkit/audit/memory"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
	"github.com/swarmkit/swarmkit/internal/contract"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

func oddText(random *rand.Rand, length int) string {
	pieces := []string{"a", " ", `"`, `\`, "\n", "\x00", "\u009b", "é", "語", "🙂", "\u2028", "</", "{", "'"}
	var b strings.Builder
	for range length {
		b.WriteString(pieces[random.IntN(len(pieces))])
	}
	return b.String()
}

// oddEvents returns contract JSON, and the summary of each event.
func oddEvents(random *rand.Rand, n int) (lines string, summaries []string) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	for range n {
		length := random.IntN(20)
		if random.IntN(100) == 0 {
			length = 3000 + random.IntN(9000) // around the size of a stored part
		}
		summaries = append(summaries, oddText(random, length))
		_ = encoder.Encode(map[string]any{
			"name": "hitl_requested", "run_id": fmt.Sprint("run-é-", random.IntN(4)), "seq": random.Int64() - 1<<62, "ts": 1_700_000_000_000 + random.Int64N(1e9),
			"payload": map[string]any{
				"agent_id": "a" + oddText(random, random.IntN(2)), "summary": summaries[len(summaries)-1],
				"confidence": random.NormFloat64(), "subject": []any{nil, true, random.Int32(), map[string]any{}},
			},
		})
	}
	return b.String(), summaries
}

func recordsOf(t testing.TB, lines string) (records []audit.Record) {
	redactor, err := redact.New(redact.Config{Level: event.Detailed})
	require.NoError(t, err)
	for batch := range contract.Parse(lines, contract.Options{LogsOnly: true}) {
		require.Empty(t, batch.Problems)
		records = append(records, intake.New(redactor).Logs(batch.Logs, audit.OriginImport)...)
	}
	return records
}

func allOf(t testing.TB, log audit.Reader) (records []audit.Record) {
	bounds, err := log.Bounds(t.Context())
	require.NoError(t, err)
	require.NoError(t, audit.Scan(t.Context(), log, audit.Range{After: bounds.Pruned, Through: bounds.Head}, func(page []audit.Record) error {
		records = append(records, page...)
		return nil
	}))
	return records
}

// signedLog returns a log in a workspace of its own, and how to sign it.
func signedLog(t testing.TB, store audit.Provider) (*workspace.Workspace, *audit.Log, func() Header) {
	ws := &workspace.Workspace{Dir: t.TempDir()}
	log := audittest.OpenLog(t, func() (audit.Provider, error) { return store, nil })
	signer, err := checkpoint.NewSigner(t.Context(), ws, log)
	require.NoError(t, err)
	return ws, log, func() Header {
		signed, err := signer.Sign(t.Context())
		require.NoError(t, err)
		return Header{Format: Bundle, Checkpoint: signed.Note, Key: signer.PublicKey()}
	}
}

func bundleOf(t testing.TB, header Header, log *audit.Log, records []audit.Record) []byte {
	var out bytes.Buffer
	w, err := NewWriter(&out, header, log, log.Known())
	require.NoError(t, err)
	for _, r := range records {
		require.NoError(t, w.Skip(t.Context(), r.Position-1))
		require.NoError(t, w.Add(r))
	}
	require.NoError(t, w.Skip(t.Context(), log.Head()))
	require.NoError(t, w.Close())
	return out.Bytes()
}

func printed(records []audit.Record) (lines []byte) {
	for i := range records {
		lines = append(records[i].AppendJSON(lines), '\n')
	}
	return lines
}

func proved(archive []byte) (r *Reader, records []audit.Record, err error) {
	if r, err = NewReader(bytes.NewReader(archive)); err == nil {
		err = r.Each(func(c audit.Commit) error {
			records = append(records, c.Records...)
			return nil
		})
	}
	return r, records, err
}

func TestEventsComeBackThroughTheStoreTheOutputABundleAndABackup(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 2))
		store, err := duckdb.Open(t.Context(), duckdb.Config{Path: filepath.Join(t.TempDir(), duckdb.FileName)}, false)
		require.NoError(t, err)
		ws, log, sign := signedLog(t, store)
		var summaries []string
		ends := []int64{0}
		for range 4 {
			lines, more := oddEvents(random, 1+random.IntN(400))
			audittest.Add(t, log, recordsOf(t, lines))
			summaries, ends = append(summaries, more...), append(ends, log.Head())
		}
		stored := allOf(t, store)
		again := recordsOf(t, string(printed(stored)))
		require.Len(t, again, len(summaries))
		for i := range stored {
			var payload struct{ Summary string }
			require.NoError(t, json.Unmarshal([]byte(stored[i].Payload), &payload))
			require.Equal(t, summaries[i], payload.Summary)
			require.Equal(t, stored[i].Event(), again[i].Event())
		}

		require.NoError(t, log.PruneThrough(t.Context(), ends[seed%4]))
		stored = allOf(t, store)
		some := slices.DeleteFunc(slices.Clone(stored), func(audit.Record) bool { return random.IntN(1+int(seed*seed*10)) > 0 })
		_, got, err := proved(bundleOf(t, sign(), log, some))
		require.NoError(t, err)
		require.Equal(t, string(printed(some)), string(printed(got)))

		var backup bytes.Buffer
		require.NoError(t, WriteBackup(t.Context(), &backup, ws, store))
		target, restored := &workspace.Workspace{Dir: t.TempDir()}, memory.New()
		require.NoError(t, target.MakeState())
		_, err = Restore(t.Context(), bytes.NewReader(backup.Bytes()), target, restored)
		require.NoError(t, err)
		require.Equal(t, stored, allOf(t, restored))
		require.Equal(t, log.Tree(), audittest.OpenLog(t, func() (audit.Provider, error) { return restored, nil }).Tree())
	}
}

// FuzzReader holds that whatever verifies against a checkpoint has only records of that log.
func FuzzReader(f *testing.F) {
	_, log, sign := signedLog(f, memory.New())
	audittest.Add(f, log, audittest.Events("run", 1, 12))
	header, stored := sign(), allOf(f, log)
	f.Add(bundleOf(f, header, log, stored[3:6]))
	f.Add([]byte(`{"format":"swarmkit-backup","version":1}` + "\n" + `{"subtree":{"level":60,"index":0,"hash":"47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="}}`))
	f.Fuzz(func(t *testing.T, archive []byte) {
		if r, records, err := proved(archive); err == nil && r.Format == Bundle && r.Key == header.Key {
			for i := range records {
				require.Equal(t, stored[records[i].Position-1].Event(), records[i].Event())
			}
		}
	})
}
