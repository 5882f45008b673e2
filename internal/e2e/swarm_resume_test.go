package e2e

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
)

var runIDLine = regexp.MustCompile(`run_id: (\S+)\n`)

// runID waits for `swarmkit run` to print its run's id.
func (p *process) runID() (id string) {
	eventually(p.t, "the run's id", func() bool {
		alive := p.running()
		if match := runIDLine.FindStringSubmatch(p.stderr.String()); match != nil {
			id = match[1]
		}
		require.True(p.t, alive || id != "", p.stderr.String())
		return id != ""
	})
	return id
}

func (w *workspace) pendingID() string { return w.pendingReview().Get("review_queue_id").Str }

// turnstile holds each step of a run, a model call or a command, until the test lets it through.
type turnstile struct {
	scripted.Script
	arrivals chan arrival
}

type arrival struct {
	// step tells the step from the run's others.
	step    string
	command bool
	pass    func()
}

func (s *turnstile) hold(ctx context.Context, step string, command bool) {
	through := make(chan struct{})
	s.arrivals <- arrival{step, command, sync.OnceFunc(func() { close(through) })}
	select {
	case <-through:
	case <-ctx.Done():
	}
}

func (s *turnstile) Generate(ctx context.Context, request model.Request, onDelta func(model.Delta)) (model.Response, error) {
	s.hold(ctx, fmt.Sprint(request.System, request.Messages[0].Text, len(request.Messages)), false)
	return s.Script.Generate(ctx, request, onDelta)
}

// The run is interrupted in every one of its steps, and resumed each time.
func TestASwarmInterruptedAtEachStepResumesToTheSameResult(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"stop", "kill"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			w, gate := newWorkspace(t, ""), &turnstile{arrivals: make(chan arrival, 100)}
			commands := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { gate.hold(r.Context(), r.URL.Path, true) }))
			t.Cleanup(commands.Close)
			t.Cleanup(commands.CloseClientConnections)
			// One child at a time, so that no step is cut off but the one that is held.
			topology := strings.Replace(crewTopology, "  synthesis:", "  limits: {max_parallel: 1}\n  synthesis:", 1)
			w.write("swarm.yaml", strings.Replace(topology, `ran.txt;`, `ran.txt; curl -s --noproxy "*" "`+commands.URL+`/$1";`, 1))
			var err error
			gate.Script, err = scripted.Load(w.write("script.yaml", crewScript))
			require.NoError(t, err)
			w.env = modeltest.Anthropic(t, gate).Env()
			w.serve() // so that the many commands need not each open the store

			p := w.start("run", "swarm.yaml", "--input", "go")
			id, seen := p.runID(), map[string]int{}
			w.write("swarm.yaml", "a resumed run does not read this")
			for running := true; running; {
				select {
				case <-p.exited:
					running = false
				case a := <-gate.arrivals:
					if seen[a.step]++; seen[a.step] > 1 {
						require.False(t, a.command, "%s ran twice", a.step)
						require.Equal(t, 2, seen[a.step], "%s had finished", a.step)
						a.pass()
						continue
					}
					if how == "kill" {
						p.kill()
					} else {
						eventually(t, "the stop", func() bool { return w.try("", "stop", id).status == 0 })
						if a.command {
							a.pass() // a stop lets a command finish
						}
						select {
						case <-p.exited:
						case early := <-gate.arrivals: // the stop was still on its way when the next step began
							if early.command {
								seen[early.step]++
								early.pass()
							}
						}
						require.Equal(t, 130, p.wait(), p.stderr.String())
						require.Equal(t, "cancelled", w.runs()[id].Get("status").Str)
					}
					p = w.start("run", "--resume", id[:8])
					p.runID()
					a.pass() // after a kill, the command has run on without its engine
				}
			}
			require.Zero(t, p.wait(), p.stderr.String())
			require.Len(t, seen, 18)
			require.Equal(t, "all done", swarmResult(t, p.stdout.String()).Get("output").Str)
			require.Equal(t, "a\nb\nc\nd\ne\n", w.fileText("ran.txt"))
			runs := w.runs()
			require.Len(t, runs, 4)
			var tools int64
			for _, run := range runs {
				tools += run.Get("tool_calls").Int()
				require.Equal(t, "completed", run.Get("status").Str)
				require.Equal(t, runs[id].Get("trace_id").Str, run.Get("trace_id").Str)
			}
			require.EqualValues(t, 8, tools)
			w.requireNoCheckpoint()
			require.Contains(t, w.fails("run", "--resume", id), "no checkpoint")
		})
	}
}

// killer kills a process once it has printed some lines.
type killer struct {
	output
	lines int
	kill  chan struct{}
}

func (k *killer) Write(b []byte) (int, error) {
	before := k.lines
	if k.lines -= strings.Count(string(b), "\n"); before > 0 && k.lines <= 0 {
		close(k.kill)
	}
	return k.output.Write(b)
}

// Here the kills fall between steps too, and while children run in parallel.
func TestASwarmKilledAtAnyEventResumesToTheSameResult(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "", crewTopology, crewScript)
	args := []string{"run", "swarm.yaml"}
	for lines := 3; ; lines += 3 {
		cmd, out := w.command(args...), &killer{lines: lines, kill: make(chan struct{})}
		cmd.Stdout = out
		p := start(t, cmd)
		select {
		case <-out.kill:
			p.kill()
		case <-p.exited:
		}
		id := p.runID()
		if args = []string{"run", "--resume", id}; w.fileText(".swarmkit/resume/"+id+"/journal.jsonl") == "" {
			require.Greater(t, lines, 12)
			require.Equal(t, "completed", w.runs()[id].Get("status").Str, p.stderr.String())
			ended := w.payloadsOf(id, "run_ended")
			require.Equal(t, "all done", ended[len(ended)-1].Get("outputs").Str)
			break
		}
	}
	require.ElementsMatch(t, []string{"a", "b", "c", "d", "e"}, strings.Fields(w.fileText("ran.txt")))
}

