package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
)

// crewTopology delegates once alone and once in parallel. Each command adds a line to ran.txt.
const crewTopology = `
root:
  id: lead
  prompt: You lead.
  synthesis: You merge.
  skills: [note]
  children:
    - {id: scout, prompt: You scout., skills: [note]}
    - {id: smith, prompt: You forge., skills: [note, judge]}
skills:
  note:
    parameters: {word: {type: string}}
    command: [sh, -c, 'echo "$1" >> ran.txt; echo "noted $1"', sh, "{{word}}"]
  judge: {category: decision, prompt: You judge.}
`

// crewScript goes on only from the results that a whole run has.
const crewScript = `
replies:
  - {when: {system: You judge.}, text: '{"verdict": "pass", "confidence": 0.9, "reasoning": "sound"}'}
  - {when: {system: You merge., contains: "## scout (completed)\nsaw b\n\n## smith (completed)\nmade c"}, text: merged b and c}
  - {when: {system: You lead., turn: 1}, tool_calls: [{name: delegate, arguments: {tasks: [{agent: scout, task: task a}]}}]}
  - when: {system: You lead., turn: 2, last: saw a}
    tool_calls: [{name: delegate, arguments: {tasks: [{agent: scout, task: task b}, {agent: smith, task: task c}]}}]
  - {when: {system: You lead., turn: 3, last: merged b and c}, tool_calls: [{name: note, arguments: {word: d}}, {name: note, arguments: {word: e}}]}
  - {when: {system: You lead., turn: 4, last: "noted d\n\nnoted e"}, text: all done}
  - {when: {system: You scout., last: task a}, tool_calls: [{name: note, arguments: {word: a}}]}
  - {when: {system: You scout., last: task b}, tool_calls: [{name: note, arguments: {word: b}}]}
  - {when: {system: You scout., last: noted a}, text: saw a}
  - {when: {system: You scout., last: noted b}, text: saw b}
  - {when: {system: You forge., turn: 1}, tool_calls: [{name: note, arguments: {word: c}}]}
  - {when: {system: You forge., last: noted c}, tool_calls: [{name: judge}]}
  - {when: {system: You forge., last: sound}, text: made c}
`

// swarmWorkspace has swarm.yaml, and script.yaml as its model.
func swarmWorkspace(t *testing.T, config, topology, script string) *workspace {
	w := newWorkspace(t, "model: {script: script.yaml}\n"+config)
	w.write("swarm.yaml", topology)
	w.write("script.yaml", script)
	return w
}

// servedWorkspace has swarm.yaml, and a model server that answers from the script.
func servedWorkspace(t *testing.T, serve func(testing.TB, scripted.Script) *modeltest.Server, config, topology, script string) (*workspace, *modeltest.Server) {
	w := newWorkspace(t, config)
	w.write("swarm.yaml", topology)
	answers, err := scripted.Load(w.write("script.yaml", script))
	require.NoError(t, err)
	server := serve(t, answers)
	w.env = server.Env()
	return w, server
}

func anthropicServer(t testing.TB, s scripted.Script) *modeltest.Server {
	return modeltest.Anthropic(t, s)
}
func openAIServer(t testing.TB, s scripted.Script) *modeltest.Server { return modeltest.OpenAI(t, s) }

// swarmResult returns the last line that `run` printed.
func swarmResult(t *testing.T, stdout string) gjson.Result {
	t.Helper()
	lines := jsonLines(t, stdout)
	require.NotEmpty(t, lines)
	require.Equal(t, "result", lines[len(lines)-1].Get("kind").Str)
	return lines[len(lines)-1]
}

func (w *workspace) fileText(name string) string {
	text, _ := os.ReadFile(filepath.Join(w.dir, name))
	return string(text)
}

// payloadsOf returns the payloads of a run's events of one name, from the log.
func (w *workspace) payloadsOf(run, name string) (payloads []gjson.Result) {
	for _, line := range w.json("logs", run) {
		if line.Get("name").Str == name {
			payloads = append(payloads, line.Get("payload"))
		}
	}
	return payloads
}

// toolResults returns what the model was last told of its tool calls.
func toolResults(server *modeltest.Server) (results []string) {
	requests := server.Requests()
	for _, message := range requests[len(requests)-1].Messages {
		for _, result := range message.ToolResults {
			results = append(results, result.Content)
		}
	}
	return results
}

func (w *workspace) requireNoCheckpoint() {
	entries, err := os.ReadDir(filepath.Join(w.dir, ".swarmkit", "resume"))
	require.NoError(w.t, err)
	require.Empty(w.t, entries)
}

