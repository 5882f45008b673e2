package contract

import (
	"io"
	"strings"
	"unsafe"
)

const (
	chunkBytes = 1 << 20
	// pauseBytes is the read size under which a pipe's writer is taken to have paused.
	pauseBytes = 16 << 10
)

// source is the unread part of the input, as a string that items can be sliced from.
type source struct {
	input io.Reader
	live  bool
	// text is the end of buffer. Bytes in buffer never change, so slices of text stay good.
	text   string
	buffer []byte
	// line counts the line ends before text, and column the bytes since the last.
	line, column  int
	ended, paused bool
	err           error
}

func (s *source) advance(n int) {
	passed := s.text[:n]
	if lines := strings.Count(passed, "\n"); lines > 0 {
		s.line, s.column = s.line+lines, len(passed)-1-strings.LastIndexByte(passed, '\n')
	} else {
		s.column += n
	}
	s.text = s.text[n:]
}

// fill reads more, but not so as to hold much over limit bytes. An item is parsed anew after each
// fill, so a long one is at least doubled.
func (s *source) fill(limit int) {
	held := len(s.text)
	want := max(1, min(held, limit-held))
	if cap(s.buffer)-len(s.buffer) < max(want, pauseBytes) {
		s.buffer = append(make([]byte, 0, held+max(want, chunkBytes)), s.text...)
	}
	start := len(s.buffer) - held
	for got := 0; got < want && !s.ended; {
		n, err := s.input.Read(s.buffer[len(s.buffer):cap(s.buffer)])
		s.buffer, got = s.buffer[:len(s.buffer)+n], got+n
		if s.ended = err != nil; err != io.EOF {
			s.err = err
		}
		lineEnd := n > 0 && s.buffer[len(s.buffer)-1] == '\n'
		if s.paused = s.live && (n < pauseBytes || lineEnd); s.live && (lineEnd || held < pauseBytes) {
			break
		}
	}
	s.text = unsafe.String(unsafe.SliceData(s.buffer[start:]), len(s.buffer)-start)
}
