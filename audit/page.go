package audit

import "context"

// PageBytes is about the most that the large records of one page should hold.
const PageBytes = 16 << 20

// Pager is a reader that knows where its large records lie. Without one, a page is bounded only
// by its number of records.
type Pager interface {
	// PageEnd returns how far one read of a range should go to stay near [PageBytes]: at least
	// one position, and at most to the range's end.
	PageEnd(ctx context.Context, r Range) (int64, error)
}

// FirstPage returns as much of the start of a range as one read should take. If the reader cannot
// tell, that is all of it, and the read meets the same trouble.
func FirstPage(ctx context.Context, reader Reader, r Range) Range {
	if pager, ok := reader.(Pager); ok && r.Through > r.After+1 {
		if end, err := pager.PageEnd(ctx, r); err == nil {
			r.Through = end
		}
	}
	return r
}

// PageEnd implements [Pager].
func (l *Log) PageEnd(ctx context.Context, r Range) (int64, error) {
	l.mu.RLock()
	inMemory := len(l.recent.commits) > 0 && l.recent.commits[0][0].Position <= r.After+1
	l.mu.RUnlock()
	if inMemory {
		return r.Through, nil
	}
	return FirstPage(ctx, l.Provider, r).Through, nil
}
