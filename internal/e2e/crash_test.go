package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (s *server) offer(events string) (status int) {
	status, _ = request(http.MethodPost, "http://"+s.http+"/v1/events", events, "Content-Type", "application/x-ndjson")
	return status
}

// `make soak` sets SWARMKIT_KILLS to 100.
func TestKillsUnderLoadLoseNothingAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const senders, turns, eventsInRun = 4, 5, 2 + 4*5
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("SWARMKIT_KILLS"), "3"))
	require.NoError(t, err)
	j, w := newJaeger(t).start(), newWorkspace(t, "")
	s := w.serve("--forward", j.url())

	// A sender repeats a request only until it is acknowledged, so a lost one stays lost.
	var acknowledged, runs atomic.Int64
	var done atomic.Bool
	var sending sync.WaitGroup
	defer sending.Wait()
	defer done.Store(true)
	for range senders {
		sending.Go(func() {
			for !done.Load() {
				run := newScript(fmt.Sprint("run-", runs.Add(1)))
				parts := []string{run.begin()}
				for n := 1; n <= turns; n++ {
					parts = append(parts, run.turn(n))
				}
				for _, part := range append(parts, run.end("completed")) {
					for s.offer(part) != http.StatusOK {
						if time.Sleep(10 * time.Millisecond); t.Failed() {
							return
						}
					}
					acknowledged.Add(1)
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(4, 9))
	for range kills {
		before := acknowledged.Load()
		eventually(t, "some load", func() bool { return acknowledged.Load() > before })
		time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond)
		s.kill()
		w.intact()
		if random.IntN(3) == 0 { // and once more while it recovers
			starting := w.start("serve", "--otlp-grpc", s.otlpGRPC, "--otlp-http", s.otlpHTTP, "--http", s.http, "--forward", j.url())
			time.Sleep(time.Duration(random.IntN(400)) * time.Millisecond)
			starting.kill()
		}
		s.restart()
	}
	w.intact() // under load
	done.Store(true)
	sending.Wait()

	seen := map[string]bool{}
	for _, event := range column(w.json("events"), "[run_id,seq]") {
		require.False(t, seen[event], "%s is there twice", event)
		seen[event] = true
	}
	require.Equal(t, int(runs.Load())*eventsInRun, len(seen))
	require.EqualValues(t, len(seen), w.intact().Get("derived_through").Int())
	for id, run := range w.runs() {
		require.Equal(t, `["completed",500]`, run.Get("[status,tokens_in]").Raw, id)
		require.Len(t, j.await(run.Get("otel_trace_id").Str, eventsInRun), 1+2*turns, id)
	}
	t.Logf("%d kills, %d events in %d runs", kills, len(seen), runs.Load())
}
