package archive

import (
	"bufio"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
)

// Writer writes an archive. It hashes what it writes, so that a damaged log gives an error and not
// an archive which fails on the day it is needed.
type Writer struct {
	out     *bufio.Writer
	encoder *jsontext.Encoder
	proves  bool
	hashes  audit.Hashes
	tree    tree
	records int64
	// written holds the envelopes of the commit that was received at that time.
	written  map[int64]bool
	received int64
}

// NewWriter starts an archive of a log within its bounds.
func NewWriter(out io.Writer, header Header, log audit.Reader, bounds audit.Bounds) (*Writer, error) {
	w := &Writer{
		out: bufio.NewWriterSize(out, 256<<10), proves: header.Format != Records,
		hashes: audit.Hashes{Reader: log, Bounds: bounds}, written: map[int64]bool{},
	}
	if header.Checkpoint != "" {
		signed, err := checkpoint.Parse(header.Checkpoint, "the checkpoint")
		if err != nil {
			return nil, err
		}
		w.tree.due = []checkpoint.Checkpoint{signed}
	}
	header.Version, w.encoder = version, jsontext.NewEncoder(w.out)
	return w, json.MarshalEncode(w.encoder, &header, json.Deterministic(true))
}

func damaged(err error) error {
	if err != nil {
		err = fmt.Errorf("%w: %w", audit.ErrDamaged, err)
	}
	return err
}

// Skip writes the hashes that stand for the records from the last one added through a position.
func (w *Writer) Skip(ctx context.Context, through int64) error {
	if !w.proves {
		return nil
	}
	cover, err := w.hashes.Cover(ctx, audit.Range{After: w.tree.Size, Through: through})
	for i := 0; err == nil && i < len(cover); i++ {
		if err = damaged(w.tree.add(cover[i])); err == nil {
			err = json.MarshalEncode(w.encoder, &line{Subtree: (*subtreeLine)(&cover[i])})
		}
	}
	return err
}

// Add writes the next record.
func (w *Writer) Add(r audit.Record) error {
	if w.proves {
		tag := r.Tag
		if err := w.tree.addRecord(&r); err != nil {
			return damaged(err)
		} else if r.Tag != tag {
			return damaged(fmt.Errorf("position %d has been changed", r.Position))
		}
		w.tree.completed = w.tree.completed[:0]
	}
	if r.Received != w.received {
		w.received = r.Received
		clear(w.written)
	}
	if !w.written[r.First] {
		w.written[r.First] = true
		if err := json.MarshalEncode(w.encoder, &line{Envelope: &envelopeLine{r.First, r.Received, r.Salt, r.Resource, r.Text}}); err != nil {
			return err
		}
	}
	w.records++
	return json.MarshalEncode(w.encoder, &line{Record: &recordLine{r.Position, r.First, r.ID, r.Name, r.Time, r.Seq, r.Payload}})
}

// Close ends the archive.
func (w *Writer) Close() error {
	if err := w.tree.finish(); err != nil {
		return damaged(err)
	}
	if err := json.MarshalEncode(w.encoder, &line{Total: &totalLine{w.records, w.tree.Tree().Hash}}); err != nil {
		return err
	}
	return w.out.Flush()
}
