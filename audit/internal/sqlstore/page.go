package sqlstore

import (
	"context"

	"github.com/swarmkit/swarmkit/audit"
)

// PageEnd implements [audit.Pager].
func (s *Store) PageEnd(ctx context.Context, r audit.Range) (int64, error) {
	pages, err := s.pages(ctx, r, "")
	return pages[0].Through, err
}

// pages cuts a range so that the large records of each part come to about [audit.PageBytes].
func (s *Store) pages(ctx context.Context, r audit.Range, filter string, args ...any) (pages []audit.Range, err error) {
	var position, size, bytes int64
	// The condition on the length is that of the index records_large.
	err = s.db.Query(ctx, []any{&position, &size}, func() {
		if bytes += size; bytes >= audit.PageBytes && position < r.Through {
			pages, r.After, bytes = append(pages, audit.Range{After: r.After, Through: position}), position, 0
		}
	}, `SELECT position, octet_length(payload) FROM records
		WHERE position > $1 AND position <= $2 AND octet_length(payload) > 4096 `+filter+` ORDER BY position`,
		append([]any{r.After, r.Through}, args...)...)
	return append(pages, r), err
}
