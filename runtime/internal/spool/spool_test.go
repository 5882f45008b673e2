package spool

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func filled(t *testing.T, segmentSize int64, bodies ...string) *Spool {
	s, err := Create(t.TempDir(), []byte("{}"), segmentSize)
	require.NoError(t, err)
	for _, body := range bodies {
		require.NoError(t, s.Append(append(make([]byte, HeaderSize), body...)))
	}
	return s
}

func readAll(t *testing.T, s *Spool, maxBytes int) (bodies []string, damaged int64) {
	for at := int64(0); at < s.End(); {
		batch, err := s.Read(at, s.End(), maxBytes)
		require.NoError(t, err)
		require.Greater(t, batch.Next, at)
		for _, frame := range batch.Frames {
			bodies = append(bodies, string(frame.Body))
		}
		at, damaged = batch.Next, damaged+batch.Damaged
	}
	return bodies, damaged
}

func adopt(t *testing.T, dir string) *Spool {
	s, err := Adopt(dir)
	require.NoError(t, err)
	require.NotNil(t, s)
	return s
}

func TestFramesComeBackAcrossSegmentsAndReadSizes(t *testing.T) {
	var bodies []string
	for i := range 50 {
		bodies = append(bodies, fmt.Sprint(i, strings.Repeat("x", i*7%90)))
	}
	s := filled(t, 200, bodies...)
	for _, maxBytes := range []int{1, 9, 64, 1 << 20} {
		got, damaged := readAll(t, s, maxBytes)
		require.Equal(t, bodies, got)
		require.Zero(t, damaged)
	}
	require.Equal(t, s.End(), Size(s.Dir()))
	require.NoError(t, s.Release(s.End()))
	require.Less(t, Size(s.Dir()), int64(200))
	require.NoError(t, s.Remove())
}

func TestOnlyAnAbandonedSpoolIsAdoptedAndByOne(t *testing.T) {
	s := filled(t, 100, "a")
	require.NoError(t, s.SetCursor("logs", s.End()))
	unavailable := func() {
		other, err := Adopt(s.Dir())
		require.NoError(t, err)
		require.Nil(t, other)
	}
	unavailable()
	require.NoError(t, s.Close())
	heir := adopt(t, s.Dir())
	unavailable()
	require.Equal(t, s.End(), heir.Cursor("logs"))
	require.NoError(t, heir.Remove())
	unavailable()
}

func TestAWriteCutShortIsNoLossButDamageIsReported(t *testing.T) {
	const frame = HeaderSize + 3
	spoil := func(change func([]byte) []byte) ([]string, int64) {
		s := filled(t, 100, "one", "two", "six")
		require.NoError(t, s.Close())
		data, err := os.ReadFile(s.segment(0))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(s.segment(0), change(data), 0o600))
		s = adopt(t, s.Dir())
		defer s.Close()
		return readAll(t, s, 1024)
	}
	for size := 2 * frame; size < 3*frame; size++ {
		bodies, damaged := spoil(func(data []byte) []byte { return data[:size] })
		require.Equal(t, []string{"one", "two"}, bodies)
		require.Zero(t, damaged)
	}
	for at := frame; at < 2*frame; at++ {
		bodies, damaged := spoil(func(data []byte) []byte {
			data[at] ^= 0x40
			return data
		})
		require.Positive(t, damaged, "byte %d", at)
		require.Equal(t, "one", bodies[0])
		require.Equal(t, at >= frame+4, len(bodies) == 2, "only a damaged length hides the next frame")
	}
}
