package admit

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
)

// offer returns the status, and what the receiver read. Only some readers tell their length.
func offer(g *Gate, body io.Reader) (status int, read []byte, err error) {
	w := httptest.NewRecorder()
	g.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/", body), http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		read, err = io.ReadAll(r.Body)
	}))
	return w.Code, read, err
}

func TestABodyOfUnknownSizeIsChargedWhatItTurnsOutToBe(t *testing.T) {
	limitHeap() // its timer outlives the bubble
	synctest.Test(t, func(t *testing.T) {
		g := NewGate()
		release, err := g.room(t.Context(), largeBudget)
		require.NoError(t, err)
		for size, want := range map[int]int{0: http.StatusOK, 1: http.StatusOK, freeRead: http.StatusOK, smallRequest - 1: http.StatusOK, smallRequest + 1: http.StatusServiceUnavailable} {
			body := bytes.Repeat([]byte("x"), size)
			status, read, err := offer(g, io.MultiReader(bytes.NewReader(body)))
			require.NoError(t, err)
			require.Equal(t, want, status, size)
			require.True(t, status != http.StatusOK || bytes.Equal(body, read))
		}
		release()
		require.True(t, g.large.TryAcquire(largeBudget) && g.small.TryAcquire(smallBudget) && g.unsized.TryAcquire(smallBudget), "all room is given back")
	})
}

func TestABodyThatIsCutOffDoesNotLookWhole(t *testing.T) {
	_, read, err := offer(NewGate(), io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF)))
	require.Equal(t, "half", string(read))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
}

func TestCallsAreRefusedWhileTheQueueIsSlowAndAStalledOneLosesItsSlot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewGate()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range receiveSlots + 1 {
			stalling, err := g.Tap(ctx)
			require.NoError(t, err)
			go func() {
				usher{}.HandleRPC(stalling, &stats.Begin{})
				<-stalling.Done()
				usher{}.HandleRPC(stalling, &stats.End{})
			}()
		}
		time.Sleep(2 * patience)
		_, err := g.Tap(ctx)
		require.Equal(t, codes.Unavailable, status.Code(err))
		time.Sleep(stall)
		_, err = g.Tap(ctx)
		require.NoError(t, err)
	})
}

func BenchmarkGate(b *testing.B) {
	g, body := NewGate(), make([]byte, 700<<10)
	receiver := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	for name, length := range map[string]int64{"sized": int64(len(body)), "compressed": -1} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				r := &http.Request{Method: http.MethodPost, ContentLength: length, Body: io.NopCloser(bytes.NewReader(body))}
				g.ServeHTTP(httptest.NewRecorder(), r, receiver)
			}
		})
	}
}
