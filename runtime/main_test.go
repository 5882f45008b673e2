package swarmkit_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	swarmkit "github.com/swarmkit/swarmkit/runtime"
	"github.com/swarmkit/swarmkit/runtime/recorder"
)

func TestMain(m *testing.M) {
	// The settings of whoever runs the tests must not send events anywhere.
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") || name == "TRACEPARENT" {
			_ = os.Unsetenv(name)
		}
	}
	goleak.VerifyTestMain(m)
}

var lead = swarmkit.RunSpec{Agent: "lead"}

// record runs body as a root run that must succeed.
func record(t *testing.T, config string, body func(context.Context) error, options ...swarmkit.Option) *recorder.Recorder {
	t.Helper()
	sdk, events := recorder.New(t, config, options...)
	require.NoError(t, sdk.Run(t.Context(), lead, body))
	return events
}

func returns[T any](value T) func(context.Context) (T, error) {
	return func(context.Context) (T, error) { return value, nil }
}

func fails[T any](err error) func(context.Context) (T, error) {
	return func(context.Context) (none T, _ error) { return none, err }
}

func mustNotRun(t *testing.T) func(context.Context) (string, error) {
	return func(context.Context) (string, error) {
		t.Error("the step ran")
		return "", nil
	}
}

func errOf[T any](_ T, err error) error { return err }

func ask(ctx context.Context, request swarmkit.ModelRequest, reply swarmkit.ModelReply) error {
	return errOf(swarmkit.CallModel(ctx, request, func(context.Context, *swarmkit.ModelCall) (swarmkit.ModelReply, error) { return reply, nil }))
}
