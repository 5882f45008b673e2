// Package trigger starts runs of topologies on a schedule, a webhook, a change of files or request.
//
// Each run is a `swarmkit run` of its own. It cannot take the server down, and it outlives a restart.
package trigger

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/api"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// What a trigger and the `swarmkit run` that it starts agree on.
const (
	// Flag takes the run's trigger_source.
	Flag = "trigger-source"
	// Started begins the line on stderr that has the run's id.
	Started = "run_id: "
	// MaxInput is the most bytes in a run's input.
	MaxInput = 4 << 20
)

// KeepSlot keeps the lock that a triggered run inherits from passing on to the commands it starts.
func KeepSlot() { syscall.CloseOnExec(3) }

const webhookRuns = 8

// FiredPrefix starts the state key of each firing that had a key. Its value is the run's id, a space
// and the time.
const FiredPrefix = "trigger/fired/"

// IsCommand is set in a program that has swarmkit's commands. A collector that has only the exporter
// starts runs with the swarmkit on its PATH.
var IsCommand bool

// Server is what triggers need of the server they are in.
type Server struct {
	Log *audit.Log
	API *http.ServeMux
	// Go runs background work, and GoAlone does so on one node of a fleet.
	Go      func(work func(context.Context))
	GoAlone func(name string, work func(context.Context))
	// Missed is told of each firing that starts no run.
	Missed func(id, kind string, why error)
}

// Set is a workspace's triggers.
type Set struct {
	Server
	ws *workspace.Workspace
	// program is the swarmkit command.
	program  string
	triggers map[string]*trigger
}

type trigger struct {
	workspace.Trigger
	// mu is held through a firing.
	mu sync.Mutex
}

// Firing is one occasion for a run.
type Firing struct {
	ID    string `json:"id"`
	Input string `json:"input,omitempty"`
	// Key, if set, makes a repeat of the firing return the same run.
	Key string `json:"key,omitempty"`
}

// Fired names the run that a firing started.
type Fired struct {
	TriggerID string `json:"trigger_id"`
	RunID     string `json:"run_id"`
}

// New returns the workspace's triggers, none of which fires yet.
func New(ws *workspace.Workspace, server Server) *Set {
	s := &Set{Server: server, ws: ws, triggers: map[string]*trigger{}}
	for _, t := range ws.Triggers {
		if t.Webhook != nil {
			t.MaxRuns = cmp.Or(t.MaxRuns, webhookRuns)
		}
		t.MaxRuns = max(t.MaxRuns, 1)
		s.triggers[t.ID] = &trigger{Trigger: t}
	}
	return s
}

// Start mounts the webhooks, and starts the schedules and watches.
func (s *Set) Start() (err error) {
	if len(s.triggers) == 0 {
		return nil
	}
	if s.program, err = os.Executable(); !IsCommand {
		s.program, err = exec.LookPath("swarmkit")
	}
	if err != nil {
		return fmt.Errorf("triggers need the swarmkit command: %w", err)
	}
	if err := os.MkdirAll(s.ws.State("triggers"), 0o700); err != nil {
		return err
	}
	host, _ := os.Hostname() // with none, no trigger that names a host fires
	for _, t := range s.triggers {
		switch {
		case t.Host != "" && !strings.EqualFold(t.Host, host):
		case t.Cron != "":
			err = s.startSchedule(t)
		case t.Watch != "":
			err = s.startWatch(t)
		case t.Webhook != nil:
			err = s.mountWebhook(t)
		}
		if err != nil {
			return fmt.Errorf("the trigger %s: %w", t.ID, err)
		}
	}
	return nil
}

// Fire starts a run, and returns once it has begun. Kind says what fired.
func (s *Set) Fire(ctx context.Context, kind string, f Firing) (Fired, error) {
	t := s.triggers[f.ID]
	if t == nil {
		return Fired{}, api.Errorf(http.StatusNotFound, "the server has no trigger %q; it has: %s", f.ID, cmp.Or(strings.Join(slices.Sorted(maps.Keys(s.triggers)), ", "), "none"))
	}
	runID, err := s.fire(ctx, t, kind, f)
	if err != nil && ctx.Err() == nil {
		s.Missed(t.ID, kind, err)
	}
	return Fired{t.ID, runID}, err
}