// requireNowhere fails if the text is in the log, or in any file of the state folder.
func (w *workspace) requireNowhere(text string) {
	require.NotContains(w.t, w.run("events"), text)
	require.NoError(w.t, filepath.WalkDir(filepath.Join(w.dir, ".swarmkit"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			require.False(w.t, strings.Contains(string(content), text), path)
		}
		return err
	}))
}

func TestASwarmsAuditEqualsTheModelServersCounts(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(testing.TB, scripted.Script) *modeltest.Server{"anthropic": anthropicServer, "openai": openAIServer} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, server := servedWorkspace(t, serve, "", crewTopology, crewScript)
			w.env = append(w.env, "OTEL_SDK_DISABLED=true") // an audit is not switched off by the environment
			server.Fail(modeltest.Fault{Status: 429}, modeltest.Fault{}, modeltest.Fault{Break: modeltest.Drop}, modeltest.Fault{}, modeltest.Fault{},
				modeltest.Fault{}, modeltest.Fault{Status: 500}, modeltest.Fault{Break: modeltest.ErrorEvent})
			printed := w.run("run", "swarm.yaml", "--input", "go")
			result := swarmResult(t, printed)
			require.Equal(t, "all done", result.Get("output").Str)

			id, counts, runs := result.Get("run_id").Str, server.Counts(), w.runs()
			require.Len(t, runs, 4)
			require.Equal(t, counts.Answers+4, counts.Requests)
			var calls, tools int
			for _, run := range runs {
				calls, tools = calls+int(run.Get("llm_calls").Int()), tools+int(run.Get("tool_calls").Int())
			}
			require.Equal(t, counts.Requests, calls)
			require.Equal(t, counts.ToolCalls, tools)
			require.Equal(t, counts.Usage.Input, runs[id].Get("total_tokens_in").Int())
			require.Equal(t, counts.Usage.Output, runs[id].Get("total_tokens_out").Int())
			require.Equal(t, "swarm", runs[id].Get("topology_id").Str)
			require.Len(t, w.payloadsOf(id, "skill_invoked"), counts.ToolCalls)
			require.Len(t, w.payloadsOf(id, "synthesis.end"), 1)
			streamed := jsonLines(t, printed)
			require.ElementsMatch(t, column(streamed[:len(streamed)-1], "event_id"), column(w.json("logs", id), "event_id"))
			w.requireNoCheckpoint()
		})
	}
}

func TestThreeSwarmsAtOnceInAFreshWorkspace(t *testing.T) {
	t.Parallel()
	// The runs end in the order they are let go, so each owner but the last exits before the others.
	w := swarmWorkspace(t, "", `
root: {id: lead, prompt: p, skills: [hold]}
skills: {hold: {command: [sh, -c, 'touch "held$N"; until [ -e "go$N" ]; do sleep 0.02; done']}}`,
		"replies: [{when: {turn: 1}, tool_calls: [{name: hold}]}, {text: done}]")
	var processes []*process
	for n := range 3 {
		cmd := w.command("run", "swarm.yaml")
		cmd.Env = append(cmd.Env, fmt.Sprint("N=", n))
		processes = append(processes, start(t, cmd))
	}
	eventually(t, "all three to be under way", func() bool {
		held, _ := filepath.Glob(filepath.Join(w.dir, "held*"))
		return len(held) == 3
	})
	eventually(t, "status to show them", func() bool { return len(w.json("status", "--status", "running")) == 3 })
	for n, p := range processes {
		w.write(fmt.Sprint("go", n), "")
		require.Zero(t, p.wait(), p.stderr.String())
		id := swarmResult(t, p.stdout.String()).Get("run_id").Str
		require.Len(t, w.json("logs", id), len(jsonLines(t, p.stdout.String()))-1)
		require.Equal(t, "completed", w.runs()[id].Get("status").Str)
	}
}

