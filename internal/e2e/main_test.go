package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
)

// patience bounds every wait. It only ends a test that has hung; no test asserts on time.
const patience = 2 * time.Minute

var (
	binary string
	// scratch lasts as long as the test process.
	scratch string
)

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "swarmkit-e2e"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	if binary = os.Getenv("SWARMKIT_BIN"); binary == "" {
		if binary, err = goBuild("swarmkit", "../../cmd/swarmkit"); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// goBuild builds a package into the scratch folder.
func goBuild(name, pkg string) (string, error) {
	path := filepath.Join(scratch, name)
	args := []string{"build", "-ldflags=-s -w", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.Command("go", append(args, pkg)...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
}

// corpus returns a path in the recordings, or skips the test.
func corpus(t *testing.T, elem ...string) string {
	root := os.Getenv("SWARMKIT_CORPUS")
	if root == "" {
		t.Skip("SWARMKIT_CORPUS is not set")
	}
	return filepath.Join(root, filepath.Join(elem...))
}

// workspace is a fresh folder in which commands run.
type workspace struct {
	t   *testing.T
	dir string
	// env is added to each command's environment.
	env []string
	// binary, if it is set, is another build of swarmkit.
	binary string
}

// newWorkspace returns a workspace with this workspace.yaml.
func newWorkspace(t *testing.T, config string) *workspace {
	w := &workspace{t: t, dir: t.TempDir()}
	w.write("workspace.yaml", config)
	return w
}

// write writes a file in the workspace and returns its path.
func (w *workspace) write(name, content string) string {
	path := filepath.Join(w.dir, name)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// program prepares any program to run in the workspace, with none of this machine's settings for
// swarmkit, OpenTelemetry or model providers.
func (w *workspace) program(path string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		return slices.ContainsFunc([]string{"SWARMKIT_", "OTEL_", "ANTHROPIC_", "OPENAI_", "OLLAMA_"}, func(prefix string) bool { return strings.HasPrefix(v, prefix) })
	})
	cmd.Dir, cmd.Env = w.dir, append(append(cmd.Env, "GORACE=atexit_sleep_ms=0 halt_on_error=1", "TZ=UTC"), w.env...)
	cmd.WaitDelay = time.Second
	return cmd
}

func (w *workspace) command(args ...string) *exec.Cmd {
	return w.program(cmp.Or(w.binary, binary), args...)
}

// result is what a command left.
type result struct {
	stdout, stderr string
	status         int
}

// try runs a command to its end, with this input.
func (w *workspace) try(stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	cmd := w.command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	require.NotNil(w.t, cmd.ProcessState, "%v", err)
	require.NotContains(w.t, stderr.String(), "DATA RACE")
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// run runs a command that must succeed, and returns its output.
func (w *workspace) run(args ...string) string {
	w.t.Helper()
	r := w.try("", args...)
	require.Zero(w.t, r.status, "swarmkit %s: %s", strings.Join(args, " "), r.stderr)
	return r.stdout
}

// fails runs a command that must fail, and returns what it said.
func (w *workspace) fails(args ...string) string {
	w.t.Helper()
	r := w.try("", args...)
	require.NotZero(w.t, r.status, "swarmkit %s: %s", strings.Join(args, " "), r.stdout)
	return r.stderr
}

// json runs a command that must succeed, and returns its lines.
func (w *workspace) json(args ...string) []gjson.Result {
	w.t.Helper()
	return jsonLines(w.t, w.run(args...))
}

func jsonLines(t *testing.T, text string) (lines []gjson.Result) {
	for line := range strings.Lines(text) {
		require.True(t, gjson.Valid(line), "not JSON: %.200s", line)
		lines = append(lines, gjson.Parse(line))
	}
	return lines
}

// runs returns every run, children included, by id.
func (w *workspace) runs() map[string]gjson.Result {
	runs := map[string]gjson.Result{}
	for _, line := range w.json("status", "--all", "--limit", "0") {
		if line.Get("kind").Str == "run" {
			runs[line.Get("run_id").Str] = line
		}
	}
	return runs
}

// column returns one field of each line.
func column(lines []gjson.Result, path string) (values []string) {
	for _, line := range lines {
		values = append(values, line.Get(path).String())
	}
	return values
}

// eventually waits for a condition. It runs on the test's goroutine, so it may use require.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for giveUp, pause := time.Now().Add(patience), 5*time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		require.True(t, time.Now().Before(giveUp), "gave up waiting for %s", what)
		time.Sleep(pause)
	}
}

// process is a program in the background. It is killed when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output collects what a process writes, and can be read meanwhile.
type output struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (o *output) Write(b []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.b.Write(b)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.b.String()
}

func start(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, exited: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	cmd.Stderr = &p.stderr
	require.NoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // ProcessState has the result
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		require.NotContains(t, p.stderr.String(), "DATA RACE")
	})
	return p
}

func (w *workspace) start(args ...string) *process { return start(w.t, w.command(args...)) }

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// wait returns the exit status.
func (p *process) wait() int {
	p.t.Helper()
	eventually(p.t, "the process to exit", func() bool { return !p.running() })
	return p.cmd.ProcessState.ExitCode()
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have exited
	<-p.exited
}

// stop interrupts the process, which must then end well.
func (p *process) stop() {
	p.t.Helper()
	require.NoError(p.t, p.cmd.Process.Signal(os.Interrupt))
	require.Zero(p.t, p.wait(), p.stderr.String())
}
