package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

// Window is the least time between two checkpoints, and so about the longest that a committed
// record stays unsigned.
const Window = 500 * time.Millisecond

// ErrContradicted means that the store is not what the last checkpoint says. Nothing more is
// signed, so that the checkpoint stays as evidence.
var ErrContradicted = errors.New("the log contradicts its last checkpoint, so nothing more is signed; run `swarmkit verify`")

// Signer keeps a workspace's checkpoint up with its log. It is safe for concurrent use.
type Signer struct {
	log    *audit.Log
	path   string
	key    note.Signer
	public string
	// contradiction, once it is set at the start, never passes.
	contradiction error

	mu     sync.Mutex
	latest *Checkpoint
	// unlisted is the value to list the key with, until the store has it.
	unlisted []byte
}

// NewSigner makes the key on first use, and compares the log with the last checkpoint.
func NewSigner(ctx context.Context, ws *workspace.Workspace, log *audit.Log) (*Signer, error) {
	secret, err := secretOf(ws, true)
	if err != nil {
		return nil, err
	}
	if isFleeting(ws) {
		_ = os.Remove(pathOf(ws)) // that of the last process, if there was one
	}
	local, err := Load(ctx, ws, log)
	if err != nil {
		return nil, err
	}
	signing, public, err := keyPair(secret, local.Origin)
	if err != nil {
		return nil, err
	}
	s := &Signer{log: log, path: pathOf(ws), public: public, latest: local.Latest}
	if s.key, err = note.NewSigner(signing); err != nil {
		return nil, err
	}
	if s.latest != nil && s.latest.N == 0 && s.latest.Origin != local.Origin {
		s.latest = nil // of an empty log that has been replaced
	}
	if s.latest != nil && log.IsShared() && s.latest.N < log.Known().Pruned {
		s.latest = nil // the other nodes' retention has overtaken it
	}
	fault, adopted := local.Fault, log.Head()
	if s.latest != nil {
		if fault, adopted = Fits(*s.latest, local.Origin, local.Keys), 0; fault == nil {
			if fault = s.extends(ctx, *s.latest); fault != nil && !errors.Is(fault, audit.ErrDamaged) {
				return nil, fault
			}
		}
	}
	if fault != nil {
		s.contradiction = fmt.Errorf("%w (%v)", ErrContradicted, fault) //nolint:errorlint // the cause is for people only
	}
	if _, listed := local.Adopted[public]; !listed {
		s.unlisted = strconv.AppendInt(nil, adopted, 10)
	}
	return s, nil
}

// extends checks that the tree which is about to be signed has the checkpoint's as its prefix.
func (s *Signer) extends(ctx context.Context, c Checkpoint) error {
	bounds, err := s.log.Bounds(ctx)
	if err != nil {
		return err
	}
	current := s.log.Tree()
	if bounds.Head = current.N; c.N > bounds.Head || c.N < bounds.Pruned {
		return fmt.Errorf("%w: %d records were signed, and it holds positions %d to %d", audit.ErrDamaged, c.N, bounds.Pruned+1, bounds.Head)
	}
	hashes := audit.Hashes{Reader: s.log, Bounds: bounds}
	var frontier audit.Frontier
	for _, want := range []Checkpoint{c, {Tree: current}} {
		cover, err := hashes.Cover(ctx, audit.Range{After: frontier.Size, Through: want.N})
		if err != nil {
			return err
		}
		for _, t := range cover {
			frontier.Graft(t, nil)
		}
		if frontier.Tree() != want.Tree {
			return fmt.Errorf("%w: its first %d records are not those that were signed", audit.ErrDamaged, c.N)
		}
	}
	return nil
}

// PublicKey returns the key that checks the signer's checkpoints.
func (s *Signer) PublicKey() string { return s.public }

// Sign returns a checkpoint of all that is committed, once it is on disk.
func (s *Signer) Sign(ctx context.Context) (Checkpoint, error) {
	if s.contradiction != nil {
		return Checkpoint{}, s.contradiction
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if tree := s.log.Tree(); s.latest == nil || s.latest.Tree != tree || s.unlisted != nil {
		signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", s.key.Name(), tree.N, tree.Hash)}, s.key)
		if err != nil {
			return Checkpoint{}, err
		}
		next := Checkpoint{Origin: s.key.Name(), Tree: tree, Note: string(signed), Source: s.path}
		if err := next.WriteFile(s.path); err != nil {
			return Checkpoint{}, fmt.Errorf("write the checkpoint: %w", err)
		}
		s.latest = &next
	}
	// After the file, since a listed key without a checkpoint counts as a removal.
	if s.unlisted != nil {
		if err := s.log.SetState(ctx, keyState+s.public, s.unlisted); err != nil {
			return Checkpoint{}, err
		}
		s.unlisted = nil
	}
	return *s.latest, nil
}

// Run signs whenever the log has grown, until ctx ends. It reports the result of each attempt.
func (s *Signer) Run(ctx context.Context, report func(error)) {
	for {
		signed, err := s.Sign(ctx)
		if ctx.Err() != nil {
			return
		}
		if report(err); errors.Is(err, ErrContradicted) {
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(Window):
		}
		if err == nil {
			select {
			case <-ctx.Done():
			case <-s.log.Grown(signed.N):
			}
		}
	}
}