func (s *Set) fire(ctx context.Context, t *trigger, kind string, f Firing) (runID string, err error) {
	if len(f.Input) > MaxInput {
		return "", api.Invalid("the input is larger than the limit of %d MiB", MaxInput>>20)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// The key is hashed, since it may be a signature that is still valid.
	digest := sha256.Sum256([]byte(t.ID + "\x00" + f.Key))
	fired := FiredPrefix + hex.EncodeToString(digest[:16])
	if f.Key != "" {
		if earlier, err := audit.StateValue(ctx, s.Log, fired); err != nil || earlier != nil {
			runID, _, _ = strings.Cut(string(earlier), " ")
			return runID, err
		}
	}
	slot, err := s.takeSlot(t)
	if err != nil {
		return "", err
	}
	defer slot.Close()
	if runID, err = s.launch(ctx, t, kind, cmp.Or(f.Input, t.Input), slot); err == nil && f.Key != "" {
		// The run has begun either way, and an error would only make the sender repeat it.
		if err := s.Log.SetState(context.WithoutCancel(ctx), fired, time.Now().UTC().AppendFormat([]byte(runID+" "), time.RFC3339)); err != nil {
			slog.Warn("A firing could not be remembered, so a repeat would start another run", "trigger", t.ID, "error", err)
		}
	}
	return runID, err
}

// Forget drops the firings from before a time, whose repeats then fire again. GitHub's signature
// never expires, so the time should be as early as the log's oldest records.
func Forget(ctx context.Context, log *audit.Log, before time.Time) error {
	firings, err := log.State(ctx, FiredPrefix)
	if err != nil {
		return err
	}
	for key, value := range firings {
		_, stamp, _ := strings.Cut(string(value), " ")
		if at, err := time.Parse(time.RFC3339, stamp); err != nil || !at.Before(before) {
			continue
		}
		if err := log.SetState(ctx, key, nil); err != nil {
			return err
		}
	}
	return nil
}

// takeSlot locks one of the trigger's files. The run holds the lock until its process ends, so the
// count is right after a crash or a restart of either side.
func (s *Set) takeSlot(t *trigger) (*os.File, error) {
	for i := range t.MaxRuns {
		slot, err := os.OpenFile(s.ws.State("triggers", fmt.Sprintf("%s.%d.lock", t.ID, i)), os.O_CREATE|os.O_RDONLY, 0o600)
		if err != nil {
			return nil, err
		}
		if syscall.Flock(int(slot.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil {
			return slot, nil
		}
		_ = slot.Close()
	}
	return nil, api.Errorf(http.StatusTooManyRequests, "%s has as many runs under way as max_runs allows (%d)", t.ID, t.MaxRuns)
}

func (s *Set) launch(ctx context.Context, t *trigger, kind, input string, slot *os.File) (string, error) {
	// A file, unlike a pipe, is whole even if the server dies; and unlike an argument, it is private.
	stdin, err := os.CreateTemp(s.ws.State("triggers"), "input")
	if err != nil {
		return "", err
	}
	defer stdin.Close()
	if err := os.Remove(stdin.Name()); err != nil {
		return "", err
	}
	if _, err := stdin.WriteAt([]byte(input), 0); err != nil {
		return "", err
	}
	cmd := exec.Command(s.program, "run", s.ws.Path(t.Topology), "--workspace", s.ws.Dir, "--quiet", "--input", "@-", "--"+Flag, kind+":"+t.ID)
	cmd.Stdin, cmd.ExtraFiles, cmd.SysProcAttr = stdin, []*os.File{slot}, &syscall.SysProcAttr{Setsid: true}
	stderr, err := cmd.StderrPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return "", err
	}
	started, failed := make(chan string, 1), make(chan error, 1)
	go func() {
		var said []string
		for lines := bufio.NewScanner(stderr); lines.Scan(); said = append(said, strings.TrimPrefix(lines.Text(), "swarmkit: ")) {
			if runID, ok := strings.CutPrefix(lines.Text(), Started); ok {
				started <- runID
				break
			}
		}
		_, _ = io.Copy(io.Discard, stderr) // from here on, the log tells
		if err := cmd.Wait(); len(said) > 0 {
			failed <- errors.New(strings.Join(said, "\n"))
		} else {
			failed <- cmp.Or(err, io.ErrUnexpectedEOF)
		}
		close(started)
	}()
	select {
	case runID, ok := <-started:
		if ok {
			return runID, nil
		}
		return "", fmt.Errorf("the run did not start: %w", <-failed)
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
