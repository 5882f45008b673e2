package audit

import "context"

// PruneThrough removes the records up to and including a position, which must end a commit and
// lie before the head. The rest of the log stays verifiable.
func (l *Log) PruneThrough(ctx context.Context, through int64) error {
	bounds, err := l.Bounds(ctx)
	if err != nil || through <= bounds.Pruned {
		return err
	}
	frontier, err := LoadFrontier(ctx, l.Provider, bounds.Pruned, through)
	if err != nil {
		return err
	}
	if err := l.Prune(ctx, through, frontier.Edge); err != nil {
		// It may have failed after the records were gone, while it freed their space.
		if now, unknown := l.Provider.Bounds(ctx); unknown == nil {
			l.notePruned(now.Pruned)
		}
		return err
	}
	l.notePruned(through)
	return nil
}

func (l *Log) notePruned(through int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pruned = max(l.pruned, through)
}
