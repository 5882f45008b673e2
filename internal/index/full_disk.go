package index

import (
	"context"
	"errors"
	"time"

	"github.com/swarmkit/swarmkit/internal/duck"
)

// retryDisk is the least time in memory before the file is tried again.
const retryDisk = 10 * time.Second

// advanceAnywhere is advanceHere that goes on in memory while the disk is full, so that queries
// still get every record. The file stays valid up to its last flush, and is caught up later.
func (w *Writer) advanceAnywhere(ctx context.Context, through int64, flush bool) error {
	inMemory := !w.leftDisk.IsZero()
	// A log that takes records again has space again.
	if inMemory && time.Since(w.leftDisk) > retryDisk && w.mark > w.leftDisk.Add(retryDisk).UnixNano() {
		through, flush, inMemory = max(through, w.added), true, false
		_ = w.DB.MoveToFile(w.path) // if this fails, so does the next flush
		w.leftDisk = time.Time{}
		w.rewind(context.WithoutCancel(ctx))
	}
	err := w.advanceHere(ctx, through, flush)
	if inMemory || !duck.IsDiskFull(err) {
		return err
	}
	if failed := w.DB.MoveToMemory(); failed != nil {
		return errors.Join(err, failed)
	}
	w.leftDisk = time.Now()
	w.rewind(context.WithoutCancel(ctx))
	return w.advanceHere(ctx, through, flush)
}

// rewind goes back to what the tables have. After a failed commit, that may include it.
func (w *Writer) rewind(ctx context.Context) {
	if at, ok, _ := w.progress(ctx, w.log, w.prices); ok {
		w.stored = at
	}
	w.reset()
}