func TestASwarmsCommandGetsArgumentsAsArguments(t *testing.T) {
	t.Parallel()
	w, server := servedWorkspace(t, anthropicServer, `
credentials: {db: {env: DB_PASSWORD}}
governance: {rules: [{effect: deny, categories: [persistence], reason: Nothing is written.}]}`, `
root: {id: lead, prompt: p, skills: [show, literal, save, env, lend, fail, slow]}
skills:
  show: {parameters: {a: {type: string}, b: {type: array}, n: {type: integer}}, optional: [n], command: [printf, "<%s>", "{{a}}", "{{b}}", "--n={{n}}"]}
  literal: {parameters: {a: {type: string}}, command: [sh, -c, 'echo "$2"; cat', sh, --, "{{a}}"]}
  save: {category: persistence, command: [touch, saved]}
  env: {command: [sh, -c, 'echo "[$ANTHROPIC_API_KEY$DB_PASSWORD]"']}
  lend: {command: [sh, -c, 'echo ${#PGPASSWORD} $PGPASSWORD'], env_refs: {PGPASSWORD: db}}
  fail: {command: [sh, -c, 'echo broken >&2; exit 7']}
  slow: {command: [sleep, "600"], timeout: 50ms}
  other: {command: [touch, saved]}`, `
replies:
  - when: {turn: 1}
    tool_calls:
      - {name: show, arguments: {a: "x; touch saved $(touch saved) * {{b}}", b: [1, two words]}}
      - {name: show, arguments: {a: --force, b: []}}
      - {name: show, arguments: {a: ok, b: [-rf]}}
      - {name: show, arguments: {a: 5, b: []}}
      - {name: literal, arguments: {a: --force}}
      - {name: save}
      - {name: env}
      - {name: lend}
      - {name: fail}
      - {name: slow}
      - {name: deploy}
      - {name: other}
  - text: done`)
	w.env = append(w.env, "DB_PASSWORD=12345")
	id := swarmResult(t, w.run("run", "swarm.yaml")).Get("run_id").Str
	results := toolResults(server)
	for i, want := range []string{
		"<x; touch saved $(touch saved) * {{b}}><1><two words>", "take it for an option", "take it for an option", `want "string"`,
		"--force\n{\"a\":\"--force\"}", "Nothing is written.", "[]", "5 [REDACTED:credential]", "exit status 7\nbroken", "took more than 50ms", "no such skill", "no such skill",
	} {
		require.Contains(t, results[i], want)
	}
	require.NotContains(t, results[0], "--n")
	require.NoFileExists(t, filepath.Join(w.dir, "saved"))
	require.Equal(t, []string{"deploy", "other"}, column(w.payloadsOf(id, "skill_gap_surfaced"), "skill_id"))
	require.Equal(t, []string{"allow", "allow", "deny", "allow", "allow", "allow", "allow"}, column(w.payloadsOf(id, "skill_invoked"), "policy_decision"))
	require.Contains(t, column(w.payloadsOf(id, "tool.execution.end"), "exit_code"), "7")
}

func TestWhatASkillsAuditBlockHidesIsNowhereInTheLog(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "", `
root: {id: lead, prompt: p, skills: [find, store, break]}
skills:
  find: {parameters: {name: {type: string}, city: {type: string}}, command: [cat], audit: {redact: [/name]}}
  store: {category: persistence, command: [echo, Zebediah]}
  break: {command: [sh, -c, 'echo Zebediah >&2; false'], audit: {log_outputs: none}}`, `
replies:
  - when: {turn: 1}
    tool_calls:
      - {name: find, arguments: {name: Zebediah, city: Lisbon}}
      - {name: find, arguments: {name: [Zebediah], city: Lisbon}}
      - {name: store}
      - {name: break}
  - {when: {last: Zebediah}, text: done}`)
	printed := w.run("run", "swarm.yaml")
	require.NotContains(t, printed, "Zebediah")
	require.Equal(t, "Lisbon", w.payloadsOf(swarmResult(t, printed).Get("run_id").Str, "skill_invoked")[0].Get("outputs.city").Str)
	w.requireNowhere("Zebediah")
}

