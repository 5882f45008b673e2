package audit

import (
	"context"
	"fmt"
)

// catchUp takes in the records that the store has beyond the log's head.
func (l *Log) catchUp(ctx context.Context) error {
	bounds, err := l.Provider.Bounds(ctx)
	if err != nil {
		return err
	}
	return l.catchUpTo(ctx, bounds)
}

func (l *Log) catchUpTo(ctx context.Context, bounds Bounds) error {
	known := l.frontier.Size
	switch {
	case bounds.Head < known:
		return fmt.Errorf("%w: it ends at position %d, after it had reached %d", ErrDamaged, bounds.Head, known)
	case bounds.Pruned > known:
		return l.startFrom(ctx, bounds)
	}
	l.notePruned(bounds.Pruned)
	if bounds.Head == known && !l.unsure {
		return nil
	}
	// The last known record is read again: a database that was rolled back may have grown differently.
	err := Scan(ctx, l.Provider, Range{max(known-1, 0), bounds.Head}, func(records []Record) error {
		if records[0].Position == known {
			if records[0].Received != l.received {
				return fmt.Errorf("%w: position %d is not the record that was stored there", ErrDamaged, known)
			}
			if records = records[1:]; len(records) == 0 {
				return nil
			}
		}
		frontier := l.frontier.Clone()
		if err := frontier.extend(records); err != nil {
			return err
		}
		l.seen.mark(records, func(int) {})
		l.publish(records, frontier)
		return nil
	})
	if err == nil && l.frontier.Size != bounds.Head {
		err = fmt.Errorf("%w: position %d is missing", ErrDamaged, l.frontier.Size+1)
	}
	l.unsure = l.unsure && err != nil
	return err
}

// startFrom takes up the log at its head, and forgets what it knew: when it is opened, and when
// another node has pruned records that this one never saw.
func (l *Log) startFrom(ctx context.Context, bounds Bounds) error {
	frontier, err := LoadFrontier(ctx, l.Provider, bounds.Pruned, bounds.Head)
	if err != nil {
		return err
	}
	last, err := l.Provider.Read(ctx, Range{bounds.Head - 1, bounds.Head})
	if err != nil {
		return err
	}
	seen := newSeen()
	if err := l.RunKeys(ctx, func(key RunKey) { seen.stored.Add(int64(key)) }); err != nil {
		return err
	}
	if l.seen = seen; len(last) > 0 {
		l.received = last[0].Received
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.frontier, l.pruned, l.recent = frontier, bounds.Pruned, recent{}
	close(l.grown)
	l.grown = make(chan struct{})
	return nil
}
