package spool

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Frame is one appended body.
type Frame struct {
	Body []byte
	// End is the position after the frame.
	End int64
}

// Batch is a run of frames from one segment.
type Batch struct {
	Frames []Frame
	// Next is the position to read from next.
	Next int64
	// Damaged counts the bytes skipped because they are not what was written.
	Damaged int64
}

// Segment returns the start of the segment that holds a position, or of the first one left.
func (s *Spool) Segment(position int64) int64 {
	start, _ := s.bounds(position)
	return start
}

func (s *Spool) bounds(position int64) (start, end int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.starts) == 0 {
		return s.End(), s.End()
	}
	i, exact := slices.BinarySearch(s.starts, position)
	if !exact {
		i = max(i-1, 0)
	}
	if i+1 < len(s.starts) {
		return s.starts[i], s.starts[i+1]
	}
	return s.starts[i], s.End()
}

// Read returns about maxBytes of the frames between two positions.
func (s *Spool) Read(from, to int64, maxBytes int) (Batch, error) {
	start, end := s.bounds(from)
	from, end = max(from, start), min(end, to)
	if from >= end {
		return Batch{Next: from}, nil
	}
	file, err := os.Open(s.segment(start))
	if errors.Is(err, fs.ErrNotExist) {
		return Batch{Next: end, Damaged: end - from}, nil
	} else if err != nil {
		return Batch{}, err
	}
	defer file.Close()
	for size := min(end-from, int64(max(maxBytes, HeaderSize))); ; {
		data := make([]byte, size)
		n, err := file.ReadAt(data, from-start)
		if err != nil && !errors.Is(err, io.EOF) {
			return Batch{}, err
		}
		batch, needed := split(data[:n], from)
		switch {
		case batch.Next > from:
			return batch, nil
		case int64(n) == size && needed <= end-from:
			size = needed
		case int64(n) == size && end == s.End() && !holdsFrame(data):
			// The writer was killed within this write, so the call that made it never returned.
			return Batch{Next: end}, nil
		default:
			return Batch{Next: end, Damaged: end - from}, nil
		}
	}
}

// split returns the whole frames in data, and how many bytes the one after them needs.
func split(data []byte, position int64) (batch Batch, needed int64) {
	for batch.Next = position; len(data) >= HeaderSize; data = data[needed:] {
		if needed = HeaderSize + int64(binary.LittleEndian.Uint32(data)); needed > int64(len(data)) {
			return batch, needed
		}
		batch.Next += needed
		if body, ok := checked(data); ok {
			batch.Frames = append(batch.Frames, Frame{body, batch.Next})
		} else {
			batch.Damaged += needed
		}
	}
	return batch, HeaderSize
}

// checked returns the body of the frame at the start of data, if it is whole and sound.
func checked(data []byte) (body []byte, ok bool) {
	size := int64(binary.LittleEndian.Uint32(data))
	if size == 0 || size > int64(len(data)-HeaderSize) {
		return nil, false
	}
	body = data[HeaderSize : HeaderSize+size]
	return body, crc32.Checksum(body, castagnoli) == binary.LittleEndian.Uint32(data[4:])
}

// holdsFrame tells a damaged length, which has frames after it, from a write that was cut short.
func holdsFrame(data []byte) bool {
	for ; len(data) > HeaderSize; data = data[1:] {
		if _, ok := checked(data); ok {
			return true
		}
	}
	return false
}

// Cursor returns a reader's saved position, or 0: reading again is safe, and skipping is not.
func (s *Spool) Cursor(name string) int64 {
	data, _ := os.ReadFile(filepath.Join(s.dir, name+".cursor"))
	if len(data) != 8 {
		return 0
	}
	if position := int64(binary.LittleEndian.Uint64(data)); position >= 0 && position <= s.End() {
		return position
	}
	return 0
}

// SetCursor saves a reader's position.
func (s *Spool) SetCursor(name string, position int64) error {
	file, err := os.OpenFile(filepath.Join(s.dir, name+".cursor"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(binary.LittleEndian.AppendUint64(nil, uint64(position)))
	return errors.Join(err, file.Close())
}

// State returns a reader's saved notes, or nil.
func (s *Spool) State(name string) ([]byte, error) {
	data, err := os.ReadFile(filepath.Join(s.dir, name+".state"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return data, err
}

// SetState replaces a reader's notes in one step.
func (s *Spool) SetState(name string, data []byte) error { return s.replace(name+".state", data) }

func (s *Spool) replace(name string, data []byte) error {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
