package swarm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.opentelemetry.io/otel/propagation"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
)

// keeper starts a command and notes its exit status, even if the engine is killed meanwhile. The
// text is fixed: the command is its arguments, and is never parsed. Descriptor 3 is the state file,
// locked for as long as the keeper lives. On 4 the engine says that the start is on disk.
const keeper = `read -r go <&4 || { echo ` + unstarted + ` >&3; exit; }; "$@" 3>&- 4<&-; echo $? >&3`

const (
	unstarted = "unstarted"
	// maxOutput ends a command that would fill the disk.
	maxOutput = 64 << 20
	poll      = 20 * time.Millisecond
)

func (e *Engine) bindCommand(t *tool) error {
	program, err := e.program(t.Command[0])
	if err != nil {
		return err
	}
	env, err := e.environment(t.EnvRefs)
	t.perform = func(ctx context.Context, s *step) (string, error) {
		c := &command{step: s, program: program, env: env, base: filepath.Join(e.checkpoint.dir, idOf(s.key))}
		return c.perform(ctx)
	}
	return err
}

// program returns an absolute path, which the keeper cannot take for a builtin of the shell.
func (e *Engine) program(name string) (string, error) {
	if strings.Contains(name, "/") {
		name = e.checkpoint.Topology.path(name)
	}
	return exec.LookPath(name)
}

// command is one call of a command skill. Its state and streams are files in the checkpoint.
type command struct {
	*step
	program string
	env     []string
	base    string
}

func (c *command) perform(ctx context.Context) (string, error) {
	// A command that an earlier execution started may still be running.
	if err := c.await(ctx, nil); err != nil {
		return "", err
	}
	pid, status := c.state()
	if status == "" && pid != 0 {
		if err := c.mayRepeat(ctx, strconv.Itoa(pid)); err != nil {
			return "", err
		}
	}
	if status == "" || status == unstarted {
		if err := c.start(ctx); err != nil {
			return "", err
		}
		if _, status = c.state(); status == "" {
			return "", cmp.Or(swarmkit.Check(ctx), errors.New("the command was killed"))
		}
	}
	output, err := c.read(".out")
	if status == "0" || err != nil {
		return output, err
	}
	complaint, err := c.read(".err")
	code, _ := strconv.Atoi(status) // the keeper wrote it
	return "", cmp.Or[error](err, exitError{&detailedError{"exit status " + status, output + complaint}, code})
}

type exitError struct {
	error
	code int
}

func (e exitError) ExitCode() int { return e.code }
func (e exitError) Unwrap() error { return e.error }

// state returns the keeper's process id if it was started, and its last word if it had one.
func (c *command) state() (pid int, status string) {
	text, _ := os.ReadFile(c.base + ".state") // no file means no start
	for word := range strings.FieldsSeq(string(text)) {
		if number, ok := strings.CutPrefix(word, "pid="); ok {
			pid, _ = strconv.Atoi(number)
		} else {
			status = word
		}
	}
	return pid, status
}

func (c *command) start(ctx context.Context) error {
	arguments, err := argv(c.tool.Command, c.arguments)
	if err = cmp.Or(err, swarmkit.Check(ctx), os.WriteFile(c.base+".in", []byte(c.arguments+"\n"), 0o600)); err != nil {
		return err
	}
	// The keeper has its own copies, and the lock lasts until every copy is closed.
	var files []*os.File
	closeFiles := func() {
		for _, f := range files {
			_ = f.Close()
		}
	}
	defer closeFiles()
	open := func(suffix string, flags int) *os.File {
		f, failure := os.OpenFile(c.base+suffix, flags, 0o600)
		files, err = append(files, f), cmp.Or(err, failure)
		return f
	}
	const fresh = os.O_WRONLY | os.O_CREATE | os.O_TRUNC | os.O_APPEND
	cmd := exec.Command("/bin/sh", append([]string{"-c", keeper, c.tool.name, c.program}, arguments[1:]...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = open(".in", os.O_RDONLY), open(".out", fresh), open(".err", fresh)
	state := open(".state", fresh)
	gate, signal, pipeErr := os.Pipe()
	if files = append(files, gate, signal); cmp.Or(err, pipeErr) != nil {
		return cmp.Or(err, pipeErr)
	}
	trace := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, trace)
	cmd.Dir, cmd.Env = c.checkpoint.Topology.Dir, append([]string{}, c.env...)
	cmd.Env = append(cmd.Env, "TRACEPARENT="+trace.Get("traceparent"))
	// In a session of its own, Ctrl-C does not cut it off half way.
	cmd.ExtraFiles, cmd.SysProcAttr = []*os.File{state, gate}, &syscall.SysProcAttr{Setsid: true}
	if err := tryLock(state); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the state file has the status
		close(exited)
	}()
	if _, err = fmt.Fprintf(state, "pid=%d\n", cmd.Process.Pid); err == nil && !c.tool.Idempotent {
		err = errors.Join(state.Sync(), c.checkpoint.sync())
	}
	if err == nil {
		_, err = signal.WriteString("\n")
	}
	closeFiles()
	err = cmp.Or(err, c.await(ctx, exited))
	<-exited
	return err
}

// await returns once no keeper is at work on the step. It ends one that passes a limit. A stop ends
// only an idempotent command: any other is left to finish.
func (c *command) await(ctx context.Context, exited <-chan struct{}) (cause error) {
	state, err := os.Open(c.base + ".state")
	if err != nil {
		return nil //nolint:nilerr // it was never started
	}
	defer state.Close()
	began, err := state.Stat()
	if err != nil {
		return err
	}
	for errors.Is(tryLock(state), syscall.EWOULDBLOCK) {
		switch {
		case cause != nil:
		case time.Since(began.ModTime()) > c.tool.timeout():
			cause = fmt.Errorf("the command took more than %s: %w", c.tool.timeout(), context.DeadlineExceeded)
		case c.size(".out")+c.size(".err") > maxOutput:
			cause = fmt.Errorf("the command wrote more than %d MiB", maxOutput>>20)
		case c.tool.Idempotent && ctx.Err() != nil:
			cause = context.Cause(ctx)
		}
		if pid, _ := c.state(); cause != nil && pid > 1 {
			_ = syscall.Kill(-pid, syscall.SIGKILL) // the lock shows that the id is still the keeper's
		}
		select {
		case <-exited:
			return cause
		case <-time.After(poll):
		}
	}
	return cause
}

func (c *command) size(suffix string) int64 {
	if info, err := os.Stat(c.base + suffix); err == nil {
		return info.Size()
	}
	return 0
}

func (c *command) read(suffix string) (string, error) {
	f, err := os.Open(c.base + suffix)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxResult+1))
	return strings.ToValidUTF8(string(text), "\uFFFD"), err
}
