package e2e

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/internal/connect"
	"github.com/swarmkit/swarmkit/internal/control"
	"github.com/swarmkit/swarmkit/internal/node"
	"github.com/swarmkit/swarmkit/internal/query"
	swarmkit "github.com/swarmkit/swarmkit/runtime"
)

// BenchmarkGate times the way from a person's act to the agent's next step, through a real server:
// from the start of the command, and from the call that the terminal UI makes on a key.
// $SWARMKIT_BENCH_WORKSPACE names a workspace to add to, instead of an empty one.
func BenchmarkGate(b *testing.B) {
	dir := os.Getenv("SWARMKIT_BENCH_WORKSPACE")
	if dir == "" {
		dir = b.TempDir()
	}
	command := func(args ...string) *exec.Cmd { return exec.Command(binary, append(args, "--workspace", dir)...) }
	server := command("serve", "--otlp-grpc", "127.0.0.1:0", "--otlp-http", "127.0.0.1:0", "--http", "localhost:0")
	require.NoError(b, server.Start())
	defer func() { _, _ = server.Process.Signal(os.Interrupt), server.Wait() }()
	sdk, err := swarmkit.Open(swarmkit.WithWorkspaceDir(dir))
	require.NoError(b, err)
	defer sdk.Close()
	require.Eventually(b, func() bool { return node.HasServer(sdk.Workspace()) }, patience, time.Millisecond)
	local := connect.NewLocal(sdk.Workspace(), node.Options{})
	defer local.Close(b.Context())
	client := local.Client(connect.Writing)
	_, err = query.Reviews.Call(b.Context(), client, query.ReviewsRequest{}) // it returns once the server is up
	require.NoError(b, err)

	asks := func(ctx context.Context, ready func(string)) {
		_, _ = swarmkit.RequestReview(ctx, swarmkit.Review{Summary: "go on?", Waiting: ready})
	}
	works := func(ctx context.Context, ready func(string)) {
		run, _ := swarmkit.Current(ctx)
		_ = sdk.Flush(ctx) // the stop fails if this did
		ready(run.ID)
		<-ctx.Done()
	}
	for _, way := range []struct {
		name  string
		agent func(context.Context, func(string))
		act   func(id string) error
	}{
		{"approve/call", asks, func(id string) error {
			_, err := control.Answer.Call(b.Context(), client, control.AnswerRequest{ID: id, Decision: "approved"})
			return err
		}},
		{"approve/command", asks, func(id string) error { return command("review", "approve", id).Run() }},
		{"stop/call", works, func(id string) error {
			_, err := control.Stop.Call(b.Context(), client, control.StopRequest{Run: id})
			return err
		}},
		{"stop/command", works, func(id string) error { return command("stop", id).Run() }},
	} {
		b.Run(way.name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				ready, released := make(chan string, 1), make(chan time.Time, 1)
				go func() {
					_ = sdk.Run(b.Context(), swarmkit.RunSpec{Agent: "clerk"}, func(ctx context.Context) error {
						way.agent(ctx, func(id string) { ready <- id })
						released <- time.Now()
						return ctx.Err()
					})
				}()
				id := <-ready
				time.Sleep(100 * time.Millisecond) // no person is quicker
				began := time.Now()
				require.NoError(b, way.act(id))
				took = append(took, (<-released).Sub(began))
			}
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds()*1e3, "ms-median")
			b.ReportMetric(took[len(took)*95/100].Seconds()*1e3, "ms-p95")
		})
	}
}
