package e2e

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMistakesAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	require.Contains(t, w.fails("status"), "no audit log at "+w.dir)
	w.run("ingest", w.write("runs.jsonl", newScript("run-a").whole(1)+newScript("run-b").whole(1)))
	for want, args := range map[string][]string{
		"--limit":         {"events", "--limit", "-1"},
		"run-a, run-b":    {"logs", "run-"},
		"no run matches":  {"logs", "walk"},
		"key=value":       {"events", "--filter", "service"},
		"15m":             {"events", "--since", "yesterday"},
		`"judgement"`:     {"events", "--category", "judgement"},
		"http://host:por": {"serve", "--forward", "localhost:4317"},
	} {
		require.Contains(t, w.fails(args...), want)
	}
	for config, want := range map[string]string{
		"audit:\n  levl: minimal":                                       `workspace.yaml:2: unknown field "levl"`,
		"storage: {audit: {provider: duck}}":                            `storage.audit.provider is "duck"`,
		"storage: {audit: {config: {paht: x}}}":                         `unknown field "paht"`,
		"environment: production\naudit: {level: detailed}\n# trailing": "production",
	} {
		require.Contains(t, newWorkspace(t, config).fails("ingest", w.dir+"/runs.jsonl"), want)
	}
}

func TestFollowShowsAnOpenRunAcrossOwners(t *testing.T) {
	t.Parallel()
	w, parent, child := newWorkspace(t, ""), newScript("parent"), newScript("child")
	child.trace, child.parentAgent, child.ts = parent.trace, parent.agent, parent.ts+10
	w.run("ingest", w.write("start.jsonl", parent.begin()))
	logs, events := w.start("logs", "parent", "--follow"), w.start("events", "--follow", "--name", "session.*")
	sees := func(p *process, lines int) {
		eventually(t, "the next event", func() bool { return strings.Count(p.stdout.String(), "\n") >= lines })
	}
	sees(logs, 1)
	sees(events, 1)

	s := w.serve() // the followers must not keep it from starting
	s.post(child.begin() + newScript("stranger").begin())
	sees(logs, 2)
	require.Equal(t, "running", w.runs()["parent"].Get("status").Str)
	s.kill()
	s.restart()
	parent.ts += 1000
	s.post(child.end("completed") + parent.end("completed"))
	require.Zero(t, logs.wait(), "it ends with the run")
	require.Equal(t, []string{"parent", "child", "child", "parent"}, column(jsonLines(t, logs.stdout.String()), "run_id"))
	sees(events, 5)
	events.stop()
	require.Equal(t, []string{"parent", "child", "stranger", "child", "parent"}, column(jsonLines(t, events.stdout.String()), "run_id"))
}

func TestAPausedPagerNeitherBlocksAServerNorLosesItsPlace(t *testing.T) {
	t.Parallel()
	const turns = 1500
	w := newWorkspace(t, "")
	w.run("ingest", w.write("long.jsonl", newScript("long").whole(turns)))
	want := w.run("logs", "long")
	for _, args := range [][]string{{"logs", "long"}, {"events", "--agent", "agent-of-long"}} {
		read, write, err := os.Pipe()
		require.NoError(t, err)
		cmd := w.command(args...)
		cmd.Stdout = write
		reader := start(t, cmd)
		require.NoError(t, write.Close())
		pager := bufio.NewReader(read)
		first, err := pager.ReadString('\n')
		require.NoError(t, err)

		w.serve().stop()
		rest, err := io.ReadAll(pager)
		require.NoError(t, err)
		require.Zero(t, reader.wait(), reader.stderr.String())
		require.True(t, want == first+string(rest), "%v printed other lines", args)
	}

	head := w.program("bash", "-o", "pipefail", "-c", `"$0" logs long | head -n 1`, binary)
	output, err := head.CombinedOutput()
	require.NoError(t, err)
	require.Equal(t, 1, strings.Count(string(output), "\n"), "head ends it quietly")
}

func TestAnImportYieldsToAServer(t *testing.T) {
	t.Parallel()
	w, s := newWorkspace(t, ""), newScript("piped")
	cmd := w.command("ingest", "-")
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	ingest := start(t, cmd)
	_, _ = io.WriteString(stdin, s.begin())
	eventually(t, "the first event", func() bool { return strings.Contains(w.try("", "status").stdout, "piped") })

	w.serve()
	_, _ = io.WriteString(stdin, s.turn(1)+s.end("completed"))
	require.NoError(t, stdin.Close())
	require.Zero(t, ingest.wait(), ingest.stderr.String())
	require.Equal(t, `["completed",6]`, w.runs()["piped"].Get("[status,events]").Raw)
	require.Contains(t, w.fails("serve", "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t), "--http", freeAddress(t)), "already running")
}

func TestEventTextCannotDriveATerminal(t *testing.T) {
	t.Parallel()
	const hostile = "a\x1b]0;title\x07\x1b[2J\u009b31m\u202e\x7f\rb"
	w, s := newWorkspace(t, ""), newScript("run"+hostile)
	w.run("ingest", w.write("run.jsonl", s.begin()+s.event("name"+hostile, hostile, fields{hostile: hostile})+
		s.event("tool.approval.required", "tool:1", fields{"tool_name": hostile, "command_preview": hostile})+newScript("runner").begin()))
	for _, args := range [][]string{{"status"}, {"logs", "runa"}, {"events"}, {"logs", "run"}, {"redact", "run.jsonl"}} {
		for _, mode := range []string{"--pretty", "--json"} {
			r := w.try("", append(args, mode)...)
			require.Contains(t, r.stdout+r.stderr, `\u001b`, args)
			require.False(t, strings.ContainsAny(r.stdout+r.stderr, "\x1b\x07\u009b\u202e\x7f\r"), "%v %s", args, mode)
		}
	}
}
