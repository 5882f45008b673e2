package intake

import (
	"bytes"
	"encoding/json/jsontext"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/contract"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/semconv"
)

func corpusFile(t testing.TB, name string) []byte {
	dir := os.Getenv("SWARMKIT_CORPUS")
	if dir == "" {
		t.Skip("SWARMKIT_CORPUS is not set")
	}
	data, err := os.ReadFile(filepath.Join(dir, "protocore", name))
	require.NoError(t, err)
	return data
}

func readAll(t testing.TB, in *Intake, data []byte) (records []audit.Record) {
	for batch, err := range contract.Read(bytes.NewReader(data), contract.Options{}) {
		require.NoError(t, err)
		require.Empty(t, batch.Problems)
		records = append(records, in.Logs(batch.Logs, audit.OriginImport)...)
	}
	return records
}

func TestCorpus(t *testing.T) {
	for name, expected := range gjson.ParseBytes(corpusFile(t, "expected.json")).Map() {
		for _, level := range []event.Level{event.Minimal, event.Standard, event.Detailed} {
			in := newIntake(t, level)
			records := readAll(t, in, corpusFile(t, name))
			ids := map[uuid.UUID]bool{}
			var lines []byte
			var deltas strings.Builder
			for _, record := range records {
				ids[record.ID] = true
				line, _ := record.Event().MarshalJSON()
				require.True(t, jsontext.Value(line).IsValid(), "%s: %s", name, line)
				require.NotEqual(t, semconv.EventRejected, record.Name)
				lines = append(lines, line...)
				deltas.WriteString(gjson.Get(record.Payload, "text").Str)
			}
			require.Len(t, ids, int(expected.Get("events").Int()), name)
			secrets := expected.Get("planted_secrets.#.value").Array()
			for _, secret := range secrets {
				require.NotContains(t, string(lines)+deltas.String(), secret.Str)
			}
			if len(secrets) == 0 {
				require.Empty(t, firstMarker(string(lines)), "%s at %s has nothing to mask", name, level)
			}
			for i, again := range readAll(t, in, lines) {
				if again.Event() != records[i].Event() {
					require.Equal(t, records[i].Event(), again.Event(), "%s at %s, read back", name, level)
				}
			}
		}
	}
}

func firstMarker(text string) string {
	if i := strings.Index(text, "[REDACTED:"); i >= 0 {
		return text[max(0, i-60):min(len(text), i+60)]
	}
	return ""
}

func BenchmarkCorpus(b *testing.B) {
	var data []byte
	for name := range gjson.ParseBytes(corpusFile(b, "expected.json")).Map() {
		if !strings.HasSuffix(name, ".gz") {
			data = append(data, corpusFile(b, name)...)
		}
	}
	in, events := newIntake(b, ""), 0
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		for batch, err := range contract.Read(bytes.NewReader(data), contract.Options{}) {
			require.NoError(b, err)
			events += len(in.Logs(batch.Logs, audit.OriginImport))
		}
	}
	b.ReportMetric(float64(b.Elapsed())/float64(events), "ns/event")
}