func TestASwarmKeepsItsBudgets(t *testing.T) {
	t.Parallel()
	// Each call costs $1.
	const prices = "pricing: {models: [{model: scripted, input: 1000, output: 0}]}"
	const script = `
replies:
  - {when: {agent: lead}, usage: {input_tokens: 1000}, tool_calls: [{name: delegate, arguments: {tasks: [{agent: aide, task: t}]}}]}
  - {when: {turn: 1}, usage: {input_tokens: 1000}, tool_calls: [{name: idle}, {name: idle}]}
  - {usage: {input_tokens: 1000}, text: rested}`
	for limits, want := range map[string]struct {
		reason string
		calls  int64
	}{"max_iterations: 2": {"max_iterations", 6}, "max_tool_calls: 1": {"max_tool_calls", 4}, "max_cost_usd: 4.5": {"max_cost", 5}} {
		w := swarmWorkspace(t, prices, fmt.Sprintf(`
root: {id: lead, prompt: p, limits: {%s}, children: [{id: aide, prompt: p, skills: [idle]}]}
skills: {idle: {command: ["true"]}}`, limits), script)
		r := w.try("", "run", "swarm.yaml")
		require.Equal(t, 2, r.status, r.stderr)
		id := swarmResult(t, r.stdout).Get("run_id").Str
		run := w.runs()[id]
		require.Equal(t, "partial "+want.reason, run.Get("status").Str+" "+run.Get("stop_reason").Str)
		require.InDelta(t, want.calls, run.Get("total_cost_usd").Num, 1e-9, limits)
		require.Contains(t, column(w.payloadsOf(id, "loop.budget.exceeded"), "budget"), want.reason)
		w.requireNoCheckpoint()
	}
	w, _ := servedWorkspace(t, openAIServer, "", "root: {id: lead, prompt: p, limits: {max_cost_usd: 1}}", "replies: [{text: hi}]")
	require.Contains(t, w.fails("run", "swarm.yaml"), "modeltest has no price")
}

func TestAFailedChildIsReportedToItsLeaderAndAFailedRootFailsTheCommand(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "", "root: {id: lead, prompt: p, children: [{id: good, prompt: p}, {id: bad, prompt: p}]}", `
replies:
  - {when: {agent: lead, turn: 1}, tool_calls: [{name: delegate, arguments: {tasks: [{agent: good, task: t}, {agent: bad, task: t}]}}]}
  - {when: {agent: good}, text: fine}
  - {when: {agent: bad}, error: out of order}
  - {when: {last: "fine\n\n## bad (failed)\nscripted: out of order"}, error: the leader saw it}`)
	r := w.try("", "run", "swarm.yaml")
	require.Equal(t, 1, r.status)
	require.Contains(t, r.stderr, "the leader saw it")
	id := swarmResult(t, r.stdout).Get("run_id").Str
	require.Equal(t, "failed", w.runs()[id].Get("status").Str)
	require.Len(t, w.payloadsOf(id, "parallel.child.failed"), 1)
	w.requireNoCheckpoint()
}

func TestMistakesInATopologyHaveFileLineAndKey(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "", `root:
  id: lead
  skills: [typo]
  children:
    - id: lead
      prompt: p
      limits: {max_iterations: 0}
skills:
  run:
    category: magic
    parameters: {x: {type: string}}
    command: [bash, -lc, "echo {{x}}", "{{y}}"]
    audit:
      log_inputs: some
`, "")
	said := w.fails("run", "swarm.yaml")
	for _, want := range []string{
		"swarm.yaml:1: root.prompt is missing", `swarm.yaml:3: root.skills[0] is "typo"`, `swarm.yaml:5: root.children[0].id is "lead"`,
		"swarm.yaml:7: root.children[0].limits.max_iterations must be positive", `swarm.yaml:10: skills.run.category is "magic"`,
		"swarm.yaml:12: skills.run.command[2] puts the model's text into a script", "swarm.yaml:12: skills.run.command[3] has {{y}}",
		`swarm.yaml:14: skills.run.audit.log_inputs is "some"`,
	} {
		require.Contains(t, said, want)
	}
	w.write("swarm.yaml", "root:\n  id: lead\n  promt: p\n")
	require.Contains(t, w.fails("run", "swarm.yaml"), `swarm.yaml:3: unknown field "promt" at root.promt`)
	w.write("swarm.yaml", "root: {id: lead, prompt: p}")
	w.write("workspace.yaml", "")
	require.Contains(t, w.fails("run", "swarm.yaml"), "no model is set up")
	w.requireNoCheckpoint()
}

func TestInitWritesAWorkspaceThatRuns(t *testing.T) {
	t.Parallel()
	w := &workspace{t: t, dir: t.TempDir()}
	w.run("init")
	r := w.try("", "run", "hello-swarm.yaml", "--input", "What day is it?")
	require.Zero(t, r.status, r.stderr)
	require.Contains(t, r.stderr, "scripted")
	require.Equal(t, []string{"today", "delegate"}, column(w.payloadsOf(swarmResult(t, r.stdout).Get("run_id").Str, "skill_invoked"), "skill_id"))

	w.write("workspace.yaml", "environment: mine")
	w.write("schemas/topology.json", "old")
	w.run("init")
	require.Equal(t, "environment: mine", w.fileText("workspace.yaml"))
	require.Equal(t, w.run("schema", "topology"), w.fileText("schemas/topology.json"))
}
