package swarm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/google/uuid"

	"github.com/swarmkit/swarmkit/runtime/workspace"
)

const (
	checkpointsDir = "resume"
	journalFile    = "journal.jsonl"
	// startKey holds the journal's first entry. Its number is the version of the format.
	startKey = "start/1"
)

// Start is what a run begins with. A resumed run keeps it, even if the topology's file has changed.
type Start struct {
	Topology *Topology
	Input    string
	// Trigger is recorded as trigger_source.
	Trigger string
	// Scripted makes every agent use its model's fallback_script.
	Scripted bool
}

// Checkpoint is a run's journal of finished steps, held by one process at a time. It is not
// redacted, so only its owner may read it.
type Checkpoint struct {
	Start
	RunID string
	dir   string

	mu    sync.Mutex
	file  *os.File
	steps map[string]json.RawMessage
	// broken is the first failed write. Nothing may follow half a line.
	broken error
}

type entry struct {
	Key   string          `json:"key"`
	Value json.RawMessage `json:"value"`
}

// Begin makes the checkpoint of a new run.
func Begin(ws *workspace.Workspace, start Start) (*Checkpoint, error) {
	c := &Checkpoint{Start: start, RunID: uuid.NewString(), steps: map[string]json.RawMessage{}}
	c.dir = ws.State(checkpointsDir, c.RunID)
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, err
	}
	err := c.open(os.O_CREATE)
	if err == nil {
		err = c.put(startKey, start)
	}
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	return c, nil
}

// Resumable lists the runs that have a checkpoint.
func Resumable(ws *workspace.Workspace) (ids []string) {
	entries, _ := os.ReadDir(ws.State(checkpointsDir)) // no folder means no checkpoints
	for _, e := range entries {
		ids = append(ids, e.Name())
	}
	return ids
}

// Reopen takes over the checkpoint of the run that a unique prefix names.
func Reopen(ws *workspace.Workspace, prefix string) (*Checkpoint, error) {
	ids := slices.DeleteFunc(Resumable(ws), func(id string) bool { return prefix == "" || !strings.HasPrefix(id, prefix) })
	missing := fmt.Errorf("no checkpoint in %s matches %q: only the root run of a topology has one, and only until it is done", ws.State(checkpointsDir), prefix)
	if len(ids) == 0 {
		return nil, missing
	} else if len(ids) > 1 {
		return nil, fmt.Errorf("%q names several runs: %s", prefix, strings.Join(ids, ", "))
	}
	c := &Checkpoint{RunID: ids[0], dir: ws.State(checkpointsDir, ids[0]), steps: map[string]json.RawMessage{}}
	if err := c.open(0); errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	if err := c.read(); err != nil {
		return nil, errors.Join(fmt.Errorf("the checkpoint %s: %w", c.dir, err), c.Close())
	}
	return c, nil
}

func (c *Checkpoint) open(flags int) (err error) {
	path := filepath.Join(c.dir, journalFile)
	if c.file, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|flags, 0o600); err != nil {
		return err
	}
	if err = tryLock(c.file); errors.Is(err, syscall.EWOULDBLOCK) {
		err = fmt.Errorf("run %s is under way in another process", c.RunID)
	} else if err == nil {
		_, err = os.Stat(path) // the last holder may have finished the run meanwhile
	}
	if err != nil {
		_ = c.file.Close()
	}
	return err
}

func tryLock(f *os.File) error { return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) }

func (c *Checkpoint) read() error {
	text, err := io.ReadAll(c.file)
	if err != nil {
		return err
	}
	// A last line with no end was being written at a crash.
	text = text[:bytes.LastIndexByte(text, '\n')+1]
	for line := range bytes.Lines(text) {
		var e entry
		if json.Unmarshal(line, &e) != nil {
			return errors.New("it is damaged, so there is no telling which steps have finished")
		}
		c.steps[e.Key] = e.Value
	}
	if !c.get(startKey, &c.Start) {
		return errors.New("it has no start that this version of swarmkit reads")
	}
	return c.file.Truncate(int64(len(text)))
}

// get reports whether the step has finished, and reads its result.
func (c *Checkpoint) get(key string, into any) bool {
	c.mu.Lock()
	value, ok := c.steps[key]
	c.mu.Unlock()
	return ok && json.Unmarshal(value, into) == nil
}

// put records a step. It then survives the process; with sync, also the machine.
func (c *Checkpoint) put(key string, result any) error {
	value, err := json.Marshal(result)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return c.broken
	}
	if _, err := fmt.Fprintf(c.file, "{\"key\":%q,\"value\":%s}\n", key, value); err != nil {
		c.broken = fmt.Errorf("writing the checkpoint: %w", err)
		return c.broken
	}
	c.steps[key] = value
	return nil
}

// sync comes before anything that must not happen twice.
func (c *Checkpoint) sync() error {
	dir, err := os.Open(c.dir)
	if err != nil {
		return err
	}
	return errors.Join(c.file.Sync(), dir.Sync(), dir.Close())
}

// failure returns why the journal takes no more steps, if it does not.
func (c *Checkpoint) failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.broken
}

// Close lets another process resume the run.
func (c *Checkpoint) Close() error { return c.file.Close() }

// Remove deletes the checkpoint and closes it.
func (c *Checkpoint) Remove() error {
	// The journal goes first: with only some of the other files left, a finished command might run again.
	return cmp.Or(os.Remove(filepath.Join(c.dir, journalFile)), os.RemoveAll(c.dir), c.Close())
}
