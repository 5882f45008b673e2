// Package spool keeps what a process has recorded on disk until it has been delivered.
//
// Each process has a folder under the workspace's spool folder, and holds the lock in it for as
// long as it lives. A folder whose lock is free is abandoned, and anyone may adopt it.
//
//	lock            locked by the writer, or by whoever adopted the folder
//	meta            the writer's description of itself; written last, so it marks a whole folder
//	OFFSET.seg      frames; OFFSET is the first one's position, as 16 hex digits
//	NAME.cursor     a reader's position, 8 bytes little-endian
//	NAME.state      a reader's own notes
//
// A frame is its body's length and CRC-32C, 4 bytes little-endian each, and then the body. A frame
// is in the kernel's hands when Append returns, so it outlives the process; nothing is synced, so
// it may not outlive the machine.
package spool

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
)

// HeaderSize is the room that the caller leaves before a frame's body.
const HeaderSize = 8

const (
	lockFile      = "lock"
	metaFile      = "meta"
	segmentSuffix = ".seg"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Spool is one process's folder. One goroutine at a time may append; any number may read.
type Spool struct {
	dir         string
	lock        *flock.Flock
	segmentSize int64
	tail        *os.File
	tailStart   int64
	end         atomic.Int64

	mu sync.Mutex
	// starts has the position at which each segment begins, in order.
	starts []int64
}

// Create makes a spool under root, whose segments are closed once they reach segmentSize.
func Create(root string, meta []byte, segmentSize int64) (*Spool, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	// The name starts with the time so that older spools are adopted first.
	dir, err := os.MkdirTemp(root, time.Now().UTC().Format("20060102T150405.000000-"))
	if err != nil {
		return nil, err
	}
	s := &Spool{dir: dir, lock: flock.New(filepath.Join(dir, lockFile)), segmentSize: segmentSize}
	if err = s.lock.Lock(); err == nil {
		if err = s.roll(); err == nil {
			err = s.replace(metaFile, meta)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Remove())
	}
	return s, nil
}

// List returns the spool folders under root, oldest first.
func List(root string) ([]string, error) {
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var dirs []string
	for _, entry := range entries {
		if entry.IsDir() {
			dirs = append(dirs, filepath.Join(root, entry.Name()))
		}
	}
	return dirs, err
}

// Meta returns what the writer of a folder passed to [Create]. It fails with [fs.ErrNotExist] for
// a folder that is still being made, or is being removed.
func Meta(dir string) ([]byte, error) { return os.ReadFile(filepath.Join(dir, metaFile)) }

// Sweep removes a folder with no meta, which a process was killed in making or in removing. One
// that was touched lately is left, since its maker may be alive.
func Sweep(dir string) {
	if info, err := os.Stat(dir); err == nil && time.Since(info.ModTime()) > time.Hour && Size(dir) == 0 {
		_ = os.RemoveAll(dir) // the next sweep tries again
	}
}

// Adopt opens an abandoned spool for reading. It returns nil if the folder is in use or gone.
func Adopt(dir string) (*Spool, error) {
	s := &Spool{dir: dir, lock: flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_RDWR))}
	locked, err := s.lock.TryLock()
	if locked {
		if _, err = Meta(dir); err == nil {
			err = s.findSegments()
		}
		if err == nil {
			return s, nil
		}
		_ = s.Close()
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return nil, err
}

func (s *Spool) findSegments() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, ok := strings.CutSuffix(entry.Name(), segmentSuffix)
		start, err := strconv.ParseInt(name, 16, 64)
		if !ok || err != nil {
			continue
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		s.starts = append(s.starts, start)
		s.end.Store(start + info.Size())
	}
	return nil
}

// Size returns the bytes that the segments in a folder take.
func Size(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // a folder that has gone takes no room
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name(), segmentSuffix) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// Dir returns the spool's folder.
func (s *Spool) Dir() string { return s.dir }

// End returns the position after the last frame.
func (s *Spool) End() int64 { return s.end.Load() }

// Append writes a frame, whose first [HeaderSize] bytes it fills in.
func (s *Spool) Append(frame []byte) error {
	body := frame[HeaderSize:]
	binary.LittleEndian.PutUint32(frame, uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[4:], crc32.Checksum(body, castagnoli))
	offset := s.End() - s.tailStart
	if _, err := s.tail.WriteAt(frame, offset); err != nil {
		return errors.Join(err, s.tail.Truncate(offset))
	}
	if s.end.Add(int64(len(frame)))-s.tailStart >= s.segmentSize {
		_ = s.roll() // the frame is safe; the segment just grows until a roll succeeds
	}
	return nil
}

func (s *Spool) roll() error {
	start := s.End()
	next, err := os.OpenFile(s.segment(start), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = s.tail.Close() // nil at first
	s.tail, s.tailStart = next, start
	s.mu.Lock()
	defer s.mu.Unlock()
	s.starts = append(s.starts, start)
	return nil
}

func (s *Spool) segment(start int64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%016x%s", start, segmentSuffix))
}

// Release deletes the segments that end at or before a position.
func (s *Spool) Release(position int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.starts) > 1 && s.starts[1] <= position {
		if err := os.Remove(s.segment(s.starts[0])); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		s.starts = s.starts[1:]
	}
	return nil
}

// Close gives the spool up, for another process to adopt.
func (s *Spool) Close() error {
	var err error
	if s.tail != nil {
		err = s.tail.Close()
	}
	return errors.Join(err, s.lock.Unlock())
}

// Remove deletes the spool and closes it.
func (s *Spool) Remove() error {
	// Segments go first: if the cursors went and they stayed, they would be sent again.
	for _, start := range s.starts {
		_ = os.Remove(s.segment(start)) // RemoveAll reports what is left
	}
	return errors.Join(os.RemoveAll(s.dir), s.Close())
}
