package contract

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/intake"
	"github.com/swarmkit/swarmkit/runtime/event"
	"github.com/swarmkit/swarmkit/runtime/redact"
	"github.com/swarmkit/swarmkit/semconv"
)

var redactor, _ = redact.New(redact.Config{})

func line(seq int) string {
	return fmt.Sprintf(`{"name": "tool.call.start", "ts": 1800000000123, "seq": %d, "run_id": "7", "payload": {"agent_id": "é", "phase": null, "arguments": {"q": ["}\"]"]}}}`, seq)
}

func indent(text string) string {
	var b bytes.Buffer
	_ = json.Indent(&b, []byte(text), "", "  ")
	return b.String()
}

func zip(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func readFrom(t testing.TB, input io.Reader, options Options) (records []audit.Record, problems []Problem) {
	in := intake.New(redactor)
	for batch, err := range Read(input, options) {
		require.NoError(t, err)
		records = append(append(records, in.Logs(batch.Logs, audit.OriginImport)...), in.Traces(batch.Traces, audit.OriginImport)...)
		problems = append(problems, batch.Problems...)
	}
	return records, problems
}

// read reads text whole and byte by byte, which must come to the same.
func read(t *testing.T, text string) ([]audit.Record, []Problem) {
	t.Helper()
	records, problems := readFrom(t, strings.NewReader(text), Options{})
	slowRecords, slowProblems := readFrom(t, iotest.OneByteReader(strings.NewReader(text)), Options{})
	require.Equal(t, records, slowRecords)
	require.Equal(t, problems, slowProblems)
	return records, problems
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	a, b := line(1), line(2)
	clean := a + "\n" + b + "\n"
	want, _ := read(t, clean)
	require.Len(t, want, 2)
	require.Equal(t, []any{int64(1800000000123e6), "é", `{"arguments":{"q":["}\"]"]}}`}, []any{want[0].Time, want[0].AgentID, want[0].Payload})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	forms := map[string]string{
		"CRLF": a + "\r\n" + b + "\r\n", "CR": a + "\r" + b, "BOMs": "\ufeff" + a + "\n\ufeff" + b, "blank lines": "\n\n" + a + "\n \t\n" + b + "\n\n",
		"run together": a + b, "array": "[" + a + "," + b + "]", "arrays": "[" + a + "]\n[]\n[" + b + "]", "indented array": indent("[" + a + "," + b + "]"),
		"indented": indent(a) + "\n" + indent(b), "gzip": zip(a+"\n") + zip(b), "UTF-16": utf16, "both": zip(utf16),
		"numeric id": strings.ReplaceAll(clean, `"7"`, `7`), "float seq": strings.Replace(clean, `"seq": 1`, `"seq": 1.0`, 1),
	}
	for _, ts := range []string{
		`"2027-01-15T08:00:00.123Z"`, `"2027-01-15 10:00:00.123+02:00"`, `"2027-01-15T08:00:00.123"`, `"2027-01-15T09:00:00,123+0100"`,
		`1800000000.123`, `1800000000123.0`, `1.800000000123e12`, `"1800000000123"`, `1800000000123000`, `1800000000123000000`,
	} {
		forms[ts] = strings.ReplaceAll(clean, "1800000000123", ts)
	}
	for name, text := range forms {
		t.Run(name, func(t *testing.T) {
			got, problems := read(t, text)
			require.Empty(t, problems)
			require.Equal(t, want, got)
		})
	}
}

func TestABrokenItemCostsOnlyItself(t *testing.T) {
	a, c := line(1), line(3)
	change := func(old, with string) string { return strings.Replace(line(2), old, with, 1) }
	for broken, reason := range map[string]string{
		line(2)[:30]: "ends early", line(2)[:12]: "ends early", `{"name":`: "ends early", "[INFO] started": "expected a JSON object", "42": "expected a JSON object",
		change(`null`, `None`): "expected a value at column", change(`"name"`, `"nom"`): "name is missing", change(`"run_id"`, `"run"`): "run_id is missing",
		change(`"ts"`, `"at"`): "ts is missing", change(`1800000000123`, `"noon"`): "ts is not a time", change(`: 2`, `: 2.5`): "seq is not",
		change(`null`, `null, "a": `+strings.Repeat("[", 200)+strings.Repeat("]", 200)): "200 levels",
		`{"name":"a","ts":1,"run_id":"r","payload":[1]}`:                                "not a JSON object",
		`{"resourceLogs":[{"scopeLogs":7}]}`:                                            "OTLP",
	} {
		for _, text := range []string{a + "\n" + broken + "\n" + c, "[" + a + ",\r\n" + broken + ",\r\n" + c + "]"} {
			if broken == `{"name":` && text[0] == '[' || broken[0] == '[' && text[0] == '[' {
				continue
			}
			got, problems := read(t, text)
			require.Len(t, got, 2, text)
			require.Len(t, problems, 1, text)
			require.Equal(t, 2, problems[0].Line)
			require.Contains(t, problems[0].Reason, reason)
		}
	}
	bad := strings.Replace(indent(line(2)), `"phase"`, `"phase`, 1)
	for text, want := range map[string]Problem{
		indent(a) + "\n" + bad + "\n" + indent(c):                   {16, "invalid JSON: expected a closing quote before the end of the line on line 23"},
		indent(a) + "\n" + indent(line(2))[:103] + "\n" + indent(c): {16, ""},
		"[" + a + "," + change(`null`, `None`) + "," + c + "]":      {1, ""},
		"[" + a + "," + line(2)[:20] + "," + c + "]\n":              {1, ""},
		a + "\n" + line(2)[:20] + c:                                 {2, "invalid JSON"},
		"[" + a + "," + c:                                           {1, "the array that starts here is never closed"},
	} {
		got, problems := read(t, text)
		require.Len(t, got, 2, text)
		require.Len(t, problems, 1, text)
		require.Equal(t, want.Line, problems[0].Line)
		require.Contains(t, problems[0].Reason, want.Reason)
	}
}

func TestAnOversizedEventIsSkipped(t *testing.T) {
	sized := func(n int) string {
		return strings.Replace(line(2), "null", `"", "a": "`+strings.Repeat("x", n)+`"`, 1)
	}
	got, problems := readFrom(t, strings.NewReader(sized(event.MaxBytes)+"\n"+line(3)), Options{})
	require.Len(t, got, 1)
	require.Equal(t, []Problem{{1, "the event is larger than the limit of 8 MiB"}}, problems)
}

func TestFlatRecordsAndTheLogsOwnOutput(t *testing.T) {
	const head = `{"run_id":"r","timestamp":"2027-01-15T08:00:00.000000007Z",`
	got, problems := read(t, head+`"topology_id":"t"}`+head+`"agent_id":"a","skill_id":"s","confidence":NaN,"service":"shop"}`+
		head+`"review_queue_id":"q"}`+head+`"review_queue_id":"q","decision":"approved"}`+head+`"status":"error","duration_ms":1}`+head+`"event_type":"own"}`+
		head+`"name":"n","ts":1800000000000,"seq":null,"payload":{"a":1},"event_id":"0e5b1c1e-0000-4000-8000-000000000001","position":9,"origin":"control","tokens_in":5}`)
	require.Empty(t, problems)
	for i, name := range []string{semconv.RunStarted, semconv.SkillInvoked, semconv.HITLRequested, semconv.HITLResolved, semconv.RunEnded, "own", "n"} {
		require.Equal(t, []any{name, int64(1800000000e9 + 7)}, []any{got[i].Name, got[i].Time})
	}
	require.Equal(t, []string{"a", `{"skill_id":"s","confidence":"NaN"}`, `{"service.name":"shop"}`}, []string{got[1].AgentID, got[1].Payload, got[1].Resource})
	require.Equal(t, []any{"0e5b1c1e-0000-4000-8000-000000000001", `{"a":1}`, audit.OriginImport}, []any{got[6].ID.String(), got[6].Payload, got[6].Origin})
}

func TestOTLPLines(t *testing.T) {
	const spans = `{"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"01000000000000000000000000000000","spanId":"0100000000000000","name":"s"}]}]}]}`
	got, problems := read(t, line(1)+`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"eventName":"l"}]}]}]}`+line(2)+spans)
	require.Empty(t, problems)
	require.Equal(t, []string{semconv.ToolCallStart, "l", semconv.ToolCallStart, "s"}, []string{got[0].Name, got[1].Name, got[2].Name, got[3].Name})
}

func TestBatchesAreBoundedAndACutFileSaysSo(t *testing.T) {
	zipped := zip(strings.Repeat(line(1)+"\n", batchItems+1))
	var sizes []int
	var last error
	for batch, err := range Read(strings.NewReader(zipped[:len(zipped)-4]), Options{}) {
		if last = err; err == nil {
			sizes = append(sizes, batch.Logs.LogRecordCount())
		}
	}
	require.Equal(t, []int{batchItems, 1}, sizes)
	require.ErrorIs(t, last, io.ErrUnexpectedEOF)
}

func TestALivePipeIsNotWaitedFor(t *testing.T) {
	pipe, writer := io.Pipe()
	t.Cleanup(func() { require.NoError(t, pipe.Close()) })
	go func() { _, _ = io.WriteString(writer, line(1)+"\n") }()
	for batch, err := range Read(pipe, Options{Live: true}) {
		require.NoError(t, err)
		require.Equal(t, 1, batch.Logs.LogRecordCount())
		break
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{line(1), indent("[" + line(1) + "," + line(2) + "]"), line(1)[:40], `{"run_id":1,"ts":1e3,"skill_id":"s","a":[NaN,"\ud800"]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "resource") {
			t.Skip("OTLP has its own way to be refused")
		}
		last := 0
		for batch := range Parse(text+"\n\n"+line(99), Options{}) {
			for _, record := range intake.New(redactor).Logs(batch.Logs, audit.OriginImport) {
				require.NotEqual(t, semconv.EventRejected, record.Name, record.Payload)
				require.Equal(t, audit.KindEvent, record.Kind)
				last = int(record.Seq)
			}
		}
		require.Equal(t, 99, last, "the line after is lost")
	})
}

func BenchmarkRead(b *testing.B) {
	text := strings.Repeat(line(1)+"\n", 10000)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		for _, err := range Read(strings.NewReader(text), Options{}) {
			require.NoError(b, err)
		}
	}
}
