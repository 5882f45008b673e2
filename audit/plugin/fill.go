package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/swarmkit/swarmkit/audit"
)

// fillBytes bounds the payloads that are gathered for one write to the cache.
const fillBytes = 16 << 20

// filler turns entries back into commits.
type filler struct {
	frontier audit.Frontier
	hasher   audit.Hasher
	commit   audit.Commit
	groups   map[int64]*audit.Envelope
	bytes    int
}

// fill copies to the cache what the store has beyond it.
func (a *adapter) fill(ctx context.Context) error {
	bounds, err := a.cache.Bounds(ctx)
	if err != nil {
		return err
	}
	log, err := a.logID(ctx)
	if err != nil {
		return err
	}
	f := &filler{groups: map[int64]*audit.Envelope{}}
	if f.frontier, err = audit.LoadFrontier(ctx, a.cache, bounds.Pruned, bounds.Head); err != nil {
		return err
	}
	for entry, err := range a.store.Query(ctx, audit.Range{After: bounds.Head, Through: math.MaxInt64}) {
		if err == nil && log == "" {
			log, err = entry.Log, a.SetState(ctx, audit.StateID, []byte(entry.Log))
		}
		if err != nil {
			return err
		} else if entry.Log != log {
			return fmt.Errorf("the plugin's store holds the log %s, and %s is of the log %s: move that file away, or use another store", entry.Log, CacheFile, log)
		}
		if f.isFullBefore(&entry) {
			if err := a.cache.Append(ctx, f.commit); err != nil {
				return err
			}
			f = &filler{frontier: f.frontier, groups: map[int64]*audit.Envelope{}}
		}
		if err := f.add(&entry); err != nil {
			return err
		}
	}
	return a.cache.Append(ctx, f.commit)
}

// isFullBefore cuts only between commits, which share no envelope.
func (f *filler) isFullBefore(next *Entry) bool {
	n := len(f.commit.Records)
	return (n >= audit.Page || f.bytes >= fillBytes) && f.commit.Records[n-1].Received != next.Received
}

func (f *filler) add(entry *Entry) error {
	if f.frontier.Size == 0 && entry.Before != "" {
		if err := json.Unmarshal([]byte(entry.Before), &f.commit.Subtrees); err != nil {
			return fmt.Errorf("%w: position %d: %w", audit.ErrDamaged, entry.Position, err)
		}
		for _, t := range f.commit.Subtrees {
			f.frontier.Edge, f.frontier.Size = append(f.frontier.Edge, t), t.Range().Through
		}
	}
	if entry.Position != f.frontier.Size+1 {
		return fmt.Errorf("%w: the plugin's store has position %d where %d should be", audit.ErrDamaged, entry.Position, f.frontier.Size+1)
	}
	e := f.groups[entry.Group]
	if e == nil {
		e = entry.envelope()
		f.groups[entry.Group], f.commit.Envelopes = e, append(f.commit.Envelopes, e)
	}
	e.Last = entry.Position
	r := audit.Record{Position: entry.Position, ID: entry.ID, Name: entry.Name, Time: entry.Time, Seq: entry.Seq, Payload: entry.Payload, Envelope: e}
	leaf := f.hasher.LeafHash(&r)
	r.Tag = leaf[0]
	f.commit.Records, f.commit.Subtrees = append(f.commit.Records, r), f.frontier.Add(leaf, f.commit.Subtrees)
	f.bytes += len(r.Payload)
	return nil
}
