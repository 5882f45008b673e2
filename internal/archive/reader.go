package archive

import (
	"bufio"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/swarmkit/swarmkit/audit"
	"github.com/swarmkit/swarmkit/internal/checkpoint"
)

// A batch ends with the first commit that takes it past either size.
const (
	batchRecords = audit.Page
	batchBytes   = 16 << 20
)

// Reader reads an archive, and checks it as it goes.
type Reader struct {
	Header
	// Signed is the header's checkpoint, if it has one.
	Signed *checkpoint.Checkpoint
	// Records counts those read so far.
	Records int64

	decoder *jsontext.Decoder
	tree    tree
	// envelopes are those of the commit that was received at that time.
	envelopes map[int64]*audit.Envelope
	received  int64
	batch     audit.Commit
	bytes     int
}

// NewReader reads the header of an archive, which may be compressed with zstd.
func NewReader(in io.Reader) (*Reader, error) {
	buffered := bufio.NewReaderSize(in, 256<<10)
	if start, _ := buffered.Peek(4); bytes.Equal(start, []byte("\x28\xb5\x2f\xfd")) {
		// With no concurrency it starts no goroutine, and so needs no Close.
		unpacked, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		in = unpacked
	} else {
		in = transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	r := &Reader{decoder: jsontext.NewDecoder(in), envelopes: map[int64]*audit.Envelope{}}
	if err := json.UnmarshalDecode(r.decoder, &r.Header); err != nil || !slices.Contains([]string{Backup, Bundle, Records}, r.Format) {
		return nil, errors.New("it is neither a swarmkit backup nor a bundle")
	}
	if r.Version != version {
		return nil, fmt.Errorf("it has format version %d, and this swarmkit reads %d: upgrade swarmkit", r.Version, version)
	}
	if r.Checkpoint != "" || r.Format == Bundle {
		signed, err := checkpoint.Parse(r.Checkpoint, "its checkpoint")
		if err != nil {
			return nil, err
		} else if signed.SignedBy([]string{r.Key}) == "" {
			return nil, errors.New("its checkpoint has no valid signature by its key")
		}
		r.Signed = &signed
		r.Expect(signed)
	}
	return r, nil
}

// Expect adds a checkpoint that the archive must bear out.
func (r *Reader) Expect(c checkpoint.Checkpoint) { r.tree.due = append(r.tree.due, c) }

// Size returns how many positions the lines so far stand for.
func (r *Reader) Size() int64 { return r.tree.Size }

// Each gives the records to yield in batches of whole commits, with the subtrees that a store must
// keep. They are proved only once Each has returned nil.
func (r *Reader) Each(yield func(audit.Commit) error) error {
	flush := func() error {
		batch := r.batch
		batch.Subtrees = r.tree.completed
		if r.batch, r.bytes, r.tree.completed = (audit.Commit{}), 0, nil; len(batch.Records) == 0 {
			return nil
		}
		return yield(batch)
	}
	for number := 2; ; number++ {
		var l line
		// An unknown member would be text that nothing proves.
		err := json.UnmarshalDecode(r.decoder, &l, json.RejectUnknownMembers(true))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("it is cut short at line %d", number)
		}
		if err == nil && l.Envelope != nil && l.Envelope.Received != r.received {
			r.received = l.Envelope.Received
			if clear(r.envelopes); len(r.batch.Records) >= batchRecords || r.bytes >= batchBytes {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		if err == nil {
			err = r.take(l)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		} else if l.Total != nil {
			return flush()
		}
	}
}

func (r *Reader) take(l line) error {
	switch {
	case l.Envelope != nil && l == line{Envelope: l.Envelope}:
		e := &audit.Envelope{Received: l.Envelope.Received, Salt: l.Envelope.Salt, Resource: l.Envelope.Resource, Text: l.Envelope.Text}
		e.ParseText()
		e.Key, r.envelopes[l.Envelope.ID] = audit.KeyOf(e.RunID), e
		return nil
	case l.Record != nil && l == line{Record: l.Record}:
		return r.takeRecord(l.Record)
	case l.Subtree != nil && l == line{Subtree: l.Subtree}:
		node := audit.Subtree(*l.Subtree)
		if r.Format == Backup && r.Records > 0 {
			return errors.New("a backup must hold every record after its first")
		}
		r.tree.completed = append(r.tree.completed, node)
		return r.tree.add(node)
	case l.Total != nil && l == line{Total: l.Total}:
		return r.end(l.Total)
	}
	return errors.New("it must be one envelope, record, subtree or total")
}

func (r *Reader) takeRecord(l *recordLine) error {
	e := r.envelopes[l.Envelope]
	if e == nil {
		return fmt.Errorf("position %d has no envelope", l.Position)
	}
	if e.Last = l.Position; e.First == 0 {
		e.First, r.batch.Envelopes = l.Position, append(r.batch.Envelopes, e)
	}
	record := audit.Record{Position: l.Position, ID: l.ID, Name: l.Name, Time: l.Time, Seq: l.Seq, Payload: l.Payload, Envelope: e}
	if r.Format != Records {
		if err := r.tree.addRecord(&record); err != nil {
			return err
		}
	}
	r.batch.Records, r.bytes = append(r.batch.Records, record), r.bytes+len(l.Payload)
	r.Records++
	return nil
}

func (r *Reader) end(total *totalLine) error {
	if err := r.tree.finish(); err != nil {
		return err
	}
	switch _, after := r.decoder.ReadToken(); {
	case r.Format == Bundle && r.tree.Size != r.Signed.N:
		return fmt.Errorf("the positions after %d are not signed", r.Signed.N)
	case total.Records != r.Records || total.Root != r.tree.Tree().Hash:
		return errors.New("the total does not match the records")
	case !errors.Is(after, io.EOF):
		return errors.New("something follows the total")
	}
	return nil
}
