package connect

import (
	"context"
	"net/http"

	"github.com/swarmkit/swarmkit/audit"
)

// snapshot is a shared log as it was when a reader found its tables to match. Unlike a file, such
// a log can grow while it is open read-only.
type snapshot struct {
	audit.Reader
	bounds audit.Bounds
}

func (s *snapshot) Bounds(context.Context) (audit.Bounds, error) { return s.bounds, nil }

func (s *snapshot) PageEnd(ctx context.Context, r audit.Range) (int64, error) {
	return audit.FirstPage(ctx, s.Reader, r).Through, nil
}

// whileCurrent serves calls until the log has moved. Then it closes the reader, and the client
// repeats its call to an owner, who brings the tables up to date.
func (s *snapshot) whileCurrent(r *reader, calls http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if bounds, err := s.Reader.Bounds(req.Context()); err != nil || bounds != s.bounds {
			r.close()
			return
		}
		calls.ServeHTTP(w, req)
	})
}
