package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// content returns what was stored of each event, without where and how it arrived.
func content(lines []gjson.Result) []string {
	return column(lines, "[name,timestamp,seq,run_id,event_id,payload]")
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	t.Parallel()
	clean := newScript("saved").whole(1)
	array := "[" + strings.ReplaceAll(strings.TrimSpace(clean), "\n", ",") + "]"
	var indented, zipped bytes.Buffer
	for line := range strings.Lines(clean) {
		require.NoError(t, json.Indent(&indented, []byte(line), "", "  "))
	}
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(clean))
	require.NoError(t, zipper.Close())
	iso := regexp.MustCompile(`"ts":\d+`).ReplaceAllStringFunc(clean, func(ts string) string {
		ms, _ := strconv.ParseInt(ts[len(`"ts":`):], 10, 64)
		return fmt.Sprintf(`"ts":%q`, time.UnixMilli(ms).In(time.FixedZone("", 3600)).Format(time.RFC3339Nano))
	})

	w := newWorkspace(t, "")
	args := []string{"ingest", w.write("clean", clean)}
	for name, text := range map[string]string{
		"crlf": strings.ReplaceAll(clean, "\n", "\r\n"), "bom": "\uFEFF" + clean, "blank": strings.ReplaceAll(clean, "\n", "\n\n \n"),
		"unended": strings.TrimSpace(clean), "array": array, "indented": indented.String(), "iso": iso, "zipped.gz": zipped.String(),
	} {
		args = append(args, w.write(name, text))
	}
	for _, file := range w.json(args...)[1:] {
		require.Equal(t, "[0,6,0]", file.Get("[stored,duplicates,rejected]").Raw, file.Get("file").Str)
	}

	copied := newWorkspace(t, "")
	require.Zero(t, copied.try(w.run("logs", "saved"), "ingest", "-").status)
	require.Equal(t, content(w.json("logs", "saved")), content(copied.json("logs", "saved")), "ingest reads what logs prints")
}

func TestABrokenLineIsReportedAndTheRestIsStored(t *testing.T) {
	t.Parallel()
	w, s := newWorkspace(t, ""), newScript("broken")
	nested := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	w.write("run.jsonl", s.begin()+`{"name": "cut", "ts": 1, "run_id": "bro`+"\n"+
		strings.Replace(s.event("custom.score", "", fields{"score": 1}), `"score":1`, `"score":NaN`, 1)+
		s.event("custom.deep", "", fields{"deep": json.RawMessage(nested)})+
		s.event("custom.huge", "", fields{"text": strings.Repeat("x", 8<<20)})+s.end("completed"))
	r := w.try("", "ingest", "missing.jsonl", "run.jsonl")
	require.Equal(t, 1, r.status)
	for _, want := range []string{"missing.jsonl: no such file", "run.jsonl:2: ", "run.jsonl:4: ", "200", "run.jsonl:5: ", "8 MiB"} {
		require.Contains(t, r.stderr, want)
	}
	require.Equal(t, []string{"session.start", "custom.score", "session.end"}, column(w.json("logs", "broken"), "name"))
}

func TestFlatAuditRecordsAreReadAndFiltered(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	w.run("ingest", "--service", "reviews", "--environment", "staging", w.write("flat.jsonl", `
{"event_id":"5b0e2c0e-7a51-4f0b-9d43-0d0a1f6f0001","timestamp":"2026-04-21T14:02:18.000000001Z","run_id":"r-1","agent_id":"reader","skill_id":"fetch-diff","skill_category":"capability","duration_ms":40,"policy_decision":"allow"}
{"event_id":"5b0e2c0e-7a51-4f0b-9d43-0d0a1f6f0002","timestamp":"2026-04-21T14:02:35Z","run_id":"r-1","agent_id":"judge","skill_id":"quality","skill_category":"decision","verdict":"needs-review","confidence":0.62,"tokens_in":8000,"tokens_out":400,"cost_usd":0.12,"duration_ms":17000}
`))
	run := w.runs()["r-1"]
	require.Equal(t, `["reviews","staging",8000,400,0.12]`, run.Get("[service,environment,tokens_in,tokens_out,cost_usd]").Raw)
	for want, flags := range map[string][]string{
		"quality":            {"--category", "decision"},
		"fetch-diff":         {"--agent", "reader", "--name", "skill_*"},
		"quality ":           {"--skill", "quality", "--filter", "verdict=needs-review", "--filter", "service=reviews"},
		"fetch-diff ":        {"--since", "2026-04-21", "--until", "2026-04-21T14:02:35Z"},
		"fetch-diff quality": {"--filter", "environment=staging"},
		"":                   {"--filter", "environment=production"},
	} {
		require.Equal(t, strings.TrimSpace(want), strings.Join(column(w.json(append([]string{"events"}, flags...)...), "skill_id"), " "), flags)
	}
	require.Equal(t, "2026-04-21T14:02:18.000000001Z", w.json("logs", "r-1", "--limit", "1")[0].Get("timestamp").Str)
}

func TestSecretsReachNeitherTheStoreNorAPreview(t *testing.T) {
	t.Parallel()
	const key, customer = "sk-made-up-Zx81Lq0Vb7Nn42TtYp5R", "Customer-4471"
	w, s := newWorkspace(t, "audit: {tools: {crm: {redact: [/customer]}}}"), newScript("secret")
	file := w.write("run.jsonl", s.begin()+s.event("tool.call.start", "tool:1", fields{
		"tool_name": "crm", "arguments": fields{"customer": customer, "note": "using token " + key, "max_tokens": 512},
	}))
	preview := w.run("redact", file)
	require.NoDirExists(t, filepath.Join(w.dir, ".swarmkit"))
	server := w.serve()
	w.run("ingest", file)
	server.kill() // so that the write-ahead log, which is not compressed, can be searched
	stored, err := os.ReadFile(filepath.Join(w.dir, ".swarmkit", "audit.duckdb.wal"))
	require.NoError(t, err)
	for _, text := range []string{preview, string(stored), w.run("logs", "secret")} {
		require.True(t, strings.Contains(text, `"max_tokens":512`))
		require.False(t, strings.Contains(text, key) || strings.Contains(text, customer))
	}
}

func TestRequestsThatAWebPageCouldMakeAreRefused(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	s := w.serve()
	for _, url := range []string{"http://" + s.http + "/v1/events", "http://" + s.otlpHTTP + "/v1/logs"} {
		for _, header := range [][]string{{"Origin", "https://page.example"}, {"Host", "rebound.example"}} {
			status, _ := request(http.MethodPost, url, newScript("page").begin(), append(header, "Content-Type", "application/json")...)
			require.Equal(t, http.StatusForbidden, status)
		}
	}
	require.Empty(t, w.runs())
	require.Contains(t, w.fails("status", "--server", "http://"+s.http), "token")
}