// heldTopology has one command, which goes on once there is a file named go.
const heldTopology = `
root: {id: lead, prompt: p, skills: [pay]}
skills:
  pay:
    command: [sh, -c, 'echo $PPID >> ran.txt; until [ -e go ]; do sleep 0.02; done; echo paid']
`

const heldScript = `
replies:
  - {when: {turn: 1}, tool_calls: [{name: pay}]}
  - {when: {last: paid}, text: it went through}
  - {when: {last: chose not to run it again}, text: it was left}`

// startHeld starts a run of heldTopology, and waits until its command is running.
func (w *workspace) startHeld() *process {
	p := w.start("run", "swarm.yaml")
	eventually(w.t, "the command", func() bool { return strings.HasSuffix(w.fileText("ran.txt"), "\n") })
	return p
}

func TestACommandThatDiedWithItsRunIsRepeatedOnlyIfIdempotentOrApproved(t *testing.T) {
	t.Parallel()
	for answer, want := range map[string]struct {
		output string
		runs   int
	}{"idempotent": {"it went through", 2}, "approve": {"it went through", 2}, "reject": {"it was left", 1}} {
		t.Run(answer, func(t *testing.T) {
			t.Parallel()
			w := swarmWorkspace(t, "", heldTopology+fmt.Sprint("    idempotent: ", answer == "idempotent"), heldScript)
			p := w.startHeld()
			p.kill()
			group, err := strconv.Atoi(strings.TrimSpace(w.fileText("ran.txt")))
			require.NoError(t, err)
			require.NoError(t, syscall.Kill(-group, syscall.SIGKILL))
			w.write("go", "")
			if answer != "idempotent" {
				require.Equal(t, 3, w.try("", "run", "--resume", p.runID(), "--no-wait").status)
				w.run("review", answer, w.pendingID())
			}
			require.Equal(t, want.output, swarmResult(t, w.run("run", "--resume", p.runID())).Get("output").Str)
			require.Len(t, strings.Fields(w.fileText("ran.txt")), want.runs)
		})
	}
}

func TestAnMCPCallThatWasCutOffIsNotRepeatedUnasked(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	release := make(chan struct{})
	w := swarmWorkspace(t, shopCredentials, shopServer(t, func(context.Context, string) (int, error) {
		calls.Add(1)
		<-release
		return 1, nil
	}), "replies: [{when: {turn: 1}, tool_calls: [{name: count, arguments: {item: nails}}]}, {text: done}]")
	w.write("shop.token", "let-me-in")
	p := w.start("run", "swarm.yaml")
	eventually(t, "the call", func() bool { return calls.Load() == 1 })
	p.kill()
	close(release)
	require.Equal(t, 3, w.try("", "run", "--resume", p.runID(), "--no-wait").status)
	require.EqualValues(t, 1, calls.Load())
	w.run("review", "approve", w.pendingID())
	w.run("run", "--resume", p.runID())
	require.EqualValues(t, 2, calls.Load())
}

func TestOnlyOneOfTwoResumesProceedsAndTheCheckpointIsPrivate(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "", heldTopology, heldScript)
	p := w.startHeld()
	id := p.runID()
	require.Contains(t, w.fails("run", "--resume", id), "under way in another process")
	require.Contains(t, w.fails("run", "--discard", id), "under way in another process")
	p.kill()
	require.NoError(t, filepath.WalkDir(filepath.Join(w.dir, ".swarmkit", "resume"), func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		require.NoError(t, err)
		require.Zero(t, info.Mode().Perm()&0o077, path)
		return nil
	}))
	// The crash also cut a line of the journal short.
	journal := ".swarmkit/resume/" + id + "/journal.jsonl"
	w.write(journal, w.fileText(journal)+`{"key":"half`)

	first, second := w.start("run", "--resume", id), w.start("run", "--resume", id)
	select {
	case <-first.exited:
		first, second = second, first
	case <-second.exited:
	}
	require.Contains(t, second.stderr.String(), "under way in another process")
	w.write("go", "")
	require.Zero(t, first.wait(), first.stderr.String())
	require.Len(t, strings.Fields(w.fileText("ran.txt")), 1)
}

func TestASwarmAsksOnceForWhatPolicyWantsConfirmed(t *testing.T) {
	t.Parallel()
	w := swarmWorkspace(t, "governance: {rules: [{effect: confirm, actions: [pay]}]}", heldTopology, heldScript)
	w.write("go", "")
	r := w.try("", "run", "swarm.yaml", "--no-wait")
	require.Equal(t, 3, r.status, r.stderr)
	id := swarmResult(t, r.stdout).Get("run_id").Str
	require.Equal(t, 3, w.try("", "run", "--resume", id, "--no-wait").status)
	require.Empty(t, w.fileText("ran.txt"))
	w.run("review", "approve", w.pendingID())
	require.Equal(t, "it went through", swarmResult(t, w.run("run", "--resume", id, "--no-wait")).Get("output").Str)

	r = w.try("", "run", "swarm.yaml", "--no-wait")
	w.run("run", "--discard", swarmResult(t, r.stdout).Get("run_id").Str)
	w.requireNoCheckpoint()
}
